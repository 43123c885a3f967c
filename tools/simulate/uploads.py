"""Pieces as an online study's page uploads them, made without a browser."""

import hashlib
import http.client
import json
from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from typing import Any
from urllib.parse import urlsplit

import av
import numpy as np

from tools.simulate import clips

FIRST_S = 21.5  # the first frame's time on the page's clock
PIECE_FRAMES = 15
SCREEN = {"width_px": 1920, "height_px": 1080, "width_cm": 53, "height_cm": 30, "distance_cm": 60}


def key_of(seed: object) -> str:
    return hashlib.sha256(str(seed).encode()).hexdigest()


def upload_of(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:32]


def piece(key: str, number: int, frames: Sequence[tuple[float, bytes, bool]] = (), **fields: Any) -> bytes:
    header = {"rtgaze": 1, "upload": upload_of(key), "piece": number, "participant": "p01", "start": 0, "stop": 1}
    header |= {"codec": "vp9", "width": 640, "height": 480, "frames": [(t, len(data), k) for t, data, k in frames]}
    return b"".join([json.dumps(header | fields).encode(), b"\n", *(data for _, data, _ in frames)])


def encode(images: Sequence[np.ndarray]) -> list[tuple[bytes, bool]]:
    """Each image as VP9, and whether it is a keyframe, as the first of each piece is."""
    encoder: Any = av.CodecContext.create("libvpx-vp9", "w")
    encoder.height, encoder.width = images[0].shape[:2]
    encoder.pix_fmt, encoder.time_base, encoder.bit_rate = "yuv420p", Fraction(1, 30), 4_000_000
    encoder.options = {"deadline": "realtime", "cpu-used": "8", "lag-in-frames": "0"}
    packets = []
    for number, image in enumerate(images):
        frame = av.VideoFrame.from_ndarray(image, format="bgr24")
        frame.pts = number
        if number % PIECE_FRAMES == 0:
            frame.pict_type = av.video.frame.PictureType.I
        packets += encoder.encode(frame)
    return [(bytes(packet), packet.is_keyframe) for packet in packets + encoder.encode(None)]


@cache
def demo_frames() -> list[tuple[bytes, bool]]:
    return encode(clips.demo_images())


def demo_target_records() -> list[dict[str, Any]]:
    return [
        {"type": "target", "time": row["start"], "block": 1 + (row["kind"] == "validation"), **row}
        for row in clips.demo_targets().to_dict("records")
    ]


def pieces(
    key: str, frames: Sequence[tuple[bytes, bool]], records: Sequence[dict[str, Any]] = (), **fields: Any
) -> list[bytes]:
    """A whole upload at 30 Hz. The times of the records count from the first frame."""
    timed = [(FIRST_S + number / 30, *frame) for number, frame in enumerate(frames)]
    log = [record | {name: record[name] + FIRST_S for name in {"time", "stop"} & record.keys()} for record in records]
    log = [record | {"n": n} for n, record in enumerate(sorted(log, key=_logged_s))]
    made, piece_s = [], PIECE_FRAMES / 30
    for number, first in enumerate(range(0, len(frames), PIECE_FRAMES)):
        stop_s, last = FIRST_S + (number + 1) * piece_s, first + PIECE_FRAMES >= len(frames)
        so_far = [record for record in log if _logged_s(record) < stop_s or last]
        states = {record["cause"]: record["on"] for record in so_far if record["type"] == "interruption"}
        own = {
            "start": stop_s - piece_s,
            "stop": stop_s,
            "last": last,
            "screen": SCREEN,
            "interrupted": [cause for cause, on in states.items() if on],
            "log": [record for record in so_far if _logged_s(record) >= stop_s - 3 * piece_s],
        }
        made.append(piece(key, number, timed[first : first + PIECE_FRAMES], **own | fields))
    return made


def _logged_s(record: dict[str, Any]) -> float:
    return record.get("stop", record["time"])


def request(address: str, method: str, path: str, body: Any = None, **headers: str) -> tuple[int, bytes]:
    """The status and the body of the answer. The path is sent as it is, with any dots."""
    connection = http.client.HTTPConnection(urlsplit(address).netloc, timeout=60)
    try:
        connection.request(method, path, body, {name.replace("_", "-"): value for name, value in headers.items()})
        with connection.getresponse() as response:
            return response.status, response.read()
    finally:
        connection.close()


def put(address: str, key: str, number: int, body: bytes, **headers: str) -> int:
    return request(address, "PUT", f"/upload/{upload_of(key)}/{number}", body, x_upload_key=key, **headers)[0]
