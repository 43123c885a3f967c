"""Several video files of one camera, read as one video with gaps between them."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

import av

from rtgaze.capture.decode import open_video
from rtgaze.capture.source import Frame, OnPacket
from rtgaze.capture.video_file import VideoFile
from rtgaze.core.errors import RtgazeError

# Where the true pause is unknown. It resets every filter, yet a calibration with a clip for each dot stays one block.
PAUSE_S = 1.0


class Clip(NamedTuple):
    """A video file, and the time of its first frame. Without a time, it follows `PAUSE_S` after the clip before."""

    path: Path
    start_s: float | None = None


class JoinedVideo:
    """Reads clips one after another, on one clock. Of several clips, one that cannot be decoded is left out.

    Args:
        clips: The clips in order of time, none of which starts before 0.

    Attributes:
        first: The first clip that can be decoded. It stays open until `close`.
        keepable: Whether the clips' own packets can be stored as one stream.
        spans_s: The times of the first and last frame of each clip that has been read, by its place in `clips`.
        faults: What was wrong with the clips that have been read.
        cut_short: A sentence if there is only one clip, and it ends before its header says.

    Raises:
        RtgazeError: If no clip can be decoded.
    """

    def __init__(self, clips: Sequence[Clip]) -> None:
        self.spans_s: dict[int, tuple[float, float]] = {}
        self.faults: list[str] = []
        self.cut_short: str | None = None
        self._clips, self._errors = clips, list[RtgazeError]()
        self._opened = self._open_each()
        if (opened := next(self._opened, None)) is None:
            raise self._errors[0]
        self._index, self.first = opened
        self.keepable = self.first.keepable and len({_coding(clip.path) for clip in clips} - {None}) == 1

    def frames(self, on_packet: OnPacket | None = None) -> Iterator[Frame]:
        """Yield the frames of all clips. If they are `keepable`, `on_packet` is given each packet, timed in ms.

        Raises:
            RtgazeError: If a clip starts before the one before has ended.
        """
        number, last_s, last_ms = 0, -PAUSE_S, -1
        opened: tuple[int, VideoFile] | None = self._index, self.first
        while opened:
            index, video = opened
            path, start_s = self._clips[index]
            start_s = last_s + PAUSE_S if start_s is None else start_s
            if (shift_ms := round(1000 * start_s)) <= last_ms:
                video.close()
                raise RtgazeError(f"{path} starts {last_s - start_s:.2f} s before the clip before it ends. Check both.")
            turned = (video.info.rotation_deg - self.first.info.rotation_deg) % 360 != 0
            try:
                for frame in video.frames(start_s, on_packet=on_packet and partial(_shifted, on_packet, shift_ms)):
                    last_s, last_ms = frame.time, frame.pts_ms + shift_ms
                    yield frame._replace(number=number, pts_ms=last_ms, blank=frame.blank or turned)
                    number += 1
            finally:
                if video is not self.first:
                    video.close()
            self.spans_s[index] = start_s, last_s
            if len(self._clips) == 1:
                self.faults, self.cut_short = [f for f in video.faults if f != video.cut_short], video.cut_short
            else:
                faults = ["It is turned otherwise than the first clip, and has no gaze."] if turned else video.faults
                self.faults += [f"{path.name}: {fault}" for fault in faults]
            opened = next(self._opened, None)

    def close(self) -> None:
        """Close the first clip."""
        self.first.close()

    def _open_each(self) -> Iterator[tuple[int, VideoFile]]:
        for index, clip in enumerate(self._clips):
            try:
                yield index, VideoFile(clip.path, paced=False)
            except RtgazeError as error:
                self._errors.append(error)
                self.faults.append(f"{clip.path.name} cannot be decoded, and is left out.")


def _coding(path: Path) -> tuple[str, bytes | None, bool] | None:
    """What two files must share for one decoder to read the packets of both."""
    try:
        container, stream = open_video(path)
    except RtgazeError:
        return None
    with closing(container):
        return stream.codec_context.name, stream.codec_context.extradata, container.format.name == "avi"


def _shifted(on_packet: OnPacket, shift_ms: int, packet: av.Packet) -> None:
    packet.pts = (packet.pts or 0) + shift_ms
    on_packet(packet)
