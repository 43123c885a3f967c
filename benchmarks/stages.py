"""The time that each stage takes for one frame, by the frame's size: `python -m benchmarks.stages`."""

import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import av
import cv2
import numpy as np
import pandas as pd

from benchmarks.footage import real_clips
from rtgaze.capture.decode import ImageMaker
from rtgaze.vision.mesh import detect_faces
from tools.score.contenders import Rtgaze
from tools.score.protocols import observe_stills, read_labels

SIZES_PX = ((320, 240), (640, 480), (1280, 720), (1920, 1080))


def time_stages(size_px: tuple[int, int]) -> pd.Series:
    """Median, mean and 99th percentile in ms, on real moving video that was scaled to this size."""
    spent_ms: dict[str, list[float]] = defaultdict(list)

    def timed(stage: str, step: Callable[..., Any], *arguments: Any) -> Any:
        started_s = time.perf_counter()
        result = step(*arguments)
        spent_ms[stage].append(1000 * (time.perf_counter() - started_s))
        return result

    tracker, labels = Rtgaze(stills=False), read_labels().head(16)
    tracker.fit(observe_stills(tracker, labels, size_px), labels[["x", "y"]].to_numpy(float), (1536, 864))
    decoder, to_image = av.CodecContext.create("mjpeg", "r"), ImageMaker()
    for number, images in enumerate(real_clips(size_px)):
        tracker.forget()
        for frame, source in enumerate(images):
            time_s, packet = 100 * number + frame / 30, av.Packet(cv2.imencode(".jpg", source)[1].tobytes())
            image = timed("decode JPEG", lambda packet: to_image(decoder.decode(packet)[0]), packet)
            face = timed("follow the face", tracker.follow, image, time_s)
            observation = timed("eyes and head", tracker.read, image, face, time_s)
            sample = timed("blinks, calibration, filter", tracker.sample, observation, time_s)
            timed("events", tracker.events, sample, observation)
            if frame % 5 == 0:
                timed("detector, while the face is lost", detect_faces, image)
    return pd.Series(
        {
            name: f"{np.median(ms):.2f} / {np.mean(ms):.2f} / {np.percentile(ms, 99):.2f}"
            for name, ms in spent_ms.items()
        }
    )


def main() -> None:
    cv2.setNumThreads(1)
    print("Milliseconds, median / mean / 99th percentile:")
    print(pd.DataFrame({"{}x{}".format(*size_px): time_stages(size_px) for size_px in SIZES_PX}).to_string())


if __name__ == "__main__":
    main()
