"""Cut an experiment into trials by its markers, and its samples into spans of time.

block 2 speed=fast                           gives its variables to the trials that follow
trial 3 condition=related target=top_left    starts a trial, whose own variables nothing replaces
word, or trial 3 word                        is an event in it, which may add variables
trial_end                                    ends it, as the next trial would
"""

import math
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rtgaze.core.errors import RtgazeError
from rtgaze.core.markers import MarkedSpan, TrackerEvent, parse_marker, parse_tracker_marker
from rtgaze.gaze.quality import filled, frame_periods_s, known

Note = Callable[[str, str], None]  # takes a remark, and the first case to which it applies
OPENERS = {"trial": [], "trial_start": ["start"], "trial_end": ["end"], "trial_stop": ["stop"]}
BLOCK_WORDS = ("block", "block_start", "block_end")
EDGES = ("start", "end", "stop")
ECHO_S = 0.1  # a trial's marker that comes again this soon was sent twice, or on every frame
SAME_LENGTH = 0.1  # trials whose lengths differ by less than this share are equally long
# The columns that the analysis puts beside a trial's variables.
OWN_COLUMNS = {
    *("recording", "participant", "model", "trial_id", "number", "trial", "start", "stop", "onset", "data_loss"),
    *("validation_error_deg", "expected_error_deg"),
    *("excluded", "exclusion_code", "area", "role", "areas", "dwell_s", "valid_s"),
    *("dwell_share", "fixations", "first_fixation_s", "looking_at_onset", "time_s", "in_window", "raw_x", "raw_y"),
    *("track_loss", "looks_s", "missing_s", "outside_s", "proportion", "left_s", "right_s", "away_s", "blink_s"),
    *("no_face_s", "chance_s", "chance", "per_area", "trials", "participants", "mean", "fixated"),
}
TIMING = ["time", "frame", "repeats"]  # the columns from which `cut` tells a loss from a low rate


@dataclass
class Trial:
    """One trial.

    Attributes:
        name: What its marker calls it, or else its number.
        stop: NaN if it has no end, and none could be inferred.
        variables: Its values, by lower-case name.
        events: The time at which each lower-case event first came.
        labels: The `participant`, `session`, `recording` and `screen` that it belongs to, as far as they are known.
        ended: Whether a marker of its own ended it.
    """

    name: str
    start: float
    stop: float = math.inf
    variables: dict[str, str] = field(default_factory=dict)
    events: dict[str, float] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    ended: bool = False

    @property
    def values(self) -> dict[str, str]:
        """All that a user's table or filter can select it by."""
        return {**self.variables, **self.labels, "trial": self.name}

    def onset(self, event: str | None) -> float:
        """Return the time of an event, or NaN if it never came. Without an event, return the trial's start."""
        return self.events.get(" ".join(event.casefold().split()), math.nan) if event else self.start


def cut_trials(
    markers: pd.DataFrame, end_s: float, onset: str | None = None, notes: list[str] | None = None
) -> pd.DataFrame:
    """Cut an experiment into trials by its markers.

    Args:
        markers: A table of `time` and `text`.
        end_s: The time at which the recording ends.
        onset: The event from which each trial is measured. By default that is its start.
        notes: Gains a sentence on each kind of marker that can be read in two ways. Without it, those are warnings.

    Returns:
        A row for each trial, with its `number`, its name in `trial`, its variables, `start`, `stop` and `onset`. The
        last two are NaN where they are not known.
    """
    remarks: dict[str, str] = {}
    trials = find_trials(markers, end_s, lambda remark, case: remarks.update({remark: remarks.get(remark, case)}))
    for remark, case in remarks.items():
        (warnings.warn if notes is None else notes.append)(f"{remark} First case: {case}")
    return trial_table(trials, onset)


def marked_spans(markers: pd.DataFrame, event: TrackerEvent) -> list[MarkedSpan]:
    """Return the times from each of the tracker's markers of `event` whose state is `start` to the `stop` after it."""
    spans, begun_s = [], dict[str, float]()
    own = markers[markers["text"].str.contains(f'"{event}"', regex=False)]
    for time_s, fields in zip(own["time"], map(parse_tracker_marker, own["text"]), strict=True):
        if fields is None or fields["event"] != event:
            continue
        if fields.get("state") == "start":
            begun_s.setdefault(str(fields.get("cause")), time_s)
        else:  # without a cause, it ends whatever has begun
            ended = [cause for cause in begun_s if cause == fields.get("cause", cause)]
            spans += [MarkedSpan(begun_s.pop(cause), time_s, cause) for cause in ended]
    return sorted(spans + [MarkedSpan(start_s, math.inf, cause) for cause, start_s in begun_s.items()])


def trial_table(trials: Sequence[Trial], onset: str | None) -> pd.DataFrame:
    """Return the trials as the table that `cut_trials` describes."""
    columns = {key: column_for(key) for trial in trials for key in ("condition", *trial.variables)}
    table = {"number": range(1, len(trials) + 1), "trial": [trial.name for trial in trials], "condition": []}
    table |= {column: [trial.variables.get(key, "") for trial in trials] for key, column in columns.items()}
    times = np.reshape([(trial.start, trial.stop, trial.onset(onset)) for trial in trials], (-1, 3)).astype(float)
    return pd.DataFrame(table | dict(zip(("start", "stop", "onset"), times.T, strict=True)))


def column_for(name: str, prefix: str = "marker_") -> str:
    """Return a user's name as a column's. It gets the prefix if it is one of ours, or could be taken for a formula."""
    return prefix + name if name in OWN_COLUMNS or not name[:1].isalpha() else name


def comparable(text: str) -> float | str:
    """Return a value in a form that survives a spreadsheet, which may turn 01 into 1, or 1 into 1,0."""
    text = unicodedata.normalize("NFKC", text)  # a Mac may store ë as two characters
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        number = math.nan
    return number if math.isfinite(number) and "_" not in text else " ".join(text.casefold().split())


def find_trials(markers: pd.DataFrame, end_s: float, note: Note = lambda remark, case: None) -> list[Trial]:
    """Return the trials in a table of `time` and `text`, in order. `note` is told what could be read in two ways."""
    reader = _MarkerReader(note)
    ordered = markers.sort_values("time", kind="stable")
    for time_s, text in zip(ordered["time"].tolist(), ordered["text"].fillna("").tolist(), strict=True):
        reader.read(time_s, str(text).strip())
    return reader.finish(end_s)


class _MarkerReader:
    """Builds trials from markers that come in order of time."""

    def __init__(self, note: Note) -> None:
        self._note = note
        self._trials: list[Trial] = []
        self._current: Trial | None = None
        self._opener, self._opened_s, self._opener_keys = "", -math.inf, set[str]()
        self._block: dict[str, str] = {}
        self._blocks: list[dict[str, str]] = []  # the variables of each trial's block
        self._stopped: list[tuple[Trial, float]] = []
        self._unused: list[str] = []

    def read(self, time_s: float, text: str) -> None:
        if text.startswith("{"):
            if parse_tracker_marker(text) is None:
                self._note("Markers in JSON are not read. Write them as `trial 3 condition=A`.", text)
            return
        if text == self._opener and time_s - self._opened_s < ECHO_S:
            self._opened_s = time_s
            return
        words, variables = self._parse(text)
        first, trial = words[0].casefold() if words else "", self._current
        if first in OPENERS:
            trial, words = self._trial_marker(time_s, text, [*OPENERS[first], *words[1:]], variables)
        elif first in BLOCK_WORDS:
            names = [word for word in words[1:] if word.casefold() not in EDGES]
            over = first == "block_end" or {"end", "stop"} & {word.casefold() for word in words}
            self._block, variables = {} if over else {"block": " ".join(names)} | variables, {}
        elif first in ("battery", "cross"):  # their values describe a stimulus of rtgaze's own
            variables = {}
        if trial is None:
            self._unused += [text] * bool(variables)
            return
        event = " ".join(words).casefold()
        trial.events.setdefault(event, time_s)
        for key, value in variables.items():
            if comparable(trial.variables.setdefault(key, value)) != comparable(value):
                other = f"{words[0].casefold() if words else 'later'}_{key}"
                trial.variables[other] = value
                self._note(
                    f"A later marker gives {key} another value. The first stands, and the other is {other}.", text
                )

    def finish(self, end_s: float) -> list[Trial]:
        trials = self._trials
        if self._current:
            self._current.stop = max(end_s, self._current.start)
        for trial, time_s in self._stopped:
            if not trial.ended:
                trial.stop, trial.ended = time_s, True
                self._note("`stop` was read as the end of trials that have no `end`.", f"trial {trial.name}")
        for trial, block in zip(trials, self._blocks, strict=True):
            trial.variables |= {key: value for key, value in block.items() if value and key not in trial.variables}
        if trials and self._unused:
            self._note(
                "The variables of markers outside any trial are not used. Begin such a marker with `block` if it is "
                "about the trials that follow, or as in `trial 3 response` if it is about one that has ended.",
                self._unused[0],
            )
        bare = Counter(trial.name for trial in trials if not _has_digit(trial.name))
        if 0 < bare.total() < len(trials) or (len(bare) > 1 and max(bare.values()) > 1):
            self._note(
                "A word after `trial` was read as the name of a new trial. If it is an event, leave `trial` out.",
                f"trial {bare.most_common(1)[0][0]}",
            )
        _limit_open_trials(trials, self._note)
        return trials

    def _parse(self, text: str) -> tuple[list[str], dict[str, str]]:
        """The words and variables, without the commas and other quotes that people put round them."""
        words, variables = parse_marker(text if '"' in text else re.sub(r"[,;](?=[^\s=,;]+=)", " ", text))
        for key, value in variables.items():
            if f'"{value}"' in text:
                continue
            value, ends = re.subn(r"(?i)\s+end$", "", value) if text[:5].casefold() == "trial" else (value, 0)
            words += ["end"] * ends
            variables[key], quoted = re.subn(r"^['\u2018“](.*)['’”]$", r"\1", value.rstrip(",;"))
            if " " in value and not quoted:
                self._note(f"The value of {key} was read with its spaces. Put it in double quotes to be sure.", text)
        if words and words[0].casefold().rstrip(",;:") in OPENERS:
            words = [word.rstrip(",;:") for word in words]
            if any(":" in word for word in words):
                self._note("A word with a colon is not a variable. Write `condition=A`.", text)
        return words, variables

    def _trial_marker(
        self, time_s: float, text: str, words: list[str], variables: dict[str, str]
    ) -> tuple[Trial | None, list[str]]:
        """Start or end a trial if the marker says so. Returns the trial that it is about, and its event."""
        name, event = _name_and_event(words)
        current, last = self._current, self._trials[-1] if self._trials else None
        numbered = last is not None and _has_digit(last.name)
        # A word in the place of a number is an event, unless it brings all the variables that start a trial.
        opens = event in (["start"], ["end"]) or (self._opener_keys and self._opener_keys <= variables.keys())
        if name and numbered and not _has_digit(name) and not opens:
            self._note("A word in the place of a trial's number was read as an event of the trial before.", text)
            return last, words
        if ended := _ended_trial(self._trials, name, event):
            return ended, event
        if event == ["end"]:
            if current:
                current.stop, current.ended, self._current = time_s, True, None
            return current, event
        if event == ["stop"] and (not name or (current and name == current.name)):
            self._stopped += [(current, time_s)] if current else []  # unless an `end` follows, as after a stop signal
            return current, event
        if event in ([], ["start"]) or not current or name != current.name:
            if current:
                current.stop = time_s
            self._trials.append(trial := Trial(name or str(len(self._trials) + 1), time_s))
            self._blocks.append(self._block)
            self._current, self._opener, self._opened_s, self._opener_keys = trial, text, time_s, set(variables)
        return self._current, event


def _has_digit(name: str) -> bool:
    return any(letter.isdigit() for letter in name)


def _name_and_event(words: list[str]) -> tuple[str, list[str]]:
    """Of what follows `trial`: `3`, `3 word`, `3 end`, `end 3` or `end`."""
    if words and words[0].casefold() in EDGES:
        return "".join(words[1:2]), [words[0].casefold()]
    return "".join(words[:1]), [word.casefold() for word in words[1:]]


def _ended_trial(trials: list[Trial], name: str, event: list[str]) -> Trial | None:
    """The one that a late marker is about, such as `trial 3 end` after `trial 4`, or `trial 3 rating` after its end."""
    last = next((trial for trial in reversed(trials[-2:]) if trial.name == name), None)
    if last is None or last.stop == math.inf or event in ([], ["start"]):
        return None
    # The event that it began with begins another trial of the same name.
    return None if event != ["end"] and last.events.get(" ".join(event)) == last.start else last


def _limit_open_trials(trials: list[Trial], note: Note) -> None:
    """Keep a pause, or the rest of the recording, out of a trial that lacks its end."""
    ended = [trial for trial in trials if trial.ended]
    usual = ended if 2 * len(ended) >= len(trials) else trials[:-1]
    if not usual:
        if trials:
            note(
                "The only trial has no end, so it lasts as long as the recording. Send `trial_end`.",
                f"trial {trials[0].name}",
            )
        return
    lengths_s = np.array([trial.stop - trial.start for trial in usual])
    median_s, longest_s = float(np.median(lengths_s)), lengths_s.max()
    equal = np.quantile(np.abs(lengths_s - median_s), 0.8, method="higher") <= SAME_LENGTH * median_s
    for trial in trials:
        length_s, case = trial.stop - trial.start, f"trial {trial.name}"
        if trial.ended:
            continue
        if usual is not ended and trial is not trials[-1]:
            if length_s > 3 * median_s:
                note("A trial lasts until the next, and some are far longer than the rest. Send `trial_end`.", case)
        elif equal and length_s > (1 + SAME_LENGTH) * median_s:
            trial.stop = trial.start + median_s
            note("A trial without an end was given the length of the others. Send `trial_end`.", case)
        elif length_s > (1 + SAME_LENGTH) * longest_s:
            trial.stop = math.nan


def cut(
    samples: pd.DataFrame, spans: pd.DataFrame, columns: Sequence[str] = ("x", "y")
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the (n,) times and the (n, k) `columns` of the samples from each `start` up to its `stop` in `spans`.

    Frames that were dropped, or that lie beyond the samples' ends, are filled in as rows of NaN.

    Raises:
        RtgazeError: The times do not rise, or a span stops before it starts.
    """
    time_s, values = samples["time"].to_numpy(float), samples[list(columns)].to_numpy(float)
    if len(time_s) < 2 or not (np.diff(time_s) > 0).all():
        raise RtgazeError("The samples' times do not rise from row to row. Give one recording, in order.")
    periods_s = frame_periods_s(
        time_s, *(samples[name].to_numpy(float) if name in samples else None for name in TIMING[1:])
    )
    for start, stop in zip(spans["start"], spans["stop"], strict=True):
        if not start < stop:
            raise RtgazeError(f"A trial runs from {start:g} to {stop:g} s. Give its start before its stop.")
        yield filled(time_s, values, periods_s, start, stop)


def median_place(points: np.ndarray) -> np.ndarray:
    """Return the median of each axis of (n, 2) points, or NaN if all are missing."""
    points = known(points)
    return np.median(points, axis=0) if len(points) else np.full(2, np.nan)


def beside(spans: pd.DataFrame, rows: Sequence[Sequence[ArrayLike]], columns: Sequence[str]) -> pd.DataFrame:
    """Return `spans` with one of the `rows` of measures added to each row, under the names in `columns`."""
    measures = np.array(rows, float).reshape(len(spans), len(columns))
    return spans.assign(**dict(zip(columns, measures.T, strict=True)))
