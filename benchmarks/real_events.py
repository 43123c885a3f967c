"""The event detectors on real recordings, none of which they were trained on: `python -m benchmarks.real_events`."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import av
import cv2
import numpy as np
import pandas as pd

from rtgaze.core.observation import Observation
from rtgaze.core.settings import Detector
from rtgaze.demo import VIDEO
from rtgaze.events.detectors import ON_IMAGES
from rtgaze.vision.estimator import observe_face
from rtgaze.vision.eyes import crop_transforms
from rtgaze.vision.follow import FaceFollower
from tools.data import DATA
from tools.events.baselines import tune_baselines
from tools.events.clips import Clip
from tools.events.train import split_people
from tools.score.event_scores import BLINK_BLIND, DETECTORS, label_clips, score
from tools.score.real_events import _clip, _labels, blink_clips, blinks, corners, traces

BASELINES: tuple[Detector, ...] = ("fft-cnn", *BLINK_BLIND)
CLOSE_UP_PX = (44, 33)  # a close-up's size where the eye's corners are 28 apart
PUPIL_PX_PER_DEG = 4.5  # a guess from the eye's size
RETUNING_STEPS = 1500


def close_ups() -> list[Clip]:
    """The baselines get the supplied pupil positions, and the networks the image as both eyes of a still head."""
    clips = []
    for (file, person), rows in pd.read_csv(DATA / "eye-movement-video" / "labels.csv").groupby(["file", "person"]):
        observations = list(_as_both_eyes(DATA / "eye-movement-video" / file))[: len(rows)]
        gaze_deg = rows[["pupil_x", "pupil_y"]].to_numpy() / PUPIL_PX_PER_DEG
        clips.append(_clip(file, person, gaze_deg, _labels(rows["label"]), observations))
    return clips


def _as_both_eyes(video: Path) -> Iterator[Observation | None]:
    with av.open(str(VIDEO)) as demo:
        image = next(demo.decode(video=0)).to_ndarray(format="bgr24")
    face = FaceFollower().follow(image, 0)
    assert face is not None
    middle = int(face.points[168, 0])  # the bridge of the nose
    with av.open(str(video)) as container:
        for number, frame in enumerate(container.decode(video=0)):
            eye = cv2.resize(frame.to_ndarray(format="bgr24"), CLOSE_UP_PX, interpolation=cv2.INTER_AREA)
            right, left = (
                cv2.warpAffine(eye, place, image.shape[1::-1], flags=cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
                for place in crop_transforms(face.points, CLOSE_UP_PX, 28)
            )
            yield observe_face(np.hstack([right[:, :middle], left[:, middle:]]), face, number / 30)


def fix_sac(clips: list[Clip], detectors: tuple[Detector, ...]) -> pd.DataFrame:
    """As shipped, and with the baselines tuned again on the other half of the people."""
    first, second = split_people(clips, 2)
    found = label_clips(clips := first + second, detectors)
    for tuned_on, scored in ((second, first), (first, second)):
        with tempfile.TemporaryDirectory() as scratch:
            most, few = split_people(tuned_on, 3)
            tune_baselines(most, few, Path(scratch), RETUNING_STEPS)
            for name, labels in label_clips(scored, BASELINES, Path(scratch)).items():
                found.setdefault(f"{name}, retuned", []).extend(labels)
    return score(clips, found)[["fix-sac", "fix-sac SD", "saccade F1"]]


def main() -> None:
    tables = {
        "blinks": blinks(blink_clips(), (*ON_IMAGES, "fft-cnn")),
        "gaze-video": pd.DataFrame({name: corners(name) for name in DETECTORS}).T,
        "eye-movement-video": fix_sac(close_ups(), DETECTORS),
        **{f"eye-movement-traces, {noise:g}° of noise": fix_sac(traces(noise), BASELINES) for noise in (0, 0.5)},
    }
    for name, table in tables.items():
        print(f"\n{name}:\n{table.round(3).to_string()}")


if __name__ == "__main__":
    main()
