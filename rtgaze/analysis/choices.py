"""The researcher's choices, and the rules that leave a recording or a trial out of the summaries.

An excluded row stays in its table. Its `exclusion_code` is for programs, and `excluded` gives the reason in words.
"""

from typing import Literal, NamedTuple

import pandas as pd
from pydantic import BaseModel, Field

from rtgaze.core.settings import Detector

Code = Literal[
    "", "unreadable", "low_rate", "no_face", "recording", "data_loss", "no_onset", "no_time", "no_areas", "unknown_area"
]
EXCLUSION_COLUMNS = ["exclusion_code", "excluded"]


class Exclusion(NamedTuple):
    """Why something is left out. Both fields are empty for what is kept."""

    exclusion_code: Code = ""
    excluded: str = ""


class Choices(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """The options of an analysis. `rtgaze.analyze` explains each."""

    onset: str | None = None
    bin_ms: float = Field(50, ge=1, le=60_000)
    min_rate: float = Field(14, ge=0)  # a 15 Hz camera passes
    max_missing: float = Field(0.3, ge=0, le=1)  # the rule of Saxena et al. 2023 for blink trials, applied to all
    events: Detector | None = None

    @property
    def rules(self) -> str:
        """The rules of exclusion, as a sentence."""
        return (
            f"A recording was excluded if it had under {self.min_rate:g} samples a second or no face in over "
            f"{self.max_missing:.0%} of its frames, and a trial if over {self.max_missing:.0%} of its samples "
            "were missing."
        )

    def judge_recording(self, rate_hz: float, face_missing: float) -> Exclusion:
        """Return the exclusion of a recording with this rate and this share of frames without a face."""
        if rate_hz < self.min_rate:
            return Exclusion("low_rate", f"{rate_hz:.1f} samples a second, under {self.min_rate:g}")
        if face_missing > self.max_missing:
            return Exclusion("no_face", f"no face in {face_missing:.0%} of the frames, over {self.max_missing:.0%}")
        return Exclusion()

    def judge_loss(self, data_loss: float) -> Exclusion:
        """Return the exclusion of a trial that lacks this share of its gaze."""
        if data_loss > self.max_missing:
            return Exclusion("data_loss", f"{data_loss:.0%} of the samples missing, over {self.max_missing:.0%}")
        return Exclusion()

    def judge_trials(self, trials: pd.DataFrame) -> pd.DataFrame:
        """Return a table that has `data_loss`, with the `EXCLUSION_COLUMNS` added."""
        return with_exclusions(trials, [self.judge_loss(loss) for loss in trials["data_loss"]])


def with_exclusions(table: pd.DataFrame, exclusions: list[Exclusion]) -> pd.DataFrame:
    """Return the table with one exclusion for each row in its `EXCLUSION_COLUMNS`."""
    return table.assign(**pd.DataFrame(exclusions, table.index, EXCLUSION_COLUMNS, object))


def kept(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that were not excluded."""
    return table[table["exclusion_code"] == ""]
