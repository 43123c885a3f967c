"""Read single frames of a recording's video, in any order."""

from collections import deque
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import av

from rtgaze.capture.decode import decode, open_video, packets
from rtgaze.recording.video import intact_packets

READ_ON_MS = 250  # a frame this close ahead is reached sooner by decoding on than by seeking
LEAD_MS = 500  # frames that are further before the wanted one are decoded only if others build on them
KEPT_FRAMES = 30  # so that stepping back does not decode from the keyframe each time


class FrameReader:
    """Finds a frame by its `pts_ms` in `frames.csv`, and never by counting. It is not thread-safe.

    Raises:
        RtgazeError: The file is missing, or is no video.
    """

    def __init__(self, path: Path) -> None:
        self._container, self._stream = open_video(path)
        self._stream.codec_context.thread_count, self._stream.codec_context.thread_type = 0, "AUTO"
        self._file = path.open("rb")
        self._ahead: Iterator[tuple[int, av.VideoFrame]] = iter(())
        self._recent: deque[tuple[int, av.VideoFrame]] = deque(maxlen=KEPT_FRAMES)

    def picture(self, pts_ms: int) -> av.VideoFrame | None:
        """Return the frame that has exactly this time, or None if it is lost or damaged."""
        if not self._recent or not self._recent[0][0] <= pts_ms <= self._recent[-1][0] + READ_ON_MS:
            self._recent.clear()
            try:
                self._container.seek(pts_ms, stream=self._stream)
            except av.FFmpegError:  # a video that a kill left empty
                return None
            self._ahead = self._pictures(pts_ms - LEAD_MS)
        while (not self._recent or self._recent[-1][0] < pts_ms) and (timed := next(self._ahead, None)):
            self._recent.append(timed)
        return dict(self._recent).get(pts_ms)

    def close(self) -> None:
        """Close the file."""
        self._ahead = iter(())
        self._container.close()
        self._file.close()

    def _pictures(self, from_ms: int) -> Iterator[tuple[int, av.VideoFrame]]:
        for packet in chain(intact_packets(packets(self._container, self._stream), self._file), [None]):
            early = packet is not None and packet.pts is not None and packet.pts < from_ms
            self._stream.codec_context.skip_frame = "NONREF" if early else "DEFAULT"
            for picture in decode(self._stream, packet):
                if picture.pts is not None and picture.pts >= from_ms:
                    yield picture.pts, picture
