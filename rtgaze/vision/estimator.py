"""Turn images into observations: the head's pose, and each eye's uncalibrated gaze and closure."""

import hashlib
from functools import cache

import numpy as np

from rtgaze.core.errors import RtgazeError
from rtgaze.core.observation import Observation, pixel_rays, view_rotation
from rtgaze.core.settings import OWN, FaceChoice
from rtgaze.vision import eye_network
from rtgaze.vision.eyes import CORNERS, aspect_ratios, cut_eye_region, eyes_in_frame, pixel_features
from rtgaze.vision.follow import Face, FaceFollower
from rtgaze.vision.mesh import head_in_mesh, mean_of
from rtgaze.vision.runtime import Session, model_hash, session

NETWORKS = ("face_detector", "face_mesh", eye_network.NETWORK)
FRAME_S = 1 / 30
EYES_AND_MIDDLE = np.array([mean_of(corners) for corners in (*CORNERS.tolist(), CORNERS.ravel().tolist())])


class Estimator:
    """Follows one face from frame to frame, and measures its head and eyes.

    Args:
        face: Which face to follow if there are several at the start.
    """

    def __init__(self, face: FaceChoice = "largest") -> None:
        self._follower = FaceFollower(face, stills=True)
        self._time = -FRAME_S

    def observe(self, image: np.ndarray, time: float | None = None) -> Observation | None:
        """Measure the face in the next frame.

        Args:
            image: An unmirrored 8-bit BGR array of shape (height, width, 3).
            time: When the frame was taken, in seconds. By default frames are 1/30 s apart.

        Returns:
            The observation, or None if the face or its eyes are not in view. Its `identity.doubt()` is 2 if the face is
            probably not the one that was picked.

        Raises:
            RtgazeError: If `image` is not such an array.
        """
        if not isinstance(image, np.ndarray) or image.dtype != np.uint8 or image.shape[2:] != (3,) or not image.size:
            found = f"{image.dtype} of shape {image.shape}" if isinstance(image, np.ndarray) else type(image).__name__
            raise RtgazeError(f"The image is {found}. Give a uint8 BGR array of shape (height, width, 3).")
        self._time = self._time + FRAME_S if time is None else time
        image = np.ascontiguousarray(image)
        return observe_face(image, self._follower.follow(image, self._time), self._time)

    def reset(self) -> None:
        """Forget the face, so that the next image may show anyone, anywhere."""
        self._follower.reset()


def observe_face(
    image: np.ndarray, face: Face | None, time_s: float, network: Session | None = None
) -> Observation | None:
    """Measure a face that has been found. The same image and face always give the same observation.

    Args:
        image: A BGR frame.
        face: The face in it, or None.
        time_s: When the frame was taken.
        network: A session to use in place of the shipped eye network on the processor.

    Returns:
        The observation, or None without a face or if an eye lies outside the frame.
    """
    size = (image.shape[1], image.shape[0])
    if face is None or not eyes_in_frame(face.points, size):  # the mesh makes up eyes that it cannot see
        return None
    rays = pixel_rays(EYES_AND_MIDDLE @ face.points[:, :2], size)
    views = view_rotation(rays)  # each network saw a crop, as would a camera that looked straight at it
    px_per_cm, axes = head_in_mesh(face.points)
    eyes = eye_network.read_eyes(image, face.points, network)
    return Observation(
        time=time_s,
        model=model_id(),
        image_size=size,
        head_cm=rays[2] / px_per_cm,
        head_rotation=views[2] @ axes,
        gaze=(views[:2] @ eyes.gaze[..., None])[..., 0],
        uncertainty_deg=eyes.uncertainty_deg,
        closure=eyes.closure,
        aperture=eyes.aperture,
        ear=aspect_ratios(face.points),
        features=eyes.features,
        pixels=pixel_features(eyes.crops),
        eye_crops=eyes.crops,
        identity=face.identity,
        picture=face.picture,
        framing=face.framing,
        eye_region=cut_eye_region(image, face.points),
    )


def model_hashes(*others: str) -> dict[str, str]:
    """Return, by name, the SHA-256 of each network that makes observations and of the `others` named."""
    return {name: model_hash(name) for name in (*NETWORKS, *others)}


@cache
def model_id() -> str:
    """Return a name that changes with any weights, since a calibration holds only for the networks that it saw."""
    return f"{OWN}-{hashlib.sha256(''.join(model_hashes().values()).encode()).hexdigest()[:12]}"


def load_networks() -> None:
    """Load the networks now, so that the first frame does not wait for them."""
    for name in NETWORKS:
        session(name)
