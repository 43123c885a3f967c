"""The brightness of a camera's frames, noted on a thread of its own."""

import threading
from contextlib import closing

import numpy as np
from av.video.reformatter import VideoReformatter
from pylsl import local_clock

from rtgaze.capture.source import Source

GRID = 48
MIDDLE = slice(GRID // 3, 2 * GRID // 3)
STUCK_S = 2.0


class LightMeter:
    """Runs inside a `with` block. Leaving it closes the source and raises its fault. No image is kept."""

    def __init__(self, source: Source) -> None:
        self.stopped = threading.Event()
        self._source, self._rows = source, list[tuple[float, float]]()
        self._fault: Exception | None = None
        self._thread = threading.Thread(target=self._watch, name="light", daemon=True)

    def __enter__(self) -> "LightMeter":
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stopped.set()
        self._thread.join(STUCK_S)  # a frozen camera's read never returns
        if self._fault:
            raise self._fault

    def readings(self) -> tuple[np.ndarray, np.ndarray]:
        """Each frame's time, and its grey level from 0 to 255."""
        times_s, brightness = np.reshape(self._rows, (-1, 2)).T
        return times_s, brightness

    def _watch(self) -> None:
        reformatter = VideoReformatter()
        try:
            with closing(self._source):
                for frame in self._source.frames(local_clock(), self.stopped, lambda packet: None):
                    grey = reformatter.reformat(frame.picture, GRID, GRID, "gray", interpolation="AREA", threads=1)
                    # A rolling shutter exposes each row at another time, and the eyes are near the middle.
                    self._rows.append((frame.time, float(grey.to_ndarray()[MIDDLE, MIDDLE].mean())))
        except Exception as error:
            self._fault = error
        finally:
            self.stopped.set()
