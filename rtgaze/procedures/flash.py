"""Turn the screen bright and dark at random moments, for a camera to see."""

import random

from rtgaze.procedures.scene import Procedure, Scene
from rtgaze.procedures.stage import BLACK, WHITE, Stage

FLASHES = 24
# A flash is two changes, so there are at most 1.25 a second. WCAG's limit for photosensitive people is 3.
HOLD_S = (0.4, 0.8)
REST_S = 1.0  # before and after
WARNING = (
    "The whole screen will change between black and white for half a minute, with fewer than 3 flashes a second. "
    "If you are sensitive to flashing light, look away or let someone else do this."
)
HOW = (
    "The screen must light the middle of the camera's picture. "
    "Hold white paper or a mirror a hand's length in front of the camera, and keep it still."
)


def flash(stage: Stage, rng: random.Random) -> Procedure[list[float]]:
    """Warns, and waits for Space. Returns the times of the flips, of which the first turned the screen bright."""
    notice = stage.scene(
        "flash",
        stage.text("Measuring the camera's delay", 0.2, 5),
        stage.text(WARNING, 0.42, colour=stage.bad),
        stage.text(HOW, 0.64),
        stage.text("Space starts. Escape stops at any time.", 0.88, 2.5, stage.faint(0.8)),
    )
    while "space" not in (yield notice).keys:
        pass
    yield from _hold(Scene(BLACK), REST_S)
    flips_s = []
    for colour in (WHITE, BLACK) * FLASHES:
        flips_s.append((yield from _hold(Scene(colour), rng.uniform(*HOLD_S))))
    yield from _hold(Scene(BLACK), REST_S)
    return flips_s


def _hold(scene: Scene, duration_s: float) -> Procedure[float]:
    shown_s = (yield scene).time
    while (yield scene).time < shown_s + duration_s:
        pass
    return shown_s
