"""The outcome of a calibration, a validation, a drift check or a fixation cross."""

from typing import Any, Literal

from pydantic import BaseModel, computed_field, model_validator

BlockKind = Literal["calibration", "validation", "drift", "cross"]
BlockStatus = Literal["accepted", "refused", "cancelled", "replaced"]
REUSED = 0  # the block number of a calibration that was made before the run or the recording


class TargetResult(BaseModel, frozen=True):
    """The result at one target of a check.

    Attributes:
        target_px: Where the target was.
        gaze_px: The median raw gaze while it was shown, or None if the eyes were never seen.
        error_deg: The angle between the two.
    """

    target_px: tuple[float, float]
    gaze_px: tuple[float, float] | None = None
    error_deg: float | None = None


class Check(BaseModel, frozen=True):
    """The outcome of a calibration, validation, drift check or cross. Degrees are None on a screen of unknown size.

    Attributes:
        block: The block's number. Blocks count from 1, and 0 is a calibration that was made earlier.
        kind: It is `calibration`, `validation`, `drift` or `cross`.
        status: It is `accepted` if all went well, and `refused` if the result could not be used. A block that was given
            up before its end is `cancelled`, and a calibration that was taken back is `replaced`.
        participant: Whose block it was. The count starts at 1, and rises with each `forget()`.
        refused: The reason for a refusal, after which nothing has changed.
        calibration: For a check, the block of the calibration that it scored.
        first_frame: For a calibration in a recording, the first frame for which it holds.
        last_frame: The last such frame.
        corrected: Whether a drift check moved later gaze, or a cross was learned from.
        error_px: The mean distance between a target and the raw gaze. A calibration's is cross-validated.
        error_deg: The same as an angle.
        raw_rms_deg: The root mean square step of raw gaze from one sample to the next.
        rms_deg: The same for filtered gaze.
        raw_std_deg: The standard deviation of raw gaze about its mean.
        std_deg: The same for filtered gaze.
        data_loss: The share of the time without gaze, from 0 to 1.
        pursuit_lag_s: How far the eyes trailed a moving target.
        targets: A `TargetResult` for each target of a check.
        moved_error_px: The error at a validation's targets for a moved head, which none of the figures above include.
            It is None if there were none, or the head did not move.
        moved_error_deg: The same as an angle.
        moved_data_loss: The share of those targets' time without gaze.
        moved_head_deg: How far the head was turned meanwhile, as the camera saw it, from its pose at the other targets.
        moved_targets: The result at each of them for which the head did move.
    """

    block: int
    kind: BlockKind
    status: BlockStatus = "accepted"
    participant: int = 1
    refused: str | None = None
    calibration: int | None = None
    first_frame: int | None = None
    last_frame: int | None = None
    corrected: bool = False
    error_px: float | None = None
    error_deg: float | None = None
    raw_rms_deg: float | None = None
    rms_deg: float | None = None
    raw_std_deg: float | None = None
    std_deg: float | None = None
    data_loss: float | None = None
    pursuit_lag_s: float | None = None
    targets: tuple[TargetResult, ...] = ()
    moved_error_px: float | None = None
    moved_error_deg: float | None = None
    moved_data_loss: float | None = None
    moved_head_deg: float | None = None
    moved_targets: tuple[TargetResult, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _with_status(cls, fields: Any) -> Any:
        """A reason implies a refusal. Format 1 had no status, and called whatever was given up `discarded`."""
        if isinstance(fields, dict) and "status" not in fields and (fields.get("discarded") or fields.get("refused")):
            return fields | {"status": "replaced" if fields.get("discarded") else "refused"}
        return fields

    @computed_field  # type: ignore[prop-decorator]
    @property
    def discarded(self) -> bool:
        """Whether the block was cancelled or replaced."""
        return self.status in ("cancelled", "replaced")

    @property
    def cause(self) -> str:
        """Why the block was refused, without the advice to the experimenter that follows. It is empty otherwise."""
        return (self.refused or "").partition(". ")[0].rstrip(".")

    def changed(self, **fields: Any) -> "Check":
        """Return a copy with other values in these fields. Giving `refused` also sets the status."""
        return self.model_copy(update=fields | ({"status": "refused"} if fields.get("refused") else {}))

    def __str__(self) -> str:
        name = {"drift": "Drift check"}.get(self.kind, self.kind.capitalize())
        if self.status == "refused":
            return f"{name} refused: {self.refused}"
        if self.discarded or self.error_px is None:
            return f"{name} {self.status}."
        error = f"{self.error_px:.0f} px" if self.error_deg is None else f"{self.error_deg:.2f}°"
        parts = [f"{'cross-validated ' * (self.kind == 'calibration')}error {error}"]
        if self.moved_error_px is not None:
            moved = f"{self.moved_error_px:.0f} px" if self.moved_error_deg is None else f"{self.moved_error_deg:.2f}°"
            parts.append(f"{moved} with the head turned by {self.moved_head_deg:.0f}°")
        if self.rms_deg is not None:
            parts.append(f"RMS {self.raw_rms_deg:.2f}° raw and {self.rms_deg:.2f}° filtered")
        if self.data_loss is not None:
            parts.append(f"data loss {self.data_loss:.0%}")
        return f"{name}: {', '.join(parts)}{'; corrected' * self.corrected}."

    def __repr__(self) -> str:
        return f"<Check of block {self.block}. {self}>"
