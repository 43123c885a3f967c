"""The events of a table of samples, by any detector."""

from collections.abc import Iterable

import pandas as pd

from rtgaze.errors import RtgazeError
from rtgaze.event import Event
from rtgaze.events.detectors import label_frames
from rtgaze.events.spans import ended_events
from rtgaze.observation import Observation
from rtgaze.offline.observe import observe_batches
from rtgaze.recording.layout import VIDEO
from rtgaze.recording.recording import Recording
from rtgaze.sample import Sample
from rtgaze.settings import Detector

SMALLEST_RADIUS = 0.01  # the clustering's, of the screen's width: about half a degree, which the eye itself drifts


def find_events(recording: Recording, samples: pd.DataFrame, detector: Detector) -> pd.DataFrame:
    """A detector that reads images gets them from the recording's video."""
    screen = recording.manifest.screen
    least_radius_px = SMALLEST_RADIUS * screen.width_px if screen else 0
    labels = label_frames(detector, samples, _observations(recording, samples), least_radius_px)
    rows = map(Sample._make, samples.itertuples(index=False, name=None))
    table = pd.DataFrame(ended_events(rows, labels.tolist(), screen), columns=Event._fields)
    return table.astype({name: kind for name, kind in Event.__annotations__.items() if kind is not str})


def _observations(recording: Recording, samples: pd.DataFrame) -> Iterable[Observation | None]:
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
