"""What it costs in gaze when a camera's frames have to be encoded: `python -m benchmarks.encoding`.

Each real still is held for a few frames, which the recorder's own encoder stores. The stills are then
scored as they were, and as they came back.
"""

import tempfile
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import av
import cv2
import numpy as np
import pandas as pd

from rtgaze.capture.decode import ImageMaker
from rtgaze.capture.source import Frame
from rtgaze.recording.video import VideoWriter
from tools.score.contenders import Rtgaze
from tools.score.protocols import (
    PROTOCOLS,
    STILLS,
    by_person,
    observe_images,
    observe_stills,
    read_labels,
    still_errors,
)

HELD = 2  # the second is predicted from the first, as most frames of a recording are


def through_encoder(files: pd.Series, path: Path) -> list[np.ndarray]:
    camera: Any = SimpleNamespace(
        keepable=False,
        info=SimpleNamespace(fps=30),
        stream=SimpleNamespace(codec_context=SimpleNamespace(width=640, height=480)),
    )
    writer = VideoWriter(path, camera)
    for number, file in enumerate(files.repeat(HELD)):
        picture = av.VideoFrame.from_ndarray(cv2.imread(str(STILLS / file)), format="bgr24")
        writer.write_frame(Frame(number, number / 30, round(Fraction(1000 * number, 30)), picture))
    writer.close()
    to_image = ImageMaker()
    with av.open(str(path)) as video:
        return [to_image(picture) for n, picture in enumerate(video.decode(video=0)) if n % HELD == HELD - 1]


def main() -> None:
    labels, tracker = read_labels(), Rtgaze(stills=True)
    with tempfile.TemporaryDirectory() as scratch:
        encoded = observe_images(tracker, through_encoder(labels["file"], Path(scratch) / "video.mkv"))
    kept = observe_stills(tracker, labels)
    errors = {
        name: {p: by_person(labels, still_errors(tracker, labels, seen, p))["all"] for p in PROTOCOLS}
        for name, seen in (("kept", kept), ("encoded", encoded))
    }
    print("Error in % of screen width:", pd.DataFrame(errors).round(2), sep="\n")
    moved_deg = [np.hypot(*np.subtract(a.gaze_deg, b.gaze_deg)) for a, b in zip(kept, encoded, strict=True) if a and b]
    print(f"One frame's uncalibrated gaze moved by a median of {np.median(moved_deg):.2f}°.")


if __name__ == "__main__":
    main()
