"""A simulated person's head: a resting pose, sway, and moves on request.

Poses are in the room's frame: cm from the screen's centre, x to the person's left, y down, z towards
the person. Those are the axes of an OpenCV camera that looks straight out of the screen.
"""

import math
from dataclasses import dataclass

import numpy as np

from tools.render.geometry import rotation
from tools.simulate.eye_movements import smooth_step

# The head turns about the top of the neck, so a turn also carries the eyes sideways.
NECK_FROM_EYES_CM = np.array([0.0, 5.0, 8.0])
# Standard deviations of the sway, in the order of a HeadMove's fields.
SWAY = np.array([0.2, 0.1, 0.25, 0.5, 0.5, 0.4])
FOLLOW_TIME_CONSTANT_S = 0.5


@dataclass(frozen=True)
class HeadMove:
    """A departure from the resting pose. Right and down are the person's own, as on the screen."""

    right_cm: float = 0.0
    down_cm: float = 0.0
    back_cm: float = 0.0
    turn_right_deg: float = 0.0
    turn_down_deg: float = 0.0
    tilt_right_deg: float = 0.0


def own_turn(right_deg: float, down_deg: float, tilt_right_deg: float = 0.0) -> np.ndarray:
    """The (3, 3) rotation that turns something facing -z to its own right, then down, then tilts it."""
    return rotation(-right_deg, -down_deg, -tilt_right_deg)


class HeadMovements:
    """One person's head over time. `rest_cm` is the resting point between the eyes, (3,)."""

    def __init__(self, rng: np.random.Generator, distance_cm: float) -> None:
        # People sit a little off centre, with their eyes above the middle of the screen.
        self.rest_cm = np.array([rng.uniform(-2, 2), rng.uniform(-7, -1), distance_cm])
        self._rest_deg = rng.uniform([-3, -1, -2], [3, 5, 2])
        self._rest_neck_cm = self.rest_cm + own_turn(*self._rest_deg) @ NECK_FROM_EYES_CM
        # Even a head held still turns slightly with the eyes, which calibration has to live with.
        self._follow_gain = rng.uniform(0, 0.06)
        self._followed_deg = np.zeros(2)
        self._sway_hz = np.exp(rng.uniform(math.log(0.03), math.log(0.7), (6, 8)))
        self._sway_phase = rng.uniform(0, 2 * math.pi, self._sway_hz.shape)
        sizes = self._sway_hz**-0.7
        self._sway_size = sizes / np.linalg.norm(sizes, axis=1, keepdims=True) * SWAY[:, None] * math.sqrt(2)
        self._goal = np.zeros(6)
        self._moves: list[tuple[float, float, np.ndarray]] = []

    def move(self, start_s: float, to: HeadMove, duration_s: float) -> None:
        """Go smoothly to a pose, and stay there. A move that overlaps the last one blends with it."""
        if duration_s <= 0:
            raise ValueError(f"A head move needs a positive duration, not {duration_s} s.")
        goal = np.array(list(vars(to).values()))
        self._moves.append((start_s, duration_s, goal - self._goal))
        self._goal = goal

    def advance(self, step_s: float, gaze_deg: np.ndarray) -> None:
        behind_deg = self._follow_gain * gaze_deg - self._followed_deg
        self._followed_deg += behind_deg * -math.expm1(-step_s / FOLLOW_TIME_CONSTANT_S)

    def pose(self, time_s: float) -> tuple[np.ndarray, np.ndarray]:
        """The (3, 3) rotation from head to room, and the (3,) point between the eyes in cm."""
        offset = (self._sway_size * np.sin(2 * math.pi * self._sway_hz * time_s + self._sway_phase)).sum(axis=1)
        for start_s, duration_s, change in self._moves:
            offset += change * smooth_step((time_s - start_s) / duration_s)
        offset[3:5] += self._followed_deg
        turned = own_turn(*(self._rest_deg + offset[3:]))
        return turned, self._rest_neck_cm + offset[:3] * [-1, 1, 1] - turned @ NECK_FROM_EYES_CM
