"""What a procedure asks to have drawn, and what it hears back. All of it is plain data.

A procedure is a generator: it yields a `Scene` for every refresh, and is sent the `Flip` that showed it.
Places are centres, in screen pixels from the top left.
"""

from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

Point = tuple[float, float]
Colour = tuple[int, int, int]  # red, green, blue, from 0 to 255
Result = TypeVar("Result")


@dataclass(frozen=True)
class Disc:
    """A filled circle, or its outline."""

    centre: Point
    radius_px: float
    colour: Colour
    line_px: float = 0  # an outline this thick, inside the edge; 0 fills


@dataclass(frozen=True)
class Rectangle:
    """A filled rectangle or its outline, whose corners may be rounded."""

    centre: Point
    size_px: Point
    colour: Colour
    line_px: float = 0
    corner_px: float = 0


@dataclass(frozen=True)
class Line:
    """A straight line."""

    start: Point
    end: Point
    colour: Colour
    line_px: float


@dataclass(frozen=True)
class Text:
    """Centred lines, broken at newlines and at `wrap_px`."""

    centre: Point
    text: str
    height_px: float  # of the font
    colour: Colour
    wrap_px: float


class Pixels(NamedTuple):
    """The content of a picture."""

    width: int
    height: int
    rgb: bytes  # row by row from the top


@dataclass(frozen=True)
class Image:
    """A picture, scaled to `size_px`."""

    centre: Point
    size_px: Point
    pixels: Pixels = field(repr=False)


Shape = Disc | Rectangle | Line | Text | Image


@dataclass(frozen=True)
class Scene:
    """Later shapes cover earlier ones. A marker is sent at the flip, unless the scene before had it too."""

    background: Colour
    shapes: tuple[Shape, ...] = ()
    marker: str | None = None


@dataclass(frozen=True)
class Flip:
    """Keys are those pressed since the flip before, named as in PsychoPy: `space`, `left`, `escape`."""

    time: float  # on LSL's clock
    keys: tuple[str, ...] = ()


Procedure = Generator[Scene, Flip, Result]


class Interrupted(Exception):
    """The procedure was left before its end, and has cleaned up after itself."""


def play(
    procedure: Procedure[Result],
    show: Callable[[Scene], Flip],
    mark: Callable[[str, float], None],
    stopped: Callable[[], bool] = lambda: False,
) -> Result:
    """`show` draws a scene and flips. Raises `Interrupted` on Escape, or once `stopped` is true."""
    marked = None
    with closing(procedure):
        try:
            scene = next(procedure)
            while not stopped():
                flip = show(scene)
                if scene.marker not in (None, marked):
                    mark(str(scene.marker), flip.time)
                marked = scene.marker
                if "escape" in flip.keys:
                    break
                scene = procedure.send(flip)
        except StopIteration as end:
            return end.value
    raise Interrupted
