"""A simulated participant, who watches targets on a screen one frame at a time.

Positions in space are in the room's frame (see `head_movements`). The head's frame has the same axes
when the head faces the screen squarely, and its origin between the eyes. Pairs of eyes are the
person's right, then left.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from rtgaze.core.screen import Screen
from tools.render.geometry import FORWARD
from tools.simulate.eye_movements import EyeMovements
from tools.simulate.head_movements import HeadMove, HeadMovements, own_turn
from tools.simulate.lid_movements import LidMovements

TICK_S = 0.002
TYPICAL_EYES_CM = ((-3.15, 0.0, 0.0), (3.15, 0.0, 0.0))
# Large gaze shifts often bring a blink with them.
BLINK_CHANCE_PER_SACCADE_DEG = 0.003

Event = Literal["fixation", "saccade", "pursuit", "blink"]


@dataclass(frozen=True)
class State:
    """The truth about one frame.

    Attributes:
        gaze_px: (2,) where both visual axes meet the screen; defined behind shut lids too.
        event: A blink outranks a saccade, and a saccade outranks pursuit.
        in_saccade: A saccade of 0.5 degrees or more was in flight at some time since the last frame,
            so that none is lost between frames. With a blink, it marks a blink in a saccade.
        head_rotation: (3, 3) from the head's frame to the room's.
        head_cm: (3,) the point between the eyes.
        optical_axes: (2, 3) unit vectors in the head's frame, along which the eyeballs point.
        closure: (2,) from 0 (open) to 1 (shut).
    """

    time_s: float
    gaze_px: np.ndarray
    event: Event
    in_saccade: bool
    head_rotation: np.ndarray
    head_cm: np.ndarray
    optical_axes: np.ndarray
    closure: np.ndarray


def room_point_cm(screen: Screen, point_px: ArrayLike) -> np.ndarray:
    """A pixel of the screen as a (3,) point in the room."""
    right_cm, down_cm = screen.to_cm(point_px)
    return np.array([-right_cm, down_cm, 0.0])


class Participant:
    """A seeded person. The same seed and the same calls give the same states.

    Requests (`blink`, `wink`, `squint`, `move_head`) start from the time of the last `step`.

    Args:
        screen: Needs its size in cm and the viewing distance.
        eyes_cm: (2, 3) the eyeballs' centres in the head's frame.

    Attributes:
        attentive: Set it to False, at any time, and the person ignores the targets and looks around.
        kappa_deg: (2, 2) how far each optical axis points to the right of, and below, its visual axis.
    """

    def __init__(self, seed: int, screen: Screen, eyes_cm: ArrayLike = TYPICAL_EYES_CM) -> None:
        if screen.distance_cm is None or not screen.has_geometry:
            raise ValueError("A participant needs a screen with width_cm, height_cm and distance_cm.")
        eye_rng, lid_rng, head_rng, self._rng = np.random.default_rng(seed).spawn(4)
        self.screen = screen
        self.eyes = EyeMovements(eye_rng)
        self.lids = LidMovements(lid_rng)
        self.head = HeadMovements(head_rng, screen.distance_cm)
        self.attentive = True
        outward_deg, down_deg = self._rng.normal([5.0, 1.5], [1.2, 1.0])
        self.kappa_deg = np.array([[outward_deg, down_deg], [-outward_deg, down_deg]])
        self.kappa_deg += self._rng.normal(0, 0.4, (2, 2))
        self._eyes_cm = np.asarray(eyes_cm, float)
        self._first_s: float | None = None
        self._age_s = 0.0  # Since the first step, so that the caller's clock may start anywhere.
        self._next_glance_s = 0.0

    def step(self, time_s: float, target_px: ArrayLike | None) -> State:
        """Live until `time_s`, when the target appears at (2,) pixels; None leaves gaze where it is.

        Raises:
            ValueError: If time goes back, or the time or the target is not finite.
        """
        if not math.isfinite(time_s) or (target_px is not None and not np.isfinite(target_px).all()):
            raise ValueError(f"Time {time_s} and target {target_px!r} must be finite; no target is None.")
        if self._first_s is None:
            self._first_s = time_s
        if time_s - self._first_s < self._age_s:
            raise ValueError(f"Time went back from {self._first_s + self._age_s} to {time_s} s.")
        in_saccade = self._live_until(time_s - self._first_s)
        if not self.attentive:
            self._look_around()
        elif target_px is not None:
            self.eyes.show(self._age_s, self.screen.to_deg(target_px))

        gaze_px = self.screen.from_deg(self.eyes.gaze_deg)
        head_rotation, head_cm = self.head.pose(self._age_s)
        # Aiming at a point of the room from wherever the head is makes the eyes counter-rotate.
        optical_axes = self._optical_axes((room_point_cm(self.screen, gaze_px) - head_cm) @ head_rotation)
        event, closure = self._event(in_saccade), self.lids.closure(self._age_s)
        return State(time_s, gaze_px, event, in_saccade, head_rotation, head_cm, optical_axes, closure)

    def blink(self, double: bool = False) -> None:
        """Cue a blink, which comes after a reaction time of 0.2 to 0.35 s."""
        self.lids.blink(self._age_s + self._rng.uniform(0.2, 0.35), double)

    def wink(self, eye: Literal["right", "left"], hold_s: float = 0.3) -> None:
        self.lids.wink(self._age_s, ("right", "left").index(eye), hold_s)

    def squint(self, hold_s: float, closure: float = 0.4) -> None:
        self.lids.squint(self._age_s, hold_s, closure)

    def move_head(self, to: HeadMove, duration_s: float = 0.7) -> None:
        """Take the head to a pose and keep it there; `HeadMove()` is the resting one."""
        self.head.move(self._age_s, to, duration_s)

    def _live_until(self, age_s: float) -> bool:
        """Return whether a saccade was in flight on the way."""
        ticks = math.ceil((age_s - self._age_s) / TICK_S)
        times_s = np.linspace(self._age_s, age_s, ticks + 1)
        in_saccade = self.eyes.saccade_deg > 0
        for time_s, step_s in zip(times_s[1:].tolist(), np.diff(times_s).tolist(), strict=True):
            was_in_flight = self.eyes.saccade_deg > 0
            self.lids.advance(time_s, step_s)
            self.eyes.advance(time_s, step_s, eyes_shut=self.lids.blinking(time_s))
            self.head.advance(step_s, self.eyes.gaze_deg)
            if self.eyes.saccade_deg and not was_in_flight:
                in_saccade = True
                self.lids.blink_by_chance(time_s, BLINK_CHANCE_PER_SACCADE_DEG * self.eyes.saccade_deg)
        self._age_s = age_s
        return in_saccade

    def _look_around(self) -> None:
        if self._age_s >= self._next_glance_s:
            self._next_glance_s = self._age_s + self._rng.uniform(0.3, 0.9)
            self.eyes.show(self._age_s, self.screen.to_deg(self._rng.uniform(0, 2 * self.screen.centre_px)))

    def _optical_axes(self, fixated_cm: np.ndarray) -> np.ndarray:
        """The eyeballs' directions that put both visual axes on a point of the head's frame."""
        axes = []
        for (x, y, z), kappa_deg in zip(fixated_cm - self._eyes_cm, self.kappa_deg, strict=True):
            visual = own_turn(math.degrees(math.atan2(-x, -z)), math.degrees(math.atan2(y, math.hypot(x, z))))
            axes.append(visual @ own_turn(*kappa_deg) @ FORWARD)
        return np.array(axes)

    def _event(self, in_saccade: bool) -> Event:
        if self.lids.blinking(self._age_s):
            return "blink"
        if in_saccade:
            return "saccade"
        return "pursuit" if self.eyes.pursuing else "fixation"
