"""Flag blinks as the frames arrive, without a calibration or later frames.

A blink starts when both lids fall from where they have lately been. It ends when they rise again or come to rest.
"""

import math
from collections import deque
from enum import Enum
from itertools import islice
from statistics import median
from typing import NamedTuple

from rtgaze.core.observation import Observation, Picture
from rtgaze.core.settings import BlinkSignal


class Lids(Enum):
    """The state of the lids in one frame."""

    OPEN = "open"
    BLINK = "blink"
    BETWEEN = "between"  # one frame that parts two quick blinks; the eyes are too narrow to read
    UNSEEN = "unseen"  # there is no face, or its eyes are covered, upside down or frozen


class Thresholds(NamedTuple):
    """When a blink starts and ends. A depth is how far the lids have fallen, as a share of the person's open eye."""

    start: float
    # Lids that have been following gaze up and down must fall further: by this many times their usual fall.
    restless: float
    end: float  # as a share of this blink's deepest
    hold_s: float  # the rest of the reopening, which is too slight to see
    shut: float  # lids that rest above this depth are looking down or squinting
    log_odds: float = 0.0  # the depth that a step in closure's log odds is worth; they do not rise on looking down


THRESHOLDS = {"network": Thresholds(0.25, 7.0, 0.2, 0.08, 0.6, 0.08), "ear": Thresholds(0.09, 0.0, 0.2, 0.08, 0.15)}
BASELINE_S = 1.0
BASELINE_FRAMES = 9  # at least, however slow the camera
RESTLESS_S = 5.0
REST_S = 0.3
WINK = 0.25  # one lid falls by less than this share of the other's depth
SURELY_SHUT = 0.8  # closure, for eyes that were never seen open
PROBABLY_SHUT = 0.425  # RT-BENE's threshold
CLEAR_RISE = 2.0  # in the log odds of one eye's closure, which looking down does not cause
# The eye network's uncertainty, in degrees.
SURE_DEG = 3.5  # where it is usually more, its lids wander too, and the mesh must see a blink too
UNREADABLE_DEG = 8.0  # in the better eye
SUSPECT_DEG, SUSPECT_RISE = 5.5, 2.2  # less will do, if it is this many times the person's usual
MESH_FALL = 0.08  # as a share of the aspect ratio in the last few open frames
JITTER = 2.0  # a fall counts from this many times the lids' usual step


class _Reading(NamedTuple):
    time_s: float
    right: float  # how open each eye is
    left: float
    ear: float
    right_log_odds: float
    left_log_odds: float
    uncertainty_deg: float  # of the better eye


class BlinkDetector:
    """Flags the blinks of one person.

    Args:
        signal: What to judge the lids by.
        thresholds: To use in place of the signal's own.

    Attributes:
        closure: Each eye's closure in the last frame, right then left. A small, blurred eye that is shut looks like
            someone else's narrow one. So where the network's closure has clearly risen, it is raised to the depth of
            this person's lid.
        fall: How far the lids fell into the last frame, beyond their usual jitter, as a share of the open eye.
    """

    def __init__(self, signal: BlinkSignal = "network", thresholds: Thresholds | None = None) -> None:
        self._signal, self._thresholds = signal, thresholds or THRESHOLDS.get(signal, THRESHOLDS["network"])
        self._open: deque[_Reading] = deque()
        self._blink: list[tuple[_Reading, float]] = []  # its last REST_S, with depths
        self._depth = self._usual_depth = self._peak = self._trough = self._usual_step = self.fall = 0.0
        self._usual_deg = math.inf
        self._open_frames = 0
        self._closed_s = -math.inf
        self.closure = [math.nan, math.nan]

    def update(self, time_s: float, observation: Observation | None) -> Lids:
        """Return the state of the lids in the frame taken at `time_s`. `observation` is None without a face."""
        if observation is None or observation.upside_down:
            self._blink.clear()
            self._depth, self._peak, self.closure = 0.0, 0.0, [math.nan, math.nan]
            return Lids.UNSEEN
        reading, self.closure = self._read(time_s, observation), observation.closure.tolist()
        limit_deg = min(max(SUSPECT_RISE * self._usual_deg, SUSPECT_DEG), UNREADABLE_DEG)
        readable = reading.uncertainty_deg < limit_deg and observation.picture is not Picture.FROZEN
        lids = self._judge(reading, readable)
        # Shut eyes show no movement, so they cannot be told from a frozen picture of them, and stay a blink.
        return lids if readable or lids is not Lids.OPEN else Lids.UNSEEN

    def _judge(self, reading: _Reading, readable: bool) -> Lids:
        time_s = reading.time_s
        if self._signal == "probability":
            return Lids.BLINK if self.closure[0] >= PROBABLY_SHUT else Lids.OPEN
        surely_shut = self._signal == "network" and min(self.closure) > SURELY_SHUT
        if surely_shut and not self._open:
            return Lids.BLINK
        depth, evidence, wink = self._from_baseline(reading)
        limits, second_blink = self._thresholds, False
        if self._blink:
            second_blink = self._follow(reading, depth)
            if depth < limits.end * self._peak + limits.shut / 10:
                self._blink.clear()
            elif self._is_at_rest() and not surely_shut and (depth < limits.shut or wink):
                self._open = deque(reading for reading, _ in self._blink)
                self._blink.clear()
        elif surely_shut or (
            self._starts(depth, evidence) and (self._mesh_agrees(reading) if self._unsure else not wink)
        ):
            # No open frame has come since the last blink, or none ever.
            held = not self._open or self._open[-1].time_s <= self._closed_s
            second_blink = held and time_s - self._closed_s < REST_S and self._peak > limits.shut / 2
            self._blink, self._peak, self._trough = [(reading, depth)], depth, depth
        before, self._depth = self._open[-1] if self._open else reading, depth
        step = max(before.right - reading.right, before.left - reading.left) / max(before.right, before.left, 0.05)
        self.fall = max(step - JITTER * self._usual_step, 0)
        if self._blink:
            self._closed_s = time_s
            return Lids.BETWEEN if second_blink else Lids.BLINK
        if time_s - self._closed_s <= limits.hold_s:
            return Lids.BLINK
        if readable:
            self._remember(reading, 0 if self._unsure and not self._mesh_agrees(reading) else depth, step)
        return Lids.OPEN

    def _read(self, time_s: float, observation: Observation) -> _Reading:
        ears = observation.ear.tolist()
        openness = ears if self._signal == "ear" else observation.aperture.tolist()
        log_odds = [math.log((c + 1e-4) / (1 + 1e-4 - c)) for c in observation.closure.tolist()]
        uncertainty_deg = min(map(sum, observation.uncertainty_deg.tolist())) / 2
        return _Reading._make((time_s, *openness, sum(ears), *log_odds, uncertainty_deg))

    def _from_baseline(self, now: _Reading) -> tuple[float, float, bool]:
        """The lids' depth, the evidence of a blink on the same scale, and whether one eye stays open."""
        usual = _Reading._make(map(median, zip(*self._open or [now], strict=True)))
        depths = 1 - now.right / max(usual.right, 0.05), 1 - now.left / max(usual.left, 0.05)
        rises = now.right_log_odds - usual.right_log_odds, now.left_log_odds - usual.left_log_odds
        depth = sum(depths) / 2
        if self._signal == "network":
            depth += 1 - now.ear / usual.ear  # the mesh's errors are not the network's
            for eye in range(2):
                if rises[eye] > CLEAR_RISE:
                    self.closure[eye] = min(max(self.closure[eye], depths[eye]), 1)
        return depth, depth + self._thresholds.log_odds * sum(rises) / 2, min(depths) < WINK * max(depths)

    def _starts(self, depth: float, evidence: float) -> bool:
        limits = self._thresholds
        falling = depth > max(limits.shut / 6, self._depth + limits.shut / 7.5)
        return falling and evidence > min(limits.start + limits.restless * self._usual_depth, 1.2 * limits.shut)

    @property
    def _unsure(self) -> bool:
        return self._signal == "network" and bool(self._open) and self._usual_deg >= SURE_DEG

    def _mesh_agrees(self, reading: _Reading) -> bool:
        return reading.ear < (1 - MESH_FALL) * max(earlier.ear for earlier in islice(reversed(self._open), 4))

    def _follow(self, reading: _Reading, depth: float) -> bool:
        """Whether lids that were more than half open again are now falling a second time."""
        self._blink.append((reading, depth))
        while len(self._blink) > 2 and self._blink[1][0].time_s <= reading.time_s - REST_S:
            del self._blink[0]
        second_blink = self._trough < self._peak / 2 and depth > self._trough + self._thresholds.shut / 2
        if second_blink or depth > self._peak:
            self._peak = self._trough = depth
        self._trough = min(self._trough, depth)
        return second_blink

    def _is_at_rest(self) -> bool:
        (first, before), (last, now) = self._blink[0], self._blink[-1]
        return last.time_s - first.time_s >= REST_S and abs(now - before) < self._thresholds.shut / 4

    def _remember(self, reading: _Reading, depth: float, step: float) -> None:
        self._open_frames += 1
        step_s = reading.time_s - self._open[-1].time_s if self._open else 0
        weight = max(1 / self._open_frames, -math.expm1(-step_s / RESTLESS_S))
        # Only falls count: lids that rise, as after a blink that began unseen, say nothing of looking down.
        self._usual_depth += weight * (max(depth, 0) - self._usual_depth)
        self._usual_step += weight * (abs(step) - self._usual_step)
        usual_deg = self._usual_deg if self._open_frames > 1 else reading.uncertainty_deg
        self._usual_deg = usual_deg + weight * (reading.uncertainty_deg - usual_deg)
        self._open.append(reading)
        while len(self._open) > BASELINE_FRAMES and self._open[0].time_s < reading.time_s - BASELINE_S:
            self._open.popleft()
