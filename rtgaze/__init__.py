"""A real-time webcam eye tracker."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rtgaze.calibration.calibration import Calibration
    from rtgaze.client.child import start
    from rtgaze.client.client import connect
    from rtgaze.core.errors import RtgazeError
    from rtgaze.core.observation import Observation
    from rtgaze.core.screen import Screen
    from rtgaze.offline.track import track
    from rtgaze.report.analyze import Analysis, analyze
    from rtgaze.vision.estimator import Estimator

__all__ = [
    "Analysis",
    "Calibration",
    "Estimator",
    "Observation",
    "RtgazeError",
    "Screen",
    "analyze",
    "connect",
    "start",
    "track",
]

# Loaded on first use: an experiment that imports rtgaze should not pay for OpenCV and ONNX Runtime.
_MODULES = {
    "Analysis": "report.analyze",
    "Calibration": "calibration.calibration",
    "Estimator": "vision.estimator",
    "Observation": "core.observation",
    "RtgazeError": "core.errors",
    "Screen": "core.screen",
    "analyze": "report.analyze",
    "connect": "client.client",
    "start": "client.child",
    "track": "offline.track",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("rtgaze")
    if name not in _MODULES:
        raise AttributeError(f"module 'rtgaze' has no attribute {name!r}")
    return getattr(import_module(f"rtgaze.{_MODULES[name]}"), name)
