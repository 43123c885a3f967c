"""Turn packets into pictures and images.

Live work and reprocessing share this one decoder, because two decoders differ enough to move the gaze.
"""

from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import Colorspace, VideoReformatter

from rtgaze.capture.source import SourceInfo
from rtgaze.core.errors import RtgazeError

MILLISECOND = Fraction(1, 1000)
BLACK = av.VideoFrame.from_ndarray(np.zeros((2, 2, 3), np.uint8), format="bgr24")  # what a blank frame shows
# One fine quantiser for every frame. To fit the Huffman tables to each would add latency.
JPEG = {"qmin": "2", "qmax": "2", "huffman": "default"}
MAX_PIXELS = 4096 * 4096  # of a frame
LIMIT = {"max_pixels": str(MAX_PIXELS)}  # a small file can hold frames that fill the memory
# Before version 19, PyAV must be told to accept a file whose tags are not UTF-8.
ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}


def open_video(path: Path) -> tuple[InputContainer, av.VideoStream]:
    """Open a video file, and return it with its first video stream. Raises `RtgazeError` if it has none."""
    remedy = "Give a video file that an ordinary player can show."
    if not path.is_file():
        raise RtgazeError(f"There is no file {path}. {remedy}")
    try:
        # The whitelist keeps a playlist from sending FFmpeg to the network.
        options = {"protocol_whitelist": "file", "fflags": "+genpts"}
        container = av.open(f"file:{path}", options=LIMIT, container_options=options, **ANY_TAGS)
    except av.FFmpegError as error:
        raise RtgazeError(f"{path} cannot be read as a video ({error.strerror}). {remedy}") from error
    if not container.streams.video or container.streams.video[0].codec_context is None:
        container.close()
        raise RtgazeError(f"{path} holds no video that can be decoded. {remedy}")
    stream = container.streams.video[0]
    stream.codec_context.options = dict(LIMIT)
    stream.codec_context.thread_count = 1  # more threads hold frames back
    return container, stream


def decode(stream: av.VideoStream, packet: av.Packet | None) -> list[av.VideoFrame]:
    """Return the pictures that a packet completes, and none if it is damaged. A packet of None flushes the decoder."""
    try:
        return stream.codec_context.decode(packet)
    except MemoryError:
        raise
    except av.FFmpegError:  # damage can also look like a frame of over `MAX_PIXELS`, or like an unknown format
        return []


def skip(stream: av.VideoStream, packet: av.Packet) -> None:
    """Leave a packet out. If later frames may build on it, it is decoded all the same."""
    if stream.codec_context.name not in ("mjpeg", "rawvideo"):
        decode(stream, packet)


def copy_packet(packet: av.Packet) -> av.Packet:
    """Return a new packet that has a copy of the data, and no times."""
    copy = av.Packet(packet.size)
    copy.update(packet)  # type: ignore[arg-type]
    return copy


def packets(container: InputContainer, stream: av.VideoStream) -> Iterator[av.Packet]:
    """Yield every packet that holds data. A file that was cut short ends where its data does."""
    try:
        yield from (packet for packet in container.demux(stream) if packet.size)
    except (av.InvalidDataError, av.EOFError):
        return


class JpegCoder:
    """Compresses pictures that cannot be recorded as they came, such as a camera's raw frames."""

    def __init__(self) -> None:
        self._reformatter, self._decoder = VideoReformatter(), av.CodecContext.create("mjpeg", "r")
        self._decoder.thread_count = 1
        self._encoder = lru_cache(maxsize=1)(self._make_encoder)

    def __call__(self, picture: av.VideoFrame) -> tuple[av.Packet, av.VideoFrame]:
        """Return a JPEG of the picture, and what that JPEG decodes to."""
        # A webcam's raw frames and its MJPEG both have colour in every row, so none is given up.
        planar = self._reformatter.reformat(
            picture, format="yuvj422p", dst_colorspace=Colorspace.ITU601, dst_color_range="JPEG", threads=1
        )
        planar.pts, planar.time_base = None, MILLISECOND  # the encoder then counts the frames itself
        (jpeg,) = self._encoder(planar.width, planar.height).encode(planar)
        return jpeg, self._decoder.decode(jpeg)[0]

    @staticmethod
    def _make_encoder(width_px: int, height_px: int) -> av.VideoCodecContext:
        encoder = av.CodecContext.create("mjpeg", "w")
        encoder.width, encoder.height, encoder.pix_fmt = width_px, height_px, "yuvj422p"
        encoder.time_base, encoder.thread_count, encoder.options = MILLISECOND, 1, dict(JPEG)
        return encoder

    @staticmethod
    def timed(jpeg: av.Packet, pts_ms: int) -> av.Packet:
        """Give a JPEG's packet its place in the recorded video, and return it."""
        jpeg.pts = jpeg.dts = pts_ms
        jpeg.duration, jpeg.time_base, jpeg.is_keyframe = 0, MILLISECOND, True
        return jpeg


class ImageMaker:
    """Turns decoded pictures into upright, unmirrored BGR images. It keeps FFmpeg's converter, which is slow to make.

    A frame of another size than the source's is scaled to it. One of another shape comes out black: it shows
    another part of the room, for which no calibration holds.
    """

    def __init__(self, info: SourceInfo | None = None) -> None:
        self._info, self._quarter_turns = info, round(info.rotation_deg / 90) if info else 0
        self._reformatter = VideoReformatter()

    def __call__(self, picture: av.VideoFrame) -> np.ndarray:
        info, size_px = self._info, (picture.width, picture.height)
        width, height = (info.width_px, info.height_px)[:: -1 if self._quarter_turns % 2 else 1] if info else size_px
        image: np.ndarray = self._reformatter.reformat(picture, width, height, "bgr24", threads=1).to_ndarray()
        if not same_shape(size_px, (width, height)):
            image = np.zeros_like(image)
        image = np.ascontiguousarray(np.rot90(image, self._quarter_turns) if self._quarter_turns else image)
        return cv2.flip(image, 1) if info and info.mirrored else image


def same_shape(size_px: tuple[int, ...], other_px: tuple[int, ...]) -> bool:
    """Return whether two sizes have the same ratio of width to height, to within 2%."""
    return abs(size_px[0] * other_px[1] / (size_px[1] * other_px[0]) - 1) < 0.02
