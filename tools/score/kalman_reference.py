"""The gaze filter's model built from filterpy: the oracle for its output and its speed."""

from typing import Any

import numpy as np
from filterpy.kalman import IMMEstimator, KalmanFilter

from rtgaze.gaze.kalman import MODES, SACCADE, transition_matrix

# The state is (x, x velocity, y, y velocity).
_SAME_AXIS = np.kron(np.eye(2), np.ones((2, 2)))


def filter_with_filterpy(time_s: np.ndarray, gaze_deg: np.ndarray, noise_deg: tuple[float, float]) -> np.ndarray:
    """Filter a trace that has no gaps: times (n,) and positions (n, 2) give (n, 2) degrees."""
    filters = [_starting_filter(gaze_deg[0], noise_deg) for _ in MODES]
    chances = np.array([float(mode is SACCADE) for mode in MODES])
    mixture = IMMEstimator(filters, chances, np.full((len(MODES),) * 2, 1 / len(MODES)))
    filtered = [gaze_deg[0]]
    for step_s, sample in zip(np.diff(time_s), gaze_deg[1:], strict=True):
        _set_step(mixture, step_s)
        mixture.predict()
        for one in filters:
            one.P *= _SAME_AXIS  # Mixing correlates the axes; the product's filter drops that.
        mixture.update(sample)
        filtered.append(mixture.x[::2].copy())
    return np.array(filtered)


def _starting_filter(first_deg: np.ndarray, noise_deg: tuple[float, float]) -> Any:
    one = KalmanFilter(dim_x=4, dim_z=2)
    one.x = np.kron(first_deg, [1.0, 0.0])
    one.H = np.kron(np.eye(2), [[1.0, 0.0]])
    one.R = np.diag(np.square(noise_deg))
    one.P = np.kron(one.R, np.diag([1.0, 0.0]))
    one.P[[1, 3], [1, 3]] = SACCADE.velocity_jump_deg2_per_s2
    return one


def _set_step(mixture: Any, step_s: float) -> None:
    white_acceleration = np.array([[step_s**3 / 3, step_s**2 / 2], [step_s**2 / 2, step_s]])
    for one, mode in zip(mixture.filters, MODES, strict=True):
        keep = float(mode.keeps_velocity)
        jumps = [mode.drift_deg2_per_s * step_s + mode.jump_deg2, mode.velocity_jump_deg2_per_s2]
        one.F[:2, :2] = one.F[2:, 2:] = [[1, keep * step_s], [0, keep]]
        one.Q[:2, :2] = one.Q[2:, 2:] = np.diag(jumps) + mode.acceleration_deg2_per_s3 * white_acceleration
    # filterpy weighs the modes for the next step as it ends the last, before its length is known.
    mixture.M = np.array(transition_matrix(step_s))
    mixture.cbar = mixture.mu @ mixture.M + 1e-300
    mixture.omega = (mixture.M * mixture.mu[:, None] + 1e-300 / len(MODES)) / mixture.cbar
