"""All the tables of one recording and model. Each says the `recording`, `participant` and `model` of its rows."""

from collections.abc import Callable

import pandas as pd

from rtgaze.analysis import overview
from rtgaze.analysis.areas import least_width
from rtgaze.analysis.battery import battery_tables
from rtgaze.analysis.battery_log import read_battery_log
from rtgaze.analysis.exclusions import Rules, kept
from rtgaze.analysis.experiment import Design, experiment_tables
from rtgaze.analysis.groups import nested_mean
from rtgaze.analysis.sides import SIDES, side_tables
from rtgaze.analysis.source import Source
from rtgaze.analysis.trials import cut_trials

LABELS = ["recording", "participant", "model"]
TRIAL_TABLES = ("fixation", "zones", "viewing", "pursuit", "blink_trials", "trials")
LATENCIES = ("first_fixation_s", "looking_at_onset", "onset_s", "change_point_onset_s", "latency_s", "pursuit_lag_s")


def source_tables(source: Source, design: Design, rules: Rules, note: Callable[[str], None]) -> dict[str, pd.DataFrame]:
    """`note` is given what the report should say of them."""
    for remark in source.remarks:
        note(remark)
    events = source.events(design.events)
    fixations = overview.placed_fixations(events)
    tables = {
        **overview.check_tables(source),
        "events": events,
        "fixations": fixations,
        "blinks": overview.flagged_blinks(source.samples),
    }
    if "start" in set((log := read_battery_log(source.markers))["task"]):
        tables |= battery_tables(source, log, rules)
        if "end" not in set(log["task"]):
            note(f"The battery in {source.name} was cut short, and is analysed as far as it went.")
    if trials := cut_trials(source.markers, source.samples["time"].iloc[-1]):
        tables |= experiment_tables(source, trials, fixations, design, rules)
        if design.areas and (ignored := design.areas.ignored_columns(trials)):
            note(f"Columns of the areas table that no trial has as a variable: {', '.join(ignored)}.")
    elif design.areas or design.onset:
        note(f"{source.name} has no trial markers, and so no looks.")

    if source.samples["raw_x"].isna().all():
        tables |= _uncalibrated(source, tables.get("trials"), rules)
    if source.recording.manifest.offset_estimated:
        note("An estimated clock offset holds the reaction time, so latencies and looks over time are left out.")
        tables = {
            name: table.assign(**{c: float("nan") for c in LATENCIES if c in table})
            for name, table in tables.items()
            if name != "looks"
        }

    looking = [table for name, table in tables.items() if name in TRIAL_TABLES and name != "blink_trials"]
    spans = pd.DataFrame([span for table in looking for span in _spans(table)])
    row = overview.describe(source, spans.drop_duplicates())
    row["events"] = design.events or source.detector
    if "fixation" in tables and len(targets := kept(tables["fixation"])):
        measures = ("accuracy_deg", "rms_deg", "std_deg", "filtered_rms_deg")
        means = nested_mean(targets, measures, ["excluded"], ["trial"]).iloc[0]
        row |= {**means[list(measures)], "accuracy_px": float("nan"), "measured_by": "fixation task"}
    reason = rules.recording_reason(row["rate_hz"], row["face_missing"])
    if "areas" in tables:
        tables["areas"]["too_small"] = _too_small(tables["areas"], row)
    if reason:
        tables.pop("looks", None)
        tables = {name: table.assign(excluded=f"its recording: {reason}") for name, table in tables.items()}
    tables["recordings"] = pd.DataFrame([{**row, "excluded": reason}])
    labels = dict(zip(LABELS, (source.name, source.participant, source.model), strict=True))
    return {name: table.assign(**labels)[[*LABELS, *table]] for name, table in tables.items()}


def _uncalibrated(source: Source, trials: pd.DataFrame | None, rules: Rules) -> dict[str, pd.DataFrame]:
    screen = source.recording.manifest.screen
    if trials is None:
        return side_tables(source.samples, screen, pd.DataFrame())
    timed = trials[trials["onset"] < trials["stop"]]
    spans = timed.drop(columns=["start", "data_loss", "excluded"]).rename(columns={"onset": "start"})
    tables = side_tables(source.samples, screen, spans)
    # No trial has screen gaze, so only time beyond the frames is lost.
    covered_s = (totals := tables["uncalibrated_totals"])[[f"{side}_s" for side in SIDES]].sum(axis=1)
    timed = rules.apply(timed.assign(data_loss=(1 - covered_s / (totals["stop"] - totals["start"])).round(6).abs()))
    trials = pd.concat([timed, trials.drop(timed.index)]).sort_index()
    return tables | {"trials": trials, "uncalibrated_totals": totals.assign(excluded=timed["excluded"])}


def _spans(table: pd.DataFrame) -> list[dict[str, float]]:
    return table.loc[table["start"] < table["stop"], ["start", "stop"]].to_dict("records")


def _too_small(areas: pd.DataFrame, recording: dict) -> pd.Series:
    """1 or 0, and NaN where accuracy was not measured."""
    ratio = areas["narrowest_deg"] / least_width(recording["accuracy_deg"], recording["std_deg"])
    ratio = ratio.fillna(areas[["width", "height"]].min(axis=1) / least_width(recording["accuracy_px"]))
    return (ratio < 1).astype(float).where(ratio.notna())
