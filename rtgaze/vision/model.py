"""The model that a run uses: our own networks, or those with the gaze or the blinks taken from a user's network."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from rtgaze.core.errors import RtgazeError
from rtgaze.core.observation import Observation
from rtgaze.core.settings import OWN, Device, Settings
from rtgaze.vision import eye_network
from rtgaze.vision.estimator import model_hashes, model_id
from rtgaze.vision.follow import Face
from rtgaze.vision.other_network import OtherNetwork, Weights, find_model, read_model_file, weights_of
from rtgaze.vision.runtime import MODELS, device_of, session, session_on


class Model:
    """A loaded model. `load_model` makes one.

    Attributes:
        name: The name under which its results are stored.
        reference: The name or path that loads it again.
        id: A name that changes with any weights.
        hashes: The SHA-256 of each of its networks.
        eyes: The session of our eye network, which every model needs for blinks and events.
        device: Where it runs.
        few_shot_head: The last layers of a network such as FAZE, which a calibration adapts to the person.
    """

    def __init__(self, name: str, device: Device, batch: int) -> None:
        self.name, self.reference, self.id, self.hashes = OWN, OWN, model_id(), model_hashes()
        self.eyes, self._other = session(eye_network.NETWORK), None
        self.few_shot_head: Weights | None = None
        if name.casefold() != OWN:
            path = find_model(name)
            file = read_model_file(path)
            self._other = OtherNetwork(path, file, device, batch)
            digest = hashlib.sha256(path.read_bytes() + file.model_dump_json(exclude={"licence"}).encode()).hexdigest()
            self.name, self.hashes = path.stem, self.hashes | {f"model {path.stem}": digest}
            self.reference = str(path) if name.casefold().endswith(".onnx") else path.stem
            self.id = f"{path.stem}-{hashlib.sha256((digest + self.id).encode()).hexdigest()[:12]}"
            self.few_shot_head = weights_of(file.few_shot) if file.few_shot else None
        elif device == "cuda":  # `auto` never picks it for so small a network
            self.eyes = session_on((MODELS / f"{eye_network.NETWORK}.onnx").read_bytes(), device, repr)
        self.device = device_of(self._other.session if self._other else self.eyes)

    def settled(self, settings: Settings) -> Settings:
        """Adapt settings to this model.

        Args:
            settings: The settings as they were asked for.

        Returns:
            A copy that names this model. A user's gaze network gets the polynomial mapping, and a user's blink network
            gets its own threshold.

        Raises:
            RtgazeError: If the settings need a blink network, and this model has none.
        """
        settings = replace(settings, model=self.reference)
        if self._other and self._other.file.view == "blink":
            return replace(settings, blinks="probability")
        if settings.blinks == "probability":
            raise RtgazeError(f'`blinks="probability"` needs a blink network, and {self.name} is none. Leave it out.')
        return replace(settings, mapping="polynomial") if self._other else settings

    def read(self, frames: Sequence[tuple[np.ndarray, Face | None, Observation | None]]) -> list[Observation | None]:
        """Return this model's observation, or None, for each image with its face and our own networks' observation."""
        seen = [(image, face, built_in) for image, face, built_in in frames if face and built_in]
        if self._other is None or not seen:
            return [built_in for *_, built_in in frames]
        read = iter(self._other.read(seen, self.id))
        return [next(read) if built_in else None for *_, built_in in frames]


@cache
def load_model(name: str = OWN, device: Device = "auto", batch: int = 1) -> Model:
    """Load a model, or return it if it is already loaded.

    Args:
        name: "rtgaze", the name of a network in the models folder, or the path of an ONNX file.
        device: Where to run it.
        batch: How many frames will be read at once, which decides the faster device.

    Returns:
        The model.

    Raises:
        RtgazeError: If the model cannot be found or run, or the device cannot be used.
    """
    return Model(name, device, batch)
