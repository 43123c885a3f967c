"""Wait for a camera that has stopped, so that nobody sits through a step that records nothing."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

from rtgaze.procedures.link import Link
from rtgaze.procedures.scene import Colour, Procedure, Result, Scene
from rtgaze.procedures.stage import Stage
from rtgaze.procedures.steps import hold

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
