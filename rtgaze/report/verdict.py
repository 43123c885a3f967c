"""The plain verdict on data quality."""

import math
from collections import Counter
from typing import Any, NamedTuple

from rtgaze.analysis.areas import least_width
from rtgaze.analysis.groups import winsorized_mean
from rtgaze.analysis.study import Analysis
from rtgaze.procedures.setup import POOR_DEG, POOR_LOSS

GOOD_DEG, GOOD_LOSS = 1.5, 0.1
SCALE = (
    f"Good is an accuracy and an STD within {GOOD_DEG:g}° with at most {GOOD_LOSS:.0%} of the samples missing; "
    f"usable is within {POOR_DEG:g}° and {POOR_LOSS:.0%}. These limits are rtgaze's own, for webcams."
)


class Verdict(NamedTuple):
    model: str  # empty if there is only one
    grade: str
    text: str

    def __str__(self) -> str:
        return f"Data quality{f' ({self.model})' * bool(self.model)}: {self.grade}. {self.text}"


def grade(accuracy_deg: float, std_deg: float, data_loss: float) -> str:
    if accuracy_deg > POOR_DEG or std_deg > POOR_DEG or data_loss > POOR_LOSS:
        return "poor"
    if math.isnan(accuracy_deg):
        return "unknown"
    return "good" if max(accuracy_deg, std_deg) <= GOOD_DEG and data_loss <= GOOD_LOSS else "usable"


def recording_grade(row: Any) -> str:
    """For a row of the `recordings` table."""
    return "excluded" if row.excluded else grade(row.accuracy_deg, row.std_deg, row.data_loss)


def verdicts(analysis: Analysis) -> list[Verdict]:
    """One for each model."""
    return [
        Verdict(model if len(analysis.examples) > 1 else "", *_judge(analysis, model)) for model in analysis.examples
    ]


def group_quality(analysis: Analysis, model: str) -> dict[str, float]:
    """Over the kept recordings: the mean of each participant, then the winsorized mean. Losses are not clipped."""
    measures = ["accuracy_deg", "accuracy_px", "rms_deg", "std_deg", "filtered_rms_deg", "rate_hz", "distance_cm"]
    people = analysis.kept("recordings", model).groupby("participant")[[*measures, "data_loss"]].mean()
    return {name: winsorized_mean(people[name]) for name in measures} | {"data_loss": people["data_loss"].mean()}


def _judge(analysis: Analysis, model: str) -> tuple[str, str]:
    recordings = analysis.tables["recordings"]
    recordings, used = recordings[recordings["model"] == model], analysis.kept("recordings", model)
    if used.empty:
        who = "The recording is" if len(recordings) == 1 else "All recordings are"
        return "excluded", f"{who} left out: {recordings['excluded'].iloc[0]}{', and so on' * (len(recordings) > 1)}."
    quality = group_quality(analysis, model)
    accuracy_deg, std_deg, loss = quality["accuracy_deg"], quality["std_deg"], quality["data_loss"]
    if math.isnan(loss):
        return (
            "unknown",
            "No calibration was made or accepted, so there is no screen gaze: only blinks and looks to each side.",
        )
    if not math.isnan(accuracy_deg):
        text = (
            f"Raw gaze was {accuracy_deg:.2f}° from targets that the calibration had not seen, with a scatter (STD) "
            f"of {std_deg:.2f}°. "
            f"Make areas of interest at least {least_width(accuracy_deg, std_deg):.1f}° wide and high."
        )
    elif not math.isnan(quality["accuracy_px"]):
        text = f"Raw gaze was {quality['accuracy_px']:.0f} px from its targets. Degrees need the screen's geometry."
    else:
        text = "Accuracy was not measured, as there was no validation and no fixation task."
    text += f" {loss:.0%} of the samples were missing, at {quality['rate_hz']:.0f} samples a second."
    if len(recordings) > 1:
        counts = Counter(map(recording_grade, recordings.itertuples())).most_common()
        text += f" Of {len(recordings)} recordings: {', '.join(f'{count} {name}' for name, count in counts)}."
    return grade(accuracy_deg, std_deg, loss), text
