"""The real command in its window, with real keys, a real audio library and a rendered participant."""

import os
import subprocess
import sys
import time

import numpy as np
import pytest

from rtgaze import analyze
from rtgaze.cli import battery_run
from rtgaze.cli.battery_run import Request, run_battery
from rtgaze.cli.options import LiveOptions
from rtgaze.core.errors import RtgazeError
from rtgaze.core.screen import Screen
from rtgaze.display.speaker import tone
from rtgaze.live.tracker import RecordingPlan
from rtgaze.recording.folder import RecordingFolder
from tools.simulate.rendered_camera import PATIENCE_S, RenderedCamera
from tools.simulate.virtual_battery import write_pictures
from tools.simulate.virtual_display import SIZE_PX

SCREEN = Screen(*SIZE_PX, width_cm=43.3, height_cm=24.36, distance_cm=50)
# ALSA's own stand-ins: a device that discards sound, and a sound card that is not there.
NULL_DEVICE, NO_DEVICE = "pcm.default { type null }", "pcm.default { type hw; card 31 }"


def with_audio(tmp_path, configuration):
    if sys.platform != "linux":
        pytest.skip("the audio device is set up through ALSA")
    (tmp_path / "alsa.conf").write_text(configuration)
    return {"ALSA_CONFIG_PATH": str(tmp_path / "alsa.conf"), "XDG_CONFIG_HOME": str(tmp_path / "config")}


def test_a_battery_without_sound_that_is_left_by_escape_is_recorded_and_analysed(display, opengl, tmp_path):
    pictures, out = write_pictures(tmp_path / "pictures", 1), tmp_path / "out"
    options = "--short --setup quick --screen-cm 43.3x24.36 --distance-cm 50 --seed 7 --participant p3"
    variables = os.environ | display.variables | with_audio(tmp_path, NO_DEVICE)
    with RenderedCamera(tmp_path / "camera", SCREEN) as camera:
        command = [sys.executable, "-m", "rtgaze", "battery", out, "--source", camera.path, "--images", pictures]
        with subprocess.Popen([*command, *options.split()], env=variables, stdout=-1, stderr=-1, text=True) as run:
            try:
                for _, event in camera.events(lambda: run.poll() is None):
                    if event.get("name") == "instruction":
                        time.sleep(0.4)
                        display.press("Escape" if event["text"] == "battery_pursuit" else "space")
                output, errors = run.communicate(timeout=PATIENCE_S)
            finally:
                run.kill()
    assert run.returncode == 0, errors
    assert "The blinks task is left out. No sound can be played" in output
    assert "Tasks: viewing, pursuit, zones, fixation. Seed 7." in output
    assert "left before its end" in output
    assert RecordingFolder(out).markers()["text"].str.startswith("battery start seed=7").any()
    assert sorted(path.name for path in (out / "stimuli").iterdir()) == ["1-map.png", "1.png"]
    analysis = analyze([out])
    (view,) = analysis.tables["viewing"].itertuples()
    assert (view.image, view.data_loss < 1) == ("1.png", True)
    assert "cut short" in analysis.notes[0]


def test_a_beep_is_stamped_by_the_audio_device(tmp_path):
    code = (
        "from pylsl import local_clock; from rtgaze.display.speaker import Speaker; speaker = Speaker(0.1);"
        "asked = local_clock(); print(speaker.beep().result(30) - asked); speaker.close()"
    )
    variables = os.environ | with_audio(tmp_path, NULL_DEVICE)
    assert 0 <= float(subprocess.check_output([sys.executable, "-c", code], env=variables, timeout=60)) < 30


def test_the_beep_is_300_hz_and_fades():
    wave = tone(0.1, 48_000)
    assert np.fft.rfftfreq(len(wave), 1 / 48_000)[np.abs(np.fft.rfft(wave)).argmax()] == pytest.approx(300)
    assert np.abs(wave[np.r_[:40, -40:0]]).max() < 0.1 * wave.max()


@pytest.mark.parametrize(
    ("options", "tasks", "message"),
    [
        ({"screen_cm": "20x11.2", "distance_cm": 60}, "zones", "too small for the battery"),
        ({"setup": "quick"}, "zones", "laid out in degrees"),
        ({"setup": "none"}, "zones", "calibrates by itself"),
        ({}, "viewing=2", "has 1 pictures, for 2 trials"),
        ({}, "viewing", r"1-map.png cannot be read"),
    ],
)
def test_a_battery_that_cannot_run_is_refused_before_any_folder_is_made(
    display, monkeypatch, short_clip, tmp_path, options, tasks, message
):
    for name, value in (display.variables | {"XDG_CONFIG_HOME": str(tmp_path)}).items():
        monkeypatch.setenv(name, value)
    pictures = write_pictures(tmp_path / "pictures", 1)
    (pictures / "1-map.png").write_text("not a picture")
    open_file = battery_run.open_inputs

    def open_as_camera(*arguments):
        inputs = open_file(*arguments)
        inputs.source.info = inputs.source.info.model_copy(update={"kind": "camera"})
        return inputs

    monkeypatch.setattr(battery_run, "open_inputs", open_as_camera)
    with pytest.raises(RtgazeError, match=message):
        run_battery(
            LiveOptions(str(short_clip), **options),
            RecordingPlan(tmp_path / "out"),
            Request("p1", True, tasks, pictures),
        )
    assert not (tmp_path / "out").exists()
