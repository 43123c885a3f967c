"""What the browser's video compression costs in accuracy: `python -m benchmarks.online_bit_rate`.

Chromium encodes the same frames at each bit rate, with the page's own settings. Each version is then calibrated and
scored by itself. The rendered cohort was filmed at 15 Hz, and the real frames are 0.2 to 0.35 s apart. Yet each frame
gets only the bits of a thirtieth of a second, which is harsher than a real recording.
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

from benchmarks.cohort import score_person
from rtgaze.capture.decode import ImageMaker
from rtgaze.gaze.sampler import GazeMap, Sampler
from rtgaze.online.study import write_study
from rtgaze.vision.estimator import Estimator
from rtgaze.web.uploads import serve_study
from tools.score.contenders import Rtgaze
from tools.score.protocols import SETS, observe_images, read_images, read_labels, score_stills
from tools.simulate.browser import chromium
from tools.simulate.people import RATE_HZ, SEEDS, person_folder

MBIT_S = (1, 2, 4)
PEOPLE = 4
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
    """One person of the cohort. `shift_deg` is how far compression moved the uncalibrated gaze of single frames."""
    folder, original_deg = person_folder(seed, (1280, 720)), None
    with av.open(str(folder / "video.mp4")) as video:
        images = (frame.to_ndarray(format="bgr24") for frame in video.decode(video=0))
        for mbit_s, megabytes, decoded in versions(page, study, images):
            estimator = Estimator()
            seen = [estimator.observe(image, number / RATE_HZ) for number, image in enumerate(decoded)]
            samples = pd.DataFrame([Sampler().sample(0, 0, each, GazeMap()) for each in seen])
            gaze_deg, (_, looks) = samples[["gaze_yaw", "gaze_pitch"]], score_person(folder, seen, "geometric")
            original_deg = gaze_deg if original_deg is None else original_deg
            still = looks["phase"] == "still"
            yield {
                "Mbit/s": mbit_s,
                "MB/min": megabytes,
                "still_deg": looks["accuracy"][still].mean(),
                "moved_deg": looks["accuracy"][~still].mean(),
                "missing": looks["lost"].mean(),
                "shift_deg": np.nanmedian(np.linalg.norm(gaze_deg - original_deg, axis=1)),
            }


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
            for seed in SEEDS[:PEOPLE]:
                people.append(pd.DataFrame(rendered(page, study, seed)))
                print(f"Synthetic person {seed}:\n{people[-1].round(3)}", flush=True)
            print(f"Their mean:\n{pd.concat(people).groupby('Mbit/s').mean().round(3)}", flush=True)
            print(f"Real, in % of the screen's width:\n{pd.DataFrame(real(page, study)).round(3)}")


if __name__ == "__main__":
    main()
