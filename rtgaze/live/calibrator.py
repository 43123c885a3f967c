"""Calibrations, validations and drift checks on a running pipeline, fitted off its threads."""

import json
import math
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from pylsl import local_clock

from rtgaze.calibration.history import Pool
from rtgaze.calibration.selection import Block, seen
from rtgaze.core.check import Check
from rtgaze.core.errors import RtgazeError
from rtgaze.core.observation import Observation
from rtgaze.core.sample import Sample
from rtgaze.core.settings import Mapping
from rtgaze.core.targets import BLOCK_KINDS, Target
from rtgaze.gaze.sampler import GazeMap
from rtgaze.recording.layout import REUSED, TargetRow
from rtgaze.recording.recorder import Recorder

MAX_BLOCK_FRAMES = 36_000  # 20 minutes at 30 Hz
LAST_FRAME_WAIT_S = 2.0


@dataclass
class _Open:
    block: Block
    start: float
    stop: float = math.inf
    showing: Target | None = None
    finished: bool = False


class Calibrator:
    """Whoever draws the targets calls `begin`, then `show` and `hide` at each flip, then `finish`.

    Times are on LSL's clock, and default to now.
    """

    def __init__(
        self,
        pool: Pool | None,
        recorder: Recorder | None,
        mark: Callable[[str, float | None], None],
        use: Callable[[GazeMap], None],
        on_fault: Callable[[Exception], None],
    ) -> None:
        self.pool = pool
        self.checks: list[Check] = []
        self._recorder, self._mark, self._use, self._on_fault = recorder, mark, use, on_fault
        self._open: dict[int, _Open] = {}
        self._count = 0
        self._newest_time = -math.inf
        self._progress = threading.Condition()
        self._worker = ThreadPoolExecutor(1, "calibration")  # one, so that blocks take effect in order
        if pool is not None:
            self._install(pool.gaze_map)

    def begin(self, start: float | None = None, stop: float = math.inf) -> int:
        """Keep the frames from `start` on. Returns the block's number."""
        if self.pool is None:
            raise RtgazeError("The screen is not known, so there can be no targets. Give it with --screen.")
        with self._progress:
            self._count += 1
            self._open[self._count] = _Open(Block(self._count), local_clock() if start is None else start, stop)
            return self._count

    def show(self, block: int, x: float, y: float, kind: str, time: float | None = None) -> None:
        """A target appeared, in place of any that was up."""
        time = local_clock() if time is None else time
        self.hide(block, time)
        entry = self._entry(block)
        if kind not in BLOCK_KINDS or (entry.block.targets and BLOCK_KINDS[kind] != entry.block.kind):
            raise RtgazeError(f"A target of kind {kind!r} does not belong in this block. Begin another.")
        entry.showing = Target(time, math.inf, x, y, kind)
        self._mark(json.dumps({"event": "target", "block": block, "kind": kind, "x": x, "y": y}), time)

    def hide(self, block: int, time: float | None = None, keep: bool = True) -> None:
        """The target is gone. `keep=False` leaves it out, as after a wrong answer."""
        entry = self._entry(block)
        if entry.showing is not None and keep:
            target = entry.showing._replace(stop=local_clock() if time is None else time)
            entry.block.targets.append(target)
            if self._recorder:
                self._recorder.add_target(TargetRow(*target, block))
        entry.showing = None

    def finish(self, block: int, correct: bool = False) -> Future[Check]:
        """Fit or score the block. With `correct`, a drift check also moves later gaze."""
        self.hide(block)
        entry = self._entry(block)
        if not entry.block.targets:
            self.cancel(block)
            raise RtgazeError("No target was shown in this block. Call show() for each one.")
        entry.stop, entry.finished = entry.block.targets[-1].stop, True
        return self._later(lambda pool: pool.add(self._completed(entry), correct))

    def cancel(self, block: int) -> None:
        """Give up a block that was begun, so that neither this run nor `process` fits it."""
        with self._progress:
            entry = self._open.get(block)
            if entry is None or entry.finished:
                return
            del self._open[block]
        if entry.block.targets:
            self._later(lambda pool: Check(block=block, kind=entry.block.kind, discarded=True))

    def cancel_all(self) -> None:
        for block in list(self._open):
            self.cancel(block)

    def discard(self, block: int) -> Future[Check]:
        """Take back a calibration that was fitted, as when the participant redoes it."""
        return self._later(lambda pool: pool.discard(block))

    def record_to(self, recorder: Recorder | None, mapping: Mapping) -> None:
        """Once the fits that were asked for are done. To a new recording, the calibration is a reused one."""

        def change() -> None:
            self._recorder = recorder
            if recorder and self.pool and self.pool.gaze_map.calibration is not None:
                self.reuse(Pool(self.pool.screen, mapping, self.pool.gaze_map._replace(block=REUSED)))

        self._worker.submit(change).result()

    def reuse(self, pool: Pool) -> None:
        """Start again from this pool's calibration."""
        self.pool = pool
        self._install(pool.gaze_map)

    def require_idle(self) -> None:
        """A block belongs to one recording, whole."""
        with self._progress:
            if not all(entry.finished for entry in self._open.values()):
                raise RtgazeError("A calibration or a check is under way. Finish or cancel it first.")

    def see(self, sample: Sample, observation: Observation | None) -> None:
        """Called for every sample."""
        with self._progress:
            for entry in self._open.values():
                if entry.start <= sample.time < entry.stop and len(entry.block.frames) < MAX_BLOCK_FRAMES:
                    entry.block.frames.append(seen(sample.frame, sample.time, observation, bool(sample.blink)))
            self._newest_time = sample.time
            self._progress.notify()

    def close(self) -> None:
        """No more samples will come. Waits for the fits that were asked for."""
        with self._progress:
            self._newest_time = math.inf
            self._progress.notify()
        self._worker.shutdown()

    def _entry(self, block: int) -> _Open:
        if block not in self._open or self._open[block].finished:
            raise RtgazeError(f"Block {block} is not open. Call begin() first.")
        return self._open[block]

    def _completed(self, entry: _Open) -> Block:
        with self._progress:
            self._progress.wait_for(lambda: self._newest_time >= entry.stop, LAST_FRAME_WAIT_S)
            self._open.pop(entry.block.number, None)
        return entry.block

    def _later(self, change: Callable[[Pool], Check]) -> Future[Check]:
        def run() -> Check:
            assert self.pool is not None
            try:
                check = change(self.pool)
            except Exception as error:
                self._on_fault(error)
                raise
            self._install(
                self.pool.gaze_map,
                save=check.kind == "calibration" and not (check.refused or check.discarded),
            )
            self.checks.append(check)
            if self._recorder:
                self._recorder.add_check(check)
            self._mark(json.dumps({"event": "check", **check.model_dump(exclude_none=True)}), None)
            return check

        return self._worker.submit(run)

    def _install(self, gaze_map: GazeMap, save: bool = True) -> None:
        if save and self._recorder and gaze_map.calibration is not None and gaze_map.block is not None:
            self._recorder.add_calibration(gaze_map.block, gaze_map.calibration)
        self._use(gaze_map)
