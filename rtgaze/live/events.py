"""Fixations, saccades and blinks of a live run. Each recording starts them afresh, as its replay will."""

import threading
from collections import deque
from collections.abc import Callable

from rtgaze.core.observation import Observation
from rtgaze.core.sample import Event, Sample
from rtgaze.core.screen import Screen
from rtgaze.events.labeller import Labeller
from rtgaze.events.network import EventNetwork
from rtgaze.events.spans import Spans
from rtgaze.recording.recorder import Recorder


class LiveEvents:
    """Detects fixations, saccades and blinks, and passes each to `publish` and the recording. Thread-safe."""

    def __init__(self, publish: Callable[[Event], None]) -> None:
        self._publish, self._lock = publish, threading.RLock()
        self._labeller, self._spans = Labeller(EventNetwork), Spans(None)
        self._unlabelled: deque[Sample] = deque()
        self._recorder: Recorder | None = None

    def see(
        self, sample: Sample, observation: Observation | None, screen: Screen | None, recorder: Recorder | None
    ) -> None:
        """Take the next sample, with what our own networks observed in its frame."""
        with self._lock:
            if recorder is not self._recorder:
                self.flush()
            self._recorder, self._spans.screen = recorder, screen
            self._unlabelled.append(sample)
            self._use_labels(self._labeller.push(observation, bool(sample.blink)))

    def flush(self) -> None:
        """End the events that are under way."""
        with self._lock:
            self._use_labels(self._labeller.flush())
            self._send(self._spans.flush())

    def _use_labels(self, labels: list[int]) -> None:
        for label in labels:
            self._send(self._spans.push(self._unlabelled.popleft(), label))

    def _send(self, events: list[Event]) -> None:
        for event in events:
            self._publish(event)
            if self._recorder and event.ended:
                self._recorder.add_event(event)
