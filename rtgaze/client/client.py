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
from contextlib import AbstractContextManager, ExitStack, suppress
from itertools import product
from pathlib import Path
from typing import Any, cast

from pydantic import TypeAdapter
from pylsl import local_clock

from rtgaze.client.connection import Connection, Proxy
from rtgaze.client.protocol import Entry, Status, running, unpack
from rtgaze.core.check import Check
from rtgaze.core.errors import RtgazeError
from rtgaze.core.markers import cross_marker, parse_cross, tracker_marker
from rtgaze.core.sample import Event, Sample
from rtgaze.core.screen import Screen
from rtgaze.core.targets import BLOCK_KINDS
from rtgaze.procedures import calibration, checks
from rtgaze.procedures.chin_rest import PATIENCE_S, Guidance, guide_head, needed_move
from rtgaze.procedures.head_guide import Guide, PoseCoverage, Step, example_guide, resting_pose
from rtgaze.procedures.link import HeadPose, Link, Request
from rtgaze.procedures.scene import Point
from rtgaze.procedures.stage import Stage
from rtgaze.procedures.texts import TEXTS

STALE_S = 0.5
MAX_UNREAD = 432_000  # samples: four hours at 30 Hz
FIRST_SAMPLE_S = 5.0
RETRY_S = 0.1
GUIDE_PAUSE_S = 0.005  # so that drawing which does not wait for a flip leaves the tracker some time
STATUS = TypeAdapter(Status)
NO_FRAMES = "the camera delivered no frames. Check its cable, and repeat."

Draw = Callable[[float, float], object]
DrawGuide = Callable[[float, float, Guide], object]

log = logging.getLogger("rtgaze")


def connect(name: str | None = None, timeout_s: float = 10.0) -> "Client":
    """Connect to a tracker that this user runs on this machine, waiting for it to start.

    Args:
        name: The tracker's name, by default its source, or else its LSL source_id. It is needed if there are several.
        timeout_s: How long to wait.

    Returns:
        A client, which is best used in a `with` block.

    Raises:
        RtgazeError: If no tracker matches, or more than one does.
    """
    deadline = time.monotonic() + timeout_s
    while not _named(name, running()) and time.monotonic() < deadline:
        time.sleep(RETRY_S)
    if (entry := find_tracker(name)) is None:
        raise RtgazeError("No tracker is running. Start one with `rtgaze stream` or `rtgaze.start()`.")

    def find_again() -> Entry | None:
        same = [e for e in running() if (e.name, e.source_id) == (entry.name, entry.source_id)]
        return same[0] if len(same) == 1 else None

    return Client(entry, find_again)


def find_tracker(name: str | None) -> Entry | None:
    """Return the running tracker of this name or source_id, or the only one. Returns None if none at all is running.

    Raises:
        RtgazeError: If some are running, and none of them matches or more than one does.
    """
    entries = running()
    matches = _named(name, entries)
    names = ", ".join(f"'{entry.name}' ({entry.source_id})" for entry in matches or entries)
    if len(matches) > 1:
        raise RtgazeError(f"{len(matches)} trackers are running: {names}. Give `name=`.")
    if entries and not matches:
        raise RtgazeError(f"No tracker is named '{name}'. Running: {names}.")
    return matches[0] if matches else None


def _named(name: str | None, entries: list[Entry]) -> list[Entry]:
    return [entry for entry in entries if name is None or str(name) in (entry.name, entry.source_id)]


class Client:
    """Your experiment's connection to a running tracker. You get one from `rtgaze.start()` or `rtgaze.connect()`.

    `latest`, `samples`, `events`, `mark` and `cross` never wait, so you may call them at every refresh. The other calls
    wait for the tracker's answer. They raise `RtgazeError` if the tracker refuses, or has stopped.

    Attributes:
        name: The name by which `rtgaze.connect()` finds this tracker.
        source_id: The identifier of the tracker's LSL stream.
        link: The single steps of a calibration, for procedures of your own. `Link` describes them.
    """

    def __init__(
        self, entry: Entry, find_again: Callable[[], Entry | None], on_close: Callable[[], None] = lambda: None
    ) -> None:
        self.name, self.source_id = entry.name, entry.source_id
        self._stopped: str | None = None
        self.link = cast(
            Link, Proxy(self._ask, mark=self.mark, set_screen=self.set_screen, camera_away=self._camera_away)
        )
        self._find_again, self._on_close = find_again, on_close
        self._newest: bytes | None = None
        self._unread: deque[bytes] = deque(maxlen=MAX_UNREAD)
        self._events: deque[Event] = deque(maxlen=MAX_UNREAD)
        self._waiting_markers: list[tuple[str, float]] = []  # markers that wait for the tracker's return
        self._marking = threading.Lock()
        self._screen: Screen | None = None
        self._folders: list[Path] = []  # of the recording that this client started
        self._plan: dict[str, Any] = {}
        self._closing, self._flowing = threading.Event(), threading.Event()
        self._connection = Connection(entry, self._receive, self._events.append)
        self._reconnect_thread = threading.Thread(target=self._reconnect, name="rtgaze-reconnect", daemon=True)
        self._reconnect_thread.start()
        atexit.register(self.close)
        self._flowing.wait(FIRST_SAMPLE_S)

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Client of the tracker {self.name!r}>"

    @property
    def problem(self) -> str | None:
        """A sentence that says why the tracker is away or its camera delivers no frames, or None if all is well."""
        return self._stopped or self._connection.gap

    @property
    def connected(self) -> bool:
        """Whether the tracker is running."""
        return not self._connection.ended.is_set()

    def latest(self) -> Sample | None:
        """Return the newest `Sample`, or None if the tracker is away or has no frame from the last half second."""
        if (newest := self._newest) is None or self._connection.ended.is_set():
            return None
        sample = unpack(newest)
        return sample if local_clock() - sample.time <= STALE_S else None

    def samples(self) -> list[Sample]:
        """Return every `Sample` since the last call or since connecting, up to the newest 432,000."""
        return [unpack(self._unread.popleft()) for _ in range(len(self._unread))]

    def events(self) -> list[Event]:
        """Return an `Event` for each start and each end of a fixation, saccade or blink since the last call."""
        return [self._events.popleft() for _ in range(len(self._events))]

    def mark(self, text: str, time: float | None = None) -> None:
        """Send a marker to LSL and to the recording.

        Args:
            text: What happened, as in `trial 1 condition=related`.
            time: When it happened, on LSL's clock. By default that is now, so call this right after the flip.
        """
        marker = (str(text).encode(errors="replace").decode(), local_clock() if time is None else float(time))
        if not math.isfinite(marker[1]):
            raise RtgazeError(f"The marker's time is {time}. Give seconds on LSL's clock, or none.")
        self._require_open()
        with self._marking:
            if self._connection.ended.is_set():
                self._waiting_markers.append(marker)
            else:
                self._connection.send("mark", *marker)

    def cross(self, x: float, y: float, duration_s: float, time: float | None = None) -> None:
        """Say that a fixation cross has appeared, so that the tracker can keep its calibration true.

        Args:
            x: The cross's place in pixels from the left.
            y: Its place in pixels from the top.
            duration_s: How long the participant is asked to look at it.
            time: When it appeared. By default that is now, so call this right after the flip.
        """
        parse_cross(text := cross_marker(x, y, duration_s))
        self.mark(text, time)

    def status(self) -> Status:
        """Return a `Status`, which says how the tracker is doing."""
        return STATUS.validate_python(self._ask("status"))

    def set_screen(self, screen: Screen) -> None:
        """Tell the tracker which `screen` the targets and the gaze refer to, if it was started without one."""
        self._ask("set_screen", screen)
        self._screen = screen

    def calibrate(
        self,
        draw: Draw,
        points: Iterable[Point] | None = None,
        duration_s: float = 1.2,
        draw_guide: DrawGuide | None = None,
    ) -> Check:
        """Show targets in turn, and fit a calibration that pools with the participant's earlier ones.

        Args:
            draw: `draw(x, y)` shows one target, and returns once it is on the screen.
            points: The targets for a still head, in pixels. By default there are 16, in random order.
            duration_s: How long each target stays.
            draw_guide: If it is given, 22 more targets follow while the head turns and leans, which keeps gaze
                accurate when it moves later. `draw_guide(x, y, guide)` shows one with its `Guide`, at every refresh.

        Returns:
            A `Check` with the outcome. If it is refused, nothing has changed.
        """
        grid: list[Point] = list(product(calibration.GRID, calibration.GRID))
        guided = (draw_guide, calibration.HEAD_STEPS) if draw_guide else None
        return self._block("calibration", draw, points, grid, duration_s, guided=guided)

    def validate(
        self,
        draw: Draw,
        points: Iterable[Point] | None = None,
        duration_s: float = checks.TARGET_S,
        draw_guide: DrawGuide | None = None,
    ) -> Check:
        """Measure accuracy, precision and data loss at targets that are never fitted.

        Args:
            draw: `draw(x, y)` shows one target, and returns once it is on the screen.
            points: The targets, in pixels. By default there are 10, in random order.
            duration_s: How long each target stays.
            draw_guide: It is as for `calibrate`. If it is given, four more targets measure a turned head.

        Returns:
            A `Check` with the outcome.
        """
        guided = (draw_guide, [checks.MOVED_STEP]) if draw_guide else None
        return self._block("validation", draw, points, checks.PLACES, duration_s, guided=guided)

    def check_drift(
        self, draw: Draw, point: Point | None = None, correct: bool = False, duration_s: float = checks.DRIFT_S
    ) -> Check:
        """Measure the error at one target.

        Args:
            draw: `draw(x, y)` shows the target, and returns once it is on the screen.
            point: The target, in pixels. By default it is the middle of the screen.
            correct: Whether to take the measured offset off later gaze.
            duration_s: How long the target stays.

        Returns:
            A `Check` with the outcome.
        """
        return self._block("drift", draw, None if point is None else [point], [(0.5, 0.5)], duration_s, correct)

    def chin_rest(self, draw: Callable[[Guidance], object], timeout_s: float = PATIENCE_S) -> bool:
        """Return at once if the head is within its calibrated range, and otherwise guide it back.

        Args:
            draw: `draw(guidance)` shows `guidance.advice`, and returns once it is on the screen. It is called again and
                again while the head is away. The `Guidance` also has what you need to draw a picture.
            timeout_s: After how many seconds to give up.

        Returns:
            Whether the head is within its range. It is True without a calibration, and False while the tracker is away.
        """
        with self._unless_away():
            for guidance in guide_head(self.link, TEXTS, timeout_s):
                draw(guidance)
                time.sleep(GUIDE_PAUSE_S)
            return needed_move(self.link.head_range()) is None
        return False

    def take_request(self) -> Request | None:
        """Return "calibration" or "drift", once, if the experimenter asked for it in the monitor, or else None."""
        with self._unless_away():
            return self.link.take_request()
        return None

    def checks(self) -> list[Check]:
        """Return a `Check` for each calibration, validation, drift check and cross since the tracker started."""
        return [Check.model_validate(check) for check in self._ask("checks")]

    def forget(self) -> None:
        """Begin the next participant.

        The tracker forgets the last one's calibrations, their face, and the distance that `set_screen` gave. In a
        recording, each calibration still holds for its own participant's frames.
        """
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
        wait_for_markers: bool = False,
    ) -> None:
        """Record to a new folder, until you call `stop_recording` or this client ends.

        Args:
            folder: Where to record. It must be empty, or not exist yet.
            video: Whether to keep the face video, which `rtgaze.process` needs.
            participant: The participant's label. No label is sent over LSL.
            session: The session's label.
            task: The task's label.
            markers: The names of other LSL streams to store.
            wait_for_markers: Whether those streams may start later. Otherwise a missing one is an error.
        """
        labels = {"participant": participant, "session": session, "task": task}
        plan = {
            "labels": {name: str(label) for name, label in labels.items() if label is not None},
            "video": video,
            "marker_streams": [markers] if isinstance(markers, str) else list(markers),
            "wait_for_markers": wait_for_markers,
        }
        path = Path(folder).expanduser().absolute()
        self._ask("start_recording", plan | {"folder": path})
        self._folders, self._plan = [path], plan

    def stop_recording(self) -> None:
        """End the recording. This waits out the camera's measured delay, and returns once the folder is complete."""
        self._ask("stop_recording")
        self._folders = []

    def close(self) -> None:
        """Disconnect, and complete a recording that this client started. A tracker from `rtgaze.start()` ends too."""
        if self._closing.is_set():
            return
        self._closing.set()
        atexit.unregister(self.close)
        try:
            with suppress(RtgazeError):
                self._connection.ask("leave")
            self._connection.close()
        finally:
            self._on_close()
        self._reconnect_thread.join()
        if self._waiting_markers:
            log.warning(
                "rtgaze: Markers that were never delivered, as the tracker was away: %d.", len(self._waiting_markers)
            )

    def _block(
        self,
        kind: str,
        draw: Draw,
        points: Iterable[Point] | None,
        shares: list[Point],
        duration_s: float,
        correct: bool = False,
        guided: tuple[DrawGuide, Sequence[Step]] | None = None,
    ) -> Check:
        if (screen := self.status().screen) is None:
            raise RtgazeError("The screen is not known, so there can be no targets. Call set_screen() first.")
        stage = Stage(screen)
        places_px = [(float(x), float(y)) for x, y in (stage.shuffled(shares) if points is None else points)]
        for x, y in places_px:
            if not (0 <= x <= screen.width_px and 0 <= y <= screen.height_px):
                raise RtgazeError(f"({x:g}, {y:g}) is off the screen of {screen}. Give pixels from the top left.")
        block, poses = self.link.begin(), []
        with ExitStack() as undo:  # if `draw` raises or the camera stops, the block is given up
            undo.callback(self.link.cancel, block)
            for x, y in places_px:
                draw(x, y)
                self.link.show(block, x, y, kind, local_clock())
                time.sleep(duration_s)
                self.link.hide(block, local_clock())
                poses.append(self.link.head_pose())
                if self._camera_away():
                    break
            if guided:
                self._guide_head(block, stage, resting_pose(poses), duration_s, *guided)
            if self._camera_away():
                return Check(block=block, kind=BLOCK_KINDS[kind], refused=NO_FRAMES)
            undo.pop_all()
        self.link.finish(block, correct)
        while (check := self.link.result(block)) is None:
            time.sleep(0.02)
        return check

    def _guide_head(
        self, block: int, stage: Stage, rest: HeadPose | None, each_s: float, draw: DrawGuide, steps: Sequence[Step]
    ) -> None:
        for step in steps:
            draw(*stage.at(0.5, 0.58), example_guide(step, stage.texts[step.text]))
            coverage = PoseCoverage(step, rest)
            for number, (x, y) in enumerate(stage.shuffled(step.places)):
                if self._camera_away():
                    return
                draw(x, y, coverage.update(self.link.head_pose(), number))
                self.link.show(block, x, y, step.kind, shown_s := local_clock())
                while local_clock() - shown_s < each_s:
                    time.sleep(GUIDE_PAUSE_S)
                    draw(x, y, coverage.update(self.link.head_pose(), number))
                self.link.hide(block, local_clock())

    def _unless_away(self) -> AbstractContextManager[None]:
        """A tracker that is being restarted should not end the experiment between two trials."""
        self._require_open()
        return suppress(RtgazeError)

    def _camera_away(self) -> bool:
        return self._connection.gap is not None

    def _ask(self, command: str, *arguments: Any) -> Any:
        self._require_open()
        return self._connection.ask(command, *arguments)

    def _require_open(self) -> None:
        if self._closing.is_set():
            raise RtgazeError("This client is closed. Call rtgaze.connect() again.")

    def _receive(self, packed: bytes) -> None:
        if self._stopped is None:  # a restarted tracker's first samples come before its calibration is restored
            self._newest = packed
            self._unread.append(packed)
            self._flowing.set()

    def _reconnect(self) -> None:
        while self._connection.ended.wait() and not self._closing.is_set():
            self._newest = None
            self._stopped = f"The tracker '{self.name}' has stopped. {self._connection.reason}"
            log.warning("rtgaze: %s There is no gaze unless it returns.", self._stopped)
            while not self._closing.wait(RETRY_S) and not self._rejoin():
                pass
        self._connection.close()

    def _rejoin(self) -> bool:
        try:
            if (entry := self._find_again()) is None:
                return False
            connection = Connection(entry, self._receive, self._events.append)
        except RtgazeError:
            return False
        try:
            news = self._restore(connection)
        except RtgazeError as error:
            news = f"It could not be set up as before: {error}"
        with self._marking:
            for marker in (*self._waiting_markers, (tracker_marker("tracker restarted"), local_clock())):
                connection.send("mark", *marker)
            self._connection, self._waiting_markers, self._stopped = connection, [], None
        log.warning("rtgaze: The tracker '%s' is back. %s", self.name, news)
        if self._closing.is_set():
            connection.close()
        return True

    def _restore(self, connection: Connection) -> str:
        """Give a restarted tracker what this client gave the last one, and say how it stands."""
        if self._screen is not None:
            connection.ask("set_screen", self._screen)
        if self._folders and STATUS.validate_python(connection.ask("status")).recording is None:
            try:
                connection.ask("resume", self._folders[-1])
            except RtgazeError as error:  # no reason to lose the rest of the recording
                log.warning("rtgaze: %s", error)
            part = self._folders[0].with_name(f"{self._folders[0].name}-part{len(self._folders) + 1}")
            connection.ask("start_recording", self._plan | {"folder": part})
            self._folders.append(part)
        status = STATUS.validate_python(connection.ask("status"))
        gaze = "If the camera has moved, calibrate again." if status.calibrated else "It needs calibrating."
        return f"It records to {status.recording}. {gaze}" if status.recording else gaze
