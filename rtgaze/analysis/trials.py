"""Cut an experiment into trials by its markers, and its samples into spans of time.

trial 3 condition=related target=top_left     starts a trial
word   (or: trial 3 word)                     an event in it; any key=value joins the trial's variables
trial_end                                     ends it, as the next `trial` or the recording's end would
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rtgaze.core.errors import RtgazeError
from rtgaze.core.markers import parse_marker
from rtgaze.gaze.quality import filled, frame_periods_s, known

OPENERS = {"trial": [], "trial_start": ["start"], "trial_end": ["end"]}
EDGES = ("start", "end")
# The columns that the analysis puts beside a trial's variables.
OWN_COLUMNS = {
    *("recording", "participant", "model", "number", "trial", "start", "stop", "onset", "data_loss", "excluded"),
    *("exclusion_code", "area", "role", "dwell_s", "valid_s", "dwell_share", "fixations", "first_fixation_s"),
    *("looking_at_onset", "left_s", "right_s", "away_s", "blink_s", "no_face_s"),
}


@dataclass
class Trial:
    """`events` holds the time at which each lower-case event first came."""

    name: str
    start: float
    stop: float = math.inf
    variables: dict[str, str] = field(default_factory=dict)
    events: dict[str, float] = field(default_factory=dict)

    def onset(self, event: str | None) -> float:
        """The time of an event, NaN if it never came; the trial's start for None."""
        return self.start if event is None else self.events.get(" ".join(event.casefold().split()), math.nan)


def cut_trials(markers: pd.DataFrame, end_s: float, onset: str | None = None) -> pd.DataFrame:
    """Cut an experiment into trials by its markers.

    Args:
        markers: A table of `time` and `text`.
        end_s: The time at which the recording ends.
        onset: The event from which each trial is measured. By default that is its start.

    Returns:
        A row for each trial, with its `number`, its name in `trial`, its variables, `start`, `stop` and `onset`.
    """
    return trial_table(find_trials(markers, end_s), onset)


def trial_table(trials: Sequence[Trial], onset: str | None) -> pd.DataFrame:
    """Return the trials as the table that `cut_trials` describes."""
    rows = [_row(number, trial, onset) for number, trial in enumerate(trials, 1)]
    return pd.DataFrame(rows, columns=None if rows else list(_row(0, Trial("", 0), None)))


def _row(number: int, trial: Trial, onset: str | None) -> dict[str, object]:
    # A name of ours, or one that a spreadsheet would take for a formula, gets a prefix.
    variables = {
        f"marker_{key}" if key in OWN_COLUMNS or not key[0].isalpha() else key: value
        for key, value in trial.variables.items()
    }
    times = {"start": trial.start, "stop": trial.stop, "onset": trial.onset(onset)}
    return {"number": number, "trial": trial.name, "condition": "", **variables, **times}


def find_trials(markers: pd.DataFrame, end_s: float) -> list[Trial]:
    """The trials in a table of `time, text`, in order. One still open at the end stops at `end_s`."""
    trials: list[Trial] = []
    current = None
    for time_s, text in markers.sort_values("time", kind="stable")[["time", "text"]].itertuples(index=False):
        if text.startswith("{"):  # JSON, as the tracker's own markers are
            continue
        words, variables = parse_marker(text)
        if words and words[0].casefold() in OPENERS:
            name, words = _name_and_event([*OPENERS[words[0].casefold()], *words[1:]])
            if ended := _ended_trial(trials, name, words):
                ended.variables.update(variables)
                continue
            if words == ["end"]:
                if current:
                    current.stop = time_s
                    current.variables.update(variables)
                current = None
            elif words in ([], ["start"]) or not current or name != current.name:
                if current:
                    current.stop = time_s
                trials.append(current := Trial(name or str(len(trials) + 1), time_s))
        if current:
            current.variables.update(variables)
            current.events.setdefault(" ".join(words).casefold(), time_s)
    if current:
        current.stop = max(end_s, current.start)
    return trials


def _ended_trial(trials: list[Trial], name: str, words: list[str]) -> Trial | None:
    """The one that a late marker is about, such as `trial 3 end` after `trial 4`, or `trial 3 rating` after its end."""
    last = next((trial for trial in reversed(trials[-2:]) if trial.name == name), None)
    if last is None or last.stop == math.inf or words in ([], ["start"]):
        return None
    # An event that it has had already begins another trial of the same name.
    return None if " ".join(words) in last.events or (last is not trials[-1] and words != ["end"]) else last


def _name_and_event(words: list[str]) -> tuple[str, list[str]]:
    """Of what follows `trial`: `3`, `3 word`, `3 end`, `end 3` or `end`."""
    if words and words[0].casefold() in EDGES:
        return "".join(words[1:2]), [words[0].casefold()]
    return "".join(words[:1]), [word.casefold() for word in words[1:]]


def cut(
    samples: pd.DataFrame, spans: pd.DataFrame, columns: Sequence[str] = ("x", "y")
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each row of `spans`, the (n,) times from `start` up to `stop`, and the (n, k) `columns`.

    Frames that were dropped, or that lie beyond the samples' ends, are filled in as rows of NaN.
    """
    time_s, values = samples["time"].to_numpy(float), samples[list(columns)].to_numpy(float)
    if len(time_s) < 2 or not (np.diff(time_s) > 0).all():
        raise RtgazeError("The samples' times do not rise from row to row. Give one recording, in order.")
    periods_s = frame_periods_s(time_s, samples["frame"].to_numpy(float) if "frame" in samples else None)
    for start, stop in zip(spans["start"], spans["stop"], strict=True):
        if not start < stop:
            raise RtgazeError(f"A trial runs from {start:g} to {stop:g} s. Give its start before its stop.")
        yield filled(time_s, values, periods_s, start, stop)


def median_place(points: np.ndarray) -> np.ndarray:
    """(2,) the median of each axis of a window; NaN if all of it is missing."""
    points = known(points)
    return np.median(points, axis=0) if len(points) else np.full(2, np.nan)


def beside(spans: pd.DataFrame, rows: Sequence[Sequence[ArrayLike]], columns: Sequence[str]) -> pd.DataFrame:
    """`spans`, with one row of measures added to each of its rows."""
    measures = np.array(rows, float).reshape(len(spans), len(columns))
    return spans.assign(**dict(zip(columns, measures.T, strict=True)))
