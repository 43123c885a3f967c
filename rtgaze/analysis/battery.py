"""Analyse the battery: read its markers, measure each task, and score each participant.

`TASKS`, at the end, has one record for each task. Gaze is raw, except in the columns that say `filtered`.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import pandas as pd

from rtgaze.analysis import pursuit
from rtgaze.analysis.blinks import measure_blinks
from rtgaze.analysis.choices import EXCLUSION_COLUMNS, Choices, kept, with_exclusions
from rtgaze.analysis.comparison import paired_tests, repeated_anova, task_z_scores
from rtgaze.analysis.fixation import measure_fixation
from rtgaze.analysis.free_viewing import measure_viewing
from rtgaze.analysis.groups import nested_mean, summarize, winsorized_mean
from rtgaze.analysis.online import judge_interruptions
from rtgaze.analysis.pursuit import measure_pursuit
from rtgaze.analysis.saliency import auc
from rtgaze.analysis.tracking import Tracking, with_degrees
from rtgaze.analysis.trials import TIMING
from rtgaze.analysis.zones import classify_zones, measure_zones, score_zones
from rtgaze.core.errors import RtgazeError
from rtgaze.core.markers import parse_marker
from rtgaze.core.screen import Box
from rtgaze.core.settings import BlinkSignal
from rtgaze.core.tables import MAX_NUMBER
from rtgaze.events.blink_change_points import openness
from rtgaze.events.clustering import noise_rms
from rtgaze.procedures.battery.stimuli import FRAME_DEG, STIMULI, frame_px, read_picture, reference_map

NUMBERS = ("trial", "item", "x", "y", "width", "height")
SIGNALS: tuple[BlinkSignal, ...] = ("ear", "network")
FILTERED = ("accuracy_deg", "rms_deg", "std_deg")
MAP_HEIGHT_PX = 900  # the paper's. A map's size moves the third decimal of its scores.
PERSON = ["participant", "model"]
TRIAL = ["recording", "trial"]
FIXATION_MEASURES = (*FILTERED, "bcea_deg2", *(f"filtered_{name}" for name in FILTERED))


Tables = dict[str, pd.DataFrame]


class Run(NamedTuple):
    """One recording's battery, with the `log` of `read_battery_log` and the `tables` of the tasks measured so far."""

    tracking: Tracking
    log: pd.DataFrame
    choices: Choices
    tables: Tables

    def judge(self, stimuli: pd.DataFrame) -> pd.DataFrame:
        """Return a table that has `start`, `stop` and `data_loss`, with the `EXCLUSION_COLUMNS` added."""
        pairs = zip(judge_interruptions(self.tracking.markers, stimuli), stimuli["data_loss"], strict=True)
        return with_exclusions(stimuli, [interrupted or self.choices.judge_loss(loss) for interrupted, loss in pairs])


class Score(NamedTuple):
    """How the report shows a score, beside the webcams of Saxena et al. 2023 and the trackers of Ehinger et al. 2019.

    The webcam values of gaze measures are those of MPIIGaze, ETH-XGaze and FAZE.
    """

    label: str
    decimals: int
    webcam: str = ""
    pupil_core: str = ""
    eyelink: str = ""
    scale: float = 1


class Task(NamedTuple):
    """How one task of the battery is analysed.

    Attributes:
        table: The name of its table with a row for each stimulus. That has `trial`, `start`, `stop` and the columns
            that `Run.judge` adds.
        measure: Returns that table, and any others, for one recording. They are empty if the task was not reached.
        score: Given the whole study's tables, returns its scores as columns, indexed by participant and model.
        scores: How the report shows each of those columns.
    """

    table: str
    measure: Callable[[Run], Tables]
    score: Callable[[Tables], pd.DataFrame]
    scores: dict[str, Score]


def read_battery_log(markers: pd.DataFrame) -> pd.DataFrame:
    """Read what the battery showed from its markers, such as `battery fixation trial=1 item=7 x=960 y=540`.

    Args:
        markers: A table of `time` and `text`.

    Returns:
        A row for each scene, with its name in `task`, its `start` and `stop`, `image`, `seed` and the `NUMBERS`.
        `before` is the start of the scene before it, and trial 0 is practice. A scene lasts until the next marker
        that is not a beep. It has no `stop` if the battery ended during it, or the camera stopped.
    """
    rows = []
    for time_s, text in markers[["time", "text"]].itertuples(index=False):
        words, values = parse_marker(text) if "battery" in text else ([], {})
        if len(words) == 2 and words[0] == "battery":
            rows.append({**values, "task": words[1], "start": time_s})
    log = pd.DataFrame(rows, columns=["task", "start", "image", "seed", *NUMBERS]).astype({"start": float})
    starts = log.loc[log["task"] != "beep", "start"]
    numbers = {name: pd.to_numeric(log[name], errors="coerce").astype(float) for name in NUMBERS}
    numbers = {name: values.where(values.abs() <= MAX_NUMBER) for name, values in numbers.items()}
    stops = starts.mask(log["task"] == "interrupted").shift(-1)
    return log.assign(before=starts.shift(), stop=stops, **numbers)


def presentations(log: pd.DataFrame, task: str, *columns: str) -> pd.DataFrame:
    """Return `trial`, `start`, `stop` and the `columns` of a task's finished stimuli, without the practice."""
    rows = log[(log["task"] == task) & (log["trial"] > 0) & (log["stop"] > log["start"])]
    rows = rows[["trial", *columns, "start", "stop"]].dropna().reset_index(drop=True)
    return rows.astype({name: int for name in ("trial", "item") if name in rows})


def battery_tables(tracking: Tracking, log: pd.DataFrame, choices: Choices) -> Tables:
    """Return the tables of every task for one recording, whose `log` is from `read_battery_log`."""
    run = Run(tracking, log, choices, {})
    for task in TASKS:
        run.tables.update(task.measure(run))
    return run.tables


def study_tables(tables: Tables) -> Tables:
    """From a study's stacked tables, return each participant's `scores`, their breakdowns and the group's tables."""
    done = [task for task in TASKS if task.table in tables and len(kept(tables[task.table]))]
    if not done:
        return {}
    scores = pd.concat([task.score(tables) for task in done], axis=1).dropna(axis=1, how="all").reset_index()
    made = {"scores": scores, **group_tables(scores)}
    if "fixation" in tables and len(targets := kept(tables["fixation"])):
        measures = [*FIXATION_MEASURES, "data_loss", "effective_hz", "eccentricity_deg"]
        places = ["x_deg", "y_deg", "gaze_x_deg", "gaze_y_deg"]
        made["fixation_by_target"] = nested_mean(targets, [*places, *measures], [*PERSON, "target"])
        made["fixation_by_region"] = nested_mean(targets, measures, [*PERSON, "region"], TRIAL)
    if "zones" in tables:
        pairs = kept(tables["zones"]).groupby([*PERSON, "grid", "shown", "seen"])
        made["zone_confusion"] = pairs.size().reset_index(name="n")
    return made


def group_tables(scores: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the `summary` and, if enough participants have several models, the tables that compare those."""
    long = scores.melt(PERSON, var_name="measure", value_name="score").dropna()
    anovas, pairs, z_scores = [], [], task_z_scores(scores)
    for measure, rows in long.groupby("measure", sort=False):
        with suppress(RtgazeError):  # too few participants or models
            anovas.append(repeated_anova(rows, "score").assign(measure=measure))
            pairs.append(paired_tests(rows, "score").assign(measure=measure))
    with suppress(RtgazeError):
        anovas.append(repeated_anova(z_scores, "z", ["model", "task"]).assign(measure="z"))
        means = z_scores.pivot(index=PERSON, columns="task", values="z").dropna().mean(axis=1)
        pairs.append(paired_tests(means.rename("z").reset_index(), "z").assign(measure="z"))
    tables = {"summary": summarize(long, "score", ["model", "measure"])}
    if anovas:
        tables |= {"anova": pd.concat(anovas), "paired_tests": pd.concat(pairs), "z_scores": z_scores}
    return tables


def picture_path(folder: Path, image: str) -> Path:
    """Return the path of a recording's own copy of a picture."""
    return folder / STIMULI / Path(image).name


def picture_box(view: pd.Series) -> Box:
    """Return where the picture of a row of `viewing` was, in degrees from the centre."""
    return Box(0, 0, view.width_deg, view.height_deg)


def read_reference(picture: Path) -> np.ndarray | None:
    """Return a picture's reference saliency map as grey levels, or None if it has none."""
    path = reference_map(picture)
    if path is None:
        return None
    grey = read_picture(path, 2 * MAP_HEIGHT_PX, grey=True)
    return cv2.resize(grey, (max(int(MAP_HEIGHT_PX * grey.shape[1] / len(grey)), 1), MAP_HEIGHT_PX))


def _measure_fixation(run: Run) -> Tables:
    tracking = run.tracking
    targets = presentations(run.log, "fixation", "item", "x", "y").rename(columns={"item": "target"})
    raw, filtered = (measure_fixation(tracking.gaze(filtered), targets, tracking.screen) for filtered in (False, True))
    table = with_degrees(raw, tracking).join(filtered[list(FILTERED)].add_prefix("filtered_"))
    return {"fixation": run.judge(table)}


def _score_fixation(tables: Tables) -> pd.DataFrame:
    # Loss is over every target of the kept recordings: leaving out or clipping the worst would hide it.
    every_target = tables["fixation"].merge(kept(tables["recordings"])[["recording", "model"]])
    losses = every_target.groupby(PERSON)[["data_loss", "effective_hz"]].mean()
    return pd.concat([_means(tables["fixation"], FIXATION_MEASURES), losses], axis=1).add_prefix("fixation_")


def _measure_zones(run: Run) -> Tables:
    medians = run.judge(measure_zones(run.tracking.gaze(), presentations(run.log, "zones", "x", "y")))
    return {"zones": classify_zones(medians, frame_px(run.tracking.screen))}


def _score_zones(tables: Tables) -> pd.DataFrame:
    zones = score_zones(kept(tables["zones"]), PERSON).pivot(index=PERSON, columns="grid")
    return zones.set_axis([f"zone_{measure}_{grid}" for measure, grid in zones], axis=1)


def _measure_viewing(run: Run) -> Tables:
    """In the frame's own degrees, which are even across it, so that a picture is the same on every screen."""
    tracking, rms_deg = run.tracking, winsorized_mean(kept(run.tables["fixation"])["rms_deg"])
    frame = frame_px(tracking.screen)
    points_deg = FRAME_DEG.point(frame.share(tracking.raw_px))
    shown = presentations(run.log, "viewing", "image", "width", "height")
    width_deg, height_deg = (shown[["width", "height"]].to_numpy() / frame.size * FRAME_DEG.size).T
    radius_deg = (noise_rms(points_deg) if math.isnan(rms_deg) else rms_deg) / 2
    shown = shown.drop(columns=["width", "height"]).assign(width_deg=width_deg, height_deg=height_deg)
    views, paths = measure_viewing(tracking.gaze_in(points_deg), shown, FRAME_DEG, radius_deg)
    reference_of = cache(lambda image: read_reference(picture_path(tracking.recording.folder, image)))
    aucs = [
        math.nan
        if (reference := reference_of(view.image)) is None
        else auc(paths[paths.index == view.Index][["x", "y"]].to_numpy(), picture_box(view), reference)
        for view in views.itertuples()
    ]
    views = run.judge(views.assign(auc=aucs, radius_deg=radius_deg))
    paths = paths.rename(columns={"x": "x_deg", "y": "y_deg"})
    return {"viewing": views, "scanpaths": _under(views[["trial", "image", *EXCLUSION_COLUMNS]], paths)}


def _score_viewing(tables: Tables) -> pd.DataFrame:
    return kept(tables["viewing"]).groupby(PERSON)[["fixations", "entropy", "auc"]].mean().add_prefix("viewing_")


def _measure_pursuit(run: Run) -> Tables:
    ramps = presentations(run.log, "pursuit", "item", "before").rename(columns={"item": "angle", "before": "click"})
    gaze = run.tracking.gaze_in(run.tracking.screen.to_deg(run.tracking.raw_px))
    return {"pursuit": run.judge(measure_pursuit(gaze, ramps))}


def _score_pursuit(tables: Tables) -> pd.DataFrame:
    return _means(tables["pursuit"], pursuit.MEASURES).add_prefix("pursuit_")


def _measure_blinks(run: Run) -> Tables:
    tracking, log = run.tracking, run.log
    beeps_s = log.loc[log["task"] == "beep", "start"].to_numpy()
    trials, blinks = [], []
    for signal in SIGNALS:
        lids = tracking.samples[TIMING].assign(openness=openness(tracking.samples, signal))
        counts, found = measure_blinks(lids, presentations(log, "blinks").assign(signal=signal), beeps_s)
        trials.append(run.judge(counts))
        blinks.append(_under(trials[-1][["trial", "signal", *EXCLUSION_COLUMNS]], found))
    return {"blink_trials": pd.concat(trials, ignore_index=True), "cued_blinks": pd.concat(blinks, ignore_index=True)}


def _score_blinks(tables: Tables) -> pd.DataFrame:
    parts = [
        _means(own, measures).add_prefix(f"blink_{signal}_")
        for name, measures in (("blink_trials", ["count"]), ("cued_blinks", ["latency_s", "duration_s"]))
        if name in tables
        for signal, own in kept(tables[name]).groupby("signal")
    ]
    return pd.concat(parts, axis=1)


def _means(table: pd.DataFrame, measures: Sequence[str]) -> pd.DataFrame:
    """Each participant's winsorized means over the kept rows: first within each trial, then over trials."""
    return nested_mean(kept(table), measures, PERSON, TRIAL).set_index(PERSON)


def _under(parents: pd.DataFrame, events: pd.DataFrame) -> pd.DataFrame:
    """Each event beside the columns of the row whose label it has."""
    return pd.concat([parents.loc[events.index].reset_index(drop=True), events.reset_index(drop=True)], axis=1)


FIXATION_SCORES = {
    "fixation_accuracy_deg": Score("Fixation accuracy, °", 2, "3.70 / 3.40 / 2.44", "0.82", "0.57"),
    "fixation_rms_deg": Score("Precision (RMS), °", 2, "2.33 / 1.80 / 0.47", "0.119", "0.023"),
    "fixation_std_deg": Score("Precision (STD), °", 2, "2.96 / 2.39 / 1.63", "0.311", "0.193"),
    "fixation_bcea_deg2": Score("BCEA (68%), square °", 2),
    "fixation_filtered_accuracy_deg": Score("Fixation accuracy, filtered, °", 2),
    "fixation_filtered_rms_deg": Score("Precision (RMS), filtered, °", 2),
    "fixation_filtered_std_deg": Score("Precision (STD), filtered, °", 2),
    "fixation_data_loss": Score("Data loss on targets, %", 1, scale=100),
    "fixation_effective_hz": Score("Effective rate, Hz", 1),
}
ZONES_SCORES = {
    "zone_accuracy_4x4": Score("Zone accuracy 4×4, %", 0, "43 / 46 / 65", scale=100),
    "zone_accuracy_2x2": Score("Zone accuracy 2×2, %", 0, "78 / 80 / 88", scale=100),
    "zone_accuracy_2x1": Score("Zone accuracy, left or right, %", 0, "94 / 96 / 98", scale=100),
    "zone_accuracy_1x2": Score("Zone accuracy, top or bottom, %", 0, "82 / 83 / 89", scale=100),
    "zone_precision_4x4": Score("Zone precision 4×4, %", 0, "48 / 53 / 70", scale=100),
    "zone_precision_2x2": Score("Zone precision 2×2, %", 0, "80 / 83 / 90", scale=100),
    "zone_precision_2x1": Score("Zone precision, left or right, %", 0, "95 / 96 / 98", scale=100),
    "zone_precision_1x2": Score("Zone precision, top or bottom, %", 0, "84 / 86 / 91", scale=100),
}
VIEWING_SCORES = {
    "viewing_fixations": Score("Fixations per picture ¹", 1, "14 / 13 / 12"),
    "viewing_entropy": Score("Gaze entropy ¹", 2, "0.40 / 0.38 / 0.35"),
    "viewing_auc": Score("AUC against the reference maps ²", 2, "0.50 / 0.53 / 0.61"),
    "pooled_cc": Score("CC of the pooled heatmaps ²", 2, "0.46 / 0.47 / 0.58"),
    "pooled_sim": Score("SIM of the pooled heatmaps ²", 2, "0.37 / 0.38 / 0.43"),
}
PURSUIT_SCORES = {
    "pursuit_error_deg": Score("Pursuit direction error, °", 1, "13.39 / 9.55 / 8.09"),
    "pursuit_onset_s": Score("Pursuit onset, first movement, ms", 0, scale=1000),
    "pursuit_change_point_onset_s": Score("Pursuit change point, ms", 0, "267 / 291 / 324", "245", "241", 1000),
    "pursuit_duration_s": Score("Pursuit duration, ms", 0, "540 / 570 / 588", scale=1000),
}
BLINKS_SCORES = {
    "blink_ear_count": Score("Blinks for 7 beeps, EAR", 1, "6.9", "5.3", "7.1"),
    "blink_network_count": Score("Blinks for 7 beeps, network", 1, "5.3", "5.3", "7.1"),
    "blink_ear_latency_s": Score("Blink latency, EAR, ms", 0, "381", scale=1000),
    "blink_network_latency_s": Score("Blink latency, network, ms", 0, "419", scale=1000),
    "blink_ear_duration_s": Score("Blink duration, EAR, ms", 0, "403", "214", "190", 1000),
    "blink_network_duration_s": Score("Blink duration, network, ms", 0, "212", "214", "190", 1000),
}
# In the order of measuring: free viewing takes its clustering radius from the fixation task.
TASKS = (
    Task("fixation", _measure_fixation, _score_fixation, FIXATION_SCORES),
    Task("zones", _measure_zones, _score_zones, ZONES_SCORES),
    Task("viewing", _measure_viewing, _score_viewing, VIEWING_SCORES),
    Task("pursuit", _measure_pursuit, _score_pursuit, PURSUIT_SCORES),
    Task("blink_trials", _measure_blinks, _score_blinks, BLINKS_SCORES),
)
SCORES = {name: score for task in TASKS for name, score in task.scores.items()}
