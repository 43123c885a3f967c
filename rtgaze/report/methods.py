"""A methods paragraph with the items of Dunn et al. 2023. Square brackets hold what only the lab knows."""

import math

import pandas as pd

from rtgaze.analysis.source import LIVE
from rtgaze.analysis.study import Analysis
from rtgaze.report.detectors import describe_detectors
from rtgaze.report.verdict import group_quality

MAPPINGS = {"geometric": "a geometric model of the eyes and the screen", "polynomial": "a polynomial"}


def methods_paragraph(analysis: Analysis, model: str) -> str:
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
    """For rows of the `recordings` table."""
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


def _processing(analysis: Analysis, model: str) -> list[str]:
    sentences = ["Measures are from raw, unfiltered gaze, and missing samples were left out of them."]
    if len(analysis.kept("scores", model)):
        sentences.append(
            "Tasks and their measures followed Saxena, Fink and Lange (2023), with means winsorized by 10% at each "
            "end, over targets, then trials, then participants."
        )
    if len(analysis.kept("area_measures", model)):
        onset = f"the marker '{analysis.design.onset}'" if analysis.design.onset else "each trial's start"
        binned = f", and summed in bins of {1000 * analysis.design.bin_s:g} ms as a share of the time with valid gaze"
        sentences.append(f"Looks were measured from {onset}{binned * (len(analysis.kept('looks', model)) > 0)}.")
    sentences += describe_detectors(
        analysis.kept("recordings", model)["events"], len(analysis.kept("viewing", model)) > 0
    )
    excluded = analysis.kept("exclusions", model).get("table", pd.Series(dtype=str))
    whole = int((excluded == "recordings").sum())
    sentences.append(
        f"{analysis.rules} In all we left out {_count(whole, 'recording')} and "
        f"{len(excluded) - whole} of the others' trials and stimuli."
    )
    return sentences


def _each(values: pd.Series) -> str:
    return " or ".join(value for value in values.dropna().unique() if value)


def _span(values: pd.Series, decimals: int) -> str:
    return " to ".join(dict.fromkeys(f"{value:.{decimals}f}" for value in (values.min(), values.max())))


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
