"""Other programs' marker streams, to be stored in the recording."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from threading import Event, Thread

import pylsl
from pylsl.util import LostError

from rtgaze.core.errors import RtgazeError
from rtgaze.core.markers import tracker_marker
from rtgaze.live.outlets import MARKER_STREAM
from rtgaze.recording.layout import MarkerRow

FIND_S = 4.0
POLL_S = 0.05
OTHER_CLOCK_S = 60.0  # a marker that is stamped this far from its arrival is not on LSL's clock
SURVEY_S = 1.0  # long enough for a second stream of the same name to answer


class MarkerInlet:
    """The markers of one stream, whose times are put on our clock.

    Args:
        name: The stream's name.
        info: The stream. Without it, the inlet waits for a stream of that name, and again whenever it is lost.
    """

    def __init__(self, name: str, info: pylsl.StreamInfo | None = None) -> None:
        self.name, self._waits, self._found = name, info is None, False
        self._told_of_clock = False
        self._inlet = None if info is None else _open(info)

    @property
    def connected(self) -> bool:
        """Whether the stream has been found, and not lost since."""
        return self._inlet is not None

    @contextmanager
    def copying(
        self, store: Callable[[MarkerRow], None], say: Callable[[str], None], on_fault: Callable[[Exception], None]
    ) -> Iterator[None]:
        """Pass each marker to `store`, on a thread of its own, until the block ends and no more are waiting.

        `say` hears news for the user about a stream that is waited for, or that uses another clock.
        """
        stop = Event()

        def run() -> None:
            try:
                self._copy(store, say, stop)
                while self._waits and not self.connected and self._await(store, say, stop):
                    self._copy(store, say, stop)
            except Exception as error:
                on_fault(error)

        (thread := Thread(target=run, name="markers", daemon=True)).start()
        yield
        stop.set()
        thread.join()

    def _await(self, store: Callable[[MarkerRow], None], say: Callable[[str], None], stop: Event) -> bool:
        resolver, complaint = pylsl.ContinuousResolver(forget_after=2 * SURVEY_S), None
        while not stop.wait(POLL_S):
            if streams := [stream for stream in resolver.results() if stream.name() == self.name]:
                try:
                    self._inlet = _open(_only(self.name, streams))
                except RtgazeError as error:  # the gaze goes on, and the user may yet put it right
                    if complaint != (complaint := str(error)):
                        say(complaint)
                    continue
                found = tracker_marker("marker stream found", name=self.name)
                store(MarkerRow(pylsl.local_clock(), MARKER_STREAM, found))
                say(f"The marker stream '{self.name}' is being recorded.")
                self._found = True
                return True
        if not self._found:
            say(f"The marker stream '{self.name}' never appeared, so the recording has none of it. Check its name.")
        return False

    def _copy(self, store: Callable[[MarkerRow], None], say: Callable[[str], None], stop: Event) -> None:
        while self._inlet:
            try:
                values, time_s = self._inlet.pull_sample(timeout=0.1)
            except LostError:  # a stream with no source_id cannot come back; the gaze goes on
                store(MarkerRow(pylsl.local_clock(), MARKER_STREAM, f"marker stream lost: {self.name}"))
                self._inlet = None
                return
            if values is not None:
                time_s = self._on_our_clock(time_s, store, say)
                store(MarkerRow(time_s, self.name, " ".join(map(_text, values))))
            if stop.is_set() and (values is None or time_s > pylsl.local_clock() - 0.01):
                return

    def _on_our_clock(self, time_s: float, store: Callable[[MarkerRow], None], say: Callable[[str], None]) -> float:
        """A marker's own stamp, or its arrival if the sender uses another clock, such as Unix time."""
        if abs(time_s - (now_s := pylsl.local_clock())) <= OTHER_CLOCK_S:
            return time_s
        if not self._told_of_clock:
            self._told_of_clock = True
            store(MarkerRow(now_s, MARKER_STREAM, tracker_marker("marker clock", name=self.name)))
            say(
                f"The markers of '{self.name}' are not stamped on LSL's clock, so they get the time of their arrival, "
                "which is less exact. Stamp them with pylsl.local_clock(), or not at all."
            )
        return now_s


def open_marker_inlets(names: Sequence[str], wait: bool = False) -> list[MarkerInlet]:
    """Connect to the streams of these names or, with `wait`, return inlets that connect once they appear.

    Raises:
        RtgazeError: Without `wait`, unless each name is that of one stream of markers.
    """
    deadline = time.monotonic() + FIND_S
    streams: list[pylsl.StreamInfo] = []
    while not wait and not set(names) <= {s.name() for s in streams} and time.monotonic() < deadline:
        streams = pylsl.resolve_streams(SURVEY_S)
    return [MarkerInlet(name, None if wait else _only(name, streams)) for name in dict.fromkeys(names)]


def _open(info: pylsl.StreamInfo) -> pylsl.StreamInlet:
    # Raw bytes, since a sender need not use UTF-8.
    inlet = pylsl.StreamInlet(info, processing_flags=pylsl.proc_clocksync, as_numpy=True)
    try:
        inlet.open_stream(FIND_S)
        inlet.time_correction(FIND_S)  # the first estimate takes a while
    except (pylsl.util.TimeoutError, LostError) as error:
        raise RtgazeError(f"The marker stream '{info.name()}' does not answer. Check the firewall.") from error
    return inlet


def _only(name: str, streams: list[pylsl.StreamInfo]) -> pylsl.StreamInfo:
    matches = [stream for stream in streams if stream.name() == name]
    if not matches:
        others = ", ".join(sorted({repr(stream.name()) for stream in streams})) or "none"
        raise RtgazeError(
            f"No LSL stream is named '{name}' (found: {others}). Start it first, or add `wait_for_markers=True`. "
            "Across computers, add `network=True`."
        )
    if len(matches) > 1:
        raise RtgazeError(f"{len(matches)} LSL streams are named '{name}'. Stop or rename all but one.")
    if matches[0].nominal_srate() and matches[0].channel_format() != pylsl.cf_string and matches[0].channel_count() > 1:
        raise RtgazeError(f"The LSL stream '{name}' carries a signal, not markers. Record it with LabRecorder.")
    return matches[0]


def _text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
