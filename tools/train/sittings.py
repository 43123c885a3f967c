"""Render a sitting of each training person, and keep a sharp patch around each eye with its truth.

The real face mesh places the patches, so that the network learns its habits.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from rtgaze.core.observation import view_rotation
from rtgaze.vision import eye_network
from rtgaze.vision.eyes import crop_eyes, crop_transforms
from rtgaze.vision.mesh import Region, fit_mesh, region_of
from tools.render import lids
from tools.render.geometry import FORWARD, Camera, HeadPose, rotation, unit
from tools.render.person import Person
from tools.render.renderer import Renderer
from tools.render.room import random_room
from tools.render.topology import INNER_CORNER, LOWER, MARGIN, OUTER_CORNER, UPPER, bust
from tools.render.webcam import capture
from tools.train.variety import varied_light, varied_person

# A sitting has this many frames. The head is still in the first ones, and the light changes for the last ones.
FRAMES, STILL, RELIT = 12, 5, 9
# Most screens are below their camera.
SCREENS_DEG = [(0, -10)] * 7 + [(0, -17)] * 4 + [(0, 0)] * 3 + [(0, 16), (0, 12), (-20, 0), (20, 0)]
PATCH_PX = (112, 84)
PATCH_CORNER_PX = 44
PX_PER_CM = 16
WINDOW_CM = (17, 19)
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
    """Yield (eye, frame) records of type PATCH for each person of these `seeds` in whom the mesh always found a
    face.
    """
    for seed in seeds:
        rng = np.random.default_rng([seed, 4])
        renderer = Renderer(varied_person(seed), random_room(seed))
        seat = _random_seat(rng)
        frames = []
        for frame in range(FRAMES):
            if frame in (0, RELIT):
                renderer.room = replace(renderer.room, light=varied_light(rng))
            if (patches := _random_frame(renderer, seat, frame >= STILL, rng)) is None:
                break
            frames.append(patches)
        else:
            yield np.stack(frames, axis=1)


class _Seat(NamedTuple):
    position_cm: np.ndarray
    posture_deg: np.ndarray  # the head's usual yaw, pitch and roll, from facing the camera
    screen_deg: np.ndarray  # the yaw and pitch of the screen's centre, from the camera
    squint: float


def _random_seat(rng: np.random.Generator) -> _Seat:
    screen_deg = rng.normal(SCREENS_DEG[rng.integers(len(SCREENS_DEG))], 4)
    posture_deg = rng.normal((*rng.uniform(0, 1) * screen_deg, 0), (5, 8, 3))
    position_cm = rng.uniform(38, 80) * np.array([*rng.normal(0, (0.1, 0.08)), 1])
    return _Seat(position_cm, posture_deg, screen_deg, rng.uniform(0, 0.8) * (rng.random() < 0.25))


def _random_frame(renderer: Renderer, seat: _Seat, moved: bool, rng: np.random.Generator) -> np.ndarray | None:
    person = renderer.person
    position_cm = rng.normal(seat.position_cm, (4, 2, 4) if moved else 0.4)
    distance_cm = position_cm[2]
    turn_deg = rng.normal(seat.posture_deg, (13, 9, 4) if moved else (1.5, 1.5, 0.7))
    look_deg = turn_deg[:2] + np.clip(rng.normal(seat.screen_deg, (14, 9)) - turn_deg[:2], (-40, -38), (40, 28))
    facing = view_rotation(position_cm)
    head = HeadPose(facing @ rotation(*turn_deg), position_cm)
    target_cm = position_cm + distance_cm * facing @ rotation(*look_deg) @ FORWARD
    axes = unit(target_cm - head.to_camera(person.eye_centres_cm))
    closure = np.full(2, min(rng.uniform(0, 1.3), 1) if rng.random() < 0.09 else 0.0)
    squint = seat.squint + (rng.uniform(0, 0.9) if rng.random() < 0.07 else rng.normal(0, 0.08))
    expression = rng.uniform(0, 0.7, 4) * (rng.random(4) < (0.12 if moved else 0.04))

    camera = Camera(focal_px=PX_PER_CM * distance_cm)
    size_px = np.multiply(WINDOW_CM, PX_PER_CM)
    middle_px = camera.project(head.to_camera(np.array([0, 2.5, 0])))
    corner_px = np.rint(middle_px - size_px / 2)
    window_px = (int(corner_px[0]), int(corner_px[1]), int(size_px[0]), int(size_px[1]))
    image = renderer.sharp(camera, head, axes, closure, squint, window_px, expression)
    points = _mesh(image, renderer, np.radians(turn_deg[2]), rng)
    if points is None:
        return None

    to_frame = crop_transforms(points, PATCH_PX, PATCH_CORNER_PX)
    patches = np.zeros(2, PATCH)
    patches["image"] = crop_eyes(image, to_frame, PATCH_PX)
    patches["image"][1] = patches["image"][1, :, ::-1]
    to_network_frame = crop_transforms(points, eye_network.INPUT_PX, eye_network.CORNER_PX)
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


def _mesh(image: np.ndarray, renderer: Renderer, roll_rad: float, rng: np.random.Generator) -> np.ndarray | None:
    """The mesh's points in `image`, as found in a smaller and noisier copy."""
    shrink = rng.uniform(0.5, 0.75)
    small = cv2.resize(image, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_LINEAR)
    small = capture(small, renderer.room.webcam, rng)
    height, width = small.shape[:2]
    points, _ = fit_mesh(small, Region(width / 2, height / 2, 1.38 * height, roll_rad))
    points, presence = fit_mesh(small, region_of(points))
    return np.add(points, (0.5, 0.5, 0)) / shrink - (0.5, 0.5, 0) if presence > 0.5 else None


def _landmarks(person: Person, eye: int, axis: np.ndarray, closure: float, squint: float) -> np.ndarray:
    """LANDMARKS in the head frame."""
    points_cm, centre_cm = person.points_cm.copy(), person.eyeball_cm(eye, axis)
    lids.move_lids(points_cm, person, eye, axis, closure, squint)
    margin_cm = points_cm[bust().rings[eye, MARGIN, [INNER_CORNER, OUTER_CORNER, UPPER[6], LOWER[7]]]]
    limbus_cm = np.sqrt(person.eyes.radius_cm**2 - person.eyes.iris_radius_cm**2)
    landmarks_cm = np.vstack([centre_cm + limbus_cm * axis, centre_cm, margin_cm])
    if lens := person.spectacles:
        lens_cm = lens.centre_cm * (2 * eye - 1, 1, 1)
        landmarks_cm = lens_cm + lens.magnification * (landmarks_cm - lens_cm)
    return landmarks_cm
