"""From the battery's trials to one score for each participant, and from those to the group's statistics."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

import pandas as pd

from rtgaze.analysis import pursuit
from rtgaze.analysis.comparison import paired_tests, repeated_anova, task_z_scores
from rtgaze.analysis.exclusions import kept
from rtgaze.analysis.groups import nested_mean, summarize
from rtgaze.analysis.zones import score_zones
from rtgaze.core.errors import RtgazeError

PERSON = ["participant", "model"]
TRIAL = ["recording", "trial"]
FIXATION_MEASURES = (
    *("accuracy_deg", "rms_deg", "std_deg", "bcea_deg2"),
    *("filtered_accuracy_deg", "filtered_rms_deg", "filtered_std_deg"),
)


def participant_scores(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """A row for each participant and model, and a column for each measure, named after its task."""
    parts = list(_task_scores(tables))
    return pd.concat(parts, axis=1).dropna(axis=1, how="all").reset_index() if parts else pd.DataFrame()


def group_tables(scores: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """`summary` and, where enough participants have several models, `anova`, `paired_tests` and `z_scores`."""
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


def breakdowns(tables: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """Each participant's scores by target, by eccentricity, by pair of zones and by role of area."""
    rows, made = _kept_rows(tables), {}
    if "fixation" in rows:
        measures = [*FIXATION_MEASURES, "data_loss", "effective_hz", "eccentricity_deg"]
        places = ["x_deg", "y_deg", "gaze_x_deg", "gaze_y_deg"]
        made["fixation_by_target"] = nested_mean(rows["fixation"], [*places, *measures], [*PERSON, "target"])
        made["fixation_by_region"] = nested_mean(rows["fixation"], measures, [*PERSON, "region"], TRIAL)
    if "zones" in rows:
        made["zone_confusion"] = rows["zones"].groupby([*PERSON, "grid", "shown", "seen"]).size().reset_index(name="n")
    if "role_measures" in rows:
        # Missing latencies stay out of the mean, and `fixated` counts the others.
        by_role = rows["role_measures"].groupby([*PERSON, "condition", "role"])
        counts = {"trials": by_role["dwell_s"].count(), "fixated": by_role["first_fixation_s"].count()}
        means = by_role[["dwell_s", "dwell_share", "fixations", "first_fixation_s"]].mean()
        made["area_means"] = means.assign(**counts).reset_index()
    return made


def _kept_rows(tables: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    return {name: kept(table) for name, table in tables.items() if "excluded" in table and len(kept(table))}


def _task_scores(tables: Mapping[str, pd.DataFrame]) -> Iterator[pd.DataFrame]:
    rows = _kept_rows(tables)
    if "fixation" in rows:
        yield nested_mean(rows["fixation"], FIXATION_MEASURES, PERSON, TRIAL).set_index(PERSON).add_prefix("fixation_")
        # Over every target of the kept recordings: leaving out or clipping the worst would hide the loss.
        everything = tables["fixation"].merge(rows["recordings"][["recording", "model"]])
        yield everything.groupby(PERSON)[["data_loss", "effective_hz"]].mean().add_prefix("fixation_")
    if "zones" in rows:
        zones = score_zones(rows["zones"], PERSON).pivot(index=PERSON, columns="grid")
        yield zones.set_axis([f"zone_{measure}_{grid}" for measure, grid in zones], axis=1)
    if "viewing" in rows:
        yield rows["viewing"].groupby(PERSON)[["fixations", "entropy", "auc"]].mean().add_prefix("viewing_")
    if "pursuit" in rows:
        yield nested_mean(rows["pursuit"], pursuit.MEASURES, PERSON, TRIAL).set_index(PERSON).add_prefix("pursuit_")
    for name, measures in (("blink_trials", ["count"]), ("cued_blinks", ["latency_s", "duration_s"])):
        for signal, own in rows[name].groupby("signal") if name in rows else ():
            yield nested_mean(own, measures, PERSON, TRIAL).set_index(PERSON).add_prefix(f"blink_{signal}_")
