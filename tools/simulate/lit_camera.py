"""A camera with a known delay: a named pipe, filled with a face that the virtual display lights."""

import mmap
from bisect import bisect
from fractions import Fraction
from itertools import count
from pathlib import Path
from typing import BinaryIO

import av
import cv2
from pylsl import local_clock

from tools.simulate import clips
from tools.simulate.posed_camera import RATE_HZ, PosedCamera
from tools.simulate.virtual_display import VirtualDisplay

SIZE_PX = (320, 240)


class LitCamera(PosedCamera):
    """Each frame shows the light of `delay_s` before it is sent. `lamp` lights the face as a white screen does."""

    def __init__(self, path: Path, display: VirtualDisplay, delay_s: float) -> None:
        super().__init__(path)
        self.lamp, self.covered = False, False
        self.changes_s: list[float] = []  # when the light went on and off, by turns
        self._display, self._delay_s = display, delay_s
        faces = [cv2.resize(image, SIZE_PX, interpolation=cv2.INTER_AREA) for image in clips.demo_images()[:2]]
        self._jpegs = [  # two of each, or the camera would count as frozen
            [cv2.imencode(".jpg", cv2.convertScaleAbs(face, alpha=gain))[1].tobytes() for face in faces]
            for gain in (0.8, 1)
        ]

    def _send(self, file: BinaryIO) -> None:
        with (
            self._display.framebuffer.open("rb") as screen,
            mmap.mmap(screen.fileno(), 0, access=mmap.ACCESS_READ) as pixels,
            av.open(file, "w", "nut", {"flush_packets": "1"}) as container,
        ):
            stream = container.add_stream("mjpeg", RATE_HZ, width=SIZE_PX[0], height=SIZE_PX[1], pix_fmt="yuvj420p")
            for number in count():
                packet = av.Packet(self._jpegs[bisect(self.changes_s, local_clock() - self._delay_s) % 2][number % 2])
                packet.stream, packet.time_base, packet.pts, packet.dts = stream, Fraction(1, RATE_HZ), number, number
                container.mux(packet)
                due_s = local_clock() + 1 / RATE_HZ
                while local_clock() < due_s:
                    if self._closing.wait(0.001):
                        return
                    if (self.lamp or (pixels[-3] > 127 and not self.covered)) != len(self.changes_s) % 2:
                        self.changes_s.append(local_clock())
