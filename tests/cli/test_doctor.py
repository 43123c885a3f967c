"""The real commands and window, with a simulated camera that sees the virtual display a known time late."""

import json
import os
import re
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pylsl
import pytest
from typer.testing import CliRunner

import rtgaze
from rtgaze.capture.delays import stored_delays
from rtgaze.cli.doctor import SUMMARY
from rtgaze.cli.main import app
from rtgaze.recording.folder import RecordingFolder
from tests import manual
from tools.simulate import clips
from tools.simulate.lit_camera import LitCamera

DELAY_MS = 150
TOLERANCE_MS = 25  # for a busy machine
# Fewer flashes than a lab gets, and so a wider limit.
BRIEF = (
    "from rtgaze.procedures import flash; from rtgaze.capture import delays; from rtgaze.cli.main import main; "
    f"flash.FLASHES, flash.HOLD_S = 6, (0.3, 0.4); delays.MOST_UNCERTAINTY_MS = {2 * TOLERANCE_MS}; main()"
)


@pytest.fixture(scope="module")
def camera(display, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    with pytest.MonkeyPatch.context() as patch, LitCamera(folder / "camera", display, DELAY_MS / 1000) as camera:
        patch.setenv("RTGAZE_DELAYS", str(folder / "config" / "delays.json"))
        yield camera


def flash(camera, display, key="space"):
    clips.wait_until(lambda: not camera.in_use.is_set())
    (written,) = manual.taken_by(__file__)
    command = [sys.executable, "-c", BRIEF, *written.split()[1:], "--source", camera.path]
    with subprocess.Popen(command, env=os.environ | display.variables, stdout=-1, stderr=-1, text=True) as run:
        try:
            for _ in range(120):  # a key is lost until the window is up
                display.press(key)
                with suppress(subprocess.TimeoutExpired):
                    return *run.communicate(timeout=0.5), run.returncode
        finally:
            run.kill()
    pytest.fail("the measurement never ended")


@pytest.fixture(scope="module")
def measured(camera, display):
    said, errors, code = flash(camera, display)
    assert code == 0, errors
    (entry,) = stored_delays()
    return entry.delay, said


@pytest.fixture(scope="module")
def recorded(camera, measured):
    """The recording, what the command said, its stream's header and samples, and when a lamp was switched."""
    folder, earlier = camera.path.with_name("p01"), len(camera.changes_s)
    clips.wait_until(lambda: not camera.in_use.is_set())
    with clips.start("record", folder, "--source", camera.path, "--setup", "none", *clips.SCREEN_OPTIONS) as run:
        try:
            inlet = clips.open_inlet(camera.path)
            header, sent = inlet.info(), []
            with rtgaze.connect(header.source_id()) as client:
                assert client.status().delay_ms == measured[0].ms
            for lamp in (True, False) * 3 + (None,):
                sent += [inlet.pull_sample(30) for _ in range(10)]
                camera.lamp = bool(lamp)
        finally:
            run.terminate()
        said = run.communicate(timeout=30)[0]
    return RecordingFolder(folder), said, header, sent, camera.changes_s[earlier:]


def test_the_flashes_measure_the_simulated_delay_after_a_warning(measured):
    delay, said = measured
    assert delay.ms == pytest.approx(DELAY_MS, abs=TOLERANCE_MS)
    assert "fewer than 3 flashes a second" in said.splitlines()[0]
    assert f"{delay} is subtracted" in said


def test_a_later_recording_has_each_change_of_light_at_the_time_when_it_happened(recorded):
    recording, *_, switched_s = recorded
    times_s, brightness = np.transpose([(row.time, p.to_ndarray().mean()) for row, p in recording.pictures()])
    before = np.flatnonzero(np.abs(np.diff(brightness)) > 5)
    errors_s = (times_s[before] + times_s[before + 1]) / 2 - switched_s
    assert abs(np.median(errors_s)) < 2 * TOLERANCE_MS / 1000


def test_the_stream_and_the_recording_agree_and_keep_the_uncorrected_times(measured, recorded):
    (delay, _), (recording, said, header, sent, _) = measured, recorded
    frames, timing = recording.frames().set_index("frame"), header.desc().child("synchronization")
    assert recording.manifest.camera.delay == delay
    assert f"{delay} is subtracted" in said
    assert timing.child_value("camera_delay") == "subtracted"
    np.testing.assert_allclose(frames["uncorrected_time"] - frames["time"], delay.ms / 1000, atol=1e-6)
    rows = frames.loc[[int(values[1]) for values, _ in sent]]
    stamps_s = np.array([stamp for _, stamp in sent])
    assert stamps_s.tolist() == rows["time"].tolist() == [values[0] for values, _ in sent]
    uncorrected_s = stamps_s + float(timing.child_value("camera_delay_s"))
    np.testing.assert_allclose(uncorrected_s, rows["uncorrected_time"], rtol=0, atol=1e-6)


def test_processing_the_report_and_bids_keep_the_times_and_state_the_delay(measured, recorded, tmp_path):
    delay, recording = measured[0], recorded[0]
    clips.process(recording)
    assert recording.samples("processed/rtgaze/samples.csv")["time"].tolist() == recording.frames()["time"].tolist()
    exports = (["export", recording.folder, tmp_path / kind, "--format", kind] for kind in ("bids", "csv"))
    for command in (["analyze", recording.folder], *exports):
        assert CliRunner().invoke(app, list(map(str, command)), catch_exceptions=False).exit_code == 0
    page = next(recording.folder.rglob("report.html")).read_text(encoding="utf-8")
    assert f">{delay.ms:.0f} ± {delay.uncertainty_ms:.0f}<" in page
    assert f"from a screen flip to that time ({delay.ms:.0f} ms" in page
    sidecar = json.loads(next(tmp_path.rglob("*_physio.json")).read_bytes())
    assert sidecar["CameraDelay"]["Subtracted"] == delay.ms
    assert json.loads(next(tmp_path.rglob("about.json")).read_bytes())["camera_delay"]["ms"] == delay.ms


def test_doctor_gives_the_latency_apart_from_the_delay_and_shows_no_stream_to_others(camera, measured):
    clips.wait_until(lambda: not camera.in_use.is_set())
    resolver, seen = pylsl.ContinuousResolver("type", "Gaze"), set()
    before = {info.uid() for info in pylsl.resolve_streams(0.3)}
    with clips.start("doctor", "--source", camera.path) as run:
        clips.wait_until(lambda: seen.update(info.uid() for info in resolver.results()) or run.poll() is not None, 60)
        said, errors = run.communicate()
    assert run.returncode == 0, errors
    assert seen <= before
    own_ms, whole_ms = (float(re.search(rf"{start} to inlet: median (\S+)", said)[1]) for start in ("capture", "flip"))
    assert 0 < own_ms < measured[0].ms
    assert whole_ms == pytest.approx(own_ms + measured[0].ms, abs=1)
    listing, summary = said.split(SUMMARY)
    assert f"1. {stored_delays()[0]}" in listing
    assert "Python 3." in summary
    assert not re.search(r"[/\\]", summary)


def test_escape_stores_nothing(camera, display, measured):
    _, errors, code = flash(camera, display, "Escape")
    assert (code, "nothing was stored" in errors) == (1, True)
    assert [entry.delay for entry in stored_delays()] == [measured[0]]


def test_a_camera_that_does_not_see_the_screen_leaves_the_stored_delay_alone(camera, display, measured, monkeypatch):
    monkeypatch.setattr(camera, "covered", True)
    _, errors, code = flash(camera, display)
    assert code == 1
    assert re.fullmatch(r"rtgaze: The camera did not see the screen's light.* Nothing was stored\.\n", errors)
    assert [entry.delay for entry in stored_delays()] == [measured[0]]
