"""`rtgaze process` beside EyeTrax, on two cores, and on a long video: `python -m benchmarks.study`. Needs Linux.

The video is the demo's participant, looped, as 640×480 H.264. Start-up is included, and EyeTrax decodes with OpenCV.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rtgaze.demo import TARGETS
from tools.score import peer_env
from tools.simulate.clips import write_looped

SCREEN_OPTIONS = ["--screen", "1920x1080", "--screen-cm", "53x30", "--distance-cm", "60"]
RTGAZE = [sys.executable, "-m", "rtgaze"]
EYETRAX = """
import sys, cv2, numpy
from tools.score.contenders import EyeTrax
tracker, video, seen, frame = EyeTrax(stills=False), cv2.VideoCapture(sys.argv[1]), [], 0
while (image := video.read()[1]) is not None:
    observation, frame = tracker.observe(image, frame / 30), frame + 1
    if observation is not None and len(seen) < 30:
        seen.append(observation)
        if len(seen) == 30:
            tracker.fit(seen, numpy.arange(60.0).reshape(30, 2), (1920, 1080))
    elif observation is not None:
        tracker.finish(observation, frame / 30)
"""


def cost(command: list[object], cores: int = 1) -> tuple[float, float]:
    """Seconds, and the peak memory in MB."""
    allowed = ",".join(map(str, sorted(os.sched_getaffinity(0))[-cores:]))
    started = time.perf_counter()
    run = subprocess.Popen(["taskset", "-c", allowed, *map(str, command)], cwd=peer_env.ROOT, stdout=subprocess.DEVNULL)
    _, run.returncode, usage = os.wait4(run.pid, 0)
    assert run.returncode == 0
    return time.perf_counter() - started, usage.ru_maxrss / 1000


def imported(folder: Path, minutes: float) -> int:
    frames = write_looped(folder.with_suffix(".mp4"), minutes)
    cost([*RTGAZE, "import", folder.with_suffix(".mp4"), folder, "--targets", TARGETS, *SCREEN_OPTIONS, "--no-process"])
    return frames


def speed(scratch: Path) -> None:
    frames = imported(first := scratch / "study" / "1", 3)
    ours_s, _ = cost([*RTGAZE, "process", first])
    theirs_s, _ = cost([peer_env.PYTHON, "-c", EYETRAX, first.with_suffix(".mp4")])
    print(f"Frames a second: {frames / ours_s:.0f}, EyeTrax {frames / theirs_s:.0f}: {theirs_s / ours_s:.2f} times.")
    two_cores_s, _ = cost([*RTGAZE, "process", first, "--force"], cores=2)
    print(f"One recording on two cores: {ours_s / two_cores_s:.2f} times as fast as on one.")
    again_s, _ = cost([*RTGAZE, "process", first, "--mapping", "polynomial"])
    print(f"Another mapping took {again_s / ours_s:.2f} of that time.")
    shutil.copytree(first, first.with_name("2"))
    one_s, two_s = (cost([*RTGAZE, "process", first.parent, "--force"], cores)[0] for cores in (1, 2))
    print(f"Two recordings on two cores: {one_s / two_s:.2f} times as fast as on one.")


def memory(scratch: Path) -> None:
    for minutes in (5, 50):
        imported(folder := scratch / str(minutes), minutes)
        print(
            "{} minutes: {:.0f} s, {:.0f} MB at the peak.".format(minutes, *cost([*RTGAZE, "process", folder])),
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["speed", "memory"])
    with tempfile.TemporaryDirectory() as scratch:
        (Path(scratch) / "study").mkdir()
        {"speed": speed, "memory": memory}[parser.parse_args().measure](Path(scratch))


if __name__ == "__main__":
    main()
