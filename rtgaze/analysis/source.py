"""One set of samples to analyse: a recording's processed ones, model by model, or else its live ones."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from rtgaze.core.check import Check
from rtgaze.core.errors import RtgazeError
from rtgaze.core.screen import Screen
from rtgaze.core.settings import Detector, Settings
from rtgaze.offline.results import PROVENANCE, Processing, calibration_inputs, read_processing
from rtgaze.recording import layout
from rtgaze.recording.folder import RecordingFolder

LIVE = "live"
MIN_SAMPLES = 3
STRAY_S = 600  # markers may well outlast a camera that failed, but not by this much


@dataclass(frozen=True)
class Source:
    """`name` tells the recording from the others of its study, and `file` is the samples' place in it."""

    recording: RecordingFolder
    name: str
    model: str
    file: Path
    networks: str
    settings: Settings
    checks: list[Check]
    detector: Detector  # of the stored events
    samples: pd.DataFrame
    markers: pd.DataFrame
    stored_events: pd.DataFrame
    remarks: list[str]  # for whoever uses the results

    @property
    def participant(self) -> str:
        return self.recording.manifest.labels.participant or self.name

    @property
    def screen(self) -> Screen:
        if self.recording.manifest.screen is None:
            raise RtgazeError(f"{self.recording.folder} has no screen, and so no gaze on one. Record with --screen.")
        return self.recording.manifest.screen

    @property
    def has_degrees(self) -> bool:
        return self.recording.manifest.screen is not None and self.screen.has_geometry

    def gaze(self, filtered: bool = False) -> pd.DataFrame:
        """`time, frame, x, y` in pixels."""
        return self.gaze_in(self.samples[["x", "y"]].to_numpy() if filtered else self.raw_px)

    def events(self, detector: Detector | None) -> pd.DataFrame:
        """The stored ones, unless another detector is named."""
        if detector in (None, self.detector):
            return self.stored_events
        from rtgaze.offline.outputs import find_events

        return find_events(self.recording, self.samples, detector or self.detector)

    def gaze_in(self, places: np.ndarray) -> pd.DataFrame:
        """A gaze table of (n, 2) places, one for each sample."""
        return self.samples[["time", "frame"]].assign(x=places[:, 0], y=places[:, 1])

    @property
    def raw_px(self) -> np.ndarray:
        return self.samples[["raw_x", "raw_y"]].to_numpy()


def named(folders: Sequence[Path]) -> dict[str, Path]:
    """By their paths below the folder that they share. A name can serve as a relative path."""
    paths = [folder.resolve() for folder in folders]
    if len({path.anchor for path in paths}) > 1:  # on several drives
        names = [path.as_posix().replace(":", "").lstrip("/") for path in paths]
    else:
        root = os.path.commonpath([path.parent for path in paths])
        names = [path.relative_to(root).as_posix() for path in paths]
    # A name from an old archive may not be Unicode, which no table can hold.
    return {os.fsencode(name).decode(errors="backslashreplace"): path for name, path in zip(names, paths, strict=True)}


def sources_of(recording: RecordingFolder, name: str) -> Iterator[Source]:
    """Results that are unfinished, stale or damaged are an error, and never a reason to take the live ones."""
    recording.require_ended()
    processed = recording.folder / layout.PROCESSED
    folders = sorted(p for p in processed.iterdir() if p.is_dir() and p.name[0] != ".") if processed.exists() else []
    if recording.manifest.imported and not any(processed.glob(f"*/{PROVENANCE}")):
        raise RtgazeError(f"{recording.folder} was imported, and not yet tracked. Run `rtgaze process` on it.")
    records = {folder: read_processing(folder) for folder in reversed(folders)}  # an unfinished one is named first
    for folder, made in reversed(records.items()):
        if made.fitted_on != calibration_inputs(recording):
            raise RtgazeError(
                f"{folder} is older than the recording's targets or manifest. Run `rtgaze process` with that "
                "model, or remove the folder."
            )
        yield _source(recording, name, folder.relative_to(recording.folder), made)
    if not folders:
        yield _source(recording, name, Path(), None)


def _source(recording: RecordingFolder, name: str, place: Path, made: Processing | None) -> Source:
    manifest, file, checksums = recording.manifest, place / layout.SAMPLES, made.checksums if made else {}
    samples = recording.samples(str(file), checksums.get(layout.SAMPLES))
    if len(samples) < MIN_SAMPLES:
        raise RtgazeError(f"{recording.folder} holds next to no samples. Leave it out.")
    markers, remarks = recording.markers(), recording.remarks(name)
    near = markers["time"].between(samples["time"].iloc[0] - STRAY_S, samples["time"].iloc[-1] + STRAY_S)
    if not near.all():
        remarks.append(f"{(~near).sum()} markers of {name} lie far outside it and are left out. Use LSL's clock.")
    if made and made.frames_missing:
        remarks.append(f"{made.frames_missing} frames of {name} are lost from its video, and count as without a face.")
    return Source(
        recording=recording,
        name=name,
        model=place.name or LIVE,
        file=file,
        networks=(made or manifest).model,
        settings=(made or manifest).settings,
        checks=made.checks if made else list(recording.checks().values()),
        detector=made.events if made else "network",
        samples=samples,
        markers=markers[near],
        stored_events=recording.events(str(place / layout.EVENTS), checksums.get(layout.EVENTS)),
        remarks=remarks,
    )
