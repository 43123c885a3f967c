"""Cut an experiment into trials by its markers.

trial 3 condition=related target=top_left     starts a trial
word   (or: trial 3 word)                     an event in it; any key=value joins the trial's variables
trial_end                                     ends it, as the next `trial` or the recording's end would
"""

import math
from dataclasses import dataclass, field

import pandas as pd

from rtgaze.core.markers import parse_marker

OPENERS = {"trial": [], "trial_start": ["start"], "trial_end": ["end"]}
EDGES = ("start", "end")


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


def cut_trials(markers: pd.DataFrame, end_s: float) -> list[Trial]:
    """The trials in a table of `time, text`, in order. One still open at the end stops at `end_s`."""
    trials: list[Trial] = []
    current = None
    for time_s, text in markers.sort_values("time", kind="stable")[["time", "text"]].itertuples(index=False):
        if text.startswith("{"):  # the tracker's own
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
