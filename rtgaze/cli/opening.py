"""Give up on a camera that never sends its first frame."""

import os
import sys
from pathlib import Path
from threading import Timer

from rtgaze.capture.camera import open_source
from rtgaze.capture.source import Source
from rtgaze.core.screen import size_px

PATIENCE_S = 60.0  # long enough to answer the system's request for permission


def open_or_exit(
    source: str,
    camera_size: str | None,
    fps: float | None,
    exposure_ms: float | None,
    calibrated_px: tuple[int, int] | None = None,
) -> Source:
    """Call `open_source` with the command's options, and end the process if a camera sends no first frame.

    Not even Ctrl-C interrupts a driver's read, so an error cannot be raised. Nothing has been recorded by then.
    """
    asked_px = None if camera_size is None else size_px(camera_size, "--camera-size")

    def give_up() -> None:
        message = f"Camera {source} sent no frame in {PATIENCE_S:g} s. Allow camera access, or plug it in again."
        print(f"rtgaze: {message}", file=sys.stderr, flush=True)
        os._exit(1)

    timer = Timer(PATIENCE_S, give_up)
    if not Path(source).is_fifo():  # a pipe's sender may come at any time
        timer.start()
    try:
        return open_source(source, asked_px, fps, exposure_ms, calibrated_px)
    finally:
        timer.cancel()
