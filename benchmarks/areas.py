"""How often real webcam stills land in a round area about their target: `python -m benchmarks.areas`."""

import pandas as pd

from benchmarks.accuracy import observe_set
from tools.score.contenders import Rtgaze
from tools.score.protocols import read_labels, score_stills

PROTOCOLS = {"gaze-stills": ("pooled", "moved"), "gaze-free": ("same", "moved")}
PARTS = (2, 3, 4, 8, 16)  # an area is the screen's width divided by each of these


def main() -> None:
    rows = {}
    for name, protocols in PROTOCOLS.items():
        labels = read_labels(name)
        observations = observe_set(labels)
        for protocol in protocols:
            scores = score_stills(Rtgaze(stills=True), labels, observations, protocol)
            inside = pd.DataFrame(
                {f"1/{parts}": (scores["error"] < 50 / parts) & ~scores["missing"] for parts in PARTS}
            )
            rows[name, protocol] = inside.groupby(labels["person"]).mean().mean()
    print(f"The share inside an area of this part of the screen's width:\n{pd.DataFrame(rows).T.round(2)}")


if __name__ == "__main__":
    main()
