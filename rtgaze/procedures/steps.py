"""The small steps that procedures are made of."""

from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

from rtgaze.core.check import Check
from rtgaze.procedures.link import Link
from rtgaze.procedures.scene import Colour, Point, Procedure, Result, Scene, Shape
from rtgaze.procedures.stage import Stage

# Two keys that every keyboard layout has.
YES, NO = "space", "backspace"
DEAF_S = 0.3  # a key pressed sooner was meant for the scene before


def ask(scene: Scene, keys: Collection[str] = (YES,)) -> Procedure[str]:
    """Show the scene until one of the keys is pressed, and return it."""
    first = yield scene
    while True:
        flip = yield scene
        if flip.time - first.time >= DEAF_S and (pressed := [key for key in flip.keys if key in keys]):
            return pressed[0]


def hold(scene: Scene, duration_s: float) -> Procedure[None]:
    """Show a scene for this long."""
    first = flip = yield scene
    while flip.time - first.time < duration_s:
        flip = yield scene


def instruct(stage: Stage, name: str, *example: Shape) -> Procedure[None]:
    """The text of that name, until Space is pressed."""
    words = stage.text(stage.texts[name], 0.3)
    yield from ask(stage.scene("instruction", words, *example, stage.hint("go_on"), text=name))


@contextmanager
def open_block(link: Link) -> Iterator[int]:
    """A block that is given up if the procedure is interrupted."""
    block = link.begin()
    try:
        yield block
    except GeneratorExit:
        link.cancel(block)
        raise


def show_target(
    link: Link, block: int, kind: str, place: Point, duration_s: float, draw: Callable[[float], Scene]
) -> Procedure[None]:
    """`draw` gets the share of the time that has passed. The target counts until the next one, or `clear`."""
    first = flip = yield draw(0.0)
    link.show(block, *place, kind, first.time)
    while (share := (flip.time - first.time) / duration_s) < 1:
        flip = yield draw(share)


def clear(link: Link, stage: Stage, block: int) -> Procedure[None]:
    """Show an empty screen, and tell the tracker when the block's target went."""
    flip = yield Scene(stage.background)
    link.hide(block, flip.time)


def outcome(link: Link, stage: Stage, block: int, correct: bool = False) -> Procedure[Check]:
    """Finish the block, and keep drawing until it is fitted or scored."""
    link.finish(block, correct)
    while (check := link.result(block)) is None:
        yield stage.scene("wait", stage.text(stage.texts["wait"], 0.5, colour=stage.faint(0.6)))
    return check


BACK_S = 2.0  # for the participant to get ready, and the camera to find its exposure
LONG_STEP_PATIENCE_S = 1.0  # a hiccup costs a long step less than repeating it would


def with_camera(
    link: Link, stage: Stage, step: Callable[[], Procedure[Result]], patience_s: float = 0, marker: str | None = None
) -> Procedure[Result]:
    """Once the camera has been away for `patience_s`, close the step, wait, and begin it again."""

    def notice(name: str, colour: Colour) -> Scene:
        scene = stage.scene(name, stage.text(stage.texts[name], 0.5, colour=colour))
        return replace(scene, marker=marker or scene.marker)

    away, back = notice("camera_away", stage.bad), notice("camera_back", stage.good)
    while True:
        with closing(step()) as attempt:
            try:
                flip = yield next(attempt)
                seen_s = flip.time
                while not (gone := link.camera_away()) or flip.time - seen_s < patience_s:
                    seen_s = seen_s if gone else flip.time
                    flip = yield attempt.send(flip)
            except StopIteration as end:
                return end.value
        while True:
            while link.camera_away():
                yield away
            yield from hold(back, BACK_S)
            if not link.camera_away():
                break
