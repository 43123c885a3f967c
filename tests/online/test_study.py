"""What `rtgaze online init` writes."""

import json
import re
from itertools import product

import pytest

from rtgaze.core.errors import RtgazeError
from rtgaze.online import study
from rtgaze.online.schedule import setup_schedules
from rtgaze.online.study import write_study
from rtgaze.procedures import calibration, checks
from rtgaze.procedures.battery import tasks
from tests import manual
from tools.simulate import clips


@pytest.fixture(scope="module")
def battery(tmp_path_factory):
    (command,), folder = manual.taken_by(__file__), tmp_path_factory.mktemp("battery")
    clips.run(*command.split()[1:], cwd=folder, check=True)
    return folder / "mybattery"


@pytest.mark.parametrize(
    ("name", "kind", "places", "each_s"),
    [
        ("calibration", "calibration", list(product(calibration.GRID, repeat=2)), calibration.MIN_LETTER_S),
        ("calibration", "head", calibration.TURN_PLACES + calibration.LEAN_PLACES, calibration.HEAD_TARGET_S),
        ("validation", "validation", checks.PLACES, checks.TARGET_S),
        ("validation", "moved", checks.MOVED_STEP.places, checks.MOVED_TARGET_S),
    ],
)
def test_a_schedule_has_the_labs_own_targets(battery, name, kind, places, each_s):
    schedule = json.loads((battery / "rtgaze" / "schedules" / f"{name}.json").read_text())
    steps = [step for step in schedule["steps"] if step.get("target") == kind]
    assert sorted(step["anchor"] for step in steps) == [pytest.approx(place, abs=0.001) for place in sorted(places)]
    assert [step["duration_s"] for step in steps] == pytest.approx([each_s] * len(places), abs=0.05)
    assert all(("answer" in step) == (kind == "calibration") for step in steps)


def test_the_pointer_prompts_the_head_in_every_direction():
    schedule = setup_schedules()["calibration"]
    shown = (
        schedule["drawings"][frame[1]] for step in schedule["steps"] if "target" in step for frame in step["frames"]
    )
    tips = [shape[3:5] for drawing in shown for shape in drawing if shape[0] == "line"]
    assert {(x > 0, y > 0) for x, y in tips if x and y} == set(product((True, False), repeat=2))


def test_each_participant_number_gets_its_row_of_the_latin_square(battery):
    schedules = battery / "rtgaze" / "schedules"
    files = json.loads((schedules / "batteries.json").read_text())
    assert len(files) == 10
    for number, name in enumerate(files, 1):
        steps = json.loads((schedules / name).read_text())["steps"]
        shown = dict.fromkeys(re.findall(r"battery (\w+) trial=1", json.dumps(steps)))
        assert [task for task in shown if task in tasks.TASKS] == tasks.latin_order(list(tasks.TASKS), str(number))
        assert [step["play"] for step in steps if "play" in step] == ["validation"]


def test_every_text_that_the_library_names_is_written(battery):
    scripts = "".join(path.read_text(encoding="utf-8") for path in (battery / "rtgaze").glob("*.js"))
    named = set(re.findall(r"\btexts\.(\w+)", scripts)) - {"json"}
    assert len(named) > 20
    assert named <= set(json.loads((battery / "texts.json").read_text(encoding="utf-8")))


def test_jspsych_comes_with_its_licence_and_no_link_to_a_source_map(battery):
    assert "MIT License" in (battery / "jspsych" / "LICENSE.txt").read_text()
    assert not any(b"sourceMappingURL" in path.read_bytes() for path in (battery / "jspsych").iterdir())


def test_what_cannot_be_written_is_refused_with_its_remedy(battery, tmp_path, monkeypatch):
    with pytest.raises(RtgazeError, match="already"):
        write_study(battery)
    with pytest.raises(RtgazeError, match="Add `battery=True`"):
        write_study(tmp_path / "study", short=True)
    (tmp_path / "scan.tif").touch()
    with pytest.raises(RtgazeError, match="Save it as PNG"):
        write_study(tmp_path / "study", battery=True, images=tmp_path)
    monkeypatch.setattr(study, "JSPSYCH", tmp_path / "missing")
    with pytest.raises(RtgazeError, match="network that allows npm"):
        write_study(tmp_path / "study")
    assert not (tmp_path / "study").exists()
