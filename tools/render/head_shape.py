"""Random head shapes: MakeHuman's targets, and eyelid folds of our own."""

from functools import cache

import numpy as np

from tools.render import assets
from tools.render.topology import INNER_CORNER, MARGIN, OUTER_CORNER, RINGS, bust

ANCESTRIES = ("african", "asian", "caucasian")
# How far a typical face goes along each target of a group.
SPREADS = {"head": 0.1, "nose": 0.2, "mouth": 0.12, "chin": 0.2, "forehead": 0.2, "eyebrows": 0.4}
PAIRED_SPREADS = {"cheek": 0.3, "eyes": 0.3}
# How much each ring takes part in a fold of skin that hangs over the upper lid.
FOLD_BY_RING = np.array([0, 0, 0, 0, 0.1, 0.55, 0.95, 1, 0.8, 0.45])


@cache
def target(name: str) -> np.ndarray:
    """A target's displacement in cm, for the bust's vertices."""
    return assets.target(name)[bust().base_vertices]


def random_shape(rng: np.random.Generator, ancestry: str, eye_shape: str) -> np.ndarray:
    """The bust's vertices in cm, in the head frame."""
    points_cm = assets.base_mesh().points_cm[bust().base_vertices].copy()
    for name, weight in _random_weights(rng, ancestry, eye_shape):
        points_cm += np.float32(weight) * target(name)
    points_cm -= points_cm[bust().rings[:, MARGIN]].mean(axis=(0, 1))
    eyes_cm = points_cm[bust().rings[:, MARGIN]].mean(axis=1)
    spacing_cm = np.clip(rng.normal(6.4, 0.3), 5.6, 7.2)
    points_cm *= (spacing_cm / np.linalg.norm(eyes_cm[1] - eyes_cm[0])) ** 0.8
    _ripple(points_cm, rng)
    _widen_eyes(points_cm, np.clip(rng.normal(2.7, 0.14), 2.35, 3.05))
    fold = {"open": (0, 0.3), "hooded": (0.5, 1.1), "narrow": (0.5, 1.2)}[eye_shape]
    _fold_lids(points_cm, rng.uniform(*fold), towards_nose=eye_shape == "narrow")
    return points_cm


def _random_weights(rng: np.random.Generator, ancestry: str, eye_shape: str) -> list[tuple[str, float]]:
    names = assets.target_names("macrodetails")
    mixture = rng.dirichlet([0.8 if ancestry in name else 0.08 for name in names])
    weights = list(zip(names, mixture, strict=True))
    for group, spread in SPREADS.items():
        names = tuple(name for name in assets.target_names(group) if "head-trans" not in name)
        weights += [(name, abs(rng.normal(0, spread))) for name in names if rng.random() < 0.5]
    for group, spread in PAIRED_SPREADS.items():
        for name in assets.target_names(group):
            if "/l-" in name and rng.random() < 0.6:
                weight = abs(rng.normal(0, spread)) * (0.5 if "trans" in name or "push" in name else 1)
                weights += [(name.replace("/l-", side), weight * rng.uniform(0.8, 1.2)) for side in ("/l-", "/r-")]
    if eye_shape == "narrow":
        for name in ("epicanthus-in", "eyefold-convex"):
            weight = rng.uniform(0.2, 1)
            weights += [(f"eyes/{side}-eye-{name}", weight) for side in "lr"]
    return weights


def _ripple(points_cm: np.ndarray, rng: np.random.Generator) -> None:
    """Smooth waves, mirrored about the nose, give lid outlines that no mix of targets has."""
    side = np.sign(points_cm[:, 0])
    folded_cm = np.abs(points_cm[:, :1]) * (1, 0) + points_cm[:, 1:2] * (0, 1)
    waves = np.sin(folded_cm @ rng.normal(0, 1.1, (2, 6)) + rng.uniform(0, 2 * np.pi, 6))
    shift_cm = waves @ rng.normal(0, 0.03, (6, 3))
    shift_cm[:, 0] *= side * np.minimum(folded_cm[:, 0], 1)
    points_cm += shift_cm * np.exp(-(((folded_cm - (3.1, 0)) / 3) ** 2).sum(axis=1))[:, None]


def _widen_eyes(points_cm: np.ndarray, width_cm: float) -> None:
    """The targets make many eyes shorter, from corner to corner, than an adult's."""
    for rings in bust().rings:
        margin_cm = points_cm[rings[MARGIN]]
        offsets_cm = points_cm - margin_cm[[INNER_CORNER, OUTER_CORNER]].mean(axis=0)
        nearness = np.exp(-((np.linalg.norm(offsets_cm, axis=1) / 2.4) ** 4))
        points_cm[:, 0] += (width_cm / np.ptp(margin_cm[:, 0]) - 1) * offsets_cm[:, 0] * nearness


def _fold_lids(points_cm: np.ndarray, amount: float, towards_nose: bool) -> None:
    along = np.linspace(0, 1, OUTER_CORNER + 1)
    profile = np.sin(np.pi * along ** (0.55 if towards_nose else 1.1)).clip(0) ** 0.6
    weight = amount * FOLD_BY_RING[:, None] * profile
    for rings in bust().rings[:, :RINGS, : OUTER_CORNER + 1]:
        margin_cm = points_cm[rings[MARGIN]]
        above_cm = (margin_cm[:, 1] - points_cm[rings, 1]).clip(0)
        behind_cm = (points_cm[rings, 2] - margin_cm[:, 2] + 0.22).clip(0)
        points_cm[rings, 1] += 0.55 * weight * above_cm
        points_cm[rings, 2] -= np.minimum(weight, 1) * behind_cm
