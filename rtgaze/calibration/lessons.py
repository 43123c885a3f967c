"""Correct the expected error by the errors that validations, drift checks and crosses have measured."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rtgaze.calibration.expected_error import UNCHECKED, Lesson

KEPT_TARGETS = 20
CROSSES_IN_A_ROW = 5  # must agree before they are believed, since people do not look at every cross
ALIKE = 0.5  # the most by which they may differ from their mean offset, as a share of it
SURPRISE = 2.2  # a check that is this many times better or worse than expected makes the earlier ones void
# The lessons that are considered, and what each costs beforehand, in log likelihood.
FACTORS, UNFORESEEN_DEG = (grid.ravel() for grid in np.meshgrid(1.05 ** np.arange(-14, 15), np.arange(0, 20, 0.2)))
PRIOR_COSTS = (np.log(FACTORS) / 0.25) ** 2 / 2 + np.log1p(UNFORESEEN_DEG) * 0.7
LEFT_BY_CORRECTION = 0.4  # a guess: what moved gaze at one place has moved it a little otherwise elsewhere
SHAPE = 3.0  # of the gamma distribution of the error at one target; that of a round scatter is 3.7


class Miss(NamedTuple):
    """The error of single frames at one target."""

    measured_deg: float
    foreseen_deg: float  # from the calibration alone
    offset_deg: complex = 0  # across and down, as one number

    def corrected(self) -> "Miss":
        """Return the error that remains on the whole screen once this target's offset has been taken off."""
        return Miss(float(np.hypot(self.foreseen_deg, LEFT_BY_CORRECTION * abs(self.offset_deg))), self.foreseen_deg)


class Lessons:
    """The errors that were measured under one calibration.

    Attributes:
        lesson: What they show. Until the first one, it is the argument.
    """

    def __init__(self, lesson: Lesson = UNCHECKED) -> None:
        self.lesson = lesson
        self._misses: list[Miss] = []
        self._doubted: list[Miss] = []

    def add_check(self, misses: Sequence[Miss]) -> None:
        """Learn from the targets of a validation or a drift check, whether or not it was refused."""
        if misses and not 1 / SURPRISE < np.median([self._ratio(miss) for miss in misses]) < SURPRISE:
            self._misses = []
        self._doubted = []
        self._learn(misses)

    def add_cross(self, miss: Miss) -> None:
        """Learn from a cross. One that is far worse than expected counts only if the next ones miss in the same way."""
        if self._ratio(miss) >= SURPRISE:
            self._doubted = [*self._doubted, miss][-CROSSES_IN_A_ROW:]
            offsets_deg = np.array([each.offset_deg for each in self._doubted])
            alike = abs(offsets_deg - offsets_deg.mean()).max() < ALIKE * abs(offsets_deg.mean())
            if alike and len(self._doubted) == CROSSES_IN_A_ROW:
                self.add_check(self._doubted)
        elif len(self._misses) >= CROSSES_IN_A_ROW and all(
            self._ratio(each) <= 1 / SURPRISE for each in (miss, *self._misses[1 - CROSSES_IN_A_ROW :])
        ):
            self.add_check([*self._misses[1 - CROSSES_IN_A_ROW :], miss])
        else:
            self._doubted = []
            self._learn([miss])

    def _ratio(self, miss: Miss) -> float:
        return miss.measured_deg / np.hypot(self.lesson.factor * miss.foreseen_deg, self.lesson.unforeseen_deg)

    def _learn(self, misses: Sequence[Miss]) -> None:
        self._misses = [*self._misses, *misses][-KEPT_TARGETS:]
        measured_deg, foreseen_deg = np.reshape([miss[:2] for miss in self._misses], (-1, 2)).T[..., None]
        expected_deg = np.hypot(FACTORS * foreseen_deg, UNFORESEEN_DEG)
        best = np.argmin(PRIOR_COSTS + SHAPE * (np.log(expected_deg) + measured_deg / expected_deg).sum(axis=0))
        self.lesson = Lesson(round(float(FACTORS[best]), 3), round(float(UNFORESEEN_DEG[best]), 1))
