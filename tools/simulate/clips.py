"""Short videos of the demo's rendered participant, and ways to run the command on them."""

import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import av
import numpy as np
import pandas as pd
import pylsl

import rtgaze
from rtgaze.demo import VIDEO
from rtgaze.live.outlets import source_id_of
from rtgaze.offline import process as offline
from rtgaze.offline.results import Processing
from rtgaze.recording.folder import RecordingFolder

DEMO = Path(rtgaze.__file__).parent / "demo"
SCREEN = rtgaze.Screen(1920, 1080, 53, 30, 60)
SCREEN_OPTIONS = ["--screen", "1920x1080", "--screen-cm", "53x30", "--distance-cm", "60"]
RTGAZE = [sys.executable, "-m", "rtgaze"]


@cache
def demo_images(step: int = 3, frames: int | None = None) -> list[np.ndarray]:
    """Every third frame, so that at 30 Hz the session passes three times as fast."""
    with av.open(str(DEMO / "participant.mp4")) as container:
        return [f.to_ndarray(format="bgr24") for f in islice(container.decode(video=0), 0, frames, step)]


def demo_targets() -> pd.DataFrame:
    table = pd.read_csv(DEMO / "targets.csv")
    return table.assign(start=table["start"] / 3, stop=table["stop"] / 3)


def write_video(
    path: Path,
    images: Sequence[np.ndarray],
    codec: str = "libx264",
    pix_fmt: str = "yuv420p",
    times_ms: Sequence[int] | None = None,
    container_format: str | None = None,
    **options: str,
) -> Path:
    with av.open(str(path), "w", format=container_format) as container:
        defaults = {"crf": "18", "preset": "ultrafast"} if codec == "libx264" else {"b": "8M"}
        stream: Any = container.add_stream(codec, 30, defaults | options)
        stream.codec_context.height, stream.codec_context.width = images[0].shape[:2]
        stream.codec_context.pix_fmt = pix_fmt
        if times_ms is not None:
            stream.codec_context.time_base = Fraction(1, 1000)
        for number, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(image, format="bgr24")
            if times_ms is not None:
                frame.pts, frame.time_base = times_ms[number], Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def process(recording: RecordingFolder, **request: Any) -> Processing:
    """The first model's `Processing`."""
    return offline.process_recording(recording, offline.Request(**request))[0].processing


def run(*arguments: object, **options: Any) -> subprocess.CompletedProcess[str]:
    return subprocess.run([*RTGAZE, *map(str, arguments)], capture_output=True, text=True, timeout=120, **options)


def start(*arguments: object, **options: Any) -> subprocess.Popen[str]:
    pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*RTGAZE, *map(str, arguments)], **pipes, **options)


def open_inlet(source: Path, suffix: str = "") -> pylsl.StreamInlet:
    """By its source, since other trackers may be running on this machine."""
    (info,) = pylsl.resolve_byprop("source_id", source_id_of(str(source.resolve())) + suffix, timeout=30)
    inlet = pylsl.StreamInlet(info)
    inlet.open_stream(10)
    inlet.info(10)  # or pull_chunk asks for it, and waits for ever once the outlet has gone
    return inlet


def wait_until(condition: Callable[[], object], timeout_s: float = 30) -> None:
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def rows_in(path: Path) -> int:
    return path.read_bytes().count(b"\n") - 1 if path.exists() else 0


def write_looped(path: Path, minutes: float) -> int:
    """Returns its number of frames."""
    with av.open(str(VIDEO)) as demo, av.open(str(path), "w") as container:
        source = demo.streams.video[0]
        stream, frames = container.add_stream_from_template(source), source.frames
        packets = [(bytes(p), p.pts, p.dts, p.is_keyframe) for p in demo.demux(source) if p.size]
        loops = max(round(minutes * 60 * 30 / frames), 1)
        for loop in range(loops):
            shift = round(loop * frames / 30 / float(source.time_base or 1))
            for data, pts, dts, keyframe in packets:
                packet = av.Packet(data)
                packet.stream, packet.time_base, packet.is_keyframe = stream, source.time_base, keyframe  # type: ignore[assignment]
                packet.pts, packet.dts = (pts or 0) + shift, (dts or 0) + shift
                container.mux(packet)
    return loops * frames
