"""The tables of a user's own experiment, for one source. Gaze is raw, so that no filter delays it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from rtgaze.analysis.area_table import AreaTable, unplaced_roles
from rtgaze.analysis.areas import Area, by_role
from rtgaze.analysis.exclusions import Rules, kept
from rtgaze.analysis.looks import AREA_MEASURES, looks_over_time, measure_areas
from rtgaze.analysis.sides import SIDES
from rtgaze.analysis.source import Source
from rtgaze.analysis.trials import Trial
from rtgaze.analysis.windows import cut
from rtgaze.core.settings import Detector
from rtgaze.gaze.quality import data_loss

OWN_COLUMNS = {
    *("recording", "participant", "model", "number", "trial", "start", "stop", "onset", "data_loss", "excluded"),
    *("area", "role", *AREA_MEASURES, *(f"{side}_s" for side in SIDES)),
}


@dataclass(frozen=True)
class Design:
    """`onset` names the event from which trials are measured; None is their start.

    `events` finds the fixations; None takes the stored ones.
    """

    areas: AreaTable | None = None
    onset: str | None = None
    bin_s: float = 0.05
    events: Detector | None = None


def experiment_tables(
    source: Source, trials: Sequence[Trial], fixations: pd.DataFrame, design: Design, rules: Rules
) -> dict[str, pd.DataFrame]:
    gaze = source.gaze()
    table = pd.DataFrame([_row(number, trial, design.onset) for number, trial in enumerate(trials, 1)])
    timed = table[table["onset"] < table["stop"]]
    losses = [data_loss(time_s, points) for time_s, points in cut(gaze, timed.assign(start=timed["onset"]))]
    table = rules.apply(table.assign(data_loss=pd.Series(losses, timed.index, float)))
    table.loc[table["onset"] >= table["stop"], "excluded"] = "no time between its onset and its end"
    table.loc[table["onset"].isna(), "excluded"] = f"no marker '{design.onset}'"
    if design.areas is None:
        return {"trials": table}

    areas = design.areas.for_trials(trials, source.screen)
    problems = pd.Series([_problem(trial, own) for trial, own in zip(trials, areas, strict=True)])
    table["excluded"] = table["excluded"].where(problems == "", problems)
    measures = measure_areas(gaze, fixations, timed, [areas[label] for label in timed.index])
    roles = measure_areas(gaze, fixations, timed, [by_role(areas[label]) for label in timed.index])
    labels = table.drop(columns=["start", "stop", "onset", "data_loss"])
    return {
        "trials": table,
        "area_measures": labels.join(measures, how="inner").reset_index(drop=True),
        "role_measures": labels.join(roles.drop(columns="area"), how="inner").reset_index(drop=True),
        "looks": looks_over_time(gaze, kept(table), [areas[label] for label in kept(table).index], design.bin_s),
        "areas": _sizes(areas, source),
    }


def _row(number: int, trial: Trial, onset: str | None) -> dict[str, object]:
    # A name of ours, or one that a spreadsheet would take for a formula, gets a prefix.
    variables = {
        f"marker_{key}" if key in OWN_COLUMNS or not key[0].isalpha() else key: value
        for key, value in trial.variables.items()
    }
    times = {"start": trial.start, "stop": trial.stop, "onset": trial.onset(onset)}
    return {"number": number, "trial": trial.name, "condition": "", **variables, **times}


def _problem(trial: Trial, areas: list[Area]) -> str:
    if not areas:
        return "no row of the areas table applies to it"
    return "; ".join(f"{role}={trial.variables[role]} names no area" for role in unplaced_roles(trial, areas))


def _sizes(areas: list[list[Area]], source: Source) -> pd.DataFrame:
    """Each distinct area, in pixels."""
    distinct = {(area.name, area.shape, area.box): area for own in areas for area in own}.values()
    rows = [
        (area.name, area.shape, *area.box, area.narrowest_deg(source.screen) if source.has_degrees else math.nan)
        for area in distinct
    ]
    return pd.DataFrame(rows, columns=["area", "shape", "x", "y", "width", "height", "narrowest_deg"])
