"""Webcam frames of a rendered person.

    person, camera = random_person(0), Camera()
    head = HeadPose(rotation(yaw_deg=5), np.array([0, 2, 55]))
    axes = target_cm - head.to_camera(person.eye_centres_cm)
    image = Renderer(person, random_room(0)).frame(camera, head, axes)

`geometry.py` defines the frames of reference.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from tools.render import gl
from tools.render.figure import EXPRESSIONS, Figure
from tools.render.geometry import Camera, HeadPose, unit
from tools.render.person import Person
from tools.render.room import Light, Room
from tools.render.webcam import capture

NEAR_CM, FAR_CM = 10, 250
EYE_SAMPLES_PER_CM = 26  # a degree of gaze moves the iris 0.2 mm, far less than a pixel
AROUND_EYES_CM = np.array([[x, y, z] for x in (-5.2, 5.2) for y in (-1.4, 1.2) for z in (-1.8, -0.5)])


class Renderer:
    """Films one person in one room, from any thread. The same calls give the same frames."""

    def __init__(self, person: Person, room: Room) -> None:
        self.person, self.room = person, room
        self._noise = np.random.default_rng([person.seed, 3])
        with gl.current():
            self._figure = Figure(person)

    def frame(
        self, camera: Camera, head: HeadPose, axes: np.ndarray, closure: ArrayLike = 0.0, squint: float = 0.0
    ) -> np.ndarray:
        """A BGR image, as the room's webcam delivers it.

        `axes` (2, 3) point along each eye's optical axis in the camera frame, the right eye first. The lids
        follow them; `closure` (one number, or one per eye) blinks on top of that, from 0 to 1 for shut.
        `squint` narrows both eyes, by about a third at 1.
        """
        image = self.sharp(camera, head, axes, closure, squint, (0, 0, camera.width_px, camera.height_px))
        return capture(image, self.room.webcam, self._noise)

    def sharp(
        self,
        camera: Camera,
        head: HeadPose,
        axes: np.ndarray,
        closure: ArrayLike,
        squint: float,
        window_px: tuple[int, int, int, int],
        expression: ArrayLike = 0.0,
    ) -> np.ndarray:
        """The part (left, top, width, height) of a frame, before the webcam degrades it."""
        scene = _lighting(self.room.light, self.person, head)
        eyes_px = _window_around(camera.project(head.to_camera(AROUND_EYES_CM)), window_px)
        density = int(np.ceil(EYE_SAMPLES_PER_CM * head.position_cm[2] / camera.focal_px))
        with gl.current():
            closures, weights = np.broadcast_to(closure, 2), np.broadcast_to(expression, len(EXPRESSIONS))
            self._figure.pose(unit(axes) @ head.rotation, closures, squint, weights)
            image = self._draw(scene, _to_clip(camera, head, window_px), window_px[2:], only_near_eyes=False)
            left, top, width, height = eyes_px
            if width > 0 and height > 0:
                dense_px = (width * density, height * density)
                dense = self._draw(scene, _to_clip(camera, head, eyes_px), dense_px, only_near_eyes=True)
                left, top = left - window_px[0], top - window_px[1]
                eyes = cv2.resize(dense, (width, height), interpolation=cv2.INTER_AREA)
                image[top : top + height, left : left + width] = eyes
        return _in_front_of(self.room.wall, image)

    def _draw(
        self, scene: dict[str, Any], to_clip: np.ndarray, size_px: tuple[int, int], only_near_eyes: bool
    ) -> np.ndarray:
        target = gl.framebuffer(*size_px)
        target.use()
        target.clear()
        self._figure.draw({**scene, "to_clip": to_clip.T}, only_near_eyes)
        image = np.empty((size_px[1], size_px[0], 4), np.uint8)
        target.read_into(image, components=4)
        return image


def _lighting(light: Light, person: Person, head: HeadPose) -> dict[str, Any]:
    # Automatic exposure makes up for only part of the difference between skins.
    gain = 0.64 * light.exposure / np.sqrt(person.skin_colour[1])
    return {
        "camera_cm": -head.position_cm @ head.rotation,
        "up": -head.rotation[1],
        "ambient": gain * light.ambient,
        "light_directions": light.directions @ head.rotation,
        "light_colours": gain * light.colours,
        "light_sizes": light.sizes,
    }


def _window_around(points_px: np.ndarray, within_px: tuple[int, int, int, int]) -> tuple[int, int, int, int]:
    start = np.maximum(np.floor(points_px.min(axis=0)), within_px[:2])
    # Few different sizes, so that frame buffers are reused.
    size = 8 * np.ceil((points_px.max(axis=0) - start) / 8)
    size = np.minimum(size, np.add(within_px[:2], within_px[2:]) - start)
    return int(start[0]), int(start[1]), int(size[0]), int(size[1])


def _to_clip(camera: Camera, head: HeadPose, window_px: tuple[int, int, int, int]) -> np.ndarray:
    start, size = np.array(window_px[:2]), np.array(window_px[2:])
    projection = np.zeros((4, 4))
    projection[[0, 1], [0, 1]] = 2 * camera.focal_px / size
    projection[:2, 2] = 2 * (camera.middle_px + 0.5 - start) / size - 1
    projection[2, 2:] = np.array([FAR_CM + NEAR_CM, -2 * FAR_CM * NEAR_CM]) / (FAR_CM - NEAR_CM)
    projection[3, 2] = 1
    return projection @ np.vstack([np.column_stack([head.rotation, head.position_cm]), [0, 0, 0, 1]])


def _in_front_of(wall: np.ndarray, rgba: np.ndarray) -> np.ndarray:
    uncovered = cv2.cvtColor(255 - cv2.extractChannel(rgba, 3), cv2.COLOR_GRAY2BGR)
    behind = cv2.multiply(cv2.resize(wall, rgba.shape[1::-1]), uncovered, scale=1 / 255)
    return cv2.add(cv2.cvtColor(rgba, cv2.COLOR_RGBA2BGR), behind)
