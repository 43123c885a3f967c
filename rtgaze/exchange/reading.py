"""Open recordings and studies in Python, as DataFrames."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from rtgaze.analysis.tracking import LIVE, Tracking, check_tables, named, read_tracking, trackings_of
from rtgaze.analysis.trials import cut_trials
from rtgaze.core.errors import RtgazeError, naming
from rtgaze.core.settings import OWN
from rtgaze.recording.folder import Paths, RecordingFolder, find_recordings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LABELS = ("recording", "participant", "session", "model")
LISTED = 10  # recordings that a study's `repr` names


class Recording:
    """One recording with one set of results. Times are seconds, and places are pixels from the top left.

    Attributes:
        samples: A row for each frame. `raw_x` and `raw_y` are calibrated gaze, and `x` and `y` are filtered too.
        events: A row for each fixation, saccade and blink.
        markers: The `time`, `stream` and `text` of each marker, in order of time.
        trials: A row for each trial that the markers describe, with its variables, `start` and `stop`.
        checks: A row for each calibration, validation and drift check, with its errors.
        screen: The screen, or None if it is not known.
        folder: Where the recording is stored.
        name: The folder's name or, in a study, its path within the study.
        participant: The participant's label, or else the name.
        session: The session's label, or "".
        model: The model that `process` ran, or "live" for what the tracker sent while it recorded.
        notes: What a user of these results should know, such as that the run was killed.
    """

    def __init__(self, tracking: Tracking) -> None:
        manifest, self._tracking = tracking.recording.manifest, tracking
        self.folder, self.name, self.model = tracking.recording.folder, tracking.name, tracking.model
        self.participant, self.session = tracking.participant, manifest.labels.session or ""
        self.screen, self.notes = manifest.screen, tracking.remarks
        self.samples, self.events = tracking.samples, tracking.stored_events
        self.markers = tracking.markers.reset_index(drop=True)
        self.trials = cut_trials(self.markers, self.samples["time"].iloc[-1], notes=self.notes)
        self.checks = check_tables(tracking)["checks"]

    def plot(self) -> "Figure":
        """Return a Matplotlib figure of raw and filtered gaze over time, with the fixations."""
        from rtgaze.report.figures import plot_recording

        return plot_recording(self._tracking)

    def __repr__(self) -> str:
        duration_s = self.samples["time"].iloc[-1] - self.samples["time"].iloc[0]
        session = f", session {self.session}" if self.session else ""
        return "\n  ".join(
            [
                f"Recording {self.name}: participant {self.participant}{session}, screen {self.screen or 'unknown'}",
                f"{len(self.samples)} samples in {duration_s:.1f} s ({self.model}), "
                f"{self.samples['raw_x'].notna().mean():.0%} with gaze on the screen",
                f"{len(self.events)} events, {len(self.markers)} markers, {len(self.trials)} trials",
                *map(str, self._tracking.checks),
                *self.notes,
            ]
        )


@dataclass(repr=False, eq=False)
class Study:
    """Several recordings. Its tables stack theirs, and add `recording`, `participant`, `session` and `model`.

    Attributes:
        recordings: The recordings that could be read.
        failures: The reason for each that could not, by its name.
    """

    recordings: list[Recording]
    failures: dict[str, str]

    @cached_property
    def samples(self) -> pd.DataFrame:
        """The samples of all recordings. Each keeps its own clock and screen."""
        return self._stacked("samples")

    @cached_property
    def events(self) -> pd.DataFrame:
        """All their fixations, saccades and blinks."""
        return self._stacked("events")

    @cached_property
    def markers(self) -> pd.DataFrame:
        """All their markers."""
        return self._stacked("markers")

    @cached_property
    def trials(self) -> pd.DataFrame:
        """All their trials."""
        return self._stacked("trials")

    @cached_property
    def checks(self) -> pd.DataFrame:
        """All their calibrations, validations and drift checks."""
        return self._stacked("checks")

    def _stacked(self, name: str) -> pd.DataFrame:
        tables = []
        for one in self.recordings:
            table = getattr(one, name).rename(columns={label: f"marker_{label}" for label in LABELS})
            labels = dict(zip(LABELS, (one.name, one.participant, one.session, one.model), strict=True))
            tables.append(table.assign(**labels)[[*LABELS, *table]])
        columns = list(dict.fromkeys(column for table in tables for column in table))
        # An empty table or column would change the type of the others' values.
        filled = [table.dropna(axis=1, how="all") for table in tables if len(table)]
        return pd.concat(filled or tables[:1], ignore_index=True).reindex(columns=columns)

    def __repr__(self) -> str:
        participants = len({one.participant for one in self.recordings})
        lines = [f"Study of {len(self.recordings)} recordings from {participants} participants"]
        lines += [f"{r.name}: {len(r.samples)} samples ({r.model}), {len(r.trials)} trials" for r in self.recordings]
        lines[LISTED + 1 :] = ["..."] if len(self.recordings) > LISTED else []
        lines += [note for one in self.recordings for note in one.notes]
        return "\n  ".join(lines + [f"Failed: {reason}" for reason in self.failures.values()])


def read_recording(path: Path | str, model: str | None = None) -> Recording:
    """Open one recording.

    Args:
        path: The recording's folder.
        model: Whose results to take, or "live" for what the tracker sent. By default they are the ones that `analyze`
            uses: those of `process` if it has run, and else the live ones. Of several models, rtgaze's is taken.

    Returns:
        The recording and its tables.

    Raises:
        RtgazeError: If the folder is no recording, or the results are missing, out of date or damaged.
    """
    if Path(path) not in find_recordings(path):
        raise RtgazeError(f"{path} is not a recording, but holds some. Give one of them, or use `rtgaze.read_study`.")
    (name,) = named([Path(path)])
    return Recording(chosen_tracking(Path(path), name, model))


def read_study(paths: Paths, model: str | None = None) -> Study:
    """Open all the recordings of a study.

    Args:
        paths: A folder with recordings anywhere below it, or several folders.
        model: Whose results to take, as in `read_recording`.

    Returns:
        The recordings and their stacked tables. One that cannot be read gives a warning, and is in `failures`.

    Raises:
        RtgazeError: If there is no recording that can be read.
    """
    study = Study([], {})
    for name, folder in named(find_recordings(paths)).items():
        try:
            study.recordings.append(Recording(chosen_tracking(folder, name, model)))
        except RtgazeError as error:
            study.failures[name] = naming(folder, error)
    if not study.recordings:
        raise RtgazeError(next(iter(study.failures.values())))
    for reason in study.failures.values():
        warnings.warn(reason, stacklevel=2)
    return study


def chosen_tracking(folder: Path, name: str, model: str | None) -> Tracking:
    """Return the results in `folder` that `read_recording` takes for `model`. Messages call the recording `name`."""
    recording, wanted = RecordingFolder(folder), Path(model or OWN).name.casefold().removesuffix(".onnx")
    if wanted == LIVE and not recording.manifest.imported:
        recording.require_ended()
        return read_tracking(recording, name, Path(), None)
    by_model = {tracking.model.casefold(): tracking for tracking in trackings_of(recording, name)}
    if model is None and len(by_model) == 1:
        return by_model.popitem()[1]
    if wanted not in by_model:
        raise RtgazeError(f"{folder} has no results of {wanted}. Give `model=` one of {', '.join(by_model)}.")
    return by_model[wanted]
