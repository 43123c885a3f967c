"""The library in Chromium, without a face: what it logs, and how its recording gets home."""

import base64
import json
import shutil
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest

import rtgaze
from rtgaze.core.markers import parse_marker
from rtgaze.core.screen import Screen
from rtgaze.exchange.pieces import read_pieces
from rtgaze.online.schedule import battery_schedule
from rtgaze.online.study import EXAMPLE_PICTURES, write_study
from rtgaze.procedures.battery.stimuli import TARGET_SHARES, frame_px, list_pictures, read_pictures
from rtgaze.procedures.battery.tasks import Plan
from rtgaze.web.uploads import serve_study, uploads_folder
from tests import manual
from tools.simulate.browser import PAGE_PX, chromium, consent
from tools.simulate.browser_participant import EYES

pytestmark = pytest.mark.slow
OWN_TRIAL, WITH_JATOS, WITH_FILE, PLAIN_PAGE = manual.taken_by(__file__)
BEGIN = """async (options) => {
  const { createSession } = await import("./rtgaze/rtgaze.js");
  window.session = await createSession(options);
  session.askConsent("<p>May we?</p>").then((agreed) => (window.agreed = agreed));
}"""
# Keeps the camera's stream where a test can get at it.
TAP_CAMERA = """
const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
navigator.mediaDevices.getUserMedia = async (wanted) => {
  if (window.unplugged) throw new DOMException("", "NotFoundError");
  return (window.stream = await open(wanted));
};"""

# A stand-in, whose first upload fails.
JATOS = """window.jatos = {
  workerId: 7,
  urlQueryParameters: {},
  onLoad: (then) => then(),
  async uploadResultFile(blob, name) {
    if (!this.failed) throw (this.failed = new Error("down"));
    await store(name, (await blob.bytes()).toBase64());
  },
};"""
SOME_FRAMES = """async () => {
  const reader = new MediaStreamTrackProcessor({ track: stream.getTracks()[0] }).readable.getReader();
  for (let count = 0; count < 15; count++) (await reader.read()).value.close();
}"""


@pytest.fixture(scope="module")
def tabs():
    with chromium((160, 120)) as (context, _):
        context.add_init_script(TAP_CAMERA)
        yield context


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    write_study(folder := tmp_path_factory.mktemp("example") / "study")
    (folder / "blank.html").write_text('<!doctype html><link rel="stylesheet" href="rtgaze/rtgaze.css">')
    return folder


@pytest.fixture
def study(example, tmp_path):
    return shutil.copytree(example, tmp_path / "study")


@pytest.fixture
def page(tabs):
    tab, faults = tabs.new_page(), []
    tab.on("pageerror", lambda error: faults.append(str(error)))
    yield tab
    tab.close()
    assert faults == []


@pytest.fixture
def address(study):
    with serve_study(study) as served:
        yield f"{served}blank.html"


def begin(page, address, **options):
    page.goto(address)
    page.evaluate(BEGIN, options)
    consent(page)
    page.wait_for_function("window.agreed")


def headers(folder):
    return sorted((p.header for path in folder.rglob("*.rtgaze") for p in read_pieces(path)), key=lambda h: h.piece)


def records(folder, kind):
    log = {record["n"]: record for header in headers(folder) for record in header.log}
    return [record for _, record in sorted(log.items()) if record["type"] == kind]


def wait_for(page, condition):
    for _ in range(1200):
        if condition():
            return
        page.wait_for_timeout(50)
    pytest.fail("it never happened")


def imported(uploads, tmp_path):
    (recording,) = rtgaze.import_video(uploads, tmp_path / "data", process=False).folders
    return recording


def test_declining_neither_opens_the_camera_nor_sends_anything(page, address, study):
    page.goto(address)
    page.evaluate(BEGIN, {})
    page.click("button[name=decline]")
    page.wait_for_function("window.agreed === false")
    assert page.is_visible("text=Nothing was recorded")
    assert page.evaluate("window.stream") is None
    with pytest.raises(Exception, match="ask for consent first"):
        page.evaluate("session.mark('word')")
    assert headers(uploads_folder(study)) == []


def test_a_missing_camera_is_explained_and_can_be_tried_again(page, address):
    page.goto(address)
    page.evaluate("window.unplugged = true")
    page.evaluate(BEGIN, {})
    page.click("button[name=agree]")
    page.wait_for_selector("text=No camera could be opened")
    page.evaluate("window.unplugged = false")
    page.click("button[name=retry]")
    page.wait_for_selector("text=fill your screen")


def test_the_last_screen_waits_for_a_server_that_was_restarted(page, study):
    with serve_study(study) as address:
        begin(page, f"{address}blank.html?participant=<b>p 1</b>&session=2")
        page.evaluate("session.mark('first', { said: 'two \"words\"' })")
    with page.expect_event("requestfailed"):
        page.evaluate("() => void session.finish().then(() => (window.finished = true))")
    assert page.is_visible("text=Your recording is")
    assert page.evaluate("[window.finished, stream.active]") == [None, False]
    with serve_study(study, port=urlsplit(address).port):
        page.wait_for_function("window.finished")
    arrived = headers(uploads_folder(study))
    assert [header.piece for header in arrived] == list(range(len(arrived)))
    assert (arrived[-1].last, arrived[-1].participant, arrived[-1].session) == (True, "<b>p 1</b>", "2")
    (marker,) = records(uploads_folder(study), "marker")
    assert parse_marker(marker["text"]) == (["first"], {"said": "two 'words'"})


def test_a_killed_tab_leaves_a_recording_in_which_a_lost_piece_costs_only_its_own_frames(
    tabs, address, study, tmp_path
):
    page, uploads = tabs.new_page(), uploads_folder(study)
    begin(page, address)
    page.evaluate("session.startTrial()")
    wait_for(page, lambda: sum(bool(header.frames) for header in headers(uploads)) >= 3)
    with page.expect_event("crash"), pytest.raises(Exception, match=r"ERR_ABORTED|crashed"):
        page.goto("chrome://kill")
    page.close()
    first, lost, *later = (header for header in headers(uploads) if header.frames)
    next(uploads.rglob(f"*-{lost.piece:06d}.rtgaze")).unlink()
    recording = imported(uploads, tmp_path)
    frames = pd.read_csv(recording / "frames.csv").query("blank == 0")
    sent_s = np.array([frame[0] for header in (first, *later) for frame in header.frames])
    np.testing.assert_allclose(frames["time"], sent_s - sent_s[0], atol=0.001)
    texts = pd.read_csv(recording / "markers.csv")["text"]
    assert "trial 1" in set(texts)
    assert texts.str.contains('"event": "gap"').any()


def run_own_trial(page, address, study, session_lines):
    """The example with the manual's own trial as its only one, and these lines in place of `createSession`'s."""
    script = (study / "study.js").read_text().partition("jsPsych.run")[0]
    timeline = "jsPsych.run([{ type: Consent, html: consentForm }, choice, { type: Finish }])"
    script = script.replace("const session = await createSession();", session_lines)
    (study / "study.js").write_text(f"{script}{OWN_TRIAL}\nawait {timeline};\nwindow.finished = true;")
    page.goto(address.removesuffix("blank.html"))
    consent(page)
    page.wait_for_selector("[data-area=left]")
    page.evaluate(SOME_FRAMES)
    page.keyboard.press("j")


def test_a_mistake_in_the_script_is_shown_on_the_page(tabs, address, study):
    script = study / "study.js"
    script.write_text(script.read_text().replace("jsPsych.run([", "jsPsych.run([choice,") + OWN_TRIAL)
    with tabs.new_page() as page:
        page.goto(address.removesuffix("blank.html"))
        assert "'choice'" in page.text_content("#rtgaze-error")


def test_without_a_server_the_participant_saves_one_file(page, address, study, tmp_path):
    run_own_trial(page, address, study, WITH_FILE)
    with page.expect_download() as download:
        page.click("button[name=save]")
    download.value.save_as(file := tmp_path / download.value.suggested_filename)
    page.click("button[name=next]")
    page.wait_for_function("window.finished")
    recording = imported(file, tmp_path)
    assert list(pd.read_csv(recording / "markers.csv")["text"]) == ["trial 1 condition=day target=left", "trial_end"]
    assert set(pd.read_csv(recording / "page-areas.csv")["area"]) == {"left", "right"}
    assert pd.read_csv(recording / "responses.csv").query("trial == 1")["response"].tolist() == ["j"]
    assert headers(uploads_folder(study)) == []


def test_a_labs_own_function_gets_every_piece_even_if_it_fails_at_first(page, address, study, tmp_path):
    page.expose_function("store", lambda name, text: (tmp_path / name).write_bytes(base64.b64decode(text)))
    page.add_init_script(JATOS)
    run_own_trial(page, address, study, WITH_JATOS)
    page.wait_for_function("window.finished")
    arrived = headers(tmp_path)
    assert [(header.piece, header.participant) for header in arrived] == [(n, "7") for n in range(len(arrived))]
    assert arrived[-1].last
    assert headers(uploads_folder(study)) == []


def test_the_manuals_page_without_jspsych_runs(page, address, study):
    for name in ("calibration", "validation"):  # one target of each is enough
        schedule = json.loads((path := study / "rtgaze" / "schedules" / f"{name}.json").read_text())
        path.write_text(json.dumps(schedule | {"steps": [schedule["steps"][-2] | {"duration_s": 0.1}]}))
    (study / "index.html").write_text(PLAIN_PAGE)
    page.goto(address.removesuffix("blank.html"))
    consent(page)
    page.click(".rtgaze-seating button")
    wait_for(page, lambda: any(header.last for header in headers(uploads_folder(study))))
    targets, (data,) = records(uploads_folder(study), "target"), records(uploads_folder(study), "data")
    assert [(target["kind"], target["block"]) for target in targets] == [("head", 1), ("moved", 2)]
    assert (data["trial"], data["values"]) == ("1", {"rating": 5})


def test_what_a_server_refuses_is_offered_as_a_file(page, study, tmp_path):
    with serve_study(study, max_upload_mb=1e-6) as address:
        begin(page, f"{address}blank.html")
        page.evaluate("() => void session.finish()")
        with page.expect_download() as download:
            page.click("button[name=save]")
        download.value.save_as(tmp_path / "saved" / "rest.rtgaze")
    assert headers(tmp_path / "saved")[-1].last


def test_interruptions_are_logged_and_pause_the_study_until_they_are_mended(page, address, study):
    begin(page, address)
    page.evaluate("session.startTrial()")
    browser = page.context.new_cdp_session(page)
    size = {"width": PAGE_PX[0], "height": PAGE_PX[1], "mobile": False}
    # Playwright keeps every tab visible.
    hide = """(hidden) => {
      Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
      document.dispatchEvent(new Event("visibilitychange"));
    }"""

    def metrics(ratio=1, **changes):
        return lambda: browser.send("Emulation.setDeviceMetricsOverride", size | {"deviceScaleFactor": ratio} | changes)

    faults = {
        "fullscreen": (lambda: page.evaluate("document.exitFullscreen()"), lambda: page.click("[name=fullscreen]")),
        "zoom": (metrics(1.25), metrics()),
        "resized": (metrics(width=1000), metrics()),
        "hidden": (lambda: page.evaluate(hide, True), lambda: page.evaluate(hide, False)),
        "camera": (
            lambda: page.evaluate("unplugged = true; stream.getTracks()[0].stop()"),
            lambda: page.evaluate("unplugged = false"),
        ),
    }
    texts = json.loads((study / "texts.json").read_text(encoding="utf-8"))
    for cause, (cause_it, mend_it) in faults.items():
        cause_it()
        page.get_by_text(texts[f"interrupted_{cause}"]).wait_for()
        mend_it()
        page.wait_for_selector(".rtgaze-notice", state="detached")
    page.evaluate("session.finish()")
    logged = [(record["cause"], record["on"]) for record in records(uploads_folder(study), "interruption")]
    expected, remaining = [(cause, on) for cause in faults for on in (True, False)], iter(logged)
    assert all(each in remaining for each in expected), logged  # a loaded machine may starve the camera besides


def test_areas_follow_their_elements_within_a_trial(page, address, study):
    begin(page, address)
    box = '<div data-area="box" style="position: fixed; left: 100px; top: 50px; width: 200px; height: 100px"></div>'
    page.evaluate("(box) => { document.body.innerHTML = box; session.startTrial(); }", box)
    page.evaluate("new Promise(requestAnimationFrame)")
    page.evaluate("document.querySelector('div').style.left = '500px'")
    page.evaluate("new Promise((resolve) => setTimeout(() => requestAnimationFrame(() => setTimeout(resolve)), 60))")
    page.evaluate("session.endTrial(), document.body.replaceChildren(), session.finish()")
    area = {"area": "box", "y": 100, "width": 200, "height": 100, "picture": None}
    shown = [record["areas"] for record in records(uploads_folder(study), "areas")]
    assert shown == [[area | {"x": 200}], [area | {"x": 600}]]


def test_a_letter_that_is_answered_wrongly_is_left_out_and_comes_again(page, address, study):
    path = study / "rtgaze" / "schedules" / "calibration.json"
    schedule = json.loads(path.read_text())
    path.write_text(json.dumps(schedule | {"steps": schedule["steps"][1:3]}))
    sights = []
    page.expose_function("saw", sights.append)
    page.add_init_script(EYES)
    begin(page, address)
    page.evaluate("() => void session.calibrate().then(() => (window.calibrated = true))")
    # Read and pressed in one go, so that no answer can land on the next letter.
    answer = """() => {
      const place = document.querySelector("canvas")?.getContext("2d").getTransform().toString();
      window.first ??= window.openSide && place;
      window.passed ||= window.first && place !== first;
      const side = window.passed ? openSide : window.openSide === "Up" ? "Down" : "Up";
      dispatchEvent(new KeyboardEvent("keydown", { key: `Arrow${side}` }));
      return window.calibrated;
    }"""
    page.wait_for_function(answer)
    page.evaluate("session.finish()")
    wrong, second, again = ((sight["x"], sight["y"]) for sight in sights)
    assert again == wrong
    assert [(target["x"], target["y"]) for target in records(uploads_folder(study), "target")] == [second, again]


def test_the_battery_is_drawn_and_logged_at_its_true_angles_on_another_screen(page, address, study):
    screen, pictures = Screen(*PAGE_PX, 32, 18, 50), read_pictures(list_pictures(EXAMPLE_PICTURES)[:1], 100)
    schedule = battery_schedule(Plan({"fixation": 1, "viewing": 1, "blinks": 1}, 1, 0, pictures))
    starts = ("battery fixation trial=1 item=1", "battery viewing trial=1", "battery blinks trial=1")
    *still, blinks = (next(s for s in schedule["steps"] if f"{s['marker']} ".startswith(f"{m} ")) for m in starts)
    steps = [*(step | {"duration_s": 0.1} for step in still), blinks | {"duration_s": 2}]
    (study / "rtgaze" / "schedules" / "one.json").write_text(json.dumps(schedule | {"steps": steps}))
    (study / "rtgaze" / "schedules" / "batteries.json").write_text('["one.json"]')
    sights = []
    page.expose_function("saw", sights.append)
    page.add_init_script(EYES)
    begin(page, address)
    assert not page.evaluate("session.setGeometry({ pixelsPerCm: 40, distanceCm: 2 })")
    assert not page.evaluate("session.setGeometry({ pixelsPerCm: 40, distanceCm: 70 }), session.batteryFits()")
    page.evaluate("session.setGeometry({ pixelsPerCm: 40, distanceCm: 50 }), session.battery()")
    page.evaluate("session.finish()")
    fixation, viewing, _, beep = (parse_marker(r["text"]) for r in records(uploads_folder(study), "marker"))
    corner_px = frame_px(screen).point(TARGET_SHARES[0])
    assert [float(fixation[1][name]) for name in "xy"] == pytest.approx(corner_px, abs=1)
    assert [sights[0][name] for name in "xy"] == pytest.approx(corner_px, abs=1)
    assert float(viewing[1]["height"]) == pytest.approx(frame_px(screen).height, abs=1)
    assert beep == (["battery", "beep"], {"trial": "1", "item": "1"})
