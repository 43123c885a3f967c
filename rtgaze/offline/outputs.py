"""From stored observations to the tables of samples and events."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import groupby, islice, repeat
from pathlib import Path

import numpy as np

from rtgaze.event import Event
from rtgaze.events.detectors import ON_IMAGES
from rtgaze.events.spans import ended_events
from rtgaze.gaze.sampler import GazeMap, Sampler
from rtgaze.offline.events import find_events
from rtgaze.offline.store import Store
from rtgaze.recording.layout import EVENTS, SAMPLES, FrameRow
from rtgaze.recording.recording import Recording
from rtgaze.recording.rows import TableWriter
from rtgaze.sample import Sample
from rtgaze.settings import BlinkSignal, Detector

BATCH = 256  # frames whose gaze is predicted at once


def write_outputs(
    recording: Recording,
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
