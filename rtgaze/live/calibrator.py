"""Collect the frames of each block of targets from a running pipeline, and pass the block to the history.

The history is changed on one worker thread only. So a fit never holds up a frame, and blocks take effect in order.
"""

import math
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from pydantic import FiniteFloat
from pylsl import local_clock

from rtgaze.calibration.calibration import Calibration
from rtgaze.calibration.history import History
from rtgaze.calibration.selection import Block, Seen, seen
from rtgaze.core.check import REUSED, Check
from rtgaze.core.errors import RtgazeError
from rtgaze.core.markers import CROSS_S, tracker_marker
from rtgaze.core.observation import Observation
from rtgaze.core.sample import Sample
from rtgaze.core.screen import Screen
from rtgaze.core.targets import BLOCK_KINDS, Target
from rtgaze.recording.layout import TargetRow
from rtgaze.recording.recorder import Recorder

MAX_BLOCK_FRAMES = 36_000  # 20 minutes at 30 Hz
LAST_FRAME_WAIT_S = 2.0
RECENT_FRAMES = 300  # kept for a cross whose marker comes late

Result = TypeVar("Result")


@dataclass
class _OpenBlock:
    block: Block
    start: float
    stop: float = math.inf
    showing: Target | None = None
    finished: bool = False


class Calibrator:
    """Carries out the steps of `rtgaze.procedures.link.Link` that concern targets. Thread-safe.

    Args:
        history: Where the blocks go. Nothing else may change it afterwards.
        mark: Sends a marker, at a time or else now.
        on_check: Hears each outcome.
        on_fault: Hears of an unforeseen error in a fit.

    Attributes:
        gaze_map: The history's, once a recording has its calibration. The pipeline reads it for every frame.
    """

    def __init__(
        self,
        history: History,
        mark: Callable[[str, float | None], None],
        on_check: Callable[[Check], None],
        on_fault: Callable[[Exception], None],
    ) -> None:
        self.gaze_map = history.gaze_map
        self._history, self._mark, self._on_check, self._on_fault = history, mark, on_check, on_fault
        self._recorder: Recorder | None = None
        self._open: dict[int, _OpenBlock] = {}
        self._results: dict[int, Future[Check]] = {}
        self._crosses: list[Block] = []  # that wait for their last frame
        self._recent: deque[Seen] = deque(maxlen=RECENT_FRAMES)
        self._count = 0
        self._newest_time = self._newest_cross_s = -math.inf
        self._progress = threading.Condition()
        self._worker = ThreadPoolExecutor(1, "calibration")

    @property
    def screen(self) -> Screen | None:
        """The display that targets and gaze refer to."""
        return self._history.screen

    @property
    def is_busy(self) -> bool:
        """Whether a calibration or a check is under way."""
        return bool(self._open)

    def begin(self, start: float | None = None, stop: float = math.inf) -> int:
        """Open a block that keeps the frames from `start`, by default now, until `stop`. Returns its number."""
        if self.screen is None:
            raise RtgazeError("The screen is not known, so there can be no targets. Give it with `screen=`.")
        with self._progress:
            self._count += 1
            start = local_clock() if start is None else start
            frames = [frame for frame in self._recent if start <= frame.time < stop]
            self._open[self._count] = _OpenBlock(Block(self._count, frames=frames), start, stop)
            return self._count

    def show(self, block: int, x: FiniteFloat, y: FiniteFloat, kind: str, time: FiniteFloat) -> None:
        """Note that a target appeared, in place of any that was up."""
        self.hide(block, time)
        entry = self._entry(block)
        if kind not in BLOCK_KINDS or (entry.block.targets and BLOCK_KINDS[kind] != entry.block.kind):
            raise RtgazeError(f"A target of kind {kind!r} does not belong in this block. Begin another.")
        entry.showing = Target(time, math.inf, x, y, kind)
        self._mark(tracker_marker("target", block=block, kind=kind, x=x, y=y), time)

    def hide(self, block: int, time: FiniteFloat, keep: bool = True) -> None:
        """Note that the target is gone. Without `keep`, it is left out of the block."""
        entry = self._entry(block)
        if entry.showing is not None and keep:
            entry.block.targets.append(target := entry.showing._replace(stop=time))
            if self._recorder:
                self._recorder.add_target(TargetRow(*target, block))
        entry.showing = None

    def finish(self, block: int, correct: bool = False) -> None:
        """Start to fit or score the block. With `correct`, a drift check also moves later gaze."""
        self.hide(block, local_clock())
        entry = self._entry(block)
        if not entry.block.targets:
            self.cancel(block)
            raise RtgazeError("No target was shown in this block. Call show() for each one.")
        entry.stop, entry.finished = entry.block.targets[-1].stop, True
        self._results[block] = self._later(lambda: self._add(self._completed(entry), correct))

    def add_cross(self, cross: Target) -> None:
        """Score this cross and learn from it, once its frames have come. It may have begun, or even ended, already."""
        with self._progress:
            if abs(cross.start - self._newest_cross_s) < CROSS_S[0]:  # announced twice, by a client and over LSL
                return
            self._count += 1
            frames = [frame for frame in self._recent if cross.start <= frame.time < cross.stop]
            self._crosses.append(Block(self._count, [cross], frames))
            self._newest_cross_s = cross.start
            if self._recorder:
                self._recorder.add_target(TargetRow(*cross, self._count))

    def result(self, block: int) -> Check | None:
        """Return the outcome of a finished block, or None until it is ready."""
        if block not in self._results:
            raise RtgazeError(f"Block {block} was not finished. Call finish() first.")
        return self._results[block].result() if self._results[block].done() else None

    def cancel(self, block: int) -> None:
        """Give up a block that was not finished, so that neither this run nor `process` fits it."""
        with self._progress:
            entry = self._open.get(block)
            if entry is None or entry.finished:
                return
            del self._open[block]
        if entry.block.targets:
            self._later(partial(self._cancel, entry.block))

    def discard(self, block: int) -> None:
        """Take back the newest calibration. Raises `RtgazeError` for any other block."""
        self._later(lambda: self._tell(self._history.discard(block))).result()

    def checks(self) -> list[Check]:
        """Return the outcome of each block of this run."""
        return [check for check in list(self._history.checks.values()) if check.block != REUSED or check.discarded]

    def set_screen(self, screen: Screen) -> None:
        """Change the screen's geometry. Raises `RtgazeError` if the calibration is for another display."""
        self._later(lambda: self._history.set_screen(screen)).result()

    def reuse(self, calibration: Calibration, drift_px: tuple[float, float]) -> None:
        """Put an earlier calibration in force, with its drift correction."""
        self._later(lambda: self._store(self._history.reuse(calibration, drift_px))).result()

    def forget(self) -> None:
        """Give up the open blocks, and leave the calibrations so far with the person who made them."""
        self.cancel_all()
        self._later(self._history.forget).result()

    def record_to(self, recorder: Recorder | None) -> None:
        """Switch recordings, once the fits so far are done. A new one stores the calibration in force as block 0."""

        def switch() -> None:
            self._recorder = recorder
            if recorder and (calibration := self.gaze_map.calibration):
                self._store(self._history.reuse(calibration, self.gaze_map.drift_px))

        self._later(switch).result()

    def cancel_all(self) -> None:
        """Give up every block that was not finished."""
        for block in list(self._open):
            self.cancel(block)
        with self._progress:
            crosses, self._crosses = self._crosses, []
        for cross in crosses:
            self._later(partial(self._cancel, cross))

    def require_idle(self) -> None:
        """Raise `RtgazeError` while a block is open, since it must lie wholly in one recording."""
        with self._progress:
            if not all(entry.finished for entry in self._open.values()):
                raise RtgazeError("A calibration or a check is under way. Finish or cancel it first.")

    def see(self, sample: Sample, observation: Observation | None) -> None:
        """Keep a frame for the blocks that it belongs to. Call it for every sample."""
        frame = seen(sample.frame, sample.time, observation, math.isnan(sample.gaze_yaw), sample.repeats)
        with self._progress:
            self._recent.append(frame)
            for entry in self._open.values():
                if entry.start <= sample.time < entry.stop and len(entry.block.frames) < MAX_BLOCK_FRAMES:
                    entry.block.frames.append(frame)
            for block in tuple(self._crosses):
                if sample.time >= block.targets[0].stop:
                    self._crosses.remove(block)
                    self._later(partial(self._add, block))
                elif sample.time >= block.targets[0].start:
                    block.frames.append(frame)
            self._newest_time = sample.time
            self._progress.notify()

    def close(self) -> None:
        """Wait for the fits that were asked for. No more samples will come."""
        with self._progress:
            self._newest_time, self._crosses = math.inf, []
            self._progress.notify()
        self._worker.shutdown()

    def _entry(self, block: int) -> _OpenBlock:
        if block not in self._open or self._open[block].finished:
            raise RtgazeError(f"Block {block} is not open. Call begin() first.")
        return self._open[block]

    def _completed(self, entry: _OpenBlock) -> Block:
        with self._progress:
            self._progress.wait_for(lambda: self._newest_time >= entry.stop, LAST_FRAME_WAIT_S)
            self._open.pop(entry.block.number, None)
        return entry.block

    def _later(self, change: Callable[[], Result]) -> Future[Result]:
        def run() -> Result:
            try:
                result = change()
            except RtgazeError:  # the caller's mistake, which must not end the run
                raise
            except Exception as error:
                self._on_fault(error)
                raise
            self.gaze_map = self._history.gaze_map
            return result

        return self._worker.submit(run)

    def _store(self, check: Check) -> None:
        """The calibration's file is queued before any frame uses it, so the log never names a missing one."""
        gaze_map = self._history.gaze_map
        if self._recorder:
            if gaze_map.calibration and gaze_map.block == check.block:
                self._recorder.add_calibration(check.block, gaze_map.calibration)
            self._recorder.add_check(check)
        self.gaze_map = gaze_map

    def _add(self, block: Block, correct: bool = False) -> Check:
        return self._tell(self._history.add(block, correct))

    def _cancel(self, block: Block) -> None:
        self._tell(self._history.cancel(block))

    def _tell(self, check: Check) -> Check:
        self._store(check)
        self._on_check(check)
        self._mark(tracker_marker("check", **check.model_dump(exclude_none=True)), None)
        return check
