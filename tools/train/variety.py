"""Training people and light, varied further than those that the tests film.

The usual depth of the eye's corners, and how far the skin follows gaze, were measured on ICT-FaceKit's model of
scanned faces. The spreads are wide on purpose: the network must not rely on anything that differs between real people.
"""

from dataclasses import replace

import numpy as np

from tools.render.person import Person, Spectacles, Tissue, random_person
from tools.render.room import Light, random_light
from tools.render.topology import INNER_CORNER, MARGIN, OUTER_CORNER, bust

# For the inner corner, the outer corner, the lower lid, the upper lid and the brow; across and down.
SKIN_GAINS = np.array([[0.07, 0.1], [0.18, 0.3], [0.27, 0.12], [0.25, 0.05], [0.0, 0.08]])
PLAIN_SHARE = 0.15


def varied_person(seed: int) -> Person:
    """Return the person of this seed, most often with another socket, skin, brows and lenses."""
    person, rng = random_person(seed), np.random.default_rng([seed, 7])
    if rng.random() < PLAIN_SHARE:
        return person
    tissue = Tissue(
        eyeball_forward_cm=float(np.clip(rng.normal(0.15, 0.09), -0.05, 0.33)),
        eyeball_slide_cm=rng.normal((0.07, -0.08), 0.06),
        skin_gains=SKIN_GAINS * rng.uniform(0.3, 1.4, 2) * rng.uniform(0.5, 1.5, SKIN_GAINS.shape),
        grain=rng.uniform(0.1, 1.0),
        grain_scale=(rng.uniform(3, 12), rng.uniform(3, 12)),
        brow_spread=int(rng.choice([0, 1, 2, 4, 6])),
        lower_lash_share=rng.uniform(0.1, 0.45),
    )
    creases = person.eyes.creases.copy()
    creases[0, rng.integers(5, 9)] *= rng.uniform(0.35, 1)
    creases[1, rng.integers(6, 10)] *= rng.uniform(0.55, 1)
    eyes = replace(
        person.eyes,
        creases=creases,
        upper_lid_gain=rng.uniform(0.6, 1.0),
        lower_lid_gain=rng.uniform(0.15, 0.45),
        lash_length_cm=person.eyes.lash_length_cm * rng.uniform(0.6, 1.05),
        liner=rng.uniform(0.25, 0.98),
        iris_colour=person.eyes.iris_colour * rng.uniform(0.4, 1.1),
        sclera_colour=person.eyes.sclera_colour * rng.uniform(0.75, 1.25),
    )
    return replace(
        person,
        points_cm=_reseated(person, tissue.eyeball_forward_cm, rng),
        eyes=eyes,
        tissue=tissue,
        spectacles=person.spectacles and _varied_spectacles(person.spectacles, rng),
        brow_density=person.brow_density * rng.uniform(0.5, 1) / (1 + 0.08 * tissue.brow_spread),
        skin_gloss=person.skin_gloss * rng.uniform(0.7, 2),
    )


def varied_light(rng: np.random.Generator) -> Light:
    """Return a random light. One in five is a window at the side, and small lamps leave sharp glints."""
    light = random_light(rng, rng.uniform(0.4, 1))
    sizes = light.sizes * np.exp(rng.uniform(-1.3, 0.2, (3, 1)))
    if rng.random() < 0.8:
        return replace(light, sizes=sizes)
    directions, colours = light.directions.copy(), light.colours * rng.uniform(0.1, 0.5)
    window = np.array([rng.choice([-1, 1]), rng.normal(-0.1, 0.2), rng.uniform(-0.6, 0.2)])
    directions[1], colours[1] = window / np.linalg.norm(window), rng.uniform(1.5, 5) * np.array([0.85, 1, 1.05])
    return replace(light, ambient=light.ambient * rng.uniform(0.2, 0.7), directions=directions, colours=colours)


def _reseated(person: Person, forward_cm: float, rng: np.random.Generator) -> np.ndarray:
    """Thin the lids to make room for the eyeball, and set the corners further back."""
    points_cm = person.points_cm.copy()
    back_cm = rng.normal((0.02, 0.15), 0.08)
    for rings in bust().rings:
        points_cm[rings[:MARGIN], 2] -= np.array([[1], [0.3]]) * min(forward_cm, 0.22)
        for corner, depth_cm in zip((INNER_CORNER, OUTER_CORNER), back_cm, strict=True):
            apart_cm = points_cm - points_cm[rings[MARGIN, corner]]
            points_cm[:, 2] += depth_cm * np.exp(-(apart_cm**2).sum(axis=1) / 1.2)
    return points_cm


def _varied_spectacles(spectacles: Spectacles, rng: np.random.Generator) -> Spectacles:
    return replace(
        spectacles,
        magnification=rng.uniform(0.82, 1.0) if rng.random() < 0.85 else rng.uniform(1, 1.08),
        centre_cm=np.add(spectacles.centre_cm, (0, rng.uniform(0, 0.25), rng.uniform(0, 0.15))),
        half_size_cm=spectacles.half_size_cm * (1, rng.uniform(0.85, 1.05)),
        rim_cm=min(spectacles.rim_cm, rng.uniform(0.25, 0.5)),
    )
