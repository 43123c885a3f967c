"""Accuracy at the end of a rendered experiment, with and without its crosses: `python -m benchmarks.crosses`.

After the set-up come 60 trials, each a central cross and then a target anywhere on the screen. Meanwhile the posture
sags by 5 cm, the head wanders by up to 8°, the main lamp moves by 50° and dims, and one cross in five is ignored.
The results are synthetic.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

import rtgaze
from rtgaze.calibration.history import History
from rtgaze.calibration.selection import Block, seen
from rtgaze.core.observation import Observation
from rtgaze.core.screen import Screen
from rtgaze.core.targets import Target, split_blocks
from rtgaze.gaze.sampler import Sampler
from tools.render.geometry import Camera, rotation
from tools.simulate import script
from tools.simulate.film import Film
from tools.simulate.head_movements import HeadMove
from tools.simulate.participant import State
from tools.simulate.people import RATE_HZ, cohort_folder, observe, session_script

SEEDS = range(300, 302)
SCREEN = Screen(1920, 1080, 53, 30, 60)
TRIALS, SCORED_TRIALS = 60, 10
CROSS_S, TARGET_S, ARRIVAL_S = 0.8, 1.0, 0.4
TRIAL_S = CROSS_S + TARGET_S


class ChangingLight(Film):
    """A film whose main lamp moves and dims during the trials, which begin at `start_s`."""

    def __init__(self, seed: int, start_s: float) -> None:
        super().__init__(seed, SCREEN)
        self.camera = Camera(width_px=1280, height_px=720, focal_px=950)
        self._room, self._start_s = self._renderer.room, start_s

    def step(self, time_s: float, target_px: ArrayLike | None) -> tuple[np.ndarray, State]:
        share, light = np.clip((time_s - self._start_s) / (TRIALS * TRIAL_S), 0, 1), self._room.light
        directions = np.vstack([rotation(50 * share, 0, 0) @ light.directions[0], light.directions[1:]])
        light = replace(light, directions=directions, exposure=light.exposure * (1 - 0.4 * share))
        self._renderer.room = replace(self._room, light=light)
        return super().step(time_s, target_px)


def film(seed: int) -> Path:
    """Return the folder of one person's experiment, which is filmed first if need be."""
    if (folder := cohort_folder() / f"{seed}-experiment").joinpath("crosses.csv").exists():
        return folder
    rng = np.random.default_rng([seed, 6])
    cues = [cue for cue in session_script(SCREEN, rng) if cue.phase in script.TARGET_KINDS]
    start_s, turn_deg = len(cues) / script.RATE_HZ, np.zeros(2)
    targets_px = np.vstack([script.scatter(SCREEN, SCORED_TRIALS, rng) for _ in range(TRIALS // SCORED_TRIALS)])
    for trial, ignored in enumerate(rng.permutation(TRIALS) < TRIALS / 5):
        turn_deg, sag = np.clip(0.8 * turn_deg + rng.normal(0, 3, 2), -8, 8), (trial + 1) / TRIALS
        move = HeadMove(down_cm=4 * sag, back_cm=3 * sag, turn_right_deg=turn_deg[0], turn_down_deg=turn_deg[1])
        looked_px = script.scatter(SCREEN, 1, rng) if ignored else SCREEN.centre_px[None]
        cues += script.with_head_move(script.dots(looked_px, CROSS_S, "waiting"), move)
        cues += script.dots(targets_px[[trial]], TARGET_S, "last" if trial >= TRIALS - SCORED_TRIALS else "trial")
    folder.mkdir(parents=True, exist_ok=True)
    video, targets, truth = (folder / name for name in ("video.mp4", "targets.csv", "truth.csv"))
    ChangingLight(seed, start_s).save(cues, video, targets, truth, rate_hz=RATE_HZ)
    starts_s = start_s + TRIAL_S * np.arange(TRIALS)
    crosses = pd.DataFrame({"start": starts_s, "stop": starts_s + CROSS_S, "x": 960, "y": 540, "kind": "cross"})
    crosses.to_csv(folder / "crosses.csv", index=False)
    return folder


def as_live(
    observations: list[Observation | None], times_s: pd.Series, targets: pd.DataFrame, screen: Screen = SCREEN
) -> pd.DataFrame:
    """Return the samples of a live run that drops no frame."""
    rows = [Target(*row) for row in targets.itertuples(index=False)]
    blocks = [Block(number, block) for number, block in enumerate(split_blocks(rows), 1)]
    history, sampler, samples = History(screen, "geometric"), Sampler(), []
    for frame, (time_s, observation) in enumerate(zip(times_s, observations, strict=True)):
        if blocks and time_s >= blocks[0].targets[-1].stop:
            history.add(blocks.pop(0))
        samples.append(sampler.sample(frame, time_s, observation, history.gaze_map))
        if blocks and time_s >= blocks[0].targets[0].start:
            blocks[0].frames.append(seen(frame, time_s, observation, bool(samples[-1].blink)))
    return pd.DataFrame(samples)


def score(samples: pd.DataFrame, truth: pd.DataFrame) -> dict[str, float]:
    """Return the mean error of the median raw gaze at each of the last targets, and the share of samples lost."""
    last = (truth["phase"] == "last") & (truth["event"] == "fixation") & (truth["target_age"] >= ARRIVAL_S)
    looks = truth[last].join(samples[["raw_x", "raw_y"]]).dropna(subset="raw_x").groupby(["target_x", "target_y"])
    medians = looks[["x", "y", "raw_x", "raw_y"]].median()
    error_deg = SCREEN.angle_deg(medians[["raw_x", "raw_y"]], medians[["x", "y"]]).mean()
    return {"error_deg": error_deg, "lost": samples.loc[last, "raw_x"].isna().mean()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=len(SEEDS))
    scores = {}
    for seed in SEEDS[: parser.parse_args().people]:
        folder = film(seed)
        truth, set_up, crosses = (pd.read_csv(folder / f"{name}.csv") for name in ("truth", "targets", "crosses"))
        observations, both = observe(folder / "video.mp4"), pd.concat([set_up, crosses])
        scores["without crosses", seed] = score(as_live(observations, truth["time"], set_up), truth)
        scores["live", seed] = score(as_live(observations, truth["time"], both), truth)
        with tempfile.TemporaryDirectory() as scratch:
            rtgaze.import_video(folder / "video.mp4", out := Path(scratch, "person"), targets=both, screen=SCREEN)
            scores["after process", seed] = score(rtgaze.read_recording(out).samples, truth)
    table = pd.DataFrame(scores).T
    print(table["error_deg"].unstack().round(2), table.groupby(level=0).mean().round(3), sep="\n\n")


if __name__ == "__main__":
    main()
