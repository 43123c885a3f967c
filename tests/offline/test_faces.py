"""What `process` and `track` make of repeats, unreadable eyes and other faces."""

import av
import cv2
import numpy as np
import pytest

import rtgaze
from rtgaze.gaze.quality import data_loss, filled, frame_periods_s
from rtgaze.recording.folder import RecordingFolder
from tools.simulate.clips import demo_images, write_video

BLINK = slice(96, 101)  # of the demo's frames


def demo(start, stop):
    return demo_images(1, 130)[start:stop]


@pytest.fixture
def process(tmp_path):
    def run(images):
        outcome = rtgaze.import_video(write_video(tmp_path / "v.mkv", images, threads="1"), tmp_path / "p")
        recording = rtgaze.read_recording(tmp_path / "p")
        return recording.samples.set_index("frame", drop=False), recording.events, str(outcome)

    return run


def loss(samples):
    time_s = samples["time"].to_numpy()
    periods_s = frame_periods_s(time_s, samples["frame"].to_numpy(), samples["repeats"].to_numpy())
    return data_loss(*filled(time_s, samples[["gaze_yaw"]].to_numpy(), periods_s, time_s[0], time_s[-1]))


@pytest.mark.parametrize(("shown", "rate_hz"), [((0, 0, 0, 3, 3, 3), 10), ((0, 1, 2, 3, 4, 4), 25)])
def test_isolated_repeats_lower_the_rate_and_are_no_loss(process, shown, rate_hz):
    samples, _, _ = process([demo(0, 72)[start + offset] for start in range(0, 72, 6) for offset in shown])
    assert len(samples.loc[24:]) / 1.6 == pytest.approx(rate_hz, abs=1)
    assert loss(samples) == 0


def test_a_frozen_picture_is_missing_from_its_first_repeat_on(process):
    samples, events, said = process([*demo(0, 40), *demo(39, 40) * 30, *demo(70, 90)])
    assert samples.loc[40:69, "gaze_yaw"].isna().all()
    assert samples.loc[72:, "gaze_yaw"].notna().all()
    assert loss(samples) == pytest.approx(1 / 3, abs=0.03)
    assert not ((events["onset"] < 2.3) & (events["onset"] + events["duration"] > 1.4)).any()
    assert "frozen for 1.0 s" in said


def test_the_frame_before_a_blink_has_no_gaze_and_samples_and_events_agree_on_it(process, tmp_path):
    samples, events, _ = process(demo(60, 130))
    (blink,) = events.query("kind == 'blink'").itertuples()
    inside = samples["time"].between(blink.onset, blink.onset + blink.duration)
    assert inside.equals(samples["blink"] == 1)
    assert inside.loc[BLINK.start - 60 : BLINK.stop - 61].all()
    assert samples.loc[[BLINK.start - 61, *samples.index[inside]], "gaze_yaw"].isna().all()
    assert samples["gaze_yaw"].isna().sum() <= inside.sum() + 3
    live = rtgaze.track(tmp_path / "v.mkv")["confidence"]
    assert live[BLINK.start - 61] < 0.4 * live[: BLINK.start - 62].median()


def slid(image, across_px, down_px):
    return cv2.warpAffine(image, np.array([[1.0, 0, across_px], [0, 1, down_px]]), (640, 480), borderValue=(90,) * 3)


UNREADABLE = {
    "above the picture": lambda image, share: slid(image, 0, -260 * share),
    "below it": lambda image, share: slid(image, 0, 290 * share),
    "beside it": lambda image, share: slid(image, 300 * share, 0),
    "behind a black band": lambda image, _: cv2.rectangle(image.copy(), (270, 195), (420, 245), (15, 15, 15), -1),
    "behind a hand": lambda image, _: cv2.rectangle(image.copy(), (270, 195), (420, 245), (95, 125, 175), -1),
}


@pytest.mark.filterwarnings("ignore:.*the camera was zoomed, rolled or shifted")
@pytest.mark.parametrize("hide", UNREADABLE.values(), ids=UNREADABLE)
def test_eyes_that_cannot_be_read_give_neither_gaze_nor_fixations(tmp_path, hide):
    images = [*demo(0, 8), *(hide(image, min(n / 12, 1)) for n, image in enumerate(demo(8, 44), 1))]
    samples, events = rtgaze.track(write_video(tmp_path / "v.mkv", images, threads="1"), events=True)
    assert samples["gaze_yaw"][:8].notna().all()
    assert samples["gaze_yaw"][20:].isna().all()
    assert (events.query("kind != 'blink'").eval("onset + duration") < 20 / 30).all()


def test_a_face_that_turns_upside_down_gives_no_gaze(tmp_path):
    images = [*demo(0, 20), *[np.zeros_like(demo(0, 1)[0])] * 25, *(image[::-1, ::-1].copy() for image in demo(20, 35))]
    with pytest.warns(UserWarning, match="upside down"):
        samples = rtgaze.track(write_video(tmp_path / "v.mkv", images, threads="1"))
    assert samples["gaze_yaw"][20:].isna().all()


def test_a_poster_that_was_followed_first_leaves_no_samples_and_is_reported(process, tmp_path):
    images = [np.full_like(image, 130) if n < 6 else image.copy() for n, image in enumerate(demo(0, 70))]
    for image in images:
        image[30:180, 20:145] = demo(0, 1)[0][80:380:2, 220:470:2]
    samples, _, said = process(images)
    assert samples["face"].iloc[-10:].all()
    assert (samples["head_x"].dropna() > -5).all()
    assert "Another face" in said
    assert RecordingFolder(tmp_path / "p").manifest.other_faces_seen


def test_someone_else_in_the_participants_place_is_marked_and_said(tmp_path, data):
    with av.open(str(data / "blinks" / "b01-fnn.mp4")) as container:
        other = [cv2.resize(frame.to_ndarray(format="bgr24"), (640, 480)) for frame in container.decode(video=0)]
    video = write_video(tmp_path / "v.mkv", [*demo(0, 10), *other[:35], *demo(10, 20)], threads="1")
    with pytest.warns(UserWarning, match="probably someone else"):
        samples = rtgaze.track(video)
    assert set(samples[10:45].dropna(subset="gaze_yaw")["identity_doubt"]) == {2}
    assert samples[48:].eval("face == 1 and identity_doubt == 0").all()
