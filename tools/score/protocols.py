"""The three ways to calibrate and test on `gaze-stills`. The peers' environment imports this too."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import cv2
import numpy as np
import pandas as pd

from tools.data import DATA

STILLS = DATA / "gaze-stills"
PROTOCOLS = ("same", "pooled", "moved")
STILLS_APART_S = 2.0


def read_labels() -> pd.DataFrame:
    return pd.read_csv(STILLS / "labels.csv")


def observe_stills(tracker: Any, labels: pd.DataFrame, size_px: tuple[int, int] = (640, 480)) -> list[Any]:
    return observe_images(tracker, (cv2.resize(cv2.imread(str(STILLS / file)), size_px) for file in labels["file"]))


def observe_images(tracker: Any, stills: Iterable[np.ndarray]) -> list[Any]:
    """Stills are seconds apart, so the tracker starts afresh on each and sees it three times."""
    observations = []
    for number, image in enumerate(stills, 1):
        tracker.forget()
        observations.append([tracker.observe(image, number * STILLS_APART_S + k / 30) for k in range(3)][-1])
    return observations


def splits(labels: pd.DataFrame, protocol: str) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Rows to calibrate on, and rows to test on."""
    for _, rig in labels.groupby("rig"):
        sittings = [rows.index.to_numpy() for _, rows in rig.groupby("sitting")]
        for i, sitting in enumerate(sittings):
            if protocol == "same":
                yield from ((np.delete(sitting, k), sitting[[k]]) for k in range(len(sitting)))
            elif protocol == "pooled":
                yield np.setdiff1d(rig.index, sitting), sitting
            else:
                yield sitting, sittings[(i + 1) % len(sittings)]


def still_errors(tracker: Any, labels: pd.DataFrame, observations: Sequence[Any], protocol: str) -> pd.Series:
    """Each still's error in % of screen width. No estimate counts as a guess at the centre."""
    targets, sizes = labels[["x", "y"]].to_numpy(float), labels[["screen_w", "screen_h"]].to_numpy()
    estimates = np.full_like(targets, np.nan)
    for split in splits(labels, protocol):
        train, test = ([i for i in rows if observations[i] is not None] for rows in split)
        if len(train) >= 5 and test:
            tracker.fit([observations[i] for i in train], targets[train], tuple(sizes[test[0]].tolist()))
            estimates[test] = tracker.predict([observations[i] for i in test])
    estimates = np.where(np.isnan(estimates), sizes / 2, estimates)
    return pd.Series(100 * np.linalg.norm(estimates - targets, axis=1) / sizes[:, 0])


def by_person(labels: pd.DataFrame, errors: pd.Series) -> dict[str, float]:
    """The mean per person, and the mean of those as `all`."""
    means = errors.groupby(labels["person"]).mean()
    return {"all": means.mean(), **means}
