"""Write a recording's video as Matroska, and tell its damaged frames when it is read back."""

import re
import zlib
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from fractions import Fraction
from pathlib import Path
from typing import IO

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import Colorspace, VideoReformatter

from rtgaze.capture.decode import MILLISECOND, same_shape
from rtgaze.capture.joined_video import JoinedVideo
from rtgaze.capture.source import Frame, Source
from rtgaze.capture.video_file import VideoFile

# Each packet goes straight to disk in a cluster of its own, so a killed run still plays.
MATROSKA = {"flush_packets": "1", "cluster_time_limit": "0"}
X264 = {"preset": "ultrafast", "tune": "zerolatency", "crf": "16"}
# How FFmpeg begins a Matroska cluster: its ID, its size, and the CRC-32 of the rest. A size's first bits say how long
# it is. Of several tiny clusters in reach, the last is meant.
SIZE = rb"[\x80-\xff]|[\x40-\x7f].|[\x20-\x3f]..|[\x10-\x1f]..."
CLUSTER = re.compile(rb".*(?P<id>\x1f\x43\xb6\x75)(?P<size>" + SIZE + rb")\xbf\x84(?P<crc>....)", re.DOTALL)
CLUSTER_WITHIN_BYTES = 48  # before its first packet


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


def copy_video(video: JoinedVideo, path: Path) -> Generator[Frame, None, None]:
    """Copy video files into a recording's video at `path`, and yield each frame on the way.

    A codec that cannot be kept is encoded as H.264. Nothing is tracked meanwhile, so this need not be the JPEG of a
    live run, which is several times larger.
    """
    source = video.first
    if video.keepable:
        with closing(VideoWriter(path, source)) as writer:
            yield from video.frames(writer.write_packet)
        return
    width, height = source.stream.codec_context.width, source.stream.codec_context.height
    pixels, reformatter = "yuv444p" if width % 2 or height % 2 else "yuv420p", VideoReformatter()
    black = av.VideoFrame.from_ndarray(np.zeros((height, width, 3), np.uint8), format="bgr24")
    with _create(path) as container:
        stream = container.add_stream("libx264", _rate(source), X264, width=width, height=height, pix_fmt=pixels)
        codec = stream.codec_context
        stream.time_base = codec.time_base = MILLISECOND
        codec.gop_size, codec.thread_count = round(2 * source.info.fps), 1
        for frame in video.frames():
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


def store_packets(packets: Iterable[tuple[int, bytes, bool]], codec: str, size_px: tuple[int, int], path: Path) -> None:
    """Write a recording's video from encoded frames, each as its time in ms, its data and whether it is a keyframe."""
    with _create(path) as container:
        stream = container.add_mux_stream(codec, width=size_px[0], height=size_px[1])
        stream.time_base = MILLISECOND
        for pts_ms, data, is_keyframe in packets:
            packet = av.Packet(data)
            packet.stream, packet.time_base, packet.is_keyframe = stream, MILLISECOND, is_keyframe
            packet.pts = packet.dts = pts_ms
            container.mux_one(packet)


def _create(path: Path) -> OutputContainer:
    return av.open(f"file:{path}", "w", format="matroska", container_options=MATROSKA)


def _rate(source: Source) -> Fraction:
    return Fraction(source.info.fps).limit_denominator(1001)


def intact_packets(packets: Iterable[av.Packet], file: IO[bytes]) -> Iterator[av.Packet]:
    """Yield the packets of a Matroska `file` that are undamaged, and do not depend on a damaged one.

    FFmpeg writes a checksum for each cluster of packets, but never reads it. Nor does a decoder notice most damage,
    however strictly it is set: it returns a wrong picture.
    """
    cluster_end, broken, resumed_pts = 0, False, None
    for packet in packets:
        place = packet.pos or 0
        if place >= cluster_end:
            cluster = _intact_cluster(file, place)
            if cluster is None:
                broken = True
                continue
            broken |= cluster_end not in (0, cluster.start)  # the demuxer has skipped some
            cluster_end = cluster.stop
        if broken and packet.is_keyframe:
            broken, resumed_pts = False, packet.pts
        # A frame that is shown before its keyframe may depend on the keyframe before.
        if not broken and (resumed_pts is None or (packet.pts or 0) >= resumed_pts):
            yield packet


def _intact_cluster(file: IO[bytes], packet_place: int) -> range | None:
    """The bytes of the cluster that holds the packet at this place, or None if its checksum is wrong."""
    before = file.seek(max(packet_place - CLUSTER_WITHIN_BYTES, 0))
    if not (head := CLUSTER.match(file.read(packet_place - before))):
        return None
    size = int.from_bytes(head["size"], "big") % (1 << 7 * len(head["size"]))
    cluster = range(before + head.start("id"), before + head.end("size") + size)
    rest = file.read(max(cluster.stop - file.seek(before + head.end()), 0))
    return cluster if packet_place in cluster and zlib.crc32(rest) == int.from_bytes(head["crc"], "little") else None
