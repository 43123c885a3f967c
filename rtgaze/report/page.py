"""The report's page: from an analysis to one HTML text that needs no other file."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

import rtgaze
from rtgaze.analysis.battery import SCORES
from rtgaze.analysis.looks import SIDES
from rtgaze.analysis.study import Results
from rtgaze.report.figures import Plot, battery_figures, looks_figure, recording_figures, styled, z_figure
from rtgaze.report.methods import SCALE, methods_paragraph, recording_grade, verdicts

MAX_ROWS = 300  # of a table in the page
MIXED_DELAYS = "The camera's delay was subtracted in some recordings only. Latencies in the others are longer by it."
Columns = Mapping[str, tuple[str, str]]  # a column's heading and format
RECORDINGS: Columns = {
    "recording": ("Recording", "{}"),
    "model": ("Samples", "{}"),
    "grade": ("Quality", "{}"),
    "accuracy_deg": ("Accuracy, °", "{:.2f}"),
    "measured_by": ("Measured by", "{}"),
    "rms_deg": ("RMS raw, °", "{:.2f}"),
    "filtered_rms_deg": ("RMS filtered, °", "{:.2f}"),
    "data_loss": ("Data loss", "{:.1%}"),
    "rate_hz": ("Rate, Hz", "{:.1f}"),
    "delay": ("Delay subtracted, ms", "{}"),
    "minutes": ("Minutes", "{:.1f}"),
}
EXCLUSIONS: Columns = {
    "recording": ("Recording", "{}"),
    "model": ("Model", "{}"),
    "table": ("Table", "{}"),
    "trial": ("Trial", "{}"),
    "reason": ("Reason", "{}"),
}
AREAS: Columns = {
    "condition": ("Condition", "{}"),
    "role": ("Role", "{}"),
    "participants": ("Participants", "{}"),
    "trials": ("Trials", "{:.0f}"),
    "dwell_s": ("Dwell time, s", "{:.2f}"),
    "dwell_share": ("Share of valid time", "{:.0%}"),
    "fixations": ("Fixations", "{:.1f}"),
    "first_fixation_s": ("First fixation, s", "{:.3f}"),
    "fixated": ("Trials with one", "{:.0f}"),
}
LOOKS_BY_SIDE: Columns = {
    "participant": ("Participant", "{}"),
    "condition": ("Condition", "{}"),
    **{f"{side}_s": (f"{side.replace('_', ' ').capitalize()}, s", "{:.1f}") for side in SIDES},
}
ANOVA: Columns = {
    "measure": ("Measure", "{}"),
    "effect": ("Effect", "{}"),
    "f": ("F", "{:.2f}"),
    "df1": ("df", "{}"),
    "df2": ("df of error", "{}"),
    "p": ("p", "{:.2g}"),
    "partial_eta2": ("Partial η²", "{:.2f}"),
}
PAIRS: Columns = {
    "measure": ("Measure", "{}"),
    "a": ("Model", "{}"),
    "b": ("Against", "{}"),
    "t": ("t", "{:.2f}"),
    "df": ("df", "{}"),
    "p_holm": ("p (Holm)", "{:.2g}"),
}
FOOTNOTES = {
    "¹": "The paper's samples cover 4 s, the picture and the cross after it, and lose their first and last cluster. "
    "Ours cover the picture's 3 s and lose only the first.",
    "²": "These depend on the pictures; CC and SIM also rise with the number of participants. The paper pooled 65 "
    "people on 16 pictures of Judd et al. 2009. On its released data, our AUC is 0.67 / 0.69 / 0.73.",
}


@dataclass
class Section:
    title: str
    text: str = ""
    tables: list[pd.DataFrame] = field(default_factory=list)
    footnotes: list[str] = field(default_factory=list)
    plots: list[Plot] = field(default_factory=list)


def render_page(analysis: Results, files: list[str]) -> str:
    """`files` are those that are written beside it."""
    environment = Environment(loader=PackageLoader("rtgaze.report", "."), autoescape=True, undefined=StrictUndefined)
    with styled():
        sections = list(_sections(analysis))
    return environment.get_template("report.html.j2").render(
        subject=next(iter(analysis.folders)) if len(analysis.folders) == 1 else f"{len(analysis.folders)} recordings",
        verdicts=verdicts(analysis),
        notes=analysis.notes,
        scale=SCALE,
        sections=sections,
        max_rows=MAX_ROWS,
        files=files,
        version=rtgaze.__version__,
    )


def _sections(analysis: Results) -> Iterator[Section]:
    tables, recordings = analysis.tables, analysis.tables["recordings"]
    grades = [recording_grade(row) for row in recordings.itertuples()]
    delays = [
        "not measured" if pd.isna(ms) else f"{ms:.0f} ± {uncertainty_ms:.0f}"
        for ms, uncertainty_ms in recordings[["camera_delay_ms", "camera_delay_uncertainty_ms"]].to_numpy()
    ]
    listed = recordings.assign(grade=grades, delay=delays, minutes=recordings["duration_s"] / 60)
    mixed = recordings["camera_delay_ms"].isna().nunique() > 1
    yield Section("Recordings", MIXED_DELAYS * mixed, [_texts(listed, RECORDINGS)])
    excluded = [_texts(tables["exclusions"], EXCLUSIONS)] if "exclusions" in tables else []
    yield Section("Exclusions", "None. " * (not excluded) + analysis.choices.rules, excluded)
    if "summary" in tables:
        yield _paper(analysis)
    for model in analysis.examples:
        yield from _model_sections(analysis, model, f" ({model})" * (len(analysis.examples) > 1))
    if "anova" in tables:
        labels = {name: measure.label.rstrip(" ¹²") for name, measure in SCORES.items()} | {"z": "All tasks, z-scored"}
        anova, pairs = (tables[n].assign(measure=tables[n]["measure"].map(labels)) for n in ("anova", "paired_tests"))
        yield Section(
            "Models compared",
            "Repeated-measures ANOVA, not corrected for sphericity, and paired t tests, over the participants who "
            "have every model.",
            [_texts(anova, ANOVA), _texts(pairs, PAIRS)],
            plots=[z_figure(tables["z_scores"])] if "z_scores" in tables else [],
        )


def _paper(analysis: Results) -> Section:
    table = beside_the_paper(analysis.tables["summary"], analysis.tables.get("saliency"))
    return Section(
        "Beside the published values",
        "Raw gaze unless it says filtered; winsorized means over participants, with quartiles if there are several. "
        "The webcam values are from 65 people at home (Saxena, Fink and Lange 2023), for the networks MPIIGaze / "
        "ETH-XGaze / FAZE, or RT-BENE for blinks. The laboratory trackers' values are from Ehinger et al. 2019.",
        [table],
        [f"{mark} {text}" for mark, text in FOOTNOTES.items() if table["Measure"].str.endswith(mark).any()],
    )


def _model_sections(analysis: Results, model: str, suffix: str) -> Iterator[Section]:
    if len(means := analysis.kept("area_means", model)):
        by_role = means.groupby(["condition", "role"])
        counts = by_role[["trials", "fixated"]].sum().assign(participants=by_role.size())
        summary = by_role[["dwell_s", "dwell_share", "fixations", "first_fixation_s"]].mean().join(counts)
        yield Section(
            f"Areas of interest{suffix}",
            "Means over participants, from raw gaze. The first fixation's latency is over the trials that had one.",
            [_texts(summary.reset_index(), AREAS)],
            plots=[looks_figure(analysis, model)] if len(analysis.kept("looks", model)) else [],
        )
    if len(totals := analysis.kept("uncalibrated_totals", model)):
        conditions = totals.reindex(columns=["condition"])["condition"].astype(object).fillna("")
        by_condition = totals.groupby(["participant", conditions])
        yield Section(
            f"Left, right and away: uncalibrated{suffix}",
            "Seconds in all, from gaze that was not calibrated. Sides are the participant's own, and the camera is "
            "taken to be above the screen's middle. Each person's gaze is off by some degrees, so looks near the "
            "middle or the edges are often misjudged. This has not been tested on children.",
            [_texts(by_condition[[f"{side}_s" for side in SIDES]].sum().reset_index(), LOOKS_BY_SIDE)],
        )
    if plots := list(battery_figures(analysis, model)):
        yield Section(f"Tasks{suffix}", plots=plots)
    if plots := list(recording_figures(analysis, model)):
        yield Section(f"Validation, gaze and blinks{suffix}", plots=plots)
    if paragraph := methods_paragraph(analysis, model):
        hint = "After the reporting guideline of Dunn et al. 2023. Square brackets hold what only you can know."
        yield Section(f"Methods{suffix}", paragraph, footnotes=[hint])


def _texts(table: pd.DataFrame, columns: Columns) -> pd.DataFrame:
    cells = pd.DataFrame()
    for name, (heading, form) in columns.items():
        cells[heading] = ["–" if pd.isna(value) or value == "" else form.format(value) for value in table[name]]
    return cells


def beside_the_paper(summary: pd.DataFrame, saliency: pd.DataFrame | None) -> pd.DataFrame:
    """A table of texts: each model's mean with its quartiles, and the published values."""
    people = summary.groupby("model", sort=False)["n"].max()
    cells = {
        (row.measure, row.model): _cell(row.measure, row.mean, *(row.q1, row.q3) * (row.n > 1))
        + f", n\xa0=\xa0{row.n}" * int(row.n < people[row.model])
        for row in summary.itertuples()
    }
    for model, own in () if saliency is None else saliency.groupby("model"):
        cells |= {(f"pooled_{name}", model): _cell(f"pooled_{name}", own[name].mean()) for name in ("cc", "sim")}
    models = people.index
    rows = [
        [measure.label, *(cells.get((name, model), "") for model in models), *measure[2:5]]
        for name, measure in SCORES.items()
        if any((name, model) in cells for model in models)
    ]
    ours = [f"Here: {model}, n\xa0=\xa0{people[model]}" for model in models]
    return pd.DataFrame(rows, columns=["Measure", *ours, "The paper's webcams", "Pupil Core", "EyeLink 1000"])


def _cell(name: str, mean: float, *quartiles: float) -> str:
    middle, *ends = (f"{SCORES[name].scale * value:.{SCORES[name].decimals}f}" for value in (mean, *quartiles))
    return "" if math.isnan(mean) else middle + f"\xa0({'–'.join(ends)})" * bool(ends)
