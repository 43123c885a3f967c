"""Whether something hides an eye. It bends the whole mesh, so the other eye's gaze is degrees off too."""

import math
from typing import NamedTuple

import numpy as np

from rtgaze.gaze.selection import SHUT
from rtgaze.observation import Observation

DOUBTFUL = 1.7  # times the eye's usual uncertainty
LIKE_AN_EYE = 0.3  # correlation with the nearest of its calibrated pictures; glare leaves more, and skin less
PICTURES = 300


class KnownEyes(NamedTuple):
    doubtful_deg: np.ndarray  # (eye, axis)
    pictures: np.ndarray  # (eye, n, pixels), each at unit variance; another network's observations have no pixels


def known_eyes(records: np.ndarray) -> KnownEyes:
    pictures = records["pixels"][:: math.ceil(len(records) / PICTURES)].swapaxes(0, 1).copy()
    return KnownEyes(DOUBTFUL * np.median(records["uncertainty_deg"], axis=0), pictures)


def an_eye_is_covered(observation: Observation, known: KnownEyes) -> bool:
    """A shut eye is not covered: the mesh knows winks."""
    return any(
        all(doubtful)
        and observation.closure[eye] <= SHUT
        and (known.pictures[eye] @ observation.pixels[eye]).max() < LIKE_AN_EYE * known.pictures.shape[2]
        for eye, doubtful in enumerate((observation.uncertainty_deg > known.doubtful_deg).tolist())
    )
