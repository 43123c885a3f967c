"""What the networks saw in a recording, kept on disk so that a new calibration needs no second pass."""

from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import compress
from math import inf, isnan
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from rtgaze.calibration import eye_regions
from rtgaze.core.files import checksums, read_archive
from rtgaze.core.framing import UNMOVED, Framing
from rtgaze.core.observation import Identity, Observation, Picture, from_record, to_records
from rtgaze.core.settings import BlinkSignal, Detector
from rtgaze.core.targets import Target
from rtgaze.events.detectors import ON_IMAGES
from rtgaze.events.labeller import FIX_BLINK, GAP_S, UNSEEN, Labeller
from rtgaze.gaze.sampler import GazeMap, Sampler, is_left_out
from rtgaze.offline.observe import Observed
from rtgaze.recording.folder import RecordingFolder
from rtgaze.recording.layout import FrameRow

RECORDS, INDEX = "observations.bin", "observations.npz"
INDEXED = {
    "key",
    "checksum",
    "none",
    "frames",
    "flags",
    "labels",
    "pictures",
    "repeats",
    "identities",
    "framings",
    "others_seen",
    "detector",
}
# A frame's flags. The last three hold what only later frames have shown.
FACE, NEW_FACE, BLINK, NO_GAZE, LEFT_OUT, WRONG_FACE, WAS_FROZEN, WAS_BLINK = (1 << bit for bit in range(8))
LIDS_FALL_S = 0.05  # before a blink is flagged, and the gaze that is read follows them


class Stored(NamedTuple):
    """One frame as the store has it."""

    row: FrameRow
    observation: Observation | None
    new_face: bool
    label: int  # of the event that it belongs to
    blink: bool
    no_gaze: bool  # its eyes cannot be read
    left_out: bool  # it gives no sample
    repeats: int  # as in its sample


class StoreWriter:
    """Writes one model's observations. It labels events on the way, as eye images are kept only during `targets`."""

    def __init__(self, file: IO[bytes], signal: BlinkSignal, detector: Detector, targets: Sequence[Target]) -> None:
        self._targets, self._regions = sorted(targets), list[eye_regions.StoredRegion]()
        self._file, self._sampler, self._detector = file, Sampler(signal), detector
        # Our own detector always runs, so that the samples do not depend on the choice of another.
        self._labellers = {name: (Labeller(ON_IMAGES[name]), array("b")) for name in {"network", detector}}
        self.frames, self._flags = array("q"), array("B")
        self._times_s, self._pictures, self._repeats, self._identities = array("d"), array("b"), array("b"), array("d")
        self._framings: list[Framing] = []
        self._no_records, self._others_seen = np.empty(0), False
        self._voids: dict[tuple[float, int], int] = {}  # for each start and flag, the number of frames at its end

    def write(self, own_views: Sequence[Observed], observations: Sequence[Observation | None]) -> None:
        """Append a batch of frames, as rtgaze's own networks saw them and as the model did."""
        for (row, own, new_face, void_after_s, others_seen), observation in zip(own_views, observations, strict=True):
            if new_face:
                self._sampler.forget_face()
            self._sampler.skip(row.repeats)
            sample = self._sampler.sample(row.frame, row.time, observation, GazeMap())
            for labeller, labels in () if is_left_out(sample) else self._labellers.values():
                labels.extend(labeller.push(own if self._sampler.eyes_seen else None, bool(sample.blink)))
            picture, self._others_seen = own.picture if own else Picture.NEW, others_seen
            if void_after_s < inf:
                self._voids[void_after_s, WAS_FROZEN if picture is Picture.FROZEN else WRONG_FACE] = len(self.frames)
            self.frames.append(row.frame)
            self._times_s.append(row.time)
            self._pictures.append(picture)
            self._repeats.append(min(sample.repeats, 127))
            self._identities.extend(own.identity if own else Identity())
            self._framings.append(own.framing if own else UNMOVED)
            if own and own.eye_region and own.eye_region.image.size and row.frame % eye_regions.EVERY_FRAMES == 0:
                index = bisect_right(self._targets, row.time, key=lambda target: target.start)
                if index and row.time < (target := self._targets[index - 1]).stop:
                    self._regions.append(eye_regions.store_region(row.time, own.eye_region, (target.x, target.y)))
            flags = FACE * (own is not None) + NEW_FACE * new_face + BLINK * sample.blink
            self._flags.append(flags + NO_GAZE * isnan(sample.gaze_yaw) + LEFT_OUT * is_left_out(sample))
        if faces := [observation for observation in observations if observation]:
            self._file.write((records := to_records(faces)).tobytes())
            self._no_records = records[:0]

    def index(self) -> dict[str, np.ndarray]:
        """Return the arrays that say, for each frame that was written, what was found in it."""
        flags, labels = np.array(self._flags), np.full(len(self.frames), UNSEEN, np.int8)
        for labeller, known in self._labellers.values():
            known.extend(labeller.flush())
        kept = np.flatnonzero(flags & LEFT_OUT == 0)
        labels[kept] = self._labellers[self._detector][1]
        flags[kept[np.array(self._labellers["network"][1]) >= FIX_BLINK]] |= WAS_BLINK
        for (after_s, flag), stop in self._voids.items():
            flags[bisect_right(self._times_s, after_s) : stop] |= flag
        columns = {"frames": self.frames, "pictures": self._pictures, "repeats": self._repeats}
        arrays = {name: np.array(column) for name, column in columns.items()} | {"flags": flags, "labels": labels}
        arrays |= {"identities": np.reshape(self._identities, (-1, 3)), "others_seen": np.array(self._others_seen)}
        arrays["framings"] = np.array(self._framings, complex).reshape(-1, 2)
        arrays["detector"] = np.array(self._detector)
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

    Except for a replay, each frame is judged with the help of later ones.

    Attributes:
        samples: How many of these frames give a sample.
        frames_missing: How many of them the video lacked. They count as without a face.
        others_seen: Whether anyone else was in view.
    """

    def __init__(self, folder: Path, recording: RecordingFolder, model: str, replay: bool) -> None:
        self._path, self._recording, self._model, self.replay = folder / RECORDS, recording, model, replay
        index, frames = read_archive(folder / INDEX), recording.frames()
        self._wanted = (frames["used"] == 1).to_numpy() | (not replay)
        stored = frames["frame"][self._wanted].isin(index["frames"]).to_numpy()
        self._columns = {}
        for name in ("flags", "labels", "pictures", "repeats", "identities", "framings"):
            shape = (len(stored), *index[name].shape[1:])
            self._columns[name] = np.full(shape, UNSEEN if name == "labels" else 0, index[name].dtype)
            self._columns[name][stored] = index[name]
        flags = self._columns["flags"]
        if replay:
            flags &= WRONG_FACE - 1
        else:
            _judge_in_hindsight(
                flags, self._columns["labels"], frames["time"].to_numpy(), index["detector"] == "network"
            )
        self.regions, self.others_seen = eye_regions.from_arrays(index), bool(index["others_seen"])
        self._dtype, self.frames_missing = index["none"].dtype, int((~stored).sum())
        self.samples = int((flags & LEFT_OUT == 0).sum())

    def frames(self, wanted: Callable[[float], object] | None = None) -> Iterator[Stored]:
        """Yield each frame or, if `wanted` is given, only those at a time that it accepts."""
        camera, rows = self._recording.manifest.camera, compress(self._recording.frame_rows(), self._wanted)
        size_px = camera.width_px, camera.height_px
        *numbers, identities, framings = self._columns.values()
        columns = [column.tolist() for column in numbers]
        with self._path.open("rb") as file:
            for row, who, framing, flags, label, picture, repeats in zip(
                rows, identities, framings, *columns, strict=True
            ):
                data, seen = file.read(self._dtype.itemsize) if flags & FACE else None, None
                if wanted is not None and not wanted(row.time):
                    continue
                if data and not flags & WRONG_FACE:
                    picture = Picture.FROZEN if flags & WAS_FROZEN else Picture(picture)
                    seen = from_record(np.frombuffer(data, self._dtype)[0], self._model, size_px)
                    seen = replace(
                        seen, identity=Identity(*who.tolist()), picture=picture, framing=Framing(*framing.tolist())
                    )
                new_face, no_gaze, left_out = (bool(flags & flag) for flag in (NEW_FACE, NO_GAZE, LEFT_OUT))
                yield Stored(row, seen, new_face, label, bool(flags & BLINK), no_gaze, left_out, repeats)


def _judge_in_hindsight(flags: np.ndarray, labels: np.ndarray, times_s: np.ndarray, own_labels: bool) -> None:
    """Change the flags and labels where later frames have shown a blink, a frozen picture or a wrong face."""
    void = (flags & WRONG_FACE > 0) | ((flags & WAS_FROZEN > 0) & (flags & BLINK == 0))
    blink = (flags & (BLINK | WAS_BLINK) > 0) & ~void
    flags[void] &= 255 - LEFT_OUT - BLINK
    flags[void] |= NO_GAZE
    flags[blink] |= BLINK | NO_GAZE
    labels[void] = UNSEEN
    if own_labels:  # another detector's events are its own, blinks included
        labels[blink] |= FIX_BLINK
    kept = np.flatnonzero(flags & LEFT_OUT == 0)
    for at in np.flatnonzero(np.diff(blink[kept].astype(int)) > 0):
        before, first = kept[at : at + 2]
        if times_s[first] - times_s[before] <= GAP_S:
            flags[min(before, np.searchsorted(times_s, times_s[first] - LIDS_FALL_S)) : first] |= NO_GAZE
