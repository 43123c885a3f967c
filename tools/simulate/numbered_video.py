"""Recordings whose every frame shows its own number, to check that the right frame is found."""

from collections.abc import Collection, Iterable
from pathlib import Path

import av
import numpy as np
import pandas as pd

from rtgaze.capture.decode import MILLISECOND
from rtgaze.demo.study import write_tables
from rtgaze.recording import layout
from rtgaze.recording.folder import RecordingFolder
from rtgaze.recording.layout import FrameRow, Labels, MarkerRow
from rtgaze.recording.video import MATROSKA
from tools.simulate.table_recording import SCREEN, noisy_samples

BITS = 8
WIDTH_PX, HEIGHT_PX = 128, 96
CODECS = {
    "mjpeg": ("yuvj420p", {}),
    "libx264": ("yuv420p", {"x264-params": "keyint=25:bframes=3:b-adapt=0:scenecut=0"}),
}


def write_numbered_recording(
    folder: Path,
    codec: str,
    seconds: int,
    dropped: Collection[int] = (),
    never_came: Collection[int] = (),
    markers: Iterable[tuple[float, str]] = (),
    labels: Labels = Labels(),
) -> list[int]:
    """Write a recording at 30 Hz, and return the frames that have a sample.

    Args:
        folder: Where to write it.
        codec: One of `CODECS`. H.264 has B-frames, so its packets are not in the order of its frames.
        seconds: Its length, of which the first 256 frames can be told apart.
        dropped: The frames that are stored, but have no sample.
        never_came: The thirtieths of a second in which the camera gave no frame.
        markers: Times and texts.
        labels: Whose it is.
    """
    time_s = np.delete(np.arange(30 * seconds), list(never_came)) / 30
    frames = [FrameRow(frame, each, round(1000 * each)) for frame, each in enumerate(time_s)]
    samples = noisy_samples(pd.DataFrame({"time": time_s, "x": 960.0, "y": 540.0}), 5).drop(list(dropped))
    rows = pd.DataFrame([(time, "experiment", text) for time, text in markers], columns=MarkerRow._fields)
    write_tables(
        folder, {layout.SAMPLES: samples, layout.FRAMES: pd.DataFrame(frames), layout.MARKERS: rows}, labels, SCREEN
    )
    RecordingFolder(folder).manifest.model_copy(update={"video": "kept"}).save(folder)
    pixels, options = CODECS[codec]
    with av.open(str(folder / layout.VIDEO), "w", container_options=MATROSKA) as container:
        stream = container.add_stream(codec, 30, options, width=WIDTH_PX, height=HEIGHT_PX, pix_fmt=pixels)
        assert isinstance(stream, av.VideoStream)
        stream.time_base = stream.codec_context.time_base = MILLISECOND
        for row in frames:
            stripes = np.repeat(255 * (row.frame >> np.arange(BITS) & 1), WIDTH_PX // BITS).astype(np.uint8)
            picture = av.VideoFrame.from_ndarray(np.tile(stripes, (HEIGHT_PX, 1)), format="gray")
            picture.pts, picture.time_base = row.pts_ms, MILLISECOND
            container.mux(stream.encode(picture))
        container.mux(stream.encode(None))
    return samples["frame"].tolist()


def number_in(row: np.ndarray) -> int:
    """Return the number that one row of a frame's grey levels shows."""
    return sum(int(stripe.mean() > 127) << bit for bit, stripe in enumerate(np.array_split(row, BITS)))
