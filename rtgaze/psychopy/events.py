"""Our samples and events as ioHub's events, and ioHub's validation messages as one of our checks."""

import logging
from collections import deque
from math import inf, isnan, nan
from typing import Any

from psychopy.iohub.constants import EyeTrackerConstants
from psychopy.iohub.devices import Computer, Device, eyetracker
from psychopy.iohub.devices.experiment import MessageEvent
from pylsl import local_clock

from rtgaze.client.client import STALE_S
from rtgaze.core.errors import RtgazeError
from rtgaze.core.sample import Event as Movement
from rtgaze.core.sample import Sample
from rtgaze.procedures.link import Link
from rtgaze.psychopy.geometry import Geometry

Event = list[Any]
MISSING = 2  # ioHub's status for a sample without gaze

log = logging.getLogger("rtgaze")


def hub_offset_s() -> float:
    """Return ioHub's clock minus LSL's as of now, since Builder resets the former.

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
        """Note that the experiment wants events from this time on."""
        self._segments.append([time_s, inf])

    def stop_segment(self, time_s: float) -> None:
        """Note that it wants none after this time."""
        self._segments[-1][1] = time_s

    def events(self, sample: Sample, geometry: Geometry | None) -> list[Event]:
        """Return the next sample's event, after that of a blink which starts or ends with it."""
        events = []
        if self._blink is not None:
            first_s, newest_s = self._blink
            gap = sample.time - newest_s > STALE_S
            self._blink = (first_s, sample.time) if sample.blink and not gap else None
            if self._blink is None:
                end_s = newest_s if gap else sample.time
                events.append(_event(eyetracker.BlinkEndEvent, end_s, duration=end_s - first_s))
        if self._in_segment(sample.time):
            if sample.blink and self._blink is None:
                self._blink = (sample.time, sample.time)
                events.append(_event(eyetracker.BlinkStartEvent, sample.time))
            events.append(sample_event(sample, geometry))
        return events

    def movement_events(self, movement: Movement, geometry: Geometry | None) -> list[Event]:
        """Return the events of a fixation or saccade that starts in a segment. Blinks come sooner from the samples."""
        sent = movement.onset == self._onset_s if movement.ended else self._in_segment(movement.onset)
        if movement.kind == "blink" or not sent:
            return []
        x, y = _in_window(geometry, movement.x, movement.y)
        from_x, from_y = _in_window(geometry, movement.from_x, movement.from_y)
        fixation = movement.kind == "fixation"
        if not movement.ended:
            self._onset_s = movement.onset
            if fixation:
                return [_event(eyetracker.FixationStartEvent, movement.onset, gaze_x=x, gaze_y=y)]
            return [_event(eyetracker.SaccadeStartEvent, movement.onset, gaze_x=from_x, gaze_y=from_y)]
        end_s, duration = movement.onset + movement.duration, movement.duration
        if fixation:
            return [_event(eyetracker.FixationEndEvent, end_s, duration=duration, average_gaze_x=x, average_gaze_y=y)]
        places = {"start_gaze_x": from_x, "start_gaze_y": from_y, "end_gaze_x": x, "end_gaze_y": y}
        return [
            _event(
                eyetracker.SaccadeEndEvent,
                end_s,
                duration=duration,
                amplitude_x=x - from_x,
                amplitude_y=y - from_y,
                **places,
            )
        ]

    def _in_segment(self, time_s: float) -> bool:
        return any(start <= time_s < stop for start, stop in self._segments)


def sample_event(sample: Sample, geometry: Geometry | None) -> Event:
    """Return the fields of a `MonocularEyeSampleEvent`, with positions in the window's units."""
    (x, y), (raw_x, raw_y) = _in_window(geometry, sample.x, sample.y), _in_window(geometry, sample.raw_x, sample.raw_y)
    head = {"eye_cam_x": sample.head_x, "eye_cam_y": sample.head_y, "eye_cam_z": sample.head_z}
    gaze = {"gaze_x": x, "gaze_y": y, "raw_x": raw_x, "raw_y": raw_y}
    gaze["confidence_interval"] = sample.expected_error_deg  # ioHub has no field for the error of gaze
    return _event(eyetracker.MonocularEyeSampleEvent, sample.time, **gaze, **head, status=MISSING * isnan(x))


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
        "confidence_interval": fields.get("confidence_interval", 0.0),
        "eye": EyeTrackerConstants.BINOCULAR_AVERAGED,
    }
    dtype = kind.NUMPY_DTYPE
    return [fields.get(name, nan if dtype[name].kind == "f" else 0) for name in dtype.names]


class StockValidation:
    """Scores PsychoPy's own validation as one of ours, so that the recording and its report have it too."""

    def __init__(self) -> None:
        self._block: int | None = None

    def hear(self, event: list[Any], link: Link, geometry: Geometry) -> None:
        """Take one of the experiment's messages. That validation logs its targets with them."""
        message = MessageEvent.createEventAsDict(event)
        word, _, rest = str(message["text"]).partition(" ")
        time_s = message["time"] - hub_offset_s()
        block = self._block
        try:
            if word == "BEGIN_SEQUENCE":
                self._block = link.begin()
            elif block is None:
                return
            elif word == "TARGET_POS":
                link.show(block, *geometry.to_screen(*map(float, rest.split(","))), "validation", time_s)
            elif word == "NEXT_POS_TRIG":
                link.hide(block, time_s)
            elif word == "DONE_SEQUENCE":
                self._block = None
                link.finish(block)
            elif message["text"] == "VALIDATION TERMINATED BY USER":
                self._block = None
                link.cancel(block)
        except RtgazeError as error:
            self._block = None
            log.warning("rtgaze: This validation will not be in the recording. %s", error)
