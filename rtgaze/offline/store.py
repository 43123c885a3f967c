"""The networks' pass over a recording, kept on disk so that a new calibration needs no second pass."""

from array import array
from bisect import bisect_right
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from itertools import compress, islice
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from rtgaze.calibration import eye_regions
from rtgaze.capture.decode import ImageMaker
from rtgaze.core.files import checksums, read_archive
from rtgaze.core.observation import Observation, from_record, to_records
from rtgaze.core.settings import OWN, BlinkSignal, Detector
from rtgaze.core.targets import Target
from rtgaze.events.blinks import BlinkDetector, Lids
from rtgaze.events.detectors import ON_IMAGES
from rtgaze.events.labeller import UNSEEN, Labeller
from rtgaze.recording.folder import RecordingFolder
from rtgaze.recording.layout import FrameRow
from rtgaze.vision.estimator import observe_face
from rtgaze.vision.follow import FaceFollower
from rtgaze.vision.model import Model

BATCH = 16  # frames. Besides serving a GPU, it keeps each network in the processor's cache for a while.
RECORDS, INDEX = "observations.bin", "observations.npz"
INDEXED = {"key", "checksum", "none", "frames", "flags", "labels"}
FACE, NEW_FACE, BLINK = 1, 2, 4


class Observed(NamedTuple):
    """One frame, and what a model saw in it."""

    row: FrameRow
    observation: Observation | None
    new_face: bool  # a face was picked afresh since the frame before


def observe_batches(
    recording: RecordingFolder, models: Sequence[Model], replay: bool, on_frame: Callable[[], None] = lambda: None
) -> Generator[tuple[list[Observed], list[list[Observation | None]]], None, None]:
    """Run the networks over a recording's video. All models share its decoding and its face mesh.

    Args:
        recording: The recording, which must have a video.
        models: The models to run.
        replay: Give each stage exactly the frames that it saw in the live run, instead of all.
        on_frame: Is called for each frame that is decoded.

    Yields:
        For each batch of frames, what rtgaze's own networks saw, and a list of each model's observations.
    """
    follower, to_image = FaceFollower(recording.manifest.settings.face), ImageMaker(recording.manifest.camera)
    eyes = next((model.eyes for model in models if model.name == OWN), None)
    pictures, new_face = recording.pictures(), False
    while batch := list(islice(pictures, BATCH)):
        followed = []
        for row, picture in batch:
            on_frame()
            if row.new_face:
                follower.reset(row.pick_near)
                new_face = True
            if row.followed or not replay:
                face = follower.follow(image := to_image(picture), row.time)
                if row.used or not replay:
                    followed.append((row, new_face, image, face))
                    new_face = False
        seen = [(image, face, observe_face(image, face, row.time, eyes)) for row, _, image, face in followed]
        own_views = [Observed(row, own, afresh) for (row, afresh, *_), (*_, own) in zip(followed, seen, strict=True)]
        yield own_views, [model.read(seen) for model in models]


class StoreWriter:
    """Writes one model's observations. It labels events on the way, as eye images are kept only during `targets`."""

    def __init__(self, file: IO[bytes], signal: BlinkSignal, detector: Detector, targets: Sequence[Target]) -> None:
        self._targets, self._regions = sorted(targets), list[eye_regions.StoredRegion]()
        self._file, self._signal = file, signal
        self._blinks, self._labeller = BlinkDetector(signal), Labeller(ON_IMAGES[detector])
        self.frames, self._flags, self._labels = array("q"), array("b"), array("b")
        self._no_records = np.empty(0)

    def write(self, own_views: Sequence[Observed], observations: Sequence[Observation | None]) -> None:
        """Append a batch of frames, as rtgaze's own networks saw them and as the model did."""
        for (row, own, new_face), observation in zip(own_views, observations, strict=True):
            self._blinks = BlinkDetector(self._signal) if new_face else self._blinks
            blink = self._blinks.update(row.time, observation) is Lids.BLINK
            self._labels.extend(self._labeller.push(own, blink))
            self.frames.append(row.frame)
            if own and own.eye_region and own.eye_region.image.size and row.frame % eye_regions.EVERY_FRAMES == 0:
                index = bisect_right(self._targets, row.time, key=lambda target: target.start)
                if index and row.time < (target := self._targets[index - 1]).stop:
                    self._regions.append(eye_regions.store_region(row.time, own.eye_region, (target.x, target.y)))
            self._flags.append(FACE * (own is not None) + NEW_FACE * new_face + BLINK * blink)
        if faces := [observation for observation in observations if observation]:
            self._file.write((records := to_records(faces)).tobytes())
            self._no_records = records[:0]

    def index(self) -> dict[str, np.ndarray]:
        """Return the arrays that say, for each frame that was written, what was found in it."""
        self._labels.extend(self._labeller.flush())
        columns = {"frames": self.frames, "flags": self._flags, "labels": self._labels}
        arrays = {name: np.array(column) for name, column in columns.items()}
        return {"none": self._no_records} | arrays | eye_regions.to_arrays(self._regions)


@contextmanager
def writing_store(
    draft: Path, folder: Path, key: str, signal: BlinkSignal, detector: Detector, targets: Sequence[Target]
) -> Iterator[StoreWriter]:
    """Yield a writer of observations, whose files move from `draft` to `folder` once they are whole.

    Args:
        draft: Where they are written.
        folder: The model's folder of results.
        key: A hash of all that the observations depend on.
        signal: The signal from which blinks are found.
        detector: The detector of events, which must be one that reads images.
        targets: The calibration's targets, during which the eyes' images are kept.
    """
    with (draft / RECORDS).open("wb") as file:
        yield (writer := StoreWriter(file, signal, detector, targets))
    np.savez(draft / INDEX, key=key, checksum=checksums(draft, [RECORDS])[RECORDS], **writer.index())  # type: ignore[arg-type]
    folder.mkdir(exist_ok=True)
    for name in (RECORDS, INDEX):
        (draft / name).replace(folder / name)


def is_stored(folder: Path, key: str) -> bool:
    """Return whether `folder` holds undamaged observations that were written with this `key`."""
    try:
        index = read_archive(folder / INDEX)
        return (
            index.keys() >= INDEXED
            and index["key"] == key
            and index["checksum"] == checksums(folder, [RECORDS])[RECORDS]
        )
    except (OSError, ValueError):
        return False


class Store:
    """Reads one model's stored observations: of every frame or, for a `replay`, of those that were used live.

    Attributes:
        labels: The event label of each of these frames.
        frames_missing: How many of them the video lacked. They count as without a face.
    """

    def __init__(self, folder: Path, recording: RecordingFolder, model: str, replay: bool) -> None:
        self._path, self._recording, self._model, self.replay = folder / RECORDS, recording, model, replay
        index, frames = read_archive(folder / INDEX), recording.frames()
        self._wanted = (frames["used"] == 1).to_numpy() | (not replay)
        stored = frames["frame"][self._wanted].isin(index["frames"]).to_numpy()
        self._flags, self.labels = np.zeros(len(stored), np.int8), np.full(len(stored), UNSEEN, np.int8)
        self._flags[stored], self.labels[stored] = index["flags"], index["labels"]
        self.regions = eye_regions.from_arrays(index)
        self._dtype, self.frames_missing = index["none"].dtype, int((~stored).sum())

    def frames(self, wanted: Callable[[float], object] | None = None) -> Iterator[tuple[Observed, bool]]:
        """Yield each frame with its blink flag or, if `wanted` is given, only those at a time that it accepts."""
        camera, rows = self._recording.manifest.camera, compress(self._recording.frame_rows(), self._wanted)
        size_px = camera.width_px, camera.height_px
        with self._path.open("rb") as file:
            for row, flags in zip(rows, self._flags.tolist(), strict=True):
                data = file.read(self._dtype.itemsize) if flags & FACE else None
                if wanted is None or wanted(row.time):
                    seen = from_record(np.frombuffer(data, self._dtype)[0], self._model, size_px) if data else None
                    yield Observed(row, seen, bool(flags & NEW_FACE)), bool(flags & BLINK)
