"""Track a video file at full speed, without making a recording."""

import warnings
from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd

from rtgaze.calibration.calibration import Calibration
from rtgaze.capture.decode import ImageMaker
from rtgaze.capture.video_file import VideoFile
from rtgaze.core.errors import require_choice
from rtgaze.core.sample import Sample
from rtgaze.core.settings import OWN, BlinkSignal, Detector, Device, FaceChoice, Settings
from rtgaze.events.detectors import ON_IMAGES
from rtgaze.events.labeller import Labeller
from rtgaze.gaze.sampler import GazeMap, Sampler, is_left_out
from rtgaze.offline.outputs import Doubts, event_table, label_samples
from rtgaze.vision.background import BackgroundWatcher
from rtgaze.vision.estimator import observe_face
from rtgaze.vision.follow import FaceFollower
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
    networks, follower, gaze_map = (
        load_model(str(model), device),
        FaceFollower(face),
        GazeMap(calibration and calibration.current),
    )
    sampler = Sampler(networks.settled(Settings(face, blinks)).blinks)
    # A detector that reads images labels them on the way, as they would not all fit in memory.
    labeller = Labeller(ON_IMAGES[detector]) if events and detector in ON_IMAGES else None
    rows, labels, doubts = [], [], Doubts()
    with closing(VideoFile(Path(video), paced=False)) as source:
        to_image, background = ImageMaker(source.info), BackgroundWatcher()
        for frame in source.frames():
            image = to_image(frame.picture)
            found = None if frame.blank else follower.follow(image, frame.time)
            found = background.see(image, found, frame.time)
            own = observe_face(image, found, frame.time, networks.eyes)
            (observation,) = networks.read([(image, found, own)])
            rows.append(sample := sampler.sample(frame.number, frame.time, observation, gaze_map))
            doubts.see(sample, observation)
            if labeller and not is_left_out(sample):
                labels += labeller.push(own if sampler.eyes_seen else None, bool(sample.blink))
    for note in (*source.faults, *doubts.notes(follower.others_seen)):
        warnings.warn(f"{video}: {note}", stacklevel=2)
    samples, screen = pd.DataFrame(rows, columns=Sample._fields), calibration.screen if calibration else None
    if not events:
        return samples
    measured = samples[[not is_left_out(sample) for sample in rows]].reset_index(drop=True)
    labels += labeller.flush() if labeller else label_samples(measured, detector, screen)
    return samples, event_table(measured, labels, screen)
