"""A running tracker: a source, the pipeline, the outlets and, if asked for, a recording."""

import json
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import cast

import cv2
from pylsl import local_clock

from rtgaze.calibration.calibration import Calibration
from rtgaze.calibration.history import Pool
from rtgaze.capture.camera import Camera
from rtgaze.capture.source import Source
from rtgaze.client.status import Status
from rtgaze.core.errors import RtgazeError
from rtgaze.core.sample import Event, Sample
from rtgaze.core.screen import Screen
from rtgaze.core.settings import Device, Settings
from rtgaze.gaze.sampler import GazeMap
from rtgaze.live.calibrator import Calibrator
from rtgaze.live.events import LiveEvents
from rtgaze.live.lsl_scope import Scope
from rtgaze.live.marker_inlets import open_marker_inlets
from rtgaze.live.notices import Notices
from rtgaze.live.ongoing import OngoingRecording, RecordingPlan
from rtgaze.live.outlets import MARKER_STREAM, Outlets
from rtgaze.live.pipeline import Pipeline, Work
from rtgaze.recording.layout import REUSED, MarkerRow
from rtgaze.recording.recorder import Recorder
from rtgaze.vision.estimator import load_networks
from rtgaze.vision.model import load_model

INLET_WAIT_S = 0.9  # a waiting inlet takes up to 0.8 s to connect, and a file should not start without it


class Tracker:
    """Runs inside a `with` block. Leaving it closes the source and raises any thread's fault."""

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
        self.source, self.scope = source, scope
        self.screen = screen or (calibration.screen.without_distance() if calibration else None)
        self._given_distance_cm = screen.distance_cm if screen else None
        self.latest: tuple[Sample, Work] | None = None
        self.listeners: list[Callable[[Sample], None]] = []  # called on the filter thread
        self.event_listeners: list[Callable[[Event], None]] = []
        self.notices = Notices(self.mark)
        self.fault: Exception | None = None
        self.closing = threading.Event()  # set after the last sample
        self._recording: OngoingRecording | None = None
        self._switching = threading.Lock()
        self._recent: deque[tuple[float, float]] = deque(maxlen=60)
        self._samples = 0
        self._others_noted_in = -1  # the take
        cv2.setNumThreads(1)  # the stages have threads of their own
        sys.setswitchinterval(0.0005)  # or a fit on another thread holds up each of a frame's many steps for 5 ms

        with ExitStack() as undo:
            undo.callback(source.close)
            self._model = load_model(settings.model, device)
            self.settings = settings = self._model.settled(settings)
            start = GazeMap()
            if calibration is not None:
                start = self._reused(calibration)
            inlets = open_marker_inlets(recording.marker_streams if recording else ())
            self.outlets = Outlets(source, self.screen, self._model.id, scope)
            self._opened = local_clock()
            undo.callback(self.outlets.close)
            load_networks()
            self._events = LiveEvents(self._publish_event)
            if recording is not None:
                self._recording = OngoingRecording(
                    recording, source, self.screen, settings, self._model, inlets, self.fail
                )
            undo.pop_all()
        self.pipeline = Pipeline(source, settings, self._model, self._recorder, self._publish, self.fail)
        pool = Pool(self.screen, settings.mapping, start) if self.screen else None
        self.calibrator = Calibrator(pool, self._recorder, self.mark, self._use, self.fail)
        self._threads: list[threading.Thread] = []
        self.start_time = 0.0

    def prepare(self) -> float:
        """The time that a file's first frame will get, once inlets have had their chance to connect."""
        if not self.start_time:
            if self.source.info.kind == "file":
                self.outlets.wait_for_inlet(max(self._opened + INLET_WAIT_S - local_clock(), 0))
            self.start_time = local_clock() + 0.02
        return self.start_time

    def __enter__(self) -> "Tracker":
        if self.source.info.kind == "camera":
            cast(Camera, self.source).report_to(self.notices.tell)
        self.pipeline.start(self.prepare())
        return self

    def __exit__(self, *exception: object) -> None:
        self.pipeline.join()
        self._events.flush()
        self.closing.set()
        for thread in self._threads:
            thread.join()
        with self._switching:
            self.calibrator.close()
            if self._recording:
                self._recording.close(self.fault)
        self.outlets.close()
        if self.fault is not None and exception[0] is None:
            raise self.fault

    def spawn(self, job: Callable[..., None], *arguments: object) -> None:
        """Run `job` beside the pipeline. It must return soon after the run ends, and its fault ends the run."""

        def run() -> None:
            try:
                job(*arguments)
            except Exception as error:
                self.fail(error)

        self._threads.append(threading.Thread(target=run, daemon=True))
        self._threads[-1].start()

    def wait(self, timeout_s: float | None = None) -> bool:
        """Whether the run is over: its file ended, it was stopped, or something failed."""
        return self.pipeline.stop.wait(timeout_s)

    def stop(self) -> None:
        self.pipeline.stop.set()

    def fail(self, error: Exception) -> None:
        self.fault = self.fault or error
        self.stop()

    def mark(self, text: str, time: float | None = None) -> None:
        """To the marker stream and the recording."""
        time = local_clock() if time is None else time
        self.outlets.push_marker(text, time)
        if recorder := self._recorder:
            recorder.add_marker(MarkerRow(time, MARKER_STREAM, text))

    def set_screen(self, screen: Screen, forgetting: bool = False) -> None:
        """For geometry that is known only after the start. A calibration ties the tracker to its display."""
        if screen != self.screen:
            gaze_map = self.pipeline.gaze_map
            if gaze_map.calibration is not None and not gaze_map.calibration.screen.same_display(screen):
                raise RtgazeError(
                    f"The tracker is calibrated for a screen of {gaze_map.calibration.screen}, not {screen}. "
                    "Start it again for this screen."
                )
            self.screen = screen
            self.calibrator.pool = Pool(screen, self.settings.mapping, gaze_map)
            # A recording keeps the distance of its frames, even once the participant is forgotten.
            if (recorder := self._recorder) and not forgetting:
                recorder.note(screen=screen)
        self.mark(json.dumps({"event": "screen", **vars(screen)}))

    def forget_participant(self) -> None:
        """Their calibrations, their face, and a distance that was set since the start."""
        while (block := self.pipeline.gaze_map.block) is not None:
            self.calibrator.discard(block).result()
        self.pipeline.pick_face.set()
        if self.screen and self.screen.distance_cm != self._given_distance_cm:
            self.set_screen(replace(self.screen, distance_cm=self._given_distance_cm), forgetting=True)

    def start_recording(self, plan: RecordingPlan) -> None:
        """From the next frame on. Frames keep the numbers that they have on LSL."""
        with self._switching:
            if self._recorder:
                raise RtgazeError(f"The tracker is already recording to {self._recorder.folder}. Stop that first.")
            self.calibrator.require_idle()
            inlets = open_marker_inlets(plan.marker_streams)
            with self.pipeline.source_open:
                if self.wait(0):
                    raise RtgazeError("The tracker has stopped. Start it again.")
                self._recording = OngoingRecording(
                    plan, self.source, self.screen, self.settings, self._model, inlets, self.fail
                )
            for text, time in self.notices.standing.values():  # a gap or a slow rate that began earlier
                self._recording.recorder.add_marker(MarkerRow(time, MARKER_STREAM, text))
            self.calibrator.record_to(self._recording.recorder, self.settings.mapping)
            self.pipeline.record_to(self._recording.recorder)

    def stop_recording(self) -> None:
        """Returns once the folder is complete. A block that is still open is given up."""
        with self._switching:
            if self._recording is None:
                raise RtgazeError("The tracker is not recording. Call start_recording() first.")
            self.calibrator.cancel_all()
            self.wait(self.source.info.delay_s)  # the frames that show this moment are still to come
            self.pipeline.stop_recording()
            self._events.flush()
            self.calibrator.record_to(None, self.settings.mapping)
            recording, self._recording = self._recording, None
            recording.close(self.fault)

    def resume(self, folder: Path) -> None:
        """Take over the screen, calibration and drift correction with which a recording ended."""
        from rtgaze.recording.folder import RecordingFolder  # only now, as it loads pandas

        recording = RecordingFolder(folder)
        if screen := recording.manifest.screen:
            self.set_screen(screen)
            gaze_map = GazeMap()
            for last in recording.frames().query("used == 1").tail(1).dropna().itertuples():
                gaze_map = self._reused(recording.calibration(int(last.calibration)))
                gaze_map = gaze_map._replace(drift_px=(last.drift_x, last.drift_y))
            self.calibrator.reuse(Pool(screen, self.settings.mapping, gaze_map))

    def status(self) -> Status:
        recent = list(self._recent)
        span_s = recent[-1][0] - recent[0][0] if recent else 0
        return Status(
            samples=self._samples,
            dropped=self.pipeline.dropped,
            rate_hz=(len(recent) - 1) / span_s if span_s else 0.0,
            camera=self.notices.state,
            latency_ms=1000 * median([latency for _, latency in recent] or [0]),
            delay_ms=delay.ms if (delay := self.source.info.delay) else None,
            face=bool(self.latest and self.latest[0].face),
            stranger=self.pipeline.follower.stranger_in_view,
            calibrated=self.pipeline.gaze_map.calibration is not None,
            screen=self.screen,
            recording=recorder.folder.absolute() if (recorder := self._recorder) else None,
        )

    @property
    def _recorder(self) -> Recorder | None:
        return recording.recorder if (recording := self._recording) else None

    def _reused(self, calibration: Calibration) -> GazeMap:
        size = (self.source.info.width_px, self.source.info.height_px)
        return GazeMap(calibration.for_run(self.screen, self._model.id, size, self.settings.mapping), REUSED)

    def _publish(self, sample: Sample, work: Work) -> None:
        self.outlets.push_sample(sample)
        if work.frame.blank:
            self._recent.clear()
        else:
            self._recent.append((sample.time, local_clock() - work.row.uncorrected_time))
        self._samples += 1
        self.latest = (sample, work)
        self.calibrator.see(sample, work.observation)
        for listener in tuple(self.listeners):  # clients come and go
            listener(sample)
        self._events.see(sample, work.ours, self.screen, work.recorder)  # only now, so that gaze does not wait
        if work.others_seen and work.take != self._others_noted_in:
            self._others_noted_in = work.take
            self.mark(json.dumps({"event": "other faces seen"}), sample.time)
            if work.recorder:
                work.recorder.note(other_faces_seen=True)

    def _publish_event(self, event: Event) -> None:
        self.outlets.push_event(event)
        for listener in tuple(self.event_listeners):
            listener(event)

    def _use(self, gaze_map: GazeMap) -> None:
        self.pipeline.gaze_map = gaze_map
