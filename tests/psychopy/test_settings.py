"""The parts of the plugin that need no running experiment."""

import json
import subprocess
import sys

import pytest

from tools.simulate import desk

CODE = """
import json
import numpy as np
from psychopy import experiment, monitors, plugins
from psychopy.experiment.exports import IndentingBuffer

plugins.activatePlugins()
from rtgaze import RtgazeError, Screen
from rtgaze.psychopy.config import read_config
from rtgaze.psychopy.geometry import geometry_of

settings = experiment.Experiment().settings
choice = settings.params["eyetracker"]
found = {"label": choice.allowedLabels[choice.allowedVals.index("eyetracker.rtgaze.EyeTracker")]}

def compiled(**values):
    for name, value in values.items():
        settings.params[name].val = value
    code = IndentingBuffer("PsychoPy")
    experiment.components.settings.eyetracking.RtgazeBackend.writeDeviceCode(settings.params, code)
    names = {"ioConfig": {}, "expInfo": {"participant": 12}, "expName": "task"}
    exec(code.getvalue(), names | {"thisExp": type("Handler", (), {"dataFileName": "data/12"})})
    (device,) = names["ioConfig"].values()
    return read_config(device["runtime_settings"]).model_dump(mode="json")

found["default"] = compiled()
found["chosen"] = compiled(rtgazeCamera="Anne's \\\\ 100% \\"HD\\"", rtgazeNetwork=True, rtgazeVideo=True)

def geometry(units, resolution, width, distance, retina=False, display=(1600, 900)):
    monitor = monitors.Monitor("unsaved", width=width, distance=distance)
    monitor.setSizePix(resolution)
    described = {"resolution": resolution, "width": width, "distance": distance, "monitor": monitor}
    window = {"size": np.array([1600, 900]) * (1 + retina), "useRetina": retina, "units": units, "monitor": described}
    try:
        result = geometry_of([window], Screen(*display))
    except RtgazeError as error:
        return str(error)
    return [result.screen.width_cm, result.screen.distance_cm, *result.to_window(display[0], 0)]

found["described"] = geometry("cm", [1600, 900], 40, 60)
found["another monitor"] = geometry("norm", [1024, 768], 30, 57)
found["no distance"] = geometry("height", [1600, 900], 40, None)
found["retina"] = geometry("norm", [3200, 1800], 40, 60, retina=True)
found["scaled desktop"] = geometry("cm", [1600, 900], 40, 60, display=(1280, 720))
found["small window"] = geometry("cm", [1600, 900], 40, 60, display=(1920, 1080))
found["degrees without distance"] = geometry("deg", [1600, 900], 40, None)
open("found.json", "w").write(json.dumps(found))
"""


@pytest.fixture(scope="module")
def found(display, tmp_path_factory):
    folder = tmp_path_factory.mktemp("settings")
    subprocess.run([sys.executable, "-c", CODE], cwd=folder, env=desk.variables(display, folder), check=True)
    return json.loads((folder / "found.json").read_text())


def test_builder_lists_the_tracker_and_by_default_records_without_video_and_off_the_network(found):
    assert found["label"] == "rtgaze (webcam)"
    expected = {"record": True, "video": False, "network": False, "participant": "12", "folder": "data/12_rtgaze"}
    assert found["default"].items() >= expected.items()


def test_builders_settings_reach_the_device_as_typed(found):
    assert found["chosen"] == found["default"] | {"camera": 'Anne\'s \\ 100% "HD"', "network": True, "video": True}


@pytest.mark.parametrize(
    ("case", "width_distance_and_corner"),
    [
        ("described", [40, 60, 20, 11.25]),
        ("another monitor", [None, None, 1, 1]),
        ("no distance", [40, None, 8 / 9, 0.5]),
        ("scaled desktop", [40, 60, 20, 11.25]),
        ("retina", [40, 60, 1, 1]),
    ],
)
def test_geometry_is_taken_only_from_a_monitor_that_describes_this_screen(found, case, width_distance_and_corner):
    assert found[case] == pytest.approx(width_distance_and_corner)


def test_a_window_that_does_not_fill_the_screen_is_refused(found):
    assert "Make it full-screen" in found["small window"]


def test_degrees_without_a_distance_are_refused(found):
    assert "Give them in the Monitor Center" in found["degrees without distance"]
