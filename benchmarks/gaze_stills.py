"""Our gaze error on real stills, by person and by confidence: `python -m benchmarks.gaze_stills`."""

import numpy as np
import pandas as pd

from rtgaze.calibration.expected_error import uncertainty_deg2
from rtgaze.gaze.sampler import confidence
from tools.score.contenders import Rtgaze
from tools.score.protocols import PROTOCOLS, by_person, observe_stills, read_labels, still_errors


def main() -> None:
    labels, tracker = read_labels(), Rtgaze(stills=True)
    observations = observe_stills(tracker, labels)
    errors = {protocol: still_errors(tracker, labels, observations, protocol) for protocol in PROTOCOLS}
    print(f"Faces in {sum(o is not None for o in observations)} of {len(labels)} stills. Error in % of screen width:")
    print(pd.DataFrame({protocol: by_person(labels, errors[protocol]) for protocol in PROTOCOLS}).round(1))

    sureness = pd.Series([confidence(uncertainty_deg2(o.uncertainty_deg) ** 0.5) if o else 0 for o in observations])
    halves = {
        "of all stills": sureness > sureness.median(),
        "of each person's": sureness > sureness.groupby(labels["person"]).transform("median"),
    }
    for name, surer in halves.items():
        print(f"\nBy the more and the less confident half {name}:")
        print(pd.DataFrame(errors).groupby(np.where(surer, "more", "less")).mean().round(1))


if __name__ == "__main__":
    main()
