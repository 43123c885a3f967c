"""A video file as timestamped frames, played at its own pace or read at full speed."""

import mmap
from collections.abc import Iterator
from heapq import heappop, heappush
from itertools import chain, islice
from pathlib import Path
from threading import Event

import av
import numpy as np
from pylsl import local_clock

from rtgaze.capture.decode import MILLISECOND, JpegCoder, decode, open_video, packets
from rtgaze.capture.source import Frame, OnPacket, SourceInfo
from rtgaze.core.errors import RtgazeError
from rtgaze.vision.mesh import face_logit

KEEPABLE_CODECS = {"mjpeg", "h264", "hevc", "vp8", "vp9", "av1", "mpeg4", "ffv1"}  # Matroska holds them as they are
RATE_FROM_FRAMES = 60
REORDERED = 16  # the most packets that can come ahead of an earlier frame's
RESTART_S = 0.25  # a keyframe that is stamped this much before an earlier frame begins a new part
HEADER_BYTES = 12  # with which every file of one program begins
UPRIGHT_WITHIN_FRAMES = 300
CLEAR_FACE = 1.5  # the detector's logit; a face that is upside down seldom reaches it
CLEAR_LEAD = 3.0  # in the sum of such logits, of one way up over the others


class VideoFile:
    """A `Source` for a video file. Times come from its timestamps, since the declared rate is often wrong.

    A video that shows its face sideways or upside down is turned upright, and timestamps that start again are made to
    go on. `faults` says so.

    Args:
        path: The file.
        paced: Whether each frame waits until it is due, as a camera's would.

    Raises:
        RtgazeError: The file is no video, or has no timestamps.
    """

    def __init__(self, path: Path, paced: bool = True) -> None:
        self._path = path.resolve()
        self.identity = str(self._path)
        self._paced, self._damaged, self._untimed = paced, 0, 0
        self._restarts_s: list[float] = []
        self._appended = False
        self.cut_short: str | None = None  # known once the last frame has been read
        first, times_s = _probe(path)
        self._container, self.stream = open_video(path)
        self._tick_s = float(self.stream.time_base or 0)
        self._first_pts = first.pts or 0
        self._turn_deg = (_upright_deg(path, first.rotation) - first.rotation) % 360
        rotation_deg = first.rotation + self._turn_deg
        width, height = (first.height, first.width) if rotation_deg % 180 else (first.width, first.height)
        span_s = max(times_s) - min(times_s)
        self.info = SourceInfo(
            kind="file",
            name=path.name.encode(errors="replace").decode(),  # JSON cannot hold a name that is not Unicode
            width_px=width,
            height_px=height,
            fps=round((len(times_s) - 1) / span_s, 1) if span_s else 30.0,
            codec=self.stream.codec_context.codec.canonical_name,
            timestamps="file",
            rotation_deg=rotation_deg,
        )
        self.duration_s = self._container.duration / av.time_base if self._container.duration else None
        # AVI stores no presentation times, and with B-frames FFmpeg hands them to the wrong frames.
        self._shuffled = self._container.format.name == "avi" and self.stream.codec_context.has_b_frames
        self.keepable = self.info.codec in KEEPABLE_CODECS and not self._shuffled

    def frames(
        self,
        start_time: float = 0.0,
        stop: Event | None = None,
        on_packet: OnPacket | None = None,
    ) -> Iterator[Frame]:
        """Yield frames as `Source.frames` says. The first is stamped `start_time`.

        A frame is `blank` if it is damaged, or follows a damaged one before the next keyframe.
        """
        stop, to_jpeg = stop or Event(), JpegCoder()
        number, last_ms, origin, last_s, damaged = 0, -1, None, 0.0, False
        unclaimed_pts, last_place = list[int](), 0
        for packet in chain(_joined(packets(self._container, self.stream), self._restarts_s), [None]):
            if packet is not None and packet.dts is not None and self._stopped(stop, start_time, packet.dts):
                return
            pictures = decode(self.stream, packet)
            if packet is not None and packet.pts is not None:
                last_place = packet.pos or last_place
                if self._shuffled:
                    heappush(unclaimed_pts, packet.pts)
                # Frames that an edit list hides come before the first one shown, and Matroska has no negative times.
                origin = min(packet.pts, self._first_pts) if origin is None else origin
                packet.pts = self._to_ms(packet.pts - origin)
                packet.dts = None if packet.dts is None else self._to_ms(packet.dts - origin)
                packet.duration, packet.time_base = self._to_ms(packet.duration or 0), MILLISECOND
                if on_packet and self.keepable:
                    on_packet(packet)
            for picture in pictures:
                pts = heappop(unclaimed_pts) if unclaimed_pts else picture.pts
                if pts is None or (pts_ms := self._to_ms(pts - (origin or 0))) <= last_ms:
                    self._untimed += 1
                    continue
                if self._stopped(stop, start_time, pts):
                    return
                last_s = (pts - self._first_pts) * self._tick_s
                damaged = picture.is_corrupt or (damaged and not picture.key_frame)
                self._damaged += damaged
                if on_packet and not self.keepable:
                    jpeg, picture = to_jpeg(picture)
                    on_packet(JpegCoder.timed(jpeg, pts_ms))
                yield Frame(number, start_time + last_s, pts_ms, picture, damaged)
                number, last_ms = number + 1, pts_ms
        self.cut_short, self._appended = self._shortfall(last_s), self._begins_again(last_place)

    @property
    def faults(self) -> list[str]:
        """What was wrong with the frames that have been read."""
        restarts = ", ".join(f"{time_s:.1f}" for time_s in self._restarts_s[:5]) + ", ..." * (len(self._restarts_s) > 5)
        faults = (
            self._turn_deg and f"The face was not upright, so the video is turned {self._turn_deg}° anticlockwise.",
            restarts
            and f"The video's timestamps start again at {restarts} s. Its parts are joined without a pause, so any "
            "time that passed between them is missing, and later markers and targets may not fit.",
            self._appended
            and "More video is appended to the file, and cannot be read. Join the parts with a video editor instead.",
            self._untimed and f"{self._untimed} frames are not stamped later than the one before, and are left out.",
            self._damaged and f"{self._damaged} frames are damaged, and have no gaze.",
            self.cut_short,
        )
        return [fault for fault in faults if fault]

    def _begins_again(self, place: int) -> bool:
        """Whether the file's own header comes again after this byte. FFmpeg stops there without a word."""
        if not place or not {"matroska", "mp4"} & set(self._container.format.name.split(",")):
            return False
        with self._path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return data.find(data[:HEADER_BYTES], place) >= 0

    def _shortfall(self, last_s: float) -> str | None:
        """A sentence for the user, if the last frame came well before the end that the header gives."""
        if "mp4" in self._container.format.name:  # the picture's own, as the sound may go on for longer
            whole_s = (self.stream.duration or 0) * self._tick_s
        else:  # Matroska counts from 0, and not from the first frame
            whole_s = (self.duration_s or 0) - self._first_pts * self._tick_s
        return f"The video is cut short, at {last_s:.1f} of its {whole_s:.1f} s." if whole_s > last_s + 1 else None

    def close(self) -> None:
        """Close the file."""
        self._container.close()

    def _to_ms(self, ticks: int) -> int:
        return round(ticks * self._tick_s * 1000)

    def _stopped(self, stop: Event, start_time: float, ticks: int) -> bool:
        """Waits until `ticks` is due."""
        due = start_time + (ticks - self._first_pts) * self._tick_s
        return stop.wait(max(due - local_clock(), 0)) if self._paced else stop.is_set()


def _joined(parts: Iterator[av.Packet], restarts_s: list[float]) -> Iterator[av.Packet]:
    """Yield the packets with timestamps that go on where the file's start again, and add each such time to the list."""
    shift, first, latest = 0, None, list[int]()
    for packet in parts:
        if packet.pts is not None:
            first = packet.pts if first is None else first
            if packet.is_keyframe and latest and (latest[-1] - packet.pts - shift) * packet.time_base > RESTART_S:
                due = latest[-1] + max(round((latest[-1] - latest[0]) / max(len(latest) - 1, 1)), 1)
                shift = due - packet.pts
                restarts_s.append(float((due - first) * packet.time_base))
            packet.pts += shift
            packet.dts = None if packet.dts is None else packet.dts + shift
            latest = sorted([*latest, packet.pts])[-RATE_FROM_FRAMES:]
        yield packet


def _upright_deg(path: Path, stated_deg: int) -> int:
    """The anticlockwise turn at which the first frames clearly show a face best, or else the one that the file states.

    The face mesh also settles on a face that is upside down, and would read plausible gaze from it.
    """
    container, stream = open_video(path)
    totals = np.zeros(4)
    with container:
        pictures = (
            picture for packet in chain(packets(container, stream), [None]) for picture in decode(stream, packet)
        )
        for picture in islice(pictures, 0, UPRIGHT_WITHIN_FRAMES, 5):
            image = picture.to_ndarray(format="bgr24")
            logits = [face_logit(np.ascontiguousarray(np.rot90(image, turns))) for turns in range(4)]
            totals += logits if max(logits) > CLEAR_FACE else 0
            if totals.max() - np.sort(totals)[-2] > CLEAR_LEAD:
                return 90 * int(totals.argmax())
    return stated_deg


def _probe(path: Path) -> tuple[av.VideoFrame, list[float]]:
    """The first frame, and the times of the first few packets."""
    container, stream = open_video(path)
    pictures: list[av.VideoFrame] = []
    times_s: list[float] = []
    with container:
        for packet in _joined(packets(container, stream), []):
            if packet.pts is None or av.format.Flags.no_timestamps in av.format.Flags(container.format.flags):
                raise RtgazeError(f"{path} has no timestamps. Put the video in an MP4 or Matroska file.")
            times_s.append(float(packet.pts * packet.time_base))
            pictures = pictures or decode(stream, packet)
            if pictures and len(times_s) >= RATE_FROM_FRAMES + REORDERED:
                break
        pictures = pictures or decode(stream, None)
    if not pictures:
        raise RtgazeError(
            f"No frame of {path} can be decoded. Give a playable video, with frames of at most 4096x4096."
        )
    return pictures[0], sorted(times_s)[:RATE_FROM_FRAMES]
