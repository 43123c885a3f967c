"""One opening of a camera, from its first packet to its loss."""

import time
from collections.abc import Iterator
from threading import Event
from typing import NamedTuple

import av
from av.container import InputContainer
from pylsl import local_clock

from rtgaze.capture.decode import decode
from rtgaze.capture.source import SourceInfo
from rtgaze.capture.stamps import ArrivalStamps, DriverStamps
from rtgaze.core.errors import RtgazeError

STAMPING_INPUT = "v4l2"  # it stamps buffers on the monotonic clock, which is also LSL's


class Arrival(NamedTuple):
    time: float | None  # of capture, if that is known
    packet: av.Packet
    stream: av.VideoStream  # which decodes it


class Connection:
    """Stamps frames with the driver's time where that is on LSL's clock, and otherwise on arrival.

    `fps` is for an input that does not state its rate.
    """

    def __init__(
        self, container: InputContainer, name: str, fps: float | None = None, exposure_ms: float | None = None
    ) -> None:
        self._container, self.abandoned = container, Event()
        first = None
        if container.streams.video and container.streams.video[0].codec_context is not None:
            self.stream = container.streams.video[0]
            first = next(self._packets(), None)
        if first is None:
            container.close()
            raise RtgazeError(f"The camera ({name}) sends no frames. Check its cable, and start again.")
        driver_time, packet = first
        self.stream.codec_context.thread_count = 1
        decode(self.stream, packet)  # later frames may build on it
        by_driver = STAMPING_INPUT in container.format.name and 0 <= local_clock() - driver_time < 10
        codec = self.stream.codec_context
        self.info = SourceInfo(
            kind="camera",
            name=name,
            width_px=codec.width,
            height_px=codec.height,
            fps=round(float(fps or self.stream.average_rate or self.stream.guessed_rate or 30), 2),
            codec=codec.codec.canonical_name,
            timestamps="driver" if by_driver else "arrival",
            exposure_ms=exposure_ms,
        )

    def arrivals(self) -> Iterator[Arrival]:
        """Until the camera is lost or `abandoned`. The caller must do nothing slow: it would be taken for a hold-up."""
        stamps = DriverStamps() if self.info.timestamps == "driver" else ArrivalStamps(self.info.fps)
        for driver_time, packet in self._packets():
            yield Arrival(stamps.stamp(local_clock(), driver_time), packet, self.stream)

    def close(self) -> None:
        """Never during a read, which would crash."""
        self._container.close()

    def _packets(self) -> Iterator[tuple[float, av.Packet]]:
        while not self.abandoned.is_set():
            try:
                packet = next(self._container.demux(self.stream))
            except av.BlockingIOError:  # macOS, whenever no frame is ready
                time.sleep(0.001)
                continue
            except av.FFmpegError:
                return
            if packet.size:
                yield float((packet.pts or 0) * (self.stream.time_base or 0)), _copy(packet)
            elif packet.pts is None:  # the end; an empty packet with a time is a frame that V4L2 found damaged
                return


def _copy(packet: av.Packet) -> av.Packet:
    """V4L2's packets point into the driver's buffers, which are gone once it is closed. Ours may wait for the disk."""
    copy = av.Packet(packet.size)
    copy.update(packet)  # type: ignore[arg-type]
    return copy
