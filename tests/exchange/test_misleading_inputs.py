"""Videos and targets that would give plausible wrong gaze are put right, refused, or named in the report."""

import shutil
from fractions import Fraction

import av
import numpy as np
import pandas as pd
import pytest

import rtgaze
from tools.simulate import clips

ANGLES = ["gaze_yaw", "gaze_pitch"]
CHANGES = {
    "y up": (lambda t: t.assign(y=1080 - t["y"]), False, "went up when the targets went down"),
    "half the size": (lambda t: t.assign(x=t["x"] / 2, y=t["y"] / 2), False, "times as far as the targets"),
    "a display scaled to 125%": (lambda t: t.assign(x=t["x"] / 1.25, y=t["y"] / 1.25), True, "lie around (768, 432)"),
    "shrunk about the centre": (lambda t: t.assign(x=t["x"] / 2 + 480, y=t["y"] / 2 + 270), True, "times as far"),
    "x from the right": (lambda t: t.assign(x=1920 - t["x"]), True, "went left when the targets went right"),
}


def with_targets(imported, tmp_path, change):
    """The observations are stored, so this is quicker than another import, and fits the targets in the same way."""
    folder = shutil.copytree(imported, tmp_path / "p1")
    change(pd.read_csv(folder / "targets.csv")).to_csv(folder / "targets.csv", index=False)
    rtgaze.process(folder)
    return folder


@pytest.mark.parametrize("name", CHANGES)
def test_targets_in_another_frame_are_refused_or_named(imported, tmp_path, name):
    change, has_gaze, words = CHANGES[name]
    folder = with_targets(imported, tmp_path, change)
    assert rtgaze.read_recording(folder).samples["raw_x"].notna().any() == has_gaze
    assert words in " ".join(rtgaze.analyze(folder).notes)


def test_true_targets_give_no_note(imported):
    assert [note for note in rtgaze.read_recording(imported).notes if "trial_end" not in note] == []


def test_a_drift_row_that_is_added_by_hand_moves_later_gaze(imported, tmp_path):
    def last_but_two_as_drift(targets):
        row = targets.index[-3]  # the next one has a blink
        targets.loc[row, ["kind", "x"]], targets.loc[row:, "block"] = ("drift", targets.loc[row, "x"] + 100), None
        return targets

    moved = rtgaze.read_recording(with_targets(imported, tmp_path, last_but_two_as_drift)).samples["raw_x"]
    moved -= rtgaze.read_recording(imported).samples["raw_x"]
    assert (moved[:200].abs().max(), moved[-8:].mean()) == (pytest.approx(0, abs=0.01), pytest.approx(100, abs=45))


@pytest.mark.parametrize(("turns", "codec"), [(1, "libx264"), (2, "libx264"), (3, "rawvideo")])
def test_a_video_that_is_not_upright_is_turned_and_the_report_says_so(imported, tmp_path, turns, codec):
    images = [np.ascontiguousarray(np.rot90(image, -turns)) for image in clips.demo_images()[:20]]
    rtgaze.import_video(clips.write_video(tmp_path / "face.mkv", images, codec), tmp_path / "p1")
    apart = rtgaze.read_recording(tmp_path / "p1").samples[ANGLES] - rtgaze.read_recording(imported).samples[ANGLES]
    assert apart.abs().median().max() < 0.7
    report = rtgaze.analyze(tmp_path / "p1").save(tmp_path / "analysis").read_text(encoding="utf-8")
    assert f"turned {90 * turns}° anticlockwise" in report


@pytest.mark.parametrize(("name", "codec", "parts"), [("part.webm", "libvpx", 2), ("part.ts", "libx264", 3)])
def test_parts_whose_timestamps_start_again_are_all_kept_with_a_note(tmp_path, name, codec, parts):
    images = [image[::2, ::2].copy() for image in clips.demo_images()[:15]]
    part = clips.write_video(tmp_path / name, images, codec, **({"preset": "fast"} if codec == "libx264" else {}))
    part.write_bytes(part.read_bytes() * parts)
    rtgaze.import_video(part, tmp_path / "p1")
    recording = rtgaze.read_recording(tmp_path / "p1")
    np.testing.assert_allclose(recording.samples["time"], np.arange(15 * parts) / 30, atol=0.003)
    assert recording.samples["face"].all()
    assert ["start again at 0.5" in note for note in recording.notes] == [True]


@pytest.mark.parametrize("name", ["part.mkv", "part.mp4"])
def test_appended_parts_that_cannot_be_read_are_named(tmp_path, name):
    part = clips.write_video(tmp_path / name, [image[::4, ::4].copy() for image in clips.demo_images()[:10]])
    part.write_bytes(part.read_bytes() * 3)
    assert "More video is appended" in repr(rtgaze.import_video(part, tmp_path / "p1", process=False))


def test_frames_that_repeat_a_timestamp_are_counted(tmp_path):
    source = clips.write_video(tmp_path / "a.mkv", clips.demo_images()[:6], "mjpeg", "yuvj420p")
    with av.open(str(source)) as old, av.open(str(tmp_path / "b.mkv"), "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for packet, time_ms in zip(old.demux(), [0, 33, 33, 100, 100, 167], strict=False):
            packet.stream, packet.time_base, packet.pts, packet.dts = stream, Fraction(1, 1000), time_ms, time_ms
            new.mux(packet)
    with pytest.warns(UserWarning, match="2 frames are not stamped later"):
        assert len(rtgaze.track(tmp_path / "b.mkv")) == 4
