"""The event detectors on rendered people whom no network saw: `python -m benchmarks.events`. All synthetic."""

import argparse

import numpy as np
import pandas as pd

from rtgaze.events.labeller import FIX_BLINK, FIXATION, SACCADE
from tools.events.clips import Clip, read_clips
from tools.events.conversation import film_all
from tools.events.kappa import TASKS
from tools.score.event_scores import BLINK_BLIND, at_half_rate, label_clips, matches, score, spans
from tools.simulate.people import cohort_folder

SETS = {"640x480": (range(100, 120), 30, 0.0), "320x240, poor cameras": (range(120, 130), 15, 1.0)}
SIZES_DEG = (0, 0.75, 1, 1.5, 2, 3, 5, 10, np.inf)
HEAD_TURNS_DEG_S = 10


def filmed(name: str, people: int | None = None) -> tuple[list[Clip], pd.DataFrame]:
    seeds, duration_s, poor_share = SETS[name]
    table = film_all(cohort_folder().with_name(f"conversations-{seeds[0]}"), seeds[:people], duration_s, poor_share)
    return read_clips(table, table.with_name("observed")), pd.read_csv(table)


def details(clips: list[Clip], truth: pd.DataFrame, found: list[np.ndarray]) -> pd.Series:
    """Recall by a saccade's size, and false saccades a minute where they are likeliest."""
    true, labels = np.concatenate([clip.labels for clip in clips]), np.concatenate(found)
    real, claimed = (spans((own & SACCADE > 0) & (true < FIX_BLINK)) for own in (true, labels.clip(0)))
    real = real[real[:, 0] > 0]
    gaze_deg, hit = truth[["x_deg", "y_deg"]].to_numpy(), matches(real, claimed)
    sizes = pd.cut(np.hypot(*(gaze_deg[real[:, 1] - 1] - gaze_deg[real[:, 0] - 1]).T), SIZES_DEG, right=False)
    recall = pd.Series(hit >= 0).groupby(sizes, observed=True).mean().rename(lambda size: f"recall from {size.left:g}°")

    false = np.zeros(len(true), bool)
    false[np.delete(claimed, hit[hit >= 0], axis=0)[:, 0]] = True
    head_deg = np.array([o.head_deg[:2] if o else (np.nan, np.nan) for clip in clips for o in clip.observations])
    places = {
        "any fixation": True,
        "pursuit": truth["pursuit"].to_numpy(),
        "a head turn": 30 * np.hypot(*np.gradient(head_deg, axis=0).T) > HEAD_TURNS_DEG_S,
        "3 frames of a blink": np.convolve(true >= FIX_BLINK, np.ones(7), "same") > 0,
    }
    rates = {
        f"false a minute in {name}": 1800 * false[(true == FIXATION) & rows].mean() for name, rows in places.items()
    }
    return pd.concat([recall, pd.Series(rates)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, help="score only the first so many of each set")
    people = parser.parse_args().people
    for name in SETS:
        clips, truth = filmed(name, people)
        table = score(clips, found := label_clips(clips))
        print(f"\n{name}, {len(clips)} people, {len(truth)} frames:\n{table.round(3).to_string()}")
        errors = 1 - table[list(TASKS)]
        print("1 − kappa over the best baseline's:")
        print((errors.iloc[:2] / errors.loc[["fft-cnn", *BLINK_BLIND]].min()).round(2).to_string())
        print(pd.DataFrame({key: details(clips, truth, labels) for key, labels in found.items()}).round(2).to_string())
        slower = [at_half_rate(clip) for clip in clips]
        print(f"At 15 Hz:\n{score(slower, label_clips(slower)).round(3).to_string()}")


if __name__ == "__main__":
    main()
