"""The cluster test's false alarms, and the errors of the first detectable difference, on simulated studies.

Run `python -m benchmarks.time_courses`.
"""

import numpy as np
import pandas as pd

from rtgaze.analysis.statistics import ALPHA, cluster_test, first_difference
from tools.simulate.time_courses import TIME_S, simulate_bins

STUDIES = 200
BEGINS_S = 0.6
EFFECTS = {  # its size, and the time that it takes to reach it
    "abrupt, 20 points": (0.2, 0.0),
    "abrupt, 10 points": (0.1, 0.0),
    "20 points over 400 ms": (0.2, 0.4),
    "20 points over 1,000 ms": (0.2, 1.0),
}


def differs(bins: pd.DataFrame, seed: int) -> bool:
    return bool((cluster_test(bins, seed=seed)["p"] < ALPHA).any())


def main() -> None:
    for design in ("within", "between"):
        alarms = [differs(simulate_bins(0, seed, between=design == "between"), seed) for seed in range(STUDIES)]
        print(
            f"No effect, {design} participants: {np.mean(alarms):.1%} of {STUDIES} studies had a cluster with p < .05."
        )
    rows = {}
    for name, (size, rise_s) in EFFECTS.items():
        effect = size * np.clip((TIME_S - BEGINS_S) / max(rise_s, 1e-9), 0, 1)
        studies = {seed: simulate_bins(effect, seed) for seed in range(STUDIES)}
        # As `analyze` does, only where the cluster test finds a difference.
        found = pd.DataFrame(
            [first_difference(bins, seed=seed) for seed, bins in studies.items() if differs(bins, seed)]
        )
        found = found.dropna(subset="first_difference_s").fillna({"ci_high_s": np.inf})
        rows[name] = {
            "found, %": 100 * len(found) / STUDIES,
            "coverage, %": 100
            * ((found["ci_low_s"] <= BEGINS_S + 1e-9) & (found["ci_high_s"] >= BEGINS_S - 1e-9)).mean(),
            "bias, ms": 1000 * (found["first_difference_s"].mean() - BEGINS_S),
            "median width, ms": 1000 * (found["ci_high_s"] - found["ci_low_s"]).median(),
        }
    print(pd.DataFrame(rows).T.round(1).to_string())


if __name__ == "__main__":
    main()
