"""What a report says in words: its verdict on data quality, and a methods paragraph after Dunn et al. 2023."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import pandas as pd

from rtgaze.analysis.areas import least_width
from rtgaze.analysis.groups import winsorized_mean
from rtgaze.analysis.source import LIVE
from rtgaze.analysis.study import Results
from rtgaze.events.clustering import MEDIAN_S, RADIUS_OF_RMS, SHORTEST_S, WITHIN_S
from rtgaze.offline.outputs import SMALLEST_RADIUS
from rtgaze.procedures.setup import POOR_DEG, POOR_LOSS

GOOD_DEG, GOOD_LOSS = 1.5, 0.1
SCALE = (
    f"Good is an accuracy and an STD within {GOOD_DEG:g}° with at most {GOOD_LOSS:.0%} of the samples missing; "
    f"usable is within {POOR_DEG:g}° and {POOR_LOSS:.0%}. These limits are rtgaze's own, for webcams."
)
MAPPINGS = {"geometric": "a geometric model of the eyes and the screen", "polynomial": "a polynomial"}
SYNTHETIC = "on rendered faces alone"
# The sizes are from `python -m benchmarks.events`.
DETECTORS = {
    "network": f"rtgaze's network on eye images, which was trained {SYNTHETIC}. On rendered people it finds nine in "
    "ten saccades from 3° up, or from 10° with a poor camera; on real faces that limit has not been measured. "
    "Smooth pursuit counts as fixation",
    "siegfried": f"the network of Siegfried, Yu and Odobez (2019), trained {SYNTHETIC}. On rendered people it finds "
    "nine in ten saccades from 10° up; on real faces that limit has not been measured",
    "idt": f"I-DT (Salvucci and Goldberg 2000), with thresholds tuned {SYNTHETIC}",
    "nslr-hmm": f"NSLR-HMM (Pekkanen and Lappi 2017), tuned {SYNTHETIC}",
    "fft-cnn": f"FFT-CNN (Hoppe and Bulling 2016), trained {SYNTHETIC}",
    "clustering": f"clusters of {1000 * SHORTEST_S:g} ms or more in a centred running median ({1000 * MEDIAN_S:g} ms), "
    f"linking samples within {1000 * WITHIN_S:g} ms and {RADIUS_OF_RMS:g} times the raw RMS noise over the root of the "
    f"median's sample count (at least {SMALLEST_RADIUS:.0%} of the screen's width)",
}


class Verdict(NamedTuple):
    """The `grade` of a model's data, and a `text` that explains it."""

    model: str  # empty if there is only one
    grade: str
    text: str

    def __str__(self) -> str:
        return f"Data quality{f' ({self.model})' * bool(self.model)}: {self.grade}. {self.text}"


def grade(accuracy_deg: float, std_deg: float, data_loss: float) -> str:
    """Return `good`, `usable`, `poor` or `unknown`, by the worst of the three measures."""
    if accuracy_deg > POOR_DEG or std_deg > POOR_DEG or data_loss > POOR_LOSS:
        return "poor"
    if math.isnan(accuracy_deg):
        return "unknown"
    return "good" if max(accuracy_deg, std_deg) <= GOOD_DEG and data_loss <= GOOD_LOSS else "usable"


def recording_grade(row: Any) -> str:
    """Return the grade of a row of the `recordings` table, or `excluded`."""
    return "excluded" if row.excluded else grade(row.accuracy_deg, row.std_deg, row.data_loss)


def verdicts(analysis: Results) -> list[Verdict]:
    """Return one verdict for each model."""
    return [
        Verdict(model if len(analysis.examples) > 1 else "", *_judge(analysis, model)) for model in analysis.examples
    ]


def group_quality(analysis: Results, model: str) -> dict[str, float]:
    """Over the kept recordings: the mean of each participant, then the winsorized mean. Losses are not clipped."""
    measures = ["accuracy_deg", "accuracy_px", "rms_deg", "std_deg", "filtered_rms_deg", "rate_hz", "distance_cm"]
    people = analysis.kept("recordings", model).groupby("participant")[[*measures, "data_loss"]].mean()
    return {name: winsorized_mean(people[name]) for name in measures} | {"data_loss": people["data_loss"].mean()}


def _judge(analysis: Results, model: str) -> tuple[str, str]:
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


def methods_paragraph(analysis: Results, model: str) -> str:
    """Empty if no recording was kept."""
    used = analysis.kept("recordings", model)
    if used.empty:
        return ""
    quality = group_quality(analysis, model)
    parts = [_apparatus(used, quality, model), _quality(used, quality), _processing(analysis, model)]
    return " ".join(sentence for part in parts for sentence in part)


def _apparatus(used: pd.DataFrame, quality: dict[str, float], model: str) -> list[str]:
    sentences = [
        f"We analysed {_count(used['participant'].nunique(), 'participant')}, recorded with "
        f"rtgaze {_each(used['rtgaze'])} "
        f"(networks {_each(used['networks'])}), an appearance-based video eye tracker that works in visible light, "
        f"and a webcam [make and model] ({_each(used['camera'])}) at {_span(used['rate_hz'], 1)} Hz.",
        "It gave one gaze position for both eyes, each eye's closure, and the head's pose.",
        "[Say whether the head was restrained, and how the room was lit.]",
        describe_timing(used),
    ]
    if (used["screen"] != "").any():
        distance = "[distance]" if math.isnan(quality["distance_cm"]) else _span(used["distance_cm"], 0)
        sentences.append(f"The screen ({_each(used['screen'])}) was viewed from {distance} cm.")
    if not math.isnan(quality["data_loss"]):
        targets = _span(used["calibration_targets"], 0) if used["calibration_targets"].count() else "[number of]"
        when = "as it was recorded" if model == LIVE else "afterwards, from the stored frames"
        sentences.append(
            f"Gaze was mapped to the screen {when}, by {_each(used['mapping'].map(MAPPINGS))} that was fitted to "
            f"{_span(used['calibrations'], 0)} calibration{'s' * int(used['calibrations'].max() != 1)} per recording "
            f"({targets} fixation targets in all)."
        )
    return sentences


def describe_timing(used: pd.DataFrame) -> str:
    """Return the sentences on time stamps and the camera's delay, for rows of the `recordings` table."""
    corrected = used.dropna(subset="camera_delay_ms")
    if corrected.empty:
        return "Samples carry the time of their frame's capture; the camera's own delay was not measured."
    rest = len(used) - len(corrected)
    return (
        "Samples carry the time of their frame's capture, less the delay from a screen flip to that time "
        f"({_span(corrected['camera_delay_ms'], 0)} ms, ± {corrected['camera_delay_uncertainty_ms'].max():.0f} ms at "
        "95% confidence), which was measured from the screen's light and includes the display's lag."
    ) + f" In {rest} of the {len(used)} recordings it was neither measured nor subtracted." * (rest > 0)


def _quality(used: pd.DataFrame, quality: dict[str, float]) -> list[str]:
    if math.isnan(quality["data_loss"]):
        return ["Gaze was not calibrated."]
    where = f"On targets that were not used for calibration ({_each(used['measured_by'])})"
    if not math.isnan(quality["accuracy_deg"]):
        accuracy = (
            f"{where}, raw gaze had an accuracy of {quality['accuracy_deg']:.2f}°, and a precision of "
            f"{quality['rms_deg']:.2f}° RMS from sample to sample ({quality['filtered_rms_deg']:.2f}° after the "
            f"Kalman filter) and {quality['std_deg']:.2f}° STD."
        )
    elif not math.isnan(quality["accuracy_px"]):
        accuracy = f"{where}, raw gaze had an accuracy of {quality['accuracy_px']:.0f} pixels."
    else:
        accuracy = "Accuracy and precision were not measured."
    return [accuracy, f"Data loss, counting blinks, hidden eyes and dropped frames, was {quality['data_loss']:.1%}."]


def _processing(analysis: Results, model: str) -> list[str]:
    sentences = ["Measures are from raw, unfiltered gaze, and missing samples were left out of them."]
    if len(analysis.kept("scores", model)):
        sentences.append(
            "Tasks and their measures followed Saxena, Fink and Lange (2023), with means winsorized by 10% at each "
            "end, over targets, then trials, then participants."
        )
    if len(analysis.kept("area_measures", model)):
        onset = f"the marker '{analysis.choices.onset}'" if analysis.choices.onset else "each trial's start"
        binned = f", and summed in bins of {analysis.choices.bin_ms:g} ms as a share of the time with valid gaze"
        sentences.append(f"Looks were measured from {onset}{binned * (len(analysis.kept('looks', model)) > 0)}.")
    sentences += describe_detectors(
        analysis.kept("recordings", model)["events"], len(analysis.kept("viewing", model)) > 0
    )
    excluded = analysis.kept("exclusions", model).get("table", pd.Series(dtype=str))
    whole = int((excluded == "recordings").sum())
    sentences.append(
        f"{analysis.choices.rules} In all we left out {_count(whole, 'recording')} and "
        f"{len(excluded) - whole} of the others' trials and stimuli."
    )
    return sentences


def _each(values: pd.Series) -> str:
    return " or ".join(value for value in values.dropna().unique() if value)


def _span(values: pd.Series, decimals: int) -> str:
    return " to ".join(dict.fromkeys(f"{value:.{decimals}f}" for value in (values.min(), values.max())))


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def describe_detectors(names: Iterable[str], battery: bool) -> list[str]:
    subject = "Fixations and saccades" + ", other than the battery's," * battery
    return [f"{subject} came from {DETECTORS[name]}." for name in dict.fromkeys(names)]
