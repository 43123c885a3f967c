"""The monitor's page in Chromium and its HTTP interface, on a real tracker with the demo's rendered participant."""

import json
import math
import socket
import time
from contextlib import contextmanager
from http.client import HTTPConnection
from types import SimpleNamespace
from urllib.parse import urlsplit

import numpy as np
import pytest
from pylsl import local_clock

import rtgaze
from rtgaze.capture.camera import open_source
from rtgaze.core.markers import parse_tracker_marker
from rtgaze.live.server import serve
from rtgaze.live.tracker import RecordingPlan, Tracker
from rtgaze.offline.process import output_folder
from rtgaze.procedures.menu import Menu
from rtgaze.procedures.scene import Flip, Interrupted, play
from rtgaze.procedures.stage import Stage
from rtgaze.recording.folder import RecordingFolder
from rtgaze.web.monitor import serve_monitor
from tools.simulate.clips import SCREEN, process, wait_until
from tools.simulate.posed_camera import VALIDATION, PosedCamera, add_pose, save_calibration

pytestmark = pytest.mark.slow
PLACE = VALIDATION[4]
SCRIPT = "<img src=x onerror=document.body.remove()>"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    calibration = rtgaze.Calibration.load(save_calibration(folder / "calibration.npz", SCREEN))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tempfile.tempdir", str(folder))
        add_pose("to their left", lambda image: np.roll(image, 80, axis=1))
        add_pose("twins", lambda image: np.tile(image[:, 160:480], (1, 2, 1)))
        with PosedCamera(folder / "camera") as camera, serve_monitor() as address:
            yield SimpleNamespace(camera=camera, address=address, calibration=calibration)


def call(lab, name, body=None):
    """Return the status and the reply. A dict is sent as JSON, and without a body the call is a GET."""
    address = urlsplit(lab.address)
    connection = HTTPConnection(address.netloc)
    sent = json.dumps(body) if isinstance(body, dict) else body
    connection.request("GET" if body is None else "POST", f"{address.path}api/{name}", sent)
    response = connection.getresponse()
    reply = json.loads(response.read())
    connection.close()
    return response.status, reply


@contextmanager
def tracking(lab, name="booth", **options):
    lab.camera.pose = PLACE
    wait_until(lambda: not lab.camera.in_use.is_set() and call(lab, "status")[0] == 400)
    tracker = Tracker(open_source(str(lab.camera.path)), SCREEN, calibration=lab.calibration, **options)
    serve(tracker, name)
    with tracker:
        wait_until(lambda: call(lab, "sample")[1].get("x"))
        yield tracker


def shows(page, selector, text):
    page.locator(selector, has_text=text).wait_for()


def test_it_shows_the_session_warns_of_the_head_and_outlasts_the_tracker(lab, page, tmp_path):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(lab.address)
    with tracking(lab, recording=RecordingPlan(tmp_path / "p01", video=False)) as tracker, rtgaze.connect() as client:
        client.mark(SCRIPT)
        shows(page, "#marker", SCRIPT)
        shows(page, "#head-state", "Within")
        shows(page, "#disk", "GB")
        view = call(lab, "view")[1]
        assert SCREEN.angle_deg(view["trail"][-1][1:], np.multiply(PLACE, (1920, 1080))) < 4
        colours = "c => new Set(new Uint32Array(c.getContext('2d').getImageData(0, 0, 300, 60).data.buffer)).size"
        assert min(page.eval_on_selector(canvas, colours) for canvas in ("#face", "#eyes")) > 100
        assert page.evaluate("document.documentElement.scrollHeight <= innerHeight")
        assert client.chin_rest(pytest.fail)

        lab.camera.pose = "to their left"
        shows(page, "#alerts", "outside its calibrated range. Ask the participant to move to their right.")
        assert call(lab, "between_trials", {})[1] == {"request": "", "advice": "Move a little to your right."}
        guided, asked_s = [], time.monotonic()
        assert not client.chin_rest(lambda guidance: time.sleep(0.45), timeout_s=0.6)
        assert time.monotonic() - asked_s >= 0.6  # a slow draw is not taken for a head that has settled
        assert client.chin_rest(lambda guidance: (guided.append(guidance), setattr(lab.camera, "pose", PLACE)))
        assert (guided[0].offset[0] < -1, guided[-1].advice) == (True, "Good. Stay like this.")

        page.click("#calibration")
        shows(page, "#waiting", "A recalibration waits")
        assert [client.take_request(), client.take_request()] == ["calibration", None]
        page.fill("#note", "Ann sneezed, trial 3")
        page.press("#note", "Enter")
        shows(page, "#reply", "The note is in the recording")
        assert tracker.remote.remote_state().marker[1] == SCRIPT
    texts = RecordingFolder(tmp_path / "p01").markers()["text"]
    assert {"event": "note", "text": "Ann sneezed, trial 3"} in list(texts.map(parse_tracker_marker))

    shows(page, "#alerts", "The tracker has stopped")
    assert page.eval_on_selector("#face", colours) < 100
    with tracking(lab, "the next one"):
        shows(page, "#name", "the next one")
        shows(page, "#head-state", "Within")
    assert all(url.startswith((lab.address, "data:")) for url in requests)


def test_a_click_picks_the_face_also_for_a_later_recording_and_its_replay(lab, page, tmp_path):
    def followed():
        return (call(lab, "view")[1]["glimpse"]["face"] or [math.nan])[0]

    page.on("dialog", lambda dialog: dialog.accept())
    with tracking(lab) as tracker:
        page.goto(lab.address)
        lab.camera.pose = "twins"
        wait_until(lambda: tracker.link.pick_face() or abs(followed() - 0.5) > 0.15)
        other = 0.25 if followed() > 0.5 else 0.75
        box = page.locator("#face").bounding_box()
        shows(page, "#head-state", "Outside")
        page.click("#face", position={"x": box["width"] * (0.5 + 0.75 * (other - 0.5)), "y": box["height"] / 2})
        shows(page, "#reply", "Following the face")
        wait_until(lambda: abs(followed() - other) < 0.15)
        call(lab, "start_recording", {"folder": str(tmp_path / "out"), "video": True})
        enough = tracker.status().samples + 8
        wait_until(lambda: tracker.status().samples > enough)
        call(lab, "stop_recording", {})
    recording = RecordingFolder(tmp_path / "out")
    process(recording, replay=True)
    again = recording.samples(str((output_folder(recording) / "samples.csv").relative_to(tmp_path / "out")))
    for samples in (recording.samples(), again):  # the camera's x runs against the mirror's
        assert set(np.sign(samples["head_x"].dropna())) == {np.sign(0.5 - other)}


def test_the_page_paces_a_target(lab, page):
    def show(scene):
        if "paced wait" in scene.marker and page.is_visible("#space"):
            page.keyboard.press("Space")
        time.sleep(0.02)
        return Flip(local_clock())

    with tracking(lab) as tracker:
        page.goto(lab.address)
        procedure, end_s = Menu(tracker.link, "paced").procedure("drift", Stage(SCREEN), True), local_clock() + 30
        try:
            check = play(procedure, show, tracker.mark, lambda: local_clock() > end_s)
        except Interrupted:
            pytest.fail("the key never arrived")
        assert (check.status, check.targets[0].target_px) == ("accepted", (960, 540))
        shows(page, "#check", "Drift check: error")


def test_the_interface_keeps_the_senders_times_and_explains_its_refusals(lab, tmp_path):
    def refused(name, body):
        status, reply = call(lab, name, body)
        assert status == 400
        return reply["error"]

    def own_clock():
        return local_clock() + 1.7e9

    address = urlsplit(lab.address)
    with tracking(lab), socket.create_connection((address.hostname, address.port)) as stalled:
        stalled.sendall(f"GET {address.path}api/view HTTP/1.1\r\nHost: {address.netloc}\r\n\r\n".encode() * 20)
        assert "Call clock first" in refused("marker", {"text": "a", "sender_time": 1})
        assert "Nothing is being recorded" in refused("note", {"text": "a"})
        call(lab, "start_recording", {"folder": str(tmp_path / "out"), "participant": 7})
        for _ in range(10):
            call(lab, "clock", {"sender_time": own_clock()})
        flipped_s = own_clock() - 0.5
        assert call(lab, "marker", f"text=trial+1+w%C3%B6rd&sender_time={flipped_s}") == (200, {})
        assert "from now" in refused("marker", {"text": "a", "sender_time": 1000 * flipped_s})
        assert "marker, text: Missing" in refused("marker", {})
        assert "marker, txt" in refused("marker", {"text": "a", "txt": "a"})
        assert "cannot be read" in refused("marker", '{"text": ')
        assert "bytes long" in refused("marker", {"text": "a" * 100_000})
        assert "finite" in refused("cross", "x=nan&y=1&duration_s=1")
        assert "Call begin first" in refused("target", {"x": 1, "y": 1})
        call(lab, "begin", {"kind": "drift"})
        assert "off the screen" in refused("target", {"x": -1, "y": 1})
        assert "No target was shown" in refused("finish", {})
        lab.camera.pose = "away"
        wait_until(lambda: call(lab, "sample")[1].get("x", 0) is None)
    assert "The tracker has stopped" in refused("marker", {"text": "a"})
    recording = RecordingFolder(tmp_path / "out")
    (time_s,) = recording.markers().query("text == 'trial 1 wörd'")["time"]
    print(f"The marker's time is off by {1000 * (time_s + 1.7e9 - flipped_s):.2f} ms.")
    assert 0 <= time_s + 1.7e9 - flipped_s < 0.2
    assert recording.manifest.labels.participant == "7"
    with tracking(lab):
        assert "no longer records" in refused("marker", {"text": "a"})
