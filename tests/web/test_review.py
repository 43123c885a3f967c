import json
import shutil
import signal
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

import numpy as np
import pandas as pd
import pytest

import rtgaze
from rtgaze.analysis.reviewed import AREAS, EXCLUSIONS
from rtgaze.core.errors import RtgazeError
from rtgaze.demo.study import write_study
from rtgaze.recording.layout import Labels
from rtgaze.web.review import Review, serve_review
from tools.simulate import clips
from tools.simulate.numbered_video import number_in, write_numbered_recording

ODD_REASON = '=<img src=x onerror="fail()">, sneezed; né'


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("review") / "study", participants=3, trials=4).parent


@pytest.fixture
def study(original, tmp_path):
    return shutil.copytree(original, tmp_path / "study")


def review_of(path):
    return closing(Review(path, None, None, None))


def by_hand(paths, **options):
    table = rtgaze.analyze(paths, **options).tables.get("exclusions", pd.DataFrame(columns=["code"]))
    return table[table["code"] == "by_hand"].reindex(columns=["participant", "trial"]).fillna("").to_numpy().tolist()


def fetch(address, path, body=None, **headers):
    with closing(HTTPConnection(urlsplit(address).netloc)) as connection:
        path = path if path.startswith("/") else urlsplit(address).path + path
        connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
        response = connection.getresponse()
        return response.status, response.headers, response.read()


def wait_for(page, selector, text):
    page.locator(selector).filter(has_text=text).wait_for()


@pytest.mark.slow
def test_what_is_excluded_and_drawn_on_the_page_holds_in_the_next_analysis(page, study):
    before = {path: path.read_bytes() for path in study.rglob("*") if path.is_file()}
    with serve_review(study) as address:
        page.goto(address)
        wait_for(page, "#progress", "2 of 3 recordings are kept")
        assert page.locator("#recordings a").first.inner_text() == "p03"  # whose calibration is poor
        page.get_by_role("link", name="p01").click()
        wait_for(page, "#kept", "of 4 kept")
        page.keyboard.press("ArrowDown")
        wait_for(page, "#trials [aria-current] b", "2")
        page.keyboard.press("x")
        page.keyboard.insert_text(ODD_REASON)
        page.keyboard.press("Enter")
        wait_for(page, "#trial", f"Excluded by hand: {ODD_REASON}")

        page.get_by_role("button", name="Ellipse").click()
        box = page.locator("#screen").bounding_box()
        x, y, scale = (
            box["x"] + box["width"] / 2,
            box["y"] + box["height"] / 2,
            min(box["width"] / 1920, box["height"] / 1080),
        )
        page.mouse.move(x - 100 * scale, y - 200 * scale)
        page.mouse.down()
        page.mouse.move(x + 100 * scale, y + 100 * scale)
        page.mouse.up()
        page.keyboard.insert_text("top_left")
        page.keyboard.press("Enter")
        wait_for(page, "#ask-error", "already has an area")
        page.fill("#answer", "middle")
        page.keyboard.press("Enter")
        wait_for(page, "#drawn", "middle, all trials")

    plain = rtgaze.analyze(study).tables
    excluded = plain["trials"].query("exclusion_code == 'by_hand'")[["participant", "trial", "excluded"]]
    assert excluded.to_numpy().tolist() == [["p01", "2", f"excluded by hand: {ODD_REASON}"]]
    assert plain["areas"].iloc[0][["x", "y", "width", "height"]].tolist() == pytest.approx([960, 490, 200, 300], abs=6)
    assert rtgaze.analyze(study, areas=study / "areas.csv").tables["areas"]["area"].nunique() == 5
    assert "'=<img" in (study / EXCLUSIONS).read_text("utf-8")
    after = {path: path.read_bytes() for path in study.rglob("*") if path.is_file()}
    assert after.keys() - before.keys() == {study / EXCLUSIONS, study / AREAS}
    assert before.items() <= after.items()


@pytest.mark.slow
@pytest.mark.parametrize("codec", ["mjpeg", "libx264"])
def test_the_page_shows_each_samples_own_frame_across_dropped_frames(page, tmp_path, codec):
    frames = write_numbered_recording(tmp_path / "p01", codec, seconds=4, dropped=range(3, 9), never_came=range(10, 14))
    assert frames[:6] == [0, 1, 2, 9, 10, 11]

    def shown(frame):
        page.get_by_text(f"Frame {frame}", exact=True).wait_for()
        row = "c => [...c.getContext('2d').getImageData(0, c.height / 2, c.width, 1).data]"
        pixels = np.reshape(page.locator("#face").evaluate(row), (-1, 4))
        return number_in(pixels[pixels[:, 3] > 0, 1])

    with serve_review(tmp_path / "p01") as address:
        page.goto(address)
        keys = ["Home", *["ArrowRight"] * 5, "End", "ArrowLeft", "Home"]
        for key, frame in zip(keys, [*frames[:6], frames[-1], frames[-2], 0], strict=True):
            page.locator("#frame:not(:empty)").wait_for()
            page.keyboard.press(key)
            assert shown(frame) == frame
        box = page.locator("#timeline").bounding_box()
        page.mouse.click(box["x"] + 0.6 * box["width"], box["y"] + 100)
        page.get_by_text("Frame 0", exact=True).wait_for(state="hidden")
        frame = int(page.inner_text("#frame").split()[1])
        assert 50 < frame < 75
        assert shown(frame) == frame
        page.keyboard.press("Space")
        assert shown(frames[-1]) == frames[-1]


def test_an_exclusion_holds_however_the_study_is_cut_and_can_be_taken_back(study):
    with review_of(study) as whole, review_of(study / "p02") as part:
        whole.exclude("p01", "coughed", 3)
        part.exclude("p02", "asleep")
        assert by_hand(study) == [["p02", ""], ["p01", "3"]]
        assert by_hand([study / "p01", study / "p03"]) == [["p01", "3"]]
        assert by_hand(study, review=False) == []
        assert whole.verdict("p02")["by_hand"] == "excluded by hand: asleep"
        own = pd.DataFrame({"participant": ["p01"], "trial": [1]})
        stored = rtgaze.analyze(study / "p01", exclude=own).experiment.settings(study)
        whole.include("p02")
        whole.include("p01", 3)
    assert list(study.rglob("review-*")) == []
    (study / "repeat.json").write_text(json.dumps(stored))
    assert by_hand(study / "p01", settings=study / "repeat.json") == [["p01", "1"], ["p01", "3"]]


def test_a_renamed_recording_does_not_lose_its_exclusion_unnoticed(study):
    with review_of(study) as review:
        review.exclude("p01", "asleep")
    (study / "p01").rename(study / "first")
    with pytest.raises(RtgazeError, match=f"{EXCLUSIONS}, line 2: no participant or trial matches"):
        rtgaze.analyze(study)


@pytest.mark.parametrize("participant", [None, "#7", "-x"])
def test_of_trials_that_share_a_name_only_the_chosen_one_is_excluded(tmp_path, participant):
    markers = [(time_s, f"trial {1 + time_s % 2}") for time_s in range(4)]
    write_numbered_recording(
        tmp_path / "a", "mjpeg", seconds=4, markers=markers, labels=Labels(participant=participant)
    )
    with review_of(tmp_path) as review:
        review.exclude("a", "talked", 3)
        assert [bool(trial["by_hand"]) for trial in review.verdict("a")["trials"]] == [False, False, True, False]
    assert rtgaze.analyze(tmp_path).tables["trials"]["exclusion_code"].tolist() == ["", "", "by_hand", ""]


def test_an_area_holds_only_in_its_scope_and_can_be_removed(study):
    with review_of(study) as review:
        (row,) = review.draw("p01", 2, "roof", "polygon", [(100, 300), (500, 300), (300, 100)], "trial")
        measures = rtgaze.analyze(study, areas=study / "areas.csv").tables["area_measures"]
        assert set(measures.query("area == 'roof'")["trial"]) == {"2"}
        assert review.erase(row) == []
    assert not (study / AREAS).exists()


def test_requests_without_the_token_from_elsewhere_or_for_a_path_outside_the_study_are_refused(study, tmp_path):
    outside = shutil.move(study / "p02", tmp_path / "outside")
    try:
        (study / "linked").symlink_to(outside)
    except OSError:
        pytest.skip("this user may not make links")
    (study / "p03" / "markers.csv").unlink()
    (study / "p03" / "markers.csv").symlink_to(outside / "markers.csv")
    shutil.move(study / "pictures", tmp_path / "pictures")
    (study / "areas.csv").write_text((study / "areas.csv").read_text().replace("pictures/", "../pictures/"))
    with serve_review(study) as address:
        status, headers, body = fetch(address, "api/moment?recording=study/p01&sample=30")
        assert (status, headers["Cache-Control"]) == (200, "no-store")
        assert {shape["kind"] for shape in json.loads(body)["shapes"]} == {"Area"}
        assert "outside the study" in json.loads(body)["missing"][0]
        assert fetch(address, "/api/moment?recording=study/p01&sample=30")[0] == 403
        exclusion = {"recording": "study/p01", "reason": "none"}
        assert fetch(address, "api/exclude", exclusion, Origin="http://example.org")[0] == 403
        for name in ("../outside", str(outside), "linked", "outside", "study/p03"):
            for call in ("outline", "tracks"):
                assert fetch(address, f"api/{call}?{urlencode({'recording': name})}")[0] == 400
            assert fetch(address, "api/exclude", exclusion | {"recording": name})[0] == 400
        assert fetch(address, "api/pictures/..%2Fareas.csv")[0] == 404
    assert not (study / EXCLUSIONS).exists()


@pytest.mark.slow
def test_the_command_prints_its_address_and_ends_when_told(study):
    with clips.start("review", study, "--no-browser") as run:
        try:
            address = run.stdout.readline().split()[-1]
            assert json.loads(fetch(address, "api/study")[2])["recordings"] == ["p01", "p02", "p03"]
        finally:
            run.send_signal(signal.SIGINT)
        assert run.wait(20) == 0
