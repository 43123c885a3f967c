import secrets
import time

import pylsl
import pytest

from rtgaze.capture.camera import open_source
from rtgaze.client.protocol import Notice
from rtgaze.live.marker_inlets import open_marker_inlets
from rtgaze.live.tracker import RecordingPlan, Tracker
from rtgaze.recording.folder import RecordingFolder
from tools.simulate.clips import wait_until


@pytest.mark.slow
def test_a_stream_that_starts_later_is_recorded_and_one_that_never_does_is_reported(camera, tmp_path):
    late, never, said = secrets.token_hex(4), secrets.token_hex(4), []
    plan = RecordingPlan(tmp_path / "out", video=False, marker_streams=[late, never], wait_for_markers=True)
    with Tracker(open_source(str(camera.path)), recording=plan) as tracker:
        tracker.subscribe(Notice, lambda notice: said.append(notice.text))
        wait_until(lambda: tracker.status().samples)
        assert tracker.status().awaited_markers == (late, never)
        outlet = pylsl.StreamOutlet(pylsl.StreamInfo(late, "Markers", 1, 0, "string", late))
        assert outlet.wait_for_consumers(30)
        outlet.push_sample(["trial 1"], sent_s := pylsl.local_clock())
        wait_until(lambda: tracker.remote.remote_state().marker)
        assert tracker.status().awaited_markers == (never,)
    (row,) = RecordingFolder(tmp_path / "out").markers().query("stream == @late").itertuples()
    assert (row.text, row.time) == ("trial 1", pytest.approx(sent_s, abs=0.02))
    assert [text for text in said if "never appeared" in text and never in text]


@pytest.mark.slow
def test_markers_on_another_clock_get_their_arrival_times_and_that_is_said_once():
    name, rows, said, faults = secrets.token_hex(4), [], [], []
    outlet = pylsl.StreamOutlet(pylsl.StreamInfo(name, "Markers", 1, 0, "string", name))
    (inlet,) = open_marker_inlets([name])
    with inlet.copying(rows.append, said.append, faults.append):
        sent_s = pylsl.local_clock()
        for stamp in (time.time(), time.time() * 1000, sent_s - 2):
            outlet.push_sample(["trial"], stamp)
        wait_until(lambda: len(rows) == 4)
    assert "marker clock" in rows[0].text
    assert sent_s <= rows[1].time <= rows[2].time <= pylsl.local_clock()
    assert rows[3].time == pytest.approx(sent_s - 2, abs=0.02)
    assert (len(said), faults) == (1, [])
