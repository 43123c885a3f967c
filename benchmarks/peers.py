"""Speed beside EyeTrax and GazeFollower, in one run: `python -m benchmarks.peers speed|footage`.

Make the peers' environment first, with `python -m tools.score.peer_env`.
"""

import argparse
import json
import subprocess
import sys
import time
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.footage import FOOTAGE, USUAL
from tools.score import peer_env
from tools.score.contenders import CONTENDERS
from tools.score.protocols import observe_stills, read_labels

ROUNDS = 3  # taken in turn, so that a busy spell of the machine hits all alike
WARM_UP = 10


def speed(name: str, footage: str = USUAL) -> dict[str, float]:
    """From a decoded image to calibrated gaze."""
    tracker, (size_px, rate_hz, films) = CONTENDERS[name](stills=False), FOOTAGE[footage]
    labels = read_labels().head(16)
    tracker.fit(observe_stills(tracker, labels, size_px), labels[["x", "y"]].to_numpy(float), (1536, 864))
    spent_s = []
    for number, images in enumerate(films(size_px), 1):
        tracker.forget()
        spent_s += [_timed(tracker, image, 100 * number + k / rate_hz) for k, image in enumerate(images)][WARM_UP:]
    wall_ms, processor_ms = 1000 * np.array(spent_s).T
    return {
        "median ms": np.median(wall_ms),
        "mean ms": wall_ms.mean(),
        "99th ms": np.percentile(wall_ms, 99),
        "processor ms": processor_ms.mean(),
    }


def _timed(tracker: Any, image: np.ndarray, time_s: float) -> tuple[float, float]:
    wall_s, processor_s = time.perf_counter(), time.process_time()
    if (observation := tracker.observe(image, time_s)) is not None:
        tracker.finish(observation, time_s)
    return time.perf_counter() - wall_s, time.process_time() - processor_s


def in_own_process(measure: str, name: str, footage: str = USUAL) -> dict[str, float]:
    python = sys.executable if name == "rtgaze" else str(peer_env.PYTHON)
    command = [python, "-m", "benchmarks.peers", measure, "--only", name, "--footage", footage]
    done = subprocess.run(command, cwd=peer_env.ROOT, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{name} failed:\n{done.stderr[-2000:]}")
    return json.loads(next(line for line in done.stdout.splitlines() if line.startswith("{")))


def compare(measure: str, names: list[str], footage: str = USUAL) -> None:
    table = pd.DataFrame([in_own_process(measure, name, footage) for name in names], names)
    table = table.groupby(level=0, sort=False).median()
    ratios = (table.loc["rtgaze"] / table.drop("rtgaze")).rename("rtgaze over {}".format)
    print(pd.concat([table, ratios]).round(3), end="\n\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["speed", "footage"])
    parser.add_argument("--only", choices=list(CONTENDERS), help="measure one tracker, in this environment")
    parser.add_argument("--footage", choices=list(FOOTAGE), default=USUAL)
    arguments = parser.parse_args()
    measure, name = arguments.measure, arguments.only
    if name:
        print(json.dumps(speed(name, arguments.footage)))
    elif measure == "footage":
        for footage in list(FOOTAGE)[1:]:
            print(footage)
            compare("speed", ["rtgaze", "EyeTrax"], footage)
    else:
        compare(measure, list(CONTENDERS) * ROUNDS, arguments.footage)


if __name__ == "__main__":
    main()
