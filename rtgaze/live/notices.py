"""Put a camera's reports, and doubts about the face or the gaze, into words for the user and markers for the data."""

import cmath
from collections import deque
from collections.abc import Callable
from math import degrees, inf, isnan
from statistics import median, mode

from rtgaze.calibration import expected_error
from rtgaze.calibration.calibration import Calibration
from rtgaze.capture.camera import GapCause, GapEnd, GapStart, RateChange, Report, WrongStamps
from rtgaze.client.protocol import CameraState, Notice
from rtgaze.core.framing import UNMOVED
from rtgaze.core.markers import tracker_marker
from rtgaze.core.observation import SOMEONE_ELSE, SURE, UNCLEAR, Observation, Picture
from rtgaze.core.sample import Sample

CAUSES: dict[GapCause, str] = {
    "unplugged": "The camera is gone. Plug it in again",
    "silent": "The camera sends no frames. Check its cable",
    "frozen": "The camera sends the same picture again and again. Check its cable",
    "paused": "The tracker was held up, or the computer slept",
}
DOUBTS = {
    SURE: "The participant is recognised again.",
    UNCLEAR: "It is unclear whether the person in the participant's place is the participant. Have a look.",
    SOMEONE_ELSE: "The person in the participant's place is probably someone else, so their trials will be excluded. "
    "If it is the participant, run a validation or a drift check.",
}
DOUBT_LASTS_S = 1.0  # before it is announced
MOVES_APART_S = 5.0  # at least, between two notices of a moved camera
ERROR_WINDOW_S, ERROR_EVERY_S = 3.0, 0.5  # the median expected error over the first is judged this often
RECOVERED = 0.85  # of the limit, so that an error near it does not make the advice flicker
REMEDIES = {
    expected_error.Cause.POSE: "Ask the participant to sit as before, or calibrate again.",
    expected_error.Cause.PICTURE: "Restore the light and the picture, or calibrate again.",
}


class Notices:
    """Turns each report into a marker for `mark` and a notice for `announce`, on the capture thread.

    Attributes:
        newest: The last notice, which says how the camera is now.
        gaps: How many gaps have begun.
        standing: The text and time of the markers for what is still wrong.
    """

    def __init__(self, mark: Callable[[str, float], None], announce: Callable[[Notice], None]) -> None:
        self.newest, self.gaps = Notice("", "ok"), 0
        self.standing: dict[CameraState, tuple[str, float]] = {}
        self._mark, self._announce = mark, announce

    def camera_away(self) -> bool:
        """Return whether the camera is in a gap."""
        return self.newest.camera == "gap"

    def tell(self, report: Report) -> None:
        """Mark and announce one report of the camera."""
        standing = dict(self.standing)  # other threads read it
        if isinstance(report, GapStart):
            marker = tracker_marker("gap", state="start", cause=report.cause)
            text = f"{CAUSES[report.cause]}; there is no gaze meanwhile."
            self.gaps += 1
            standing["gap"] = marker, report.time
        elif isinstance(report, GapEnd):
            marker = tracker_marker("gap", state="stop")
            text = f"Frames are back after {report.duration_s:.1f} s. If the camera has moved, calibrate again."
            standing.pop("gap", None)
        elif isinstance(report, RateChange):
            marker = tracker_marker("camera rate", rate_hz=round(report.rate_hz, 1))
            text = f"The camera is back at {report.rate_hz:.0f} Hz."
            standing.pop("slow", None)
            if report.slow:
                text = f"The camera delivers only {report.rate_hz:.0f} Hz. Add light, or set `exposure=`."
                standing["slow"] = marker, report.time
        elif isinstance(report, WrongStamps):
            marker = tracker_marker("camera clock")
            text = "The camera gave a wrong time stamp. Such frames are timed by their arrival, which is less exact."
        else:
            marker = tracker_marker("sleep", uncounted_s=round(report.uncounted_s, 3))
            text = f"The computer slept for {report.uncounted_s:.0f} s, which LSL's clock leaves out."
        self.standing = standing
        self._mark(marker, report.time)
        self.newest = Notice(text, "gap" if "gap" in standing else "slow" if standing else "ok")
        self._announce(self.newest)


class FaceNotices:
    """Marks and announces who sits before the camera, a picture that cannot be used, and a camera that has moved.

    Attributes:
        frozen: Whether the picture of the face is frozen now.
    """

    def __init__(self, mark: Callable[[str, float], None], say: Callable[[str], None]) -> None:
        self._mark, self._say = mark, say
        self.frozen = self._upside_down = False
        self._told_doubt = self._doubt = SURE
        self._doubt_s = 0.0
        self._framing, self._framing_s = UNMOVED, -inf

    def see(self, sample: Sample, observation: Observation | None) -> None:
        """Take the next sample, with the observation that it was made of."""
        frozen = observation is not None and observation.picture is Picture.FROZEN and not sample.blink
        if frozen != self.frozen:
            self.frozen = frozen
            self._mark(tracker_marker("frozen picture", state="start" if frozen else "stop"), sample.time)
            self._say("The picture is frozen; there is no gaze meanwhile." if frozen else "The picture moves again.")
        if observation is None:
            return
        moved = observation.framing.relative_to(self._framing)
        if moved.is_noticeable and sample.time - self._framing_s >= MOVES_APART_S:
            self._framing, self._framing_s = observation.framing, sample.time
            sizes = {
                "zoom": 1 / abs(moved.turn),
                "roll_deg": degrees(cmath.phase(moved.turn)),
                "shift_deg": moved.shift_deg,
            }
            self._mark(tracker_marker("camera moved", **{name: round(v, 2) for name, v in sizes.items()}), sample.time)
            self._say("The camera has moved or zoomed. Turn off any automatic framing, and check the gaze.")
        if observation.upside_down and not self._upside_down:
            self._upside_down = True
            self._say("The face is upside down, so there is no gaze. Turn the camera the right way up.")
        if sample.identity_doubt != self._doubt and not isnan(sample.gaze_yaw):
            self._doubt, self._doubt_s = sample.identity_doubt, sample.time
        if self._doubt != self._told_doubt and sample.time - self._doubt_s >= DOUBT_LASTS_S:
            self._told_doubt = self._doubt
            self._mark(tracker_marker("identity", doubt=self._doubt), self._doubt_s)
            self._say(DOUBTS[self._doubt])


class ErrorNotices:
    """Marks and announces when the expected error has become too high, and when it no longer is.

    Attributes:
        advice: While it is too high, sentences that say why and what to do.
    """

    def __init__(self, mark: Callable[[str, float], None], say: Callable[[str], None]) -> None:
        self._mark, self._say = mark, say
        self.advice: str | None = None
        self._recent: deque[Sample] = deque()
        self._calibration: Calibration | None = None
        self._due_s = -inf

    def see(self, sample: Sample, calibration: Calibration | None, in_block: bool) -> None:
        """Take the next sample. Those `in_block` do not count, since a set-up turns the head on purpose."""
        renewed, self._calibration = calibration is not self._calibration, calibration
        if renewed:
            self._withdraw(sample.time)
        if renewed or in_block:
            self._recent.clear()
        elif not isnan(sample.expected_error_deg):
            if not self._recent or sample.time - self._recent[-1].time > ERROR_WINDOW_S / 2:
                self._due_s = sample.time + ERROR_WINDOW_S / 2
            self._recent.append(sample)
            if sample.time >= self._due_s:
                self._due_s = sample.time + ERROR_EVERY_S
                self._judge(sample.time)

    def _judge(self, time_s: float) -> None:
        while time_s - self._recent[0].time > ERROR_WINDOW_S:
            self._recent.popleft()
        error_deg = median(sample.expected_error_deg for sample in self._recent)
        if error_deg < RECOVERED * expected_error.DOUBTFUL_DEG and self.advice:
            self._say(f"The expected error is back at {error_deg:.1f}°.")
            self._withdraw(time_s)
        elif error_deg > expected_error.DOUBTFUL_DEG and not self.advice:
            cause = expected_error.Cause(mode(s.error_cause for s in self._recent if s.expected_error_deg >= error_deg))
            self.advice = (
                f"Gaze is probably {error_deg:.1f}° off, because {expected_error.CAUSES[cause]}. "
                + REMEDIES.get(cause, "Calibrate again.")
            )
            details = {"cause": cause.name.lower(), "expected_error_deg": round(error_deg, 1)}
            self._mark(tracker_marker("recalibrate", state="start", **details), time_s)
            self._say(self.advice)

    def _withdraw(self, time_s: float) -> None:
        if self.advice:
            self.advice = None
            self._mark(tracker_marker("recalibrate", state="stop"), time_s)
