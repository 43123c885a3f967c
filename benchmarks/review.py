"""How soon the review opens a long recording, and shows any frame: `python -m benchmarks.review [--hours 2]`.

The recording has a trial every 3 s, with four areas. Its video is the demo's packets, repeated: H.264 as they are,
or as MJPEG at `--jpeg-width`, since two hours at full size take several GB. The times are taken in headless Chromium,
until the frame is drawn. The peer is `rtgaze.analyze` on the same recording. It needs a quiet machine.
On a busy one, go by the processor time, which is that of the server and the whole browser together.
"""

import argparse
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import av
import cv2
import numpy as np
import pandas as pd
import psutil
from playwright.sync_api import Page, sync_playwright

import rtgaze
from rtgaze.capture.decode import MILLISECOND
from rtgaze.core.sample import Event
from rtgaze.demo import VIDEO
from rtgaze.demo.study import write_tables
from rtgaze.recording import layout
from rtgaze.recording.folder import RecordingFolder
from rtgaze.recording.layout import FrameRow, Labels, MarkerRow
from rtgaze.recording.video import MATROSKA
from rtgaze.web.review import serve_review
from tools.simulate import clips
from tools.simulate.table_recording import AREAS_CSV, four_pictures, noisy_samples

JUMPS = 30
# Resolves once an element has text. To poll for that would add to the processor time.
FILLED = """(id) => new Promise((done) => document.getElementById(id).textContent ? done() :
  new MutationObserver(() => document.getElementById(id).textContent && done())
    .observe(document.getElementById(id), { childList: true }))"""
# Resolves to the milliseconds from the next press of the mouse until another frame is drawn.
TIME_JUMP = """() => { window.jump = new Promise((done) => addEventListener("pointerdown", (event) =>
  new MutationObserver(() => done(performance.now() - event.timeStamp))
    .observe(document.getElementById("frame"), { childList: true }), { once: true, capture: true })); }"""


def write_tables_of(folder: Path, hours: float) -> int:
    """Write all of the recording but its video, and return its number of frames."""
    truth, markers = four_pictures(round(hours * 1200))
    samples = noisy_samples(truth, 25)
    frames = pd.DataFrame(FrameRow(0, 0, 0)._asdict(), samples.index).assign(
        frame=samples["frame"], time=samples["time"], pts_ms=(samples["frame"] * 1000 / 30).round().astype(int)
    )
    events = [Event("fixation", row.time, 0.3, row.frame, row.x, row.y) for row in samples[::10].itertuples()]
    tables = {layout.SAMPLES: samples, layout.FRAMES: frames, layout.EVENTS: pd.DataFrame(events)}
    tables[layout.MARKERS] = pd.DataFrame([MarkerRow(time_s, "experiment", text) for time_s, text in markers])
    write_tables(folder, tables, Labels(participant=folder.name))
    RecordingFolder(folder).manifest.model_copy(update={"video": "kept"}).save(folder)
    (folder / "areas.csv").write_text(AREAS_CSV, encoding="utf-8")
    return len(frames)


def write_video(path: Path, frames: int, jpeg_width: int | None) -> None:
    """Repeat the demo's packets for at least this many frames, as JPEGs if their width is given."""
    with av.open(str(VIDEO)) as demo, av.open(str(path), "w", container_options=MATROSKA) as container:
        source = demo.streams.video[0]
        stream: av.stream.Stream
        if jpeg_width:
            size = jpeg_width, jpeg_width * 3 // 4
            stream = container.add_mux_stream("mjpeg", 30, width=size[0], height=size[1])
            jpegs = (cv2.imencode(".jpg", cv2.resize(image, size))[1] for image in clips.demo_images(1, 30))
            packets = [(jpeg.tobytes(), number, True) for number, jpeg in enumerate(jpegs)]
        else:
            stream, own = container.add_stream_from_template(source), [p for p in demo.demux(source) if p.size]
            order = np.argsort(np.argsort([packet.pts or 0 for packet in own])).tolist()
            packets = [(bytes(packet), number, packet.is_keyframe) for packet, number in zip(own, order, strict=True)]
        stream.time_base = MILLISECOND
        for first in range(0, frames, len(packets)):
            for data, number, is_keyframe in packets:
                packet = av.Packet(data)
                packet.stream, packet.time_base, packet.is_keyframe = stream, MILLISECOND, is_keyframe
                packet.pts, packet.dts = round((first + number) * 1000 / 30), 0
                container.mux_one(packet)


def clocks() -> np.ndarray:
    """Return the time, and the processor time that the server, the browser and its driver have used, in seconds."""
    used_s = time.process_time()
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            used_s += sum(child.cpu_times()[:4])
    return np.array([time.perf_counter(), used_s])


def measure(page: Page, folder: Path) -> pd.DataFrame:
    """Open the recording and jump about in it. Returns the time and the processor time of each step, in seconds."""
    started = clocks()
    with serve_review(folder) as address:
        page.goto(address)
        page.evaluate(FILLED, "frame")
        steps = {"open": clocks() - started}
        page.evaluate(FILLED, "kept")
        steps["open and judge every trial"] = clocks() - started
        box, jumps = page.locator("#timeline").bounding_box(), []
        assert box is not None
        for share in np.random.default_rng(0).uniform(0.12, 0.99, JUMPS):
            page.evaluate(TIME_JUMP)
            started = clocks()
            page.mouse.click(box["x"] + share * box["width"], box["y"] + 100)
            jumps.append((page.evaluate("window.jump") / 1000, (clocks() - started)[1]))
            sample = page.inner_text("#frame").split()[1]
            assert "face" in page.request.get(f"{address}api/moment?recording={folder.name}&sample={sample}").json()
    steps |= {"jump, median": np.median(jumps, axis=0), "jump, slowest": np.max(jumps, axis=0)}
    return pd.DataFrame(steps, ["time_s", "processor_s"]).T.round(3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, default=2)
    parser.add_argument("--jpeg-width", type=int, default=160)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder = Path(scratch) / "p01"
        frames = write_tables_of(folder, arguments.hours)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for codec, jpeg_width in (("H.264", None), ("MJPEG", arguments.jpeg_width)):
            write_video(folder / layout.VIDEO, frames, jpeg_width)
            page = browser.new_page(viewport={"width": 1366, "height": 768})
            print(f"{codec}, {frames} frames\n{measure(page, folder)}", flush=True)
            page.close()
        started = clocks()
        rtgaze.analyze(folder, areas=folder / "areas.csv")
        print("rtgaze.analyze: {:.2f} s, and {:.2f} s of processor time".format(*clocks() - started))


if __name__ == "__main__":
    main()
