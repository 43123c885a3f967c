"""Start a tracker as a child process."""

import os
import secrets
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from weakref import WeakSet

from rtgaze.client.client import LOOK_AGAIN_S, Client
from rtgaze.client.directory import Entry, running
from rtgaze.client.lifeline import GRACE_S
from rtgaze.core.errors import RtgazeError
from rtgaze.core.screen import Screen

START_S = 60.0
MAX_PAUSE_S = 10.0  # between tries to start it again


def start(source: int | str | Path = 0, screen: Screen | None = None, **options: object) -> Client:
    """Start `rtgaze stream` on a camera or a video file, and connect to it.

    `options` are the command's, as in `network=True` or `camera_size="1280x720"`. The tracker ends with the client
    or with this process, however that ends. If it fails meanwhile, it is started again.
    """
    name = str(options.pop("name", None) or f"{Path(str(source)).name}-{secrets.token_hex(3)}")
    if any(entry.name == name for entry in running()):
        raise RtgazeError(f"A tracker named '{name}' is already running. Connect to it, or give another name.")
    child = Child(name, command_line(source=source, name=name, **_screen_options(screen), **options))
    try:
        return Client(child.launch(), child.relaunch, child.end)
    except BaseException:
        child.end()
        raise


def command_line(**options: object) -> list[str]:
    words = [sys.executable, "-m", "rtgaze", "stream", "--with-parent", "--setup=none"]
    for key, value in options.items():
        if value is not None and value is not False:
            words.append(f"--{key.replace('_', '-')}" + ("" if value is True else f"={value}"))
    return words


def _screen_options(screen: Screen | None) -> dict[str, object]:
    if screen is None:
        return {}
    return {
        "screen": f"{screen.width_px:.0f}x{screen.height_px:.0f}",
        "screen_cm": screen.width_cm and f"{screen.width_cm}x{screen.height_cm}",
        "distance_cm": screen.distance_cm,
    }


class Child:
    def __init__(self, name: str, command: list[str]) -> None:
        self._name, self._command, self._folder = name, command, Path.cwd()
        self._process: subprocess.Popen[bytes] | None = None
        self._ending, self._changing = threading.Event(), threading.Lock()
        self._pause_s = 0.0
        _CHILDREN.add(self)

    def launch(self) -> Entry:
        with tempfile.TemporaryFile() as errors:
            with self._changing:
                if self._ending.is_set():
                    raise RtgazeError("The client was closed.")
                self._process = process = subprocess.Popen(
                    self._command,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=errors,
                    bufsize=0,
                    cwd=self._folder,
                    # PsychoPy's Standalone keeps plugins on a path that it adds as it starts.
                    env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONIOENCODING": "utf-8"},
                    # Ctrl-C is the parent's to handle.
                    start_new_session=True,
                    creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
                )
            deadline = time.monotonic() + START_S
            while process.poll() is None and time.monotonic() < deadline:
                if entry := next((entry for entry in running() if entry.name == self._name), None):
                    return entry
                time.sleep(LOOK_AGAIN_S)
            self.cut_lifeline()
            self._reap()
            errors.seek(0)
            said = errors.read().decode(errors="replace").strip().splitlines()
        silent = f"The tracker did not start within {START_S:g} s. Try `rtgaze doctor`."
        raise RtgazeError(said[-1].removeprefix("rtgaze: ") if said else silent)

    def relaunch(self) -> Entry | None:
        """Unless it ended as it should: its file was over, or someone told it to stop."""
        if self._reap() == 0 or self._ending.wait(self._pause_s):
            return None
        self._pause_s = min(2 * self._pause_s + 1, MAX_PAUSE_S)  # a try takes time from the experiment
        return self.launch()

    def end(self) -> None:
        with self._changing:
            self._ending.set()
        self.cut_lifeline()
        self._reap()

    def cut_lifeline(self) -> None:
        if self._process is not None and self._process.stdin is not None:
            self._process.stdin.close()

    def _reap(self) -> int | None:
        if self._process is None:
            return None
        try:
            return self._process.wait(GRACE_S + 1)
        except subprocess.TimeoutExpired:
            self._process.kill()
            return self._process.wait()
        finally:
            self.cut_lifeline()


def _after_fork() -> None:
    """A forked worker's copy of the pipe would keep the camera on after the parent's death."""
    for child in _CHILDREN:
        child.cut_lifeline()


_CHILDREN: WeakSet[Child] = WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
