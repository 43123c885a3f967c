"""The screen, colours and words that the scenes of a procedure share."""

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from rtgaze.core.markers import tracker_marker
from rtgaze.core.screen import Screen
from rtgaze.procedures.scene import Colour, Disc, Line, Point, Rectangle, Scene, Shape, Text
from rtgaze.procedures.texts import TEXTS

BACKGROUND: Colour = (48, 48, 48)  # a dark screen is reflected less in glasses
BLACK: Colour = (0, 0, 0)
WHITE: Colour = (255, 255, 255)
EVEN_LUMINANCE = 0.18  # where black and white contrast equally, by WCAG's ratio


@dataclass(frozen=True)
class Stage:
    """Lays out scenes for one screen, in the experiment's background colour and language."""

    screen: Screen
    background: Colour = BACKGROUND
    texts: Mapping[str, str] = field(default_factory=lambda: TEXTS)

    @property
    def ink(self) -> Colour:
        """Black or white, whichever stands out more."""
        red, green, blue = ((part / 255) ** 2.2 for part in self.background)
        return BLACK if 0.2126 * red + 0.7152 * green + 0.0722 * blue > EVEN_LUMINANCE else WHITE

    # Blue and orange, which colour-blind people can tell apart.
    @property
    def good(self) -> Colour:
        """The colour of what is right."""
        return (96, 190, 255) if self.ink == WHITE else (0, 40, 120)

    @property
    def bad(self) -> Colour:
        """The colour of what is wrong."""
        return (255, 170, 60) if self.ink == WHITE else (105, 20, 0)

    @property
    def unit_px(self) -> float:
        """A hundredth of the height of the largest 16:9 picture that fits."""
        return min(self.screen.height_px, self.screen.width_px * 9 / 16) / 100

    def faint(self, strength: float) -> Colour:
        """From the background at 0 to the ink at 1."""
        red, green, blue = (round(b + strength * (i - b)) for b, i in zip(self.background, self.ink, strict=True))
        return red, green, blue

    def at(self, across: float, down: float) -> Point:
        """The whole pixel at these shares of the screen, so that what is drawn is what is logged."""
        return round(across * self.screen.width_px), round(down * self.screen.height_px)

    def shuffled(self, places: Sequence[Point]) -> list[Point]:
        """The pixels at these shares of the screen, in random order."""
        return [self.at(*shares) for shares in random.sample(places, len(places))]

    def size_px(self, size_deg: float) -> float:
        """For drawing only: a desk's geometry stands in where the true one is unknown."""
        screen = self.screen.or_typical()
        return float(screen.from_deg([size_deg, 0])[0] - screen.centre_px[0])

    def text(self, text: str, down: float, size: float = 3.4, colour: Colour | None = None) -> Text:
        """Across the middle of the screen; `size` is in `unit_px`."""
        return Text(self.at(0.5, down), text, size * self.unit_px, colour or self.ink, 0.86 * self.screen.width_px)

    def hint(self, name: str, down: float = 0.93) -> Text:
        """Which keys to press."""
        return self.text(self.texts[name], down, 2.5, self.faint(0.8))

    def scene(self, name: str, *shapes: Shape, **details: object) -> Scene:
        """The name and the details make its marker."""
        return Scene(self.background, shapes, tracker_marker("scene", name=name, **details))


FACINGS = {"right": (1, 0), "left": (-1, 0), "up": (0, -1), "down": (0, 1)}
LETTER_DEG = 0.35  # too small to read without looking straight at it
DOT_DEG = 0.6
FLOWER_DEG = 2.4
PETALS: tuple[Colour, ...] = ((255, 92, 138), (64, 190, 255), (255, 140, 40), (176, 120, 255), (70, 210, 120))
YELLOW: Colour = (255, 221, 64)


def dot(stage: Stage, place: Point, spent: float | None = None) -> list[Shape]:
    """A bullseye. With `spent`, from 0 to 1, a ring closes on it to hold the eye."""
    radius_px = max(stage.size_px(DOT_DEG / 2), 6)
    shapes: list[Shape] = [Disc(place, radius_px, stage.ink), Disc(place, radius_px / 3.5, stage.background)]
    if spent is not None:
        shapes.insert(0, Disc(place, round(radius_px * (3 - 2 * spent)), stage.faint(0.5), radius_px / 6))
    return shapes


def letter_e(stage: Stage, place: Point, facing: str, zoom: int = 1) -> list[Shape]:
    """An E on a grid of five strokes, in a ring that can be found from the corner of the eye."""
    stroke_px = zoom * max(round(stage.size_px(LETTER_DEG) / 5), 2)
    dx, dy = FACINGS[facing]

    def bar(along: int, across: int, length: int, width: int) -> Rectangle:
        centre = place[0] + stroke_px * (along * dx + across * dy), place[1] + stroke_px * (along * dy + across * dx)
        width, height = (length, width) if dx else (width, length)
        return Rectangle(centre, (width * stroke_px, height * stroke_px), stage.ink)

    prongs = [bar(0, across, 5, 1) for across in (-2, 0, 2)]
    return [Disc(place, 8 * stroke_px, stage.good, stroke_px * 0.8), bar(-2, 0, 1, 5), *prongs]


def arrow_key(stage: Stage, place: Point, facing: str) -> list[Shape]:
    """Return the shapes of an arrow key at `place` that points the way of `facing`."""
    (x, y), (dx, dy), unit_px = place, FACINGS[facing], stage.unit_px

    def at(along: float, across: float) -> Point:
        return x + unit_px * (along * dx + across * dy), y + unit_px * (along * dy + across * dx)

    strokes = [Line(at(*start), at(1.4, 0), stage.ink, 0.3 * unit_px) for start in ((-1.4, 0), (0.3, -1.1), (0.3, 1.1))]
    return [Rectangle(place, (6 * unit_px, 6 * unit_px), stage.faint(0.15), corner_px=unit_px), *strokes]


def flower(stage: Stage, place: Point, spent: float, number: int, zoom: float = 1, turns: float = 0) -> list[Shape]:
    """A smiling flower that spins and shrinks towards its middle. Each number has its colour."""
    x, y = place
    radius_px = zoom * stage.size_px(FLOWER_DEG / 2) * (0.55 + 0.45 * (1 - spent) ** 2)
    angles = [math.tau * (petal / 7 + (turns + 0.5 * spent) * (-1) ** number) for petal in range(7)]

    def disc(right: float, down: float, size: float, colour: Colour) -> Disc:
        return Disc((x + right * radius_px, y + down * radius_px), max(round(size * radius_px), 1), colour)

    return [
        *(disc(0.7 * math.cos(angle), 0.7 * math.sin(angle), 0.3, PETALS[number % len(PETALS)]) for angle in angles),
        disc(0, 0, 0.54, YELLOW),
        disc(0, 0.06, 0.31, BLACK),
        disc(0, -0.07, 0.36, YELLOW),  # leaves a smile
        *(disc(side * 0.18, -0.12, 0.075, BLACK) for side in (-1, 1)),
    ]
