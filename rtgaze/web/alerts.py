"""What needs the experimenter's attention, in plain words that say what to do."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

from rtgaze.client.protocol import Status
from rtgaze.core.check import Check
from rtgaze.core.sample import Sample
from rtgaze.live.notices import DOUBTS
from rtgaze.procedures.chin_rest import needed_move
from rtgaze.procedures.link import HeadAxis, Problem
from rtgaze.procedures.setup import is_poor
from rtgaze.procedures.stage import Stage

HEAD_S = 0.5  # a glance away is no reason for an alert
NO_FACE_S = 1.0
LIGHT_S = 2.0
LOSS_WINDOW_S = 10.0
MAX_LOSS = 0.3  # blinks alone lose about a tenth
MIN_DISK_S = 30 * 60
MIN_DISK_BYTES = 500e6
MOVES = {
    "move_left": "move to their left",
    "move_right": "move to their right",
    "move_up": "sit up",
    "move_down": "sit lower",
    "move_back": "move back",
    "move_closer": "come closer",
    "turn_left": "turn their head to their left",
    "turn_right": "turn their head to their right",
    "turn_up": "lift their chin",
    "turn_down": "lower their chin",
}
PROBLEMS: dict[Problem, str] = {
    "dark": "The face is too dark. Add some light.",
    "backlit": "The light behind the participant is too bright. Shade it, or light their face.",
    "glare": "Light is reflected over the eyes. Move the lamp, or tilt the glasses.",
    "too_far": "The eyes are very small in the picture. Bring the camera closer.",
}


class Alert(NamedTuple):
    """`bad` means that there is no usable gaze, and `warning` that it is at risk."""

    level: Literal["bad", "warning", "news"]
    text: str


class Disk(NamedTuple):
    """The room that is left for the recording. Its time is None until the recording has been seen to grow."""

    free_bytes: int
    left_s: float | None


class Facts(NamedTuple):
    """What is known of the tracker at one moment."""

    now_s: float
    status: Status
    samples: Sequence[Sample]  # of the last minute
    head: Sequence[HeadAxis]
    problems: Sequence[Problem]
    disk: Disk | None
    camera_problem: str | None
    news: str | None
    scene: str | None  # of a running procedure
    check: Check | None  # the newest, other than a cross


class Alerts:
    """Raises an alert once its cause has lasted, so that none flickers."""

    def __init__(self) -> None:
        self._since_s: dict[str, float] = {}

    def update(self, facts: Facts) -> list[Alert]:
        """Return the alerts that hold now, the most pressing first."""
        found = list(_causes(facts))
        self._since_s = {cause: self._since_s.get(cause, facts.now_s) for cause, _, _ in found}
        alerts = [alert for cause, wait_s, alert in found if facts.now_s - self._since_s[cause] >= wait_s]
        return sorted(alerts, key=lambda alert: ("bad", "warning", "news").index(alert.level))


def loss_of(samples: Sequence[Sample]) -> float:
    """Return the share of the frames from the first of these samples to the last that gave no gaze, or were dropped."""
    return 1 - sum(not math.isnan(sample.x) for sample in samples) / _count_frames(samples)


def _count_frames(samples: Sequence[Sample]) -> int:
    """A repeated picture lowers the rate, and is no frame."""
    return 1 + sum(max(b.frame - a.frame - max(b.repeats, 0), 1) for a, b in pairwise(samples))


def _causes(facts: Facts) -> Iterator[tuple[str, float, Alert]]:
    """Each cause's name, how long it must last, and its alert."""
    status, disk = facts.status, facts.disk
    if facts.camera_problem:
        yield "camera", 0, Alert("bad", facts.camera_problem)
    elif not facts.samples or facts.now_s - facts.samples[-1].time > NO_FACE_S:
        yield "camera", NO_FACE_S, Alert("bad", "No frames are arriving. Check the camera.")
    elif status.frozen:
        yield "camera", 0, Alert("bad", "The picture is frozen. Check the camera.")
    elif status.identity_doubt:
        yield "face", NO_FACE_S, Alert("bad" if status.identity_doubt > 1 else "warning", DOUBTS[status.identity_doubt])
    elif status.stranger:
        text = "The face in view does not look like the participant's. If it is theirs, click it."
        yield "face", NO_FACE_S, Alert("bad", text)
    elif not status.face:
        yield "face", NO_FACE_S, Alert("bad", "No face is in view. Check the seat, and the camera's aim.")
    elif facts.scene in (None, "chin rest"):  # a set-up turns the head on purpose
        yield from _gaze_causes(facts)
    for name in status.awaited_markers:
        yield name, 0, Alert("warning", f"The marker stream '{name}' has not started, so none of it is recorded yet.")
    if disk and (disk.free_bytes < MIN_DISK_BYTES or (disk.left_s or math.inf) < MIN_DISK_S):
        yield "disk", 0, Alert("warning", "The disk is nearly full. Free some space, or the recording will end.")
    if status.camera == "slow":
        yield "slow", 0, Alert("warning", f"The camera delivers only {status.rate_hz:.0f} Hz. Add light.")
    if (check := facts.check) and check.refused and facts.scene is None:
        yield "check", 0, Alert("warning", str(check))
    for problem in facts.problems:
        if problem in PROBLEMS:
            yield problem, LIGHT_S, Alert("warning", PROBLEMS[problem])
    if facts.news and status.camera == "ok":
        yield "news", 0, Alert("news", facts.news)


def _gaze_causes(facts: Facts) -> Iterator[tuple[str, float, Alert]]:
    if not facts.status.calibrated:
        yield "calibration", 0, Alert("warning", "There is no calibration yet, so there is no gaze on the screen.")
        return
    if move := MOVES.get(needed_move(facts.head) or ""):
        text = f"The head is outside its calibrated range. Ask the participant to {move}."
        yield "head", HEAD_S, Alert("warning", text)
    check, screen = facts.check, facts.status.screen
    if (
        check
        and screen
        and check.kind != "calibration"
        and check.status == "accepted"
        and not check.corrected
        and is_poor(Stage(screen), check)
    ):
        yield "accuracy", 0, Alert("warning", "The last check was poor. Repeat it, or recalibrate.")
    if advice := facts.status.recalibrate:
        yield "error", 0, Alert("warning", advice)
    recent = [sample for sample in facts.samples if facts.now_s - sample.time < LOSS_WINDOW_S]
    if (loss := loss_of(recent)) > MAX_LOSS:
        dropping = len(recent) < (1 - MAX_LOSS / 2) * _count_frames(recent)
        remedy = "The computer is too busy: close other programs." if dropping else "Check that both eyes are in view."
        text = f"Gaze was missing for {loss:.0%} of the last {LOSS_WINDOW_S:g} s. {remedy}"
        # Long enough for an absence, or the time before the calibration, to have left the window.
        yield "loss", LOSS_WINDOW_S, Alert("warning", text)
