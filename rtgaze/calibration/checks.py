"""Score a validation or a drift check, and decide whether a calibration can be used."""

from dataclasses import replace
from math import inf
from typing import Any

import numpy as np

from rtgaze.calibration.calibration import Calibration
from rtgaze.calibration.lessons import Miss
from rtgaze.calibration.rig import camera_view_deg
from rtgaze.calibration.selection import Block, rough_aim_deg
from rtgaze.core.check import Check, TargetResult
from rtgaze.core.observation import to_records
from rtgaze.core.screen import Screen
from rtgaze.core.targets import Target, off_centre
from rtgaze.gaze.quality import data_loss, filled, frame_periods_s, known, rms_deg, std_deg
from rtgaze.gaze.sampler import GazeMap, ScreenGaze

ARRIVAL_S = 0.8  # at most; half of a shorter target's time. A fixed rule, as one that read the gaze would flatter it.
MISS_FRAMES = 12  # at most, of each target
MOVED_DEG = 4.0  # a head that has turned less, as the camera sees it, counts as still


def score(block: Block, gaze_map: GazeMap, screen: Screen) -> Check:
    """Return the accuracy, precision and data loss at a block's targets, and apart from them those of a moved head."""
    still = [target for target in block.targets if target.kind != "moved"] or block.targets
    check = _score_targets(replace(block, targets=still), gaze_map, screen)
    if check.refused or len(still) == len(block.targets):
        return check
    rest_deg = np.median(_views_deg(block, still), axis=0)
    # A head that stayed still would flatter the figure. One that was lost counts as data loss.
    turns_deg = {}
    for target in (target for target in block.targets if target.kind == "moved"):
        away_deg = np.linalg.norm(_views_deg(block, [target]) - rest_deg, axis=1)
        if (turn_deg := float(np.median(away_deg)) if len(away_deg) else inf) >= MOVED_DEG:
            turns_deg[target] = turn_deg
    if not turns_deg:
        return check
    moved = _score_targets(replace(block, targets=list(turns_deg)), gaze_map, screen)
    return check.changed(
        moved_error_px=moved.error_px,
        moved_error_deg=moved.error_deg,
        moved_data_loss=1.0 if moved.refused else moved.data_loss,
        moved_head_deg=_mean(list(turns_deg.values())),
        moved_targets=moved.targets,
    )


def misses(block: Block, gaze_map: GazeMap, screen: Screen) -> list[Miss]:
    """Return the usual error of single frames at each target that was seen, beside the one that was foreseen."""
    found: list[Miss] = []
    if (calibration := gaze_map.calibration) is None:
        return found
    for target in block.targets:
        faces = [frame.observation for frame in block.between(*_settled(target)) if frame.observation]
        faces = faces[:: len(faces) // MISS_FRAMES + 1]
        gaze_px = calibration.predict(faces) + np.reshape([gaze_map.offset_px(face) for face in faces], (-1, 2))
        if len(offsets_deg := screen.or_typical().offset_deg(known(gaze_px), (target.x, target.y))):
            foreseen_deg = float(np.median([calibration.current.error_model.expect(face)[0] for face in faces]))
            measured_deg = float(np.median(np.hypot(*offsets_deg.T)))
            found.append(Miss(measured_deg, foreseen_deg, complex(*np.median(offsets_deg, axis=0))))
    return found


def _views_deg(block: Block, targets: list[Target]) -> np.ndarray:
    """(n, 2) the camera's direction from the head while the eyes are on the targets. Turns and shifts change it."""
    faces = [s.observation for target in targets for s in block.between(*_settled(target)) if s.observation]
    return camera_view_deg(to_records(faces)) if faces else np.empty((0, 2))


def _score_targets(block: Block, gaze_map: GazeMap, screen: Screen) -> Check:
    """Each measure is taken per target, once the eye has arrived, and then averaged over targets."""
    if gaze_map.calibration is None:
        return Check(block=block.number, kind=block.kind, refused="there is no calibration. Calibrate first.")
    gaze = ScreenGaze()
    rows = np.array([(s.frame, s.time, *gaze.update(s.time, s.observation, gaze_map)) for s in block.frames]).reshape(
        -1, 6
    )
    periods_s = frame_periods_s(rows[:, 1], rows[:, 0], np.array([s.repeats for s in block.frames]))
    spans_s = [_settled(target) for target in block.targets]
    timed = [filled(rows[:, 1], rows[:, 2:], periods_s, *span_s) for span_s in spans_s]
    windows = [window for _, window in timed]  # x, y, raw_x, raw_y
    valid = [window[np.isfinite(window[:, 0]), :] for window in windows]
    results = tuple(_result(target, v[:, 2:], screen) for target, v in zip(block.targets, valid, strict=True))
    errors_px = [np.hypot(*np.subtract(r.gaze_px, r.target_px)) for r in results if r.gaze_px]
    if not errors_px:
        reason = "no eyes were seen while the targets were up. Check the light and the camera's aim."
        return Check(block=block.number, kind=block.kind, refused=reason)

    degrees: dict[str, Any] = {}
    if screen.has_geometry:
        degrees["error_deg"] = float(np.mean([r.error_deg for r in results if r.error_deg is not None]))
        for prefix, columns in (("", slice(0, 2)), ("raw_", slice(2, 4))):
            traces = [screen.offset_deg(w[:, columns], r.target_px) for w, r in zip(windows, results, strict=True)]
            degrees[f"{prefix}rms_deg"] = _mean([rms_deg(trace) for trace in traces])
            degrees[f"{prefix}std_deg"] = _mean([std_deg(trace) for trace in traces])
    loss = np.average([data_loss(*each) for each in timed], weights=[stop - start for start, stop in spans_s])
    return Check(
        block=block.number,
        kind=block.kind,
        error_px=np.mean(errors_px),
        data_loss=float(loss),
        targets=results,
        **degrees,
    )


def _settled(target: Target) -> tuple[float, float]:
    return target.start + min(ARRIVAL_S, (target.stop - target.start) / 2), target.stop


def _result(target: Target, raw_px: np.ndarray, screen: Screen) -> TargetResult:
    target_px = (target.x, target.y)
    if not len(raw_px):
        return TargetResult(target_px=target_px)
    gaze_px = np.median(raw_px, axis=0)
    error_deg = float(screen.angle_deg(gaze_px, target_px)) if screen.has_geometry else None
    return TargetResult(target_px=target_px, gaze_px=tuple(gaze_px), error_deg=error_deg)


def _mean(values: list[float]) -> float | None:
    finite = [value for value in values if np.isfinite(value)]
    return float(np.mean(finite)) if finite else None


MIN_SEEN = 0.4  # share of the targets' time
MIN_SPREAD_DEG = 2.0  # along each axis
MAX_ERROR = 0.5  # of the error of always guessing the middle of the targets
OPPOSED = -0.5  # the correlation of uncalibrated gaze with the targets along an axis; real people's was over 0.19
MAX_GAIN = 1.5  # how far uncalibrated gaze goes across for each degree that a target does; real people's was 0.4 to 1.1
MIRRORED = (
    "The eyes went left when the targets went right. Either the targets' x counts from the right, and all gaze is "
    "wrong, or the video is a mirror image. Then import it with `mirrored=True`."
)


def refusal(calibration: Calibration, block: Block) -> str | None:
    """The reason not to use it, if there is one."""
    seen = np.mean(
        [any(s.observation for s in block.between(t.start, t.stop)) for t in block.targets if t.kind != "pursuit"]
        or [True]
    )
    if seen < MIN_SEEN:
        return f"open eyes were seen at only {seen:.0%} of the targets. Check the light and the camera's aim."
    places_deg = calibration.screen.or_typical().to_deg(calibration.targets_px)
    if (
        np.linalg.svd(places_deg - places_deg.mean(axis=0), compute_uv=False)[-1]
        < MIN_SPREAD_DEG * len(places_deg) ** 0.5
    ):
        return "the targets that were seen lie in a line or close together. Spread them over the screen, in pixels."
    if calibration.unexplained > MAX_ERROR:
        return "the eyes did not follow the targets. Ask the participant to look at each one, and repeat."
    _, down, gain = _response(calibration)
    if down < OPPOSED:
        return "the eyes went up when the targets went down. Give the targets' y in pixels from the top of the screen."
    if gain > MAX_GAIN and (reason := off_centre(block.targets, calibration.screen)):
        return f"the eyes moved {gain:.1f} times as far as the targets, and {reason}"
    return None


def doubts(calibration: Calibration) -> list[str]:
    """Return a sentence for each sign that the targets or the video of an accepted calibration are not as stated."""
    across, _, gain = _response(calibration)
    found = []
    if across < OPPOSED:  # the fit makes up for a mirror, but uncalibrated angles and the eyes' names stay swapped
        found.append(MIRRORED)
    if gain > MAX_GAIN:
        found.append(
            f"The eyes moved {gain:.1f} times as far as the targets. Check the targets' unit, the screen's size and "
            "the distance: if one is wrong, so is gaze."
        )
    return found


def _response(calibration: Calibration) -> tuple[float, float, float]:
    """How uncalibrated gaze follows the targets: its correlations across and down, and its gain across.

    A fit follows flipped or scaled targets as well as true ones, so its own error cannot show them. The gain is NaN
    without the screen's geometry.
    """
    places_px, place = np.unique(calibration.targets_px, axis=0, return_inverse=True)
    aim_deg = np.zeros(places_px.shape)
    np.add.at(aim_deg, place.ravel(), rough_aim_deg(calibration.records))
    aim_deg /= np.bincount(place.ravel())[:, None]
    aim, target = (
        values - values.mean(axis=0) for values in (aim_deg, calibration.screen.or_typical().to_deg(places_px))
    )
    products, squares = (aim * target).sum(axis=0), (target**2).sum(axis=0)
    across, down = products / np.sqrt(squares * (aim**2).sum(axis=0) + 1e-9)
    return across, down, abs(products[0]) / squares[0] if calibration.screen.has_geometry else np.nan
