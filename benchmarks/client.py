"""The client and the ioHub device, as an experiment calls them: `python -m benchmarks.client [--seconds 20]`.

A named pipe delivers rendered 640×480 MJPEG at 30 Hz, stamped on arrival, so a camera's own delay is left out.
PsychoPy draws in software on a virtual display, where a sleep stands in for the wait for a 60 Hz refresh.
"""

import argparse
import json
import os
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pylsl

import rtgaze
from tools.simulate import desk
from tools.simulate.posed_camera import PosedCamera, save_calibration
from tools.simulate.virtual_display import SIZE_PX, virtual_display

SCREEN = rtgaze.Screen(*SIZE_PX)
LATE_MS = 25  # a frame and a half


def timed_ms(call: Callable[[], object], times: int) -> list[float]:
    """With a pause before each call, as between frames: a tight loop would flatter it."""
    spent_ms = []
    for _ in range(times):
        time.sleep(0.002)
        began = time.perf_counter()
        call()
        spent_ms.append(1000 * (time.perf_counter() - began))
    return spent_ms


def client_figures(camera: Path, calibration: Path, seconds: float) -> dict[str, list[float]]:
    with rtgaze.start(camera, calibration=calibration) as tracker:
        inlet = pylsl.StreamInlet(*pylsl.resolve_byprop("source_id", tracker.source_id))
        figures = {
            "latest()": timed_ms(tracker.latest, 2000),
            "pylsl's pull_sample(0), for comparison": timed_ms(lambda: inlet.pull_sample(0), 2000),
            "mark()": timed_ms(lambda: tracker.mark("trial 1"), 1000),
            "status(), a round trip": timed_ms(tracker.status, 500),
        }
        ages_ms: dict[int, float] = {}
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            if sample := tracker.latest():
                ages_ms.setdefault(sample.frame, 1000 * (pylsl.local_clock() - sample.time))
            time.sleep(0.0005)
    return figures | {"capture to latest()": list(ages_ms.values())[1:]}


def psychopy_figures(folder: Path, camera: Path, calibration: Path, seconds: float) -> dict[str, list[float]]:
    script = Path(__file__).with_name("psychopy_frames.py")
    with virtual_display() as display, desk.running(display, folder, script, camera, calibration, seconds) as run:
        run.wait()
    return json.loads((folder / "figures.json").read_text())


def row(name: str, values_ms: Sequence[float]) -> str:
    median, high = np.percentile(values_ms, [50, 99])
    late = f"{np.mean(np.array(values_ms) > LATE_MS):.1%}" if name.startswith("frame") else ""
    return f"| {name} | {median:.3g} | {high:.3g} | {late} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=20)
    seconds = parser.parse_args().seconds
    os.environ["LSLAPICFG"] = str(desk.ROOT / "tests/lsl_api.cfg")
    with tempfile.TemporaryDirectory() as name, PosedCamera(Path(name, "camera")) as camera:
        calibration = save_calibration(Path(name, "calibration.npz"), SCREEN)
        figures = client_figures(camera.path, calibration, seconds)
        figures |= psychopy_figures(Path(name), camera.path, calibration, seconds)
    print("| | Median, ms | 99th percentile | Late frames |\n| --- | --- | --- | --- |")
    print(*(row(name, values) for name, values in figures.items()), sep="\n")
    print(f"Load average: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores.")


if __name__ == "__main__":
    main()
