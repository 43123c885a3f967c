"""Loss and exclusions by condition. If they differ, a difference in looking may come from the tracking alone."""

from collections.abc import Iterator, Sequence

import pandas as pd
import scipy

from rtgaze.analysis.statistics import ALPHA

CHOSEN = ("filter", "by_hand")  # these exclusions are the researcher's own
# The least differences between two conditions that are worth a warning.
MEASURES = {
    "excluded_share": (0.1, "the share of excluded trials", "{:.0%}"),
    "data_loss": (0.05, "data loss", "{:.0%}"),
    "expected_error_deg": (0.5, "the kept trials' expected error", "{:.1f}°"),
}
ALWAYS = 5  # times those, a difference needs no test
MIN_TRIALS = 3


def quality_of(trials: pd.DataFrame) -> pd.DataFrame:
    """Return the `MEASURES` of each trial, whose means describe a condition. They are NaN where it does not count."""
    codes = trials["exclusion_code"]
    table = pd.DataFrame({"excluded_share": codes != "", "data_loss": trials["data_loss"]}, dtype=float)
    table["expected_error_deg"] = trials["expected_error_deg"].astype(float).where(codes == "")
    return table.mask(codes.isin(CHOSEN), axis=0)


def imbalances(trials: pd.DataFrame, factors: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield a warning and its figures for each measure of quality that differs between the levels of a factor."""
    for _, own in trials.groupby("model"):
        quality = quality_of(own)
        for factor in factors:
            for measure, (least, words, form) in MEASURES.items():
                groups = {
                    level: values
                    for level, values in quality[measure].dropna().groupby(own[factor])
                    if len(values) >= MIN_TRIALS
                }
                means = pd.Series({level: values.mean() for level, values in groups.items()}, dtype=float)
                difference = means.max() - means.min()
                if difference >= ALWAYS * least or (
                    difference >= least and scipy.stats.kruskal(*groups.values()).pvalue < ALPHA
                ):
                    yield (
                        f"Imbalance: {words} differs by {factor}, which can make or hide a difference in looking.",
                        " against ".join(f"{form.format(means[n])} in {n}" for n in (means.idxmax(), means.idxmin())),
                    )
