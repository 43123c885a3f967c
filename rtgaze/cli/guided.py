"""The window's part in a run with a camera: the set-up, then drift checks and recalibrations on request."""

import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace

from rtgaze.cli.console import plain_console
from rtgaze.cli.options import LiveOptions, colour
from rtgaze.cli.status import StatusLine
from rtgaze.core.check import REUSED
from rtgaze.core.errors import RtgazeError
from rtgaze.core.screen import Screen, screen_from
from rtgaze.display.paint import font_for
from rtgaze.display.sizes import recall_size, remember_size, sizes_path
from rtgaze.display.speaker import chiming
from rtgaze.display.window import Window, count_displays
from rtgaze.live.tracker import Tracker
from rtgaze.procedures.menu import Menu, Name, Style
from rtgaze.procedures.scene import Interrupted, Procedure, play
from rtgaze.procedures.stage import BACKGROUND, Stage
from rtgaze.procedures.texts import TEXTS, read_texts

REQUESTS = "Type a letter and Enter: d checks the drift, x checks and corrects it, c calibrates again."
LETTERS: dict[str, Name] = {"d": "drift", "x": "drift_correction", "c": "calibration"}


class Guide:
    """Opens the window at once, so that whatever is wrong with it is found before a recording is begun."""

    def __init__(self, options: LiveOptions, calibrated_on: Screen | None, cleanup: ExitStack) -> None:
        background = BACKGROUND if options.background is None else colour(options.background)
        texts = TEXTS if options.texts is None else read_texts(options.texts)
        if not count_displays():
            raise RtgazeError("There is no display for the set-up. Run this on a desktop, or add --setup none.")
        for text in texts.values():
            font_for(text)
        self._display, self._quick = options.display, options.setup == "quick"
        self._style: Style = "full" if options.setup is None or options.setup == "none" else options.setup
        self._chime = cleanup.enter_context(chiming(plain_console().print)) if self._style == "paced" else None
        self._first_window = cleanup.enter_context(ExitStack())
        self._window = self._first_window.enter_context(Window(options.display))
        pixels = Screen(*self._window.size_px)
        self._remembered = recall_size(options.display, pixels)
        sized = calibrated_on is not None and calibrated_on.width_cm is not None and calibrated_on.same_display(pixels)
        known = calibrated_on if sized else self._remembered
        self.screen = screen_from(options.screen, options.screen_cm, options.distance_cm, known) or pixels
        if not self.screen.same_display(pixels):
            raise RtgazeError(
                f"Display {options.display} has {pixels}, not {options.screen}. Leave out --screen, or set --display."
            )
        self._size_recalled = options.screen_cm is None and not sized and self.screen.width_cm is not None
        self._stage = Stage(self.screen, background, texts)

    def lead(self, tracker: Tracker, status: StatusLine, over: Callable[[], bool]) -> None:
        """Play the set-up, and then whatever is asked for, until the run is `over` or the set-up is left."""
        menu = Menu(tracker.link, self._style, self._chime)
        if self._size_recalled:
            status.say(f"The screen is {self.screen}, as remembered in {sizes_path()}.")
        reused = REUSED if tracker.status().calibrated else None
        if not self.play_first(menu.procedure("calibration", self._stage, False, reused), tracker, status, over):
            status.say("The set-up was left before its end.")
            return
        if not self._stage.screen.has_geometry:
            status.say("There are no degrees in this run, as they need both --screen-cm and --distance-cm.")
        typed = typed_lines()
        if typed is not None:
            status.say(REQUESTS)
        tracker.remote.has_window = True
        while not over():
            status.follow(lambda: over() or bool(typed) or tracker.remote.remote_state().now)
            if name := LETTERS.get(typed.popleft()) if typed else tracker.remote.take_request(own_window=True):
                self._serve(menu.procedure(name, self._stage, tracker.status().calibrated), tracker, status, over)
            elif not over():
                status.say(REQUESTS)

    def _serve(
        self, procedure: Procedure[object], tracker: Tracker, status: StatusLine, over: Callable[[], bool]
    ) -> None:
        """Neither Escape nor a display that is gone ends the run: an experiment may depend on it."""
        try:
            with suppress(Interrupted), Window(self._display) as window:
                if not self.screen.same_display(Screen(*window.size_px)):
                    raise RtgazeError(f"The display has changed from {self.screen}. Set it back, and try again.")
                play(procedure, window.show, tracker.mark, over)
        except RtgazeError as error:
            status.say(str(error))

    def play_first(
        self, procedure: Procedure[object], tracker: Tracker, status: StatusLine, over: Callable[[], bool]
    ) -> bool:
        """Play a procedure in the first window, and remember the screen that it measured. Returns whether it ended."""
        try:
            with suppress(Interrupted), self._first_window:
                play(procedure, self._window.show, tracker.mark, over)
                return True
            return False
        finally:
            self._stage = replace(self._stage, screen=tracker.status().screen or self.screen)
            if (screen := self._stage.screen.without_distance()).width_cm and screen != self._remembered:
                try:
                    remember_size(self._display, screen)
                except OSError as error:
                    status.say(f"The screen's size cannot be kept in {sizes_path()} ({error.strerror}).")


def typed_lines() -> deque[str] | None:
    """Return a queue that fills as lines are typed, or None if the input is not a terminal."""
    if sys.stdin is None or not sys.stdin.isatty():
        return None
    if hasattr(signal, "SIGTTIN"):
        signal.signal(signal.SIGTTIN, signal.SIG_IGN)  # or the read would suspend a run in the background
    lines: deque[str] = deque()

    def read() -> None:
        # Not through sys.stdin, whose lock a waiting thread would hold when Python exits.
        with suppress(OSError):
            while line := os.read(sys.stdin.fileno(), 1024):
                lines.append(line.decode(errors="replace").strip().casefold())

    threading.Thread(target=read, name="terminal", daemon=True).start()
    return lines
