"""Score the event detectors on real recordings, none of which they were trained on."""

import numpy as np
import pandas as pd

from rtgaze.core.settings import Detector
from rtgaze.events.detectors import ANGLES
from rtgaze.events.labeller import FIX_BLINK, FIXATION, SACCADE, UNSEEN
from tools.data import DATA
from tools.events.clips import Clip, observed
from tools.events.kappa import task_kappa
from tools.events.runs import merged_labels
from tools.score.event_scores import label_clips, score, spans
from tools.simulate.people import cohort_folder

CACHE = cohort_folder().with_name("observed")
LABELS = {"fixation": FIXATION, "pursuit": FIXATION, "pso": FIXATION, "saccade": SACCADE}
NEAR_FRAMES = 2


def blink_clips(files: slice = slice(None)) -> list[Clip]:
    clips = []
    for (file, person), rows in list(pd.read_csv(DATA / "blinks" / "labels.csv").groupby(["file", "person"]))[files]:
        samples, observations = observed(DATA / "blinks" / file, CACHE)
        labels = np.full(len(samples), UNSEEN)
        labels[rows["frame"]] = np.where(rows["blink_id"] >= 0, FIX_BLINK, FIXATION)
        clips.append(Clip(file, person, samples, observations, labels))
    return clips


def blinks(clips: list[Clip], detectors: tuple[Detector, ...]) -> pd.DataFrame:
    found, true = label_clips(clips, detectors), np.concatenate([clip.labels for clip in clips])
    pooled = [task_kappa("blink-others", true, np.concatenate(labels)) for labels in found.values()]
    return score(clips, found)[["blink-others", "blink F1"]].assign(**{"over all frames": pooled})


def corners(detector: Detector) -> dict[str, int]:
    """A move is the largest step of gaze while a new corner's target is up. The person often blinks in it."""
    samples, observations = observed(DATA / "gaze-video" / "corners.mkv", CACHE)
    ((labels,),) = label_clips([Clip("", "", samples, observations, np.empty(0))], [detector]).values()
    steps_deg = samples[ANGLES].diff().pow(2).sum(axis=1)
    targets = pd.read_csv(DATA / "gaze-video" / "corners-targets.csv")[1:]
    moves = [steps_deg[samples["time"].between(row.start, row.stop)].idxmax() for row in targets.itertuples()]
    near = np.abs(np.arange(len(labels)) - np.c_[moves]) <= NEAR_FRAMES
    return {
        "moves": len(moves),
        "found": int((near & (labels == SACCADE)).any(axis=1).sum()),
        "in the very frame": int((labels[moves] & SACCADE).sum()),
        "other saccades": sum(not near[:, first:end].any() for first, end in spans(labels == SACCADE)),
    }


def traces(noise_deg: float) -> list[Clip]:
    """The nearest sample every 1/30 s, with coder MN's labels and seeded white noise."""
    clips, rng = [], np.random.default_rng(0)
    for trial, rows in pd.read_csv(DATA / "eye-movement-traces" / "lund2013.csv.gz").groupby("trial"):
        time_s = rows["time"].to_numpy()
        nearest = np.searchsorted((time_s[:-1] + time_s[1:]) / 2, np.arange(time_s[0], time_s[-1], 1 / 30))
        labels = merged_labels(_labels(rows["coder_mn"]), np.r_[0, nearest])
        gaze_deg = rows[["x_deg", "y_deg"]].to_numpy()[nearest] + rng.normal(0, noise_deg, (len(nearest), 2))
        clips.append(_clip(trial, rows["person"].iloc[0], gaze_deg, labels, []))
    return clips


def _labels(names: pd.Series) -> np.ndarray:
    return names.map(LABELS).fillna(UNSEEN).to_numpy(int)


def _clip(file: str, person: str, gaze_deg: np.ndarray, labels: np.ndarray, observations: list) -> Clip:
    samples = pd.DataFrame(np.where(labels[:, None] == UNSEEN, np.nan, gaze_deg), columns=ANGLES)
    return Clip(file, person, samples.assign(time=np.arange(len(labels)) / 30, blink=0), observations, labels)
