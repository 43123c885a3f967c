"""The three real sets of stills, and how to calibrate and test on each. The peers' environment imports this too."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
import pandas as pd

from tools.data import DATA


class StillSet(NamedTuple):
    """A set's protocols and its screen, whose size was measured only for `gaze-angles`."""

    protocols: tuple[str, ...]
    width_cm: float
    distance_cm: float


SETS = {
    "gaze-stills": StillSet(("same", "pooled", "moved"), 30, 50),
    "gaze-free": StillSet(("same", "moved"), 60, 55),
    "gaze-angles": StillSet(("still", "turned", "exercised"), 1920 / 36, 60),
}
STILLS = DATA / "gaze-stills"
PROTOCOLS = SETS["gaze-stills"].protocols
STILLS_APART_S = 2.0
RUN_FRAMES = 8  # `gaze-free` is split into runs, since neighbouring frames are too much alike
ANGLES_CAMERA_PX = (960, -54)  # the eyes of `gaze-angles` are straight in front of it


def read_labels(name: str = "gaze-stills") -> pd.DataFrame:
    """Read a set's table, which has a row for each still."""
    labels = pd.read_csv(DATA / name / "labels.csv").assign(set=name)
    return labels.assign(screen_w=1920, screen_h=1080) if name == "gaze-angles" else labels


def read_images(labels: pd.DataFrame) -> Iterator[np.ndarray]:
    return (cv2.imread(str(DATA / name / file)) for name, file in zip(labels["set"], labels["file"], strict=True))


def observe_stills(tracker: Any, labels: pd.DataFrame, size_px: tuple[int, int] | None = None) -> list[Any]:
    images = read_images(labels)
    return observe_images(tracker, (cv2.resize(image, size_px) for image in images) if size_px else images)


def observe_images(tracker: Any, stills: Iterable[np.ndarray]) -> list[Any]:
    """Stills are seconds apart, so the tracker starts afresh on each and sees it three times."""
    observations = []
    for number, image in enumerate(stills, 1):
        tracker.forget()
        observations.append([tracker.observe(image, number * STILLS_APART_S + k / 30) for k in range(3)][-1])
    return observations


def splits(labels: pd.DataFrame, protocol: str) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the rows to calibrate on, and the rows to test on."""
    if "sitting" not in labels:
        yield from (_split_by_angle(person, protocol) for _, person in labels.groupby("person"))
        return
    for _, rig in labels.groupby("rig"):
        sittings = [rows.index.to_numpy() for _, rows in rig.groupby("sitting")]
        for i, sitting in enumerate(sittings):
            if protocol == "pooled":
                yield np.setdiff1d(rig.index, sitting), sitting
            elif protocol == "moved":
                yield sitting, sittings[(i + 1) % len(sittings)]
            elif rig["set"].iloc[0] == "gaze-free":
                even = np.arange(len(sitting)) // RUN_FRAMES % 2 == 0
                yield from ((sitting[even], sitting[~even]), (sitting[~even], sitting[even]))
            else:
                yield from ((np.delete(sitting, k), sitting[[k]]) for k in range(len(sitting)))


def _split_by_angle(person: pd.DataFrame, protocol: str) -> tuple[np.ndarray, np.ndarray]:
    frontal = person["head_yaw_deg"] == 0
    if protocol == "still":
        train = frontal & person["yaw_deg"].isin([-15, 0, 15])
        test = frontal & ~train
    else:
        train = frontal | ((protocol == "exercised") & (person["yaw_deg"] == 0) & (person["pitch_deg"] == 0))
        test = ~train
    return person.index[train].to_numpy(), person.index[test].to_numpy()


def score_stills(tracker: Any, labels: pd.DataFrame, observations: Sequence[Any], protocol: str) -> pd.DataFrame:
    """Return the `error` of each still that the protocol tests, and whether its gaze is `missing`.

    In `gaze-angles` the error is in degrees, and missing gaze counts as a look at the camera. In the other
    sets it is in % of the screen's width, and missing gaze counts as a guess at the centre.
    """
    name = labels["set"].iloc[0]
    _, width_cm, distance_cm = SETS[name]
    targets_px, sizes_px = labels[["x", "y"]].to_numpy(float), labels[["screen_w", "screen_h"]].to_numpy()
    gaze_px, tested = np.full_like(targets_px, np.nan), np.zeros(len(labels), bool)
    for split in splits(labels, protocol):
        tested[split[1]] = True
        train, test = ([i for i in rows if observations[i] is not None] for rows in split)
        if len(train) >= 5 and test:
            size_px = tuple(sizes_px[test[0]].tolist())
            tracker.fit([observations[i] for i in train], targets_px[train], size_px, width_cm, distance_cm)
            gaze_px[test] = tracker.predict([observations[i] for i in test])
    missing = np.isnan(gaze_px).any(axis=1)
    if name == "gaze-angles":
        gaze_px[missing] = ANGLES_CAMERA_PX
        distance_px = distance_cm * sizes_px[0, 0] / width_cm
        seen, true = (np.insert(px - ANGLES_CAMERA_PX, 2, distance_px, axis=1) for px in (gaze_px, targets_px))
        error = np.degrees(np.arctan2(np.linalg.norm(np.cross(seen, true), axis=1), (seen * true).sum(axis=1)))
    else:
        gaze_px[missing] = sizes_px[missing] / 2
        error = 100 * np.linalg.norm(gaze_px - targets_px, axis=1) / sizes_px[:, 0]
    return pd.DataFrame({"error": error, "missing": missing})[tested]


def still_errors(tracker: Any, labels: pd.DataFrame, observations: Sequence[Any], protocol: str) -> pd.Series:
    return score_stills(tracker, labels, observations, protocol)["error"]


def by_person(labels: pd.DataFrame, errors: pd.Series) -> dict[str, float]:
    """Return the mean of each person, and the mean of those as `all`."""
    means = errors.groupby(labels["person"]).mean()
    return {"all": means.mean(), **means}
