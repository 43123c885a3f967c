"""The live tracker, as a lab runs it: `python -m benchmarks.live [--minutes 1] [--size 1280x720] [--fps 30]`.

`rtgaze record` plays the demo's participant, looped, as MJPEG, and calibrates on the way. This process is the inlet.
The camera's own delay is no part of the latency. EyeTrax is timed afterwards.
"""

import argparse
import subprocess
import sys
import tempfile
from fractions import Fraction
from itertools import chain, cycle, islice
from pathlib import Path

import av
import cv2
import numpy as np
import psutil
import pylsl

from benchmarks.footage import fitted, images_of, noisy
from benchmarks.peers import in_own_process
from rtgaze.core.screen import size_px
from rtgaze.demo import TARGETS, VIDEO
from rtgaze.live.lsl_scope import configure_lsl
from rtgaze.live.outlets import source_id_of
from rtgaze.recording.folder import RecordingFolder

SCREEN = ["--screen", "1920x1080", "--screen-cm", "53x30", "--distance-cm", "60"]
DEMO_HZ = 30
NOISE = 3  # grey levels. The demo's codec has smoothed away what a sensor adds, and noise is most of a JPEG's bytes.


def write_mjpeg(path: Path, frames: int, size: tuple[int, int] = (640, 480), rate_hz: int = DEMO_HZ) -> None:
    """The demo at its own speed, forwards and backwards."""
    images, quality = images_of(VIDEO, (640, 480)), [cv2.IMWRITE_JPEG_QUALITY, 85]
    shown = (images[number * DEMO_HZ // rate_hz] for number in range(len(images) * rate_hz // DEMO_HZ))
    jpegs = [cv2.imencode(".jpg", noisy(fitted(image, size), NOISE), quality)[1].tobytes() for image in shown]
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mjpeg", rate_hz, width=size[0], height=size[1], pix_fmt="yuvj420p")
        for number, jpeg in enumerate(islice(cycle(chain(jpegs, reversed(jpegs))), frames)):
            packet = av.Packet(jpeg)
            packet.stream, packet.time_base, packet.pts, packet.dts = stream, Fraction(1, rate_hz), number, number
            container.mux(packet)


def listen(video: Path, run: psutil.Popen, rate_hz: int) -> tuple[list[float], list[float], float]:
    """Each sample's age on arrival in ms, the tracker's memory each second in MB, and its share of a core."""
    (info,) = pylsl.resolve_byprop("source_id", source_id_of(str(video.resolve())), timeout=60)
    inlet = pylsl.StreamInlet(info)
    ages_ms: list[float] = []
    memory_mb, load = [], []
    while run.poll() is None:
        values, captured_s = inlet.pull_sample(timeout=0.5)
        if values is not None:
            ages_ms.append(1000 * (pylsl.local_clock() - captured_s))
            if len(ages_ms) % rate_hz == rate_hz // 2:
                memory_mb.append(run.memory_info().rss / 1e6)
                load.append(run.cpu_percent())
    return ages_ms, memory_mb, float(np.median(load))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=1)
    parser.add_argument("--size", default="1280x720")
    parser.add_argument("--fps", type=int, default=DEMO_HZ)
    arguments = parser.parse_args()
    frames = round(arguments.minutes * 60 * arguments.fps)
    configure_lsl(network=False)
    with tempfile.TemporaryDirectory() as scratch:
        video, out = Path(scratch) / "camera.mkv", Path(scratch) / "out"
        write_mjpeg(video, frames, size_px(arguments.size, "--size"), arguments.fps)
        command = ["record", out, "--source", video, "--targets", TARGETS, *SCREEN]
        with psutil.Popen([sys.executable, "-m", "rtgaze", *map(str, command)], stdout=subprocess.DEVNULL) as run:
            ages_ms, memory_mb, load = listen(video, run, arguments.fps)
        recording = RecordingFolder(out)
        table, calibrated = recording.frames(), recording.samples()["x"].notna().sum()
        sizes_mb = [sum(file.stat().st_size for file in out.rglob(name)) / 1e6 for name in ("*.*", "*.mkv")]
    print(f"{len(table)} of {frames} frames stored, {(table['used'] == 0).sum()} dropped, {calibrated} calibrated.")
    print("On disk: {:.0f} MB, of which {:.0f} MB are video.".format(*sizes_mb))
    print(f"The inlet received {len(ages_ms)} samples. The tracker used {load:.0f}% of one core.")
    print("Memory in each tenth of the run, MB:", *(round(part.max()) for part in np.array_split(memory_mb, 10)))
    median_ms, late_ms, latest_ms = np.percentile(ages_ms, [50, 99, 100])
    print(f"Capture to inlet, ms: median {median_ms:.1f}, 99th percentile {late_ms:.1f}, longest {latest_ms:.0f}.")
    tenths_ms = (np.percentile(part, 99) for part in np.array_split(ages_ms, 10))
    print("That percentile in each tenth of the run:", *(f"{tenth_ms:.1f}" for tenth_ms in tenths_ms))
    theirs_ms = in_own_process("speed", "EyeTrax")["median ms"]
    print(f"That 99th percentile is {late_ms / theirs_ms:.2f} of EyeTrax's median for a frame, {theirs_ms:.1f} ms.")


if __name__ == "__main__":
    main()
