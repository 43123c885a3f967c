"""Write the recorded video: packets as they came, or frames encoded where there are none to keep."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import Colorspace, VideoReformatter

from rtgaze.capture.decode import MILLISECOND, same_shape
from rtgaze.capture.source import Frame, Source

# Each packet goes straight to disk in a cluster of its own, so a killed run still plays.
MATROSKA = {"flush_packets": "1", "cluster_time_limit": "0"}
X264 = {"preset": "ultrafast", "tune": "zerolatency", "crf": "16"}


class VideoWriter:
    def __init__(self, path: Path, source: Source) -> None:
        self._container = av.open(f"file:{path}", "w", format="matroska", container_options=MATROSKA)
        self._encodes = not source.keepable
        self._reformatter = VideoReformatter()
        if self._encodes:
            rate = Fraction(source.info.fps).limit_denominator(1001)
            self._stream = self._container.add_stream("libx264", rate=rate, options=X264)
            width, height = source.stream.codec_context.width, source.stream.codec_context.height
            self._stream.codec_context.width, self._stream.codec_context.height = width, height
            self._stream.codec_context.pix_fmt = "yuv444p" if width % 2 or height % 2 else "yuv420p"
            self._stream.codec_context.time_base = MILLISECOND
            self._stream.codec_context.gop_size = round(2 * source.info.fps)
            self._stream.codec_context.thread_count = 1
        else:
            self._stream = self._container.add_stream_from_template(source.stream, opaque=True)
        self._stream.time_base = MILLISECOND
        self._container.start_encoding()

    def write_packet(self, packet: av.Packet) -> None:
        # Matroska stores presentation times alone, but the muxer insists on orderly decoding times,
        # which not every source has.
        packet.dts = 0
        packet.stream = self._stream
        self._container.mux_one(packet)

    def write_frame(self, frame: Frame) -> None:
        stream = self._stream
        picture = frame.picture
        if not same_shape(
            (picture.width, picture.height), (stream.codec_context.width, stream.codec_context.height)
        ):  # as `ImageMaker` has it
            picture = av.VideoFrame.from_ndarray(
                np.zeros((stream.codec_context.height, stream.codec_context.width, 3), np.uint8), format="bgr24"
            )
        picture = self._reformatter.reformat(
            picture,
            stream.codec_context.width,
            stream.codec_context.height,
            stream.codec_context.pix_fmt,
            dst_colorspace=Colorspace.ITU601,
            dst_color_range="MPEG",
            threads=1,
        )
        picture.pts, picture.time_base = frame.pts_ms, MILLISECOND
        picture.pict_type = av.video.frame.PictureType.NONE  # or each raw frame would force a keyframe
        self._container.mux(stream.encode(picture))

    def close(self) -> None:
        with self._container:
            if self._encodes:
                self._container.mux(self._stream.encode(None))
