"""Our samples and events as ioHub's events."""

from collections import deque
from math import inf, isnan, nan
from typing import Any

from psychopy.iohub.constants import EyeTrackerConstants
from psychopy.iohub.devices import Computer, Device
from psychopy.iohub.devices.eyetracker import (
    BlinkEndEvent,
    BlinkStartEvent,
    FixationEndEvent,
    FixationStartEvent,
    MonocularEyeSampleEvent,
    SaccadeEndEvent,
    SaccadeStartEvent,
)
from pylsl import local_clock

from rtgaze.client.client import STALE_S
from rtgaze.core.sample import Event as Movement
from rtgaze.core.sample import Sample
from rtgaze.psychopy.geometry import Geometry

Event = list[Any]
MISSING = 2  # ioHub's status for a sample without gaze


def hub_offset_s() -> float:
    """ioHub's clock minus LSL's, as of now: Builder resets the former.

    The quickest of three readings counts, as the process may be interrupted in any one.
    """
    readings = [(local_clock(), float(Computer.getTime()), local_clock()) for _ in range(3)]
    before, hub, after = min(readings, key=lambda reading: reading[2] - reading[0])
    return hub - (before + after) / 2


class EventMaker:
    """Makes events of the samples that were captured during a segment, even if they arrive after its end."""

    def __init__(self) -> None:
        self._segments: deque[list[float]] = deque(maxlen=8)
        self._blink: tuple[float, float] | None = None  # its first and its newest sample's time
        self._onset_s = nan  # of the last fixation or saccade whose start was sent

    def start_segment(self, time_s: float) -> None:
        self._segments.append([time_s, inf])

    def stop_segment(self, time_s: float) -> None:
        self._segments[-1][1] = time_s

    def events(self, sample: Sample, geometry: Geometry | None) -> list[Event]:
        events = []
        if self._blink is not None:
            first_s, newest_s = self._blink
            gap = sample.time - newest_s > STALE_S
            self._blink = (first_s, sample.time) if sample.blink and not gap else None
            if self._blink is None:
                end_s = newest_s if gap else sample.time
                events.append(_event(BlinkEndEvent, end_s, duration=end_s - first_s))
        if self._in_segment(sample.time):
            if sample.blink and self._blink is None:
                self._blink = (sample.time, sample.time)
                events.append(_event(BlinkStartEvent, sample.time))
            events.append(sample_event(sample, geometry))
        return events

    def movement_events(self, movement: Movement, geometry: Geometry | None) -> list[Event]:
        """Of fixations and saccades that start in a segment. Blinks come sooner from the samples."""
        sent = movement.onset == self._onset_s if movement.ended else self._in_segment(movement.onset)
        if movement.kind == "blink" or not sent:
            return []
        x, y = _in_window(geometry, movement.x, movement.y)
        from_x, from_y = _in_window(geometry, movement.from_x, movement.from_y)
        fixation = movement.kind == "fixation"
        if not movement.ended:
            self._onset_s = movement.onset
            if fixation:
                return [_event(FixationStartEvent, movement.onset, gaze_x=x, gaze_y=y)]
            return [_event(SaccadeStartEvent, movement.onset, gaze_x=from_x, gaze_y=from_y)]
        end_s, duration = movement.onset + movement.duration, movement.duration
        if fixation:
            return [_event(FixationEndEvent, end_s, duration=duration, average_gaze_x=x, average_gaze_y=y)]
        places = {"start_gaze_x": from_x, "start_gaze_y": from_y, "end_gaze_x": x, "end_gaze_y": y}
        return [
            _event(SaccadeEndEvent, end_s, duration=duration, amplitude_x=x - from_x, amplitude_y=y - from_y, **places)
        ]

    def _in_segment(self, time_s: float) -> bool:
        return any(start <= time_s < stop for start, stop in self._segments)


def sample_event(sample: Sample, geometry: Geometry | None) -> Event:
    (x, y), (raw_x, raw_y) = _in_window(geometry, sample.x, sample.y), _in_window(geometry, sample.raw_x, sample.raw_y)
    head = {"eye_cam_x": sample.head_x, "eye_cam_y": sample.head_y, "eye_cam_z": sample.head_z}
    gaze = {"gaze_x": x, "gaze_y": y, "raw_x": raw_x, "raw_y": raw_y}
    return _event(MonocularEyeSampleEvent, sample.time, **gaze, **head, status=MISSING * isnan(x))


def _in_window(geometry: Geometry | None, x_px: float, y_px: float) -> tuple[float, float]:
    return geometry.to_window(x_px, y_px) if geometry else (nan, nan)


def _event(kind: Any, time_s: float, **fields: float) -> Event:
    """What a webcam does not measure, such as the pupil, is NaN."""
    offset_s, now_s = hub_offset_s(), local_clock()
    fields |= {
        "event_id": Device._getNextEventID(),
        "type": kind.EVENT_TYPE_ID,
        "device_time": time_s,
        "time": time_s + offset_s,
        "logged_time": now_s + offset_s,
        "delay": now_s - time_s,
        "confidence_interval": 0.0,
        "eye": EyeTrackerConstants.BINOCULAR_AVERAGED,
    }
    dtype = kind.NUMPY_DTYPE
    return [fields.get(name, nan if dtype[name].kind == "f" else 0) for name in dtype.names]
