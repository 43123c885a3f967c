"""Track a video file at full speed."""

import warnings
from contextlib import closing
from pathlib import Path

import pandas as pd

from rtgaze.calibration.calibration import Calibration
from rtgaze.capture.decode import ImageMaker
from rtgaze.capture.video_file import VideoFile
from rtgaze.core.sample import Sample
from rtgaze.core.settings import BlinkSignal, FaceChoice
from rtgaze.gaze.sampler import GazeMap, Sampler
from rtgaze.vision.estimator import Estimator


def track(
    video: Path | str,
    calibration: Calibration | Path | str | None = None,
    *,
    face: FaceChoice = "largest",
    blinks: BlinkSignal = "network",
) -> pd.DataFrame:
    """One row per frame, with the columns of `samples.csv`; `time` counts from the first frame.

    Like the live tracker, it uses no future frames. It warns of a file that is cut short or damaged.
    """
    gaze_map = GazeMap(Calibration.load(calibration) if isinstance(calibration, str | Path) else calibration)
    estimator, sampler = Estimator(face), Sampler(blinks)
    with closing(VideoFile(Path(video), paced=False)) as source:
        to_image, samples = ImageMaker(source.info), []
        for number, time_s, _, picture, blank in source.frames():
            observation = None if blank else estimator.observe(to_image(picture), time_s)
            samples.append(sampler.sample(number, time_s, observation, gaze_map))
    for fault in source.faults:
        warnings.warn(f"{video}: {fault} Use a whole copy if there is one.", stacklevel=2)
    return pd.DataFrame(samples, columns=Sample._fields)
