"""A real-time webcam eye tracker. `__init__.pyi` lists the public names."""

from importlib import import_module
from typing import Any

import lazy_loader

# An experiment that imports rtgaze should not pay for OpenCV and ONNX Runtime.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    return import_module("importlib.metadata").version("rtgaze") if name == "__version__" else _load(name)
