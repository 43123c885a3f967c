from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest

from rtgaze.capture.decode import ImageMaker, JpegCoder, decode
from tools.simulate.clips import demo_images


def test_a_jpeg_whose_damage_looks_like_an_unknown_format_is_skipped():
    whole = cv2.imencode(".jpg", np.zeros((48, 64, 3), np.uint8))[1].tobytes()
    damaged = bytearray(whole)
    damaged[whole.index(b"\xff\xc0") + 14] = 108  # a colour's sampling factors
    stream = SimpleNamespace(codec_context=av.CodecContext.create("mjpeg", "r"))
    assert [len(decode(stream, av.Packet(bytes(jpeg)))) for jpeg in (damaged, whole)] == [0, 1]


@pytest.mark.parametrize("pixel_format", ["yuyv422", "uyvy422", "nv12", "bgr24", "yuvj420p"])
def test_a_raw_frame_keeps_its_levels_and_detail_as_a_jpeg_whatever_its_size(pixel_format):
    to_jpeg = JpegCoder()
    for size_px in ((640, 480), (640, 480), (322, 242)):
        raw = av.VideoFrame.from_ndarray(cv2.resize(demo_images()[0], size_px), "bgr24").reformat(format=pixel_format)
        jpeg, stored = to_jpeg(raw)
        change = ImageMaker()(stored).astype(float) - ImageMaker()(raw)
        assert abs(change.mean()) < 2
        assert change.std() < 4
        assert jpeg.size < 0.36 * np.prod(size_px)  # twice a webcam's MJPEG
