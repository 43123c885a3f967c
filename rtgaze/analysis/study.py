"""From recordings to the tables of a study: their own, stacked, and those that pool them."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from rtgaze.analysis import battery
from rtgaze.analysis import source as overview
from rtgaze.analysis.areas import AreaTable, least_width
from rtgaze.analysis.choices import EXCLUSION_COLUMNS, Choices, Exclusion, kept
from rtgaze.analysis.groups import nested_mean
from rtgaze.analysis.looks import SIDES, TOTALS, experiment_tables, side_tables, with_proportion
from rtgaze.analysis.saliency import compare_maps
from rtgaze.analysis.source import LIVE, Source, sources_of
from rtgaze.analysis.trials import find_trials
from rtgaze.core.errors import RtgazeError, naming
from rtgaze.core.screen import Box
from rtgaze.recording.folder import RecordingFolder

LISTED = 8
LABELS = ["recording", "participant", "model"]
TRIAL_TABLES = (*(task.table for task in battery.TASKS), "trials")
LATENCIES = ("first_fixation_s", "looking_at_onset", "onset_s", "change_point_onset_s", "latency_s", "pursuit_lag_s")


@dataclass(repr=False)
class Results:
    """The tables of a study, with what they were made from.

    Attributes:
        choices: The options.
        areas: The table of areas, if one was given.
        folders: Each recording's folder, by its name.
        tables: The tables by name. None of them is empty.
        examples: One recording for each model, for the figures that show single samples.
        failures: Why a recording could not be analysed, by its name.
        notes: What a reader of the results should know.
    """

    choices: Choices
    areas: AreaTable | None
    folders: dict[str, Path]
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    examples: dict[str, Source] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def note(self, text: str) -> None:
        """Add a note, unless it is there already."""
        if text not in self.notes:
            self.notes.append(text)

    def kept(self, name: str, model: str) -> pd.DataFrame:
        """A model's rows of a table that were not excluded; none if there is no such table."""
        table = self.tables.get(name, pd.DataFrame(columns=["model"]))
        table = table[table["model"] == model]
        return kept(table) if "excluded" in table else table

    def pictures(self, model: str) -> Iterator[tuple[Path, Box, pd.DataFrame]]:
        """Yield each battery picture's path, its place in degrees, and the kept fixations on it."""
        views, paths = self.kept("viewing", model), self.kept("scanpaths", model)
        for image, own in paths.groupby("image") if len(paths) else ():
            view = views[views["image"] == image].iloc[0]
            yield battery.picture_path(self.folders[view.recording], image), battery.picture_box(view), own

    def of_example(self, name: str, model: str) -> pd.DataFrame:
        """The rows of a table that belong to the model's example, excluded or not."""
        table = self.tables.get(name, pd.DataFrame(columns=LABELS))
        return table[(table["model"] == model) & (table["recording"] == self.examples[model].name)]


def measure_study(analysis: Results) -> None:
    """Fill in the results for their `folders`. A recording that cannot be analysed is listed in `failures`.

    Raises:
        RtgazeError: No recording can be analysed, or the choices need markers that none has.
    """
    parts: dict[str, list[pd.DataFrame]] = defaultdict(list)
    merits: dict[str, tuple[int, int]] = {}
    for name, folder in analysis.folders.items():
        try:
            sources = sources_of(RecordingFolder(folder), name)
            results = [(source, _source_tables(source, analysis)) for source in sources]
        except RtgazeError as error:
            analysis.failures[name] = naming(folder, error)
            continue
        for source, tables in results:
            # The best example is one that was kept, and has the most to show.
            merit = len(kept(tables["recordings"])), sum(len(tables.get(name, ())) > 0 for name in TRIAL_TABLES)
            if merit > merits.get(source.model, (-1, -1)):
                merits[source.model], analysis.examples[source.model] = merit, source
            for table_name, table in tables.items():
                parts[table_name] += [table] if len(table) else []
    if not parts:
        raise RtgazeError(next(iter(analysis.failures.values())))
    tables = analysis.tables = {name: _stacked(own) for name, own in parts.items() if own}
    _require_trials(analysis)
    tables |= _study_tables(analysis)
    _note_small_areas(analysis)
    analysis.tables = {name: table for name, table in tables.items() if len(table)}
    if LIVE in analysis.examples and len(analysis.examples) > 1:
        analysis.note("Processed and live recordings are summarised apart. Run `rtgaze.process` on all to pool them.")


def _note_small_areas(analysis: Results) -> None:
    if "areas" not in analysis.tables:
        return
    areas = analysis.tables["areas"]
    if len(small := areas[areas["too_small"] == 1]):
        names = small["area"].unique().tolist()
        listed = ", ".join(names[:LISTED]) + ", and others" * (len(names) > LISTED)
        analysis.note(
            "Too small for the measured accuracy (narrower than twice the accuracy and the STD together), in "
            f"{small['recording'].nunique()} of {areas['recording'].nunique()} recordings: {listed}. "
            "Looks at them will often be counted elsewhere.",
        )
    if areas["too_small"].isna().any():
        analysis.note("Where accuracy was not measured, it is not known whether the areas are large enough.")


def _study_tables(analysis: Results) -> dict[str, pd.DataFrame]:
    tables = analysis.tables
    made = {"exclusions": _exclusions(analysis), "saliency": _saliency(analysis), **battery.study_tables(tables)}
    if "role_measures" in tables:
        # Missing latencies stay out of the mean, and `fixated` counts the others.
        by_role = kept(tables["role_measures"]).groupby(["participant", "model", "condition", "role"])
        counts = {"trials": by_role["dwell_s"].count(), "fixated": by_role["first_fixation_s"].count()}
        means = by_role[["dwell_s", "dwell_share", "fixations", "first_fixation_s"]].mean()
        made["area_means"] = means.assign(**counts).reset_index()
    if "looks" in tables:
        keys = ["participant", "model", "condition", "role", "time_s"]
        made["looks"] = with_proportion(tables["looks"].groupby(keys)[list(TOTALS)].sum().reset_index())
    return made


def _saliency(analysis: Results) -> pd.DataFrame:
    """Each picture's fixations, pooled over participants, against its reference map."""
    rows = []
    for model in analysis.examples:
        for path, box, own in analysis.pictures(model):
            if (reference := battery.read_reference(path)) is not None:
                scores = compare_maps(own[["x_deg", "y_deg"]].to_numpy(), box, reference)
                rows.append({"model": model, "image": path.name, "fixations": len(own), **scores})
    return pd.DataFrame(rows)


def _exclusions(analysis: Results) -> pd.DataFrame:
    failed = {"table": "recordings", "code": "unreadable"}
    rows = [{"recording": name, "reason": why, **failed} for name, why in analysis.failures.items()]
    for name in filter(analysis.tables.__contains__, ("recordings", *TRIAL_TABLES)):
        own = analysis.tables[name].query("exclusion_code not in ('', 'recording')")
        listed = own.filter([*LABELS, "trial", "start"])
        rows += listed.assign(table=name, code=own["exclusion_code"], reason=own["excluded"]).to_dict("records")
    return pd.DataFrame(rows, None, [*LABELS, "table", "trial", "start", "code", "reason"], object).drop_duplicates()


def _require_trials(analysis: Results) -> None:
    tables, onset = analysis.tables, analysis.choices.onset
    if (analysis.areas or onset) and "trials" not in tables:
        raise RtgazeError(
            "No marker starts a trial. Send `trial 1` and so on, on LSL's clock, or leave out `areas=` and `onset=`."
        )
    if onset and tables["trials"]["onset"].isna().all():
        raise RtgazeError(f"No trial has the marker '{onset}'. Give `onset=` a text from markers.csv.")


def _stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    columns = list(dict.fromkeys(name for table in tables for name in table))
    # Without its empty columns, as pandas 2 warns of their type.
    table = pd.concat([t.dropna(axis=1, how="all") for t in tables], ignore_index=True).reindex(columns=columns)
    return table.fillna(dict.fromkeys(EXCLUSION_COLUMNS, ""))


def _source_tables(source: Source, analysis: Results) -> dict[str, pd.DataFrame]:
    """All the tables of one recording and model, each with the `LABELS`."""
    choices, note = analysis.choices, analysis.note
    for remark in source.remarks:
        note(remark)
    events = source.events(choices.events)
    fixations = overview.placed_fixations(events)
    tables = {**overview.check_tables(source), "events": events, "fixations": fixations}
    tables["blinks"] = overview.flagged_blinks(source.samples)
    if "start" in set((log := battery.read_battery_log(source.markers))["task"]):
        tables |= battery.battery_tables(source, log, choices)
        if "end" not in set(log["task"]):
            note(f"The battery in {source.name} was cut short, and is analysed as far as it went.")
    if trials := find_trials(source.markers, source.samples["time"].iloc[-1]):
        tables |= experiment_tables(source, trials, fixations, analysis.areas, choices)
        if analysis.areas and (ignored := analysis.areas.ignored_columns(trials)):
            note(f"Columns of the areas table that no trial has as a variable: {', '.join(ignored)}.")
    elif analysis.areas or choices.onset:
        note(f"{source.name} has no trial markers, and so no looks.")

    if source.samples["raw_x"].isna().all():
        tables |= _uncalibrated(source, tables.get("trials"), choices)
    if source.recording.manifest.offset_estimated:
        note("An estimated clock offset holds the reaction time, so latencies and looks over time are left out.")
        tables = {name: table.assign(**table.filter(LATENCIES) * math.nan) for name, table in tables.items()}
        tables.pop("looks", None)

    looking = [table for name, table in tables.items() if name in TRIAL_TABLES and name != "blink_trials"]
    spans = pd.DataFrame([span for table in looking for span in _spans(table)])
    row = overview.describe(source, spans.drop_duplicates())
    row["events"] = choices.events or source.detector
    if "fixation" in tables and len(targets := kept(tables["fixation"])):
        measures = ("accuracy_deg", "rms_deg", "std_deg", "filtered_rms_deg")
        means = nested_mean(targets, measures, ["excluded"], ["trial"]).iloc[0]
        row |= {**means[list(measures)], "accuracy_px": float("nan"), "measured_by": "fixation task"}
    exclusion = choices.judge_recording(row["rate_hz"], row["face_missing"])
    if "areas" in tables:
        tables["areas"]["too_small"] = _too_small(tables["areas"], row)
    if exclusion.exclusion_code:
        tables.pop("looks", None)
        inherited = Exclusion("recording", f"its recording: {exclusion.excluded}")
        tables = {name: table.assign(**inherited._asdict()) for name, table in tables.items()}
    tables["recordings"] = pd.DataFrame([row | exclusion._asdict()])
    labels = dict(zip(LABELS, (source.name, source.participant, source.model), strict=True))
    return {name: table.assign(**labels)[[*LABELS, *table]] for name, table in tables.items()}


def _uncalibrated(source: Source, trials: pd.DataFrame | None, choices: Choices) -> dict[str, pd.DataFrame]:
    screen = source.recording.manifest.screen
    if trials is None:
        return side_tables(source.samples, screen, pd.DataFrame())
    timed = trials[trials["onset"] < trials["stop"]]
    spans = timed.drop(columns=["start", "data_loss", *EXCLUSION_COLUMNS]).rename(columns={"onset": "start"})
    tables = side_tables(source.samples, screen, spans)
    # No trial has screen gaze, so only time beyond the frames is lost.
    covered_s = (totals := tables["uncalibrated_totals"])[[f"{side}_s" for side in SIDES]].sum(axis=1)
    timed = choices.judge_trials(
        timed.assign(data_loss=(1 - covered_s / (totals["stop"] - totals["start"])).round(6).abs())
    )
    trials = pd.concat([timed, trials.drop(timed.index)]).sort_index()
    return tables | {"trials": trials, "uncalibrated_totals": totals.assign(**timed[EXCLUSION_COLUMNS])}


def _spans(table: pd.DataFrame) -> list[dict[str, float]]:
    return table.loc[table["start"] < table["stop"], ["start", "stop"]].to_dict("records")


def _too_small(areas: pd.DataFrame, recording: dict) -> pd.Series:
    """1 or 0, and NaN where accuracy was not measured."""
    ratio = areas["narrowest_deg"] / least_width(recording["accuracy_deg"], recording["std_deg"])
    ratio = ratio.fillna(areas[["width", "height"]].min(axis=1) / least_width(recording["accuracy_px"]))
    return (ratio < 1).astype(float).where(ratio.notna())
