"""Run another gaze network on the real stills."""

from typing import Any

import numpy as np
import pandas as pd

from rtgaze.core.settings import Settings
from rtgaze.vision.estimator import observe_face
from rtgaze.vision.follow import FaceFollower
from rtgaze.vision.model import load_model
from tools.score.contenders import Rtgaze


class Reference(Rtgaze):
    def __init__(self, name: str) -> None:
        super().__init__(stills=True)
        self._model, self._follower = load_model(name), FaceFollower()
        self.mapping = self._model.settled(Settings()).mapping

    def forget(self) -> None:
        self._follower.reset()

    def observe(self, image: np.ndarray, time_s: float) -> Any:
        face = self._follower.follow(image, time_s)
        return self._model.read([(image, face, observe_face(image, face, time_s))])[0]


def uncalibrated_correlations(labels: pd.DataFrame, observations: list[Any]) -> pd.DataFrame:
    """Of gaze with its target within each sitting, averaged by person."""
    table = labels.assign(
        **pd.DataFrame([o.gaze_deg if o else (np.nan,) * 2 for o in observations], columns=["yaw", "pitch"])
    )
    rows = [
        {"person": person, "across": own["x"].corr(own["yaw"]), "down": own["y"].corr(-own["pitch"])}
        for (person, _), own in table.groupby(["person", "sitting"])
    ]
    return pd.DataFrame(rows).groupby("person").mean()
