"""What a report says in words: its verdict on data quality, and a methods paragraph after Dunn et al. 2023."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from rtgaze.analysis.accuracy import EXPECTED_LIMIT, FAILED_LIMIT, RISEN, RISEN_LIMIT
from rtgaze.analysis.areas import least_width
from rtgaze.analysis.groups import winsorized_mean
from rtgaze.analysis.study import TRIAL_TABLES, Results
from rtgaze.analysis.tracking import LIVE, ONLINE_CAMERA
from rtgaze.events.clustering import MEDIAN_S, RADIUS_OF_RMS, SHORTEST_S, WITHIN_S
from rtgaze.offline.outputs import SMALLEST_RADIUS
from rtgaze.procedures.setup import POOR_DEG, POOR_LOSS
from rtgaze.report.experiment_figures import cell_names

GOOD_DEG, GOOD_LOSS = 1.5, 0.1
SCALE = (
    f"Good is an accuracy and an STD within {GOOD_DEG:g}° with at most {GOOD_LOSS:.0%} of the samples missing; "
    f"usable is within {POOR_DEG:g}° and {POOR_LOSS:.0%}. Accuracy is the validation's or, if that is worse, what the "
    "expected error implies for the rest of the recording. Trials that were too inaccurate count as missing, and a "
    "recording with a failed check is never good. These limits are rtgaze's own, for webcams."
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
# How a sentence ends that begins with a number of recordings or trials.
REASONS = {
    "unreadable": "could not be read",
    "duplicate": "duplicated another",
    "low_rate": "had too low a sampling rate",
    "no_face": "showed no face for too long",
    "no_gaze": "had no usable calibration",
    "no_trials": "had no usable trial",
    "recording": "belonged to an excluded recording",
    "by_hand": "had been marked for exclusion [say why]",
    "filter": "did not pass the filter",
    "no_areas": "had no areas of interest",
    "unknown_area": "named an unknown area",
    "no_onset": "lacked a marker",
    "no_end": "had no end",
    "no_time": "ended before the window began",
    "error": "exceeded the limit on error",
    "someone_else": "probably showed another person",
    "failed_check": "lay next to a failed check",
    "expected_error": "had too high an expected error",
    "data_loss": "lacked too much gaze",
    "hidden": "ran in a hidden tab",
    "left_full_screen": "ran outside full screen",
    "zoomed": "ran on a zoomed page",
    "resized": "ran on a resized page",
    "camera_lost": "lost the camera",
    "upload_lost": "did not upload whole",
}


class Verdict(NamedTuple):
    """The `grade` of a model's data, and a `text` that explains it."""

    model: str  # empty if there is only one
    grade: str
    text: str

    def __str__(self) -> str:
        return f"Data quality{f' ({self.model})' * bool(self.model)}: {self.grade}. {self.text}"


def grade(
    accuracy_deg: float, std_deg: float, data_loss: float, inaccurate: float = 0, failed_checks: float = 0
) -> str:
    """Return `good`, `usable`, `poor` or `unknown`, by the worst measure. The `inaccurate` share counts as lost."""
    data_loss += (1 - data_loss) * inaccurate
    if accuracy_deg > POOR_DEG or std_deg > POOR_DEG or data_loss > POOR_LOSS:
        return "poor"
    if math.isnan(accuracy_deg):
        return "unknown"
    good = max(accuracy_deg, std_deg) <= GOOD_DEG and data_loss <= GOOD_LOSS and not failed_checks
    return "good" if good else "usable"


def recording_grade(row: Any) -> str:
    """Return the grade of a row of the `recordings` table, or `excluded`."""
    measures = row.overall_accuracy_deg, row.std_deg, row.data_loss, row.inaccurate_share, row.failed_checks
    return "excluded" if row.excluded else grade(*measures)


def verdicts(analysis: Results) -> list[Verdict]:
    """Return one verdict for each model."""
    return [
        Verdict(model if len(analysis.examples) > 1 else "", *_judge(analysis, model)) for model in analysis.examples
    ]


def summary(analysis: Results) -> list[str]:
    """Return the lines that a terminal shows: the verdicts, the trials that were understood, and the notes."""
    lines = list(map(str, verdicts(analysis)))
    every = analysis.tables.get("conditions", pd.DataFrame(columns=["model"]))
    for model, conditions in every.groupby("model"):
        names = cell_names(conditions, analysis.experiment.factors)
        cells = [f"{name}: {count}" for name, count in zip(names, conditions["kept_trials"], strict=True)]
        listed = f" ({'; '.join(cells[:12])}{'; …' * (len(cells) > 12)})" * (set(names) != {"all trials"})
        kept = f"Kept {conditions['kept_trials'].sum()} of {_count(conditions['trials'].sum(), 'trial')}"
        lines.append(f"{kept}{f' with {model}' * (len(analysis.examples) > 1)}{listed}.")
    return lines + analysis.notes


def group_quality(analysis: Results, model: str) -> dict[str, float]:
    """Return winsorized means over the participants of the kept recordings. Shares are plain means."""
    measures = ["accuracy_deg", "accuracy_px", "rms_deg", "std_deg", "filtered_rms_deg", "rate_hz", "distance_cm"]
    measures += ["overall_accuracy_deg", "expected_error_deg"]
    shares = ["data_loss", "inaccurate_share"]
    people = analysis.kept("recordings", model).groupby("participant")[[*measures, *shares]].mean()
    return {name: winsorized_mean(people[name]) for name in measures} | people[shares].mean().to_dict()


def _judge(analysis: Results, model: str) -> tuple[str, str]:
    recordings = analysis.tables["recordings"]
    recordings, used = recordings[recordings["model"] == model], analysis.kept("recordings", model)
    if used.empty:
        who = "The recording is left out" if len(recordings) == 1 else "All recordings are left out. The first one"
        return "excluded", f"{who}: {recordings['excluded'].iloc[0]}."
    quality = group_quality(analysis, model)
    accuracy_deg, std_deg, loss = quality["accuracy_deg"], quality["std_deg"], quality["data_loss"]
    overall_deg, inaccurate = quality["overall_accuracy_deg"], quality["inaccurate_share"]
    has_trials = len(analysis.kept("trials", model)) > 0
    where, whole = ("in the kept trials", "the trials") if has_trials else ("after the set-up", "the time")
    if math.isnan(loss):
        return (
            "unknown",
            "No calibration was made or accepted, so there is no screen gaze: only blinks and looks to each side.",
        )
    if not math.isnan(accuracy_deg):
        text = (
            f"Raw gaze was {accuracy_deg:.2f}° from targets that the calibration had not seen, with a scatter (STD) "
            f"of {std_deg:.2f}°. "
        )
        if not math.isnan(expected_deg := quality["expected_error_deg"]):
            text += f"Single samples {where} are expected to be {expected_deg:.2f}° off. "
        text += f"Make areas of interest at least {least_width(overall_deg, std_deg):.1f}° wide and high."
    elif not math.isnan(quality["accuracy_px"]):
        text = f"Raw gaze was {quality['accuracy_px']:.0f} px from its targets. Degrees need the screen's geometry."
    else:
        text = "Accuracy was not measured, as there was no validation and no fixation task."
    text += f" {loss:.0%} of the samples were missing, at {quality['rate_hz']:.0f} samples a second."
    if inaccurate:
        reason = used.loc[used["inaccurate_share"].idxmax(), "inaccurate_because"]
        text += f" Gaze was too inaccurate in {inaccurate:.0%} of {whole}, for reasons such as this: {reason}."
    if failed := int(used["failed_checks"].sum()):
        text += f" {_count(failed, 'check')} failed, by up to {used['failed_check_deg'].max():.2f}°."
    if len(recordings) > 1:
        counts = Counter(map(recording_grade, recordings.itertuples())).most_common()
        text += f" Of {len(recordings)} recordings: {', '.join(f'{count} {name}' for name, count in counts)}."
    return grade(overall_deg, std_deg, loss, inaccurate, (used["failed_checks"] > 0).mean() > GOOD_LOSS), text


def methods_paragraph(analysis: Results, model: str) -> str:
    """Return a model's methods paragraph, with the counts of the tables. It is empty if no recording was kept."""
    used = analysis.kept("recordings", model)
    if used.empty:
        return ""
    quality = group_quality(analysis, model)
    sentences = [
        *_apparatus(used, model),
        *_quality(used, quality),
        describe_rules(analysis),
        *_counts(analysis, model),
    ]
    return " ".join([*sentences, *_measures(analysis, model), *_statistics(analysis, model)])


def describe_rules(analysis: Results) -> str:
    """Return the sentences that state the rules of exclusion."""
    choices, tables = analysis.choices, analysis.tables
    text = (
        f"We excluded recordings that had fewer than {choices.min_rate:g} samples per second, or no face in more than "
        f"{choices.max_missing:.0%} of their frames."
    )
    rules = [f"gaze was missing for more than {choices.max_missing:.0%} of the time analysed"]
    if "trials" in tables and tables["trials"]["validation_error_deg"].notna().any():
        rules.append(f"the validation that applied to them had an error above {choices.max_error_deg:g}°")
        rules.append(
            f"a check before or after them had an error above {FAILED_LIMIT * choices.max_error_deg:g}° (or the next "
            "validation showed a drift past the first limit)"
        )
    if "trials" in tables and tables["trials"]["expected_error_deg"].notna().any():
        rules.append(
            f"their median expected error was above {EXPECTED_LIMIT * choices.max_error_deg:g}° (or above both "
            f"{RISEN_LIMIT * choices.max_error_deg:g}° and {RISEN:g} times the error of samples in the validation)"
        )
    if _is_online(tables["recordings"]):
        rules.append(
            "meanwhile the page was hidden, zoomed, resized or out of full screen, or its camera or its log was lost"
        )
    if choices.where:
        rules.append(f"they did not pass the filter “{' and '.join(choices.where)}”")
    return text + f" We excluded trials if {_listed(rules, 'or')}." * any(name in tables for name in TRIAL_TABLES)


def describe_window(analysis: Results) -> str:
    """Return the words that say which part of each trial was measured."""
    choices = analysis.choices
    onset = f"the marker “{choices.onset}”" if choices.onset else "the start of each trial"
    if choices.window_ms:
        return f"from {choices.window_ms[0]:g} to {choices.window_ms[1]:g} ms after {onset}"
    return f"from {onset} to {'the end of each trial' if choices.onset else 'its end'}"


def describe_timing(used: pd.DataFrame) -> str:
    """Return the sentences on time stamps and the camera's delay, for rows of the `recordings` table."""
    corrected = used.dropna(subset="camera_delay_ms")
    if corrected.empty and _is_online(used):
        return (
            "The browser timed frames and stimuli on one clock. The delay of each participant's camera and display was "
            "not measured, and latencies include it."
        )
    if corrected.empty:
        return "Each sample was timed at the capture of its frame, and the camera's own delay was not measured."
    rest = len(used) - len(corrected)
    return (
        "Each sample was timed at the capture of its frame, less the delay from a screen flip to that time "
        f"({_span(corrected['camera_delay_ms'], 0)} ms, ± {corrected['camera_delay_uncertainty_ms'].max():.0f} ms at "
        "95% confidence), which we measured from the screen's light."
    ) + f" In {rest} of the {len(used)} recordings it was neither measured nor subtracted." * (rest > 0)


def _apparatus(used: pd.DataFrame, model: str) -> list[str]:
    pictures = _each(used["camera"].str.extract(r"(\d+x\d+) px$")[0].str.replace("x", " × "))
    camera = (
        "Participants' own webcams, recorded in their browsers," if _is_online(used) else "The camera [make and model]"
    )
    sentences = [
        f"We recorded gaze with rtgaze {_each(used['rtgaze'])} (networks: {_each(used['networks'])}), an "
        "appearance-based eye tracker that estimates one gaze position for both eyes from video in visible light.",
        f"{camera} gave {pictures} pixels at {_span(used['rate_hz'], 0)} Hz.",
    ]
    if len(screens := used.loc[used["screen"] != "", "screen"].unique()):
        screen = re.sub(r"(?<=\d)x", " × ", screens[0]).replace(" px", " pixels")
        screen = f"a screen ({screen})" if len(screens) == 1 else f"one of {len(screens)} different screens"
        distance = _span(used["distance_cm"], 0) if used["distance_cm"].count() else "[distance]"
        who = "Participants" if used["participant"].nunique() > 1 else "The participant"
        sentences.append(f"{who} sat {distance} cm from {screen}.")
    sentences += ["[Say whether the head was restrained, and how the room was lit.]", describe_timing(used)]
    if len(used := used[used["data_loss"].notna()]):
        targets = _span(used["calibration_targets"], 0) if used["calibration_targets"].count() else "[number of]"
        times = {"1": "once", "2": "twice"}.get(count := _span(used["calibrations"], 0), f"{count} times")
        when = "during the recording" if model == LIVE else "afterwards, from the stored video,"
        sentences.append(
            f"{'Each' if len(used) > 1 else 'The'} recording was calibrated {times}, on {targets} fixation targets"
            f"{' in all' * (times != 'once')}. Gaze was mapped to the screen {when} by "
            f"{_each(used['mapping'].map(MAPPINGS))}."
        )
    return sentences


def _quality(used: pd.DataFrame, quality: dict[str, float]) -> list[str]:
    if math.isnan(quality["data_loss"]):
        return [
            "Gaze was not calibrated, so we classified each sample only as a look to the left, to the right or away."
        ]
    where = f"In the {_each(used['measured_by'])}, on targets that the calibration had not seen, unfiltered gaze had"
    mean = "a mean " if used["participant"].nunique() > 1 else "an "
    if not math.isnan(quality["accuracy_deg"]):
        accuracy = f"{where} {mean}accuracy of {quality['accuracy_deg']:.2f}°"
        if len(measured := used["accuracy_deg"].dropna()) > 1:
            accuracy += (
                f" (range {_span(measured, 2)}°{f', in {len(measured)} recordings' * (len(measured) < len(used))})"
            )
        accuracy += (
            f". Its precision was {quality['rms_deg']:.2f}° as the root mean square from sample to sample, and "
            f"{quality['std_deg']:.2f}° as a standard deviation."
            if not math.isnan(quality["rms_deg"] + quality["std_deg"])
            else "."
        )
    elif not math.isnan(quality["accuracy_px"]):
        accuracy = f"{where} {mean}accuracy of {quality['accuracy_px']:.0f} pixels."
    else:
        accuracy = "Accuracy and precision were not measured."
    return [accuracy, f"Blinks, hidden eyes and dropped frames caused a data loss of {quality['data_loss']:.1%}."]


def _counts(analysis: Results, model: str) -> list[str]:
    """What was left out and why, and what remained."""

    def codes_of(name: str) -> list[str]:
        table = analysis.tables.get(name, pd.DataFrame(columns=["recording", "model", "exclusion_code", "start"]))
        own = table[table["model"] == model]
        # The battery's tables have several rows for some stimuli.
        return (own if name in ("recordings", "trials") else own.drop_duplicates(["recording", "start"]))[
            "exclusion_code"
        ].tolist()

    groups = {
        "recording": codes_of("recordings") + ["unreadable"] * len(analysis.failures),
        "trial": codes_of("trials"),
        "battery stimulus": [code for name in TRIAL_TABLES if name != "trials" for code in codes_of(name)],
    }
    sentences = []
    for noun, codes in groups.items():
        if counts := Counter(filter(None, codes)).most_common():
            reasons = _listed([f"{count:,} {REASONS[code]}" for code, count in counts], "and")
            why = f": {reasons}" if len(counts) > 1 else f", which {REASONS[counts[0][0]]}"
            sentences.append(f"Of the {_count(len(codes), noun)} we excluded {sum(map(bool, codes)):,}{why}.")
    trials = analysis.kept("trials", model)
    people = _count(analysis.kept("recordings", model)["participant"].nunique(), "participant")
    remaining = (
        f"{_count(len(trials), 'trial')} from {_count(trials['participant'].nunique(), 'participant')}"
        if len(trials)
        else people
    )
    if len(trials) and not remaining.endswith(f" {people}"):
        remaining = f"{people}, and {_count(len(trials), 'trial')} from {trials['participant'].nunique()} of them"
    return [
        *sentences,
        f"This left {remaining}." if sentences else f"Nothing was excluded, and we analysed {remaining}.",
    ]


def _measures(analysis: Results, model: str) -> list[str]:
    choices, sentences = analysis.choices, []
    if has_battery := len(analysis.kept("scores", model)) > 0:
        sentences.append(
            "The tasks and their measures followed Saxena, Fink and Lange (2023). They used unfiltered gaze, and means "
            "were winsorized by 10% at each end, over targets, then trials, then participants."
        )
    if len(analysis.kept("area_measures", model)):
        outside = "counted as missing" if choices.outside_is_lost else "counted as valid"
        binned = f", both overall and in bins of {choices.bin_ms:g} ms" * (len(analysis.kept("looks", model)) > 0)
        sentences.append(
            f"We measured looks {describe_window(analysis)}, as the share of the time with valid, unfiltered gaze that "
            f"fell in each area of interest{binned}. Looks outside all areas {outside}."
        )
    subject = "Outside the battery, fixations" if has_battery else "Fixations"
    detectors = analysis.kept("recordings", model)["events"].unique()
    return sentences + [f"{subject} were detected with {DETECTORS[name]}." for name in detectors]


def _statistics(analysis: Results, model: str) -> list[str]:
    if not len(comparisons := analysis.kept("comparisons", model)):
        return []
    kinds = {"within": "paired t tests", "between": "Welch's t tests"}
    made = (
        "one pair of time courses with a"
        if len(comparisons) == 1
        else f"{len(comparisons)} pairs of time courses, each with a"
    )
    sentences = [
        f"We compared {made} cluster-based permutation test over participants (Maris and Oostenveld, 2007), from "
        f"{1000 * comparisons['from_s'].iloc[0]:.0f} to {1000 * comparisons['to_s'].iloc[0]:.0f} ms.",
        f"Clusters were runs of bins in which {_each(comparisons['design'].map(kinds))} gave a two-sided p below .05, "
        f"and their summed t was tested against up to {analysis.choices.permutations:,} permutations.",
    ]
    if len(comparisons) > 1:
        sentences.append("Each test's smallest p was corrected for the number of comparisons by Holm's method.")
    if comparisons["first_difference_s"].notna().any():
        sentences.append(
            "Where curves differed, we took the start of the first 200 ms of such bins as the first detectable "
            f"difference, with a 95% interval from {analysis.choices.permutations:,} bootstrap samples of the "
            "participants."
        )
    return sentences


def _is_online(recordings: pd.DataFrame) -> bool:
    return bool(recordings["camera"].str.startswith(ONLINE_CAMERA).any())


def _each(values: pd.Series) -> str:
    return _listed([value for value in values.dropna().unique() if value], "or")


def _listed(items: Sequence[str], word: str) -> str:
    return f"{', '.join(items[:-1])}{',' * (len(items) > 2)} {word} {items[-1]}" if len(items) > 1 else "".join(items)


def _span(values: pd.Series, decimals: int) -> str:
    return " to ".join(dict.fromkeys(f"{value:.{decimals}f}" for value in (values.min(), values.max())))


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun if number == 1 else f'{noun}s'.replace('stimuluss', 'stimuli')}"
