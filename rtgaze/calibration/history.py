"""A session's calibrations, pooled, and the checks and drift corrections made on them."""

import numpy as np

from rtgaze.calibration.calibration import Calibration
from rtgaze.calibration.checks import refusal, score
from rtgaze.calibration.selection import Block, label_block
from rtgaze.core.check import Check
from rtgaze.core.errors import RtgazeError
from rtgaze.core.screen import Screen
from rtgaze.core.settings import Mapping
from rtgaze.gaze.sampler import GazeMap

MAX_DRIFT_DEG = 5.0  # beyond this the person looked elsewhere, or an offset will not mend it
MAX_DRIFT_LOSS = 0.5


class Pool:
    """Only calibration blocks are ever fitted, so a validation scores targets that the fit has not seen."""

    def __init__(self, screen: Screen, mapping: Mapping, start: GazeMap | None = None) -> None:
        self.screen, self._mapping = screen, mapping
        self.gaze_map = start or GazeMap()
        self._before: dict[int, GazeMap] = {}

    def add(self, block: Block, correct: bool = False) -> Check:
        if block.kind == "calibration":
            return self._calibrate(block)
        check = score(block, self.gaze_map, self.screen)
        return self._correct(check) if correct and block.kind == "drift" and not check.refused else check

    def discard(self, block: int) -> Check:
        """Take back the newest calibration, or one that was refused and so never applied."""
        if block == self.gaze_map.block:
            self.gaze_map = self._before.pop(block, GazeMap())
        elif block in self._before:
            raise RtgazeError(f"Calibration {block} is pooled into a later one. Only the newest can be discarded.")
        return Check(block=block, kind="calibration", discarded=True)

    def _calibrate(self, block: Block) -> Check:
        observations, targets_px, lag_s = label_block(block)
        earlier = self.gaze_map.calibration
        try:
            # The block is judged alone: in a pool, good earlier ones would hide that it is bad.
            own = Calibration.fit(observations, targets_px, self.screen, mapping=self._mapping)
        except RtgazeError as error:
            return Check(block=block.number, kind="calibration", refused=str(error)[0].lower() + str(error)[1:])
        reason = refusal(own, block)
        if reason is None:
            self._before[block.number] = self.gaze_map
            self.gaze_map = GazeMap(own if earlier is None else own.pooled_with(earlier), block.number)
        return Check(
            block=block.number,
            kind="calibration",
            refused=reason,
            error_px=own.error_px,
            error_deg=own.error_deg,
            pursuit_lag_s=lag_s,
        )

    def _correct(self, check: Check) -> Check:
        offset_px = np.mean([np.subtract(t.target_px, t.gaze_px) for t in check.targets if t.gaze_px], axis=0)
        total_px = offset_px + self.gaze_map.drift_px
        screen = self.screen.or_typical()
        if (check.data_loss or 0) > MAX_DRIFT_LOSS:
            return check.model_copy(update={"refused": "the eyes were hardly seen. Repeat the check."})
        if screen.angle_deg(screen.centre_px + total_px, screen.centre_px) > MAX_DRIFT_DEG:
            return check.model_copy(update={"refused": "the gaze was too far from the dot. Repeat, or recalibrate."})
        self.gaze_map = self.gaze_map._replace(drift_px=tuple(total_px.tolist()))
        return check.model_copy(update={"corrected": True})
