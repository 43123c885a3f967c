"""Film the synthetic participant that `rtgaze demo` plays: `python -m tools.simulate.demo_video [FOLDER]`."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from rtgaze.demo import SCREEN
from tools.simulate import script
from tools.simulate.film import Film

SEED = 64  # A test identity outside the benchmark's cohort, chosen for looks and not for accuracy.
FOCAL_PX = 750
VALIDATION_PX = np.array([(420, 300), (1480, 790), (960, 250), (440, 810), (1510, 320), (980, 760)])
BLINKS_S = (2.9, 8.4, 14.6, 19.3, 23.9)
# The video ships in the wheel, so it has to stay under 3 MB.
CRF = 22


def demo_script() -> list[script.Cue]:
    """26 s: twelve calibration points, head movement on one dot, and six new points."""
    points_px = np.random.default_rng(SEED).permutation(script.grid(SCREEN, 4, 3, margin=0.08))
    cues = script.dots(points_px, 1.1, "calibration")
    cues += script.head_exercise(SCREEN)
    cues += script.dots(VALIDATION_PX, 1.5, "validation")
    blinks = {round(time_s * script.RATE_HZ) for time_s in BLINKS_S}
    return [replace(cue, blink=frame in blinks) for frame, cue in enumerate(cues)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path(__file__).parents[2] / "rtgaze" / "demo")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    video, targets, truth = (folder / name for name in ("participant.mp4", "targets.csv", "truth.csv"))
    film = Film(SEED, SCREEN, focal_px=FOCAL_PX)
    film.participant.lids.blinks_per_minute = 0  # The script's are enough for so short a film.
    film.save(demo_script(), video, targets, truth, CRF, preset="slow")
    print(f"{video}: {video.stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    main()
