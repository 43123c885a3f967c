"""The LSL streams that we publish. Nothing here names the participant."""

import hashlib
import json
import socket
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from itertools import count
from pathlib import Path

import pylsl
from filelock import FileLock, Timeout

import rtgaze
from rtgaze.capture.source import Source, SourceInfo
from rtgaze.core.sample import CHANNELS, Event, Sample
from rtgaze.core.screen import Screen
from rtgaze.live.lsl_scope import DiscoveryRelay, Scope, open_outlet, settle_inlets

GAZE_STREAM = "rtgaze"
MARKER_STREAM = "rtgaze-markers"
EVENT_STREAM = "rtgaze-events"
BUFFER_S = 60  # for an inlet that stalls


class Outlets:
    """The gaze, marker and event streams of one source, open to those within `scope` until `close`."""

    def __init__(self, source: Source, screen: Screen | None, model: str, scope: Scope) -> None:
        self._held = ExitStack()
        self.source_id = self._held.enter_context(claimed_source_id(source.identity))
        markers = pylsl.StreamInfo(MARKER_STREAM, "Markers", 1, 0, "string", f"{self.source_id}-markers")
        self._markers = open_outlet(markers, scope)
        events = pylsl.StreamInfo(EVENT_STREAM, "GazeEvents", 1, 0, "string", f"{self.source_id}-events")
        self._events = open_outlet(events, scope)
        self._gaze = open_outlet(_gaze_header(self.source_id, source, screen, model), scope, BUFFER_S)
        if scope == "machine":
            self._held.callback(DiscoveryRelay([self._gaze, self._markers, self._events]).close)

    def push_sample(self, sample: Sample) -> None:
        """Send a sample, stamped with its capture time."""
        self._gaze.push_sample(list(sample), sample.time)

    def push_marker(self, text: str, time_s: float) -> None:
        """Send a marker, stamped with this time."""
        self._markers.push_sample([text], time_s)

    def push_event(self, event: Event) -> None:
        """Stamped with the time at which it started or ended."""
        fields = {name: None if value != value else value for name, value in event._asdict().items()}
        text = json.dumps({"state": "end" if event.ended else "start", **fields})
        self._events.push_sample([text], event.onset + event.duration if event.ended else event.onset)

    def wait_for_inlet(self, timeout_s: float) -> None:
        """Wait until a program reads the gaze stream, or for at most this long."""
        self._gaze.wait_for_consumers(timeout_s)

    def close(self) -> None:
        """Let the readers take what is left, and end the streams."""
        settle_inlets([self._gaze, self._markers, self._events])
        del self._gaze, self._markers, self._events
        self._held.close()


def _gaze_header(source_id: str, source: Source, screen: Screen | None, model: str) -> pylsl.StreamInfo:
    info = pylsl.StreamInfo(GAZE_STREAM, "Gaze", len(CHANNELS), source.info.fps, "double64", source_id)
    header = info.desc()
    channels = header.append_child("channels")
    for label, channel in CHANNELS.items():
        _section(channels, "channel", {"label": label, **channel._asdict()})
    _section(header, "acquisition", {"manufacturer": "rtgaze", "model": model, "version": rtgaze.__version__})
    # Without can_drop_samples, pyxdf replaces the capture times with a straight line.
    _section(header, "synchronization", {"can_drop_samples": "true", **_timing(source.info)})
    _section(header, "camera", source.info.model_dump(include={"kind", "width_px", "height_px", "fps"}))
    _section(header, "display", {"origin": "top-left", **(asdict(screen) if screen else {})})
    return info


def _timing(info: SourceInfo) -> dict[str, object]:
    """Not under XDF's `offset_mean`, which asks a reader to subtract it once more."""
    return {
        "timestamps": info.timestamps,
        "camera_delay": "subtracted" if info.delay else "not measured",
        "camera_delay_s": round(info.delay_s, 6),
        "camera_delay_uncertainty_s": info.delay and round(info.delay.uncertainty_ms / 1000, 6),
        "camera_delay_measured": info.delay and info.delay.measured,
    }


def _section(parent: pylsl.info.XMLElement, name: str, values: Mapping[str, object]) -> None:
    section = parent.append_child(name)
    for key, value in values.items():
        if value is not None:
            section.append_child_value(key, str(value))


def source_id_of(identity: str) -> str:
    """The same for each run on a camera or a file, so that inlets reconnect to it and never to another."""
    return "rtgaze-" + hashlib.sha256(f"{socket.gethostname()} {identity}".encode(errors="replace")).hexdigest()[:12]


@contextmanager
def claimed_source_id(identity: str) -> Iterator[str]:
    """With `-2`, `-3` and so on while this user's other trackers have the same source."""
    first, user = source_id_of(identity), Path.home().name
    for number in count(1):
        source_id = first if number == 1 else f"{first}-{number}"
        lock = FileLock(Path(tempfile.gettempdir(), f"{source_id}-{user}.lock"), blocking=False, thread_local=False)
        with suppress(OSError):  # a lock that cannot be made is no reason not to track
            try:
                lock.acquire()
            except Timeout:
                continue
        break
    try:
        yield source_id
    finally:
        with suppress(OSError):  # Windows refuses, and there the release removes it
            Path(lock.lock_file).unlink()
        lock.release()
