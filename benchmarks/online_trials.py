"""What recording costs a jsPsych study, and what a killed tab loses: `python -m benchmarks.online_trials`.

Chromium shows trials of 500 ms, in blocks with and without recording a moving face at 1280×720. A trial lasts from
the animation frame that draws it to the one that draws the next.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import pandas as pd
import psutil
from playwright.sync_api import Error

from rtgaze.exchange.pieces import read_pieces
from rtgaze.online.study import write_study
from rtgaze.web.uploads import serve_study, uploads_folder
from tools.simulate.browser import Lens, chromium, consent
from tools.simulate.clips import demo_images

BLOCKS = 1
KILLS = 3
STUDY = """
import { createSession } from "./rtgaze/rtgaze.js";
import { Consent, Finish, RtgazeExtension } from "./rtgaze/jspsych.js";
const recording = location.search.includes("recording");
const jsPsych = initJsPsych({ extensions: [{ type: RtgazeExtension, params: { session: await createSession() } }] });
const onsets = (window.onsets = []);
const trials = Array.from({ length: 41 }, (_, n) => ({
  type: jsPsychHtmlKeyboardResponse,
  stimulus: `<img class="picture" data-area="top_left" src="pictures/${n % 2 ? "sun" : "moon"}.png">`,
  trial_duration: 500,
  on_load: () => requestAnimationFrame(() => onsets.push(performance.now())),
  extensions: recording ? [{ type: RtgazeExtension, params: { start: { n }, end: true } }] : [],
}));
await jsPsych.run(recording ? [{ type: Consent, html: "May we?" }, ...trials, { type: Finish }] : trials);
document.body.innerHTML = '<p id="thanks">Thanks</p>';
"""


@contextmanager
def playing_face(lens: Lens) -> Iterator[None]:
    images, closing = demo_images(step=1, frames=150), threading.Event()
    pictures = cycle([lens.convert(cv2.resize(image, lens.size_px)) for image in images])

    def play() -> None:
        while not closing.wait(1 / 30):
            lens.show(next(pictures))

    (thread := threading.Thread(target=play)).start()
    yield
    closing.set()
    thread.join()


def browser_cpu_s() -> float:
    return sum(sum(child.cpu_times()[:4]) for child in psutil.Process().children(recursive=True))


def block(tabs: Any, address: str, condition: str) -> pd.DataFrame:
    (page := tabs.new_page()).goto(f"{address}?{condition}")
    if condition == "recording":
        consent(page)
    start_s, cpu_s = time.monotonic(), browser_cpu_s()
    time.sleep(20)  # and not Playwright's wait, which keeps the page busy
    cores = (browser_cpu_s() - cpu_s) / (time.monotonic() - start_s)
    page.wait_for_selector("#thanks")
    durations_ms = pd.Series(page.evaluate("onsets")).diff().dropna()
    page.close()
    return pd.DataFrame({"condition": condition, "duration_ms": durations_ms, "cores": cores})


def lost_s(tabs: Any, address: str, uploads: Path, number: int) -> float:
    """Kill a recording tab, and return how long before that its last uploaded frame was taken."""
    (page := tabs.new_page()).goto(f"{address}?recording&participant=kill{number}")
    consent(page)
    time.sleep(4 + 2 * number / KILLS)
    killed_s = page.evaluate("performance.now()") / 1000
    with suppress(Error):
        page.goto("chrome://kill")
    page.close()
    headers = [piece.header for path in uploads.rglob("*.rtgaze") for piece in read_pieces(path)]
    return killed_s - max(row[0] for h in headers if h.participant == f"kill{number}" for row in h.frames)


def main() -> None:
    with TemporaryDirectory() as folder, chromium((1280, 720)) as (tabs, lens), playing_face(lens):
        write_study(study := Path(folder, "study"))
        (study / "study.js").write_text(STUDY)
        with serve_study(study) as address:
            trials = pd.concat(block(tabs, address, condition) for condition in ("plain", "recording") * BLOCKS)
            print(trials.groupby("condition")["duration_ms"].describe([0.5, 0.95]).round(1))
            print(f"Cores that the browser used:\n{trials.groupby('condition')['cores'].mean().round(2)}")
            headers = [piece.header for path in uploads_folder(study).rglob("*.rtgaze") for piece in read_pieces(path)]
            rows, filmed_s = [row for h in headers for row in h.frames], sum(h.stop - h.start for h in headers)
            megabytes = sum(path.stat().st_size for path in uploads_folder(study).rglob("*.rtgaze")) / 1e6
            print(f"{len(rows) / filmed_s:.1f} frames a second, {60 * megabytes / filmed_s:.1f} MB a minute.")
            losses_s = [lost_s(tabs, address, uploads_folder(study), number) for number in range(KILLS)]
            print(f"A killed tab lost {min(losses_s):.1f} to {max(losses_s):.1f} s.")


if __name__ == "__main__":
    main()
