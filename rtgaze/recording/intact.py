"""Tell a recording's files from damaged ones, which would give plausible wrong numbers."""

import re
import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO

import av

CHUNK_BYTES = 1 << 20
# How FFmpeg begins a Matroska cluster: its ID, its size, and the CRC-32 of the rest.
CLUSTER = re.compile(rb"\x1f\x43\xb6\x75(.{1,4}?)\xbf\x84(.{4})", re.DOTALL)
CLUSTER_WITHIN_BYTES = 48  # before its first packet


def checksums(folder: Path, names: Iterable[str]) -> dict[str, int]:
    """The CRC-32 of each file."""
    found = dict.fromkeys(names, 0)
    for name in found:
        with (folder / name).open("rb") as file:
            for chunk in iter(partial(file.read, CHUNK_BYTES), b""):
                found[name] = zlib.crc32(chunk, found[name])
    return found


def intact_packets(packets: Iterable[av.Packet], file: IO[bytes]) -> Iterator[av.Packet]:
    """Those of a Matroska `file` that are as they were written, and lean on none that is not.

    FFmpeg writes the checksums but never reads them, and a decoder paints over damage.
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
        # A frame that is shown before its keyframe may lean on the one before.
        if not broken and (resumed_pts is None or (packet.pts or 0) >= resumed_pts):
            yield packet


def _intact_cluster(file: IO[bytes], packet_place: int) -> range | None:
    before = file.seek(max(packet_place - CLUSTER_WITHIN_BYTES, 0))
    if not (head := CLUSTER.search(file.read(CLUSTER_WITHIN_BYTES))):
        return None
    size = int.from_bytes(head[1], "big") % (1 << 7 * len(head[1]))  # without the bit that gives its own length
    stop = before + head.end(1) + size
    rest = file.read(max(stop - file.seek(before + head.end()), 0))
    return range(before + head.start(), stop) if zlib.crc32(rest) == int.from_bytes(head[2], "little") else None
