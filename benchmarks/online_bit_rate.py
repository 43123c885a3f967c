"""What the browser's video compression costs in accuracy: `python -m benchmarks.online_bit_rate`.

Chromium encodes the same frames at each bit rate, with the page's own settings. Each version is then calibrated and
scored by itself. The rendered people are filmed at 1280×720, and are scored against their true gaze. The real frames
are 0.2 to 0.35 s apart, but get only the bits of a thirtieth of a second each, which is harsher than a real recording.
"""

import base64
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import av
import numpy as np
import pandas as pd

from rtgaze.capture.decode import ImageMaker
from rtgaze.core.screen import Screen
from rtgaze.online.study import write_study
from rtgaze.web.uploads import serve_study
from tools.render.geometry import Camera
from tools.score.contenders import Rtgaze
from tools.score.protocols import SETS, observe_images, read_images, read_labels, score_stills
from tools.simulate import script
from tools.simulate.browser import chromium
from tools.simulate.film import Film

MBIT_S = (0.5, 1, 2, 4)
SEEDS = range(4)
SCREEN = Screen(1920, 1080, 53, 30, 60)
SETTLED_S = 0.35  # after a target appears
ENCODE = """async ([width, height, count, bitrate]) => {
  const { ENCODING, PIECE_MS } = await import("./rtgaze/recorder.js");
  const [packets, bytes] = [[], 1.5 * width * height];
  const output = (chunk) => {
    const packet = new Uint8Array(chunk.byteLength);
    chunk.copyTo(packet);
    packets.push([chunk.timestamp, packet.toBase64()]);
  };
  const encoder = new VideoEncoder({ output, error: console.error });
  encoder.configure({ ...ENCODING, width, height, bitrate });
  for (let n = 0; n < count; n++) {
    const part = { headers: { Range: `bytes=${n * bytes}-${(n + 1) * bytes - 1}` }, cache: "no-store" };
    const shape = { format: "I420", codedWidth: width, codedHeight: height, timestamp: Math.round((n * 1e6) / 30) };
    const frame = new VideoFrame(await (await fetch("frames.yuv", part)).arrayBuffer(), shape);
    encoder.encode(frame, { keyFrame: n % (0.03 * PIECE_MS) === 0 });
    frame.close();
  }
  await encoder.flush();
  return packets;
}"""


def versions(page: Any, study: Path, images: Iterable[np.ndarray]) -> Iterator[tuple[float, float, Iterator[Any]]]:
    """Yield the bit rate, the megabytes a minute and the images, first without compression and then at each rate."""
    with (study / "frames.yuv").open("wb") as file:
        for image in images:
            file.write(av.VideoFrame.from_ndarray(image, "bgr24").to_ndarray(format="yuv420p").tobytes())
    (height, width), to_image = image.shape[:2], ImageMaker()
    planes = np.memmap(study / "frames.yuv", np.uint8, "r").reshape(-1, height * 3 // 2, width)
    yield np.inf, np.nan, (to_image(av.VideoFrame.from_ndarray(np.array(each), "yuv420p")) for each in planes)
    for mbit_s in MBIT_S:
        packets = [
            base64.b64decode(text) for _, text in page.evaluate(ENCODE, [width, height, len(planes), 1e6 * mbit_s])
        ]
        assert len(packets) == len(planes), "the encoder dropped frames"
        decoder: Any = av.CodecContext.create("vp9", "r")
        decoder.thread_count = 1
        decoded = (to_image(frame) for packet in packets for frame in decoder.decode(av.Packet(packet)))
        yield mbit_s, 1800 * np.mean([len(packet) for packet in packets]) / 1e6, decoded


def rendered(page: Any, study: Path, seed: int) -> Iterator[dict[str, float]]:
    """Nine targets and a head exercise to calibrate, and then eight targets at random places."""
    film, rng, states = Film(seed, SCREEN), np.random.default_rng(seed), []
    film.camera = Camera(1280, 720, focal_px=950)
    cues = script.dots(rng.permutation(script.grid(SCREEN, 3, 3, 0.06)), 0.7, "calibration")
    cues += script.head_exercise(SCREEN) + script.dots(script.scatter(SCREEN, 8, rng), 0.7, "test")

    def images() -> Iterator[np.ndarray]:
        for image, state in film.frames(cues):
            states.append(state)
            yield image

    places_px, is_test = np.array([cue.target_px for cue in cues]), np.array([cue.phase == "test" for cue in cues])
    for mbit_s, megabytes, decoded in versions(page, study, images()):
        tracker = Rtgaze(stills=False)
        seen = [tracker.observe(image, number / 30) for number, image in enumerate(decoded)]
        settled = (places_px == np.roll(places_px, round(30 * SETTLED_S), axis=0)).all(axis=1)
        steady, found = settled & [s.event == "fixation" for s in states], np.array([s is not None for s in seen])
        fitted, tested = np.flatnonzero(steady & found & ~is_test), np.flatnonzero(steady & found & is_test)
        tracker.fit([seen[n] for n in fitted], places_px[fitted], (1920, 1080), 53, 60)
        errors_deg = SCREEN.angle_deg(tracker.predict([seen[n] for n in tested]), [states[n].gaze_px for n in tested])
        missing = 1 - np.isfinite(errors_deg).sum() / (steady & is_test).sum()
        yield {"Mbit/s": mbit_s, "MB/min": megabytes, "error_deg": np.nanmean(errors_deg), "missing": missing}


def real(page: Any, study: Path) -> Iterator[dict[str, float]]:
    labels, tracker = read_labels("gaze-free"), Rtgaze(stills=True)
    # They are JPEGs, whose blocks would otherwise line up with the encoder's.
    shifted = (np.roll(image, (3, 5), (0, 1)) for image in read_images(labels))
    for mbit_s, megabytes, decoded in versions(page, study, shifted):
        seen, row = observe_images(tracker, decoded), {"Mbit/s": mbit_s, "MB/min": megabytes}
        for protocol, column in product(SETS["gaze-free"].protocols, ("error", "missing")):
            row[f"{protocol} {column}"] = score_stills(tracker, labels, seen, protocol)[column].mean()
        yield row


def main() -> None:
    with TemporaryDirectory() as folder, chromium() as (tabs, _):
        write_study(study := Path(folder, "study"))
        with serve_study(study) as address:
            (page := tabs.new_page()).goto(f"{address}texts.json")
            people = []
            for seed in SEEDS:
                people.append(pd.DataFrame(rendered(page, study, seed)))
                print(f"Synthetic person {seed}:\n{people[-1].round(3)}", flush=True)
            print(f"Their mean:\n{pd.concat(people).groupby('Mbit/s').mean().round(3)}", flush=True)
            print(f"Real, in % of the screen's width:\n{pd.DataFrame(real(page, study)).round(3)}")


if __name__ == "__main__":
    main()
