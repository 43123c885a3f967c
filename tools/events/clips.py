"""Labelled videos, as the tracker sees them.

The table has `file, person, frame, label`: a video beside it, who is in it, and a frame's number from 0.
"""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from rtgaze.capture.decode import ImageMaker
from rtgaze.capture.video_file import VideoFile
from rtgaze.core.errors import RtgazeError
from rtgaze.core.files import replacing
from rtgaze.core.observation import Observation, from_record, to_records
from rtgaze.core.tables import read_table
from rtgaze.events.blinks import BlinkDetector, Lids
from rtgaze.events.detectors import ANGLES
from rtgaze.events.labeller import FIX_BLINK, FIXATION, NAMES, UNSEEN
from rtgaze.vision.estimator import Estimator, model_id

LABELS = {name: label for label, name in enumerate(NAMES)}
LABELS |= {"pursuit": FIXATION, "blink": FIX_BLINK, "unknown": UNSEEN, "": UNSEEN}


@dataclass(frozen=True)
class Clip:
    """One row, observation and label for each frame. `samples` has gaze in blinks too, as the paper's baselines did."""

    file: str
    person: str
    samples: pd.DataFrame
    observations: Sequence[Observation | None]
    labels: np.ndarray


def read_clips(table: Path, cache: Path) -> list[Clip]:
    """What the tracker saw is kept in `cache`, with small images of the eyes."""
    labelled: dict[tuple[str, str], dict[int, int]] = defaultdict(dict)
    for row in read_table(table, numbers=("frame",), texts=("file", "person", "label")):
        label, frame = LABELS.get(row.cells["label"].casefold()), row.numbers["frame"]
        if label is None or frame < 0 or frame % 1:
            raise RtgazeError(
                f"{table}, line {row.line}: give a whole frame number from 0, and one of the labels "
                f"{', '.join(filter(None, LABELS))}."
            )
        if labelled[row.cells["file"], row.cells["person"]].setdefault(int(frame), label) != label:
            raise RtgazeError(f"{table}, line {row.line}: this frame already has another label. Keep one.")
    clips = []
    for (file, person), labels in labelled.items():
        samples, observations = observed(table.parent / file, cache)
        if max(labels) >= len(samples):
            raise RtgazeError(f"{table} labels frame {max(labels)} of {file}, which has {len(samples)}. Count from 0.")
        clips.append(
            Clip(file, person, samples, observations, np.array([labels.get(n, UNSEEN) for n in samples.index]))
        )
    return clips


def observed(video: Path, cache: Path) -> tuple[pd.DataFrame, list[Observation | None]]:
    with closing(VideoFile(video, paced=False)) as source:
        path = cache / f"{hashlib.sha256(video.read_bytes()).hexdigest()[:16]}-{model_id()}.npz"
        if not path.exists():
            cache.mkdir(0o700, parents=True, exist_ok=True)
            _observe(source, path)
        size_px = source.info.width_px, source.info.height_px
    with np.load(path) as stored:
        time_s, faces = stored["time_s"], zip(stored["records"], stored["crops"], strict=True)
    by_time = {record["time"]: replace(from_record(record, model_id(), size_px), eye_crops=c) for record, c in faces}
    observations = [by_time.get(time) for time in time_s]
    angles = [o.gaze_deg if o else (np.nan, np.nan) for o in observations]
    blinks = BlinkDetector()
    flags = [int(blinks.update(*frame) is Lids.BLINK) for frame in zip(time_s, observations, strict=True)]
    return pd.DataFrame(angles, columns=ANGLES).assign(time=time_s, blink=flags), observations


def _observe(source: VideoFile, path: Path) -> None:
    estimator, to_image = Estimator(), ImageMaker(source.info)
    seen = {time_s: estimator.observe(to_image(picture), time_s) for _, time_s, _, picture, *_ in source.frames()}
    faces = [o for o in seen.values() if o]
    with replacing(path) as scratch, scratch.open("wb") as file:
        crops = np.array([o.eye_crops for o in faces])
        np.savez(file, time_s=list(seen), records=to_records(faces) if faces else [], crops=crops)
