"""The places and turns of the head that a calibration has seen. Gaze is most accurate within them."""

import math
from functools import lru_cache

import numpy as np

from rtgaze.calibration.calibration import Calibration
from rtgaze.core.observation import Observation, from_record

# Each axis, and how far the range reaches at least to each side of the resting pose. That allows for sway.
MIN_REACH = {"right_cm": 3.0, "up_cm": 3.0, "distance_cm": 5.0, "yaw_deg": 7.0, "pitch_deg": 7.0}
STRAY_PERCENT = 2  # of the frames at each end, which are too few to have taught the calibration
MAX_FRAMES = 200


def head_axes(observation: Observation) -> list[float]:
    """Return the head's value on each axis of `MIN_REACH`. Right is the participant's own."""
    x_cm, y_cm, z_cm = observation.head_cm.tolist()
    return [-x_cm, -y_cm, z_cm, *observation.head_deg[:2]]


@lru_cache(1)
def calibrated_range(calibration: Calibration) -> list[list[float]]:
    """Return the lowest, the resting and the highest value on each axis of `MIN_REACH`."""
    records = calibration.records[:: math.ceil(len(calibration.records) / MAX_FRAMES)]
    poses = [head_axes(from_record(record, calibration.model, calibration.image_size)) for record in records]
    low, rest, high = np.percentile(poses, [STRAY_PERCENT, 50, 100 - STRAY_PERCENT], axis=0)
    reach = list(MIN_REACH.values())
    return np.column_stack([np.minimum(low, rest - reach), rest, np.maximum(high, rest + reach)]).tolist()
