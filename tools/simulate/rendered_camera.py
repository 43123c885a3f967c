"""A rendered participant at a live camera: a named pipe, filled in real time.

    with RenderedCamera(tmp_path / "camera", screen) as camera:
        ...  # start a tracker with --source camera.path
        for time_s, event in camera.events(alive): ...

The participant sits down once the tracker's marker stream is found, and looks at every target announced there.
"""

import json
import os
import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import cycle
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
import pylsl
import pytest

from rtgaze.core.screen import Screen
from rtgaze.live.outlets import source_id_of

PATIENCE_S = 60  # for the next event, on a busy machine
HEAD_MOVE_S = 0.8


class RenderedCamera:
    """Needs the `opengl` fixture. A busy machine lowers the frame rate, and never makes the person late.

    Attributes:
        film: Its `participant` can be told to blink, move or ignore the targets.
        truth: The `State` of every frame sent, timed on LSL's clock.
        seated: Set once the participant is in view; no marker is missed from then on.
    """

    def __init__(self, path: Path, screen: Screen, seed: int = 0, rate_hz: int = 15) -> None:
        from tools.simulate.film import Film

        if not hasattr(os, "mkfifo"):
            pytest.skip("this system has no named pipes")
        os.mkfifo(path)
        self.path, self._rate_hz = path, rate_hz
        self.source_id = source_id_of(str(path.resolve()))
        self.film = Film(seed, screen)
        self.truth: list[Any] = []
        self.seated, self._closing = threading.Event(), threading.Event()
        self._events: queue.SimpleQueue[tuple[float, dict]] = queue.SimpleQueue()
        self._looks: queue.SimpleQueue[tuple[float, tuple[float, float], bool]] = queue.SimpleQueue()
        self._threads = [threading.Thread(target=job, daemon=True) for job in (self._send, self._listen)]

    def __enter__(self) -> "RenderedCamera":
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._closing.set()
        os.close(os.open(self.path, os.O_RDONLY | os.O_NONBLOCK))  # frees a sender that no tracker ever met
        for thread in self._threads:
            thread.join(PATIENCE_S)

    def look(self, place_px: tuple[float, float], time_s: float | None = None, moving_head: bool = False) -> None:
        """For a stimulus that the tracker does not announce as a target."""
        self._looks.put((pylsl.local_clock() if time_s is None else time_s, place_px, moving_head))

    def events(self, alive: Callable[[], bool]) -> Iterator[tuple[float, dict]]:
        """The tracker's markers as they come, until it is no longer `alive`. Plain text is `{"event": text}`."""
        heard_s = pylsl.local_clock()
        while alive():
            assert pylsl.local_clock() - heard_s < PATIENCE_S, "the tracker sends no more markers"
            with suppress(queue.Empty):
                yield self._events.get(timeout=0.1)
                heard_s = pylsl.local_clock()

    def _listen(self) -> None:
        # A one-off resolve now and then takes 5 s longer than its timeout.
        resolver = pylsl.ContinuousResolver("source_id", f"{self.source_id}-markers")
        while not (found := resolver.results()):
            if self._closing.wait(0.05):
                return
        inlet = pylsl.StreamInlet(found[0])
        inlet.open_stream(PATIENCE_S)
        self.seated.set()
        while not self._closing.is_set():
            sample, time_s = inlet.pull_sample(timeout=0.1)
            if sample is not None:
                event = json.loads(sample[0]) if sample[0].startswith("{") else {"event": sample[0]}
                if event.get("event") == "target":
                    self.look((event["x"], event["y"]), time_s, event["kind"] in ("head", "moved"))
                self._events.put((time_s, event))
        inlet.close_stream()

    def _send(self) -> None:
        # The tracker closes the pipe when its run ends.
        with suppress(OSError, av.FFmpegError), av.open(str(self.path), "w", "nut", {"flush_packets": "1"}) as pipe:
            stream = pipe.add_stream("mjpeg", self._rate_hz, width=640, height=480, pix_fmt="yuvj420p")
            for number, image in enumerate(self._images()):
                packet = av.Packet(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tobytes())
                packet.stream, packet.time_base = stream, 1 / stream.codec_context.framerate
                packet.pts = packet.dts = number
                pipe.mux(packet)

    def _images(self) -> Iterator[np.ndarray]:
        from tools.simulate.head_movements import HeadMove
        from tools.simulate.script import HEAD_EXERCISE

        participant, moves = self.film.participant, cycle(HEAD_EXERCISE)
        lived_s, next_move_s = pylsl.local_clock(), np.inf
        participant.step(lived_s, None)
        while not self._closing.wait(max(lived_s + 1 / self._rate_hz - pylsl.local_clock(), 0)):
            while not self._looks.empty():
                time_s, place_px, moving_head = self._looks.get()
                lived_s = max(time_s, lived_s)
                participant.step(lived_s, place_px)
                if not moving_head and next_move_s < np.inf:
                    participant.move_head(HeadMove(), 0.3)
                next_move_s = lived_s + 0.4 if moving_head else np.inf
            lived_s = pylsl.local_clock()
            if not self.seated.is_set():
                yield np.full((480, 640, 3), 128, np.uint8)
                continue
            image, state = self.film.step(lived_s, None)
            self.truth.append(state)
            if lived_s >= next_move_s:
                participant.move_head(next(moves), HEAD_MOVE_S)
                next_move_s = lived_s + HEAD_MOVE_S
            yield image
