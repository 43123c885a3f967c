"""Other programs' marker streams, to be stored in the recording."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from threading import Event, Thread

import pylsl
from pylsl.util import LostError

from rtgaze.core.errors import RtgazeError
from rtgaze.recording.layout import MarkerRow

FIND_S = 4.0
SURVEY_S = 1.0  # long enough for a second stream of the same name to answer


class MarkerInlet:
    """An open connection to one marker stream, whose times are put on our clock."""

    def __init__(self, info: pylsl.StreamInfo) -> None:
        self.name = info.name()
        # Raw bytes, since a sender need not use UTF-8.
        self._inlet = pylsl.StreamInlet(info, processing_flags=pylsl.proc_clocksync, as_numpy=True)
        try:
            self._inlet.open_stream(FIND_S)
            self._inlet.time_correction(FIND_S)  # the first estimate takes a while
        except (pylsl.util.TimeoutError, LostError) as error:
            raise RtgazeError(f"The marker stream '{self.name}' does not answer. Check the firewall.") from error

    @contextmanager
    def copying(self, store: Callable[[MarkerRow], None], on_fault: Callable[[Exception], None]) -> Iterator[None]:
        """Pass each marker to `store`, on a thread of its own, until the block ends and no more are waiting."""
        stop = Event()

        def run() -> None:
            try:
                self._copy(store, stop)
            except Exception as error:
                on_fault(error)

        (thread := Thread(target=run, name="markers", daemon=True)).start()
        yield
        stop.set()
        thread.join()

    def _copy(self, store: Callable[[MarkerRow], None], stop: Event) -> None:
        while True:
            try:
                values, time_s = self._inlet.pull_sample(timeout=0.1)
            except LostError:  # a stream with no source_id cannot come back; the gaze goes on
                store(MarkerRow(pylsl.local_clock(), "rtgaze-markers", f"marker stream lost: {self.name}"))
                return
            if values is not None:
                store(MarkerRow(time_s, self.name, " ".join(map(_text, values))))
            if stop.is_set() and (values is None or time_s > pylsl.local_clock() - 0.01):
                return


def open_marker_inlets(names: Sequence[str]) -> list[MarkerInlet]:
    """Connect to the streams of these names. Raises `RtgazeError` unless each names one stream of markers."""
    deadline = time.monotonic() + FIND_S
    streams: list[pylsl.StreamInfo] = []
    while not set(names) <= {s.name() for s in streams} and time.monotonic() < deadline:
        streams = pylsl.resolve_streams(SURVEY_S)
    return [MarkerInlet(_only(name, streams)) for name in dict.fromkeys(names)]


def _only(name: str, streams: list[pylsl.StreamInfo]) -> pylsl.StreamInfo:
    matches = [stream for stream in streams if stream.name() == name]
    if not matches:
        others = ", ".join(sorted({repr(stream.name()) for stream in streams})) or "none"
        raise RtgazeError(
            f"No LSL stream is named '{name}' (found: {others}). Start it first; across computers, add `network=True`."
        )
    if len(matches) > 1:
        raise RtgazeError(f"{len(matches)} LSL streams are named '{name}'. Stop or rename all but one.")
    if matches[0].nominal_srate() and matches[0].channel_format() != pylsl.cf_string and matches[0].channel_count() > 1:
        raise RtgazeError(f"The LSL stream '{name}' carries a signal, not markers. Record it with LabRecorder.")
    return matches[0]


def _text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
