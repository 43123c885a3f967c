from functools import cache

import av
import numpy as np
import pytest

import rtgaze
from rtgaze.core.observation import Picture
from rtgaze.vision.follow import FaceFollower
from rtgaze.vision.repeats import RepeatFinder
from tools.simulate.clips import demo_images, write_video

CODECS = {
    "fine H.264": {"g": "40"},
    "coarse H.264": {"crf": "26", "preset": "veryfast", "threads": "1", "g": "40"},
    "VP8": {"codec": "libvpx", "b": "500k", "deadline": "realtime", "cpu-used": "8", "threads": "1", "g": "40"},
    "MJPEG": {"codec": "mjpeg", "pix_fmt": "yuvj420p"},
}


@cache
def heads():
    return [np.ascontiguousarray(image[60:444, 180:500]) for image in demo_images(1, 90)]


@pytest.fixture
def judge(tmp_path):
    region = FaceFollower().follow(heads()[0], 0).region

    def run(images, **codec):
        if codec:
            with av.open(str(write_video(tmp_path / "v.mkv", images, **codec))) as container:
                images = [frame.to_ndarray(format="bgr24") for frame in container.decode(video=0)]
        finder = RepeatFinder()
        return np.array([finder.see(image, region, number / 30) for number, image in enumerate(images)])

    return run


@pytest.mark.parametrize("codec", CODECS.values(), ids=CODECS)
def test_a_frozen_picture_is_found_after_encoding_and_ends_when_it_moves(judge, codec):
    pictures = judge([*heads()[:36], *[heads()[35]] * 54, *heads()[60:]], **codec)
    assert Picture.FROZEN not in pictures[:36]
    assert Picture.NEW not in pictures[43:88]
    assert (pictures[56:88] == Picture.FROZEN).all()
    assert (pictures[94:] == Picture.NEW).mean() > 0.9


@pytest.mark.parametrize("copies", [2, 3])
@pytest.mark.parametrize("codec", ["fine H.264", "VP8", "MJPEG"])
def test_the_padding_of_a_slow_video_is_found(judge, codec, copies):
    pictures = judge([heads()[number // copies * copies] for number in range(90)], **CODECS[codec])[42:]
    assert Picture.FROZEN not in pictures
    assert (pictures == Picture.NEW).mean() == pytest.approx(1 / copies, abs=0.08)


@pytest.mark.parametrize("codec", CODECS.values(), ids=CODECS)
def test_a_video_without_repeats_has_next_to_none(judge, codec):
    pictures = judge(heads(), **codec)
    assert Picture.FROZEN not in pictures
    assert (pictures == Picture.NEW).mean() > 0.93


@pytest.mark.parametrize("moves_first", [False, True])
@pytest.mark.parametrize("noise", [0.3, 1, 3])
def test_someone_who_sits_perfectly_still_before_a_quiet_camera_is_not_frozen(judge, noise, moves_first):
    grain = np.random.default_rng(0).normal(0, noise, (7, *heads()[0].shape[:2], 1))
    still = [(heads()[30] + each).round().clip(0, 255).astype(np.uint8) for each in grain] * 16
    pictures = judge(heads()[:30] * moves_first + still)
    assert Picture.FROZEN not in pictures
    assert (pictures[-90:] == Picture.NEW).all()


def test_a_video_of_one_picture_is_frozen_but_the_estimator_takes_a_still_many_times(judge):
    assert judge([heads()[0]] * 100)[-1] == Picture.FROZEN
    estimator = rtgaze.Estimator()
    assert {estimator.observe(heads()[0], number / 2).picture for number in range(10)} == {Picture.NEW}


def test_a_real_person_at_rest_is_no_repeat_whatever_the_clock_reads(data):
    with av.open(str(data / "gaze-video" / "corners.mkv")) as container:
        frames = [(frame.time, frame.to_ndarray(format="bgr24")) for frame in container.decode(video=0)]
    follower = FaceFollower(stills=True)
    regions = [follower.follow(image, time_s).region for time_s, image in frames]
    for start_s in (0, 123.456, 17816.83, 1e6 + 0.7):
        finder = RepeatFinder()
        found = {finder.see(image, region, start_s + s) for (s, image), region in zip(frames, regions, strict=True)}
        assert found == {Picture.NEW}
