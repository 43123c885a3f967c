"""How accurate a recording was at each time: by its samples' expected error, and by its checks, failed ones too."""

import math
from collections.abc import Sequence
from itertools import takewhile
from statistics import mode
from typing import Any

import numpy as np
import pandas as pd

from rtgaze.analysis.choices import Exclusion
from rtgaze.analysis.tracking import Tracking, error_deg, shows_someone_else, validations_at
from rtgaze.analysis.trials import cut
from rtgaze.calibration.expected_error import CAUSES, Cause
from rtgaze.calibration.history import MAX_DRIFT_LOSS
from rtgaze.gaze.quality import data_loss

# These three are multiples of the limit on error.
EXPECTED_LIMIT = 1.2  # single samples are further off than the median at a target, which a check scores
RISEN_LIMIT = 0.8  # for an expected error that has risen by `RISEN`
FAILED_LIMIT = 1.5
RISEN = 2.5  # times the error of single samples in the validation
REPEATED_WITHIN_S = 15.0
STRETCH_S = 2.0  # of a recording without trials, which is judged as a trial is
MOST_BINS = 120
ERROR_CODES = ("error", "failed_check", "expected_error")


def timed_checks(tracking: Tracking, max_error_deg: float) -> pd.DataFrame:
    """Return the `start`, `stop`, `kind` and `error_deg` of the calibrations, checks and crosses, in order of time.

    A check has `failed` if it is far over the limit, and was not repeated at once with a better result. Crosses
    are listed only if they were within the limit, since people do not look at every one.
    """
    blocks, replaced = tracking.recording.blocks(), {c.block for c in tracking.checks if c.status == "replaced"}
    rows = []
    for check in tracking.checks:
        if check.block not in blocks or check.discarded or check.calibration in replaced:
            continue
        error, hardly_seen = error_deg(check, tracking), check.refused and (check.data_loss or 0) > MAX_DRIFT_LOSS
        counts = {"calibration": not check.refused, "cross": not check.refused and error <= max_error_deg}
        if counts.get(check.kind, not (math.isnan(error) or hardly_seen)):
            targets = blocks[check.block]
            rows.append((targets[0].start, targets[-1].stop, check.kind, error, check.corrected))
    table = pd.DataFrame(sorted(rows), columns=["start", "stop", "kind", "error_deg", "corrected"])
    table = table.astype({"start": float, "stop": float, "error_deg": float, "corrected": bool})
    table = table[~shows_someone_else(tracking.samples, table["start"], table["stop"])].reset_index(drop=True)
    checks, failed = list(table.itertuples()), np.zeros(len(table), bool)
    for index, check in enumerate(checks):
        if check.kind != "calibration" and check.error_deg > FAILED_LIMIT * max_error_deg:
            later = takewhile(lambda c: c.kind != "calibration", checks[index + 1 :])
            repeats = [c.error_deg for c in later if c.start - check.stop <= REPEATED_WITHIN_S]
            failed[index] = check.corrected or min(repeats, default=math.inf) > max_error_deg
    return table.assign(failed=failed)


def judge_spans(tracking: Tracking, spans: pd.DataFrame, max_error_deg: float) -> pd.DataFrame:
    """Judge the accuracy of trials.

    Args:
        tracking: The recording.
        spans: The `start` and `stop` of each trial, or of the part of it that is measured.
        max_error_deg: The limit on a validation's error, from which the other limits follow.

    Returns:
        For each, its `validation_error_deg`, its median `expected_error_deg`, and its `inaccurate` exclusion.
    """
    samples, checks = tracking.samples, list(timed_checks(tracking, max_error_deg).itertuples())
    time_s, expected_deg, causes = samples[["time", "expected_error_deg", "error_cause"]].to_numpy(float).T
    known, starts_s = np.isfinite(expected_deg), [check.start for check in checks]
    time_s, expected_deg, causes = time_s[known], expected_deg[known], causes[known].astype(int)
    desk, rows = "" if tracking.has_degrees else " at a typical desk", []
    ends_s = spans[["start", "stop"]].to_numpy(float)
    for (start, stop), validation in zip(ends_s, validations_at(tracking, spans["start"]), strict=True):
        own = slice(*np.searchsorted(time_s, [start, stop]))
        expected = float(np.median(expected_deg[own])) if len(expected_deg[own]) else math.nan
        validated = error_deg(validation, tracking) if validation else math.nan
        at_first = math.hypot(validated, (validation and validation.raw_std_deg) or 0)
        limit = np.fmin(EXPECTED_LIMIT * max_error_deg, np.maximum(RISEN_LIMIT * max_error_deg, RISEN * at_first))
        split = int(np.searchsorted(starts_s, start))
        # A cross within the trial says nothing about the rest of it.
        later = (c for c in checks[split:] if c.kind != "cross" or c.start >= stop)
        around = checks[split - 1] if split else None, next(later, None)
        exclusion = Exclusion()
        if validated > max_error_deg:
            exclusion = Exclusion("error", f"a validation error of {validated:.1f}°{desk}, over {max_error_deg:g}°")
        elif reason := _failed_check((start + stop) / 2, validated, *around, max_error_deg):
            exclusion = Exclusion("failed_check", reason + desk)
        elif expected > limit:
            cause = CAUSES[Cause(mode(causes[own][expected_deg[own] >= expected].tolist()))]
            exclusion = Exclusion("expected_error", f"an expected error over {limit:.1f}°{desk}, because {cause}")
        rows.append((validated, expected, exclusion))
    return pd.DataFrame(rows, spans.index, ["validation_error_deg", "expected_error_deg", "inaccurate"])


def _failed_check(time_s: float, validated_deg: float, before: Any, after: Any, max_error_deg: float) -> str:
    """Why the checks on both sides of a trial speak against it, if they do."""
    names = {"drift": "drift check", "validation": "validation"}
    if before and before.failed and not before.corrected:
        return f"the {names[before.kind]} before it was {before.error_deg:.1f}° off"
    if after is None or after.kind not in names:
        return ""
    # Nobody knows when gaze went wrong. A slight excess is taken for a steady drift.
    drifted = before and after.kind == "validation" and after.error_deg <= FAILED_LIMIT * max_error_deg
    if after.failed or (
        drifted and np.interp(time_s, [before.stop, after.start], [validated_deg, after.error_deg]) > max_error_deg
    ):
        return f"the next {names[after.kind]} was {after.error_deg:.1f}° off"
    return ""


def describe_accuracy(tracking: Tracking, trials: pd.DataFrame | None, max_error_deg: float) -> dict[str, Any]:
    """Return the columns of `recordings` that hold for the whole recording, and not only for its validations.

    Without `trials`, the time outside calibrations and validations is judged in short stretches.
    """
    checks = timed_checks(tracking, max_error_deg)
    if trials is None:
        stretches = _bins(tracking, STRETCH_S)
        for block in checks[checks["kind"].isin(["calibration", "validation"])].itertuples():
            stretches = stretches[(stretches["stop"] <= block.start) | (stretches["start"] >= block.stop)]
        # Nobody uses the gaze from before the set-up.
        stretches = stretches[~(stretches["start"] < checks.loc[checks["kind"] == "calibration", "stop"].min())]
        judged = judge_spans(tracking, stretches, max_error_deg).dropna(subset="expected_error_deg")
        reasons, expected_deg = [each.excluded for each in judged["inaccurate"]], judged["expected_error_deg"]
    else:
        reasons = trials["excluded"].where(trials["exclusion_code"].isin(ERROR_CODES), "").tolist()
        used = trials[trials["exclusion_code"] == ""]
        expected_deg = (used if len(used) else trials)["expected_error_deg"]
    return {
        "expected_error_deg": expected_deg.astype(float).mean(),
        "inaccurate_share": np.mean([bool(reason) for reason in reasons] or [False]),
        "inaccurate_because": next(filter(None, reasons), ""),
        "failed_checks": int(checks["failed"].sum()),
        "failed_check_deg": checks.loc[checks["failed"], "error_deg"].max(),
    }


def overall_accuracy_deg(accuracy_deg: float, std_deg: float, expected_error_deg: float) -> float:
    """Return the measured accuracy or, if it is worse, the one that the expected error and the scatter imply."""
    implied_deg2 = expected_error_deg**2 - np.nan_to_num(std_deg) ** 2
    return math.sqrt(implied_deg2) if implied_deg2 > accuracy_deg**2 else accuracy_deg


def quality_over_time(tracking: Tracking, max_error_deg: float) -> pd.DataFrame:
    """Return the expected and the measured error, the head's movement and the data loss in bins of time.

    The head's movement is its distance and its turn from its median pose in the first validation or, without one,
    in the first bin. There are no rows for a recording without gaze on the screen.
    """
    samples, checks = tracking.samples, timed_checks(tracking, max_error_deg)
    first_s, last_s = samples["time"].iloc[[0, -1]]
    if not len(bins := _bins(tracking, max((last_s - first_s) / MOST_BINS, STRETCH_S / 2))):
        return pd.DataFrame()
    place, turn = ["head_x", "head_y", "head_z"], ["head_yaw", "head_pitch", "head_roll"]
    at_rest = [*checks[checks["kind"] == "validation"].itertuples(), *bins.itertuples()][0]
    rest = samples.loc[samples["time"].between(at_rest.start, at_rest.stop), place + turn].mean()

    def by_bin(table: pd.DataFrame, times_s: Sequence[float], how: str) -> pd.DataFrame:
        return table.groupby(np.searchsorted(bins["start"], times_s, "right") - 1).agg(how).reindex(bins.index)

    medians = by_bin(samples[["expected_error_deg", *place, *turn]], samples["time"], "median")
    checks = checks[checks["kind"].isin(["validation", "drift"])]
    return pd.DataFrame(
        {
            "time_s": (bins["start"] + bins["stop"]) / 2 - first_s,
            "expected_error_deg": medians["expected_error_deg"],
            "check_error_deg": by_bin(checks[["error_deg"]], (checks["start"] + checks["stop"]) / 2, "max")[
                "error_deg"
            ],
            "head_moved_cm": np.linalg.norm(medians[place] - rest[place], axis=1),
            "head_turned_deg": np.linalg.norm(medians[turn] - rest[turn], axis=1),
            "data_loss": [data_loss(*window) for window in cut(samples, bins, ["raw_x"])],
        }
    )


def _bins(tracking: Tracking, length_s: float) -> pd.DataFrame:
    """Equal spans from the first gaze on the screen to the last sample."""
    time_s = tracking.samples["time"]
    first_s, last_s = time_s[tracking.samples["raw_x"].notna()].min(), time_s.iloc[-1]
    edges_s = np.linspace(first_s, last_s, math.ceil((last_s - first_s) / length_s) + 1 if first_s < last_s else 0)
    return pd.DataFrame({"start": edges_s[:-1], "stop": edges_s[1:]}, dtype=float)
