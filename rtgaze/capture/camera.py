"""A camera as timed frames, with reports of what goes wrong with it, and the opening of any source.

While a camera delivers no frames, black ones stand in, so that every later stage sees the gap.
"""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from math import inf, isclose
from pathlib import Path
from threading import Event
from typing import Literal, NamedTuple

import av
import numpy as np
from pylsl import local_clock

from rtgaze.capture import devices
from rtgaze.capture.connection import Connect, Connection, Feed, connect_pipe
from rtgaze.capture.decode import JpegCoder, copy_packet, decode, skip
from rtgaze.capture.delays import measured_modes, recall_delay
from rtgaze.capture.devices import DEFAULT_MODE, SAME_RATE, Device, Mode
from rtgaze.capture.source import Frame, OnPacket, Source
from rtgaze.capture.timestamps import Arrival, Bursts, uncounted_sleep_s
from rtgaze.capture.video_file import VideoFile
from rtgaze.core.errors import RtgazeError

GAP_S = 0.5  # without a usable frame
START_S = 3.0  # a camera may pause after its first frame, to find its exposure
STUCK_S = 5.0
FLAT_LEVELS = 8  # a picture whose grey levels span less shows nothing
RATE_OVER_S = 2.0
SLOW, RECOVERED = 0.7, 0.85  # of the declared rate

GapCause = Literal["unplugged", "silent", "frozen", "paused"]


class GapStart(NamedTuple):
    """The camera has stopped delivering usable frames."""

    time: float  # of the last frame before the gap
    cause: GapCause


class GapEnd(NamedTuple):
    """Frames are back."""

    time: float  # of the first frame after the gap
    duration_s: float


class RateChange(NamedTuple):
    """The camera has become slow, or has recovered."""

    time: float
    rate_hz: float
    slow: bool


class WrongStamps(NamedTuple):
    """For the first time in this run, a frame's arrival has stood in for the driver's stamp."""

    time: float


class Sleep(NamedTuple):
    """The computer has woken from a sleep during which LSL's clock stood still."""

    time: float
    uncounted_s: float


Report = GapStart | GapEnd | RateChange | WrongStamps | Sleep


class Camera:
    """A `Source` for a camera or a named pipe. Its stored delay is subtracted here, from every time that it gives.

    Until `report_to` is called, no black frames stand in, and a long gap is an error.

    Args:
        first: The open connection.
        connect: Opens the camera again once it is lost.
        identity: The same for this camera in every run.
        restarts: Whether it is also opened again when it is stuck.

    Attributes:
        mode_note: Why the mode is not the one that was asked for, or "".
        on_close: What to undo once the camera is closed.
    """

    def __init__(self, first: Connection, connect: Connect, identity: str, restarts: bool) -> None:
        self.identity, self.info, self._restarts = identity, first.info, restarts
        self.keepable, self.mode_note, self.on_close = self.info.codec == "mjpeg", "", ExitStack()
        self._on_report: Callable[[Report], None] | None = None
        self._feed, self._repeats, self._rate = Feed(first, connect), Repeats(), RateWatch(first.info.fps)
        self._period_s = 1 / self.info.fps
        self._gap_s = max(GAP_S, 4 * self._period_s)
        self._cause: GapCause = "silent"  # why no frame has come since the last
        self._usable_from = -inf
        self._slept_s, self._told_of_stamps = uncounted_sleep_s(), False
        try:
            self.info = self.info.model_copy(update={"delay": recall_delay(self)})
        except RtgazeError:
            self.close()
            raise

    def report_to(self, listener: Callable[[Report], None]) -> None:
        """Have `listener` called with each report, on the thread that takes the frames."""
        self._on_report = listener

    def frames(self, start_time: float, stop: Event, on_packet: OnPacket | None = None) -> Iterator[Frame]:
        """Yield frames as `Source.frames` says. Every packet is a JPEG."""
        to_jpeg, pts_ms = JpegCoder(), -1
        # Blank frames must cost next to nothing, or a computer that has fallen behind would never catch up.
        zeros = np.zeros((self.info.height_px, self.info.width_px, 3), np.uint8)
        black_jpeg, black = JpegCoder()(av.VideoFrame.from_ndarray(zeros, format="bgr24"))
        for number, (time, packet, picture) in enumerate(self._pictures(stop)):
            pts_ms, blank = max(round((time - start_time) * 1000), pts_ms + 1), picture is None
            if packet is None or picture is None:
                packet, picture = copy_packet(black_jpeg), black
            elif on_packet and not self.keepable:
                packet, picture = to_jpeg(picture)
            if on_packet:
                on_packet(JpegCoder.timed(packet, pts_ms))
            yield Frame(number, time - self.info.delay_s, pts_ms, picture, blank, 0 if blank else self._repeats.ended)

    def close(self) -> None:
        """Free the camera."""
        self._feed.close()
        self.on_close.close()

    def _pictures(self, stop: Event) -> Iterator[tuple[float, av.Packet | None, av.VideoFrame | None]]:
        """Each picture after its uncorrected time and its packet. A blank frame has only a time."""
        gap: GapStart | None = None
        now = blank_due = local_clock()
        last_sent = -inf  # the time of the last frame, blank or not
        last_real = heard_at = tried_at = now  # the camera's last frame, its arrival, and the last try to get one
        self._usable_from = now
        read = Bursts(self._feed.next, self._period_s).next if self.info.timestamps == "arrival" else self._feed.next
        self._feed.wanted = True
        while not stop.is_set():
            arrival = read(blank_due - local_clock() if gap and now - heard_at > self._gap_s else self._period_s)
            before, now = now, local_clock()
            usable = self._usable(arrival, now) if arrival else None
            if self._woke(now) or now - before > self._gap_s:
                usable, heard_at, tried_at, self._cause = None, -inf, now, "paused"
            if usable:
                heard_at, tried_at, self._cause = now, now, "silent"
                if (time := usable[0]) > last_sent:  # a driver's stamp can lie before the last blank's
                    if gap:
                        self._report(GapEnd(time, time - gap.time))
                    gap, last_sent, last_real = None, time, time
                    yield usable
            elif now - heard_at > (self._gap_s if last_sent > -inf or self._feed.away else START_S):
                if gap is None:
                    gap, blank_due = GapStart(last_real, "unplugged" if self._feed.away else self._cause), now
                    self._report(gap)
                    self._rate.skip_gap()
                if now >= blank_due:
                    blank_due = max(blank_due, now - self._period_s / 2) + self._period_s
                    if self._on_report and now > last_sent:
                        yield (last_sent := now), None, None
                if now - tried_at > STUCK_S:
                    tried_at = now
                    self._unstick()

    def _usable(self, arrival: Arrival, now: float) -> tuple[float, av.Packet, av.VideoFrame] | None:
        time, packet, stream = arrival
        if time is None or time < max(now - 2 * self._gap_s, self._usable_from):
            skip(stream, packet)
            return None
        if not (pictures := decode(stream, packet)):
            return None
        repeats = self._repeats.count(packet, pictures[0])
        if repeats > 1:
            self._cause = "frozen"
        if repeats:  # a driver's filler measures nothing, and would pass for a perfectly steady eye
            return None
        if change := self._rate.see(time):
            self._report(change)
        if self._feed.stamps.fell_back and not self._told_of_stamps:
            self._told_of_stamps = True
            self._report(WrongStamps(time))
        return time, packet, pictures[0]

    def _woke(self, now: float) -> bool:
        """From a sleep that LSL's clock hides. A gap is then made, so that no filter or event carries across it."""
        slept_s = uncounted_sleep_s() - self._slept_s
        if slept_s > GAP_S:
            self._slept_s, self._usable_from = self._slept_s + slept_s, now + 2 * GAP_S
            self._report(Sleep(now, slept_s))
        return slept_s > GAP_S

    def _unstick(self) -> None:
        if self._on_report is None:
            raise RtgazeError(f"The camera ({self.info.name}) sent no new frame for {STUCK_S:g} s. Check its cable.")
        if self._restarts:
            self._feed.restart()

    def _report(self, report: Report) -> None:
        if self._on_report:  # a gap's markers must stay beside the frames that they name
            self._on_report(report._replace(time=report.time - self.info.delay_s))


class Repeats:
    """Finds repeated pictures. A sensor's noise makes each true one differ, unless it is flat, as behind a lens cap.

    Attributes:
        ended: How often the picture before the newest one was repeated.
    """

    def __init__(self) -> None:
        self.ended = 0
        self._last, self._count, self._flat = b"", 0, False

    def count(self, packet: av.Packet, picture: av.VideoFrame) -> int:
        """Return how often the very same picture came just before this one."""
        last, self._last = self._last, bytes(packet)
        self.ended = 0 if self._flat else self._count
        self._count = self._count + 1 if self._last == last else 0
        if self._count == 1:
            self._flat = float(np.ptp(picture.to_ndarray(format="gray"))) < FLAT_LEVELS
        return 0 if self._flat else self._count


class RateWatch:
    """Notices when a camera falls well below its declared rate, and when it recovers."""

    def __init__(self, declared_hz: float) -> None:
        self._declared_hz, self._slow = declared_hz, False
        self._times: deque[float] = deque()
        self._due: float | None = None

    def see(self, time: float) -> RateChange | None:
        """Take a new picture's time. Return a change once it has lasted, so that its rate is the new one."""
        self._times.append(time)
        if time - self._times[0] < RATE_OVER_S:
            return None
        rate_hz = (len(self._times) - 1) / (time - self._times[0])
        while time - self._times[0] >= RATE_OVER_S and len(self._times) > 1:
            self._times.popleft()
        if (rate_hz < (RECOVERED if self._slow else SLOW) * self._declared_hz) == self._slow:
            self._due = None
        elif self._due is None:
            self._due = time + RATE_OVER_S
        elif time >= self._due:
            self._slow, self._due = not self._slow, None
            return RateChange(time, rate_hz, self._slow)
        return None

    def skip_gap(self) -> None:
        """Start counting afresh, since a gap is not a low rate."""
        self._times.clear()
        self._due = None


def open_source(
    wanted: str,
    size_px: tuple[int, int] | None = None,
    fps: float | None = None,
    exposure_ms: float | None = None,
    calibrated_px: tuple[int, int] | None = None,
) -> Source:
    """Open a video file, a named pipe or a camera. The other arguments apply only to a camera: see `choose_mode`.

    Args:
        wanted: A path, or a camera's number or name.
        size_px: The frame size to ask for.
        fps: The frame rate to ask for.
        exposure_ms: A fixed exposure. It is made automatic again when the camera is closed.
        calibrated_px: The frame size of a calibration that is to be used.

    Raises:
        RtgazeError: There is no such source, or it cannot be opened.
    """
    path = Path(wanted)
    if not wanted.isdigit() and path.is_file():
        return VideoFile(path)
    if not wanted.isdigit() and path.is_fifo():
        return Camera(connect_pipe(path, Event()), partial(connect_pipe, path), str(path.resolve()), restarts=False)
    cameras = devices.list_cameras()
    device = devices.find_camera(wanted, cameras)
    mode, note = choose_mode(device, size_px, fps, exposure_ms, calibrated_px)
    find_again = partial(devices.find_again, device, cameras)

    def connect(found: Device) -> Connection:
        delivered_ms = None if exposure_ms is None else devices.set_exposure(found, exposure_ms)
        return Connection(devices.open_device(found, mode), found.name, mode.fps, delivered_ms)

    def make_automatic() -> None:
        with suppress(RtgazeError):  # it is unplugged, and so has forgotten
            devices.set_exposure(find_again(), None)

    with ExitStack() as cleanup:
        if exposure_ms is not None:
            cleanup.callback(make_automatic)
        camera = Camera(connect(device), lambda _: connect(find_again()), device.identity, restarts=True)
        camera.on_close.push(cleanup.pop_all())
    camera.mode_note = note
    return camera


def choose_mode(
    device: Device,
    size_px: tuple[int, int] | None = None,
    fps: float | None = None,
    exposure_ms: float | None = None,
    calibrated_px: tuple[int, int] | None = None,
) -> tuple[Mode, str]:
    """Choose one of a camera's modes. The arguments are those of `open_source`.

    The size that a calibration needs comes first. Next comes a mode whose delay is stored, unless another size or
    rate is asked for. Otherwise it is the mode nearest to the one asked for, by default 1280x720 at 30 Hz.

    Returns:
        The mode, and a sentence that says why it is not the one asked for, or "" if it is.
    """
    asked, size_px = Mode(size_px or DEFAULT_MODE.size_px, fps or DEFAULT_MODE.fps), calibrated_px or size_px
    measured = [
        mode
        for mode in measured_modes(device, exposure_ms)
        if size_px in (None, mode.size_px) and isclose(fps or mode.fps, mode.fps, rel_tol=SAME_RATE)
    ]
    wanted = devices.nearest_mode(measured, asked) if measured else Mode(size_px or asked.size_px, asked.fps)
    offered = devices.list_modes(device, wanted) or [wanted._replace(codec="")]
    mode = devices.nearest_mode([each for each in offered if each.size_px == calibrated_px] or offered, wanted)
    if mode.size_px == asked.size_px and isclose(mode.fps, asked.fps, rel_tol=SAME_RATE):
        return mode, ""
    if mode.size_px == calibrated_px != asked.size_px:
        reason = "the calibration needs that size"
    elif measured and mode.size_px == wanted.size_px:
        reason = "its delay is stored. To move to another mode, measure that with `rtgaze doctor --flash`"
    else:
        reason = "it is the nearest that the camera offers. `rtgaze doctor` lists its modes"
    return mode, f"The camera runs in {mode} and not {asked}, because {reason}."
