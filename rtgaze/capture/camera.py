"""A camera as timestamped frames. While it delivers none, black ones stand in, so that every stage sees the gap."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from math import inf
from pathlib import Path
from threading import Event

import av
import cv2
import numpy as np
from pylsl import local_clock

from rtgaze.capture.bursts import Bursts
from rtgaze.capture.connection import Arrival, Connection
from rtgaze.capture.decode import MILLISECOND, decode
from rtgaze.capture.devices import Device, find_again, find_camera, list_cameras, open_device
from rtgaze.capture.exposure import set_exposure
from rtgaze.capture.feed import Connect, Feed
from rtgaze.capture.health import Cause, GapEnd, GapStart, RateWatch, Repeats, Report, Sleep
from rtgaze.capture.pipe import connect_pipe
from rtgaze.capture.source import Frame
from rtgaze.capture.stamps import uncounted_sleep_s
from rtgaze.core.errors import RtgazeError

GAP_S = 0.5
START_S = 3.0  # a camera may pause after its first frame, to find its exposure
STUCK_S = 5.0


class Camera:
    """Until `report_to` names someone to tell, there are no blank frames, and a long gap is an error.

    Only a camera that `restarts` is opened again when it is stuck, as well as when it is lost.
    """

    def __init__(self, first: Connection, connect: Connect, identity: str, restarts: bool) -> None:
        self.identity, self.info, self._restarts = identity, first.info, restarts
        self.keepable = self.info.codec == "mjpeg"
        self._on_report: Callable[[Report], None] | None = None
        self.on_close = ExitStack()
        # A copy, as a recording may begin while the camera is away.
        self.stream = av.open("-", "w", "null").add_stream_from_template(first.stream, opaque=True)
        self._feed, self._repeats, self._rate = Feed(first, connect), Repeats(), RateWatch(first.info.fps)
        self._period_s = 1 / self.info.fps
        self._gap_s = max(GAP_S, 4 * self._period_s)
        self._cause: Cause = "silent"  # why no frame has come since the last
        self._awake = -inf  # frames count from this time on
        self._slept_s = uncounted_sleep_s()

    def report_to(self, listener: Callable[[Report], None]) -> None:
        self._on_report = listener

    def frames(self, start_time: float, stop: Event, on_packet: Callable[[av.Packet], None]) -> Iterator[Frame]:
        pts_ms = -1
        for number, (time, packet, picture, blank) in enumerate(self._pictures(stop)):
            pts_ms = max(round((time - start_time) * 1000), pts_ms + 1)
            packet.pts = packet.dts = pts_ms
            packet.duration, packet.time_base, packet.is_keyframe = 0, MILLISECOND, True
            on_packet(packet)
            yield Frame(number, time, pts_ms, picture, blank)

    def close(self) -> None:
        self._feed.close()
        self.on_close.close()

    def _pictures(self, stop: Event) -> Iterator[tuple[float, av.Packet, av.VideoFrame, bool]]:
        """Each with its time and packet, and whether it is blank."""
        black = _black_maker(self.info.width_px, self.info.height_px)
        gap: GapStart | None = None
        sent = -inf  # the time of the last frame, blank or not
        seen = local_clock()  # and of the camera's last
        now = heard = tried = blank_due = seen  # `heard` is when that one came, and `tried` the last try to get one
        self._awake = now  # what a driver has kept since the opening would come in a rush, and late
        by_arrival = self.info.timestamps == "arrival"
        read = Bursts(self._feed.next, self._period_s).next if by_arrival else self._feed.next
        self._feed.start()
        while not stop.is_set():
            arrival = read(blank_due - local_clock() if gap and now - heard > self._gap_s else self._period_s)
            before, now = now, local_clock()
            usable = self._usable(arrival, now) if arrival else None
            if self._woke(now) or now - before > self._gap_s:
                usable, heard, tried, self._cause = None, -inf, now, "paused"
            if usable:
                heard, tried, self._cause = now, now, "silent"
                if (time := usable[0]) > sent:  # a driver's stamp can lie before the last blank's
                    if gap:
                        self._report(GapEnd(time, time - gap.time))
                    gap, sent, seen = None, time, time
                    yield *usable, False
            elif now - heard > (self._gap_s if sent > -inf or self._feed.away else START_S):
                if gap is None:
                    gap, blank_due = GapStart(seen, "unplugged" if self._feed.away else self._cause), now
                    self._report(gap)
                    self._rate.skip_gap()
                if now >= blank_due:
                    blank_due = max(blank_due, now - self._period_s / 2) + self._period_s
                    if self._on_report and now > sent:
                        yield (sent := now), *black(), True
                if now - tried > STUCK_S:
                    tried = now
                    self._unstick()

    def _usable(self, arrival: Arrival, now: float) -> tuple[float, av.Packet, av.VideoFrame] | None:
        time, packet, stream = arrival
        timely = time is not None and time >= max(now - 2 * self._gap_s, self._awake)
        # Where frames build on each other, those that are left out must be decoded too.
        pictures = decode(stream, packet) if timely or not self.keepable else []
        if time is None and self.info.timestamps == "driver":
            self._cause = "untimed"
        if time is None or not timely or not pictures:
            return None
        repeats = self._repeats.count(packet, pictures[0])
        if repeats > 1:
            self._cause = "frozen"
        if repeats:  # a driver's filler measures nothing, and would pass for a perfectly steady eye
            return None
        if change := self._rate.see(time):
            self._report(change)
        return time, packet, pictures[0]

    def _woke(self, now: float) -> bool:
        """From a sleep that LSL's clock hides. A gap is then made, so that no filter or event carries across it."""
        slept_s = uncounted_sleep_s() - self._slept_s
        if slept_s > GAP_S:
            self._slept_s, self._awake = self._slept_s + slept_s, now + 2 * GAP_S
            self._report(Sleep(now, slept_s))
        return slept_s > GAP_S

    def _unstick(self) -> None:
        if self._on_report is None:
            raise RtgazeError(f"The camera ({self.info.name}) sent no new frame for {STUCK_S:g} s. Check its cable.")
        if self._restarts:
            self._feed.restart()

    def _report(self, report: Report) -> None:
        if self._on_report:
            self._on_report(report)


def _black_maker(width_px: int, height_px: int) -> Callable[[], tuple[av.Packet, av.VideoFrame]]:
    jpeg = cv2.imencode(".jpg", np.zeros((height_px, width_px, 3), np.uint8))[1].tobytes()
    decoder = av.CodecContext.create("mjpeg", "r")

    def black() -> tuple[av.Packet, av.VideoFrame]:
        packet = av.Packet(len(jpeg))
        packet.update(jpeg)
        return packet, decoder.decode(packet)[0]

    return black


def open_camera(wanted: str, size_px: tuple[int, int], fps: float, exposure_ms: float | None = None) -> Camera:
    device, cameras = find_camera(wanted), list_cameras()

    def connect(found: Device) -> Connection:
        delivered_ms = None if exposure_ms is None else set_exposure(found, exposure_ms)
        container, known_fps = open_device(found, size_px, fps)
        return Connection(container, found.name, known_fps, delivered_ms)

    def make_automatic() -> None:
        with suppress(RtgazeError):  # it is unplugged, and so has forgotten
            set_exposure(find_again(device, cameras), None)

    with ExitStack() as cleanup:
        if exposure_ms is not None:
            cleanup.callback(make_automatic)
        camera = Camera(connect(device), lambda _: connect(find_again(device, cameras)), device.address, restarts=True)
        camera.on_close.push(cleanup.pop_all())
    return camera


def open_pipe(path: Path) -> Camera:
    """A named pipe that another program fills with video stands in for a camera."""
    connect = partial(connect_pipe, path)
    return Camera(connect(Event()), connect, str(path.resolve()), restarts=False)
