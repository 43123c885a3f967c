"""Measure how well a browser's log and video agree, by a clock that stands in front of its camera.

The picture shows the system's time in ms, and the page's markers say what that time was when they were logged. Neither
uses the page's own clock, which is what is being tested.
"""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import numpy as np
import pandas as pd

from rtgaze.core.markers import parse_marker
from rtgaze.exchange.importing import import_video
from rtgaze.online.study import write_study
from rtgaze.recording import layout
from rtgaze.web.uploads import serve_study, uploads_folder
from tools.simulate.browser import FIREFOX_CAMERA, Lens, chromium, consent, firefox

SIZE_PX = (320, 240)
BITS = 32
ROWS = slice(0, 16)
STALE_MS = 4  # a time that stood for longer, because this process was held up, measures nothing

# The page is busy for half of every display frame. In each second it stalls for up to 0.4 s, and so drops frames.
STUDY = """
import { createSession } from "./rtgaze/rtgaze.js";
const work = (ms) => { for (const end = performance.now() + ms; performance.now() < end; ); };
const session = await createSession(OPTIONS);
await session.askConsent("<p>A clock is filmed.</p>");
await new Promise((resolve) => setTimeout(resolve, 1000));
const eachFrame = () => requestAnimationFrame(() => setTimeout(() => (work(8), eachFrame())));
eachFrame();
for (let second = 0; second < SECONDS; second++) {
  const endMs = performance.now() + 1000;
  session.mark("tick");
  await new Promise((resolve) => requestAnimationFrame(() => resolve(session.mark("was", { epoch_ms: Date.now() }))));
  await new Promise((resolve) => setTimeout(resolve, 200));
  work((137 * second) % 400);
  await new Promise((resolve) => setTimeout(resolve, endMs - performance.now()));
}
await session.finish();
document.body.innerHTML = '<button id="done">Done</button>';
"""


def record_clock(folder: Path, browser: str, seconds: int) -> pd.DataFrame:
    """Record the clock in `chromium` or `firefox`, on a busy page without jsPsych, and import the upload.

    Returns:
        Each frame's `time` in the recording, and its `error_ms`: by how much that time is later than the frame was
        taken, as measured against the nearest marker. It is missing where the clock in the picture had stood still.
    """
    write_study(study := folder / "study")
    options = json.dumps({"camera": FIREFOX_CAMERA if browser == "firefox" else {}})
    (study / "study.js").write_text(STUDY.replace("OPTIONS", options).replace("SECONDS", str(seconds)))
    (study / "index.html").write_text('<!doctype html><script type="module" src="study.js"></script>')
    start: Any = {"chromium": chromium, "firefox": firefox}[browser]
    with (
        serve_study(study) as address,
        start(SIZE_PX) as (driver, lens),
        _showing_time(lens) as shown_ms,
    ):
        page = driver if browser == "firefox" else driver.new_page()
        page.goto(address)
        consent(page)
        time.sleep(seconds)
        page.click("#done")
    (recording,) = import_video(uploads_folder(study), folder / "imported", process=False).folders
    return _frame_errors(recording, shown_ms)


@contextmanager
def _showing_time(lens: Lens) -> Iterator[list[int]]:
    """Keep the time in the top of the camera's picture. Yields the list of the times shown, in ms since the epoch."""
    shown_ms: list[int] = []
    closing = threading.Event()

    def show() -> None:
        while not closing.wait(0.001):
            shown_ms.append(now_ms := round(1000 * time.time()))
            code = (now_ms % 2**BITS) ^ (now_ms % 2**BITS) >> 1  # Gray's, so that a picture read halfway is near enough
            stripes = np.where(code >> np.arange(BITS) & 1, 235, 16).astype(np.uint8)
            lens.show_row(np.repeat(stripes, lens.size_px[0] // BITS), ROWS)

    thread = threading.Thread(target=show)
    thread.start()
    try:
        yield shown_ms
    finally:
        closing.set()
        thread.join()


def _frame_errors(recording: Path, shown_ms: list[int]) -> pd.DataFrame:
    markers, frames = pd.read_csv(recording / layout.MARKERS), pd.read_csv(recording / layout.FRAMES)
    ticks_s = markers["time"][markers["text"] == "tick"].to_numpy()
    ticks_ms = np.array([int(parse_marker(text)[1]["epoch_ms"]) for text in markers["text"] if text.startswith("was")])
    with av.open(str(recording / layout.VIDEO)) as video:
        codes = np.array([_read(frame.to_ndarray(format="gray")) for frame in video.decode(video=0)])
    taken_ms = shown_ms[0] + (codes - shown_ms[0]) % 2**BITS
    times_s = frames["time"].to_numpy()
    tick = np.searchsorted((ticks_s[1:] + ticks_s[:-1]) / 2, times_s)
    errors_ms = 1000 * (times_s - ticks_s[tick]) - (taken_ms - ticks_ms[tick])
    next_ms = np.append(shown_ms, np.inf)[np.searchsorted(shown_ms, taken_ms, "right")]
    return pd.DataFrame({"time": times_s, "error_ms": np.where(next_ms - taken_ms > STALE_MS, np.nan, errors_ms)})


def _read(grey: np.ndarray) -> int:
    bits = np.array([stripe.mean() > 127 for stripe in np.array_split(grey[ROWS.stop // 2], BITS)])
    return sum(int(bit) << place for place, bit in enumerate(np.logical_xor.accumulate(bits[::-1])[::-1]))
