"""The procedures' link to a tracker in this process."""

from concurrent.futures import Future

from rtgaze.core.check import Check
from rtgaze.core.errors import RtgazeError
from rtgaze.core.screen import Screen
from rtgaze.live.preview import make_preview
from rtgaze.live.tracker import Tracker
from rtgaze.procedures.link import Preview


class TrackerLink:
    """See `rtgaze.procedures.link.Link`."""

    def __init__(self, tracker: Tracker) -> None:
        self._tracker, self._calibrator = tracker, tracker.calibrator
        self._results: dict[int, Future[Check]] = {}
        self._preview: Preview | None = None
        self._preview_frame = -1

    def begin(self) -> int:
        return self._calibrator.begin()

    def show(self, block: int, x: float, y: float, kind: str, time: float) -> None:
        self._calibrator.show(block, x, y, kind, time)

    def hide(self, block: int, time: float, keep: bool = True) -> None:
        self._calibrator.hide(block, time, keep)

    def finish(self, block: int, correct: bool = False) -> None:
        self._results[block] = self._calibrator.finish(block, correct)

    def result(self, block: int) -> Check | None:
        if block not in self._results:
            raise RtgazeError(f"Block {block} was not finished. Call finish() first.")
        return self._results[block].result() if self._results[block].done() else None

    def cancel(self, block: int) -> None:
        self._calibrator.cancel(block)

    def discard(self, block: int) -> None:
        self._calibrator.discard(block)

    def preview(self) -> Preview | None:
        latest = self._tracker.latest
        if latest is not None and latest[0].frame != self._preview_frame:
            (sample, work), status = latest, self._tracker.status()
            points = None if work.face is None else work.face.points
            self._preview = make_preview(work.image, points, status.rate_hz, status.stranger)
            self._preview_frame = sample.frame
        return self._preview

    def camera_away(self) -> bool:
        return self._tracker.notices.state == "gap"

    def pick_face(self) -> None:
        self._tracker.pipeline.pick_face.set()

    def set_screen(self, screen: Screen) -> None:
        self._tracker.set_screen(screen)

    def mark(self, text: str, time: float) -> None:
        self._tracker.mark(text, time)
