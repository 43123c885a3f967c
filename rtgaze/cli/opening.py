"""Give up on a camera that never sends its first frame."""

import os
import sys
from pathlib import Path
from threading import Timer

from rtgaze.capture.open_source import open_source
from rtgaze.capture.source import Source

PATIENCE_S = 60.0  # long enough to answer the system's request for permission


def open_or_exit(source: str, size_px: tuple[int, int], fps: float, exposure_ms: float | None) -> Source:
    """It ends the process, since not even Ctrl-C interrupts the driver's read. Nothing has been recorded by then."""

    def give_up() -> None:
        message = f"Camera {source} sent no frame in {PATIENCE_S:g} s. Allow camera access, or plug it in again."
        print(f"rtgaze: {message}", file=sys.stderr, flush=True)
        os._exit(1)

    timer = Timer(PATIENCE_S, give_up)
    if not Path(source).is_fifo():  # a pipe's sender may come at any time
        timer.start()
    try:
        return open_source(source, size_px, fps, exposure_ms)
    finally:
        timer.cancel()
