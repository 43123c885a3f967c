"""From recordings to the tables of a study: their own, stacked, and those that pool them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from rtgaze.analysis.battery import picture_box, picture_path, read_reference
from rtgaze.analysis.exclusions import DEFAULT_RULES, Rules, kept
from rtgaze.analysis.experiment import Design
from rtgaze.analysis.looks import TOTALS, with_proportion
from rtgaze.analysis.saliency import compare_maps
from rtgaze.analysis.scores import breakdowns, group_tables, participant_scores
from rtgaze.analysis.source import LIVE, Source, named, sources_of
from rtgaze.analysis.source_tables import LABELS, TRIAL_TABLES, source_tables
from rtgaze.core.errors import RtgazeError, naming
from rtgaze.recording.folder import RecordingFolder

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

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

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
            sources = sources_of(RecordingFolder(folder), name)
            results = [(source, source_tables(source, design, rules, analysis.note)) for source in sources]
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
        analysis.note("Processed and live recordings are summarised apart. Run `rtgaze process` on all to pool them.")
    return analysis


def _note_small_areas(analysis: Analysis) -> None:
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


def _study_tables(analysis: Analysis) -> dict[str, pd.DataFrame]:
    tables = analysis.tables
    made = {"exclusions": _exclusions(analysis), "saliency": _saliency(analysis), "scores": participant_scores(tables)}
    made |= breakdowns(tables)
    if len(made["scores"]):
        made |= group_tables(made["scores"])
    if "looks" in tables:
        keys = ["participant", "model", "condition", "role", "time_s"]
        made["looks"] = with_proportion(tables["looks"].groupby(keys)[list(TOTALS)].sum().reset_index())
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
