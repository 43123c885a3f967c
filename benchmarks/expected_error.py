"""The expected error against the true one, in fifths: `python -m benchmarks.expected_error`.

The real sets' protocols are pooled. Rendered people are scored after their set-up, on the frames of its later tests.
"""

import argparse
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

import rtgaze
from benchmarks.accuracy import observe_set
from benchmarks.crosses import as_live
from rtgaze.calibration.expected_error import MISSING_FROM_DEG
from tools.score.protocols import SETS, read_labels, splits
from tools.simulate.people import DISPLACEMENTS, SEEDS, observe, person_folder

MOST_FITS = 40  # for one protocol, evenly spread
SURE_DEG, FAR_OFF_DEG = 2, 5


def real_errors(labels: pd.DataFrame, observations: Sequence[Any]) -> Iterator[pd.DataFrame]:
    """Yield the `expected` and the `true` error in degrees of the stills that each calibration is tested on."""
    protocols, width_cm, distance_cm = SETS[labels["set"].iloc[0]]
    targets_px = labels[["x", "y"]].to_numpy(float)
    for protocol in protocols:
        every = list(splits(labels, protocol))
        for train, test in every[:: len(every) // MOST_FITS + 1]:
            width, height = labels.loc[test[0], ["screen_w", "screen_h"]].tolist()
            screen = rtgaze.Screen(int(width), int(height), width_cm, width_cm * height / width, distance_cm)
            calibration = rtgaze.Calibration.fit([observations[i] for i in train], targets_px[train], screen)
            seen = [observations[i] for i in test]
            true_deg = screen.angle_deg(calibration.predict(seen), targets_px[test])
            yield pd.DataFrame({"expected": calibration.expected_error_deg(seen), "true": true_deg})


def rendered_errors(seed: int) -> pd.DataFrame:
    """Return the same for one person's live samples, with the truth's `phase`."""
    folder = person_folder(seed, (1280, 720))
    truth, targets = pd.read_csv(folder / "truth.csv"), pd.read_csv(folder / "targets.csv")
    screen = rtgaze.Screen(**pd.read_json(folder / "facts.json", typ="series")["screen"])
    samples = as_live(observe(folder / "video.mp4"), truth["time"], targets, screen)
    true_deg = screen.angle_deg(samples[["raw_x", "raw_y"]], truth[["x", "y"]])
    table = pd.DataFrame({"expected": samples["expected_error_deg"], "true": true_deg, "phase": truth["phase"]})
    return table[truth["phase"].isin(["still", *DISPLACEMENTS]) & (truth["event"] == "fixation")]


def describe(errors: pd.DataFrame) -> str:
    """Return the mean expected and true error of each fifth, and how often a sample was sure but far off."""
    errors = errors.dropna(subset="expected")
    valid = errors[errors["expected"] <= MISSING_FROM_DEG]
    fifths = valid.groupby(pd.qcut(valid["expected"], 5), observed=True)[["expected", "true"]].mean().round(1)
    sure = valid[valid["expected"] < SURE_DEG]
    return (
        f"expected {fifths['expected'].tolist()}, true {fifths['true'].tolist()}; {len(valid) / len(errors):.1%} stay "
        f"valid; {np.mean(sure['true'] > FAR_OFF_DEG):.1%} of {len(sure)} under {SURE_DEG}° are over {FAR_OFF_DEG}° off"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=len(SEEDS))
    parser.add_argument("--sets", nargs="*", choices=list(SETS), default=list(SETS))
    arguments = parser.parse_args()
    for name in arguments.sets:
        labels = read_labels(name)
        print(f"{name}: {describe(pd.concat(real_errors(labels, observe_set(labels)), ignore_index=True))}", flush=True)
    if seeds := SEEDS[: arguments.people]:
        errors = pd.concat(map(rendered_errors, seeds), ignore_index=True)
        still = errors.loc[errors["phase"] == "still", "expected"].dropna()
        print(f"rendered: {describe(errors)}; {np.mean(still < SURE_DEG):.0%} of still samples claim under {SURE_DEG}°")


if __name__ == "__main__":
    main()
