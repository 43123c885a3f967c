"""Compare models, or any other condition that every participant met. Tables have a `participant` column."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
import scipy

from rtgaze.analysis.statistics import MIN_PARTICIPANTS
from rtgaze.core.errors import RtgazeError

# One score for each task, turned so that lower is better and the spread is roughly normal.
TASK_SCORES = {
    "fixation_accuracy_deg": np.log,
    "zone_accuracy_4x4": np.negative,
    "viewing_auc": np.negative,
    "pursuit_error_deg": np.log,
}


def repeated_anova(scores: pd.DataFrame, measure: str, within: Sequence[str] = ("model",)) -> pd.DataFrame:
    """Run a repeated-measures ANOVA, with no correction for sphericity.

    Args:
        scores: A row for each `participant` and cell of the design. Participants who lack a cell are left out.
        measure: The column to test.
        within: The columns that are its factors.

    Returns:
        A row for each `effect`, with `f`, `df1`, `df2`, `p`, `partial_eta2`, and the number of participants `n`.

    Raises:
        RtgazeError: A participant has two rows for one cell, or fewer than three have every cell.
    """
    cells = complete_cells(scores, measure, within)
    from statsmodels.stats.anova import AnovaRM  # only now, as it takes half a second

    long = cells.melt(ignore_index=False, value_name="score").reset_index()
    table = AnovaRM(long, "score", "participant", list(within)).fit().anova_table
    table = table.set_axis(["f", "df1", "df2", "p"], axis=1).astype({"df1": int, "df2": int})
    if not np.ptp(cells.sub(cells.iloc[:, 0], axis=0).to_numpy(), axis=0).any():
        table[["f", "p"]] = math.nan  # without any error variance, F is a ratio of rounding errors
    table["partial_eta2"] = table["f"] * table["df1"] / (table["f"] * table["df1"] + table["df2"])
    return table.rename_axis("effect").reset_index().assign(n=len(cells))


def paired_tests(scores: pd.DataFrame, measure: str, within: str = "model") -> pd.DataFrame:
    """Run a two-sided t test on each pair of levels of the column `within`.

    `scores` and `measure` are as for `repeated_anova`, and so are the errors that it raises.

    Returns:
        A row for each pair `a` and `b`, with their `difference` (a − b), `t`, `df`, `p`, and Holm's `p_holm`.
    """
    cells = complete_cells(scores, measure, [within])
    rows = []
    for a, b in combinations(cells, 2):
        differences = cells[a] - cells[b]
        t, p = scipy.stats.ttest_rel(cells[a], cells[b]) if np.ptp(differences) > 1e-12 else (math.nan, math.nan)
        rows.append({"a": a, "b": b, "difference": differences.mean(), "t": t, "df": len(cells) - 1, "p": p})
    table = pd.DataFrame(rows)
    return table.assign(p_holm=holm(table["p"]))


def holm(p: pd.Series) -> pd.Series:
    """Return the p values `p` after Holm's correction for their number."""
    # statsmodels' Holm runs the garbage collector, which takes longer than all the tests together.
    rising = p.sort_values()
    return (rising * np.arange(len(rising), 0, -1)).cummax().clip(upper=1).reindex(p.index)


def task_z_scores(scores: pd.DataFrame) -> pd.DataFrame:
    """Put the battery's tasks on one scale, on which lower is better, as Saxena et al. 2023 do.

    Args:
        scores: A table with the columns of `scores.csv`.

    Returns:
        A row for each `participant`, `model` and `task`, with its `z` score.
    """
    indexed = scores.set_index(["participant", "model"])
    turned = pd.DataFrame(
        {name: turn(indexed.get(name, math.nan)) for name, turn in TASK_SCORES.items()}, indexed.index
    )
    z = (turned - turned.mean()) / turned.std(ddof=0)
    return z.melt(ignore_index=False, var_name="task", value_name="z").dropna().reset_index()


def complete_cells(scores: pd.DataFrame, measure: str, within: Sequence[str]) -> pd.DataFrame:
    """Return a row for each participant who has every cell of the design, and a column for each cell."""
    if scores.duplicated(["participant", *within]).any():
        raise RtgazeError(f"A participant has several scores for one {' and '.join(within)}. Average them.")
    columns = list(within) if len(within) > 1 else within[0]
    cells = scores.pivot(index="participant", columns=columns, values=measure).dropna()
    if len(cells) < MIN_PARTICIPANTS or scores[list(within)].nunique().min() < 2:
        raise RtgazeError(
            f"Fewer than {MIN_PARTICIPANTS} participants have {measure} under two or more levels of "
            f"{' and '.join(within)}. A test needs more."
        )
    return cells
