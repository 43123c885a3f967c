"""Left, right or away, from uncalibrated gaze. The camera must be above the screen's middle."""

import numpy as np
import pandas as pd

from rtgaze.analysis.windows import cut
from rtgaze.core.screen import Screen

SIDES = ("left", "right", "away", "blink", "no_face")
MARGIN_DEG = 8.0  # round the screen. Uncalibrated gaze is off by several degrees, and more so up and down.
VERTICAL_MARGIN_DEG = 15.0


def sides(samples: pd.DataFrame, screen: Screen | None = None) -> np.ndarray:
    """One of `SIDES` for each sample. Left and right are the participant's own."""
    typical = (screen or Screen(1920, 1080)).or_typical()
    width_cm, height_cm = 2 * typical.centre_px * typical.cm_per_px
    yaw, pitch = np.radians(samples[["gaze_yaw", "gaze_pitch"]].to_numpy().T)
    x, y, z = samples[["head_x", "head_y", "head_z"]].to_numpy().T
    right_cm, down_cm = z * np.tan(yaw) - x, y - z * np.tan(pitch) / np.cos(yaw)
    # A camera is aimed at the face and not level, so its own plane would say little about height. Angles do.
    down_deg = np.degrees(np.arctan2(down_cm - y, z) + np.arctan2(y, z))
    distance_cm = (screen and screen.distance_cm) or z
    beside_deg = np.degrees(np.arctan2(np.abs(right_cm), z) - np.arctan2(width_cm / 2, distance_cm))
    below_deg = down_deg - np.degrees(np.arctan2(height_cm, distance_cm))
    away = (beside_deg > MARGIN_DEG) | (np.maximum(-down_deg, below_deg) > VERTICAL_MARGIN_DEG)
    return np.select(
        [samples["face"] == 0, np.isnan(yaw), away, right_cm > 0], ["no_face", "blink", "away", "right"], "left"
    )


def side_tables(samples: pd.DataFrame, screen: Screen | None, spans: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Each unbroken look, and the seconds of each of `SIDES` in each of `spans` (`start, stop`).

    A frame that never came counts as one without a face.
    """
    numbered = samples.filter(["time", "frame"]).assign(side=pd.Categorical(sides(samples, screen), SIDES).codes)
    last_s = samples["time"].iloc[-1] + np.median(np.diff(samples["time"]))
    whole = pd.DataFrame({"start": [samples["time"].iloc[0]], "stop": last_s})
    ((time_s, numbers),) = cut(numbered, whole, ["side"])
    numbers = np.nan_to_num(numbers[:, 0], nan=SIDES.index("no_face")).astype(int)
    firsts = np.flatnonzero(np.diff(numbers, prepend=-1))
    starts_s, stops_s = time_s[firsts], np.r_[time_s[firsts[1:]], last_s]
    looks = pd.DataFrame({"start": starts_s, "stop": stops_s, "side": np.take(SIDES, numbers[firsts])})
    spans = whole if spans.empty else spans
    seconds = [
        np.bincount(numbers[firsts], (stops_s.clip(start, stop) - starts_s.clip(start, stop)), len(SIDES))
        for start, stop in zip(spans["start"], spans["stop"], strict=True)
    ]
    totals = spans.join(pd.DataFrame(seconds, spans.index, [f"{side}_s" for side in SIDES]))
    return {"uncalibrated_looks": looks, "uncalibrated_totals": totals}
