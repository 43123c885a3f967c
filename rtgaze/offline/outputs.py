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
from rtgaze.core.screen import Screen
from rtgaze.core.settings import BlinkSignal, Detector
from rtgaze.events.detectors import ON_IMAGES, label_frames
from rtgaze.events.spans import ended_events
from rtgaze.gaze.sampler import GazeMap, Sampler
from rtgaze.offline.store import Store, observe_batches
from rtgaze.recording.folder import RecordingFolder
from rtgaze.recording.layout import EVENTS, SAMPLES, VIDEO, FrameRow
from rtgaze.recording.tables import TableWriter

BATCH = 256  # frames whose gaze is predicted at once
SMALLEST_RADIUS = 0.01  # of the clustering, in screen widths: about half a degree, which the eye itself drifts


def write_outputs(
    recording: RecordingFolder,
    store: Store,
    map_of: Callable[[FrameRow], GazeMap],
    signal: BlinkSignal,
    detector: Detector,
    folder: Path,
) -> None:
    """Write `samples.csv` and `events.csv` from stored observations, without holding them all in memory.

    Args:
        recording: The recording that was observed.
        store: What one model saw in its frames.
        map_of: Gives the calibration and drift correction that hold for a frame.
        signal: The signal from which blinks are found.
        detector: The detector of events.
        folder: Where the tables go.
    """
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


def find_events(recording: RecordingFolder, samples: pd.DataFrame, detector: Detector) -> pd.DataFrame:
    """Return the table of events in a recording's samples. A detector that reads images gets them from its video."""
    screen = recording.manifest.screen
    return event_table(samples, label_samples(samples, detector, screen, _observations(recording, samples)), screen)


def label_samples(
    samples: pd.DataFrame, detector: Detector, screen: Screen | None, observations: Iterable[Observation | None] = ()
) -> list[int]:
    """Return a detector's label for each sample. One that reads images needs an observation for each."""
    return label_frames(detector, samples, observations, SMALLEST_RADIUS * screen.width_px if screen else 0).tolist()


def event_table(samples: pd.DataFrame, labels: Iterable[int], screen: Screen | None) -> pd.DataFrame:
    """Return the events that a label for each sample gives, with the columns of `events.csv`."""
    rows = map(Sample._make, samples.itertuples(index=False, name=None))
    table = pd.DataFrame(ended_events(rows, labels, screen), columns=Event._fields)
    return table.astype({name: kind for name, kind in Event.__annotations__.items() if kind is not str})


def _observations(recording: RecordingFolder, samples: pd.DataFrame) -> Iterable[Observation | None]:
    """None for a frame that the video lacks, if its sample has no face either or the run was killed."""
    recording.require_video()
    observed = (seen for batch, _ in observe_batches(recording, (), False) for seen in batch)
    seen = next(observed, None)
    for frame, face in zip(samples["frame"], samples["face"], strict=True):
        while seen is not None and seen.row.frame < frame:
            seen = next(observed, None)
        if seen is not None and seen.row.frame == frame:
            yield seen.observation
        elif face and recording.manifest.summary:
            raise RtgazeError(f"{recording.folder / VIDEO} has lost frame {frame}. Restore it, or leave out `events=`.")
        else:
            yield None
