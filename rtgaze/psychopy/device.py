"""The ioHub eye tracker. It runs in ioHub's process, and the tracking in a third one."""

import logging
import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from math import isnan
from typing import Any, ClassVar, get_args

from psychopy.iohub.constants import EventConstants, EyeTrackerConstants
from psychopy.iohub.devices import Computer, DeviceEvent
from psychopy.iohub.devices.eyetracker import EyeTrackerDevice
from pylsl import local_clock

from rtgaze.client.child import monitoring
from rtgaze.core.check import Check
from rtgaze.core.errors import RtgazeError
from rtgaze.core.markers import cross_marker, format_marker, parse_cross, parse_marker, tracker_marker
from rtgaze.core.screen import Screen
from rtgaze.display.speaker import chiming
from rtgaze.procedures.chin_rest import chin_rest, needed_move
from rtgaze.procedures.menu import Menu, Name, due_at_break, with_remote_keys
from rtgaze.procedures.scene import Interrupted, Procedure, play
from rtgaze.procedures.setup import after_failure
from rtgaze.procedures.stage import BACKGROUND, Stage
from rtgaze.procedures.texts import TEXTS, read_texts
from rtgaze.psychopy.breaks import background_of
from rtgaze.psychopy.config import open_tracker, read_config
from rtgaze.psychopy.events import Event, EventMaker, StockValidation, hub_offset_s, sample_event
from rtgaze.psychopy.geometry import Geometry, geometry_of

PROCEDURES = (*get_args(Name), "chin_rest")
NO_GEOMETRY = (
    "PsychoPy's monitor settings do not give the width and distance of a screen of {}. Set them in the Monitor "
    "Center; otherwise the recording has degrees only if the full calibration measures them."
)

log = logging.getLogger("rtgaze")


class _Quit(RtgazeError):
    """The experimenter chose to end the experiment."""


class EyeTracker(EyeTrackerDevice):
    """Positions are in the window's units, and times on ioHub's clock. `config.Config` lists the settings.

    ioHub cannot raise an error in the experiment. So problems are printed, and `getLastInterfaceErrorString` has them.
    """

    EVENT_CLASS_NAMES: ClassVar = [
        "MonocularEyeSampleEvent",
        *(f"{kind}{edge}Event" for kind in ("Blink", "Fixation", "Saccade") for edge in ("Start", "End")),
    ]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # ioHub is about to listen on every interface, where anyone could read the gaze. Its client needs only loopback.
        service = self._iohub_server.udpService
        service.address = "127.0.0.1", service.address[1]
        left, top, right, bottom = self._display_device.getBounds()
        self._pixels = Screen(right - left, bottom - top)
        self._events, self._validation = EventMaker(), StockValidation()
        self._geometry: Geometry | None = None
        self._windows: list[tuple[int, str]] | None = None
        self._problem = ""
        self._segments = 0
        self._helpers = ExitStack()  # the monitor and the speaker
        self._set_up = self._connected = self._is_reporting_events = False
        os.chdir(Computer.psychopy_process.cwd())  # paths are the experiment's; ioHub starts in a folder of its own
        try:
            self._config = read_config(self._runtime_settings or {})
            self._texts = read_texts(self._config.texts) if self._config.texts else TEXTS
            self._connect()
        except RtgazeError as error:
            # Without the device, the experiment stops at its first use, and does not run on unrecorded.
            log.error("rtgaze: %s", error)
            raise
        paced, say = self._config.setup == "paced", partial(log.warning, "rtgaze: %s")
        self._chime = self._helpers.enter_context(chiming(say)) if paced else None
        if self._config.monitor:
            self._helpers.enter_context(monitoring(self._client.source_id))
        self._iohub_server.deviceDict["Experiment"]._addEventListener(self, [EventConstants.MESSAGE])

    def trackerTime(self) -> float:
        """LSL's clock, on which `device_time` and the recording are."""
        return local_clock()

    trackerSec = trackerTime

    def isConnected(self) -> bool:
        return self._connected and self._client.problem is None

    def setConnectionState(self, enable: bool) -> bool:
        """False completes the recording and frees the camera. True then begins another."""
        if enable and not self._connected:
            try:
                self._connect()
            except RtgazeError as error:
                self._report(error)
        elif self._connected and not enable:
            self.setRecordingState(False)
            self._connected = False
            self._client.close()
        return self.isConnected()

    def getLastInterfaceErrorString(self) -> str:
        return self._client.problem or self._problem

    def getInterfaceStatus(self) -> str:
        return self.HW_STAT_ERROR if self.getLastInterfaceErrorString() else self.HW_STAT_OK

    def setRecordingState(self, recording: bool) -> bool:
        """Start or stop a segment, within which there are positions and events. The recording runs throughout."""
        if self._connected and bool(recording) != self._is_reporting_events:
            now_s = local_clock()
            self._is_reporting_events = bool(recording)
            if recording:
                self.clearEvents()
                self._segments += 1
                self._events.start_segment(now_s)
            else:
                self._events.stop_segment(now_s)
            marker = tracker_marker("segment", number=self._segments, state="start" if recording else "stop")
            self._client.mark(marker, now_s)
        return self._is_reporting_events

    def enableEventReporting(self, enabled: bool = True) -> bool:
        return self.setRecordingState(enabled)

    def isRecordingEnabled(self) -> bool:
        return self._is_reporting_events

    def getLastGazePosition(self) -> tuple[float, float] | None:
        """None outside a segment, before calibration, in a blink, without a face and without a tracker."""
        sample = self._client.latest()
        if sample is None or isnan(sample.x) or self._geometry is None or not self._is_reporting_events:
            return None
        return self._geometry.to_window(sample.x, sample.y)

    def getLastSample(self) -> Event | None:
        """The fields of a `MonocularEyeSampleEvent`. None outside a segment and without a tracker."""
        sample = self._client.latest()
        return sample_event(sample, self._geometry) if sample and self._is_reporting_events else None

    def sendMessage(self, message_contents: str, time_offset: float | None = None, time: float | None = None) -> int:
        """Send a marker to LSL and the recording. The place of a `cross` is in the window's units.

        It is stamped `time_offset` seconds before `time`, which is on ioHub's clock and by default now.
        """
        time_s = local_clock() if time is None else time - hub_offset_s()
        try:
            self._client.mark(self._in_pixels(str(message_contents)), time_s - (time_offset or 0))
        except RtgazeError as error:
            self._report(error)
            return EyeTrackerConstants.EYETRACKER_ERROR
        return EyeTrackerConstants.EYETRACKER_OK

    @staticmethod
    def getCalibrationDict(calib: Any) -> dict[str, Any]:
        """Return the arguments of `runSetupProcedure` for Builder's routine, which lends only its background.

        This runs in the experiment's process. The routine flips once after the set-up, and there a choice to quit
        takes effect.
        """
        from psychopy import core

        calib.last = None
        calib.win.callOnFlip(lambda: (calib.last or {}).get("quit") and core.quit())
        return {"background": background_of(calib.win), "ask": True}

    def getDueProcedures(self, chin_rest: bool = True) -> list[str]:
        """Return the procedures to run before the next trial, for `between_trials`. Without a tracker, none."""
        try:
            return due_at_break(self._client.link, chin_rest and self._config.setup != "paced")
        except RtgazeError:  # the client has said that it is away
            return []

    def runSetupProcedure(self, calibration_args: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Seat, calibrate and validate the participant.

        Args:
            calibration_args: `procedure` may name another of `PROCEDURES`, and `background` is a colour from 0 to 255.
                With `ask`, the window offers to repeat a calibration that was left or refused, to go on, or to quit.

        Returns:
            `ok`, with the fields of the validation's or the check's `Check`. If it is not `ok`, there is a `problem`
            instead, and `quit` if that was chosen.
        """
        arguments = calibration_args or {}
        try:
            if arguments.get("procedure") == "chin_rest":
                return self._chin_rest(arguments)
            check = self._run_procedure(arguments)
        except RtgazeError as error:
            self._report(error)
            return {"ok": False, "problem": str(error)} | ({"quit": True} if isinstance(error, _Quit) else {})
        self._problem = ""
        return {"ok": True, **check.model_dump()}

    def _chin_rest(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        from rtgaze.psychopy.window import Window

        link = self._client.link
        if needed_move(link.head_range()):
            stage = Stage(self._fit_window(), tuple(arguments.get("background", BACKGROUND)), self._texts)
            with Window(self._iohub_server, self._display_device, stage.background) as window, suppress(Interrupted):
                play(
                    with_remote_keys(link, chin_rest(link, stage)), window.show, link.mark, lambda: not self._connected
                )
            if needed_move(link.head_range()):
                raise RtgazeError("The head is still outside its calibrated range. Consider calibrating again.")
        return {"ok": True}

    def _run_procedure(self, arguments: Mapping[str, Any]) -> Check:
        from rtgaze.psychopy.window import Window  # only now, and never in the experiment's process

        name = arguments.get("procedure", "calibration")
        if name not in PROCEDURES:
            raise RtgazeError(f"There is no procedure {name!r}. Use one of {', '.join(PROCEDURES)}.")
        if name == "calibration" and not self._set_up and (self._config.tracker or self._client.status().calibrated):
            self._client.forget()  # a tracker that was already running has the last participant's calibration
        stage = Stage(self._fit_window(), tuple(arguments.get("background", BACKGROUND)), self._texts)
        with Window(self._iohub_server, self._display_device, stage.background) as window:
            run = partial(play, show=window.show, mark=self._client.mark, stopped=lambda: not self._connected)
            while isinstance(outcome := self._attempt(name, stage, run), str):
                if name != "calibration" or not arguments.get("ask"):
                    raise RtgazeError(outcome)
                try:
                    if not run(after_failure(stage, self._client.status().calibrated)):
                        raise RtgazeError(outcome)
                except Interrupted:
                    raise _Quit(f"{outcome} The experiment ends here.") from None
                stage = replace(stage, screen=self._fit_window())
        self._set_up |= name == "calibration"
        self._client.set_screen(self._fit_window())  # said again, for an LSL recorder that was started meanwhile
        return outcome

    def _attempt(self, name: Name, stage: Stage, run: Callable[[Procedure[Any]], Any]) -> Check | str:
        """The accepted check, or else what went wrong."""
        menu = Menu(self._client.link, self._config.setup, self._chime)
        try:
            check = run(menu.procedure(name, stage, self._client.status().calibrated))
        except Interrupted:
            return f"The {name} was left before its end."
        if check is None:
            return "The calibration was refused each time. Check the light, and repeat it."
        return str(check) if check.refused else check

    def _in_pixels(self, text: str) -> str:
        """A cross that cannot be placed loses its place, so that the window's units are never taken for pixels."""
        try:
            if (cross := parse_cross(text)) is None:
                return text
            if self._geometry is None:
                raise RtgazeError("A cross needs a full-screen window, and is not used.")
        except RtgazeError as error:
            self._report(error)
            return "cross"
        others = {key: value for key, value in parse_marker(text)[1].items() if key not in ("x", "y", "duration")}
        return format_marker(cross_marker(*self._geometry.to_screen(*cross[:2]), cross[2]), **others)

    def _connect(self) -> None:
        self._client = open_tracker(self._config, self._pixels)
        self._connected, self._set_up, self._windows = True, False, None

    def _fit_window(self) -> Screen:
        """Tell the tracker of the screen. What PsychoPy's monitor leaves open stays as the tracker has it."""
        self._geometry = None
        geometry = geometry_of(self._iohub_server._psychopy_windows.values(), self._pixels)
        screen, known = geometry.screen, self._client.status().screen
        if not screen.has_geometry and known and known.width_cm and known.same_display(screen):
            screen = known
        if screen != known:
            self._client.set_screen(screen)
        self._geometry = geometry
        return screen

    def _poll(self) -> None:
        if not self._connected:
            return
        windows = [(handle, window["units"]) for handle, window in self._iohub_server._psychopy_windows.items()]
        if windows != self._windows:
            first, self._windows = self._windows is None, windows
            if windows or first:  # the last window's units hold after it has closed
                try:
                    if not self._fit_window().has_geometry and windows:
                        log.warning("rtgaze: %s", NO_GEOMETRY.format(self._pixels))
                except RtgazeError as error:
                    self._report(error)
        for sample in self._client.samples():
            self._native_event_buffer.extend(self._events.events(sample, self._geometry))
        for movement in self._client.events():
            self._native_event_buffer.extend(self._events.movement_events(movement, self._geometry))

    def _handleEvent(self, event: Event) -> None:
        """ioHub sends a device its own events, and we listen to the experiment's messages too."""
        if event[DeviceEvent.EVENT_TYPE_ID_INDEX] != EventConstants.MESSAGE:
            super()._handleEvent(event)
        elif self._geometry is not None:
            self._validation.hear(event, self._client.link, self._geometry)

    def _report(self, error: RtgazeError) -> None:
        self._problem = str(error)
        log.warning("rtgaze: %s", error)

    def _close(self) -> None:
        self.setConnectionState(False)
        self._helpers.close()
        super()._close()
