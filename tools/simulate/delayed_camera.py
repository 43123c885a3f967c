"""Simulated cameras with a known delay, which film a flashing screen."""

import random
from itertools import count
from typing import NamedTuple

import numpy as np

from rtgaze.core.screen import Screen
from rtgaze.procedures.flash import flash
from rtgaze.procedures.scene import Flip, play
from rtgaze.procedures.stage import Stage

REFRESH_HZ = 60
TICK_S = 0.00025


class Simulated(NamedTuple):
    fps: float = 29.8
    exposure_ms: float = 16
    screen: float = 0.5  # a white screen's light, as a share of the room's
    noise: float = 0.3  # grey levels
    flicker: float = 0.0  # the lamp's depth, at 100 Hz
    adapting: float = 0.0  # the share of its error that automatic exposure takes off in each frame
    jitter_ms: float = 0.0  # the SD of the time stamps
    lost: float = 0.0  # the share of frames
    drift_ms: float = 0.0  # the delay's growth from start to end


CAMERAS = {
    "30 Hz, 16 ms exposure": Simulated(),
    "30 Hz, 33 ms": Simulated(exposure_ms=33),
    "30 Hz, 2 ms": Simulated(exposure_ms=2),
    "15 Hz, 60 ms": Simulated(fps=14.9, exposure_ms=60),
    "60 Hz, 8 ms": Simulated(fps=59.5, exposure_ms=8),
    "In step with the display, 2 ms": Simulated(fps=30, exposure_ms=2),
    "Automatic exposure": Simulated(adapting=0.25),
    "Automatic exposure, clipping": Simulated(adapting=0.25, screen=20),
    "Dim and noisy": Simulated(screen=0.1, noise=1),
    "Mains flicker": Simulated(flicker=0.2, exposure_ms=8),
    "Uneven stamps, lost frames": Simulated(jitter_ms=4, lost=0.05),
}


def film(camera: Simulated, delay_ms: float, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The frames' time stamps and grey levels, and the flips."""
    rng, refreshes = np.random.default_rng(seed), count(2 * REFRESH_HZ)
    procedure = flash(Stage(Screen(1920, 1080)), random.Random(seed))
    flips_s = np.array(play(procedure, lambda _: Flip(next(refreshes) / REFRESH_HZ, ("space",)), lambda *_: None))
    ticks_s = np.arange(0, flips_s[-1] + 2, TICK_S)
    light = 1 + camera.flicker * np.sin(2 * np.pi * 100 * ticks_s)
    light += camera.screen * (np.searchsorted(flips_s, ticks_s) % 2)
    middles_s = np.arange(0.1 + rng.random() / camera.fps, ticks_s[-1] - 0.1, 1 / camera.fps)
    opened, shut = (
        np.interp(middles_s + side * camera.exposure_ms / 2000, ticks_s, TICK_S * light.cumsum()) for side in (-1, 1)
    )
    exposed = 0.2 * (shut - opened) / (camera.exposure_ms / 1000)
    gain, levels = 1.0, [0.2, 0.2]
    for amount in exposed:
        gain *= (0.2 / levels[-2]) ** camera.adapting  # it acts on the frame before last
        levels.append(min(gain * amount, 1))
    grey = 255 * np.array(levels[2:]) ** (1 / 2.2) + rng.normal(0, camera.noise, len(exposed))
    late_ms = delay_ms + np.linspace(0, camera.drift_ms, len(grey)) + rng.normal(0, camera.jitter_ms, len(grey))
    kept = rng.random(len(grey)) >= camera.lost
    return np.sort(middles_s + late_ms / 1000)[kept], grey[kept], flips_s
