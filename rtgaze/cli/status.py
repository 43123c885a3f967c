"""What the terminal shows while the tracker runs."""

from collections import deque
from collections.abc import Callable

from pylsl import local_clock
from rich.live import Live
from rich.text import Text

from rtgaze.capture.camera import Camera
from rtgaze.capture.delays import describe_delay
from rtgaze.capture.source import Source
from rtgaze.capture.video_file import VideoFile
from rtgaze.cli.console import plain_console
from rtgaze.client.protocol import Notice, Status
from rtgaze.core.check import Check
from rtgaze.live.tracker import RecordingPlan, Tracker

REFRESH_S = 0.1
LOG_EVERY_S = 10  # where the output is not a terminal
VISIBILITY = {
    "machine": "is open to this computer only",
    "network": "is open to the network",
    "lab": "is open to the network, and announced as your lsl_api.cfg says",
}


class StatusLine:
    """Prints how a run begins, goes and ends. Its `with` block must enclose the tracker's."""

    def __init__(self, tracker: Tracker, source: Source, recording: RecordingPlan | None) -> None:
        self._tracker, self._source, self._recording = tracker, source, recording
        self._console = plain_console()
        self._news: deque[str] = deque()  # printed by the main thread, as a terminal can be slow
        tracker.subscribe(Notice, lambda notice: self._news.append(notice.text))
        tracker.subscribe(Check, lambda check: self._news.extend([str(check)] * (check.kind != "cross")))

    def __enter__(self) -> "StatusLine":
        info = self._source.info
        self._console.print(
            f"{info.name}: {info.width_px}x{info.height_px}, {info.fps:g} Hz, {info.codec}. "
            f"LSL stream 'rtgaze' {VISIBILITY[self._tracker.scope]}. Ctrl-C stops."
        )
        if isinstance(camera := self._source, Camera):
            self._console.print(f"{camera.mode_note} {describe_delay(info.delay)}".lstrip())
        return self

    def say(self, text: str) -> None:
        """Print a line, after any news that is waiting."""
        self.show_news()
        self._console.print(text)

    def follow(self, until: Callable[[], bool]) -> None:
        """Keep the line up to date until the run ends, or `until` is true."""
        logged = local_clock() - LOG_EVERY_S + 2
        with Live(console=self._console, auto_refresh=False, transient=True) as live:
            while not until() and not self._tracker.wait(REFRESH_S):
                self.show_news()
                line = _line(self._tracker.status(), local_clock() - self._tracker.start_time)
                if self._console.is_terminal:
                    live.update(Text(line), refresh=True)
                elif local_clock() - logged >= LOG_EVERY_S:
                    logged = local_clock()
                    self._console.print(line)

    def __exit__(self, *exception: object) -> None:
        self.show_news()
        status = self._tracker.status()
        where = f" Recorded in {self._recording.folder}." if self._recording else ""
        self._console.print(f"{status.samples} samples sent, {status.dropped} frames dropped.{where}")
        if isinstance(self._source, VideoFile):
            for fault in self._source.faults:
                self._console.print(fault)
        if status.gaps:
            self._console.print(f"Gaps in the camera's frames: {status.gaps}. Markers say when and why.")
        if status.others_seen:
            self._console.print("Other faces were in view.")

    def show_news(self) -> None:
        """Print the camera's notices and the outcomes of checks that have come since the last call."""
        while self._news:
            self._console.print(self._news.popleft())


def _line(status: Status, elapsed_s: float) -> str:
    face = "face found" if status.face else "SOMEONE ELSE'S FACE" if status.stranger else "NO FACE"
    if status.face:
        face = "FROZEN PICTURE" if status.frozen else (face, "WHOSE FACE?", "SOMEONE ELSE?")[status.identity_doubt]
    calibration = "RECALIBRATE" if status.recalibrate else "calibrated" if status.calibrated else "not calibrated"
    face += f" (+{status.other_faces} more)" * (status.other_faces > 0)
    face = {"ok": face, "slow": f"SLOW CAMERA  {face}", "gap": "NO FRAMES"}[status.camera]
    return (
        f"{int(elapsed_s) // 60}:{int(elapsed_s) % 60:02d}  {status.rate_hz:4.1f} Hz  "
        f"latency {status.latency_ms:4.1f} ms  dropped {status.dropped}  {face}  "
        f"{calibration}{'  recording' * (status.recording is not None)}"
        + "".join(f"  WAITING FOR MARKERS FROM {name}" for name in status.awaited_markers)
    )
