"""The report's page: from an analysis to one HTML text that needs no other file."""

import base64
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

import rtgaze
from rtgaze.analysis.areas import ROLES, ordered_roles
from rtgaze.analysis.battery import SCORES
from rtgaze.analysis.experiment import TIMES
from rtgaze.analysis.looks import SIDES
from rtgaze.analysis.study import Results
from rtgaze.report.experiment_figures import cell_names, p_text
from rtgaze.report.methods import SCALE, describe_rules, describe_window, methods_paragraph, recording_grade, verdicts

MAX_ROWS = 300  # of a table in the page
MAX_STIMULI = 4  # in the page, as each may hold megabytes of pictures
LISTED = 8
MIXED_DELAYS = "The camera's delay was subtracted in some recordings only. Latencies in the others are longer by it."
Columns = Mapping[str, tuple[str, str]]  # a column's heading and format
RECORDINGS: Columns = {
    "recording": ("Recording", "{}"),
    "model": ("Model", "{}"),
    "grade": ("Quality", "{}"),
    "accuracy_deg": ("Accuracy, °", "{:.2f}"),
    "expected_error_deg": ("Expected error, °", "{:.2f}"),
    "failed_checks": ("Failed checks", "{}"),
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
    "table": ("Left out of", "{}"),
    "trial": ("Trials", "{}"),
    "reason": ("Reason", "{}"),
}
CONDITIONS: Columns = {
    "cell": ("Condition", "{}"),
    "trials": ("Trials", "{}"),
    "kept_trials": ("Kept", "{}"),
    "participants": ("Participants with a kept trial", "{}"),
    "excluded_share": ("Excluded for quality", "{:.0%}"),
    "data_loss": ("Data loss", "{:.1%}"),
    "expected_error_deg": ("Expected error, °", "{:.2f}"),
    "median_length_s": ("Median length, s", "{:.2f}"),
}
AREAS: Columns = {
    "cell": ("Condition", "{}"),
    "role": ("Role", "{}"),
    "areas": ("Areas", "{:.3g}"),
    "participants": ("Participants", "{}"),
    "trials": ("Trials", "{:.0f}"),
    "mean": ("Share of valid time", "{:.1%}"),
    "interval": ("95% interval", "{}"),
    "dwell_s": ("Dwell time, s", "{:.2f}"),
    "fixations": ("Fixations", "{:.1f}"),
    "first_fixation_s": ("First fixation, s", "{:.3f}"),
    "fixated": ("Trials with a fixation", "{:.0f}"),
}
COMPARISONS: Columns = {
    "pair": ("Compared", "{}"),
    "role": ("Looks at", "{}"),
    "within": ("Condition", "{}"),
    "people": ("Participants", "{}"),
    "clusters": ("Clusters: time, summed t and p", "{}"),
    "corrected": ("Corrected p", "{}"),
    "first": ("First detectable difference, with its 95% interval", "{}"),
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


class Picture(NamedTuple):
    """A figure as the page shows it."""

    caption: str
    svg: bytes

    @property
    def uri(self) -> str:
        return "data:image/svg+xml;base64," + base64.b64encode(self.svg).decode()


@dataclass
class Section:
    """A heading of the page, with what stands under it."""

    title: str
    text: str = ""
    tables: list[pd.DataFrame] = field(default_factory=list)
    footnotes: list[str] = field(default_factory=list)
    plots: list[Picture] = field(default_factory=list)


def render_page(analysis: Results, figures: dict[str, dict[str, Picture]], files: list[str]) -> str:
    """Return the page, with the `figures` by model and name, and a list of the `files` that lie beside it."""
    environment = Environment(loader=PackageLoader("rtgaze.report", "."), autoescape=True, undefined=StrictUndefined)
    return environment.get_template("report.html.j2").render(
        subject=next(iter(analysis.folders)) if len(analysis.folders) == 1 else f"{len(analysis.folders)} recordings",
        verdicts=verdicts(analysis),
        notes=analysis.notes,
        scale=SCALE,
        sections=list(_sections(analysis, figures)),
        max_rows=MAX_ROWS,
        files=files,
        version=rtgaze.__version__,
    )


def _sections(analysis: Results, figures: dict[str, dict[str, Picture]]) -> Iterator[Section]:
    tables, recordings = analysis.tables, analysis.tables["recordings"]
    grades = [recording_grade(row) for row in recordings.itertuples()]
    delays = [
        "not measured" if pd.isna(ms) else f"{ms:.0f} ± {uncertainty_ms:.0f}"
        for ms, uncertainty_ms in recordings[["camera_delay_ms", "camera_delay_uncertainty_ms"]].to_numpy()
    ]
    listed = recordings.assign(grade=grades, delay=delays, minutes=recordings["duration_s"] / 60)
    mixed = recordings["camera_delay_ms"].isna().nunique() > 1
    if quality := [own.pop(n) for own in figures.values() for n in ("quality", "quality-over-time") if n in own]:
        yield Section("Quality at a glance", plots=quality)
    compared = [own.pop("models") for own in figures.values() if "models" in own]
    suffixes = {model: f" ({model})" * (len(figures) > 1) for model in figures}
    for model, own in figures.items():
        yield from _experiment_sections(analysis, model, own, suffixes[model])
    yield Section("Recordings", MIXED_DELAYS * mixed, [_texts(listed, RECORDINGS)])
    excluded = [_texts(_by_reason(tables["exclusions"]), EXCLUSIONS)] if "exclusions" in tables else []
    yield Section("Exclusions", "None. " * (not excluded) + describe_rules(analysis), excluded)
    if "summary" in tables:
        yield _paper(analysis)
    for model, own in figures.items():
        yield from _model_sections(analysis, model, own, suffixes[model])
    if "anova" in tables:
        labels = {name: measure.label.rstrip(" ¹²") for name, measure in SCORES.items()} | {"z": "All tasks, z-scored"}
        anova, pairs = (tables[n].assign(measure=tables[n]["measure"].map(labels)) for n in ("anova", "paired_tests"))
        yield Section(
            "Models compared",
            "Repeated-measures ANOVA, not corrected for sphericity, and paired t tests, over the participants who "
            "have every model.",
            [_texts(anova, ANOVA), _texts(pairs, PAIRS)],
            plots=compared,
        )


def _by_reason(exclusions: pd.DataFrame) -> pd.DataFrame:
    """One row for all the trials of a recording that share a reason."""
    groups = exclusions.fillna("").astype(str).groupby(["recording", "model", "table", "reason"], sort=False)["trial"]
    listed = groups.agg(
        lambda names: ", ".join(names[:LISTED]) + f", and {len(names) - LISTED} more" * (len(names) > LISTED)
    )
    return listed.reset_index()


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


def _experiment_sections(analysis: Results, model: str, figures: dict[str, Picture], suffix: str) -> Iterator[Section]:
    """The sections on the user's own trials. The figures that they show are taken out of `figures`."""

    def take(*starts: str) -> list[Picture]:
        return [figures.pop(name) for name in list(figures) if name.startswith(starts)]

    factors = analysis.experiment.factors
    if len(conditions := analysis.kept("conditions", model)):
        yield Section(
            f"Trials as they were understood{suffix}",
            "Check that these are the conditions, variables and events that your markers were meant to give.",
            [
                _texts(conditions.assign(cell=cell_names(conditions, factors)), CONDITIONS),
                *_understood(analysis, model),
            ],
        )
    if len(means := analysis.kept("window_means", model)):
        by_role = analysis.kept("area_means", model).groupby(keys := [*factors, "role"])
        means = means.join(by_role[["dwell_s", "fixations", "first_fixation_s"]].mean(), on=keys)
        means = means.join(by_role[["trials", "fixated"]].sum(), on=keys).assign(cell=cell_names(means, factors))
        ends = means[["ci_low", "ci_high"]].clip(0, 1).to_numpy()
        means["interval"] = ["" if math.isnan(low) else f"{low:.1%}\xa0to\xa0{high:.1%}" for low, high in ends]
        means = means.assign(order=means["role"].map(ordered_roles(means["role"]).index)).sort_values(["cell", "order"])
        means["cell"] = means["cell"].mask(means["cell"].duplicated(), " ")
        yield Section(
            f"Areas of interest{suffix}",
            f"Means over participants of raw gaze, {describe_window(analysis)}. The table counts a role's areas "
            "together. The first fixation's latency leaves out trials in which gaze was there already at the onset.",
            [_texts(means, AREAS)],
            plots=take("time-course", "window-means"),
        )
    if len(comparisons := analysis.kept("comparisons", model)):
        yield Section(
            f"Comparisons over time{suffix}",
            "A cluster permutation test says whether two curves differ, and not when an effect begins or ends.",
            [_texts(_comparisons(comparisons, analysis.kept("clusters", model)), COMPARISONS)],
            [
                "A cluster's p is corrected for the time bins. Draw your conclusion from the corrected p, which also "
                "allows for the number of comparisons, by Holm's method. A positive t means more looks for the first "
                "of the pair. The first detectable difference is given where a cluster has p < .05. It comes later "
                "than a gradual effect begins."
            ],
            take("comparisons"),
        )
    if stimuli := take("stimulus"):
        more = f"The folder figures/ has {len(stimuli) - MAX_STIMULI} more." * (len(stimuli) > MAX_STIMULI)
        yield Section(f"Stimuli{suffix}", more, plots=stimuli[:MAX_STIMULI])


def _understood(analysis: Results, model: str) -> list[pd.DataFrame]:
    """The values of each variable, the count of each event, and the first trials of one recording."""
    trials = analysis.tables["trials"][analysis.tables["trials"]["model"] == model]
    variables, rows = trials.columns[trials.columns.get_loc("condition") : trials.columns.get_loc(TIMES[0])], []
    for name in variables:
        if len(values := trials.loc[trials[name].notna() & (trials[name] != ""), name]):
            levels = [f"{level:g}" if isinstance(level, float) else level for level in sorted(values.unique())]
            more = f"; and {len(levels) - LISTED} more" * (len(levels) > LISTED)
            rows.append((name, "variable", len(values), "; ".join(levels[:LISTED]) + more))
    events = sum((analysis.experiment.events[name] for name in trials["recording"].unique()), Counter[str]())
    rows += [(event, "event", count, "") for event, count in events.most_common(2 * LISTED)]
    first = trials[trials["recording"] == trials["recording"].iloc[0]].head(LISTED)
    first = first.assign(cell=cell_names(first, analysis.experiment.factors), length_s=first["stop"] - first["start"])
    columns = {"trial": ("First trials", "{}"), "cell": ("Condition", "{}")}
    columns |= {role: (role.capitalize(), "{}") for role in ROLES if role in first}
    columns |= {
        "length_s": ("Length, s", "{:.2f}"),
        "onset": ("Onset after, s", "{:.2f}"),
        "excluded": ("Excluded", "{}"),
    }
    listed = pd.DataFrame(rows, columns=["Name", "Kind", "Trials with it", "Values"])
    return [listed] * bool(rows) + [_texts(first.assign(onset=first["onset"] - first["start"]), columns)]


def _comparisons(comparisons: pd.DataFrame, clusters: pd.DataFrame) -> pd.DataFrame:
    def ms(time_s: float) -> str:
        return "unbounded" if math.isnan(time_s) else f"{1000 * time_s:.0f}"

    found = defaultdict(list)
    for row in clusters.itertuples():
        found[row.comparison].append(
            f"{ms(row.start_s)} to {ms(row.stop_s)} ms, {row.summed_t:.1f}, {p_text(row.p)}".replace(" ", "\xa0")
        )
    rows = [
        {
            "pair": f"{row.a} vs {row.b}",
            "people": f"{row.participants}, {row.design}",
            "clusters": "; ".join(found[row.comparison]) or "none",
            "corrected": p_text(row.p_holm).replace(" ", "\xa0") * (row.p < 1),
            "first": f"{ms(row.first_difference_s)} ms ({ms(row.ci_low_s)} to {ms(row.ci_high_s)})"
            * pd.notna(row.first_difference_s),
        }
        for row in comparisons.itertuples()
    ]
    return comparisons.join(pd.DataFrame(rows, comparisons.index))


def _model_sections(analysis: Results, model: str, figures: dict[str, Picture], suffix: str) -> Iterator[Section]:
    if len(totals := analysis.kept("uncalibrated_totals", model)):
        factors = totals.reindex(columns=analysis.experiment.factors or ["condition"]).astype(object).fillna("")
        by_condition = totals.groupby(["participant", cell_names(factors, factors.columns).rename("condition")])
        yield Section(
            f"Left, right and away: uncalibrated{suffix}",
            "Seconds in all, from gaze that was not calibrated. Sides are the participant's own, and the camera is "
            "taken to be above the screen's middle. Each person's gaze is off by some degrees, so looks near the "
            "middle or the edges are often misjudged. This has not been tested on children.",
            [_texts(by_condition[[f"{side}_s" for side in SIDES]].sum().reset_index(), LOOKS_BY_SIDE)],
        )
    traces = [figures.pop(name) for name in ("validation", "gaze", "blink-flag") if name in figures]
    if figures:
        yield Section(f"Tasks{suffix}", plots=list(figures.values()))
    if traces:
        yield Section(f"Validation, gaze and blinks{suffix}", plots=traces)
    if paragraph := methods_paragraph(analysis, model):
        hint = "After the reporting guideline of Dunn et al. 2023. Square brackets hold what only you can know."
        yield Section(f"Methods{suffix}", paragraph, footnotes=[hint])


def _texts(table: pd.DataFrame, columns: Columns) -> pd.DataFrame:
    cells = pd.DataFrame()
    for name, (heading, form) in columns.items():
        cells[heading] = ["–" if pd.isna(value) or value == "" else form.format(value) for value in table[name]]
    return cells


def beside_the_paper(summary: pd.DataFrame, saliency: pd.DataFrame | None) -> pd.DataFrame:
    """Return a table of texts: each model's mean with its quartiles, and the published values."""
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
        [
            measure.label,
            *(cells.get((name, model), "") for model in models),
            measure.webcam,
            measure.pupil_core,
            measure.eyelink,
        ]
        for name, measure in SCORES.items()
        if any((name, model) in cells for model in models)
    ]
    ours = [f"Here: {model}, n\xa0=\xa0{people[model]}" for model in models]
    return pd.DataFrame(rows, columns=["Measure", *ours, "The paper's webcams", "Pupil Core", "EyeLink 1000"])


def _cell(name: str, mean: float, *quartiles: float) -> str:
    middle, *ends = (f"{SCORES[name].scale * value:.{SCORES[name].decimals}f}" for value in (mean, *quartiles))
    return "" if math.isnan(mean) else middle + f"\xa0({'–'.join(ends)})" * bool(ends)
