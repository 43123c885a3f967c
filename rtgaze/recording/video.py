"""Write a recording's video, as Matroska."""

from collections.abc import Iterator
from contextlib import closing
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import Colorspace, VideoReformatter

from rtgaze.capture.decode import MILLISECOND, same_shape
from rtgaze.capture.source import Frame, Source
from rtgaze.capture.video_file import VideoFile

# Each packet goes straight to disk in a cluster of its own, so a killed run still plays.
MATROSKA = {"flush_packets": "1", "cluster_time_limit": "0"}
X264 = {"preset": "ultrafast", "tune": "zerolatency", "crf": "16"}


class VideoWriter:
    """Stores the packets that `source.frames` hands over, unchanged."""

    def __init__(self, path: Path, source: Source) -> None:
        self._container, info = _create(path), source.info
        self._stream: av.stream.Stream
        if isinstance(source, VideoFile) and source.keepable:
            self._stream = self._container.add_stream_from_template(source.stream, opaque=True)
        else:
            width, height = (info.width_px, info.height_px)[:: -1 if info.rotation_deg % 180 else 1]
            self._stream = self._container.add_mux_stream("mjpeg", _rate(source), width=width, height=height)
        self._stream.time_base = MILLISECOND
        self._container.start_encoding()

    def write_packet(self, packet: av.Packet) -> None:
        """Append a packet that is timed in ms."""
        # Matroska stores presentation times alone, but the muxer insists on orderly decoding times,
        # which not every source has.
        packet.dts = 0
        packet.stream = self._stream
        self._container.mux_one(packet)

    def close(self) -> None:
        """Finish the file."""
        self._container.close()


def copy_video(source: VideoFile, path: Path) -> Iterator[Frame]:
    """Copy a video file into a recording's video at `path`, and yield each frame on the way.

    A codec that cannot be kept is encoded as H.264. Nothing is tracked meanwhile, so this need not be the JPEG of a
    live run, which is several times larger.
    """
    if source.keepable:
        with closing(VideoWriter(path, source)) as video:
            yield from source.frames(on_packet=video.write_packet)
        return
    width, height = source.stream.codec_context.width, source.stream.codec_context.height
    pixels, reformatter = "yuv444p" if width % 2 or height % 2 else "yuv420p", VideoReformatter()
    black = av.VideoFrame.from_ndarray(np.zeros((height, width, 3), np.uint8), format="bgr24")
    with _create(path) as container:
        stream = container.add_stream("libx264", _rate(source), X264, width=width, height=height, pix_fmt=pixels)
        codec = stream.codec_context
        stream.time_base = codec.time_base = MILLISECOND
        codec.gop_size, codec.thread_count = round(2 * source.info.fps), 1
        for frame in source.frames():
            yield frame
            fits = same_shape((frame.picture.width, frame.picture.height), (width, height))  # as in `ImageMaker`
            picture = reformatter.reformat(
                frame.picture if fits else black,
                width,
                height,
                pixels,
                dst_colorspace=Colorspace.ITU601,
                dst_color_range="MPEG",
                threads=1,
            )
            picture.pts, picture.time_base = frame.pts_ms, MILLISECOND
            picture.pict_type = av.video.frame.PictureType.NONE  # or each raw frame would force a keyframe
            container.mux(stream.encode(picture))
        container.mux(stream.encode(None))


def _create(path: Path) -> OutputContainer:
    return av.open(f"file:{path}", "w", format="matroska", container_options=MATROSKA)


def _rate(source: Source) -> Fraction:
    return Fraction(source.info.fps).limit_denominator(1001)
