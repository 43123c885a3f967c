"""The procedures that an experimenter can ask for by name, in each style of set-up. The monitor's keys reach them."""

from contextlib import closing
from dataclasses import dataclass, replace
from typing import Literal

from rtgaze.core.check import Check
from rtgaze.procedures.checks import drift_check, validate
from rtgaze.procedures.chin_rest import needed_move
from rtgaze.procedures.link import Link
from rtgaze.procedures.paced import VALIDATION_PLACES, Chime, paced_block, paced_set_up
from rtgaze.procedures.scene import Procedure, Result
from rtgaze.procedures.setup import recalibrate, set_up
from rtgaze.procedures.stage import Stage

Style = Literal["full", "quick", "paced"]
Name = Literal["calibration", "validation", "drift", "drift_correction"]


@dataclass(frozen=True)
class Menu:
    """The procedures of one style. The paced style plays the `chime`, and is silent without one."""

    link: Link
    style: Style
    chime: Chime | None = None

    def procedure(
        self, name: Name, stage: Stage, calibrated: bool, reused: int | None = None
    ) -> Procedure[Check | None]:
        """Return a procedure, whose result is its last check, or None if a quick calibration gave up.

        Args:
            name: Which one.
            stage: The screen, colours and words.
            calibrated: Whether this person was calibrated earlier in the run, so that a calibration adds to that.
            reused: The block of a calibration from an earlier run, which is validated before a new one is made.
        """
        return with_remote_keys(self.link, self._choose(name, stage, calibrated, reused))

    def _choose(self, name: Name, stage: Stage, calibrated: bool, reused: int | None) -> Procedure[Check | None]:
        link, quick, correct = self.link, self.style == "quick", name == "drift_correction"
        if self.style == "paced":
            chime = self.chime or (lambda number: None)
            if name == "calibration":
                return paced_set_up(link, stage, chime, not calibrated, reused)
            if name == "validation":
                return paced_block(link, stage, chime, "validation", VALIDATION_PLACES)
            return paced_block(link, stage, chime, "drift", [(0.5, 0.5)], correct)
        if name == "calibration":
            return recalibrate(link, stage, quick) if calibrated else set_up(link, stage, quick, reused)
        return validate(link, stage, quick) if name == "validation" else drift_check(link, stage, correct)


def due_at_break(link: Link, chin_rest: bool = True) -> list[str]:
    """Return what an experiment should do before its next trial, in order, and withdraw the monitor's request.

    That is `chin_rest` if the head is outside its range, and `calibration` or `drift` if the experimenter asked.
    """
    request = link.take_request()
    guided = chin_rest and request != "calibration" and not link.camera_away()
    away = guided and needed_move(link.head_range()) is not None
    return ["chin_rest"] * away + ([request] if request else [])


def with_remote_keys(link: Link, procedure: Procedure[Result]) -> Procedure[Result]:
    """Run a procedure, adding the keys that are pressed in the monitor to those of the keyboard."""
    with closing(procedure):
        try:
            flip = yield next(procedure)
            while True:
                flip = yield procedure.send(replace(flip, keys=(*flip.keys, *link.pressed())))
        except StopIteration as end:
            return end.value
