"""A live camera that costs little: a named pipe, filled with the demo's frames of one pose at a time."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from functools import cache
from itertools import count
from pathlib import Path
from typing import BinaryIO

import av
import cv2
import numpy as np
import pandas as pd
import pytest

import rtgaze
from tools.simulate.clips import DEMO, SCREEN

RATE_HZ = 30
SIZE_PX = (640, 480)
TARGETS = pd.read_csv(DEMO / "targets.csv")
# As shares of the screen, which is 53 by 30 cm at 60 cm whatever its pixels.
CALIBRATION, VALIDATION = (
    [(x / SCREEN.width_px, y / SCREEN.height_px) for x, y in TARGETS.query("kind == @kind")[["x", "y"]].to_numpy()]
    for kind in ("calibration", "validation")
)


@cache
def poses() -> dict[object, list[bytes]]:
    """JPEGs for each place looked at, for "middle", for "blink" and for "away"."""
    truth = pd.read_csv(DEMO / "truth.csv")
    with av.open(str(DEMO / "participant.mp4")) as container:
        jpegs = [_jpeg(frame.to_ndarray(format="bgr24")) for frame in container.decode(video=0)]
    steady = truth[truth["event"] == "fixation"]
    frames: dict[object, pd.Series] = {"blink": truth[truth["closure_left"] > 0.9]["frame"]}
    for target in TARGETS.query("kind != 'head'").itertuples():
        place = target.x / SCREEN.width_px, target.y / SCREEN.height_px
        frames[place] = steady[steady["time"].between(target.start + 0.55, target.stop - 0.01)]["frame"]
    (start_s,) = TARGETS.query("kind == 'head'")["start"]  # the head has only begun to move
    frames["middle"] = steady[steady["time"].between(start_s + 0.55, start_s + 0.8)]["frame"]
    found = {pose: [jpegs[number] for number in numbers] for pose, numbers in frames.items()}
    return found | {"away": [_jpeg(np.full((480, 640, 3), 128, np.uint8))]}


def add_pose(name: str, edit: Callable[[np.ndarray], np.ndarray]) -> None:
    """Add a pose to `poses()`: the frames of a look at `VALIDATION[4]`, each changed by `edit`."""
    images = (cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR) for jpeg in poses()[VALIDATION[4]])
    poses()[name] = [_jpeg(edit(image)) for image in images]


def save_calibration(path: Path, screen: rtgaze.Screen) -> Path:
    """Spares a test the wait for a live one."""
    estimator, size_px = rtgaze.Estimator(), (screen.width_px, screen.height_px)
    seen = [
        (estimator.observe(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)), np.multiply(place, size_px))
        for place in CALIBRATION
        for jpeg in poses()[place][::2]
    ]
    rtgaze.Calibration.fit([eyes for eyes, _ in seen], [place_px for _, place_px in seen], screen).save(path)
    return path


def _jpeg(image: np.ndarray) -> bytes:
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tobytes()


class PosedCamera:
    """Serves one tracker after another. Set `pose` to a key of `poses()`, or clear `plugged` to pull the cable.

    Attributes:
        silent: It stays plugged in, and sends nothing.
        copies: How often each picture is sent.
        period_s: From one frame to the next.
        clock: Gives each frame's own time stamp, from the next plugging in on.
        size_px: Likewise from the next plugging in on.
        raw: And so is whether frames are sent uncompressed.
    """

    def __init__(self, path: Path) -> None:
        if not hasattr(os, "mkfifo"):
            pytest.skip("this system has no named pipes")
        os.mkfifo(path)
        self.path, self._poses = path, poses()
        self.pose: object = VALIDATION[0]
        self.plugged, self.in_use, self._closing = threading.Event(), threading.Event(), threading.Event()
        self.plugged.set()
        self.silent, self.copies, self.period_s = False, 1, 1 / RATE_HZ
        self.clock, self.size_px, self.raw = None, SIZE_PX, False
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def __enter__(self) -> "PosedCamera":
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._closing.set()
        self._thread.join()

    def look(self, x: float, y: float, size_px: tuple[int, int] = (SCREEN.width_px, SCREEN.height_px)) -> None:
        """At the nearest place of the demo's."""
        places = np.array(CALIBRATION + VALIDATION)
        self.pose = tuple(places[np.linalg.norm(places * size_px - (x, y), axis=1).argmin()])

    def _serve(self) -> None:
        while not self._closing.wait(0.05):
            if self.plugged.is_set():
                with suppress(OSError, av.FFmpegError):  # no tracker has opened the pipe yet, or it has gone
                    pipe = os.open(self.path, os.O_WRONLY | os.O_NONBLOCK)
                    os.set_blocking(pipe, True)
                    with os.fdopen(pipe, "wb", buffering=0) as file:
                        self.in_use.set()
                        self._send(file)
                self.in_use.clear()

    def _send(self, file: BinaryIO) -> None:
        with av.open(file, "w", "nut", {"flush_packets": "1"}) as container:
            codec, pix_fmt = ("rawvideo", "yuyv422") if self.raw else ("mjpeg", "yuvj420p")
            width, height = self.size_px
            stream = container.add_stream(codec, RATE_HZ, width=width, height=height, pix_fmt=pix_fmt)
            for number in count():
                jpegs = self._poses[self.pose]
                packet = av.Packet(_in_mode(jpegs[number // self.copies % len(jpegs)], (width, height), self.raw))
                packet.stream, packet.time_base = stream, Fraction(1, 1000)
                packet.pts = packet.dts = round(1000 * (self.clock() if self.clock else number / RATE_HZ))
                if not self.silent:
                    container.mux(packet)
                if self._closing.wait(self.period_s) or not self.plugged.is_set():
                    return


@cache
def _in_mode(jpeg: bytes, size_px: tuple[int, int], raw: bool) -> bytes:
    if size_px == SIZE_PX and not raw:
        return jpeg
    image = cv2.resize(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR), size_px)
    return (
        av.VideoFrame.from_ndarray(image, format="bgr24").to_ndarray(format="yuyv422").tobytes()
        if raw
        else _jpeg(image)
    )
