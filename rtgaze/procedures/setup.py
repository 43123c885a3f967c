"""The guided set-up, from an unknown screen to an accepted calibration."""

import math
from dataclasses import replace
from itertools import count

from rtgaze.core.check import Check
from rtgaze.procedures.calibration import full_calibration, quick_calibration
from rtgaze.procedures.checks import validate
from rtgaze.procedures.link import Link
from rtgaze.procedures.measure import measure_distance, measure_screen
from rtgaze.procedures.position import position
from rtgaze.procedures.scene import Disc, Line, Procedure, Rectangle, Scene, Shape, Text
from rtgaze.procedures.stage import Stage
from rtgaze.procedures.steps import LONG_STEP_PATIENCE_S, NO, YES, ask, hold, open_block, outcome, with_camera

QUICK_TRIES = 3
QUICK_RESULT_S = 1.0
QUICK_REFUSAL_S = 3.0
POOR_DEG = 2.5
POOR_MOVED_DEG = 4.0
POOR_LOSS = 0.25
MAP_SCALE = 0.6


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


def after_failure(stage: Stage, calibrated: bool) -> Procedure[bool]:
    """Say that a calibration was left or refused, and return whether to repeat it. Escape interrupts, as ever.

    `calibrated` says whether an earlier calibration would serve if the experiment went on.
    """
    scene = stage.scene(
        "not calibrated",
        stage.text(stage.texts["not_calibrated"], 0.36, 5, stage.bad),
        stage.text(stage.texts["earlier_calibration" if calibrated else "no_calibration"], 0.5),
        stage.hint("repeat_go_on_or_quit", 0.7),
    )
    return (yield from ask(scene, (YES, NO))) == YES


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


def is_poor(stage: Stage, validation: Check) -> bool:
    """Advice, not a measure: without geometry it is judged as if at a typical desk."""
    if validation.error_deg is not None:
        far = validation.error_deg > POOR_DEG
    else:
        far = validation.error_px is None or validation.error_px > stage.size_px(POOR_DEG)
    return far or (validation.data_loss or 0) > POOR_LOSS


def refusal_scene(stage: Stage, reason: str, quick: bool) -> Scene:
    """Return the scene that says why a calibration was refused, and what can be done next."""
    return stage.scene(
        "refused",
        stage.text(stage.texts["refused"], 0.38, 5, stage.bad),
        stage.text(reason[:1].upper() + reason[1:], 0.52, 3),
        *([] if quick else [stage.hint("try_again")]),
    )


def result_scene(stage: Stage, validation: Check, quick: bool) -> Scene:
    """A map of the errors, and the figures. A dash stands for one that was not measured."""
    poor = is_poor(stage, validation)
    figures = {
        "accuracy": _error(validation.error_px, validation.error_deg),
        "accuracy_moved": _error(validation.moved_error_px, validation.moved_error_deg),
        "precision_raw": _deg(validation.raw_rms_deg),
        "precision_filtered": _deg(validation.rms_deg),
        "data_loss": f"{validation.data_loss:.0%}",
    }
    shapes = _error_map(stage, validation)
    column_px = 0.18 * stage.screen.width_px
    for column, (name, figure) in enumerate(figures.items()):
        across = 0.14 + 0.18 * column
        shapes.append(Text(stage.at(across, 0.74), figure, 5.5 * stage.unit_px, stage.ink, column_px))
        shapes.append(Text(stage.at(across, 0.8), stage.texts[name], 2.3 * stage.unit_px, stage.faint(0.8), column_px))
    if poor:
        shapes.append(stage.text(stage.texts["poor"], 0.87, 2.8, stage.bad))
    elif (validation.moved_error_px or 0) > stage.size_px(POOR_MOVED_DEG):
        shapes.append(stage.text(stage.texts["poor_moved"], 0.87, 2.8, stage.bad))
    if not quick:
        shapes.append(stage.hint("accept_or_redo"))
    return stage.scene("result", *shapes)


def _error_map(stage: Stage, validation: Check) -> list[Shape]:
    """The screen in small: a ring for each target, or a square with a turned head, and a line to the gaze."""
    screen, unit_px = stage.screen, stage.unit_px
    x, y = stage.at(0.5, 0.36)

    def small(place_px: tuple[float, float]) -> tuple[float, float]:
        right_px, down_px = (MAP_SCALE * (place_px - screen.centre_px)).tolist()
        return x + right_px, y + down_px

    size_px = MAP_SCALE * screen.width_px, MAP_SCALE * screen.height_px
    shapes: list[Shape] = [Rectangle((x, y), size_px, stage.faint(0.08), corner_px=0.6 * unit_px)]
    for target in (*validation.targets, *validation.moved_targets):
        place, ink = small(target.target_px), stage.ink if target.gaze_px else stage.bad
        if target in validation.targets:
            shapes.append(Disc(place, 1.1 * unit_px, ink, 0.2 * unit_px))
        else:
            shapes.append(Rectangle(place, (2.2 * unit_px, 2.2 * unit_px), ink, 0.2 * unit_px))
        if target.gaze_px is None:
            shapes.append(Text(place, "?", 1.6 * unit_px, stage.bad, 4 * unit_px))
        else:
            gaze = small(target.gaze_px)
            colour = stage.bad if math.dist(target.gaze_px, target.target_px) > stage.size_px(POOR_DEG) else stage.good
            shapes += [Line(place, gaze, colour, 0.25 * unit_px), Disc(gaze, 0.6 * unit_px, colour)]
    where = f"{screen}, at {screen.distance_cm:g} cm" if screen.distance_cm else str(screen)
    return [*shapes, stage.text(where, 0.035, 1.9, stage.faint(0.7))]


def _error(error_px: float | None, error_deg: float | None) -> str:
    return f"{error_px:.0f} px" if error_deg is None and error_px is not None else _deg(error_deg)


def _deg(value: float | None) -> str:
    return "–" if value is None else f"{value:.2f}°"
