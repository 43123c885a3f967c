"""What an open monitor costs the tracker, and how soon it warns: `python -m benchmarks.monitor [--seconds 60]`.

`rtgaze record` tracks the demo's participant, as MJPEG from a file. Every five seconds, headless Chromium opens or
leaves the monitor's page, so that both conditions meet the same load. This process is the LSL inlet. Afterwards the
participant of a live camera leaves the calibrated range, and the page's warning is timed. It needs a quiet machine.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
import threading
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pylsl
from playwright.sync_api import sync_playwright

import rtgaze
from benchmarks.live import write_mjpeg
from rtgaze.live.lsl_scope import configure_lsl
from rtgaze.recording.folder import RecordingFolder
from tools.simulate import clips
from tools.simulate.posed_camera import VALIDATION, PosedCamera, add_pose, save_calibration

TURN_S = 5.0
SETTLE_S = 1.0  # loading or leaving the page belongs to neither condition
START_S = 5.0
WARNINGS = 5
# Resolves, with the wall clock, at the first painting at which the alerts do or do not hold these words.
PAINTED = """([words, held]) => new Promise(function look(resolve) {
    if (document.getElementById("alerts").textContent.includes(words) === held) resolve(Date.now() / 1000);
    else requestAnimationFrame(() => look(resolve));
})"""


def time_latency(page: Any, address: str, folder: Path, seconds: float) -> None:
    """Print the latency and the dropped frames with the page open and closed."""
    write_mjpeg(video := folder / "camera.mkv", round(30 * (seconds + START_S + 3)))
    arrivals, spans = [], []
    command = ["record", folder / "out", "--source", video, "--calibration", folder / "calibration.npz"]
    with clips.start(*command, *clips.SCREEN_OPTIONS) as run:
        inlet = clips.open_inlet(video)

        def listen() -> None:
            while run.poll() is None:
                if (captured_s := inlet.pull_sample(timeout=0.5)[1]) is not None:
                    arrivals.append((captured_s, 1000 * (pylsl.local_clock() - captured_s)))

        (listener := threading.Thread(target=listen)).start()
        time.sleep(START_S)
        start_s = pylsl.local_clock()
        for turn in range(round(seconds / TURN_S)):
            page.goto(address if turn % 2 else "about:blank")
            spans.append((turn % 2, pylsl.local_clock() + SETTLE_S, end_s := start_s + (turn + 1) * TURN_S))
            time.sleep(max(end_s - pylsl.local_clock(), 0))
            assert not turn % 2 or page.inner_text("#name") == video.name
        listener.join()
    (times_s, ages_ms), frames = np.transpose(arrivals), RecordingFolder(folder / "out").frames()
    late_ms = []
    for condition, name in enumerate(("closed", "open")):
        own_ms = np.concatenate([ages_ms[(a <= times_s) & (times_s < b)] for c, a, b in spans if c == condition])
        dropped = sum(
            (frames["time"].between(a, b) & (frames["used"] == 0)).sum() for c, a, b in spans if c == condition
        )
        late_ms.append(np.percentile(own_ms, 99))
        print(f"Page {name}: {len(own_ms)} samples, {dropped} dropped.", end=" ")
        print(f"Capture to inlet, ms: median {np.median(own_ms):.2f}, 99th percentile {late_ms[-1]:.2f}.")
    print(f"The 99th percentile changes by {late_ms[1] - late_ms[0]:+.2f} ms.", end=" ")
    print(f"Dropped in the whole run, the page's loading included: {(frames['used'] == 0).sum()}.")


def time_warning(page: Any, address: str, folder: Path) -> None:
    """Print how long after the head has left its range the page says so."""
    add_pose("aside", lambda image: np.roll(image, 80, axis=1))
    delays_s = []
    with PosedCamera(folder / "camera") as camera, rtgaze.start(camera.path, calibration=folder / "calibration.npz"):
        page.goto(address)
        for _ in range(WARNINGS):
            camera.pose = VALIDATION[4]
            page.locator("#head-state", has_text="Within").wait_for()
            page.evaluate(PAINTED, ["calibrated range", False])
            camera.pose, moved_s = "aside", time.time()
            delays_s.append(page.evaluate(PAINTED, ["calibrated range", True]) - moved_s)
    print(f"The warning of the head, s: median {np.median(delays_s):.2f}, longest of {WARNINGS} {max(delays_s):.2f}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    seconds = parser.parse_args().seconds
    configure_lsl(network=False)
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        os.environ["TMPDIR"] = tempfile.tempdir = str(folder)  # so that the monitor meets no other tracker
        save_calibration(folder / "calibration.npz", clips.SCREEN)
        monitor: subprocess.Popen = cleanup.enter_context(clips.start("monitor", "--no-browser"))
        cleanup.callback(monitor.terminate)
        assert monitor.stdout is not None
        address = monitor.stdout.readline().split()[-1]
        browser = cleanup.enter_context(sync_playwright()).chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        time_latency(page, address, folder, seconds)
        time_warning(page, address, folder)
    print(f"The machine's load average is {os.getloadavg()[0]:.1f}, on {os.cpu_count()} cores.")


if __name__ == "__main__":
    main()
