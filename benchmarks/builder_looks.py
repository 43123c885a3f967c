"""The Builder example's looks against the truth: `python -m benchmarks.builder_looks [TRIALS]`.

A rendered participant does `examples/four_pictures` in real PsychoPy under Xvfb, and `rtgaze analyze`
makes the curves. The true ones come from the simulated eye, by code of their own. Needs PsychoPy and two
free cores. The results are synthetic.
"""

import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tools.simulate import four_pictures as example
from tools.simulate.virtual_display import virtual_display

RATE_HZ = 15  # what can be rendered in real time
BIN_S = 1 / RATE_HZ
DETOUR_S = 0.6  # in the first condition, the eye goes to the competitor for this long


def run_example(folder: Path, trials: int) -> tuple[Path, pd.DataFrame, list[dict[str, Any]]]:
    """The recording, the true gaze, and each trial's variables with the time of its word."""
    words: list[dict[str, Any]] = []

    def on_marker(camera: Any, time_s: float, word: str, trial: dict[str, str]) -> None:
        if word != "word":
            camera.look(example.MIDDLE_PX, time_s)
            return
        words.append({**trial, "time": time_s})
        detour = trial["condition"] == min(pd.read_csv(folder / "trials.csv")["condition"])
        camera.look(example.PLACES_PX[trial["competitor" if detour else "target"]], time_s)
        if detour:
            threading.Timer(DETOUR_S, camera.look, [example.PLACES_PX[trial["target"]]]).start()

    with virtual_display() as display:
        recording, camera = example.run_four_pictures(display, folder, on_marker, trials, rate_hz=RATE_HZ)
    truth = [(state.time_s, *state.gaze_px) for state in camera.truth if state.event != "blink"]
    return recording, pd.DataFrame(truth, columns=["time", "x", "y"]), words


def true_curves(truth: pd.DataFrame, words: list[dict[str, Any]]) -> pd.Series:
    half_px = example.AREAS[["width", "height"]].to_numpy()[0] * example.SCREEN.height_px / 2
    rows = []
    for trial in words:
        shown = truth[truth["time"].between(trial["time"] - 0.5, trial["time"] + 1.5)]
        bins = np.floor((shown["time"] - trial["time"]) / BIN_S).astype(int)
        for role in ("target", "competitor"):
            inside = ((shown[["x", "y"]] - np.array(example.PLACES_PX[trial[role]])).abs() < half_px).all(axis=1)
            rows.append(pd.DataFrame({"condition": trial["condition"], "role": role, "bin": bins, "inside": inside}))
    return pd.concat(rows).groupby(["condition", "role", "bin"])["inside"].mean()


def onset_ms(curve: pd.Series) -> float:
    """When a curve, by bin, first passes one half."""
    if not (curve > 0.5).any():
        return np.nan
    after = int((curve > 0.5).argmax())
    return 1000 * BIN_S * (0.5 + np.interp(0.5, curve.iloc[after - 1 : after + 1], curve.index[after - 1 : after + 1]))


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "experiment"
        recording, truth, words = run_example(folder, int(sys.argv[1]) if sys.argv[1:] else 24)
        options = ["--areas", str(folder / "areas.csv"), "--onset", "word", "--bin-ms", str(1000 * BIN_S)]
        # A busy machine renders fewer frames, which is not what is measured here.
        subprocess.run([sys.executable, "-m", "rtgaze", "analyze", recording, *options, "--min-rate", "8"], check=True)
        looks = pd.read_csv(recording / "analysis" / "looks.csv")
    measured = looks.assign(bin=np.floor(looks["time_s"] / BIN_S).astype(int)).set_index(["condition", "role", "bin"])
    both = pd.concat({"true": true_curves(truth, words), "measured": measured["proportion"]}, axis=1).dropna()
    rows = {}
    for key, curves in both.sort_index().groupby(["condition", "role"]):
        curves = curves.droplevel([0, 1])
        rows[key] = {
            "mean difference": (curves["measured"] - curves["true"]).abs().mean(),
            "true onset, ms": onset_ms(curves["true"]),
            "measured onset, ms": onset_ms(curves["measured"]),
        }
    places = len({trial["target"] for trial in words})
    print(f"{len(words)} trials, the target in {places} places. A frame is {1000 * BIN_S:.0f} ms.")
    print(pd.DataFrame(rows).T.round(3).to_string())


if __name__ == "__main__":
    main()
