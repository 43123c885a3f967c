"""From stored observations to the tables of samples and events."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import groupby, islice, repeat
from pathlib import Path

import numpy as np
import pandas as pd

from rtgaze.core.errors import RtgazeError
from rtgaze.core.observation import Observation
from rtgaze.core.sample import Event, Sample
from rtgaze.core.settings import BlinkSignal, Detector
from rtgaze.events.detectors import ON_IMAGES, label_frames
from rtgaze.events.spans import ended_events
from rtgaze.gaze.sampler import GazeMap, Sampler
from rtgaze.offline.store import Store, observe_batches
from rtgaze.recording.folder import RecordingFolder
from rtgaze.recording.layout import EVENTS, SAMPLES, VIDEO, FrameRow
from rtgaze.recording.tables import TableWriter

BATCH = 256  # frames whose gaze is predicted at once


def write_outputs(
    recording: RecordingFolder,
    store: Store,
    map_of: Callable[[FrameRow], GazeMap],
    signal: BlinkSignal,
    detector: Detector,
    folder: Path,
) -> None:
    samples_path, events_path = folder / SAMPLES, folder / EVENTS
    with closing(TableWriter(events_path, Event._fields, flush_rows=False)) as table:
        samples = _written(_samples(store, map_of, signal), samples_path)
        if detector in ON_IMAGES:
            events = ended_events(samples, store.labels, recording.manifest.screen)
        else:
            for _ in samples:
                pass
            written = recording.samples(str(samples_path.absolute()))
            events = find_events(recording, written, detector).itertuples(index=False)
        for event in events:
            table.write(event)


def _samples(store: Store, map_of: Callable[[FrameRow], GazeMap], signal: BlinkSignal) -> Iterator[Sample]:
    sampler = Sampler(signal)
    for gaze_map, frames in groupby((seen for seen, _ in store.frames()), lambda seen: map_of(seen.row)):
        while batch := list(islice(frames, BATCH)):
            places_px: Iterable[np.ndarray | None] = repeat(None)
            if gaze_map.calibration and not store.replay:  # a batch may round otherwise than the live run did
                places_px = gaze_map.calibration.predict([seen.observation for seen in batch])
            for (row, observation, new_face), place_px in zip(batch, places_px, strict=False):
                if new_face:
                    sampler.forget_face()
                yield sampler.sample(row.frame, row.time, observation, gaze_map, place_px)


def _written(samples: Iterator[Sample], path: Path) -> Iterator[Sample]:
    with closing(TableWriter(path, Sample._fields, flush_rows=False)) as table:
        for sample in samples:
            table.write(sample)
            yield sample


SMALLEST_RADIUS = 0.01  # the clustering's, of the screen's width: about half a degree, which the eye itself drifts


def find_events(recording: RecordingFolder, samples: pd.DataFrame, detector: Detector) -> pd.DataFrame:
    """A detector that reads images gets them from the recording's video."""
    screen = recording.manifest.screen
    least_radius_px = SMALLEST_RADIUS * screen.width_px if screen else 0
    labels = label_frames(detector, samples, _observations(recording, samples), least_radius_px)
    rows = map(Sample._make, samples.itertuples(index=False, name=None))
    table = pd.DataFrame(ended_events(rows, labels.tolist(), screen), columns=Event._fields)
    return table.astype({name: kind for name, kind in Event.__annotations__.items() if kind is not str})


def _observations(recording: RecordingFolder, samples: pd.DataFrame) -> Iterable[Observation | None]:
    """None for a frame that the video lacks, if its sample has no face either or the run was killed."""
    recording.require_video()
    observed = (seen for ours, _ in observe_batches(recording, (), False) for seen in ours)
    seen = next(observed, None)
    for frame, face in zip(samples["frame"], samples["face"], strict=True):
        while seen is not None and seen.row.frame < frame:
            seen = next(observed, None)
        if seen is not None and seen.row.frame == frame:
            yield seen.observation
        elif face and recording.manifest.summary:
            raise RtgazeError(f"{recording.folder / VIDEO} has lost frame {frame}. Restore it, or leave out --events.")
        else:
            yield None
