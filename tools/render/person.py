"""Random people: shape, colouring, eyes and glasses, all decided by one seed."""

from dataclasses import dataclass, field

import numpy as np

from tools.render.head_shape import ANCESTRIES, random_shape
from tools.render.topology import LOWER, MARGIN, RINGS, UPPER, bust

FIRST_TRAINING_SEED = 1000  # people below this are for tests, and are never trained on

# Each group lies between two colours, as linear RGB reflectance.
SKIN_TONES = {
    "light": ((0.68, 0.46, 0.38), (0.55, 0.35, 0.24)),
    "medium": ((0.52, 0.32, 0.2), (0.28, 0.15, 0.085)),
    "dark": ((0.24, 0.125, 0.07), (0.085, 0.045, 0.03)),
}
BROWN_IRISES = ((0.012, 0.008, 0.006), (0.075, 0.035, 0.015))
PALE_IRISES = ((0.11, 0.1, 0.04), (0.13, 0.2, 0.28))
# The gap between the lids when looking straight ahead. Narrow eyes have an epicanthic fold.
APERTURES_CM = {"open": (0.86, 1.15), "hooded": (0.72, 0.98), "narrow": (0.58, 0.88)}


@dataclass(frozen=True)
class Eyes:
    radius_cm: float
    iris_radius_cm: float
    pupil_radius_cm: float
    iris_colour: np.ndarray
    sclera_colour: np.ndarray
    aperture_cm: float
    lower_lid_cm: float  # below the pupil: it rests at the edge of the iris, while the upper lid covers some
    upper_lid_gain: float  # how closely each lid follows the iris up and down
    lower_lid_gain: float
    lower_lid_share: float  # of the way that the lids travel in a blink
    lash_length_cm: float
    lash_curl: float
    lash_density: float
    liner: float  # darkness of the lash line, 0 to 1
    creases: np.ndarray  # (2, rings) lighter and darker bands along the upper and lower lids


@dataclass(frozen=True)
class Spectacles:
    centre_cm: np.ndarray  # of the left lens, in the head frame
    half_size_cm: np.ndarray
    squareness: float  # 2 is an ellipse
    rim_cm: float
    rim_colour: np.ndarray
    reflectance: np.ndarray  # of the lenses; coated ones reflect blue, green or violet
    curvature_per_cm: float
    magnification: float = 1.0  # of the eye behind the lens; under 1 for short sight


@dataclass(frozen=True)
class Tissue:
    """How the eye sits in its socket and drags the skin along. With the defaults, only the lids follow gaze."""

    eyeball_forward_cm: float = 0.0
    # The eye does not turn about one point. Its centre moves this far, across and down, for each unit of its axis.
    eyeball_slide_cm: np.ndarray = field(default_factory=lambda: np.zeros(2))
    # (place, axis) the share of the iris's travel, across and down, that the skin makes at each of `lids.PLACES_CM`.
    skin_gains: np.ndarray = field(default_factory=lambda: np.zeros((5, 2)))
    grain: float = 0.0  # contrast of pores, freckles and wrinkles
    grain_scale: tuple[float, float] = (1.0, 1.0)
    brow_spread: int = 0  # texels by which the brows are thickened
    lower_lash_share: float = 0.5  # of the upper lashes' length


@dataclass(frozen=True)
class Person:
    seed: int
    skin_tone: str
    eye_shape: str
    points_cm: np.ndarray
    eye_centres_cm: np.ndarray  # (2, 3) centres of rotation in the head frame, the right eye first
    eyes: Eyes
    spectacles: Spectacles | None
    skin_texture: int
    skin_colour: np.ndarray
    skin_gloss: float
    socket_tint: np.ndarray
    hair_colour: np.ndarray
    hairline_cm: float
    brow_style: int
    brow_density: float
    brow_lift_cm: float
    shirt_colour: np.ndarray
    tissue: Tissue = field(default_factory=Tissue)

    @property
    def glasses(self) -> bool:
        return self.spectacles is not None

    def eyeball_cm(self, eye: int, axis: np.ndarray) -> np.ndarray:
        """Return the eyeball's centre in the head frame, while it looks along `axis`."""
        return self.eye_centres_cm[eye] + (*self.tissue.eyeball_slide_cm * axis[:2], -self.tissue.eyeball_forward_cm)


def random_person(seed: int) -> Person:
    """Any 18 seeds in a row hold every mix of skin tone, eye shape and glasses."""
    rng = np.random.default_rng([seed, 1])
    skin_tone = list(SKIN_TONES)[seed % 3]
    eye_shape = list(APERTURES_CM)[seed // 3 % 3]
    likely = "asian" if eye_shape == "narrow" else "african" if skin_tone == "dark" else "caucasian"
    points_cm = random_shape(rng, likely if rng.random() < 0.7 else str(rng.choice(ANCESTRIES)), eye_shape)

    fair = skin_tone == "light" and eye_shape != "narrow"
    skin_colour = _between(rng, SKIN_TONES[skin_tone])
    eyes = _random_eyes(rng, eye_shape, skin_colour, pale=rng.random() < (0.7 if fair else 0.06))
    centres_cm = _seat_eyeballs(rng, points_cm, eyes)
    origin_cm = centres_cm.mean(axis=0)
    points_cm, centres_cm = (points_cm - origin_cm).astype(np.float32), centres_cm - origin_cm
    return Person(
        seed=seed,
        skin_tone=skin_tone,
        eye_shape=eye_shape,
        points_cm=points_cm,
        eye_centres_cm=centres_cm,
        eyes=eyes,
        spectacles=_random_spectacles(rng, points_cm, centres_cm[1]) if seed % 2 else None,
        skin_texture=int(rng.integers(3) if skin_tone == "dark" else rng.integers(3, 10)),
        skin_colour=skin_colour,
        skin_gloss=rng.uniform(0.02, 0.16),
        socket_tint=rng.uniform(0.65, 1.15) * rng.uniform(0.93, 1.07, 3),
        hair_colour=np.array([1, 0.7, 0.5]) * np.exp(rng.uniform(-5, -1.5 if fair else -3.5)),
        hairline_cm=rng.uniform(4.5, 7.5),
        brow_style=int(rng.integers(1, 13)),
        brow_density=rng.uniform(0.5, 1.8),
        brow_lift_cm=rng.uniform(0, 0.6),
        shirt_colour=rng.uniform(0.15, 0.8) ** 2 * rng.uniform(0.4, 1, 3),
    )


def _between(rng: np.random.Generator, ends: tuple[tuple[float, ...], tuple[float, ...]]) -> np.ndarray:
    first, last = np.array(ends)
    return (first + rng.random() * (last - first)) * rng.uniform(0.94, 1.06, 3)


def _random_eyes(rng: np.random.Generator, eye_shape: str, skin_colour: np.ndarray, pale: bool) -> Eyes:
    # Set back in its socket, the white of a real eye is seldom much brighter than light skin.
    whiteness = rng.uniform(0.42, 1.15) * np.sqrt(skin_colour[0] * 0.55)
    aperture_cm = rng.uniform(*APERTURES_CM[eye_shape])
    return Eyes(
        radius_cm=rng.uniform(1.16, 1.27),
        iris_radius_cm=rng.uniform(0.55, 0.63),
        pupil_radius_cm=rng.uniform(0.12, 0.27),
        iris_colour=_between(rng, PALE_IRISES if pale else BROWN_IRISES),
        sclera_colour=whiteness * _between(rng, ((1, 0.92, 0.9), (1, 0.74, 0.6))),
        aperture_cm=aperture_cm,
        lower_lid_cm=rng.normal(0.28 + 0.27 * aperture_cm, 0.03),
        upper_lid_gain=rng.uniform(0.7, 1.05),
        lower_lid_gain=rng.uniform(0.25, 0.5),
        lower_lid_share=rng.uniform(0.05, 0.35),
        lash_length_cm=rng.uniform(0.45, 0.95),
        lash_curl=rng.uniform(-0.4, 0.4) if eye_shape == "narrow" else rng.uniform(-0.1, 0.9),
        lash_density=rng.uniform(0.35, 1.45),
        liner=rng.uniform(0.55, 0.98),
        creases=np.exp(rng.normal(-0.05, 0.17, (2, RINGS))),
    )


def _seat_eyeballs(rng: np.random.Generator, points_cm: np.ndarray, eyes: Eyes) -> np.ndarray:
    """Put each eyeball just behind its lids, with the pupil about 3 mm above the corners."""
    outwards_cm, up_cm, back_cm = rng.normal((0.02, 0.21, 0.02), (0.06, 0.06, 0.035))
    centres_cm = []
    for side, rings in zip((-1, 1), bust().rings, strict=True):
        margin_cm = points_cm[rings[MARGIN]]
        x_cm = (margin_cm[:, 0].min() + margin_cm[:, 0].max()) / 2 + side * outwards_cm
        y_cm = margin_cm[[UPPER[6], LOWER[6]], 1].mean() - up_cm
        z_cm = points_cm[rings[0], 2].min() + eyes.radius_cm + back_cm
        centres_cm.append(rng.normal((x_cm, y_cm, z_cm), 0.012))
    return np.array(centres_cm)


def _random_spectacles(rng: np.random.Generator, points_cm: np.ndarray, left_eye_cm: np.ndarray) -> Spectacles:
    brow = (np.abs(points_cm[:, :2] - (0, -1.5)) < (5, 1.5)).all(axis=1)
    half_size_cm = np.array([rng.uniform(2.25, 2.7), rng.uniform(1.4, 2.3)])
    coatings = np.array([[1, 1, 1], [0.2, 0.25, 1], [0.25, 0.7, 0.35], [0.5, 0.25, 0.9]])
    wire, slipped = rng.random(2) < (0.5, 0.3)
    return Spectacles(
        centre_cm=np.array(
            [
                max(half_size_cm[0] + 0.75, left_eye_cm[0] + rng.uniform(0, 0.3)),
                rng.uniform(0.1, 0.8 if slipped else 0.45) * half_size_cm[1],
                min(points_cm[brow, 2].min() - 0.3, rng.uniform(-3.3, -2.7)),
            ]
        ),
        half_size_cm=half_size_cm,
        squareness=rng.uniform(2, 4.5),
        rim_cm=rng.uniform(0.06, 0.18) if wire else rng.uniform(0.2, 0.5),
        rim_colour=np.exp(rng.uniform(-5, -0.7 if wire else -2.5)) * rng.uniform((0.8, 0.6, 0.4), 1),
        reflectance=coatings[rng.integers(len(coatings))] * rng.uniform(0.01, 0.06),
        curvature_per_cm=rng.uniform(0.04, 0.22),
    )
