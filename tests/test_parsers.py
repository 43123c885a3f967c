"""Each parser of ours gives a sound value or a one-line error, whatever it is given."""

import csv
import io
import json
import math
import zipfile
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtgaze import Calibration, RtgazeError, Screen
from rtgaze.analysis.areas import AreaTable
from rtgaze.analysis.battery import presentations, read_battery_log
from rtgaze.analysis.trials import Trial, find_trials
from rtgaze.cli.options import colour
from rtgaze.client.protocol import UNREADABLE, Notice, pack, parse, unpack
from rtgaze.core.markers import format_marker, parse_marker
from rtgaze.core.sample import Event, Sample
from rtgaze.core.screen import screen_from
from rtgaze.exchange.clips import Import
from rtgaze.exchange.logs import read_markers, read_trials
from rtgaze.exchange.video_table import read_imports
from rtgaze.procedures.texts import read_texts
from rtgaze.recording.layout import MarkerRow
from rtgaze.recording.tables import parse_table, plain_text, whole_rows, write_table
from rtgaze.vision.other_network import read_model_file

SCREEN = Screen(1920, 1080, 53, 30, 60)
ODD = st.sampled_from(["", "0", "-1", "1e15", "1e-300", "1e999", "nan", "1,5", "1.234", "٣", "#", '"', "..", "CON"])
CELLS = ODD | st.text(max_size=5) | st.floats().map(str) | st.integers(-5, 2000).map(str)
JSON = st.recursive(
    st.none() | st.floats() | st.integers() | st.text(st.characters(), max_size=4), st.lists, max_leaves=4
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("parsers") / "given.json"


@contextmanager
def sound_or_refused():
    try:
        yield
    except RtgazeError as error:
        assert len(str(error).splitlines()) == 1  # noqa: PT017


@st.composite
def changed(draw, table):
    """The table with a few other cells, and perhaps a few stray bytes."""
    rows = list(csv.reader(table.splitlines()))
    for _ in range(draw(st.integers(1, 3))):
        rows[draw(st.integers(1, len(rows) - 1))][draw(st.integers(0, len(rows[0]) - 1))] = draw(CELLS)
    csv.writer(text := io.StringIO(), delimiter=draw(st.sampled_from(",;\t")), escapechar="\\").writerows(rows)
    data, place = text.getvalue().encode(), draw(st.integers(0, len(table)))
    return data[:place] + draw(st.just(b"") | st.binary(max_size=2)) + data[place:]


@given(changed("area,shape,x,y,width,height,units,vertices\na,rect,0,0,1,1,height,\nb,polygon,9,9,,,pix,0 0;9 0;0 9"))
def test_areas_have_a_size(path, data):
    path.write_bytes(data)
    with sound_or_refused():
        for area in AreaTable(path).for_trials([Trial("1", 0)], SCREEN)[0]:
            assert 0 <= area.narrowest_deg(SCREEN) < 360


@given(changed("task,start,stop,trial,item,x,y,image,width,height\nfixation,1,2,1,7,5,5,,,\nviewing,3,4,1,,,,a b,9,9"))
def test_every_stimulus_of_a_table_of_trials_comes_back_from_its_markers(path, data):
    path.write_bytes(data)
    with sound_or_refused():
        log = read_battery_log(pd.DataFrame(read_trials(path), columns=["time", "text"]))
        for task, columns in (("fixation", ("item", "x", "y")), ("viewing", ("image", "width", "height"))):
            assert len(presentations(log, task, *columns)) == ((log["task"] == task) & (log["trial"] > 0)).sum()


@given(changed("video,participant,session,screen,distance_cm\na.mp4,1,,800x600,60\nb.mp4,2,x,,"))
def test_imports_go_to_folders_of_the_study_that_windows_can_make(path, data):
    path.write_bytes(data)
    with sound_or_refused():
        for job in read_imports(path, Import(path, path.parent), (None, None, None)):
            assert job.out.resolve().parent == path.parent
            assert job.out.name.upper() != "CON"


@given(changed("time,text\n1,trial 1 a=b\n2,word\n3,trial_end\n4,trial 2"))
def test_trials_never_stop_before_they_start(path, data):
    path.write_bytes(data)
    with sound_or_refused():
        for trial in find_trials(pd.DataFrame(read_markers(path), columns=["time", "text"]), 9):
            assert -math.inf < trial.start <= trial.stop < math.inf


@given(st.dictionaries(st.sampled_from("abc"), st.text(" a=é\t'", max_size=6)))
def test_a_markers_values_come_back(values):
    assert parse_marker(format_marker("trial 1", **values)) == (["trial", "1"], values)


@given(st.lists(st.text("a='\",\r\n ", max_size=6), min_size=1, max_size=4), st.integers(0, 30))
def test_our_own_table_that_is_cut_anywhere_gives_its_first_rows(path, texts, lost):
    write_table(pd.DataFrame({"time": 0.1, "stream": "s", "text": texts}), path)
    data = path.read_bytes()
    rows = parse_table(whole_rows(data[: max(len(data) - lost, data.index(b"\n") + 1)]), MarkerRow)
    assert list(map(plain_text, rows["text"])) == texts[: len(rows) if lost else None]


@given(
    st.dictionaries(st.sampled_from(["wait", "wai", "view", "mean", "std", "focal_px"]), JSON), st.binary(max_size=1)
)
def test_texts_can_be_shown_and_a_models_numbers_are_finite(path, values, stray):
    path.write_bytes(json.dumps(values).encode() + stray)
    with sound_or_refused():
        assert read_texts(path)["wait"].encode().decode() == values.get("wait", "One moment…")
    path.write_bytes(json.dumps({"view": "face"} | values).encode() + stray)
    with sound_or_refused():
        file = read_model_file(path)
        assert np.isfinite([file.focal_px, *file.mean, *file.std]).all()


@given(st.from_regex(r"\d{1,5}x\d{1,5}", fullmatch=True) | CELLS, st.text("0159.,x", max_size=7), st.floats(), CELLS)
def test_options_give_a_screen_with_degrees_and_a_colour(pixels, centimetres, distance_cm, background):
    with sound_or_refused():
        assert np.isfinite(screen_from(pixels, centimetres, distance_cm).to_deg([0, 0])).all()
    with sound_or_refused():
        assert len(bytes(colour(background))) == 3


@given(st.floats(), st.integers(0, 2**63 - 1))
def test_a_sample_crosses_the_wire_unchanged(time_s, frame):
    np.testing.assert_equal(unpack(pack(Sample(time_s, frame))), Sample(time_s, frame))


MESSAGES = [
    {"event": list(Event("blink", 1.0, 0.1, 30))},
    {"notice": ["No frames.", "gap"]},
    {"command": "mark", "arguments": ["a"], "number": 1},
    {"number": 1, "result": None},
    {"number": 1, "error": "No."},
    {"ended": "Over."},
]


@pytest.mark.parametrize("message", MESSAGES)
@given(st.sampled_from(sorted({key for message in MESSAGES for key in message})), JSON, st.integers(0, 200))
def test_a_changed_message_can_be_used_or_ends_the_connection(message, key, value, size):
    data, sample = json.dumps(message).encode(), pack(Sample(1.0, 2))
    assert json.dumps(parse(data)).encode() == data
    assert parse(data[: size % len(data)]) == parse(b"[" * 10**4) == parse(sample[: size % len(sample)]) == UNREADABLE
    changed = parse(json.dumps(message | {key: value}).encode())
    assert changed.keys() in [sound.keys() for sound in MESSAGES]
    if "event" in changed:
        assert Event(*changed["event"]).onset < math.inf
    if "notice" in changed:
        assert isinstance(Notice(*changed["notice"]).text, str)
    if "command" in changed:
        assert (type(changed["command"]), type(changed["arguments"])) == (str, list)
    elif "number" in changed:
        assert isinstance(changed["number"], int)


@pytest.fixture(scope="module")
def saved(path):
    arrays = np.zeros(2, [("time", float)]), np.ones((2, 2)), np.ones((2, 5)), np.ones(2)
    Calibration(SCREEN, "m", (4, 3), "geometric", {"a": np.arange(3.0)}, *arrays).save(path)
    return path.read_bytes()


@given(st.floats(0, 1), st.binary(min_size=1, max_size=4))
def test_a_calibration_with_other_bytes_is_the_same_or_refused(path, saved, share, new):
    place = int(share * len(saved))
    path.write_bytes(saved[:place] + new + saved[place + len(new) :])
    with sound_or_refused():
        loaded = Calibration.load(path)
        assert (loaded.screen, loaded.parameters["a"].tolist(), loaded.held_out.sum()) == (SCREEN, [0, 1, 2], 10)


def test_a_calibration_that_would_fill_the_memory_is_refused(path, saved, monkeypatch):
    path.write_bytes(saved)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive, archive.open("more.npy", "w") as file:
        np.save(file, np.zeros(10**5))
    assert Calibration.load(path).screen == SCREEN
    monkeypatch.setattr("rtgaze.core.files.MAX_BYTES", 10**5)
    with pytest.raises(RtgazeError, match="over 500 MB"):
        Calibration.load(path)
