"""Train and score the event detectors on your own labelled videos: `python -m benchmarks.own_events LABELS.csv OUT`.

One person in four is left out of all training and tuning, and only those are scored.
"""

import argparse
import sys
from pathlib import Path

from rtgaze.core.errors import RtgazeError
from tools.events.clips import read_clips
from tools.events.train import split_people, train_all
from tools.score.event_scores import label_clips, score

SCORED_SHARE = 4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--effort", type=float, default=0.3, help="training steps, as a share of the shipped ones'")
    arguments = parser.parse_args()
    if not 0 < arguments.effort <= 100:
        parser.error("--effort must be above 0 and at most 100.")
    try:
        training, scored = split_people(read_clips(arguments.labels, arguments.out / "observed"), SCORED_SHARE)
        train_all(training, arguments.out, arguments.effort)
    except RtgazeError as error:
        sys.exit(str(error))
    print(f"Scored on {', '.join(dict.fromkeys(clip.person for clip in scored))}.")
    print(f"As shipped:\n{score(scored, label_clips(scored)).round(3).to_string()}")
    print(f"Trained on the others:\n{score(scored, label_clips(scored, folder=arguments.out)).round(3).to_string()}")


if __name__ == "__main__":
    main()
