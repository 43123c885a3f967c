"""Track a video file at full speed, without making a recording."""

import warnings
from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd

from rtgaze.calibration.calibration import Calibration
from rtgaze.capture.decode import BLACK
from rtgaze.capture.video_file import VideoFile
from rtgaze.core.errors import require_choice
from rtgaze.core.sample import Sample
from rtgaze.core.settings import OWN, BlinkSignal, Detector, Device, FaceChoice, Settings
from rtgaze.events.detectors import ON_IMAGES
from rtgaze.events.labeller import Labeller
from rtgaze.gaze.sampler import GazeMap, Sampler, is_left_out
from rtgaze.offline.observe import BATCH, observe_video
from rtgaze.offline.outputs import Doubts, event_table, label_samples
from rtgaze.offline.parallel import core_count, one_core_each
from rtgaze.recording.layout import FrameRow
from rtgaze.vision.model import load_model


def track(
    video: Path | str,
    calibration: Calibration | Path | str | None = None,
    *,
    face: FaceChoice = "largest",
    blinks: BlinkSignal = "network",
    model: str | Path = OWN,
    device: Device = "auto",
    events: bool | Detector = False,
) -> Any:
    """Track a video file. As in the live tracker, no sample depends on later frames.

    Args:
        video: The file. If it is cut short, damaged or not upright, it is read as well as it can be, with a warning.
        calibration: A calibration of this person and model, or its file. Without one, screen gaze is NaN.
        face: Whom to follow if there are several faces.
        blinks: The signal from which blinks are found.
        model: A model's name, or an ONNX file.
        device: Where the model runs.
        events: True to find fixations, saccades and blinks too, or the name of the detector that is to find them.

    Returns:
        A DataFrame with a row for each frame and the columns of `samples.csv`, whose `time` counts from the first
        frame. The row of a repeated picture has no gaze, and its `repeats` is -1. With `events`, a pair of that
        and a DataFrame with the columns of `events.csv`.

    Raises:
        RtgazeError: If an argument is wrong, the video cannot be read, or the calibration does not fit it.
    """
    detector: Detector = events if isinstance(events, str) else "network"
    require_choice("events", detector, Detector)
    require_choice("face", face, FaceChoice)
    require_choice("blinks", blinks, BlinkSignal)
    require_choice("device", device, Device)
    calibration = Calibration.load(calibration) if isinstance(calibration, str | Path) else calibration
    networks, gaze_map = load_model(str(model), device, BATCH), GazeMap(calibration and calibration.current)
    sampler = Sampler(networks.settled(Settings(face, blinks)).blinks)
    # A detector that reads images labels them on the way, as they would not all fit in memory.
    labeller = Labeller(ON_IMAGES[detector]) if events and detector in ON_IMAGES else None
    rows, labels, doubts, others_seen = [], [], Doubts(), False
    with closing(VideoFile(Path(video), paced=False)) as source:
        pictures = ((FrameRow(f.number, f.time, f.pts_ms), BLACK if f.blank else f.picture) for f in source.frames())
        batches = observe_video(pictures, source.info, face, [networks], threads=core_count() > 1)
        with one_core_each(), closing(batches):
            for own_views, (observations,) in batches:
                places_px = gaze_map.predict(observations)
                for own, observation, place_px in zip(own_views, observations, places_px, strict=True):
                    rows.append(sample := sampler.sample(own.row.frame, own.row.time, observation, gaze_map, place_px))
                    doubts.see(sample, observation)
                    others_seen = own.others_seen
                    if labeller and not is_left_out(sample):
                        labels += labeller.push(own.observation if sampler.eyes_seen else None, bool(sample.blink))
    for note in (*source.faults, *doubts.notes(others_seen)):
        warnings.warn(f"{video}: {note}", stacklevel=2)
    samples, screen = pd.DataFrame(rows, columns=Sample._fields), calibration.screen if calibration else None
    if not events:
        return samples
    measured = samples[[not is_left_out(sample) for sample in rows]].reset_index(drop=True)
    labels += labeller.flush() if labeller else label_samples(measured, detector, screen)
    return samples, event_table(measured, labels, screen)
