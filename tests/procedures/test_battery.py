"""The battery's plan, geometry and timing, and its tasks in the real window."""

from collections import Counter
from concurrent.futures import Future
from itertools import count, pairwise
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pygame
import pytest

from rtgaze.analysis.battery import presentations, read_battery_log
from rtgaze.core.errors import RtgazeError
from rtgaze.core.markers import parse_marker
from rtgaze.core.screen import Box, Screen
from rtgaze.display.window import Window
from rtgaze.procedures.battery import tasks
from rtgaze.procedures.battery.stimuli import TARGET_SHARES, frame_px, ramp_px, require_room
from rtgaze.procedures.battery.tasks import FULL, Plan, choose_tasks, latin_order
from rtgaze.procedures.scene import Flip, Pixels, Scene, play
from rtgaze.procedures.stage import Stage
from tools.simulate.virtual_battery import plan_of, write_pictures
from tools.simulate.virtual_display import SIZE_PX

SCREEN = Screen(1920, 1080, 53, 30, 60)
PICTURES = {f"picture {number}.png": Pixels(4, 3, bytes(36)) for number in range(3)}


@pytest.fixture
def perform(monkeypatch):
    """Plays a plan for someone who leans on Space. Calibrations, tested elsewhere, shrink to a marker."""
    for name in ("recalibrate", "validate"):
        monkeypatch.setattr(tasks, name, lambda *_, name=name: (s for s in [Scene((0, 0, 0), (), f"battery {name}")]))

    def run(plan, refresh_hz=60, screen=SCREEN, away=lambda time_s: False):
        markers, shown, clock = [], [], count()
        link = SimpleNamespace(
            mark=lambda text, time_s: markers.append((time_s, text)), camera_away=lambda: away(shown[-1][0])
        )

        def show(scene):
            shown.append((next(clock) / refresh_hz, scene))
            return Flip(shown[-1][0], ("space",))

        def beep():
            (sounded := Future()).set_result(shown[-1][0] + 0.05)
            return sounded

        play(tasks.battery(link, Stage(screen), plan, beep), show, link.mark)
        return read_battery_log(pd.DataFrame(markers, columns=["time", "text"]).sort_values("time")), shown

    return run


@pytest.mark.parametrize("refresh_hz", [60, 144])
def test_stimuli_have_the_papers_timing_and_the_ramp_its_speed(perform, refresh_hz):
    log, shown = perform(Plan(dict.fromkeys(FULL, 1), 1, 0, PICTURES), refresh_hz)
    log = log[log["trial"] == 1]
    durations_s = {"fixation": 2.5, "zones": 1.5, "gap": 0.2, "viewing": 3, "cross": 1}
    for task, duration_s in durations_s.items():
        rows = presentations(log, task)
        assert (rows["stop"] - rows["start"]).tolist() == pytest.approx([duration_s] * len(rows), abs=0.51 / refresh_hz)
    items = {task: sorted(own["item"]) for task, own in log.groupby("task")}
    assert (items["fixation"], items["zones"]) == (list(range(1, 14)), list(range(1, 17)))
    assert (items["pursuit"], items["beep"]) == (list(range(0, 360, 30)), list(range(1, 8)))
    assert np.abs(np.diff(log.query("task == 'beep'")["start"]) - 1.5).max() < 0.21
    assert log.query("task == 'delay'").eval("stop - start").between(0.19, 5).all()

    ramp = log.query("task == 'pursuit' and item == 90").iloc[0]
    time_s, places = zip(*((t, s.shapes[0].centre) for t, s in shown if ramp["start"] <= t < ramp["stop"]), strict=True)
    upward_deg = -SCREEN.to_deg(places)[:, 1]
    assert upward_deg == pytest.approx(15 * (np.array(time_s) - ramp["start"] - 0.2), abs=0.02)
    assert upward_deg[-1] == pytest.approx(8.3, abs=15 / refresh_hz)


def test_two_blocks_each_end_in_a_calibration_and_only_the_first_has_practice(perform):
    log, _ = perform(Plan({"viewing": 3, "blinks": 2}, 2, 5, PICTURES), 10)
    steps = log[log["task"].isin(["viewing", "blinks", "recalibrate", "end"])].fillna({"trial": -1})
    assert [f"{row.task}{row.trial:g}".removesuffix("-1") for row in steps.itertuples()] == [
        *("viewing0", "viewing1", "viewing2", "blinks0", "blinks1", "recalibrate"),
        *("viewing3", "blinks2", "recalibrate", "end"),
    ]
    assert sorted(presentations(log, "viewing", "image")["image"]) == sorted(PICTURES)
    assert log["seed"][0] == "5"


def test_the_seed_decides_orders_and_delays(perform):
    first, same, other = (perform(Plan({"pursuit": 1}, 1, seed), 10)[0] for seed in (1, 1, 2))
    assert first.equals(same)
    assert not first["item"].equals(other["item"])


def test_the_targets_are_those_of_the_released_data(data):
    released = pd.read_csv(data / "saxena2023/trial_fixation_events.csv").sort_values("target")
    assert np.multiply(TARGET_SHARES, (1600, 900)) == pytest.approx(released[["x", "y"]].to_numpy())


def test_the_frame_has_its_angles_and_a_small_screen_is_told_what_to_do():
    assert 2 * SCREEN.to_deg(frame_px(SCREEN).point((1, 1))) == pytest.approx([29.6, 16.65])
    with pytest.raises(RtgazeError, match=r"too small.*Sit within 54 cm"):
        require_room(Screen(1920, 1080, 29, 16.3, 60))
    require_room(Screen(1920, 1080, 29, 16.3, 54))


@pytest.mark.parametrize("size", [2, 3, 4, 5])
def test_participants_in_a_row_get_a_balanced_latin_square(size):
    orders = [latin_order(list(FULL)[:size], f"2024-p{number:02d}") for number in range(1, 2 * size + 1)]
    assert all(len(set(place)) == size for place in zip(*orders[:size], strict=True))
    assert set(Counter(pair for order in orders for pair in pairwise(order)).values()) == {2}


def test_tasks_and_counts_can_be_chosen():
    assert choose_tasks("Zones, fixation = 4", FULL) == {"fixation": 4, "zones": 10}
    for text, message in {"saccades": "no task", "zones=0": "from 1 to", "zones=x": "from 1 to", ",": "none"}.items():
        with pytest.raises(RtgazeError, match=message):
            choose_tasks(text, FULL)


def test_every_task_is_drawn_in_the_real_window_where_its_marker_says(display, monkeypatch, perform, tmp_path):
    for name, value in display.variables.items():
        monkeypatch.setenv(name, value)
    screen, inked = Screen(*SIZE_PX, 34, 19, 50), {}
    plan = plan_of(dict.fromkeys(FULL, 1), write_pictures(tmp_path / "pictures", 1))
    _, shown = perform(plan, 4, screen)
    with Window() as window:
        for marker, scene in {scene.marker: scene for _, scene in shown[::-1]}.items():
            window.show(scene)
            if "trial=1" in marker and scene.shapes:
                pixels = pygame.surfarray.array2d(window.screenshot(scene))
                (left, right), (top, bottom) = (
                    np.flatnonzero((pixels != pixels[0, 0]).any(axis))[[0, -1]] for axis in (1, 0)
                )
                inked[marker] = Box((left + right + 1) / 2, (top + bottom + 1) / 2, right + 1 - left, bottom + 1 - top)

    sizes_px = {"fixation": 0.6 * 32.9, "blinks": 0.6 * 32.9, "pursuit": 0.5 * 32.9, "viewing": frame_px(screen).height}
    tasks = Counter()
    for marker, box in inked.items():
        (_, task), values = parse_marker(marker)
        tasks[task] += 1
        place = ramp_px(screen, int(values["item"]), 0) if task == "pursuit" else (values["x"], values["y"])
        assert box[:2] == pytest.approx(np.array(place, float), abs=1.5), marker
        assert box.height == pytest.approx(sizes_px.get(task, box.height), abs=2.5), marker
        assert task != "zones" or (box.size < frame_px(screen).size / 4).all()
    assert [tasks[task] for task in FULL] == [13, 16, 1, 12, 1]


@pytest.mark.parametrize("task", ["fixation", "zones", "pursuit", "blinks", "viewing"])
def test_a_stimulus_that_a_camera_gap_cuts_short_comes_again_and_counts_once(perform, task):
    plan = Plan({task: 2}, 1, 0, PICTURES)
    whole = presentations(perform(plan)[0], task)
    gone_s = whole["start"][0] + 0.1
    log, shown = perform(plan, away=lambda time_s: gone_s < time_s < gone_s + 20)
    waiting = {scene.marker for time_s, scene in shown if gone_s + 3.1 < time_s < gone_s + 20}
    assert waiting == {"battery interrupted"}
    again = presentations(log, task)
    assert again.eval("stop - start").tolist() == pytest.approx(whole.eval("stop - start").tolist(), rel=0.15)
    assert (again["start"][0] < gone_s) == (task == "viewing")  # a picture is seen once only
