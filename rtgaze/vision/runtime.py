"""Run networks with ONNX Runtime, on the processor or through CUDA. No other module imports onnxruntime."""

import hashlib
import io
import os
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from functools import cache, partial
from pathlib import Path
from timeit import repeat
from typing import TypeAlias

from rtgaze.core.errors import RtgazeError
from rtgaze.core.settings import Device

# ONNX Runtime reports usage to Microsoft unless this is set before its first import.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

onnxruntime.disable_telemetry_events()  # older Windows builds ignore the variable

_PACKAGE = Path(__file__).parents[1]
# Inside the package in a wheel, beside it in a checkout.
MODELS = (_PACKAGE if (_PACKAGE / "models_onnx").is_dir() else _PACKAGE.parent) / "models_onnx"


CUDA = "CUDAExecutionProvider"
Session: TypeAlias = onnxruntime.InferenceSession


@cache
def session(name: str, folder: Path = MODELS) -> onnxruntime.InferenceSession:
    """Return the processor's session for the network `name` in `folder`. It is loaded once."""
    return open_session((folder / f"{name}.onnx").read_bytes())


def open_session(network: bytes, provider: str = "CPUExecutionProvider") -> onnxruntime.InferenceSession:
    """Load the bytes of an ONNX file, to run on one thread. Our networks are too small to gain from more."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4  # faults are raised
    return onnxruntime.InferenceSession(network, options, providers=[provider])


@cache
def model_hash(name: str) -> str:
    """Return the SHA-256 of the shipped network `name`."""
    return hashlib.sha256((MODELS / f"{name}.onnx").read_bytes()).hexdigest()


def session_on(network: bytes, device: Device, trial: Callable[[Session], object]) -> Session:
    """Load a network on the processor or on a GPU.

    Args:
        network: The bytes of an ONNX file.
        device: Where to run it. "auto" picks whichever is faster.
        trial: Runs a session once, so that it can be timed.

    Returns:
        The session.

    Raises:
        RtgazeError: If "cuda" is asked for and cannot be used.
    """
    if device == "cuda":
        return _on_cuda(network)
    sessions = [open_session(network)]
    if device == "auto":
        with suppress(RtgazeError):
            sessions.append(_on_cuda(network))
    if len(sessions) == 1:
        return sessions[0]
    return min(sessions, key=lambda session: min(repeat(partial(trial, session), number=1, repeat=3)))


def device_of(session: Session) -> Device:
    """Return the device on which `session` runs."""
    return "cuda" if CUDA in session.get_providers() else "cpu"


def _on_cuda(network: bytes) -> Session:
    if CUDA not in onnxruntime.get_available_providers():
        raise RtgazeError('CUDA needs onnxruntime-gpu in place of onnxruntime. Install it, or use `device="cpu"`.')
    # Where CUDA fails to start, ONNX Runtime prints a notice and goes on without it.
    with redirect_stdout(io.StringIO()):
        onnxruntime.preload_dlls()
        session = open_session(network, CUDA)
    if device_of(session) != "cuda":
        raise RtgazeError('CUDA could not be started. Check the GPU, its driver and cuDNN, or use `device="cpu"`.')
    session.disable_fallback()
    return session
