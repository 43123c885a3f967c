"""Train and tune every event detector on labelled videos: `python -m tools.events.train LABELS.csv OUT`.

The motion network needs true angles, so it is trained apart, by `tools.events.motion`.
"""

import argparse
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rtgaze.core.errors import RtgazeError
from rtgaze.events.labeller import FIXATION, SACCADE
from tools.events import baselines, network, siegfried
from tools.events.clips import Clip, read_clips
from tools.events.runs import Frames

TUNING_SHARE = 8  # one person in so many is kept out of training, to tune on


def split_people(clips: Sequence[Clip], share: int) -> tuple[list[Clip], list[Clip]]:
    """The clips of most people, and those of one person in `share`."""
    few = sorted({clip.person for clip in clips})[::share]
    return [c for c in clips if c.person not in few], [c for c in clips if c.person in few]


def train_all(clips: Sequence[Clip], folder: Path, effort: float = 1.0, bfloat16: bool = False) -> None:
    """`effort` scales the number of training steps."""
    parts = split_people(clips, TUNING_SHARE)
    for part in parts:
        if not part or not np.isin([FIXATION, SACCADE], np.concatenate([clip.labels for clip in part])).all():
            raise RtgazeError("Too few people have both fixations and saccades labelled. Label three or more.")
    folder.mkdir(parents=True, exist_ok=True)
    training, tuning = map(Frames, parts)
    ours = network.train_network(
        network.Movements(training), network.Movements(tuning), math.ceil(effort * network.STEPS)
    )
    network.export_network(ours, folder)
    theirs = siegfried.train_siegfried(training, tuning, math.ceil(effort * siegfried.STEPS), bfloat16)
    siegfried.export_siegfried(theirs, folder)
    baselines.tune_baselines(parts[0], parts[1], folder, math.ceil(effort * baselines.STEPS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--bfloat16", action="store_true", help="twice as fast on a processor that has it")
    arguments = parser.parse_args()
    clips = read_clips(arguments.labels, arguments.labels.with_name("observed"))
    train_all(clips, arguments.out, bfloat16=arguments.bfloat16)


if __name__ == "__main__":
    main()
