"""The guided set-up, from an unknown screen to an accepted calibration."""

from dataclasses import replace
from itertools import count

from rtgaze.check import Check
from rtgaze.procedures.calibration import full_calibration, quick_calibration
from rtgaze.procedures.camera_gap import LONG_STEP_PATIENCE_S, with_camera
from rtgaze.procedures.checks import validate
from rtgaze.procedures.link import Link
from rtgaze.procedures.measure import measure_distance, measure_screen
from rtgaze.procedures.position import position
from rtgaze.procedures.results import is_poor, refusal_scene, result_scene
from rtgaze.procedures.scene import Procedure
from rtgaze.procedures.stage import Stage
from rtgaze.procedures.steps import NO, YES, ask, hold, open_block, outcome

QUICK_TRIES = 3
QUICK_RESULT_S = 1.0
QUICK_REFUSAL_S = 3.0


def set_up(link: Link, stage: Stage, quick: bool = False, reused: int | None = None) -> Procedure[Check | None]:
    """Measure what the stage's screen lacks, and calibrate. `quick` needs no keys, so it measures nothing.

    `reused` is the block of an earlier calibration: it is validated first, and kept if that is accepted.
    Returns the accepted validation, or None if a quick set-up gave up.
    """
    if not quick and stage.screen.width_cm is None:
        stage = replace(stage, screen=(yield from measure_screen(stage)))
        link.set_screen(stage.screen)
    yield from position(link, stage, quick, pick_face=True)
    if not quick and stage.screen.width_cm is not None and stage.screen.distance_cm is None:
        stage = replace(stage, screen=(yield from measure_distance(stage)))
        link.set_screen(stage.screen)
    if reused is not None and (validation := (yield from _review(link, stage, quick, reused))):
        return validation
    return (yield from _until_accepted(link, stage, quick, pick_face=True))


def recalibrate(link: Link, stage: Stage, quick: bool = False) -> Procedure[Check | None]:
    """Another calibration of the same person, which pools with the earlier ones if it is accepted."""
    yield from position(link, stage, quick, pick_face=False)
    return (yield from _until_accepted(link, stage, quick, pick_face=False))


def _until_accepted(link: Link, stage: Stage, quick: bool, pick_face: bool) -> Procedure[Check | None]:
    def targets() -> Procedure[int]:
        with open_block(link) as block:
            yield from (quick_calibration if quick else full_calibration)(link, stage, block)
        return block

    for attempt in range(QUICK_TRIES) if quick else count():
        if attempt:
            yield from position(link, stage, quick, pick_face)
        block = yield from with_camera(link, stage, targets, LONG_STEP_PATIENCE_S)
        try:
            fit = yield from outcome(link, stage, block)
        except GeneratorExit:
            link.discard(block)
            raise
        if fit.refused:
            yield from _tell_refusal(stage, fit.refused, quick)
        elif validation := (yield from _review(link, stage, quick, block, keep_poor=True)):
            return validation
    return None


def _review(link: Link, stage: Stage, quick: bool, block: int, keep_poor: bool = False) -> Procedure[Check | None]:
    """Validate a calibration. Unless it is accepted it is discarded, on an interruption too.

    A quick set-up asks nobody. It keeps a poor new calibration, as a child may not sit through another.
    """
    accepted = False
    try:
        validation = yield from validate(link, stage, quick)
        if validation.refused:
            yield from _tell_refusal(stage, validation.refused, quick)
        elif quick:
            yield from hold(result_scene(stage, validation, quick), QUICK_RESULT_S)
            accepted = keep_poor or not is_poor(stage, validation)
        else:
            accepted = (yield from ask(result_scene(stage, validation, quick), (YES, NO))) == YES
    finally:
        if not accepted:
            link.discard(block)
    return validation if accepted else None


def _tell_refusal(stage: Stage, reason: str, quick: bool) -> Procedure[None]:
    scene = refusal_scene(stage, reason, quick)
    if quick:
        yield from hold(scene, QUICK_REFUSAL_S)
    else:
        yield from ask(scene)
