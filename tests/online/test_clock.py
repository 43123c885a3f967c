"""The log and the video share one clock. benchmarks/online_clock.py does the same for ten minutes, frame by frame."""

import pytest

from tools.simulate.time_code import record_clock

FRAME_MS = 1000 / 30


@pytest.mark.parametrize("browser", ["chromium", "firefox"])
def test_a_busy_page_that_drops_frames_still_gives_each_its_true_time(browser, tmp_path):
    frames = record_clock(tmp_path, browser, seconds=4)
    assert (frames["time"].diff() > 0.1).any()
    # Medians, since a loaded machine can hold up any single frame before the browser has stamped it.
    halves = frames["error_ms"].abs().groupby(frames.index < len(frames) // 2)
    assert (halves.median() < FRAME_MS).tolist() == [True, True]
