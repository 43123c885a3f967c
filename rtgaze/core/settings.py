"""The choices that change what the tracker outputs. A recording stores them, and `process` reuses them."""

from dataclasses import dataclass
from typing import Literal

OWN = "rtgaze"  # the name of the model that ships with rtgaze
FaceChoice = Literal["largest", "smallest", "left", "right", "centre", "lowest"]
BlinkSignal = Literal["network", "ear", "probability"]  # the last is a blink network's, such as RT-BENE's
Mapping = Literal["geometric", "polynomial"]
Device = Literal["auto", "cpu", "cuda"]
Detector = Literal["network", "siegfried", "idt", "nslr-hmm", "fft-cnn", "clustering"]


@dataclass(frozen=True)
class Settings:
    """The choices that change the tracker's output. A recording stores them."""

    face: FaceChoice = "largest"
    blinks: BlinkSignal = "network"
    mapping: Mapping = "geometric"
    model: str = OWN  # a name, or the path of an ONNX file
