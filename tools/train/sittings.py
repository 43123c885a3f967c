"""Render training people in many poses, and keep a sharp patch around each eye with its truth.

The real face mesh places the patches, so that the network learns its habits.
"""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from rtgaze.core.observation import view_rotation
from rtgaze.vision import eye_network
from rtgaze.vision.eyes import crop_eyes, crop_transforms
from rtgaze.vision.mesh import Region, fit_mesh, region_of
from tools.render import lids
from tools.render.geometry import FORWARD, Camera, HeadPose, rotation, unit
from tools.render.person import Person, random_person
from tools.render.renderer import Renderer
from tools.render.room import random_light, random_room
from tools.render.topology import INNER_CORNER, LOWER, MARGIN, OUTER_CORNER, UPPER, bust
from tools.render.webcam import capture

FRAMES = 8  # of each person
# Earlier people sit at a laptop. Later ones face a large screen, and its camera sees them from an edge.
FIRST_OBLIQUE_SEED = 3000
OBLIQUE_POSTURES_DEG = np.array([[0, -17, 0]] * 4 + [[0, 18, 0], [-22, 0, 0], [22, 0, 0]])
PATCH_PX = (80, 56)
PATCH_CORNER_PX = 38
PX_PER_CM = 13
WINDOW_CM = (18, 21)
LANDMARKS = ("iris", "eyeball", "inner corner", "outer corner", "upper lid", "lower lid")
# Left eyes are stored mirrored. Positions count from the patch's middle.
PATCH = np.dtype(
    [
        ("image", np.uint8, (PATCH_PX[1], PATCH_PX[0], 3)),
        ("head", np.float32, (2, 3)),
        ("gaze", np.float32, 3),
        ("closure", np.float32),
        ("landmarks_px", np.float32, (len(LANDMARKS), 2)),
        ("glasses", bool),
    ]
)


def render_sittings(seeds: range) -> Iterator[np.ndarray]:
    """For each person in whom the mesh always found a face, (eye, frame) records of type PATCH."""
    for seed in seeds:
        rng = np.random.default_rng([seed, 4])
        renderer = Renderer(random_person(seed), random_room(seed))
        oblique = seed >= FIRST_OBLIQUE_SEED
        posture_deg = rng.normal((0, 2, 0), (7, 10, 3))
        if oblique:
            posture_deg = posture_deg / 2 + OBLIQUE_POSTURES_DEG[seed % len(OBLIQUE_POSTURES_DEG)]
        # Most lenses are for short sight, and make the eye look smaller.
        magnification = rng.uniform(0.87, 1.03) if renderer.person.glasses else 1.0
        frames = []
        for frame in range(FRAMES):
            if frame % 3 == 0:
                renderer.room = replace(renderer.room, light=random_light(rng, rng.uniform(0.4, 1)))
            frames.append(_random_frame(renderer, posture_deg, oblique, magnification, rng))
        found = [patches for patches in frames if patches is not None]
        if len(found) == FRAMES:
            yield np.stack(found, axis=1)


def _random_frame(
    renderer: Renderer, posture_deg: np.ndarray, oblique: bool, magnification: float, rng: np.random.Generator
) -> np.ndarray | None:
    person = renderer.person
    distance_cm = rng.uniform(38, 80)
    position_cm = distance_cm * np.array([*rng.normal(0, (0.12, 0.09)), 1])
    turn_deg, look_deg = _turn_and_look_deg(posture_deg, oblique, rng)
    facing = view_rotation(position_cm)
    head = HeadPose(facing @ rotation(*turn_deg), position_cm)
    target_cm = position_cm + distance_cm * facing @ rotation(*look_deg) @ FORWARD
    axes = unit(target_cm - head.to_camera(person.eye_centres_cm))
    closure = np.full(2, min(rng.uniform(0, 1.2), 1) if rng.random() < 0.18 else 0.0)
    squint = rng.uniform(0, 1.2) if rng.random() < 0.1 else rng.normal(0, 0.1)
    expression = rng.uniform(0, 0.7, 4) * (rng.random(4) < 0.15)

    camera = Camera(focal_px=PX_PER_CM * distance_cm)
    size_px = np.multiply(WINDOW_CM, PX_PER_CM)
    middle_px = camera.project(head.to_camera(np.array([0, 2.5, 0])))
    corner_px = np.rint(middle_px - size_px / 2)
    window_px = (int(corner_px[0]), int(corner_px[1]), int(size_px[0]), int(size_px[1]))
    image = renderer.sharp(camera, head, axes, closure, squint, window_px, expression)
    points = _mesh(image, renderer, np.radians(turn_deg[2]), rng)
    if points is None:
        return None

    to_frame = crop_transforms(points, PATCH_PX, magnification * PATCH_CORNER_PX)
    patches = np.zeros(2, PATCH)
    patches["image"] = crop_eyes(image, to_frame, PATCH_PX)
    patches["image"][1] = patches["image"][1, :, ::-1]
    to_network_frame = crop_transforms(points, eye_network.SIZE_PX, eye_network.CORNER_PX)
    patches["head"] = eye_network.head_in_crops(eye_network.head_spans(points), to_network_frame).reshape(2, 2, 3)
    patches["closure"], patches["glasses"] = closure, person.glasses
    for eye, (patch, side) in enumerate(zip(patches, eye_network.SIDES, strict=True)):
        linear, shift = to_frame[eye, :, :2], to_frame[eye, :, 2]
        landmarks_cm = head.to_camera(_landmarks(person, eye, axes[eye] @ head.rotation, closure[eye], squint))
        in_patch_px = (camera.project(landmarks_cm) - corner_px - shift) @ np.linalg.inv(linear).T
        patch["landmarks_px"] = (in_patch_px - (np.array(PATCH_PX) - 1) / 2) * (side, 1)
        roll = rotation(roll_deg=np.degrees(np.arctan2(linear[1, 0], linear[0, 0])))
        patch["gaze"] = axes[eye] @ view_rotation(landmarks_cm[1]) @ roll * (side, 1, 1)
    return patches


def _turn_and_look_deg(
    posture_deg: np.ndarray, oblique: bool, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The head's yaw, pitch and roll, and the eyes' yaw and pitch, both from facing the camera."""
    if oblique:
        turn_deg = posture_deg + rng.normal(0, (11, 11, 4))
        look_deg, reach_deg = posture_deg[:2] + rng.normal(0, (15, 10)), (42, 34)
    else:
        # People turn the head a part of the way to a screen, which more often lies below the camera.
        turn_deg = posture_deg + rng.normal(0, (10, 8, 4))
        look_deg, reach_deg = rng.normal((0, -7), (15, 11)) + 0.35 * turn_deg[:2], (38, 25)
    return turn_deg, turn_deg[:2] + np.clip(look_deg - turn_deg[:2], (-reach_deg[0], -38), reach_deg)


def _mesh(image: np.ndarray, renderer: Renderer, roll_rad: float, rng: np.random.Generator) -> np.ndarray | None:
    """The mesh's points in `image`, as found in a smaller and noisier copy."""
    shrink = rng.uniform(0.6, 0.9)
    small = cv2.resize(image, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_LINEAR)
    small = capture(small, renderer.room.webcam, rng)
    height, width = small.shape[:2]
    points, _ = fit_mesh(small, Region(width / 2, height / 2, 1.25 * height, roll_rad))
    points, presence = fit_mesh(small, region_of(points))
    return np.add(points, (0.5, 0.5, 0)) / shrink - (0.5, 0.5, 0) if presence > 0.5 else None


def _landmarks(person: Person, eye: int, axis: np.ndarray, closure: float, squint: float) -> np.ndarray:
    """LANDMARKS in the head frame."""
    points_cm, centre_cm = person.points_cm.copy(), person.eye_centres_cm[eye]
    lids.move_lids(points_cm, person, eye, axis, closure, squint)
    margin_cm = points_cm[bust().rings[eye, MARGIN, [INNER_CORNER, OUTER_CORNER, UPPER[6], LOWER[7]]]]
    limbus_cm = np.sqrt(person.eyes.radius_cm**2 - person.eyes.iris_radius_cm**2)
    return np.vstack([centre_cm + limbus_cm * axis, centre_cm, margin_cm])
