"""Another network on the real stills: `python -m benchmarks.reference_model [MODEL]`, by default mpiigaze."""

import sys

import pandas as pd

from tools.score.protocols import PROTOCOLS, by_person, observe_stills, read_labels, still_errors
from tools.score.reference_model import Reference, uncalibrated_correlations


def main() -> None:
    labels, tracker = read_labels(), Reference(sys.argv[1] if sys.argv[1:] else "mpiigaze")
    observations = observe_stills(tracker, labels)
    print(f"Correlations before any calibration:\n{uncalibrated_correlations(labels, observations).round(2)}")
    errors = {
        protocol: by_person(labels, still_errors(tracker, labels, observations, protocol)) for protocol in PROTOCOLS
    }
    print(f"Error in % of screen width:\n{pd.DataFrame(errors).round(1)}")


if __name__ == "__main__":
    main()
