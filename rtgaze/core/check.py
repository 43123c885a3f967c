"""The outcome of a calibration, a validation or a drift check."""

from typing import Literal

from pydantic import BaseModel

BlockKind = Literal["calibration", "validation", "drift"]


class TargetResult(BaseModel, frozen=True):
    """Where the gaze rested while a target was up; None if it was never measured."""

    target_px: tuple[float, float]
    gaze_px: tuple[float, float] | None = None
    error_deg: float | None = None


class Check(BaseModel, frozen=True):
    """Degrees are None where the screen's geometry is unknown.

    A calibration's error is cross-validated. `error` is the mean distance between a target and the
    gaze that rested on it; `rms` is from sample to sample, and `std` about the mean.
    """

    block: int
    kind: BlockKind
    refused: str | None = None  # the reason; nothing changed
    discarded: bool = False  # a calibration that was taken back
    corrected: bool = False  # a drift check that moved later gaze
    error_px: float | None = None
    error_deg: float | None = None
    raw_rms_deg: float | None = None
    rms_deg: float | None = None
    raw_std_deg: float | None = None
    std_deg: float | None = None
    data_loss: float | None = None  # 0 to 1
    pursuit_lag_s: float | None = None
    targets: tuple[TargetResult, ...] = ()

    def __str__(self) -> str:
        name = {"drift": "Drift check"}.get(self.kind, self.kind.capitalize())
        if self.refused or self.discarded:
            return f"{name} refused: {self.refused}" if self.refused else f"{name} discarded."
        error = f"{self.error_px:.0f} px" if self.error_deg is None else f"{self.error_deg:.2f}°"
        parts = [f"{'cross-validated ' * (self.kind == 'calibration')}error {error}"]
        if self.rms_deg is not None:
            parts.append(f"RMS {self.raw_rms_deg:.2f}° raw and {self.rms_deg:.2f}° filtered")
        if self.data_loss is not None:
            parts.append(f"data loss {self.data_loss:.0%}")
        return f"{name}: {', '.join(parts)}{'; corrected' * self.corrected}."
