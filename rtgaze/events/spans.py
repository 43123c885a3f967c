"""Join labelled samples into fixations, saccades and blinks, in order of time."""

from collections import deque
from collections.abc import Iterable, Iterator
from math import isnan, nan
from statistics import fmean, median

from rtgaze.core.sample import Event, Sample
from rtgaze.core.screen import Screen
from rtgaze.events.labeller import FIX_BLINK, FIXATION, GAP_S, SAC_BLINK, SACCADE

KINDS = {FIXATION: "fixation", SACCADE: "saccade", FIX_BLINK: "blink", SAC_BLINK: "blink"}
# A saccade starts early in the step to its first frame, and ends late in the step to its last.
MARGIN = 0.25


class Spans:
    """Turns runs of equal labels into events. Saccades have amplitudes only if `screen` has its size and distance."""

    def __init__(self, screen: Screen | None) -> None:
        self.screen = screen
        self._current: Event | None = None
        self._recent: deque[Sample] = deque(maxlen=2)
        self._places: list[tuple[float, float]] = []

    def push(self, sample: Sample, label: int) -> list[Event]:
        """Add a `sample` with its `label`, and return the events that it ended and started, in that order."""
        kind = KINDS.get(label)
        events = self.flush() if kind is None or (self._recent and sample.time - self._recent[-1].time > GAP_S) else []
        if kind is None:
            return events
        if self._current is None or kind != self._current.kind:
            onset = self._boundary(kind, sample.time)
            if self._current is not None:
                events.append(self._end(self._current, onset, [self._recent[-1], sample]))
            self._current, self._places = Event(kind, onset, nan, sample.frame, whole=int(bool(self._recent))), []
            if kind == "fixation":
                self._current = self._current._replace(x=sample.raw_x, y=sample.raw_y)
            elif kind == "saccade":
                from_x, from_y = _mean_place(self._recent)
                self._current = self._current._replace(from_x=from_x, from_y=from_y)
            events.append(self._current)
        if kind == "fixation" and not isnan(sample.raw_x):
            self._places.append((sample.raw_x, sample.raw_y))
        self._recent.append(sample)
        return events

    def flush(self) -> list[Event]:
        """End the event under way, which is then not whole. Return it in a list, which is empty if there is none."""
        events = [self._end(self._current._replace(whole=0), self._recent[-1].time, [])] if self._current else []
        self._current = None
        self._recent.clear()
        return events

    def _boundary(self, kind: str, time_s: float) -> float:
        if self._current is None:
            return time_s
        last_s = self._recent[-1].time
        if (self._current.kind, kind) == ("saccade", "fixation"):
            return last_s - MARGIN * (last_s - self._recent[0].time)
        return last_s + (MARGIN if kind == "saccade" else 0.5) * (time_s - last_s)

    def _end(self, event: Event, time_s: float, landing: list[Sample]) -> Event:
        event = event._replace(duration=time_s - event.onset)
        if self._places:
            x, y = map(median, zip(*self._places, strict=True))
            return event._replace(x=x, y=y)
        if event.kind == "saccade":
            x, y = _mean_place(landing)
            event = event._replace(x=x, y=y)
            if self.screen and self.screen.has_geometry and not isnan(x + event.from_x):
                return event._replace(amplitude_deg=float(self.screen.angle_deg((event.from_x, event.from_y), (x, y))))
        return event


def ended_events(samples: Iterable[Sample], labels: Iterable[int], screen: Screen | None) -> Iterator[Event]:
    """Yield each event in these `samples`, once it has ended. `labels` has one label for each sample."""
    spans = Spans(screen)
    yield from (event for pair in zip(samples, labels, strict=True) for event in spans.push(*pair) if event.ended)
    yield from spans.flush()


def _mean_place(samples: Iterable[Sample]) -> tuple[float, float]:
    known = [sample for sample in samples if not isnan(sample.raw_x)]
    return (fmean([s.raw_x for s in known]), fmean([s.raw_y for s in known])) if known else (nan, nan)
