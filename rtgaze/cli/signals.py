"""Ctrl-C, a polite kill and a closed terminal all end a run cleanly, however often they come."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rtgaze.live.tracker import Tracker

NAMES = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")


@contextmanager
def stopping_on_signals() -> Iterator[Callable[[Tracker], None]]:
    """Yields a function that takes the tracker. A signal that comes while it is being made waits for it."""
    trackers: list[Tracker] = []
    heard: list[int] = []

    def hear(number: int, frame: object) -> None:
        heard.append(number)
        for tracker in trackers:  # from a thread, since this may interrupt code that holds the stop event's lock
            threading.Thread(target=tracker.stop).start()

    def watch(tracker: Tracker) -> None:
        trackers.append(tracker)
        if heard:
            tracker.stop()

    numbers = [getattr(signal, name) for name in NAMES if hasattr(signal, name)]
    # A run under nohup is meant to outlive its terminal.
    numbers = [n for n in numbers if n.name != "SIGHUP" or signal.getsignal(n) != signal.SIG_IGN]
    before = {number: signal.signal(number, hear) for number in numbers}
    try:
        yield watch
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
