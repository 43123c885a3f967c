"""Put a camera's reports into words for the user, and into markers for the data."""

import json
from collections.abc import Callable

from rtgaze.capture.health import Cause, GapEnd, GapStart, RateChange, Report
from rtgaze.client.status import CameraState, Notice

CAUSES: dict[Cause, str] = {
    "unplugged": "The camera is gone. Plug it in again",
    "silent": "The camera sends no frames. Check its cable",
    "frozen": "The camera sends the same picture again and again. Check its cable",
    "untimed": "The camera's time stamps are wrong. Plug it in again",
    "paused": "The tracker was held up, or the computer slept",
}


class Notices:
    """`listeners` are called on the capture thread, and must be quick."""

    def __init__(self, mark: Callable[[str, float], None]) -> None:
        self.told: list[Notice] = []
        self.listeners: list[Callable[[Notice], None]] = []
        self.gaps = 0
        self.standing: dict[CameraState, tuple[str, float]] = {}  # the markers of what is wrong now
        self._mark = mark

    @property
    def state(self) -> CameraState:
        return self.told[-1].camera if self.told else "ok"

    def tell(self, report: Report) -> None:
        marker: dict[str, object]
        standing = dict(self.standing)  # other threads read it
        if isinstance(report, GapStart):
            marker = {"event": "gap", "state": "start", "cause": report.cause}
            text = f"{CAUSES[report.cause]}; there is no gaze meanwhile."
            self.gaps += 1
            standing["gap"] = json.dumps(marker), report.time
        elif isinstance(report, GapEnd):
            marker = {"event": "gap", "state": "stop"}
            text = f"Frames are back after {report.duration_s:.1f} s. If the camera has moved, calibrate again."
            standing.pop("gap", None)
        elif isinstance(report, RateChange):
            marker = {"event": "camera rate", "rate_hz": round(report.rate_hz, 1)}
            text = f"The camera is back at {report.rate_hz:.0f} Hz."
            standing.pop("slow", None)
            if report.slow:
                text = f"The camera delivers only {report.rate_hz:.0f} Hz. Add light, or set --exposure."
                standing["slow"] = json.dumps(marker), report.time
        else:
            marker = {"event": "sleep", "uncounted_s": round(report.uncounted_s, 3)}
            text = f"The computer slept for {report.uncounted_s:.0f} s, which LSL's clock leaves out."
        self.standing = standing
        self._mark(json.dumps(marker), report.time)
        self.told.append(notice := Notice(text, "gap" if "gap" in standing else "slow" if standing else "ok"))
        for listener in tuple(self.listeners):  # clients come and go
            listener(notice)
