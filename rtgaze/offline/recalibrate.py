"""One calibration for a whole recording, pooled from those made during it."""

from bisect import bisect_right
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cache
from math import inf

from rtgaze.calibration.calibration import Calibration
from rtgaze.calibration.history import Pool
from rtgaze.calibration.selection import Block, seen
from rtgaze.core.check import Check
from rtgaze.core.errors import RtgazeError
from rtgaze.core.settings import Mapping
from rtgaze.gaze.sampler import GazeMap
from rtgaze.offline.store import Store
from rtgaze.recording.folder import RecordingFolder
from rtgaze.recording.layout import REUSED, FrameRow, calibration_path


@dataclass
class Recalibration:
    used: list[int] = field(default_factory=list)  # block numbers
    checks: list[Check] = field(default_factory=list)
    map_of: Callable[[FrameRow], GazeMap] = lambda row: GazeMap()
    pooled: Calibration | None = None


def recalibrate(
    recording: RecordingFolder, store: Store, model: str, mapping: Mapping, only: Collection[int] = ()
) -> Recalibration:
    """Pools every calibration that was not discarded, or `only` these blocks.

    Validations are scored again. A drift correction that applied live is measured again, and holds
    until the next calibration.
    """
    live = recording.checks()
    blocks = [Block(n, targets) for n, targets in recording.blocks().items() if not (n in live and live[n].discarded)]
    reused = calibration_path(recording.folder, REUSED).exists() or (recording.frames()["calibration"] == REUSED).any()
    available = [REUSED] if reused and REUSED not in live else []  # or it was discarded
    available += [block.number for block in blocks if block.kind == "calibration"]
    if unknown := set(only) - set(available):
        raise RtgazeError(f"{recording.folder} has no calibration {min(unknown)}. It has: {available or 'none'}.")
    wanted = only or available
    _gather(store, blocks)

    result = Recalibration()
    screen, camera = recording.manifest.screen, recording.manifest.camera
    if screen is None:
        return result
    pool = Pool(screen, mapping)
    if REUSED in wanted:
        size, earlier = (camera.width_px, camera.height_px), recording.calibration(REUSED)
        try:
            pool.gaze_map = GazeMap(earlier.for_run(screen, model, size, mapping))
            result.used.append(REUSED)
        except RtgazeError as error:
            result.checks.append(Check(block=REUSED, kind="calibration", refused=str(error)))
    for block in blocks:
        if block.number in wanted:
            result.checks.append(check := pool.add(block))
            result.used += [] if check.refused else [block.number]

    pooled = pool.gaze_map
    changes = [(-inf, pooled)]
    for block in blocks:
        if block.kind != "calibration":
            result.checks.append(pool.add(block, correct=block.number in live and live[block.number].corrected))
            changes.append((block.targets[-1].stop, pool.gaze_map))
        elif block.number in result.used:
            pool.gaze_map = pooled
            changes.append((block.targets[0].start, pooled))
    result.map_of = lambda row: changes[bisect_right(changes, row.time, key=lambda change: change[0]) - 1][1]
    result.pooled = pooled.calibration
    return result


def as_live(recording: RecordingFolder) -> Recalibration:
    load = cache(recording.calibration)

    def map_of(row: FrameRow) -> GazeMap:
        calibration = None if row.calibration is None else load(row.calibration)
        return GazeMap(calibration, row.calibration, (row.drift_x, row.drift_y))

    used = sorted({int(block) for block in recording.frames()["calibration"].dropna()})
    return Recalibration(used, list(recording.checks().values()), map_of)


def _gather(store: Store, blocks: list[Block]) -> None:
    spans_s = [(block.targets[0].start, block.targets[-1].stop) for block in blocks]
    for (row, observation, _), blink in store.frames(spans_s):
        for (start, stop), block in zip(spans_s, blocks, strict=True):
            if start <= row.time < stop:
                block.frames.append(seen(row.frame, row.time, observation, blink))
