"""A real-time webcam eye tracker."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rtgaze.calibration.calibration import Calibration
    from rtgaze.client.child import start
    from rtgaze.client.client import connect
    from rtgaze.core.check import Check
    from rtgaze.core.errors import RtgazeError
    from rtgaze.core.observation import Observation
    from rtgaze.core.sample import Event, Sample
    from rtgaze.core.screen import Screen
    from rtgaze.exchange.exporting import export
    from rtgaze.exchange.importing import import_video
    from rtgaze.exchange.reading import Recording, Study, read_recording, read_study
    from rtgaze.offline.parallel import Outcome
    from rtgaze.offline.process import process
    from rtgaze.offline.track import track
    from rtgaze.report.analyze import Analysis, analyze
    from rtgaze.vision.estimator import Estimator

__all__ = [
    "Analysis",
    "Calibration",
    "Check",
    "Estimator",
    "Event",
    "Observation",
    "Outcome",
    "Recording",
    "RtgazeError",
    "Sample",
    "Screen",
    "Study",
    "analyze",
    "connect",
    "export",
    "import_video",
    "process",
    "read_recording",
    "read_study",
    "start",
    "track",
]

# Loaded on first use: an experiment that imports rtgaze should not pay for OpenCV and ONNX Runtime.
_MODULES = {
    "Analysis": "report.analyze",
    "Calibration": "calibration.calibration",
    "Check": "core.check",
    "Estimator": "vision.estimator",
    "Event": "core.sample",
    "Observation": "core.observation",
    "Outcome": "offline.parallel",
    "Recording": "exchange.reading",
    "RtgazeError": "core.errors",
    "Sample": "core.sample",
    "Screen": "core.screen",
    "Study": "exchange.reading",
    "analyze": "report.analyze",
    "connect": "client.client",
    "export": "exchange.exporting",
    "import_video": "exchange.importing",
    "process": "offline.process",
    "read_recording": "exchange.reading",
    "read_study": "exchange.reading",
    "start": "client.child",
    "track": "offline.track",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("rtgaze")
    if name not in _MODULES:
        raise AttributeError(f"module 'rtgaze' has no attribute {name!r}")
    return getattr(import_module(f"rtgaze.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]  # for completion in a notebook
