"""The example study, from its consent form to its looking curve, in Chromium with a rendered participant."""

import json
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import rtgaze
from tests import manual
from tools.simulate import clips
from tools.simulate.browser import chromium
from tools.simulate.browser_participant import SCREEN, Watcher, render_stills, take_part

TRIALS = 4
TARGET_S = 0.75
# This person is tracked to about 0.4°, and chance moves that by a tenth between runs. No real person is so easy.
LEAST_ERROR_DEG = 0.5
SETTLED_S = 0.2  # from a change of gaze


@pytest.fixture(scope="module")
def visit(opengl, tmp_path_factory):
    """The manual's four commands, with a shortened study."""
    folder = tmp_path_factory.mktemp("online")
    init, serve, import_, analyze = (command.split()[1:] for command in manual.taken_by(__file__))
    clips.run(*init, cwd=folder, check=True)
    script = folder / "mystudy" / "study.js"
    shortened = script.read_text().replace("variables: TRIALS", f"variables: TRIALS.slice(0, {TRIALS})")
    script.write_text(shortened.replace("Validation, quick: QUICK", "Validation, quick: true"))
    # All of the calibration's places, since with nine a fit's error is too much a matter of chance to be compared.
    schedule = json.loads((path := folder / "mystudy/rtgaze/schedules/calibration.json").read_text())
    steps = [step | {"duration_s": min(step["duration_s"], TARGET_S)} for step in schedule["steps"]]
    path.write_text(json.dumps(schedule | {"steps": steps}))
    requests, faults = [], []
    with clips.start(*serve, "--port", 0, cwd=folder) as server, ExitStack() as stack:
        stack.callback(server.terminate)
        stills, address = render_stills(), server.stdout.readline().split()[-1]
        tabs, lens = stack.enter_context(chromium())
        tabs.on("request", lambda request: requests.append(request.url))
        page = tabs.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        watcher = stack.enter_context(Watcher(page, lens, stills))
        page.goto(f"{address}?PROLIFIC_PID=5f3a")
        take_part(page)
    assert faults == []
    clips.run(*import_, cwd=folder, check=True)
    (recording,) = (folder / "mydata").glob("5f3a_*")
    online = rtgaze.read_recording(recording)
    # The truth has the system's clock. The first word ties it to the recording's, and test_clock.py tests the frames.
    words = [sight for sight in watcher.sights if sight.kind == "word"]
    zero_s = words[0].time_s - online.markers.query("text == 'word'")["time"].iloc[0]
    truth = pd.DataFrame([(s - zero_s, *still.gaze_px) for s, still in watcher.shown], columns=["time", "x", "y"])
    return SimpleNamespace(**locals())


def true_gaze_px(truth, times_s):
    return truth[["x", "y"]].to_numpy()[truth["time"].searchsorted(times_s, "right") - 1]


def test_the_recording_has_the_measured_screen_and_the_responses(visit):
    assert vars(visit.online.screen) == pytest.approx(vars(SCREEN), rel=0.01)
    responses = pd.read_csv(visit.recording / "responses.csv")
    assert responses["trial"].value_counts().to_dict() == dict.fromkeys(range(1, TRIALS + 1), 2)
    assert list(visit.online.checks["kind"]) == ["calibration", "validation", *["cross"] * TRIALS]


def test_the_page_asks_nothing_of_another_host(visit):
    assert any("/upload/" in address for address in visit.requests)
    assert [address for address in visit.requests if not address.startswith(visit.address)] == []


def test_the_analysis_gives_the_true_looking_curve(visit):
    clips.run(*visit.analyze, "--min-rate", 5, cwd=visit.folder, check=True)  # a loaded machine drops frames
    tables = {name: pd.read_csv(visit.folder / f"mydata/analysis/{name}.csv") for name in ("trials", "trial_bins")}
    assert tables["trials"]["excluded"].isna().tolist() == [True] * TRIALS
    bins = tables["trial_bins"].query("role == 'target' and 0 < time_s < 1.9")
    truly = []
    for number, time_s in bins[["number", "time_s"]].to_numpy():
        word = visit.words[int(number) - 1]
        gaze_px = true_gaze_px(visit.truth, word.time_s - visit.zero_s + time_s + np.linspace(-0.025, 0.025, 11))
        truly.append((SCREEN.angle_deg(gaze_px, (word.x, word.y)) < 3).mean())
    curves = bins.assign(truly=truly).groupby("time_s")[["proportion", "truly"]].mean()
    assert curves["truly"].iloc[[0, -1]].tolist() == [0, 1]
    print(f"The curve is off by {(curves['proportion'] - curves['truly']).abs().mean():.3f} on average.")
    # A delay of 0.1 s would give 0.053.
    assert (curves["proportion"] - curves["truly"]).abs().mean() < 0.05


def test_the_error_is_close_to_that_of_the_same_video_tracked_directly(visit, tmp_path):
    targets = pd.read_csv(visit.recording / "targets.csv").drop(columns="block")
    # What stood before the camera at each frame's time.
    frames = pd.read_csv(visit.recording / "frames.csv").query("blank == 0")
    images = [visit.watcher.shown[row - 1][1].image for row in visit.truth["time"].searchsorted(frames["time"])]
    video = clips.write_video(tmp_path / "direct.mkv", images, times_ms=list(frames["pts_ms"]), qp="0")
    rtgaze.import_video(video, tmp_path / "direct", targets=targets, screen=SCREEN)
    direct = rtgaze.read_recording(tmp_path / "direct").samples

    def error_deg(samples):
        """Of every sample after the calibration, but for those around a change of gaze."""
        times_s = samples["time"].to_numpy()
        before, now, after = (true_gaze_px(visit.truth, times_s + s) for s in (-SETTLED_S, 0, SETTLED_S))
        scored = (SCREEN.angle_deg(before, after) < 2) & (times_s > targets.query("kind == 'head'")["stop"].max())
        errors_deg = SCREEN.angle_deg(samples[["raw_x", "raw_y"]].to_numpy(), now)[scored]
        return np.nanmean(errors_deg), np.isnan(errors_deg).mean()

    (online_deg, online_lost), (direct_deg, direct_lost) = error_deg(visit.online.samples), error_deg(direct)
    print(f"Online {online_deg:.3f}°, {online_lost:.1%} missing. Direct {direct_deg:.3f}°, {direct_lost:.1%} missing.")
    assert online_lost < direct_lost + 0.1
    assert online_deg < 1.15 * max(direct_deg, LEAST_ERROR_DEG)
