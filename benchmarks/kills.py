"""What SIGKILL costs a recording: `python -m benchmarks.kills [N]`.

`rtgaze record` reads a named pipe, as MJPEG that is kept and as raw frames that are encoded, and is killed at a seeded
random moment. The loss runs from the last frame that the recording holds, or else the folder's making, to the kill.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from pylsl import local_clock

from rtgaze.offline.process import Request, output_folder, process_recording
from rtgaze.recording import layout
from rtgaze.recording.folder import RecordingFolder
from tools.simulate.clips import SCREEN, wait_until
from tools.simulate.posed_camera import PosedCamera, save_calibration

LONGEST_S = 2.5  # from the folder's making; more than the encoder's interval between keyframes
GOAL_S = 1.0


def kill(camera: PosedCamera, out: Path, calibration: Path, after_s: float) -> tuple[float, float]:
    """When the folder appeared, and when the run was killed."""
    options = ["--source", str(camera.path), "--setup", "none", "--calibration", str(calibration)]
    with subprocess.Popen(
        [sys.executable, "-m", "rtgaze", "record", str(out), *options], stdout=subprocess.DEVNULL
    ) as run:
        while not out.exists():
            if run.poll() is not None:
                sys.exit("The tracker did not start.")
            time.sleep(0.001)
        made = local_clock()
        time.sleep(after_s)
        run.kill()
        killed = local_clock()
    wait_until(lambda: not camera.in_use.is_set())
    return made, killed


def losses_s(recording: RecordingFolder, made: float, killed: float) -> tuple[float, float]:
    """Of video and of samples. The replay must give the live samples, as far as both go."""
    process_recording(recording, Request(replay=True))
    live = recording.samples()
    again = recording.samples(str(output_folder(recording).relative_to(recording.folder) / layout.SAMPLES))
    last_picture = max((row.time for row, _ in recording.pictures()), default=made)
    both = min(len(live), (again["time"] <= last_picture).sum())
    if not live.head(both).equals(again.head(both)):
        sys.exit(f"The replay of {recording.folder.name} differs from its live samples.")
    process_recording(recording)
    return killed - last_picture, killed - max(live["time"], default=made)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kills", type=int, nargs="?", default=100)
    chance, empty = random.Random(0), 0
    losses: dict[str, list[tuple[float, float]]] = {"kept": [], "encoded": []}
    with tempfile.TemporaryDirectory() as name, PosedCamera(Path(name, "camera")) as camera:
        calibration = save_calibration(Path(name, "calibration.npz"), SCREEN)
        for number in range(parser.parse_args().kills):
            camera.raw, out = bool(number % 2), Path(name, f"run-{number}")
            # Squared, so that many fall into the start-up.
            made, killed = kill(camera, out, calibration, LONGEST_S * chance.random() ** 2)
            if (out / layout.MANIFEST).exists() and not RecordingFolder(out).ended_at_once():
                recording = RecordingFolder(out)
                losses[recording.manifest.video].append(losses_s(recording, made, killed))
            elif killed - made > GOAL_S:
                sys.exit(f"{out.name} holds no frame.")
            else:
                empty += 1
    for video, rows in losses.items():
        video_s, samples_s = map(max, zip(*rows or [(0, 0)], strict=True))
        print(f"{video}: {len(rows)} recordings; worst loss {video_s:.2f} s of video, {samples_s:.2f} s of samples")
    print(f"Killed before a frame was stored: {empty}")
    if any(max(row) > GOAL_S for rows in losses.values() for row in rows):
        sys.exit(f"That is more than {GOAL_S:g} s.")


if __name__ == "__main__":
    main()
