"""A simulated person's blinks, winks and squints. Closure runs from 0 (open) to 1 (shut)."""

import math
from dataclasses import dataclass

import numpy as np

from tools.simulate.eye_movements import smooth_step

# A blink is labelled for as long as it closes the lids by more than this.
BLINK_CLOSURE = 0.15
DOUBLE_BLINK_CHANCE = 0.1


@dataclass(frozen=True)
class Closing:
    """The lids fall quickly, stay, and rise more slowly, fastest at first."""

    start_s: float
    close_s: float
    hold_s: float
    reopen_s: float
    depth: tuple[float, float] = (1.0, 1.0)
    tail: float = 2.0  # the larger, the longer the lids creep through the last of the way

    @property
    def stop_s(self) -> float:
        return self.start_s + self.close_s + self.hold_s + self.reopen_s

    def closure(self, time_s: float) -> float:
        to_go = min(max((self.stop_s - time_s) / self.reopen_s, 0.0), 1.0)
        return smooth_step((time_s - self.start_s) / self.close_s) * smooth_step(to_go) ** self.tail


class LidMovements:
    """Both lids over time. Pairs are the person's right eye, then the left.

    Set `blinks_per_minute` to 0 for a person who blinks only when asked.
    """

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self.blinks_per_minute = rng.uniform(8, 20)
        self._slowness = rng.uniform(0.85, 1.2)
        self._blinks: list[Closing] = []
        self._gestures: list[Closing] = []

    def blink(self, start_s: float, double: bool = False) -> None:
        """Blink at `start_s`. A double blink's second half starts as the lids are all but open."""
        for _ in range(2 if double else 1):
            close_s, hold_s, reopen_s = self._rng.uniform([0.06, 0.02, 0.2], [0.1, 0.06, 0.3]) * self._slowness
            self._blinks.append(Closing(start_s, close_s, hold_s, reopen_s))
            start_s = self._blinks[-1].stop_s + self._rng.uniform(-0.02, 0.08)

    def wink(self, start_s: float, eye: int, hold_s: float = 0.3) -> None:
        """Shut eye 0 (the person's right) or 1. The other narrows a little, as real ones do."""
        depth = ((1.0, 0.15), (0.15, 1.0))[eye]
        self._gestures.append(Closing(start_s, 0.12, hold_s, 0.25, depth))

    def squint(self, start_s: float, hold_s: float, closure: float = 0.4) -> None:
        self._gestures.append(Closing(start_s, 0.3, hold_s, 0.4, (closure, closure)))

    def blink_by_chance(self, time_s: float, chance: float) -> None:
        """Perhaps start a spontaneous blink, unless the lids are busy or the person never has any."""
        drawn = self._rng.random() < chance
        if drawn and self.blinks_per_minute > 0 and not self._blinks and not self._gestures:
            self.blink(time_s, double=self._rng.random() < DOUBLE_BLINK_CHANCE)

    def advance(self, time_s: float, step_s: float) -> None:
        self._blinks = [blink for blink in self._blinks if blink.stop_s > time_s]
        self._gestures = [gesture for gesture in self._gestures if gesture.stop_s > time_s]
        self.blink_by_chance(time_s, -math.expm1(-step_s * self.blinks_per_minute / 60))

    def blinking(self, time_s: float) -> bool:
        return self.blink_closure(time_s) > BLINK_CLOSURE

    def blink_closure(self, time_s: float) -> float:
        """How far through a blink the lids are, from 0 to 1 at its deepest."""
        return max((blink.closure(time_s) for blink in self._blinks), default=0.0)

    def closure(self, time_s: float) -> np.ndarray:
        """(2,) closure beyond the lids' resting place, which follows gaze and is the renderer's to add."""
        closures = [np.multiply(each.depth, each.closure(time_s)) for each in self._blinks + self._gestures]
        return np.max([np.zeros(2), *closures], axis=0)
