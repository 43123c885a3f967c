"""A user's own experiment: each recording's trials and looks, and then the study's tables and comparisons.

Gaze is raw, so that no filter delays it.
"""

import math
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rtgaze.analysis.accuracy import judge_spans
from rtgaze.analysis.areas import ROLES, Area, AreaTable, ordered_roles, unplaced_roles, with_roles
from rtgaze.analysis.balance import imbalances, quality_of
from rtgaze.analysis.choices import (
    EXCLUSION_COLUMNS,
    TABLES,
    Behaviour,
    Choices,
    Exclusion,
    HandExclusions,
    kept,
    plain_cells,
    with_exclusions,
)
from rtgaze.analysis.comparison import holm
from rtgaze.analysis.looks import SIDE_AREAS, SIDE_PLACES, Looks, pool_bins, share, side_tables, sides
from rtgaze.analysis.online import add_responses, judge_interruptions, page_areas
from rtgaze.analysis.reviewed import Reviewed
from rtgaze.analysis.statistics import ALPHA, cluster_test, first_difference, window_means
from rtgaze.analysis.tracking import Tracking, shows_someone_else
from rtgaze.analysis.trials import Note, Trial, column_for, comparable, find_trials, trial_table
from rtgaze.core.errors import RtgazeError
from rtgaze.core.screen import Screen
from rtgaze.recording.layout import PAGE_AREAS

Tables = dict[str, pd.DataFrame]
# Until they are pooled, the rows of these have only their trial's `number`, since there may be millions.
BY_TRIAL = ("area_measures", "role_measures", "trial_bins", "trial_samples")
TIMES = ["start", "stop", "onset", "data_loss", "validation_error_deg", "expected_error_deg"]
MOST_LEVELS = 3  # of a factor whose levels are all compared unless the user names pairs
MOST_COMPARISONS = 24
PLAIN_NUMBER = re.compile(r"[-+]?(?!0\d)\d{1,15}(\.\d*)?([eE][-+]?\d{1,2})?|(?P<missing>|NA|NaN|nan|None)")


class Display(NamedTuple):
    """What one trial showed: its areas and pictures, in the pixels of its screen."""

    trial: Trial
    areas: list[Area]
    screen: Screen


class Experiment:
    """Applies the researcher's choices to one recording after another, and then pools the results.

    Args:
        choices: The options.
        reviewed: What reviews have decided.
        folders: The study's recordings.

    Attributes:
        choices: The options.
        areas: The user's table of areas, if there is one, with those that were drawn in a review.
        page_areas: Whether the areas that an online study's page took from its elements are used.
        has_areas: Whether the study has areas of either kind.
        by_hand: The user's list of exclusions, with those of a review.
        displays: What each trial showed, by its recording and number.
        events: How many trials of each recording had each event.
        factors: After `pool`, the columns of `trials` by which results are split.
        held: After `pool`, the role and the levels within which each comparison was made, by its number.
    """

    def __init__(self, choices: Choices, reviewed: Reviewed | None = None, folders: Sequence[Path] = ()) -> None:
        self.choices = choices
        reviewed = reviewed or Reviewed()
        areas = [table for table in (choices.areas, *reviewed.areas) if table is not None]
        self.areas = AreaTable(areas[0], choices.pictures, areas[1:]) if areas else None
        self.page_areas = choices.areas is None if choices.page_areas is None else choices.page_areas
        of_page = self.page_areas and any(os.path.exists(f / PAGE_AREAS) for f in folders)  # noqa: PTH110 (it never raises)
        self.has_areas = self.areas is not None or of_page
        self.by_hand = HandExclusions(choices.exclude, reviewed.exclusions)
        self.displays: dict[tuple[str, int], Display] = {}
        self.events: dict[str, Counter[str]] = {}
        self.factors: list[str] = []
        self.held: dict[int, dict[str, str]] = {}
        self._behaviour = None if choices.behaviour is None else Behaviour(choices.behaviour)
        self._tasks: dict[str, str] = {}  # each recording's label
        self._variables: set[str] = set()

    def settings(self, folder: Path) -> dict[str, Any]:
        """Return the content of a settings file in `folder` that repeats the analysis. It holds the user's tables."""
        stored = self.choices.model_dump(exclude={*TABLES, "pictures"}) | {"review": False}  # its rows are held too
        if self.areas:
            stored["page_areas"] = self.page_areas
            stored["areas"] = [plain_cells(row) for row in self.areas.rows]
            if any(row.cells.get("picture") for row in self.areas.rows):
                pictures, folder = self.areas.folder.resolve(), folder.resolve()
                path = os.path.relpath(pictures, folder) if pictures.anchor == folder.anchor else pictures
                stored["pictures"] = Path(path).as_posix()
        if self.by_hand.rows:
            stored["exclude"] = [plain_cells(row) for row in self.by_hand.rows]
        if self._behaviour:
            stored["behaviour"] = pd.DataFrame(self._behaviour.rows).fillna("").to_dict("records")
        return stored

    def trials(self, tracking: Tracking, note: Note = lambda remark, case: None) -> list[Trial]:
        """Return a recording's trials, with its labels and the behavioural table's values."""
        trials = find_trials(tracking.markers, tracking.samples["time"].iloc[-1], note)
        labels, others = labels_of(tracking), tracking.folder_labels
        for trial in trials:
            trial.labels = labels
            trial.variables = {k: v for k, v in others.items() if k not in labels} | trial.variables
        add_responses(tracking.recording, trials)
        if trials and self._behaviour:
            self._behaviour.join(trials, note)
        return trials

    def placed_areas(self, tracking: Tracking, trials: list[Trial]) -> list[list[Area]]:
        """Return each trial's areas and pictures, in the pixels of the recording's screen, which it must have."""
        of_page = page_areas(tracking.recording, trials, self.choices.pictures) if self.page_areas else []
        if self.areas:
            return self.areas.for_trials(trials, tracking.screen, pictures=True, of_page=of_page)
        return [with_roles(own, trial) for trial, own in zip(trials, of_page or [[]] * len(trials), strict=True)]

    def measure(self, tracking: Tracking, fixations: pd.DataFrame, note: Note) -> Tables:
        """Return one recording's `trials`, its `fixations` with their places in them, and the tables `BY_TRIAL`."""
        choices, calibrated = self.choices, bool(tracking.samples["raw_x"].notna().any())
        screen = tracking.recording.manifest.screen
        tables = {} if calibrated else side_tables(tracking.samples, screen, pd.DataFrame())
        if not (trials := self.trials(tracking, note)):
            return tables
        gaze, areas, resting = tracking.gaze(), [list[Area]() for _ in trials], fixations
        if self.has_areas and calibrated:
            areas = self._place_areas(tracking, trials, note)
            tables["areas"] = _sizes(areas, tracking)
        elif not (calibrated or self.has_areas):
            areas = AreaTable(SIDE_AREAS).for_trials(trials, None)
            gaze = gaze.assign(x=pd.Series(sides(tracking.samples, screen), gaze.index).map(SIDE_PLACES), y=0.0)
            resting = tables["uncalibrated_looks"].assign(x=lambda looks: looks["side"].map(SIDE_PLACES), y=0.0)
        looks = Looks(gaze, trials, areas, choices.onset, choices.window_s, choices.outside_is_lost and any(areas))

        table = trial_table(trials, choices.onset)
        table = table.drop(columns="session") if "session" in table and not tracking.session else table
        table = table.rename(columns={"session": "marker_session"})
        table.insert(0, "session", [trial.values.get("session", "") for trial in trials])
        accuracy = judge_spans(tracking, _windows(table, choices), choices.max_error_deg)
        table = table.assign(data_loss=table["number"].map(looks.data_loss()), **accuracy.drop(columns="inaccurate"))
        placed = areas if self.has_areas or any(areas) else [None] * len(trials)
        others = shows_someone_else(tracking.samples, table["start"], table["stop"])
        facts = table[TIMES].assign(someone_else=others, inaccurate=accuracy["inaccurate"])
        # A trial whose end is not known lasts until the next one, for all we know.
        spans = table.assign(stop=table["stop"].fillna(table["start"].shift(-1, fill_value=math.inf)))
        rows = zip(facts.itertuples(), trials, placed, judge_interruptions(tracking.markers, spans), strict=True)
        table = with_exclusions(table, [self._judge(*row) for row in rows])

        tables |= {"trials": table, "trial_samples": looks.samples()}
        if calibrated:
            own = looks.place_fixations(fixations).astype({"area": str, "role": str})
            tables["fixations"] = fixations.join(own.join(table.set_index("number")["trial"], on="number"))
        else:
            tables["trial_samples"][["raw_x", "raw_y"]] = math.nan
            if len(timed := table[table["data_loss"].notna()]):
                tables |= side_tables(tracking.samples, screen, _windows(timed, choices).drop(columns=TIMES[2:]))
        if any(areas):
            tables["trial_bins"] = looks.bins(choices.bin_ms / 1000)
            tables |= {f"{kind}_measures": looks.measures(resting, kind) for kind in ("area", "role")}
        self.events[tracking.name] = Counter(event for trial in trials for event in trial.events if event)
        self._tasks[tracking.name] = tracking.recording.manifest.labels.task or ""
        self._variables.update(*(trial.values for trial in trials))
        return tables

    def pool(
        self, trials: pd.DataFrame, fixations: pd.DataFrame | None, parts: dict[str, list[pd.DataFrame]], note: Note
    ) -> Tables:
        """Return the study's tables.

        Args:
            trials: The stacked trials of all recordings.
            fixations: Their stacked fixations, which gain their trial's id, factors and exclusion.
            parts: Each recording's tables `BY_TRIAL`, whose `number` has been changed into a row of `trials`.
            note: Is told what a reader should know.

        Raises:
            RtgazeError: A choice names a variable or a condition that no trial has.
        """
        trials = self._with_factors(trials, note)
        for imbalance in imbalances(trials, self.factors):
            note(*imbalance)
        labels = trials.drop(columns=TIMES)
        tables = {"trials": trials, "conditions": self._conditions(trials)}
        tables |= {name: _labelled(labels, _joined(parts[name])) for name in BY_TRIAL[:2] if parts[name]}
        if fixations is not None and "number" in fixations:
            tables["fixations"] = _with_trials(fixations, trials, self.factors)
        is_kept = (trials["exclusion_code"] == "").to_numpy()
        labels = labels.drop(columns=EXCLUSION_COLUMNS)
        labels = labels.astype({name: "category" for name in labels if labels[name].dtype.kind not in "if"})
        person = ["participant", "model", *self.factors]
        for name in filter(parts.get, BY_TRIAL[2:]):
            rows = _joined([part[is_kept[part["number"]]] for part in parts.pop(name)])
            tables[name] = _labelled(labels, rows)
        if len(bins := tables.get("trial_bins", pd.DataFrame())):
            tables["looks"] = pool_bins(bins[[*person, *bins.columns[len(labels.columns) :]]], person)
            del bins["chance_s"]
            bins["track_loss"] = share(bins["missing_s"], bins["valid_s"] + bins["missing_s"])
            bins["proportion"] = share(bins["looks_s"], bins["valid_s"])
        if "role_measures" in tables and len(measures := kept(tables["role_measures"])):
            tables["area_means"] = _area_means(measures, [*person, "role"])
            shares = measures.rename(columns={"dwell_s": "looks_s"})
            if measures["trial_id"].nunique() < is_kept.sum():
                note("Only the recordings without a calibration have looks here. For the others, give `areas=`.", "")
            tables["window_means"] = window_means(shares, [*person[1:], "role"]).merge(_areas(measures, person[1:]))
        return tables | (self._statistics(tables["looks"], kept(trials), note) if "looks" in tables else {})

    def _place_areas(self, tracking: Tracking, trials: list[Trial], note: Note) -> list[list[Area]]:
        drawn = self.placed_areas(tracking, trials)
        for number, (trial, own) in enumerate(zip(trials, drawn, strict=True), 1):
            self.displays[tracking.name, number] = Display(trial, own, tracking.screen)
        if self.areas and (ignored := self.areas.ignored_columns(trials)):
            note(f"Columns of the areas table that no trial has as a variable: {', '.join(ignored)}.", "")
        return [[area for area in own if area.shape != "picture"] for own in drawn]

    def _judge(self, row: Any, trial: Trial, areas: list[Area] | None, interrupted: Exclusion) -> Exclusion:
        """The first reason that applies. `areas` is None in an analysis without any."""
        choices, values = self.choices, trial.values
        numbered = values | {"trial_number": str(row.Index + 1)}  # for trials that share a name
        if chosen := self.by_hand.judge(numbered) or choices.judge_filter(values) or interrupted:
            return chosen
        if areas == []:
            return Exclusion(
                "no_areas", "no row of the areas table applies to it" if self.areas else "its page had no areas"
            )
        # Without a table, a target may well name a picture, and the sides then stand for themselves.
        if self.has_areas and areas and (roles := unplaced_roles(trial, areas)):
            return Exclusion("unknown_area", "; ".join(f"{r}={trial.variables[r]} names no area" for r in roles))
        for event in (choices.onset, *(area.since for area in areas or ())):
            if math.isnan(trial.onset(event)):
                return Exclusion("no_onset", f"no marker '{event}'")
        if math.isnan(trial.stop):
            return Exclusion("no_end", "no marker ends it, and it would be longer than any other trial")
        if math.isnan(row.data_loss):
            return Exclusion(
                "no_time", "no time in the window" if choices.window_s else "no time between its onset and its end"
            )
        if row.someone_else:
            return Exclusion("someone_else", "the face was probably not the participant's")
        return row.inaccurate or choices.judge_loss(row.data_loss)

    def _with_factors(self, trials: pd.DataFrame, note: Note) -> pd.DataFrame:
        """The trials with an id, their variables together and in numbers where they are, and `factors` set."""
        names = [name.strip().casefold() for each in self.choices.by for name in each.split(",")]
        if "task" not in trials and len(set(self._tasks.values()) - {""}) > 1:
            trials, names = trials.assign(task=trials["recording"].map(self._tasks)), [*names, "task"]
        for option, named in (("by", names), ("where", self.choices.filtered_by)):
            known = self._variables - {"participant", "trial", "screen"} if option == "by" else self._variables
            if unknown := [name for name in named if name not in {*known, *trials.filter(["condition", "task"])}]:
                raise RtgazeError(
                    f"No trial has the variable {unknown[0]}. Give `{option}=` one of {', '.join(sorted(known))}."
                )
        sessions = kept(trials).groupby("participant")["session"].nunique()
        names += ["session"] * bool(sessions.max() > 1 and not self.choices.pool_sessions)
        self.factors = list(dict.fromkeys(name if name == "recording" else column_for(name) for name in names))

        variables = [name for name in trials if name not in (*TIMES, *EXCLUSION_COLUMNS, "number")]
        trials = trials.astype(dict.fromkeys(variables, object)).fillna(dict.fromkeys(variables, ""))
        for name in variables[variables.index("trial") + 1 :]:
            matches = {text: PLAIN_NUMBER.fullmatch(text) for text in trials[name].unique()}
            numbers = {text: float(text) for text, match in matches.items() if match and match["missing"] is None}
            if numbers and all(matches.values()) and name not in (*self.factors, "condition", *ROLES):
                trials[name] = trials[name].map(numbers).astype(float)
        for name in self.factors:
            levels = sorted(kept(trials)[name].unique())
            if "" in levels and len(levels) > 1:
                note(f"Some trials have no {name}, and are summarised as a group of their own.", "")
            if alike := [a for a, b in combinations(levels[:200], 2) if comparable(a) == comparable(b)]:
                note(
                    f"Values of {name} that differ only in upper and lower case, spaces or zeros are kept apart.",
                    alike[0],
                )
        first = ["recording", "participant", "model", "session", "trial_id", "number"]
        order = [*first, *(name for name in variables if name not in first), *TIMES, *EXCLUSION_COLUMNS]
        return trials.assign(trial_id=trials.index + 1)[order]

    def _conditions(self, trials: pd.DataFrame) -> pd.DataFrame:
        used = trials["exclusion_code"] == ""
        table = trials[["model", *self.factors]].assign(
            kept_=used, person_=trials["participant"].where(used), length_=trials["stop"] - trials["start"]
        )
        counts = {"trials": ("kept_", "size"), "kept_trials": ("kept_", "sum"), "participants": ("person_", "nunique")}
        groups = table.groupby(keys := ["model", *self.factors])
        quality = quality_of(trials).groupby([trials[key] for key in keys]).mean()
        return groups.agg(**counts, median_length_s=("length_", "median")).join(quality).reset_index()

    def _statistics(self, looks: pd.DataFrame, trials: pd.DataFrame, note: Note) -> Tables:
        choices, rows, clusters = self.choices, list[dict](), list[dict]()
        for model, own in looks.groupby("model"):
            # Late bins that few trials reach would compare the slow trials alone.
            reached_s = (trials["stop"] - trials["onset"])[trials["model"] == model].median()
            window_s = choices.window_s or (0.0, round(reached_s, 3))
            for compare, a, b, fixed in self._comparisons(own, note):
                bins = own[(own[list(fixed)] == pd.Series(fixed, dtype=object)).all(axis=1)]
                where = ", ".join(f"{k}={v}" for k, v in fixed.items() if k != "role" and own[k].nunique() > 1)
                labels = {"model": model, "comparison": len(rows) + 1, "compare": compare, "a": a, "b": b}
                labels |= {"role": fixed.get("role", ""), "within": where}
                options: dict[str, Any] = {"window_s": window_s, "seed": choices.seed}
                try:
                    found = cluster_test(bins, compare, (a, b), permutations=choices.permutations, **options)
                except RtgazeError as error:
                    if choices.compare:
                        note(f"{a} and {b} were not compared{f' in {where}' * bool(where)}. {error}", "")
                    continue
                first = first_difference(bins, compare, (a, b), resamples=choices.permutations, **options)
                if not (p := min(found["p"], default=1.0)) < ALPHA:
                    first |= dict.fromkeys(("first_difference_s", "ci_low_s", "ci_high_s", "found"), math.nan)
                self.held[len(rows) + 1] = fixed
                rows.append({**labels, "from_s": window_s[0], "to_s": window_s[1], "p": p, **first})
                clusters += [labels | cluster for cluster in found.to_dict("records")]
        if len(table := pd.DataFrame(rows)):
            table.insert(table.columns.get_loc("p") + 1, "p_holm", table.groupby("model")["p"].transform(holm))
        return {"comparisons": table, "clusters": pd.DataFrame(clusters)}

    def _comparisons(self, looks: pd.DataFrame, note: Note) -> Iterator[tuple[str, str, str, dict[str, str]]]:
        """A column, two of its levels, and the values at which the other columns are held."""
        roles = ordered_roles(looks["role"])
        levels = {**{name: sorted(looks[name].unique()) for name in self.factors}, "role": roles}
        pairs = [_named_pair(text, levels) for text in self.choices.compare]
        if not pairs and looks["participant"].nunique() > 2:
            for name in self.factors:
                if len(own := [level for level in levels[name] if level]) > MOST_LEVELS:
                    note(f"{name} has over {MOST_LEVELS} levels, so none are compared. Name pairs with `compare=`.", "")
                pairs += [(name, a, b) for a, b in combinations(own, 2) if len(own) <= MOST_LEVELS]
            if roles[0] in ROLES or len(roles) == 2:
                pairs += [("role", a, b) for a, b in pairwise(roles[:3]) if a != "distractor"]
        leading = [role for role in roles if role in ROLES[:2]] or roles[: 1 if len(roles) == 2 else None]
        cells = []
        for compare, a, b in pairs:
            held = [name for name in levels if name != compare]
            own = looks[looks[compare].isin((a, b)) & (looks["role"].isin(leading) | (compare == "role"))]
            both = own.groupby(["model", *held])[compare].nunique().reset_index(name="levels_").query("levels_ == 2")
            values = sorted(
                ({name: row[name] for name in held} for row in both.to_dict("records")),
                key=lambda cell: roles.index(cell.get("role", roles[0])),
            )
            cells += [(compare, a, b, fixed) for fixed in values]
        if len(cells) > MOST_COMPARISONS and not self.choices.compare:
            note(f"The design has {len(cells)} comparisons, so none is made. Name yours with `compare=`.", "")
        else:
            yield from cells


def labels_of(tracking: Tracking) -> dict[str, str]:
    """Return what a user's table can select a recording by. Labels that it lacks are left out."""
    screen = tracking.recording.manifest.screen
    labels = {"participant": tracking.participant, "session": tracking.session, "recording": tracking.name}
    labels["screen"] = f"{screen.width_px}x{screen.height_px}" if screen else ""
    return {name: label for name, label in labels.items() if label}


def _named_pair(text: str, levels: dict[str, list[str]]) -> tuple[str, str, str]:
    a, b = (name.strip() for name in text.split(" vs "))
    for column, own in levels.items():
        if a != b and a in own and b in own:
            return column, a, b
    known = "; ".join(f"{column}: {', '.join(own[:12])}" for column, own in levels.items())
    raise RtgazeError(f"`compare=` has {text!r}. Name two values of one of these, among the kept trials. {known}.")


def _windows(trials: pd.DataFrame, choices: Choices) -> pd.DataFrame:
    """The trials, with the start and stop of their windows in the place of their own."""
    start, stop = (trials["onset"] + edge_s for edge_s in choices.window_s or (0, math.inf))
    return trials.assign(start=np.maximum(start, trials["start"]), stop=np.minimum(stop, trials["stop"]))


def _sizes(areas: list[list[Area]], tracking: Tracking) -> pd.DataFrame:
    """Each distinct area, in pixels."""
    distinct = {(area.name, area.shape, area.box): area for own in areas for area in own}.values()
    rows = [
        (area.name, area.shape, *area.box, area.narrowest_deg(tracking.screen) if tracking.has_degrees else math.nan)
        for area in distinct
    ]
    return pd.DataFrame(rows, columns=["area", "shape", "x", "y", "width", "height", "narrowest_deg"])


def _joined(parts: list[pd.DataFrame]) -> pd.DataFrame:
    """The parts end to end. Categories stay such only if all parts have the same."""
    for name in parts[0].select_dtypes("category"):
        levels = sorted(set().union(*(part[name].cat.categories for part in parts)))
        parts = [part.assign(**{name: part[name].cat.set_categories(levels)}) for part in parts]
    return pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)


def _labelled(labels: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """Each row beside the labels of its trial. A variable that has a role's name gives way to the role's column."""
    own = labels.take(rows.pop("number").to_numpy(int)).reset_index(drop=True)
    return pd.concat([own.rename(columns={name: f"marker_{name}" for name in rows}), rows], axis=1)


def _with_trials(fixations: pd.DataFrame, trials: pd.DataFrame, factors: list[str]) -> pd.DataFrame:
    keys = ["recording", "model", "number"]
    added = [name for name in ("trial_id", *factors) if name not in fixations]
    own = (
        fixations[keys]
        .astype({"number": float})
        .merge(trials.astype({"number": float})[[*keys, *added, *EXCLUSION_COLUMNS]], "left", keys)
    )
    exclusions = own[EXCLUSION_COLUMNS].fillna(fixations.reindex(columns=EXCLUSION_COLUMNS, fill_value=""))
    return fixations.drop(columns=EXCLUSION_COLUMNS, errors="ignore").join(own[added]).join(exclusions)


def _areas(measures: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    return measures.groupby([*by, "role"])["areas"].mean().reset_index()


def _area_means(measures: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    # Missing latencies stay out of the mean, and `fixated` counts the others.
    groups = measures.assign(per_area=share(measures["dwell_share"], measures["areas"])).groupby(by)
    means = groups[["dwell_s", "dwell_share", "fixations", "first_fixation_s", "areas", "per_area"]].mean()
    return means.assign(trials=groups["dwell_s"].count(), fixated=groups["first_fixation_s"].count()).reset_index()
