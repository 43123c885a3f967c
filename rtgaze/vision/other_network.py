"""Run a user's gaze or blink network: find its files, cut the view that it expects, and read its outputs."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from platformdirs import user_data_path
from pydantic import BaseModel, Field, PositiveFloat, ValidationError

from rtgaze.core.errors import RtgazeError
from rtgaze.core.observation import TYPICAL_FOCAL, Observation, pixel_rays
from rtgaze.core.settings import OWN, Device
from rtgaze.vision.eyes import CORNERS, crop_eyes, crop_transforms
from rtgaze.vision.follow import Face
from rtgaze.vision.runtime import Session, session_on

RESERVED_NAMES = (OWN, "live")


FEW_SHOT_STEPS = 1000
FEW_SHOT_RATE = 1e-5  # on the mean angular error in degrees
SELU_SCALE, SELU_ALPHA = 1.0507009873554805, 1.6732632423543772
Weights = tuple[np.ndarray, np.ndarray]


VIRTUAL_DISTANCE_CM = 60.0


SeenFrame = tuple[np.ndarray, Face, Observation]
EYES_CM = np.array([[-3.15, 0, 0], [3.15, 0, 0]])
NOSE_WINGS = [98, 327]
NO_FEATURES = np.empty((2, 0), np.float32)


class FewShotHead(BaseModel, frozen=True, allow_inf_nan=False):
    """The two dense layers that FAZE (Park et al. 2019) adapts to each person, with SELU between them.

    Each is stored as rows of weights, with the biases in the last row.
    """

    hidden: list[list[float]]
    output: list[list[float]]


class ModelFile(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """The JSON file beside a network, which says what the network sees. `docs/models.md` describes it."""

    view: Literal["each-eye", "both-eyes", "face", "blink"]
    focal_px: PositiveFloat = 960.0
    equalise: bool = False
    mean: list[float] = Field(default=[0.0], min_length=1, max_length=3)
    std: list[PositiveFloat] = Field(default=[1.0], min_length=1, max_length=3)
    few_shot: FewShotHead | None = None
    licence: str = ""


def models_folder() -> Path:
    """Return the folder in which a user's networks are looked up by name."""
    return Path(os.environ.get("RTGAZE_MODELS") or user_data_path("rtgaze") / "models")


def find_model(name: str) -> Path:
    """Find a user's network.

    Args:
        name: The name of a network in the `models_folder`, or the path of an ONNX file.

    Returns:
        The file's absolute path.

    Raises:
        RtgazeError: If there is no such file, or its name is one that rtgaze uses itself.
    """
    path = Path(name) if name.casefold().endswith(".onnx") else models_folder() / f"{name.casefold()}.onnx"
    if not path.is_file():
        known = ", ".join([OWN, *sorted(found.stem for found in models_folder().glob("*.onnx"))])
        raise RtgazeError(
            f"There is no model {name}. Use one of {known}, or an ONNX file. The paper's networks must first be "
            "converted from their checkpoints, by `python -m tools.export.reference_network`."
        )
    if path.stem.casefold() in RESERVED_NAMES:
        raise RtgazeError(f"{path} has a name that rtgaze's own results have. Rename it.")
    return path.absolute()


def read_model_file(network: Path) -> ModelFile:
    """Read the JSON file beside the ONNX file `network`.

    Raises:
        RtgazeError: If it is missing or invalid.
    """
    path = network.with_suffix(".json")
    try:
        return ModelFile.model_validate_json(path.read_text(encoding="utf-8-sig", errors="replace"))
    except OSError as error:
        raise RtgazeError(f'{path} is missing. It says what the network sees, as in {{"view": "face"}}.') from error
    except ValidationError as error:
        first = error.errors()[0]
        raise RtgazeError(f"{path}: {' '.join(map(str, first['loc']))}: {first['msg']}. Correct that.") from error


def weights_of(head: FewShotHead) -> Weights:
    """Return the two layers of `head` as arrays."""
    return np.array(head.hidden), np.array(head.output)


def head_outputs(weights: Weights, codes: np.ndarray) -> np.ndarray:
    """Return the (..., n, 3) vectors that a few-shot head gives for (n, d) `codes`. They point against the gaze."""
    return _with_one(_selu(_with_one(codes) @ weights[0])[0]) @ weights[1]


def adapt(weights: Weights, codes: np.ndarray, wanted: np.ndarray, used: np.ndarray) -> Weights:
    """Fit copies of a few-shot head to one person, by gradient descent with the settings of Park et al. (2019).

    Args:
        weights: The head to start from.
        codes: (n, d) outputs of the network.
        wanted: (n, 3) unit vectors that the head should give.
        used: A (k, n) mask. One copy is fitted to the codes that each row picks.

    Returns:
        The weights of the k copies, stacked.
    """
    first, second = (np.repeat(layer[None], len(used), axis=0) for layer in weights)
    inputs, shares = _with_one(codes), np.degrees(FEW_SHOT_RATE * used / used.sum(axis=1, keepdims=True))[..., None]
    for _ in range(FEW_SHOT_STEPS):
        hidden, slope = _selu(inputs @ first)
        outputs = (hidden := _with_one(hidden)) @ second
        length = np.linalg.norm(outputs, axis=2, keepdims=True)
        cosine = (outputs * wanted).sum(axis=2, keepdims=True) / length
        step = shares * (wanted - cosine * outputs / length) / (length * np.sqrt(np.maximum(1 - cosine**2, 1e-6)))
        first += inputs.T @ (step @ second[:, :-1].swapaxes(1, 2) * slope)
        second += hidden.swapaxes(1, 2) @ step
    return first, second


def _selu(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return SELU and its slope."""
    below = SELU_ALPHA * np.exp(np.minimum(values, 0))
    return SELU_SCALE * (np.maximum(values, 0) + below - SELU_ALPHA), SELU_SCALE * np.where(values > 0, 1, below)


def _with_one(values: np.ndarray) -> np.ndarray:
    return np.concatenate([values, np.ones((*values.shape[:-1], 1))], axis=-1)


def virtual_axes(towards: np.ndarray, head_rotation: np.ndarray) -> np.ndarray:
    """Return (..., 3, 3) rotations from the real camera's frame to that of a virtual one.

    The virtual camera looks along `towards`, and is level with a head whose axes are `head_rotation`.
    """
    ahead = towards / np.linalg.norm(towards, axis=-1, keepdims=True)
    down = np.cross(ahead, head_rotation[..., 0])
    down /= np.linalg.norm(down, axis=-1, keepdims=True)
    return np.stack([np.cross(down, ahead), down, ahead], axis=-2)


def virtual_view(
    image: np.ndarray,
    point_px: np.ndarray,
    distance_cm: float,
    head_rotation: np.ndarray,
    focal_px: float,
    size_px: tuple[int, int],
) -> tuple[np.ndarray, np.ndarray]:
    """Warp a frame into the view of a virtual camera at a fixed distance, as published gaze networks expect.

    Args:
        image: A BGR frame.
        point_px: The point in it that the virtual camera looks at.
        distance_cm: How far that point really is.
        head_rotation: The head's axes.
        focal_px: The virtual camera's focal length.
        size_px: The view's width and height.

    Returns:
        The view, and its `virtual_axes`.
    """
    height, width = image.shape[:2]
    axes = virtual_axes(pixel_rays(point_px, (width, height)), head_rotation)
    real = _intrinsics(TYPICAL_FOCAL * min(width, height), (width - 1) / 2, (height - 1) / 2)
    virtual = _intrinsics(focal_px * distance_cm / VIRTUAL_DISTANCE_CM, size_px[0] / 2, size_px[1] / 2)
    return cv2.warpPerspective(image, virtual @ axes @ np.linalg.inv(real), size_px), axes


def _intrinsics(focal_px: float, x_px: float, y_px: float) -> np.ndarray:
    return np.array([[focal_px, 0, x_px], [0, focal_px, y_px], [0, 0, 1]])


class OtherNetwork:
    """A user's network. It replaces the gaze or the closure of an observation, and leaves the rest.

    Args:
        path: Its ONNX file.
        file: What it sees.
        device: Where to run it.
        batch: How many frames will be read at once.

    Raises:
        RtgazeError: If it cannot be run, or its inputs and outputs do not match `file`.
    """

    def __init__(self, path: Path, file: ModelFile, device: Device, batch: int) -> None:
        self.file, self._views = file, 2 if file.view in ("each-eye", "blink") else 1
        try:
            self.session = session_on(path.read_bytes(), device, partial(self._run_blank, batch=batch))
            _, self._channels, height, width = self.session.get_inputs()[0].shape
            outputs = self._run_blank(self.session, 1)
            self._run_blank(self.session, 2)
        except RtgazeError:
            raise
        except Exception as error:  # ONNX Runtime's errors share no narrower class
            raise RtgazeError(
                f"{path} cannot be run ({' '.join(str(error).split())[:200]}). It must take any number of float32 "
                "images as (n, channels, height, width)."
            ) from error
        widths = [len(file.few_shot.hidden) - 1] if file.few_shot else [1] if file.view == "blink" else [2, 3]
        if self._channels not in (1, 3) or {len(file.mean), len(file.std)} - {1, self._channels}:
            raise RtgazeError(f"{path} takes {self._channels} channels. It needs 1 or 3, and a mean and std for each.")
        if outputs.shape not in [(self._views, width) for width in widths]:
            raise RtgazeError(f"{path} gives outputs of shape {outputs.shape[1:]}, and not {widths[0]} for each image.")
        self._size_px = width, height

    def read(self, frames: Sequence[SeenFrame], model: str) -> list[Observation]:
        """Return each frame's observation with this network's outputs in it, under the id `model`."""
        views, axes = zip(*(self._views_of(*frame) for frame in frames), strict=True)
        images = np.array([self._coloured(view) for both in views for view in both], np.float32) / 255
        images = ((images - self.file.mean) / self.file.std).transpose(0, 3, 1, 2)
        built_in, to_virtual = [frame[2] for frame in frames], np.array(axes)
        # MPIIGaze's convention: the right eye is mirrored, and so are its angles.
        mirror = np.array([[-1, 1, 1], [1, 1, 1]]) if self.file.view == "each-eye" else np.ones(3)
        x, y, z = np.moveaxis(
            np.einsum("nvij,nj->nvi", to_virtual, [o.head_rotation[:, 2] for o in built_in]) * mirror, 2, 0
        )
        head_rad = np.stack([np.arcsin(y), np.arctan2(x, z)], axis=2).reshape(-1, 2)
        outputs = _run(self.session, images, head_rad).reshape(len(frames), self._views, -1)
        if self.file.view == "blink":
            return [replace(o, model=model, closure=row[:, 0]) for o, row in zip(built_in, outputs, strict=True)]
        few_shot = self.file.few_shot
        gaze = np.einsum(
            "nvi,nvij->nvj",
            mirror * _directions(head_outputs(weights_of(few_shot), outputs) if few_shot else outputs),
            to_virtual,
        )
        return [
            replace(
                o,
                model=model,
                gaze=row[[0, -1]],
                uncertainty_deg=o.uncertainty_deg.mean(axis=0)[None].repeat(2, axis=0),  # so the eyes count equally
                features=code[[0, -1]] if few_shot else NO_FEATURES,
                pixels=NO_FEATURES,
            )
            for o, row, code in zip(built_in, gaze, outputs, strict=True)
        ]

    def _views_of(
        self, image: np.ndarray, face: Face, built_in: Observation
    ) -> tuple[Sequence[np.ndarray], np.ndarray]:
        if self.file.view == "blink":
            crops = crop_eyes(image, crop_transforms(face.points, self._size_px, self._size_px[0] / 2), self._size_px)
            return list(crops), np.array([np.eye(3)] * 2)
        points_px, places_cm = (
            face.points[CORNERS, :2].mean(axis=1),
            built_in.head_cm + EYES_CM @ built_in.head_rotation.T,
        )
        if self._views == 1:
            points_px, places_cm = points_px.mean(axis=0)[None], built_in.head_cm[None]
        if self.file.view == "face":
            points_px = (points_px + face.points[NOSE_WINGS, :2].mean(axis=0)) / 2
        seen = [
            virtual_view(image, point_px, distance_cm, built_in.head_rotation, self.file.focal_px, self._size_px)
            for point_px, distance_cm in zip(points_px, np.linalg.norm(places_cm, axis=1), strict=True)
        ]
        views = [view for view, _ in seen]
        return [cv2.flip(views[0], 1), views[1]] if self._views == 2 else views, np.array([axes for _, axes in seen])

    def _coloured(self, view: np.ndarray) -> np.ndarray:
        if self._channels == 1:
            grey = cv2.cvtColor(view, cv2.COLOR_BGR2GRAY)
            return (cv2.equalizeHist(grey) if self.file.equalise else grey)[..., None]
        if not self.file.equalise:
            return view[..., ::-1]
        luma, *chroma = cv2.split(cv2.cvtColor(view, cv2.COLOR_BGR2YCrCb))
        return cv2.cvtColor(cv2.merge([cv2.equalizeHist(luma), *chroma]), cv2.COLOR_YCrCb2RGB)

    def _run_blank(self, session: Session, batch: int) -> np.ndarray:
        count = batch * self._views
        return _run(session, np.zeros((count, *session.get_inputs()[0].shape[1:])), np.zeros((count, 2)))


def _run(session: Session, images: np.ndarray, head_rad: np.ndarray) -> np.ndarray:
    """The head's angles go to a second input, if there is one."""
    inputs = zip(session.get_inputs(), (images, head_rad), strict=False)
    return session.run(None, {needed.name: np.ascontiguousarray(values, np.float32) for needed, values in inputs})[0]


def _directions(outputs: np.ndarray) -> np.ndarray:
    """Unit gaze (..., 3) from pitch and yaw in radians, or from a vector that points against the gaze."""
    outputs = outputs.astype(float)
    if outputs.shape[-1] == 2:
        pitch, yaw = np.moveaxis(outputs, -1, 0)
        outputs = np.stack([np.cos(pitch) * np.sin(yaw), np.sin(pitch), np.cos(pitch) * np.cos(yaw)], axis=-1)
    return -outputs / np.linalg.norm(outputs, axis=-1, keepdims=True)
