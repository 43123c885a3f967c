"""From recordings to tables. Every table says the `recording`, `participant` and `model` of its rows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from rtgaze.analysis import overview
from rtgaze.analysis.areas import least_width
from rtgaze.analysis.battery import battery_tables, picture_box, picture_path, read_reference
from rtgaze.analysis.battery_log import read_battery_log
from rtgaze.analysis.exclusions import DEFAULT_RULES, Rules, kept
from rtgaze.analysis.experiment import Design, experiment_tables
from rtgaze.analysis.groups import nested_mean
from rtgaze.analysis.looks import COUNTS, with_proportion
from rtgaze.analysis.saliency import compare_maps
from rtgaze.analysis.scores import breakdowns, group_tables, participant_scores
from rtgaze.analysis.sides import SIDES, side_tables
from rtgaze.analysis.source import LIVE, Source, named, sources_of
from rtgaze.analysis.trials import cut_trials
from rtgaze.errors import RtgazeError, naming
from rtgaze.recording.recording import Recording

LABELS = ["recording", "participant", "model"]
TRIAL_TABLES = ("fixation", "zones", "viewing", "pursuit", "blink_trials", "trials")
LATENCIES = ("first_fixation_s", "looking_at_onset", "onset_s", "change_point_onset_s", "latency_s", "pursuit_lag_s")
LISTED = 8
NO_DESIGN = Design()


@dataclass
class Analysis:
    """`tables` holds none that is empty. `examples` has one source for each model, for figures of raw traces."""

    design: Design
    rules: Rules
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    folders: dict[str, Path] = field(default_factory=dict)
    examples: dict[str, Source] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def kept(self, name: str, model: str) -> pd.DataFrame:
        """A model's rows of a table that were not excluded; none if there is no such table."""
        table = self.tables.get(name, pd.DataFrame(columns=["model"]))
        table = table[table["model"] == model]
        return kept(table) if "excluded" in table else table

    def of_example(self, name: str, model: str) -> pd.DataFrame:
        """The rows of a table that belong to the model's example, excluded or not."""
        table = self.tables.get(name, pd.DataFrame(columns=LABELS))
        return table[(table["model"] == model) & (table["recording"] == self.examples[model].name)]


def analyze(folders: Sequence[Path], design: Design = NO_DESIGN, rules: Rules = DEFAULT_RULES) -> Analysis:
    """A recording that cannot be analysed is listed in `failures`, unless it is true of them all."""
    analysis = Analysis(design, rules, folders=named(folders))
    parts: dict[str, list[pd.DataFrame]] = defaultdict(list)
    merits: dict[str, tuple[int, int]] = {}
    for name, folder in analysis.folders.items():
        try:
            results = [(source, _tables(source, analysis)) for source in sources_of(Recording(folder), name)]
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
        _note(analysis, "Processed and live recordings are summarised apart. Run `rtgaze process` on all to pool them.")
    return analysis


def _tables(source: Source, analysis: Analysis) -> dict[str, pd.DataFrame]:
    """One source's tables."""
    design, rules = analysis.design, analysis.rules
    for remark in source.remarks:
        _note(analysis, remark)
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
            _note(analysis, f"The battery in {source.name} was cut short, and is analysed as far as it went.")
    if trials := cut_trials(source.markers, source.samples["time"].iloc[-1]):
        tables |= experiment_tables(source, trials, fixations, design, rules)
        if design.areas and (ignored := design.areas.ignored_columns(trials)):
            _note(analysis, f"Columns of the areas table that no trial has as a variable: {', '.join(ignored)}.")
    elif design.areas or design.onset:
        _note(analysis, f"{source.name} has no trial markers, and so no looks.")

    if source.samples["raw_x"].isna().all():
        tables |= _uncalibrated(source, tables.get("trials"), rules)
    if source.recording.manifest.offset_estimated:
        _note(
            analysis,
            "An estimated clock offset holds the reaction time, so latencies and looks over time are left out.",
        )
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


def _note_small_areas(analysis: Analysis) -> None:
    if "areas" not in analysis.tables:
        return
    areas = analysis.tables["areas"]
    if len(small := areas[areas["too_small"] == 1]):
        names = small["area"].unique().tolist()
        listed = ", ".join(names[:LISTED]) + ", and others" * (len(names) > LISTED)
        _note(
            analysis,
            "Too small for the measured accuracy (narrower than twice the accuracy and the STD together), in "
            f"{small['recording'].nunique()} of {areas['recording'].nunique()} recordings: {listed}. "
            "Looks at them will often be counted elsewhere.",
        )
    if areas["too_small"].isna().any():
        _note(analysis, "Where accuracy was not measured, it is not known whether the areas are large enough.")


def _study_tables(analysis: Analysis) -> dict[str, pd.DataFrame]:
    tables = analysis.tables
    made = {"exclusions": _exclusions(analysis), "saliency": _saliency(analysis), "scores": participant_scores(tables)}
    made |= breakdowns(tables)
    if len(made["scores"]):
        made |= group_tables(made["scores"])
    if "looks" in tables:
        keys = ["participant", "model", "condition", "role", "time_s"]
        made["looks"] = with_proportion(tables["looks"].groupby(keys)[list(COUNTS)].sum().reset_index())
    return made


def _saliency(analysis: Analysis) -> pd.DataFrame:
    """Each picture's fixations, pooled over participants, against its reference map."""
    rows = []
    for model in analysis.examples:
        paths = analysis.kept("scanpaths", model)
        for image, own in paths.groupby("image") if len(paths) else ():
            views = analysis.kept("viewing", model)
            view = views[views["image"] == image].iloc[0]
            reference = read_reference(picture_path(analysis.folders[view.recording], image))
            if reference is not None:
                scores = compare_maps(own[["x_deg", "y_deg"]].to_numpy(), picture_box(view), reference)
                rows.append({"model": model, "image": image, "fixations": len(own), **scores})
    return pd.DataFrame(rows)


def _exclusions(analysis: Analysis) -> pd.DataFrame:
    rows = [{"recording": name, "table": "recordings", "reason": why} for name, why in analysis.failures.items()]
    for name in ("recordings", *TRIAL_TABLES):
        table = analysis.tables.get(name, pd.DataFrame(columns=["excluded"]))
        own = table[[bool(why) and not why.startswith("its recording") for why in table["excluded"]]]
        rows += (
            own.filter([*LABELS, "trial", "start"]).assign(table=name, reason=own.get("excluded")).to_dict("records")
        )
    return pd.DataFrame(rows, columns=[*LABELS, "table", "trial", "start", "reason"], dtype=object).drop_duplicates()


def _require_trials(analysis: Analysis) -> None:
    tables, design = analysis.tables, analysis.design
    if (design.areas or design.onset) and "trials" not in tables:
        raise RtgazeError(
            "No marker starts a trial. Send `trial 1` and so on, on LSL's clock, or leave out --areas and --onset."
        )
    if design.onset and tables["trials"]["onset"].isna().all():
        raise RtgazeError(f"No trial has the marker '{design.onset}'. Give --onset a text from markers.csv.")


def _stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    columns = list(dict.fromkeys(name for table in tables for name in table))
    # Without its empty columns, as pandas 2 warns of their type.
    table = pd.concat([t.dropna(axis=1, how="all") for t in tables], ignore_index=True).reindex(columns=columns)
    return table.fillna({"excluded": ""})


def _note(analysis: Analysis, text: str) -> None:
    if text not in analysis.notes:
        analysis.notes.append(text)
