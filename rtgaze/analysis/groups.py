"""Summaries over targets, trials and participants."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

CLIPPED = 0.1  # at each end, as in Ehinger et al. 2019 and Saxena et al. 2023


def winsorized_mean(values: ArrayLike) -> float:
    """Return the mean of the `values`, after the highest and the lowest tenth have been set to the nearest other value.

    With fewer than ten values this is the plain mean. NaN is left out.
    """
    values = np.asarray(values, float)
    values = np.sort(values[~np.isnan(values)])
    clipped = int(CLIPPED * len(values))  # as SciPy's `winsorize`, which takes ten times as long
    return float(values.clip(values[clipped], values[-1 - clipped]).mean()) if len(values) else math.nan


def nested_mean(
    table: pd.DataFrame, measures: Sequence[str], by: Sequence[str], within: Sequence[str] = ()
) -> pd.DataFrame:
    """Take winsorized means in two steps. The paper takes `by=["participant"], within=["trial"]`, then `summarize`.

    Args:
        table: The rows to average.
        measures: The columns to average.
        by: The columns that make the groups.
        within: The columns within which to average first.

    Returns:
        A row for each group, with the columns `by` and `measures`.
    """
    for keys in ([*by, *within], [*by]) if within else ([*by],):
        table = table.groupby(keys, sort=False)[list(measures)].agg(winsorized_mean).reset_index()
    return table


def summarize(scores: pd.DataFrame, measure: str, by: Sequence[str]) -> pd.DataFrame:
    """Summarize the column `measure` of the table `scores`, which has a row for each participant.

    Returns:
        For each group of the columns `by`: the winsorized `mean`, the quartiles `q1` and `q3`, and `n`.
    """
    values = scores.groupby(list(by), sort=False)[measure]
    columns = {"mean": values.agg(winsorized_mean), "q1": values.quantile(0.25), "q3": values.quantile(0.75)}
    return pd.DataFrame({**columns, "n": values.count()}).reset_index()
