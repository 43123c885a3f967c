"""The error of `rtgaze doctor --flash` on simulated cameras: `python -m benchmarks.camera_delay`.

The real procedure flips a 60 Hz display. A camera integrates its light and a lamp's, and applies gain, gamma,
clipping and noise. The true delay runs from the middle of an exposure to its time stamp.
"""

from contextlib import suppress

import numpy as np

from rtgaze.capture.delays import estimate_delay
from rtgaze.core.errors import RtgazeError
from tools.simulate.delayed_camera import CAMERAS, film

RUNS = 200


def main() -> None:
    print("| Camera | Bias, ms | RMS error, ms | Stated uncertainty, ms | Within it | Refused |")
    for name, camera in CAMERAS.items():
        rows = []
        for seed, true_ms in enumerate(np.linspace(20, 280, RUNS)):
            with suppress(RtgazeError):
                delay_ms, uncertainty_ms = estimate_delay(*film(camera, true_ms, seed))
                rows.append((delay_ms - true_ms, uncertainty_ms))
        errors_ms, stated_ms = np.reshape(rows, (-1, 2)).T
        print(
            f"| {name} | {errors_ms.mean():.1f} | {np.sqrt(np.mean(errors_ms**2)):.1f} | {np.median(stated_ms):.1f} | "
            f"{np.mean(np.abs(errors_ms) <= stated_ms):.0%} | {1 - len(rows) / RUNS:.0%} |"
        )


if __name__ == "__main__":
    main()
