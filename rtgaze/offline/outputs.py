"""From stored observations to the tables of samples and events."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import compress, groupby, islice, repeat, tee
from math import inf
from operator import itemgetter
from pathlib import Path

import pandas as pd

from rtgaze.core.errors import RtgazeError
from rtgaze.core.observation import SOMEONE_ELSE, UNCLEAR, Observation, Picture
from rtgaze.core.sample import Event, Sample
from rtgaze.core.screen import Screen
from rtgaze.core.settings import BlinkSignal, Detector
from rtgaze.events.detectors import ON_IMAGES, label_frames
from rtgaze.events.labeller import GAP_S
from rtgaze.events.spans import ended_events
from rtgaze.gaze.sampler import GazeMap, Sampler
from rtgaze.offline.observe import observe_recording
from rtgaze.offline.store import Store
from rtgaze.recording.folder import RecordingFolder
from rtgaze.recording.layout import EVENTS, SAMPLES, VIDEO, FrameRow
from rtgaze.recording.tables import TableWriter
from rtgaze.vision.people import OTHER_FACES

BATCH = 256  # frames whose gaze is predicted at once
BEFORE_BLINK_FRAMES = 3  # may lack gaze, and yet show the eyes
SMALLEST_RADIUS = 0.01  # of the clustering, in screen widths: about half a degree, which the eye itself drifts
DOUBTS = (
    "The picture was frozen for {:.1f} s, which count as missing.",
    "The face was upside down for {:.1f} s, which count as missing.",
    "For {:.1f} s it is unclear whether the face was the participant's. The samples' `identity_doubt` is 1 there.",
    "For {:.1f} s the face was probably someone else's. The samples' `identity_doubt` is 2 there, and no analysis "
    "uses them.",
    "For {:.1f} s the camera was zoomed, rolled or shifted from where it began. Gaze is corrected for a zoom and a "
    "roll, and a shift raises its expected error.",
)


def write_outputs(
    recording: RecordingFolder,
    store: Store,
    map_of: Callable[[FrameRow], GazeMap],
    signal: BlinkSignal,
    detector: Detector,
    folder: Path,
) -> list[str]:
    """Write `samples.csv` and `events.csv` from stored observations, without holding them all in memory.

    Args:
        recording: The recording that was observed.
        store: What one model saw in its frames.
        map_of: Gives the calibration and drift correction that hold for a frame.
        signal: The signal from which blinks are found.
        detector: The detector of events.
        folder: Where the tables go.

    Returns:
        What a user should know about the faces and pictures.
    """
    samples_path, events_path, doubts = folder / SAMPLES, folder / EVENTS, Doubts()
    with closing(TableWriter(events_path, Event._fields, flush_rows=False)) as table:
        labelled = _written(_samples(store, map_of, signal, doubts), samples_path)
        if detector in ON_IMAGES:
            samples, labels = (map(itemgetter(part), each) for part, each in enumerate(tee(labelled)))
            events = ended_events(samples, labels, recording.manifest.screen)
        else:
            for _ in labelled:
                pass
            written = recording.samples(str(samples_path.absolute()))
            events = find_events(recording, written, detector).itertuples(index=False)
        for event in events:
            table.write(event)
    return doubts.notes(store.others_seen)


class Doubts:
    """Adds up the time in which a video's picture was frozen, its face in doubt, or its camera moved."""

    def __init__(self) -> None:
        self._totals_s: dict[str, float] = defaultdict(float)
        self._last_s = inf

    def see(self, sample: Sample, observation: Observation | None) -> None:
        """Take the next sample, with the observation that it was made of."""
        step_s, self._last_s = min(max(sample.time - self._last_s, 0), GAP_S), sample.time
        if observation is not None:
            frozen = observation.picture is Picture.FROZEN and not sample.blink
            found = frozen, observation.upside_down, *(sample.identity_doubt == d for d in (UNCLEAR, SOMEONE_ELSE))
            for doubt in compress(DOUBTS, (*found, observation.framing.is_noticeable)):
                self._totals_s[doubt] += step_s

    def notes(self, others_seen: bool) -> list[str]:
        """Return a sentence for each kind of doubt, and one if other faces were seen."""
        return [doubt.format(total_s) for doubt, total_s in self._totals_s.items()] + [OTHER_FACES] * others_seen


def _samples(
    store: Store, map_of: Callable[[FrameRow], GazeMap], signal: BlinkSignal, doubts: Doubts
) -> Iterator[tuple[Sample, int]]:
    """Each sample with its label."""
    sampler = Sampler(signal)
    for gaze_map, frames in groupby(store.frames(), lambda frame: map_of(frame.row)):
        while batch := list(islice(frames, BATCH)):
            # A batch may round otherwise than the live run did.
            places_px = repeat(None) if store.replay else gaze_map.predict([frame.observation for frame in batch])
            for frame, place_px in zip(batch, places_px, strict=False):
                row, observation = frame.row, frame.observation
                if frame.new_face:
                    sampler.forget_face()
                sampler.skip(row.repeats)
                sample = sampler.sample(row.frame, row.time, observation, gaze_map, place_px, frame.no_gaze)
                if store.replay:
                    sample = sample._replace(identity_doubt=row.identity_doubt)
                else:  # the store's flag has had the benefit of later frames
                    sample = sample._replace(blink=int(frame.blink))
                doubts.see(sample, observation)
                if not frame.left_out:
                    yield sample, frame.label


def _written(labelled: Iterator[tuple[Sample, int]], path: Path) -> Iterator[tuple[Sample, int]]:
    with closing(TableWriter(path, Sample._fields, flush_rows=False)) as table:
        for sample, label in labelled:
            table.write(sample)
            yield sample, label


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
    observed = (seen for batch, _ in observe_recording(recording) for seen in batch)
    seen = next(observed, None)
    before_blink = samples["blink"][::-1].rolling(BEFORE_BLINK_FRAMES + 1, min_periods=1).max()[::-1] == 1
    for frame, face, readable in zip(
        samples["frame"], samples["face"], samples["gaze_yaw"].notna() | before_blink, strict=True
    ):
        while seen is not None and seen.row.frame < frame:
            seen = next(observed, None)
        if seen is not None and seen.row.frame == frame:
            yield seen.observation if readable else None
        elif face and recording.manifest.summary:
            raise RtgazeError(f"{recording.folder / VIDEO} has lost frame {frame}. Restore it, or leave out `events=`.")
        else:
            yield None
