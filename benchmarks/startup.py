"""How soon rtgaze is ready: `python -m benchmarks.startup`.

Each time runs from the start of a new process.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from pylsl import local_clock

from rtgaze.demo import VIDEO
from tools.simulate.clips import RTGAZE, rows_in, wait_until
from tools.simulate.posed_camera import PosedCamera

RUNS = 5


def to_exit_s(*command: str) -> float:
    began = local_clock()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return local_clock() - began


def to_first_sample_s(source: Path, camera: PosedCamera) -> float:
    """Until the sample is in the recording, which comes after LSL. No inlet connects, so a file waits its longest."""
    with tempfile.TemporaryDirectory() as name:
        samples, began = Path(name, "out", "samples.csv"), local_clock()
        command = [*RTGAZE, "record", str(samples.parent), "--source", str(source), "--setup", "none"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as run:
            wait_until(lambda: rows_in(samples))
            took_s = local_clock() - began
            run.terminate()
    wait_until(lambda: not camera.in_use.is_set())
    return took_s


def main() -> None:
    with tempfile.TemporaryDirectory() as name, PosedCamera(Path(name, "camera")) as camera:
        steps: dict[str, tuple[Callable[[], float], float]] = {
            "import rtgaze": (partial(to_exit_s, sys.executable, "-c", "import rtgaze"), 0.3),
            "rtgaze --help": (partial(to_exit_s, *RTGAZE, "--help"), 0.3),
            "first sample from a pipe": (partial(to_first_sample_s, camera.path, camera), 1.5),
            "first sample from a file": (partial(to_first_sample_s, VIDEO, camera), 1.5),
        }
        for step, (measure, goal_s) in steps.items():
            times_s = [measure() for _ in range(RUNS)]
            print(f"{step}: median {median(times_s):.2f} s, longest {max(times_s):.2f} s; the goal is {goal_s:g} s")


if __name__ == "__main__":
    main()
