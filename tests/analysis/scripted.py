"""Recordings in which the test says exactly where gaze was, and when."""

import numpy as np
import pandas as pd

from rtgaze.core.check import Check
from rtgaze.recording.layout import TargetRow
from tools.simulate.table_recording import SCREEN, noisy_samples, write_recording

PLACES = {"left": (0.25, 0.5), "right": (0.75, 0.5), "centre": (0.5, 0.5), "nowhere": (np.nan, np.nan)}
SIDES = pd.DataFrame(
    {"area": ["left", "right"], "shape": "rect", "x": [-0.5, 0.5], "y": 0, "width": 0.6, "height": 1.2}
).assign(units="norm")


def samples_of(looks, seconds=10, screen=SCREEN, seed=0):
    """`looks` maps each time to the place that gaze goes to. Frames fall midway between multiples of 1/30 s."""
    time_s = (np.arange(30 * seconds) + 0.5) / 30
    starts_s, places = zip(*sorted({0: "centre", **looks}.items()), strict=True)
    shares = np.array([PLACES.get(place, place) for place in places])[np.searchsorted(starts_s, time_s, "right") - 1]
    x, y = (shares * 2 * screen.centre_px).T
    return noisy_samples(pd.DataFrame({"time": time_s, "x": x, "y": y}), 2, seed)


def record(folder, markers, looks, seconds=10, screen=SCREEN, validations=None, **labels):
    """`markers` maps times to texts, and `validations` maps times to errors in degrees."""
    timed = list(enumerate((validations or {}).items(), 1))
    checks = [Check(block=block, kind="validation", error_deg=error_deg) for block, (_, error_deg) in timed]
    targets = [TargetRow(time_s, time_s + 0.1, 0, 0, "validation", block) for block, (time_s, _) in timed]
    samples = samples_of(looks, seconds, screen, seed=sum(folder.name.encode()))
    return write_recording(folder, samples, markers.items(), screen=screen, checks=checks, targets=targets, **labels)


def shares(analysis, *keys):
    """The target's mean share of looks, by those columns of `area_means`."""
    means = analysis.tables["area_means"].query("role == 'target'").set_index(list(keys or ["condition"]))
    return means["dwell_share"].round(2).to_dict()


def codes(analysis, table="trials"):
    return analysis.tables[table]["exclusion_code"].tolist()
