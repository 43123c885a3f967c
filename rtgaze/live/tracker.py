"""A running tracker: a source, the pipeline, the outlets, the commands that it takes and, if asked for, a recording."""

import sys
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import median
from types import SimpleNamespace
from typing import Annotated, Any, TypeVar, cast

import cv2
from pydantic import Field
from pylsl import local_clock

from rtgaze.calibration.calibration import Calibration
from rtgaze.calibration.head_range import MIN_REACH, calibrated_range, head_axes
from rtgaze.calibration.history import History
from rtgaze.capture.camera import Camera
from rtgaze.capture.source import Source
from rtgaze.client.protocol import Glimpse, Notice, Status
from rtgaze.core.check import Check
from rtgaze.core.errors import RtgazeError
from rtgaze.core.markers import CROSS_S, tracker_marker
from rtgaze.core.observation import SOMEONE_ELSE
from rtgaze.core.sample import Event, Sample
from rtgaze.core.screen import Screen
from rtgaze.core.settings import Device, Settings
from rtgaze.core.targets import Target, cross_of, split_blocks
from rtgaze.events import network
from rtgaze.live.calibrator import Calibrator
from rtgaze.live.events import LiveEvents
from rtgaze.live.lsl_scope import Scope
from rtgaze.live.marker_inlets import MarkerInlet, open_marker_inlets
from rtgaze.live.notices import ErrorNotices, FaceNotices, Notices
from rtgaze.live.outlets import MARKER_STREAM, Outlets
from rtgaze.live.pipeline import Pipeline, Work
from rtgaze.live.preview import make_glimpse, make_preview
from rtgaze.live.remote import Remote
from rtgaze.procedures.link import HeadAxis, HeadPose, Link, Preview
from rtgaze.recording.layout import Labels, Manifest, MarkerRow
from rtgaze.recording.recorder import Recorder
from rtgaze.vision.estimator import load_networks
from rtgaze.vision.model import load_model
from rtgaze.vision.people import OTHER_FACES

INLET_WAIT_S = 0.9  # a waiting inlet takes up to 0.8 s to connect, and a file should not start without it

News = TypeVar("News")
Share = Annotated[float, Field(ge=0, le=1)]


@dataclass(frozen=True)
class RecordingPlan:
    """Where to record, under which labels, and what to keep besides the gaze."""

    folder: Path
    labels: Labels = Labels()
    video: bool = True
    marker_streams: Sequence[str] = ()
    wait_for_markers: bool = False  # those streams may start later


class Tracker:
    """Tracks a source while inside a `with` block. Leaving the block closes the source and raises any thread's fault.

    Args:
        source: The camera or file. It is closed if the tracker cannot be made.
        screen: The participant's display. By default it is that of the `calibration`.
        settings: The choices that change the output.
        calibration: An earlier calibration to start with.
        recording: What to record from the first frame on.
        scope: Who may see the LSL streams.
        device: Where the model runs.

    Attributes:
        commands: All that a client may ask of the tracker, by name.
        link: The same commands as methods, for procedures in this process.
        remote: The monitor's requests and keys.
        source_id: That of the LSL gaze stream.
        latest: The newest sample.
        start_time: The time of a file's first frame, on LSL's clock.
        fault: The error that ended the run, if any.
        closing: Set after the last sample.
    """

    def __init__(
        self,
        source: Source,
        screen: Screen | None = None,
        settings: Settings = Settings(),
        calibration: Calibration | None = None,
        recording: RecordingPlan | None = None,
        scope: Scope = "lab",
        device: Device = "auto",
    ) -> None:
        self.scope, self.start_time = scope, 0.0
        self.latest: Sample | None = None
        self.fault: Exception | None = None
        self.closing, self.remote = threading.Event(), Remote()
        self._source, self._given_distance_cm = source, screen.distance_cm if screen else None
        self._listeners: dict[type, list[Callable[[Any], None]]] = defaultdict(list)
        self._threads: list[threading.Thread] = []
        self._recorder: Recorder | None = None
        self._marker_inlets, self._switching = ExitStack(), threading.Lock()
        self._inlets: list[MarkerInlet] = []
        self._newest: Work | None = None
        self._preview: tuple[Work, Preview] | None = None
        self._recent: deque[tuple[float, float]] = deque(maxlen=60)  # the time and latency of each sample
        self._samples = 0
        self._others_noted_in = -1  # a recording's index
        self.subscribe(Check, self.remote.see)
        cv2.setNumThreads(1)  # the stages have threads of their own
        sys.setswitchinterval(0.0005)  # or a fit on another thread holds up each of a frame's many steps for 5 ms

        with ExitStack() as undo:
            undo.callback(source.close)
            self._model = load_model(settings.model, device)
            self._settings = self._model.settled(settings)
            screen = screen or (calibration.screen.without_distance() if calibration else None)
            history = History(screen, self._settings.mapping, self._model.few_shot_head)
            if calibration is not None:
                history.reuse(self._for_this_run(calibration, screen))
            self._notices = Notices(self.mark, self._announce)
            self._face_notices = FaceNotices(self.mark, self._say)
            self._error_notices = ErrorNotices(self.mark, self._say)
            self._events = LiveEvents(self._publish_event)
            self._calibrator = calibrator = Calibrator(history, self.mark, self._announce, self.fail)
            undo.callback(calibrator.close)
            self._pipeline = Pipeline(
                source, self._settings, self._model, lambda: calibrator.gaze_map, self._publish, self.fail
            )
            self._outlets = Outlets(source, screen, self._model.id, scope)
            self.source_id, self._opened = self._outlets.source_id, local_clock()
            undo.callback(self._outlets.close)
            load_networks()
            if recording is not None:
                self.start_recording(recording)
            undo.pop_all()

        commands: list[Callable[..., Any]] = [
            *(calibrator.begin, calibrator.show, calibrator.hide, calibrator.finish, calibrator.result),
            *(calibrator.cancel, calibrator.discard, calibrator.checks, self._pipeline.pick_face),
            *(self._notices.camera_away, self.preview, self.status, self.mark, self.set_screen, self.forget),
            *(self.start_recording, self.stop_recording, self.resume, self.head_pose, self.head_range),
            *(self.glimpse, self.note, self.pick_face_at, self.remote.remote_state, self.remote.request),
            *(self.remote.take_request, self.remote.press, self.remote.pressed),
        ]
        self.commands = {command.__name__: command for command in commands}
        self.link = cast(Link, SimpleNamespace(**self.commands))

    def __enter__(self) -> "Tracker":
        if self._source.info.kind == "camera":
            cast(Camera, self._source).report_to(self._notices.tell)
        self._pipeline.start(self._fix_start_time())
        return self

    def __exit__(self, *exception: object) -> None:
        self._pipeline.join()
        self._events.flush()
        self.closing.set()
        for thread in self._threads:
            thread.join()
        with self._switching:
            self._calibrator.close()
            self._close_recording()
        self._outlets.close()
        if self.fault is not None and exception[0] is None:
            raise self.fault

    def subscribe(self, kind: type[News], listener: Callable[[News], None]) -> Callable[[], None]:
        """Call `listener` with each `Sample`, `Event`, `Check` or `Notice` from now on.

        It runs on the tracker's own threads, so it must be quick. A notice that still applies is passed on at once.

        Returns:
            A function that ends the subscription.
        """
        self._listeners[kind].append(listener)
        if kind is Notice and self._notices.newest.camera != "ok":
            listener(cast(News, self._notices.newest))
        return partial(self._listeners[kind].remove, listener)

    def spawn(self, job: Callable[..., None], *arguments: object) -> None:
        """Run `job` beside the pipeline. It must return soon after the run ends, and its fault ends the run."""

        def run() -> None:
            try:
                job(*arguments)
            except Exception as error:
                self.fail(error)

        self._threads.append(threading.Thread(target=run, daemon=True))
        self._threads[-1].start()

    def play_targets(self, targets: Sequence[Target]) -> None:
        """Show the targets of a video file as it plays. Call it before the run; their times count from its start."""
        zero = self._fix_start_time()
        timed = [target._replace(start=zero + target.start, stop=zero + target.stop) for target in targets]
        self.spawn(self._show_in_time, split_blocks(timed))

    def wait(self, timeout_s: float | None = None) -> bool:
        """Wait for the run's end, and return whether it came: the file ended, it was stopped, or something failed."""
        return self._pipeline.stop.wait(timeout_s)

    def stop(self) -> None:
        """End the run."""
        self._pipeline.stop.set()

    def fail(self, error: Exception) -> None:
        """End the run because of an error. Only the first one is kept."""
        self.fault = self.fault or error
        self.stop()

    def mark(self, text: str, time: float | None = None) -> None:
        """Send a marker to LSL and the recording, stamped with `time` or else now. It may announce a cross."""
        time = local_clock() if time is None else time
        self._outlets.push_marker(text, time)
        self._hear(MarkerRow(time, MARKER_STREAM, text))

    def preview(self) -> Preview | None:
        """Return a small mirrored picture of the newest frame with advice on it, or None before the first."""
        if (work := self._newest) and (self._preview is None or self._preview[0] is not work):
            status, points = self.status(), None if work.face is None else work.face.points
            self._preview = (
                work,
                make_preview(
                    work.image, points, status.rate_hz, status.stranger or status.identity_doubt == SOMEONE_ELSE
                ),
            )
        return self._preview[1] if self._preview else None

    def head_pose(self) -> HeadPose | None:
        """Return the head's pose in the newest frame, or None without a face."""
        if (work := self._newest) is None or work.observation is None:
            return None
        (yaw_deg, pitch_deg, _), (x_cm, _, z_cm) = work.observation.head_deg, work.observation.head_cm.tolist()
        return HeadPose(yaw_deg, pitch_deg, -x_cm, z_cm)

    def head_range(self) -> list[HeadAxis]:
        """Return the head against its calibrated range on each axis, or nothing without a calibration."""
        if (calibration := self._calibrator.gaze_map.calibration) is None:
            return []
        observation = self._newest and self._newest.observation
        now = head_axes(observation) if observation else [None] * len(MIN_REACH)
        return list(map(HeadAxis, MIN_REACH, now, *zip(*calibrated_range(calibration), strict=True)))

    def glimpse(self, find_problems: bool) -> Glimpse | None:
        """Return the newest frame for the monitor, or None before the first."""
        if (work := self._newest) is None:
            return None
        return make_glimpse(work.image, None if work.face is None else work.face.points, find_problems)

    def note(self, text: str) -> None:
        """Store the experimenter's note in the recording. It may name the participant, so it is not sent over LSL."""
        if (recorder := self._recorder) is None:
            raise RtgazeError("Nothing is being recorded, so a note cannot be kept. Start a recording first.")
        recorder.add_marker(MarkerRow(local_clock(), MARKER_STREAM, tracker_marker("note", text=text)))

    def pick_face_at(self, across: Share, down: Share) -> None:
        """Follow the face nearest to these shares of the unmirrored frame. Later picks go there too, until `forget`."""
        self._pipeline.pick_near = across, down
        self._pipeline.pick_face()
        self.mark(tracker_marker("face picked"))

    def set_screen(self, screen: Screen) -> None:
        """Give geometry that is known only after the start. A calibration ties the tracker to its display."""
        changed = screen != self._calibrator.screen
        self._use_screen(screen)
        if changed and (recorder := self._recorder):
            recorder.note(screen=screen)

    def forget(self) -> None:
        """Begin the next participant, without the last one's calibrations, face and measured distance."""
        self._calibrator.forget()
        self._pipeline.pick_near = None
        self._pipeline.pick_face()
        self.mark(tracker_marker("new participant", number=self._calibrator.gaze_map.participant))
        # A recording keeps the distance, which its frames so far need.
        if (screen := self._calibrator.screen) and screen.distance_cm != self._given_distance_cm:
            self._use_screen(replace(screen, distance_cm=self._given_distance_cm))

    def start_recording(self, plan: RecordingPlan) -> None:
        """Record from the next frame on. Frames keep the numbers that they have on LSL."""
        with self._switching:
            if self._recorder:
                raise RtgazeError(f"The tracker is already recording to {self._recorder.folder}. Stop that first.")
            self._calibrator.require_idle()
            inlets = open_marker_inlets(plan.marker_streams, plan.wait_for_markers)
            with self._pipeline.source_open:
                if self.wait(0):
                    raise RtgazeError("The tracker has stopped. Start it again.")
                self._recorder = recorder = Recorder(plan.folder, self._manifest(plan), self._source, self.fail)
            self._inlets = inlets
            for inlet in inlets:
                self._marker_inlets.enter_context(inlet.copying(self._hear, self._say, self.fail))
            for text, time in self._notices.standing.values():  # a gap or a slow rate that began earlier
                recorder.add_marker(MarkerRow(time, MARKER_STREAM, text))
            self._calibrator.record_to(recorder)
            self._pipeline.record_to(recorder)

    def stop_recording(self) -> None:
        """Complete the recording's folder, and then return. A block that is still open is given up."""
        with self._switching:
            if self._recorder is None:
                raise RtgazeError("The tracker is not recording. Call start_recording() first.")
            self._calibrator.cancel_all()
            self.wait(self._source.info.delay_s)  # the frames that show this moment are still to come
            self._pipeline.stop_recording()
            self._events.flush()
            self._calibrator.record_to(None)
            self._close_recording()

    def resume(self, folder: Path) -> None:
        """Take over the screen, the calibration and the drift correction with which a recording ended."""
        from rtgaze.recording.folder import RecordingFolder  # only now, as it loads pandas

        recording = RecordingFolder(folder)
        if screen := recording.manifest.screen:
            self.set_screen(screen)
            for last in deque((row for row in recording.frame_rows() if row.used), maxlen=1):
                if calibration := (gaze_map := recording.gaze_map(last)).calibration:
                    self._calibrator.reuse(self._for_this_run(calibration, screen), gaze_map.drift_px)

    def status(self) -> Status:
        """Return how the tracker is doing. The rate and the latency are those of the last 60 samples."""
        recent, delay = list(self._recent), self._source.info.delay
        span_s = recent[-1][0] - recent[0][0] if recent else 0
        return Status(
            samples=self._samples,
            dropped=self._pipeline.dropped,
            rate_hz=(len(recent) - 1) / span_s if span_s else 0.0,
            latency_ms=1000 * median([latency for _, latency in recent] or [0]),
            delay_ms=delay.ms if delay else None,
            face=bool(self.latest and self.latest.face),
            stranger=bool(self._newest and self._newest.stranger),
            calibrated=self._calibrator.gaze_map.calibration is not None,
            screen=self._calibrator.screen,
            recording=recorder.folder.absolute() if (recorder := self._recorder) else None,
            camera=self._notices.newest.camera,
            gaps=self._notices.gaps,
            others_seen=self._others_noted_in >= 0,
            awaited_markers=tuple(inlet.name for inlet in self._inlets if recorder and not inlet.connected),
            other_faces=self._newest.others_in_view if self._newest else 0,
            identity_doubt=self.latest.identity_doubt if self.latest else 0,
            frozen=self._face_notices.frozen,
            recalibrate=self._error_notices.advice,
        )

    def _publish(self, sample: Sample, work: Work) -> None:
        """The end of a frame's way. The outlet comes first, so that gaze waits for nothing else."""
        self._outlets.push_sample(sample)
        if work.frame.blank:
            self._recent.clear()
        else:
            self._recent.append((sample.time, local_clock() - work.row.uncorrected_time))
        self._samples += 1
        self.latest, self._newest = sample, work
        self._calibrator.see(sample, work.observation)
        self._announce(sample)
        self._events.see(sample, work.own_observation, self._calibrator.screen, work.recorder)
        self._face_notices.see(sample, work.observation)
        self._error_notices.see(sample, self._calibrator.gaze_map.calibration, self._calibrator.is_busy)
        if work.others_seen and work.recording_index != self._others_noted_in:
            self._others_noted_in = work.recording_index
            self.mark(tracker_marker("other faces seen"), sample.time)
            self._say(OTHER_FACES)
            if work.recorder:
                work.recorder.note(other_faces_seen=True)

    def _hear(self, marker: MarkerRow) -> None:
        self.remote.hear(marker.time, marker.text)
        if recorder := self._recorder:
            recorder.add_marker(marker)
        try:
            if cross := cross_of(marker.time, marker.text, self._calibrator.screen):
                if abs(cross.start - local_clock()) > CROSS_S[1]:
                    raise RtgazeError("A cross is stamped far from now, and is not used. Use LSL's clock.")
                self._calibrator.add_cross(cross)
        except RtgazeError as error:  # nobody waits for an answer to a marker
            self._say(str(error))

    def _say(self, text: str) -> None:
        self._announce(Notice(text, self._notices.newest.camera))

    def _publish_event(self, event: Event) -> None:
        self._outlets.push_event(event)
        self._announce(event)

    def _announce(self, news: object) -> None:
        for listener in tuple(self._listeners[type(news)]):  # a copy, since clients come and go
            listener(news)

    def _fix_start_time(self) -> float:
        if not self.start_time:
            if self._source.info.kind == "file":
                self._outlets.wait_for_inlet(max(self._opened + INLET_WAIT_S - local_clock(), 0))
            self.start_time = local_clock() + 0.02
        return self.start_time

    def _show_in_time(self, blocks: list[list[Target]]) -> None:
        def reached(time: float) -> bool:
            """Waits for `time`, unless the run ends first."""
            return not self.wait(max(time - local_clock(), 0)) or local_clock() >= time

        for targets in blocks:
            if not reached((first := targets[0]).start):
                return
            if first.kind == "cross":
                self._calibrator.add_cross(first)
                continue
            number = self._calibrator.begin(first.start, targets[-1].stop)
            for target in targets:
                if reached(target.start):
                    self._calibrator.show(number, target.x, target.y, target.kind, target.start)
                    self._calibrator.hide(number, target.stop if reached(target.stop) else local_clock())
            self._calibrator.finish(number, correct=True)

    def _use_screen(self, screen: Screen) -> None:
        self._calibrator.set_screen(screen)
        self.mark(tracker_marker("screen", **vars(screen)))

    def _for_this_run(self, calibration: Calibration, screen: Screen | None) -> Calibration:
        size_px = (self._source.info.width_px, self._source.info.height_px)
        return calibration.for_run(screen, self._model.id, size_px, self._settings.mapping)

    def _manifest(self, plan: RecordingPlan) -> Manifest:
        return Manifest(
            labels=plan.labels,
            screen=self._calibrator.screen,
            camera=self._source.info,
            video=("kept" if self._source.keepable else "encoded") if plan.video else "none",
            settings=self._settings,
            marker_streams=tuple(plan.marker_streams),
            model=self._model.id,
            model_hashes=network.run_hashes(self._model),
        )

    def _close_recording(self) -> None:
        self._marker_inlets.close()
        recorder, self._recorder = self._recorder, None
        if recorder:
            recorder.close(str(self.fault) if self.fault else None)
