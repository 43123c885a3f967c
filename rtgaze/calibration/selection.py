"""Choose and label the frames of a calibration: those in which the eyes were on their target."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rtgaze.calibration.eye_regions import EVERY_FRAMES
from rtgaze.core.check import BlockKind
from rtgaze.core.observation import Observation, to_records
from rtgaze.core.settings import Mapping
from rtgaze.core.targets import BLOCK_KINDS, Target

SHUT = 0.5  # closure
LID_MOVING = 0.25  # closure above the person's usual
MIN_RUN = 4
STILL_TARGETS = 16  # as many as Saxena et al. fit their polynomial to
SETTLED_SHARE = 0.4  # the end of a target's time, by when the eye has arrived
ARRIVED_DEG = 0.7
ARRIVED_BY_S = 0.45
STRAYED_DEG = 2.0
HEAD_LEEWAY = 1.0  # degrees of aim for each degree that the head moves

# The eye's lag, and the camera's delay unless that was measured. An eye can also run a little ahead.
LAGS_S = np.arange(-0.05, 0.31, 0.01)
PURSUIT_ONSET_S = 0.5  # the eye is still catching up
PURSUIT_BREAK_S = 0.2
# Saxena et al. keep half-second windows in which gaze and target correlate above 0.2.
WINDOW_S = 0.5
MIN_CORRELATION = 0.2

MAX_ROWS = 300
ROWS_OF_VIDEO = 120  # neighbouring frames say nearly the same
MAX_OTHER_SEATS, ROWS_OF_OTHER_SEATS = 4, 150
MAX_PLACES = 64
CELLS = 4


def on_target(records: np.ndarray, targets_px: np.ndarray) -> np.ndarray:
    """Return a mask that leaves out blinks, the frames before the eye arrived at each target, and looks away."""
    closure = records["closure"].min(axis=1)
    keep = closure < min(np.median(closure) + LID_MOVING, SHUT)
    aim_deg = rough_aim_deg(records)
    for run in runs(targets_px):
        run = run[keep[run]]
        if len(run) < MIN_RUN:
            continue
        settled = run[-max(round(SETTLED_SHARE * len(run)), 3) :]
        away_deg = np.linalg.norm(aim_deg[run] - np.median(aim_deg[settled], axis=0), axis=1)
        noise_deg = np.median(away_deg[-len(settled) :])
        # An uncalibrated aim wanders when the head moves, and those are the frames that teach the most.
        # At first the eye may still be on the last target, however, so those frames get no leeway.
        late = records["time"][run] - records["time"][run[0]] >= ARRIVED_BY_S
        away_deg -= late * HEAD_LEEWAY * _head_change_deg(records[run], records[settled])
        arrived = np.maximum.accumulate(away_deg <= max(2 * noise_deg, ARRIVED_DEG))
        keep[run] = arrived & (away_deg <= max(4 * noise_deg, STRAYED_DEG))
    return keep


def runs(labels: np.ndarray) -> list[np.ndarray]:
    """Return the indices of each stretch of equal rows."""
    changes = (labels[1:] != labels[:-1]).reshape(len(labels) - 1, -1).any(axis=1) if len(labels) > 1 else []
    return np.split(np.arange(len(labels)), np.flatnonzero(changes) + 1)


def plane_hits_cm(records: np.ndarray) -> np.ndarray:
    """Return (n, 2) where the uncalibrated gaze meets the camera's plane, to the person's right and down."""
    gaze = (records["gaze"] / records["uncertainty_deg"].sum(axis=2, keepdims=True) ** 2).sum(axis=1)
    head_cm = records["head_cm"]
    return (head_cm[:, :2] - gaze[:, :2] * head_cm[:, 2:] / gaze[:, 2:]) * (-1, 1)


def rough_aim_deg(records: np.ndarray) -> np.ndarray:
    """Return the same places (n, 2) as angles, seen from the head's usual distance."""
    return np.degrees(np.arctan(plane_hits_cm(records) / np.median(records["head_cm"][:, 2])))


def _head_change_deg(records: np.ndarray, reference: np.ndarray) -> np.ndarray:
    turn = records["head_rotation"][:, :, 2] - np.median(reference["head_rotation"][:, :, 2], axis=0)
    shift = records["head_cm"] / records["head_cm"][:, 2:] - np.median(
        reference["head_cm"] / reference["head_cm"][:, 2:], axis=0
    )
    return np.degrees(np.linalg.norm(turn, axis=1) + np.linalg.norm(shift, axis=1))


class Seen(NamedTuple):
    """One frame of a block."""

    frame: int
    time: float
    observation: Observation | None  # None in a blink, or without a face
    repeats: int = 0  # as in its sample


@dataclass
class Block:
    """The targets of one calibration or check, and the frames that were seen meanwhile."""

    number: int
    targets: list[Target] = field(default_factory=list)
    frames: list[Seen] = field(default_factory=list)

    @property
    def kind(self) -> BlockKind:
        """Whether it is a calibration, a validation, a drift check or a cross."""
        return BLOCK_KINDS[self.targets[0].kind]

    def between(self, start: float, stop: float) -> list[Seen]:
        """Return the frames from the time `start` until just before `stop`."""
        return [frame for frame in self.frames if start <= frame.time < stop]


def seen(frame: int, time: float, observation: Observation | None, unreadable: bool, repeats: int = 0) -> Seen:
    """Return a frame as a block keeps it: without its crops, and without an observation if it gave no gaze."""
    if unreadable or observation is None:
        return Seen(frame, time, None, repeats)
    region = None if frame % EVERY_FRAMES else observation.eye_region  # a long block would fill the memory
    return Seen(frame, time, replace(observation, eye_crops=None, eye_region=region), repeats)


def label_block(block: Block, mapping: Mapping = "geometric") -> tuple[list[Observation], np.ndarray, float | None]:
    """Return a block's observations, their targets (n, 2) in pixels, and the pursuit lag if there was a pursuit."""
    observations: list[Observation] = []
    places = [np.empty((0, 2))]
    # A polynomial knows nothing of the head, so frames in which that moves only spoil it.
    enough_still = sum(target.kind == "calibration" for target in block.targets) >= STILL_TARGETS
    left_out = ("pursuit", "head") if mapping == "polynomial" and enough_still else ("pursuit",)
    for target in block.targets:
        if target.kind not in left_out:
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

    lag_s = min(map(float, LAGS_S), key=misfit)
    width = int(np.clip(round(WINDOW_S / max(float(np.median(np.diff(times_s))), 1e-3)), 5, len(seen)))
    gaze, target = (sliding_window_view(xy, width, axis=0) for xy in (aim_deg, place_px(lag_s)))
    gaze, target = (w - w.mean(axis=2, keepdims=True) for w in (gaze, target))
    spread = np.sqrt((gaze**2).sum(axis=(1, 2)) * (target**2).sum(axis=(1, 2)))
    good = (gaze * target).sum(axis=(1, 2)) > MIN_CORRELATION * spread
    return np.pad(good, (width // 2, (width - 1) // 2), "edge"), place_px(lag_s), lag_s


class Rows(NamedTuple):
    """The frames of a calibration, averaged into few enough rows for a quick fit."""

    records: np.ndarray
    targets_px: np.ndarray
    groups: np.ndarray
    looks: np.ndarray  # the same number for rows from one unbroken look at a group's targets
    seats: np.ndarray  # 0, or another number for rows that the camera saw from another place


def default_groups(targets_px: np.ndarray) -> np.ndarray:
    """Return a group for each target. A moving target has too many places, and goes by the cells of a grid."""
    places, groups = np.unique(targets_px, axis=0, return_inverse=True)
    if len(places) <= MAX_PLACES:
        return groups.ravel()
    cells = (CELLS * (targets_px - targets_px.min(axis=0)) / (np.ptp(targets_px, axis=0) + 1e-6)).astype(int)
    return cells @ (1, CELLS)


def condense(records: np.ndarray, targets_px: np.ndarray, groups: np.ndarray) -> Rows:
    """Average neighbouring frames into rows, never across groups, so that any fit takes about the same time."""
    looks = runs(groups)
    if len(looks) > MAX_ROWS:
        looks = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    frames_per_row = math.ceil(len(records) / max(ROWS_OF_VIDEO, min(len(looks), MAX_ROWS)))
    parts = [
        (number, part)
        for number, look in enumerate(looks)
        for part in np.array_split(look, max(round(len(look) / frames_per_row), 1))
    ]
    order = np.concatenate([part for _, part in parts])
    counts = np.array([len(part) for _, part in parts])
    starts = np.cumsum(counts) - counts

    def average(values: np.ndarray) -> np.ndarray:
        return (np.add.reduceat(values[order], starts).T / counts).T

    rows = np.empty(len(parts), records.dtype)
    for name in records.dtype.names or ():
        rows[name] = average(records[name])
    left, _, right = np.linalg.svd(rows["head_rotation"])
    rows["head_rotation"] = left @ right  # the nearest rotation
    numbers = np.array([number for number, _ in parts])
    return Rows(rows, average(targets_px), groups[order[starts]], numbers, np.zeros_like(numbers))


def with_seats(own: Rows, others: Sequence[Rows]) -> Rows:
    """Return the rows together with an even sample of the newest other seats', whose groups and looks stay apart."""
    parts, others = [own], others[-MAX_OTHER_SEATS:]
    for seat, other in enumerate(others, 1):
        step = math.ceil(len(other.records) * len(others) / ROWS_OF_OTHER_SEATS)
        records, targets_px, groups, looks, seats = (column[::step] for column in other)
        first = 1 + max(parts[-1].groups.max(), parts[-1].looks.max())
        parts.append(Rows(records, targets_px, first + groups, first + looks, seats + seat))
    return Rows(*map(np.concatenate, zip(*parts, strict=True)))
