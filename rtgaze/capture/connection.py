"""Read a camera's packets, or a named pipe's, on a thread of their own, and open it again when it is lost."""

import os
import queue
import select
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path

import av
from av.container import InputContainer
from pylsl import local_clock

from rtgaze.capture.decode import copy_packet, skip
from rtgaze.capture.source import SourceInfo
from rtgaze.capture.timestamps import JITTER_S, Arrival, ArrivalStamps, DriverStamps
from rtgaze.core.errors import RtgazeError

STAMPING_INPUT = "v4l2"  # it stamps frames on the monotonic clock, which is also LSL's
TRIAL_S = 0.3  # for how long a driver's stamps are watched before they are trusted
OLDEST_S = 0.5  # a stamp that is older on arrival is not on our clock
RETRY_S = 0.5
RELEASE_S = 1.0
PIPE_OPTIONS = {"protocol_whitelist": "pipe", "probesize": "32", "analyzeduration": "1", "fpsprobesize": "0"}


class Connection:
    """One opening of a camera, from its first packet to its loss.

    Args:
        container: The opened camera, which the connection closes.
        name: The camera's name.
        fps: The rate that it was asked for, which counts if it states none.
        exposure_ms: Its exposure, if that is fixed.

    Attributes:
        info: The mode that the camera delivers.
        stamp_age_s: How old the driver's stamp is when a frame arrives, or None if its stamps cannot be used.
        abandoned: Set it to end `packets`.

    Raises:
        RtgazeError: The camera sends nothing.
    """

    def __init__(
        self, container: InputContainer, name: str, fps: float | None = None, exposure_ms: float | None = None
    ) -> None:
        self._container, self.abandoned = container, threading.Event()
        first = None
        if container.streams.video and container.streams.video[0].codec_context is not None:
            self.stream = container.streams.video[0]
            first = next(self.packets(), None)
        if first is None:
            container.close()
            raise RtgazeError(f"The camera ({name}) sends no frames. Check its cable, and start again.")
        codec = self.stream.codec_context
        codec.thread_count = 1
        skip(self.stream, first[1])
        self.stamp_age_s = self._try_stamps() if STAMPING_INPUT in container.format.name else None
        stated_fps = None if container.format.name == "avfoundation" else self.stream.average_rate  # a guess there
        self.info = SourceInfo(
            kind="camera",
            name=name,
            width_px=codec.width,
            height_px=codec.height,
            fps=round(float(stated_fps or fps or self.stream.guessed_rate or 30), 2),
            codec=codec.codec.canonical_name,
            timestamps="arrival" if self.stamp_age_s is None else "driver",
            exposure_ms=exposure_ms,
        )

    def packets(self) -> Iterator[tuple[float, av.Packet]]:
        """Yield each packet after the time that the driver gave it, until the camera is lost or `abandoned`."""
        while not self.abandoned.is_set():
            try:
                packet = next(self._container.demux(self.stream))
            except av.BlockingIOError:  # macOS, whenever no frame is ready
                time.sleep(0.001)
                continue
            except av.FFmpegError:
                return
            if packet.size:
                # V4L2's packets point into the driver's buffers, which are gone once it is closed.
                yield float((packet.pts or 0) * (self.stream.time_base or 0)), copy_packet(packet)
            elif packet.pts is None:  # the end; an empty packet with a time is a frame that V4L2 found damaged
                return

    def close(self) -> None:
        """Free the camera. To do so during a read would crash."""
        self._container.close()

    def _try_stamps(self) -> float | None:
        """The age of the youngest stamp, if it is on our clock. The first frames have waited since the opening."""
        ages_s, end = [], local_clock() + TRIAL_S
        for driver_time, packet in self.packets():
            ages_s.append(local_clock() - driver_time)
            skip(self.stream, packet)
            if len(ages_s) >= 3 and local_clock() > end:
                return age_s if -JITTER_S <= (age_s := min(ages_s)) <= OLDEST_S else None
        return None


Connect = Callable[[threading.Event], Connection]  # it may wait for the camera until the event is set


class Feed:
    """A camera's arrivals, through one connection after another.

    They are read on a thread, since a read may never return. That thread does nothing slow, which would be taken for
    a hold-up. It begins at once, or frames would queue while the tracker starts, and then pass for fresh ones.

    Args:
        first: The connection to begin with. It decides whose clock stamps the frames.
        connect: Opens the camera again, and raises `RtgazeError` while it is away.

    Attributes:
        wanted: Arrivals are left out until this is set to True.
    """

    def __init__(self, first: Connection, connect: Connect) -> None:
        fps, age_s = first.info.fps, first.stamp_age_s
        self.stamps = ArrivalStamps(fps) if age_s is None else DriverStamps(fps, age_s)
        self._connect, self._mode = connect, _describe_mode(first.info)
        self._connection: Connection | None = first
        self._items: queue.SimpleQueue[Arrival | Exception] = queue.SimpleQueue()
        self._closing = threading.Event()
        self.wanted = False
        self._reader = self._start_reader()

    @property
    def away(self) -> bool:
        """Whether the camera is lost, and has not yet been opened again."""
        return self._connection is None

    def next(self, timeout_s: float) -> Arrival | None:
        """Return the next arrival, or None if none comes in `timeout_s`.

        Raises:
            RtgazeError: The camera came back in another mode.
        """
        try:
            item = self._items.get(timeout=max(timeout_s, 0))
        except queue.Empty:
            return None
        if isinstance(item, Exception):
            raise item
        return item

    def restart(self) -> None:
        """Open a stuck camera afresh. The old reader closes its connection, if its read ever returns."""
        if connection := self._connection:
            connection.abandoned.set()
            self._connection = None
            self._reader = self._start_reader()

    def close(self) -> None:
        """Stop reading, and free the camera."""
        self._closing.set()
        if connection := self._connection:
            connection.abandoned.set()
        self._reader.join(RELEASE_S)

    def _start_reader(self) -> threading.Thread:
        reader = threading.Thread(target=self._read, args=(self._connection,), name="camera", daemon=True)
        reader.start()
        return reader

    def _read(self, connection: Connection | None) -> None:
        try:
            while connection := connection or self._reconnect():
                with closing(connection):
                    if (mode := _describe_mode(connection.info)) != self._mode:
                        raise RtgazeError(
                            f"The camera ({connection.info.name}) came back as {mode}, not {self._mode}. "
                            "Plug it in where it was, and start again."
                        )
                    self._connection = connection
                    for driver_time, packet in () if self._closing.is_set() else connection.packets():
                        if connection.abandoned.is_set():
                            break
                        captured = self.stamps.stamp(local_clock(), driver_time)
                        if self.wanted:
                            self._items.put(Arrival(captured, packet, connection.stream))
                        else:
                            skip(connection.stream, packet)
                    if connection.abandoned.is_set():
                        return
                    self._connection = connection = None  # before the closing, which can be slow
        except Exception as error:
            self._items.put(error)

    def _reconnect(self) -> Connection | None:
        while not self._closing.wait(RETRY_S):
            with suppress(RtgazeError):
                return self._connect(self._closing)
        return None


def connect_pipe(path: Path, give_up: threading.Event) -> Connection:
    """Open a named pipe that carries video, and wait for its sender until `give_up` is set.

    Raises:
        RtgazeError: Another tracker reads it, nothing was sent, or what was sent is no video.
    """
    import fcntl  # only now, as Windows has neither it nor such pipes

    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as pipe:  # noqa: PTH123
            try:
                fcntl.flock(pipe, fcntl.LOCK_EX | fcntl.LOCK_NB)  # two readers would each get half of the bytes
            except BlockingIOError:
                raise RtgazeError(f"Another tracker reads the pipe {path}. Stop it, or use its stream.") from None
            except OSError:  # macOS cannot lock a pipe
                pass
            while not select.select([pipe], [], [], 0.1)[0]:
                if give_up.is_set():
                    raise RtgazeError(f"Nothing was sent to the pipe {path}. Start its sender.")
            os.set_blocking(pipe.fileno(), True)
            # FFmpeg reads from a duplicate, which keeps the lock.
            container = av.open(f"pipe:{pipe.fileno()}", container_options=PIPE_OPTIONS)
    except (av.FFmpegError, OSError) as error:
        raise RtgazeError(f"The pipe {path} carries no video ({error.strerror}). Send it Matroska or NUT.") from error
    return Connection(container, path.name)


def _describe_mode(info: SourceInfo) -> str:
    return f"{info.width_px}x{info.height_px} {info.codec} at {info.fps:g} Hz"
