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
from rtgaze.gaze.sampler import GazeMap, Sampler
from rtgaze.recording.layout import FrameRow
from rtgaze.recording.recorder import Recorder
from rtgaze.vision.estimator import observe_face
from rtgaze.vision.follow import Face, FaceFollower
from rtgaze.vision.model import Model

Item = TypeVar("Item")

DEPTH = 4  # rides out a hiccup of the scheduler; a stage that is further behind skips ahead


class Handoff(Generic[Item]):
    """`put` never blocks: when the queue is full, the newest item wins and the rest go to `on_drop`."""

    def __init__(self, on_drop: Callable[[Item], None]) -> None:
        self._on_drop = on_drop
        self._items: deque[Item] = deque()
        self._changed = threading.Condition()
        self._closed = False

    def put(self, item: Item) -> None:
        with self._changed:
            stale = [self._items.popleft() for _ in range(DEPTH)] if len(self._items) == DEPTH else []
            self._items.append(item)
            self._changed.notify()
        for dropped in stale:
            self._on_drop(dropped)

    def close(self) -> None:
        """Iteration ends once the queue is empty."""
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
    """An inter-coded frame can be decoded only from its keyframe on."""

    def __init__(self, inter_coded: bool) -> None:
        self._inter_coded = inter_coded
        self._groups: deque[tuple[int, list[av.Packet]]] = deque()  # each from a keyframe, with that one's time
        self._new: list[av.Packet] = []

    def add(self, packet: av.Packet) -> None:
        if packet.is_keyframe or not self._inter_coded or not self._groups:
            self._groups.append((packet.pts or 0, []))
        self._groups[-1][1].append(packet)
        self._new.append(packet)

    def take(self, pts_ms: int, from_keyframe: bool) -> list[av.Packet]:
        """Call once for each frame: the packets since the last call, or all that this frame and later ones need."""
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
    take: int  # counts the recordings. Each stage starts one afresh, as its replay will.
    image: np.ndarray = field(init=False)
    face: Face | None = None
    person: int = 0  # counts the times that a face was picked afresh
    others_seen: bool = False
    ours: Observation | None = None  # of our own networks, whatever the model
    observation: Observation | None = None


class Pipeline:
    """`on_sample` runs on the filter thread and must be quick. `on_fault` hears why a thread died."""

    def __init__(
        self,
        source: Source,
        settings: Settings,
        model: Model,
        recorder: Recorder | None,
        on_sample: Callable[[Sample, Work], None],
        on_fault: Callable[[Exception], None],
    ) -> None:
        self.gaze_map = GazeMap()  # may be replaced at any time
        self.follower = FaceFollower(settings.face)
        self.pick_face = threading.Event()
        self.stop = threading.Event()  # set it to end the run; the end of a file sets it too
        self._ended = threading.Event()
        self.dropped = 0
        self.source_open = threading.Lock()  # held, the source is not closed
        self._source, self._settings, self._on_sample, self._on_fault = source, settings, on_sample, on_fault
        self._model, self._recorder, self._take = model, recorder, 0
        self._unwritten = 0  # frames of the recording that are still on their way
        self._counting = threading.Condition()
        self._to_detect, self._to_infer, self._to_filter = (Handoff(self._drop) for _ in range(3))

    def start(self, start_time: float) -> None:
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

    def record_to(self, recorder: Recorder) -> None:
        """From the next frame on. The face is picked afresh."""
        with self._counting:
            self._recorder, self._take = recorder, self._take + 1

    def stop_recording(self) -> None:
        """Returns once the recorder has heard the outcome of each of its frames."""
        with self._counting:
            self._recorder = None
            self._counting.wait_for(lambda: not self._unwritten, STUCK_S)

    def _capture(self, start_time: float) -> None:
        backlog, take = Backlog(self._source.keepable and self._source.info.kind == "file"), 0
        for frame in self._source.frames(start_time, self.stop, backlog.add):
            stamped = frame.time + self._source.info.delay_s
            row = FrameRow(frame.number, frame.time, frame.pts_ms, int(frame.blank), uncorrected_time=stamped)
            with self._counting:
                work = Work(frame, row, self._recorder, self._take)
                self._unwritten += work.recorder is not None
            packets, take = backlog.take(frame.pts_ms, from_keyframe=work.take != take), work.take
            if work.recorder:
                work.recorder.add_frame(frame, packets)
            self._to_detect.put(work)

    def _end_capture(self) -> None:
        with self.source_open:
            self.stop.set()
            self._source.close()  # here, since closing it under a read would crash
        self._to_detect.close()

    def _detect(self) -> None:
        to_image = ImageMaker(self._source.info)
        person = take = 0
        for work in self._to_detect:
            if work.take != take:
                self.follower, take = FaceFollower(self._settings.face), work.take
            if afresh := self.pick_face.is_set():
                self.pick_face.clear()
                self.follower.reset()
                person += 1
            work.row, work.person = work.row._replace(followed=1, new_face=int(afresh)), person
            work.image = to_image(BLACK if work.frame.blank else work.frame.picture)
            work.face = self.follower.follow(work.image, work.frame.time)
            work.others_seen = self.follower.others_seen
            self._to_infer.put(work)

    def _infer(self) -> None:
        for work in self._to_infer:
            work.ours = observe_face(work.image, work.face, work.frame.time, self._model.eyes)
            (work.observation,) = self._model.read([(work.image, work.face, work.ours)])
            self._to_filter.put(work)

    def _filter(self) -> None:
        sampler = Sampler(self._settings.blinks)
        person = take = 0
        for work in self._to_filter:
            if work.take != take:
                sampler, take = Sampler(self._settings.blinks), work.take
            if work.person != person:
                person = work.person
                sampler.forget_face()
            gaze_map = self.gaze_map
            sample = sampler.sample(work.frame.number, work.frame.time, work.observation, gaze_map)
            self._on_sample(sample, work)
            drift_x, drift_y = gaze_map.drift_px
            work.row = work.row._replace(used=1, calibration=gaze_map.block, drift_x=drift_x, drift_y=drift_y)
            self._settle(work, sample)

    def _drop(self, work: Work) -> None:
        with self._counting:
            self.dropped += 1
        self._settle(work, None)

    def _settle(self, work: Work, sample: Sample | None) -> None:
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
