"""What `--model` names: our networks, or ours with the gaze or the blinks from another."""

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

FEW_SHOT_HEADS: dict[str, Weights] = {}  # by the id of each model that was loaded


class Model:
    """`id` changes with any weights. `eyes` runs our eye network, which every model needs for blinks and events."""

    def __init__(self, name: str, device: Device, batch: int) -> None:
        self.name, self.reference, self.id, self.hashes = OWN, OWN, model_id(), model_hashes()
        self.eyes, self._other = session(eye_network.NETWORK), None
        if name.casefold() != OWN:
            path = find_model(name)
            file = read_model_file(path)
            self._other = OtherNetwork(path, file, device, batch)
            digest = hashlib.sha256(path.read_bytes() + file.model_dump_json(exclude={"licence"}).encode()).hexdigest()
            self.name, self.hashes = path.stem, self.hashes | {f"model {path.stem}": digest}
            self.reference = str(path) if name.casefold().endswith(".onnx") else path.stem
            self.id = f"{path.stem}-{hashlib.sha256((digest + self.id).encode()).hexdigest()[:12]}"
            if file.few_shot:
                FEW_SHOT_HEADS[self.id] = weights_of(file.few_shot)
        elif device == "cuda":  # `auto` never picks it for so small a network
            self.eyes = session_on((MODELS / f"{eye_network.NETWORK}.onnx").read_bytes(), device, repr)
        self.device = device_of(self._other.session if self._other else self.eyes)

    def settled(self, settings: Settings) -> Settings:
        """Another gaze network gets the paper's mapping, and a blink network its threshold."""
        settings = replace(settings, model=self.reference)
        if self._other and self._other.file.view == "blink":
            return replace(settings, blinks="probability")
        if settings.blinks == "probability":
            raise RtgazeError(f"--blinks probability needs a blink network, and {self.name} is none. Leave it out.")
        return replace(settings, mapping="polynomial") if self._other else settings

    def read(self, frames: Sequence[tuple[np.ndarray, Face | None, Observation | None]]) -> list[Observation | None]:
        """This model's observations, from images with their faces and our own observations."""
        sights = [(image, face, ours) for image, face, ours in frames if face and ours]
        if self._other is None or not sights:
            return [ours for *_, ours in frames]
        read = iter(self._other.read(sights, self.id))
        return [next(read) if ours else None for *_, ours in frames]


@cache
def load_model(name: str = OWN, device: Device = "auto", batch: int = 1) -> Model:
    """`batch` is the number of frames that will be read at once."""
    return Model(name, device, batch)
