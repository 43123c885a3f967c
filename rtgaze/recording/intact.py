"""Tell a recording's files from damaged ones, which would give plausible wrong numbers."""

import re
import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO

import av

CHUNK_BYTES = 1 << 20
# How FFmpeg begins a Matroska cluster: its ID, its size, and the CRC-32 of the rest. A size's first bits say how long
# it is. Of several tiny clusters in reach, the last is meant.
SIZE = rb"[\x80-\xff]|[\x40-\x7f].|[\x20-\x3f]..|[\x10-\x1f]..."
CLUSTER = re.compile(rb".*(?P<id>\x1f\x43\xb6\x75)(?P<size>" + SIZE + rb")\xbf\x84(?P<crc>....)", re.DOTALL)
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
    if not (head := CLUSTER.match(file.read(packet_place - before))):
        return None
    size = int.from_bytes(head["size"], "big") % (1 << 7 * len(head["size"]))
    cluster = range(before + head.start("id"), before + head.end("size") + size)
    rest = file.read(max(cluster.stop - file.seek(before + head.end()), 0))
    return cluster if packet_place in cluster and zlib.crc32(rest) == int.from_bytes(head["crc"], "little") else None
