"""Pair each frame of a calibration with the place that the participant was meant to look at."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rtgaze.gaze.block import Block, Seen
from rtgaze.gaze.selection import rough_aim_deg, runs
from rtgaze.observation import Observation, to_records
from rtgaze.targets import Target

# The eye's lag, and the camera's delay unless that was measured. An eye can also run a little ahead.
LAGS_S = np.arange(-0.05, 0.31, 0.01)
PURSUIT_ONSET_S = 0.5  # the eye is still catching up
PURSUIT_BREAK_S = 0.2
# Saxena et al. keep half-second windows in which gaze and target correlate above 0.2.
WINDOW_S = 0.5
MIN_CORRELATION = 0.2


def label_block(block: Block) -> tuple[list[Observation], np.ndarray, float | None]:
    """Observations, their targets (n, 2) in pixels, and the pursuit lag if there was a pursuit."""
    observations: list[Observation] = []
    places = [np.empty((0, 2))]
    for target in block.targets:
        if target.kind != "pursuit":
            seen = _observations(block.between(target.start, target.stop))
            observations += seen
            places.append(np.tile((target.x, target.y), (len(seen), 1)))
    lags_s = []
    for path in _pursuits(block.targets):
        seen = _observations(block.between(path[0].start + PURSUIT_ONSET_S, path[-1].stop))
        if len(seen) >= 10:
            followed, path_px, lag_s = _follow(seen, path)
            observations += [o for o, kept in zip(seen, followed, strict=True) if kept]
            places.append(path_px[followed])
            lags_s.append(lag_s)
    return observations, np.concatenate(places), float(np.mean(lags_s)) if lags_s else None


def _observations(frames: list[Seen]) -> list[Observation]:
    return [seen.observation for seen in frames if seen.observation is not None]


def _pursuits(targets: list[Target]) -> list[list[Target]]:
    steps = [target for target in targets if target.kind == "pursuit"]
    breaks = np.cumsum([b.start - a.stop > PURSUIT_BREAK_S for a, b in zip(steps[:1] + steps, steps, strict=False)])
    return [[steps[i] for i in run] for run in runs(breaks) if len(run)]


def _follow(seen: list[Observation], path: list[Target]) -> tuple[np.ndarray, np.ndarray, float]:
    """Which frames followed the target, where it was a lag earlier, and that lag."""
    records = to_records(seen)
    times_s, aim_deg = records["time"], rough_aim_deg(records)
    shown = np.array([((step.start + step.stop) / 2, step.x, step.y) for step in path])

    def place_px(lag_s: float) -> np.ndarray:
        return np.column_stack([np.interp(times_s - lag_s, shown[:, 0], shown[:, axis]) for axis in (1, 2)])

    def misfit(lag_s: float) -> float:
        # Each axis alone: a rotation of the axes would mimic a lag along a closed path.
        total = 0.0
        for place, aim in zip(place_px(lag_s).T, aim_deg.T, strict=True):
            basis = np.column_stack([np.ones_like(place), place - place.mean()])
            total += np.abs(aim - basis @ np.linalg.lstsq(basis, aim, rcond=None)[0]).mean()
        return total

    lag_s = float(min(LAGS_S, key=misfit))
    width = int(np.clip(round(WINDOW_S / max(np.median(np.diff(times_s)), 1e-3)), 5, len(seen)))
    gaze, target = (sliding_window_view(xy, width, axis=0) for xy in (aim_deg, place_px(lag_s)))
    gaze, target = (w - w.mean(axis=2, keepdims=True) for w in (gaze, target))
    spread = np.sqrt((gaze**2).sum(axis=(1, 2)) * (target**2).sum(axis=(1, 2)))
    good = (gaze * target).sum(axis=(1, 2)) > MIN_CORRELATION * spread
    return np.pad(good, (width // 2, (width - 1) // 2), "edge"), place_px(lag_s), lag_s
