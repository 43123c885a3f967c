from types import SimpleNamespace

import av
import cv2
import numpy as np

from rtgaze.capture.decode import decode


def test_a_jpeg_whose_damage_looks_like_an_unknown_format_is_skipped():
    whole = cv2.imencode(".jpg", np.zeros((48, 64, 3), np.uint8))[1].tobytes()
    damaged = bytearray(whole)
    damaged[whole.index(b"\xff\xc0") + 14] = 108  # a colour's sampling factors
    stream = SimpleNamespace(codec_context=av.CodecContext.create("mjpeg", "r"))
    assert [len(decode(stream, av.Packet(bytes(jpeg)))) for jpeg in (damaged, whole)] == [0, 1]
