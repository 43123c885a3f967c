"""Set a camera's exposure. FFmpeg cannot, but a USB camera keeps what OpenCV sets."""

import math

import cv2

from rtgaze.capture.devices import Device, input_format
from rtgaze.core.errors import RtgazeError


def set_exposure(device: Device, exposure_ms: float | None) -> float | None:
    """None makes it automatic. Returns the exposure that the camera then reports, in ms."""
    system = input_format()
    if system == "avfoundation":
        raise RtgazeError("macOS does not let rtgaze set the exposure. Leave out --exposure.")
    linux = system == "v4l2"
    capture = cv2.VideoCapture(device.number, cv2.CAP_V4L2 if linux else cv2.CAP_DSHOW)
    try:
        automatic, manual = (3, 1) if linux else (1, 0)
        capture.set(cv2.CAP_PROP_AUTO_EXPOSURE, automatic if exposure_ms is None else manual)
        if exposure_ms is None:
            return None
        # V4L2 counts tenths of a millisecond, and DirectShow powers of two of a second.
        if not capture.set(cv2.CAP_PROP_EXPOSURE, round(exposure_ms * 10 if linux else math.log2(exposure_ms / 1000))):
            raise RtgazeError(f"Camera {device.number} is busy or has no manual exposure. Leave out --exposure.")
        delivered = capture.get(cv2.CAP_PROP_EXPOSURE)
        return delivered / 10 if linux else 1000 * 2**delivered
    finally:
        capture.release()
