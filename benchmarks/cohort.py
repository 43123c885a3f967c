"""Synthetic accuracy on the rendered people, still and after head movement: `python -m benchmarks.cohort`.

Each video goes through the tracker's own stages in order, as in a live run that drops no frame.
"""

import argparse
import json
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rtgaze.calibration.history import History
from rtgaze.calibration.selection import Block, runs, seen
from rtgaze.core.observation import Observation
from rtgaze.core.screen import Screen
from rtgaze.core.settings import Mapping
from rtgaze.core.targets import Target, split_blocks
from rtgaze.gaze.sampler import GazeMap, Sampler
from rtgaze.procedures.calibration import GRID
from tools.simulate.people import DISPLACEMENTS, RATE_HZ, SEEDS, observe, person_folder

MAPPINGS: tuple[Mapping, ...] = ("geometric", "polynomial")
ARRIVAL_S = 0.4


def score_person(
    folder: Path, observations: Sequence[Observation | None], mapping: Mapping
) -> tuple[dict[str, Any], pd.DataFrame]:
    """What the tracker reported about itself, and the true error of each look at a test target."""
    facts = json.loads((folder / "facts.json").read_text(encoding="utf-8"))
    screen, truth = Screen(**facts["screen"]), pd.read_csv(folder / "truth.csv")
    targets = [Target(*row) for row in pd.read_csv(folder / "targets.csv").itertuples(index=False)]
    calibration, validation = (Block(number, block) for number, block in enumerate(split_blocks(targets), 1))
    pool, sampler, samples = History(screen, mapping), Sampler(), []
    gaze_map, fit_s = GazeMap(), None
    for frame, (time_s, observation) in enumerate(zip(truth["time"], observations, strict=True)):
        if fit_s is None and time_s >= calibration.targets[-1].stop:
            started_s = time.process_time()
            pool.add(calibration)
            gaze_map, fit_s = pool.gaze_map, time.process_time() - started_s
        samples.append(sampler.sample(frame, time_s, observation, gaze_map))
        block = calibration if fit_s is None else validation
        if time_s < block.targets[-1].stop:
            block.frames.append(seen(frame, time_s, observation, bool(samples[-1].blink)))
    person = {name: facts[name] for name in ("seed", "skin_tone", "eye_shape", "glasses")}
    person |= {"camera": facts["camera"]["place"], "mapping": mapping}
    looks = _looks(pd.DataFrame(samples), truth, screen).assign(**person)
    return person | {"fit_s": fit_s, "validation": pool.add(validation).error_deg}, looks


def _looks(samples: pd.DataFrame, truth: pd.DataFrame, screen: Screen) -> pd.DataFrame:
    """`accuracy` is the error of the median raw gaze, and `per_sample` the mean error of the filtered gaze."""
    # After a head move the eyes are on the target already.
    arrived = truth.groupby(["target_x", "target_y"]).cumcount() >= ARRIVAL_S * RATE_HZ
    tested = truth[truth["phase"].isin(["still", *DISPLACEMENTS]) & (truth["event"] == "fixation") & arrived]
    rows = []
    for run in runs(tested[["target_x", "target_y"]].to_numpy()):
        true, measured = tested.iloc[run], samples.loc[tested.index[run]]
        known = measured["x"].notna()
        share = true[["target_x", "target_y"]].to_numpy()[0] / (screen.width_px, screen.height_px)
        row = {"phase": true["phase"].iloc[0], "lost": 1 - known.mean()}
        row["outside_grid"] = bool((abs(share - 0.5) > 0.5 - GRID[0]).any())
        if known.any():
            true_px, raw_px = true.loc[known, ["x", "y"]], measured.loc[known, ["raw_x", "raw_y"]]
            row["accuracy"] = screen.angle_deg(raw_px.median(), true_px.median())
            row["per_sample"] = screen.angle_deg(measured.loc[known, ["x", "y"]], true_px).mean()
            row["confidence"] = measured.loc[known, "confidence"].mean()
        rows.append(row)
    return pd.DataFrame(rows).astype({"accuracy": float} if any("accuracy" in row for row in rows) else {})


def report(people: pd.DataFrame, looks: pd.DataFrame) -> None:
    measures = ["accuracy", "per_sample", "lost"]
    ours = looks[looks["mapping"] == MAPPINGS[0]]
    still = ours[ours["phase"] == "still"]
    print(f"Synthetic, {still['seed'].nunique()} people. Degrees, with a still head:")
    print(still[measures].mean().round(2).to_string())
    for trait in ("skin_tone", "eye_shape", "glasses", "camera", "outside_grid", "seed"):
        print(still.groupby(trait)[measures].mean().round(2), end="\n\n")

    print("Accuracy by the head's displacement:")
    print(looks.pivot_table("accuracy", "phase", "mapping").round(2))
    print(looks.pivot_table("accuracy", looks["phase"].str.split("_").str[0], "mapping").round(2))
    print("\nShare of samples lost:")
    print(ours.groupby(ours["phase"].str.split("_").str[0])["lost"].mean().round(3).to_string())
    print("\nAccuracy by quarter of confidence:")
    print(ours.groupby(pd.qcut(ours["confidence"], 4), observed=True)["accuracy"].mean().round(2).to_string())

    reported = people[people["mapping"] == MAPPINGS[0]].set_index("seed")
    true_deg = still.groupby("seed")["accuracy"].mean()
    ratios = reported["validation"] / true_deg
    print(f"\nValidation reported {reported['validation'].mean():.2f}°, against a true {true_deg.mean():.2f}°.")
    print(f"By person the ratio ran from {ratios.min():.2f} to {ratios.max():.2f}, median {np.nanmedian(ratios):.2f}.")
    print(f"Refused: {reported['validation'].isna().sum()}. The slowest fit took {reported['fit_s'].max():.2f} s.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=["1280x720", "640x480"], default="1280x720", help="of the camera's frames")
    parser.add_argument("--people", type=int, default=len(SEEDS))
    arguments = parser.parse_args()
    width_px, height_px = map(int, arguments.size.split("x"))
    scored = []
    for seed in SEEDS[: arguments.people]:
        folder = person_folder(seed, (width_px, height_px))
        observations = observe(folder / "video.mp4")
        scored += [score_person(folder, observations, mapping) for mapping in MAPPINGS]
    people, looks = zip(*scored, strict=True)
    report(pd.DataFrame(people), pd.concat(looks, ignore_index=True))


if __name__ == "__main__":
    main()
