"""A small blocking client for a tracker in another process.

Times are seconds on LSL's clock, and positions are screen pixels from the top left.
"""

import atexit
import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from pylsl import local_clock

from rtgaze.client.directory import Entry, running
from rtgaze.client.drawn import Draw, run_block, shuffled_px
from rtgaze.client.line import Line
from rtgaze.client.link import RemoteLink
from rtgaze.client.status import Status
from rtgaze.client.wire import unpack
from rtgaze.core.check import Check
from rtgaze.core.errors import RtgazeError
from rtgaze.core.sample import Event, Sample
from rtgaze.core.screen import Screen
from rtgaze.procedures import calibration, checks
from rtgaze.procedures.scene import Point

STALE_S = 0.5
MAX_UNREAD = 432_000  # samples: four hours at 30 Hz
FIRST_SAMPLE_S = 5.0
LOOK_AGAIN_S = 0.1
STATUS = TypeAdapter(Status)

log = logging.getLogger("rtgaze")


def connect(name: str | None = None, timeout_s: float = 10.0) -> "Client":
    """Connect to a tracker that this user runs on this machine, waiting up to `timeout_s` for it to start.

    `name` is its `--name`, by default its source, or else its LSL source_id. It is needed if there are several.
    """
    deadline = time.monotonic() + timeout_s
    while True:
        entries = running()
        matches = [entry for entry in entries if name is None or str(name) in (entry.name, entry.source_id)]
        if matches or time.monotonic() >= deadline:
            break
        time.sleep(LOOK_AGAIN_S)
    names = ", ".join(f"'{entry.name}' ({entry.source_id})" for entry in matches or entries)
    if len(matches) > 1:
        raise RtgazeError(f"{len(matches)} trackers are running: {names}. Name one; `--name` gives each its own.")
    if entries and not matches:
        raise RtgazeError(f"No tracker is named '{name}'. Running: {names}.")
    if not matches:
        raise RtgazeError("No tracker is running. Start one with `rtgaze stream` or `rtgaze.start()`.")

    def find_again() -> Entry | None:
        same = [e for e in running() if (e.name, e.source_id) == (matches[0].name, matches[0].source_id)]
        return same[0] if len(same) == 1 else None

    return Client(matches[0], find_again)


class Client:
    """Made by `rtgaze.connect()` or `rtgaze.start()`. If the tracker stops, the client waits for its return.

    Attributes:
        name: What `rtgaze.connect()` calls this tracker.
        source_id: That of its LSL stream.
        link: Single steps, for procedures of your own: see `rtgaze.procedures.link.Link`.
    """

    def __init__(
        self, entry: Entry, find_again: Callable[[], Entry | None], on_close: Callable[[], None] = lambda: None
    ) -> None:
        self.name, self.source_id = entry.name, entry.source_id
        self._away: str | None = None
        self.link = RemoteLink(self._ask, self.mark, self.set_screen, lambda: self._line.gap is not None)
        self._find_again, self._on_close = find_again, on_close
        self._newest: bytes | None = None
        self._unread: deque[bytes] = deque(maxlen=MAX_UNREAD)
        self._events: deque[Event] = deque(maxlen=MAX_UNREAD)
        self._held: list[tuple[str, float]] = []  # markers that wait for the tracker's return
        self._marking = threading.Lock()
        self._screen: Screen | None = None
        self._parts: list[Path] = []  # of the recording that this client started
        self._plan: dict[str, Any] = {}
        self._closing, self._flowing = threading.Event(), threading.Event()
        self._line = Line(entry, self._receive, self._events.append)
        self._keeper = threading.Thread(target=self._keep, name="rtgaze-reconnect", daemon=True)
        self._keeper.start()
        atexit.register(self.close)
        self._flowing.wait(FIRST_SAMPLE_S)

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def problem(self) -> str | None:
        """Why the tracker is away, or its camera delivers no frames; otherwise None."""
        return self._away or self._line.gap

    def latest(self) -> Sample | None:
        """The newest sample, or None if the tracker is away or has sent none for `STALE_S`. Never blocks."""
        if (newest := self._newest) is None or self._line.ended.is_set():
            return None
        sample = unpack(newest)
        return sample if local_clock() - sample.time <= STALE_S else None

    def samples(self) -> list[Sample]:
        """Every sample since the last call, or since connecting. Never blocks."""
        return [unpack(self._unread.popleft()) for _ in range(len(self._unread))]

    def events(self) -> list[Event]:
        """Every start and end of a fixation, saccade or blink since the last call. They come four frames late."""
        return [self._events.popleft() for _ in range(len(self._events))]

    def mark(self, text: str, time: float | None = None) -> None:
        """To the LSL marker stream and the recording, stamped now unless a `time` is given. Never blocks."""
        marker = (str(text).encode(errors="replace").decode(), local_clock() if time is None else float(time))
        if not math.isfinite(marker[1]):
            raise RtgazeError(f"The marker's time is {time}. Give seconds on LSL's clock, or none.")
        self._require_open()
        with self._marking:
            if self._line.ended.is_set():
                self._held.append(marker)
            else:
                self._line.tell("mark", *marker)

    def status(self) -> Status:
        return STATUS.validate_python(self._ask("status"))

    def set_screen(self, screen: Screen) -> None:
        """The display that targets and gaze refer to."""
        self._ask("set_screen", screen)
        self._screen = screen

    def calibrate(self, draw: Draw, points: Iterable[Point] | None = None, duration_s: float = 1.2) -> Check:
        """Show targets in turn, by default 16, and fit. `draw(x, y)` shows one, and returns once it is on screen.

        The result pools with earlier calibrations. If it is `refused`, nothing has changed.
        """
        grid: list[Point] = list(product(calibration.GRID, calibration.GRID))
        return self._block("calibration", draw, points, grid, duration_s)

    def validate(self, draw: Draw, points: Iterable[Point] | None = None, duration_s: float = checks.TARGET_S) -> Check:
        """Accuracy, precision and data loss at targets that are never fitted, by default 10."""
        return self._block("validation", draw, points, checks.PLACES, duration_s)

    def check_drift(
        self, draw: Draw, point: Point | None = None, correct: bool = False, duration_s: float = checks.DRIFT_S
    ) -> Check:
        """The error at one target, by default in the middle. With `correct`, it is taken off later gaze."""
        return self._block("drift", draw, None if point is None else [point], [(0.5, 0.5)], duration_s, correct)

    def checks(self) -> list[Check]:
        """The outcome of each calibration, validation and drift check since the tracker started."""
        return [Check.model_validate(check) for check in self._ask("checks")]

    def forget(self) -> None:
        """For the next participant: drop the calibrations, the face, and a distance that `set_screen` gave."""
        self._ask("forget")
        self._screen = self._screen and self.status().screen

    def start_recording(
        self,
        folder: Path | str,
        video: bool = False,
        participant: str | None = None,
        session: str | None = None,
        task: str | None = None,
        markers: Sequence[str] = (),
    ) -> None:
        """Record to a new folder, until `stop_recording` or this client's end.

        `video` keeps the face video, which `rtgaze process` needs. `markers` names other LSL streams to store.
        """
        labels = {"participant": participant, "session": session, "task": task}
        plan = {
            "labels": {name: str(label) for name, label in labels.items() if label is not None},
            "video": video,
            "marker_streams": [markers] if isinstance(markers, str) else list(markers),
        }
        path = Path(folder).expanduser().absolute()
        self._ask("start_recording", plan | {"folder": path})
        self._parts, self._plan = [path], plan

    def stop_recording(self) -> None:
        """Returns once the folder is complete."""
        self._ask("stop_recording")
        self._parts = []

    def close(self) -> None:
        """Completes a recording that this client started. A tracker from `rtgaze.start()` ends too."""
        if self._closing.is_set():
            return
        self._closing.set()
        atexit.unregister(self.close)
        try:
            with suppress(RtgazeError):
                self._line.ask("leave")
            self._line.close()
        finally:
            self._on_close()
        self._keeper.join()
        if self._held:
            log.warning("rtgaze: Markers that were never delivered, as the tracker was away: %d.", len(self._held))

    def _block(
        self,
        kind: str,
        draw: Draw,
        points: Iterable[Point] | None,
        shares: list[Point],
        duration_s: float,
        correct: bool = False,
    ) -> Check:
        if (screen := self.status().screen) is None:
            raise RtgazeError("The screen is not known, so there can be no targets. Call set_screen() first.")
        points = shuffled_px(shares, screen) if points is None else points
        return run_block(self.link, screen, kind, draw, points, duration_s, correct)

    def _ask(self, command: str, *arguments: Any) -> Any:
        self._require_open()
        return self._line.ask(command, *arguments)

    def _require_open(self) -> None:
        if self._closing.is_set():
            raise RtgazeError("This client is closed. Call rtgaze.connect() again.")

    def _receive(self, packed: bytes) -> None:
        if self._away is None:  # a restarted tracker's first samples come before its calibration is restored
            self._newest = packed
            self._unread.append(packed)
            self._flowing.set()

    def _keep(self) -> None:
        while self._line.ended.wait() and not self._closing.is_set():
            self._newest = None
            self._away = f"The tracker '{self.name}' has stopped. {self._line.reason}"
            log.warning("rtgaze: %s There is no gaze unless it returns.", self._away)
            while not self._closing.wait(LOOK_AGAIN_S) and not self._rejoin():
                pass
        self._line.close()

    def _rejoin(self) -> bool:
        try:
            if (entry := self._find_again()) is None:
                return False
            line = Line(entry, self._receive, self._events.append)
        except RtgazeError:
            return False
        try:
            news = self._restore(line)
        except RtgazeError as error:
            news = f"It could not be set up as before: {error}"
        with self._marking:
            for marker in (*self._held, ('{"event": "tracker restarted"}', local_clock())):
                line.tell("mark", *marker)
            self._line, self._held, self._away = line, [], None
        log.warning("rtgaze: The tracker '%s' is back. %s", self.name, news)
        if self._closing.is_set():
            line.close()
        return True

    def _restore(self, line: Line) -> str:
        """Give a restarted tracker what this client gave the last one, and say how it stands."""
        if self._screen is not None:
            line.ask("set_screen", self._screen)
        if self._parts and STATUS.validate_python(line.ask("status")).recording is None:
            try:
                line.ask("resume", self._parts[-1])
            except RtgazeError as error:  # no reason to lose the rest of the recording
                log.warning("rtgaze: %s", error)
            part = self._parts[0].with_name(f"{self._parts[0].name}-part{len(self._parts) + 1}")
            line.ask("start_recording", self._plan | {"folder": part})
            self._parts.append(part)
        status = STATUS.validate_python(line.ask("status"))
        gaze = "If the camera has moved, calibrate again." if status.calibrated else "It needs calibrating."
        return f"It records to {status.recording}. {gaze}" if status.recording else gaze
