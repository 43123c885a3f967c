"""One frame's way from the camera to the outlet: capture → detect → infer → filter, a thread each."""

import gc
import threading
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import av
import numpy as np

from rtgaze.capture.decode import BLACK, ImageMaker
from rtgaze.capture.source import Frame, Source
from rtgaze.core.observation import Observation
from rtgaze.core.sample import Sample
from rtgaze.core.settings import Settings
from rtgaze.gaze.sampler import GazeMap, Sampler, is_left_out
from rtgaze.recording.layout import FrameRow
from rtgaze.recording.recorder import Recorder
from rtgaze.vision.background import BackgroundWatcher
from rtgaze.vision.estimator import observe_face
from rtgaze.vision.follow import Face, FaceFollower
from rtgaze.vision.model import Model

Item = TypeVar("Item")

DEPTH = 4  # rides out a hiccup of the scheduler; a stage that is further behind skips ahead


class Handoff(Generic[Item]):
    """The bounded queue between two stages. When it is full, the newest item wins and the rest go to `on_drop`."""

    def __init__(self, on_drop: Callable[[Item], None]) -> None:
        self._on_drop = on_drop
        self._items: deque[Item] = deque()
        self._changed = threading.Condition()
        self._closed = False

    def put(self, item: Item) -> None:
        """Add an item. This never blocks."""
        with self._changed:
            stale = [self._items.popleft() for _ in range(DEPTH)] if len(self._items) == DEPTH else []
            self._items.append(item)
            self._changed.notify()
        for dropped in stale:
            self._on_drop(dropped)

    def close(self) -> None:
        """Let iteration end once the queue is empty."""
        with self._changed:
            self._closed = True
            self._changed.notify()

    def __iter__(self) -> Iterator[Item]:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._items or self._closed)
                if not self._items:
                    return
                item = self._items.popleft()
            yield item


class Backlog:
    """The packets that a recording would need if it began with the next frame: all since the last keyframe."""

    def __init__(self, inter_coded: bool) -> None:
        self._inter_coded = inter_coded
        self._groups: deque[tuple[int, list[av.Packet]]] = deque()  # each from a keyframe, with that one's time
        self._new: list[av.Packet] = []

    def add(self, packet: av.Packet) -> None:
        """Keep a packet that the source has read."""
        if packet.is_keyframe or not self._inter_coded or not self._groups:
            self._groups.append((packet.pts or 0, []))
        self._groups[-1][1].append(packet)
        self._new.append(packet)

    def take(self, pts_ms: int, from_keyframe: bool) -> list[av.Packet]:
        """Return the packets since the last call, or with `from_keyframe` all that this frame and later ones need."""
        while len(self._groups) > 1 and self._groups[1][0] <= pts_ms:
            self._groups.popleft()
        new, self._new = self._new, []
        return [packet for _, group in self._groups for packet in group] if from_keyframe else new


STUCK_S = 2.0


@dataclass
class Work:
    """A frame, and what the stages have made of it so far."""

    frame: Frame
    row: FrameRow
    recorder: Recorder | None
    recording_index: int  # counts the recordings. Each stage begins one afresh, as its replay will.
    image: np.ndarray = field(init=False)
    face: Face | None = None
    face_index: int = 0  # counts the times that a face was picked afresh
    stranger: bool = False  # a face is in view, but not the participant's
    others_seen: bool = False
    others_in_view: int = 0
    own_observation: Observation | None = None  # of our own networks, whatever the model; for events
    observation: Observation | None = None


class Pipeline:
    """Turns a source's frames into samples.

    Args:
        source: The camera or file, which is closed at the end.
        settings: The choices that change the output.
        model: The networks.
        gaze_map: Returns the gaze map in force. It is asked for every frame.
        on_sample: Gets each sample on the filter thread, so it must be quick.
        on_fault: Hears why a thread died.

    Attributes:
        stop: Set it to end the run. The end of a file sets it too.
        dropped: How many frames a slow stage has skipped.
        pick_near: Where to pick a face from now on, as shares of the frame. With None, the settings say.
        source_open: While this lock is held, the source is not closed.
    """

    def __init__(
        self,
        source: Source,
        settings: Settings,
        model: Model,
        gaze_map: Callable[[], GazeMap],
        on_sample: Callable[[Sample, Work], None],
        on_fault: Callable[[Exception], None],
    ) -> None:
        self.stop, self._ended, self._picking = threading.Event(), threading.Event(), threading.Event()
        self.dropped, self.source_open = 0, threading.Lock()
        self._source, self._settings, self._on_sample, self._on_fault = source, settings, on_sample, on_fault
        self._model, self._gaze_map, self._recording_index = model, gaze_map, 0
        self.pick_near: tuple[float, float] | None = None
        self._recorder: Recorder | None = None
        self._unwritten = 0  # frames of the recording that are still on their way
        self._counting = threading.Condition()
        self._to_detect, self._to_infer, self._to_filter = (Handoff(self._drop) for _ in range(3))

    def start(self, start_time: float) -> None:
        """Start the four threads. A file's first frame gets `start_time`."""
        gc.freeze()  # a collection that went through every imported module would hold up a frame for 40 ms
        for name, stage, then in (
            ("capture", lambda: self._capture(start_time), self._end_capture),
            ("detect", self._detect, self._to_infer.close),
            ("infer", self._infer, self._to_filter.close),
            ("filter", self._filter, self._ended.set),
        ):
            threading.Thread(target=self._run, args=(stage, then), name=name, daemon=True).start()

    def join(self) -> None:
        """Stop capturing, and finish the frames that are on their way."""
        self.stop.set()
        if not self._ended.wait(STUCK_S):
            self._to_detect.close()  # a frozen camera's read never returns
            self._ended.wait(STUCK_S)
        gc.unfreeze()

    def pick_face(self) -> None:
        """Forget who was being followed, and choose again in the next frame."""
        self._picking.set()

    def record_to(self, recorder: Recorder) -> None:
        """Give this recorder every frame from the next on. The face is picked afresh."""
        with self._counting:
            self._recorder, self._recording_index = recorder, self._recording_index + 1

    def stop_recording(self) -> None:
        """Give the recorder no more frames, and wait until it has heard the outcome of each."""
        with self._counting:
            self._recorder = None
            self._counting.wait_for(lambda: not self._unwritten, STUCK_S)

    def _capture(self, start_time: float) -> None:
        backlog, recording_index = Backlog(self._source.keepable and self._source.info.kind == "file"), 0
        for frame in self._source.frames(start_time, self.stop, backlog.add):
            stamped = frame.time + self._source.info.delay_s
            row = FrameRow(frame.number, frame.time, frame.pts_ms, int(frame.blank), uncorrected_time=stamped)
            row = row._replace(participant=self._gaze_map().participant, repeats=frame.repeats)
            with self._counting:
                work = Work(frame, row, self._recorder, self._recording_index)
                self._unwritten += work.recorder is not None
            packets = backlog.take(frame.pts_ms, from_keyframe=work.recording_index != recording_index)
            recording_index = work.recording_index
            if work.recorder:
                work.recorder.add_frame(frame, packets)
            self._to_detect.put(work)

    def _end_capture(self) -> None:
        with self.source_open:
            self.stop.set()
            self._source.close()  # here, since closing it under a read would crash
        self._to_detect.close()

    def _detect(self) -> None:
        to_image, follower = ImageMaker(self._source.info), FaceFollower(self._settings.face)
        background = BackgroundWatcher()  # it outlasts a recording, as a calibration does; a replay reads the log
        face_index = recording_index = 0
        for work in self._to_detect:
            if work.recording_index != recording_index:
                follower, recording_index = FaceFollower(self._settings.face), work.recording_index
                if self.pick_near:
                    self._picking.set()
            if afresh := self._picking.is_set():
                self._picking.clear()
                if near := self.pick_near:
                    work.row = work.row._replace(pick_x=near[0], pick_y=near[1])
                follower.reset(near)
                face_index += 1
            work.row, work.face_index = work.row._replace(followed=1, new_face=int(afresh)), face_index
            work.image = to_image(BLACK if work.frame.blank else work.frame.picture)
            work.face = background.see(work.image, follower.follow(work.image, work.frame.time), work.frame.time)
            work.others_seen, work.stranger = follower.others_seen, follower.stranger_in_view
            work.others_in_view = follower.others_in_view
            self._to_infer.put(work)

    def _infer(self) -> None:
        for work in self._to_infer:
            work.own_observation = observe_face(work.image, work.face, work.frame.time, self._model.eyes)
            (work.observation,) = self._model.read([(work.image, work.face, work.own_observation)])
            self._to_filter.put(work)

    def _filter(self) -> None:
        sampler = Sampler(self._settings.blinks)
        face_index = recording_index = 0
        for work in self._to_filter:
            if work.recording_index != recording_index:
                sampler, recording_index = Sampler(self._settings.blinks), work.recording_index
            if work.face_index != face_index:
                face_index = work.face_index
                sampler.forget_face()
            gaze_map = self._gaze_map()
            sampler.skip(work.frame.repeats)
            sample = sampler.sample(work.frame.number, work.frame.time, work.observation, gaze_map)
            if not sampler.eyes_seen:
                work.own_observation = None
            if kept := not is_left_out(sample):
                self._on_sample(sample, work)
            drift_x, drift_y = gaze_map.offset_px(gaze_map.steadied(work.observation))
            work.row = work.row._replace(used=1, calibration=gaze_map.block, drift_x=drift_x, drift_y=drift_y)
            work.row = work.row._replace(identity_doubt=sample.identity_doubt)
            factor, unforeseen_deg = gaze_map.lesson
            work.row = work.row._replace(error_factor=factor, unforeseen_error_deg=unforeseen_deg)
            work.row = work.row.with_camera_change(gaze_map.camera_change(work.observation))
            self._log(work, sample if kept else None)

    def _drop(self, work: Work) -> None:
        with self._counting:
            self.dropped += 1
        self._log(work, None)

    def _log(self, work: Work, sample: Sample | None) -> None:
        if work.recorder:
            work.recorder.add_outcome(work.row, sample)
            with self._counting:
                self._unwritten -= 1
                self._counting.notify()

    def _run(self, stage: Callable[[], None], then: Callable[[], None]) -> None:
        try:
            stage()
        except Exception as error:
            self._on_fault(error)
        finally:
            then()
