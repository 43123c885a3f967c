"""A tracker as a child process. A pipe to its standard input makes it end however its parent does."""

import os
import secrets
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from weakref import WeakSet

from rtgaze.client.client import RETRY_S, Client
from rtgaze.client.protocol import Entry, running
from rtgaze.core.errors import RtgazeError
from rtgaze.core.screen import Screen
from rtgaze.core.settings import BlinkSignal, Device, FaceChoice, Mapping

START_S = 60.0
GRACE_S = 10.0  # for a child that must end to complete its recording
MAX_PAUSE_S = 10.0  # between tries to start it again


def start(
    source: int | str | Path = 0,
    screen: Screen | None = None,
    *,
    name: str | None = None,
    calibration: Path | str | None = None,
    camera_size: tuple[int, int] | str | None = None,
    fps: float | None = None,
    exposure: float | None = None,
    face: FaceChoice | None = None,
    blinks: BlinkSignal | None = None,
    mapping: Mapping | None = None,
    model: Path | str | None = None,
    device: Device | None = None,
    network: bool = False,
    monitor: bool = False,
    duration: float | None = None,
    targets: Path | str | None = None,
    **options: object,
) -> Client:
    """Start a tracker in a process of its own, and connect to it.

    The tracker ends with the client or with this process, however that ends. If it fails meanwhile, it is started
    again. An argument that is None has the default of `rtgaze stream`.

    Args:
        source: A camera's number or name, or a video file.
        screen: The participant's display. It can also be given later, by `set_screen`.
        name: What `rtgaze.connect()` calls this tracker.
        calibration: The file of an earlier calibration to start with.
        camera_size: The frame size to ask the camera for, as `(1280, 720)` or `"1280x720"`.
        fps: The frame rate to ask for.
        exposure: A fixed exposure in milliseconds.
        face: Whom to follow if several faces are in view.
        blinks: The signal by which blinks are found.
        mapping: How gaze is mapped to the screen.
        model: The name of a model, or an ONNX file.
        device: Where the model runs.
        network: Whether other computers may find and read the LSL streams.
        monitor: Whether to open the monitor in a browser.
        duration: The seconds after which the tracker stops by itself.
        targets: A table of the targets that were shown during a video file.
        options: Any other option of `rtgaze stream`, with underscores for its hyphens.

    Returns:
        A client, which is best used in a `with` block.

    Raises:
        RtgazeError: If the tracker cannot start, with its reason.
    """
    name = str(name or f"{Path(str(source)).name}-{secrets.token_hex(3)}")
    size = "{}x{}".format(*camera_size) if isinstance(camera_size, tuple | list) else camera_size
    options |= {"calibration": calibration, "camera_size": size, "fps": fps, "exposure": exposure, "face": face}
    options |= {"blinks": blinks, "mapping": mapping, "model": model, "device": device, "network": network}
    options |= {"duration": duration, "targets": targets}
    if any(entry.name == name for entry in running()):
        raise RtgazeError(f"A tracker named '{name}' is already running. Connect to it, or give another name.")
    child = Child(name, command_line(source=source, name=name, **_screen_options(screen) | options))
    with ExitStack() as undo:
        on_close = undo.enter_context(ExitStack())
        on_close.callback(child.end)
        if monitor:
            on_close.enter_context(monitoring(name))
        client = Client(child.launch(), child.relaunch, on_close.close)
        undo.pop_all()
    return client


@contextmanager
def monitoring(name: str) -> Iterator[None]:
    """Run `rtgaze monitor` for the tracker of this name, until the block or this process ends."""
    process = _spawn([sys.executable, "-m", "rtgaze", "monitor", "--with-parent", f"--name={name}"])
    try:
        yield
    finally:
        process.terminate()
        process.communicate()


def _spawn(command: list[str], **options: Any) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        bufsize=0,
        # PsychoPy's Standalone keeps plugins on a path that it adds as it starts.
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONIOENCODING": "utf-8"},
        # Ctrl-C is the parent's to handle.
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        **options,
    )


def command_line(**options: object) -> list[str]:
    """Return the command that runs a child tracker with these options. None and False are left out."""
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
    """The process of one named tracker, through all its restarts."""

    def __init__(self, name: str, command: list[str]) -> None:
        self._name, self._command, self._folder = name, command, Path.cwd()
        self._process: subprocess.Popen[bytes] | None = None
        self._ending, self._changing = threading.Event(), threading.Lock()
        self._pause_s = 0.0
        _CHILDREN.add(self)

    def launch(self) -> Entry:
        """Start the process, and return its entry once it serves. Raises `RtgazeError` with its last message."""
        with tempfile.TemporaryFile() as errors:
            with self._changing:
                if self._ending.is_set():
                    raise RtgazeError("The client was closed.")
                self._process = process = _spawn(
                    self._command, stdout=subprocess.DEVNULL, stderr=errors, cwd=self._folder
                )
            deadline = time.monotonic() + START_S
            while process.poll() is None and time.monotonic() < deadline:
                if entry := next((entry for entry in running() if entry.name == self._name), None):
                    return entry
                time.sleep(RETRY_S)
            self.close_pipe()
            self._reap()
            errors.seek(0)
            lines = errors.read().decode(errors="replace").strip().splitlines()
        said = [line for line in lines if not line.startswith("objc[")]  # macOS's warnings of libraries loaded twice
        silent = f"The tracker did not start within {START_S:g} s. Try `rtgaze doctor`."
        raise RtgazeError(said[-1].removeprefix("rtgaze: ") if said else silent)

    def relaunch(self) -> Entry | None:
        """Start the process again. Returns None if it ended as it should: at its file's end, or when told to."""
        if self._reap() == 0 or self._ending.wait(self._pause_s):
            return None
        self._pause_s = min(2 * self._pause_s + 1, MAX_PAUSE_S)  # a try takes time from the experiment
        return self.launch()

    def end(self) -> None:
        """End the process for good, and wait for it."""
        with self._changing:
            self._ending.set()
        self.close_pipe()
        self._reap()

    def close_pipe(self) -> None:
        """Close our end of the pipe, which tells the process to end."""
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
            self.close_pipe()


def _after_fork() -> None:
    """A forked worker's copy of the pipe would keep the camera on after the parent's death."""
    for child in _CHILDREN:
        child.close_pipe()


_CHILDREN: WeakSet[Child] = WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def end_with_parent() -> None:
    """Make this process end when its standard input closes. Call it in the child, before anything slow."""
    # Moved off standard input: on Windows a read that waits there holds up the loading of libraries.
    parent_pipe = os.dup(0)
    with open(os.devnull) as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)

    def watch() -> None:
        os.read(parent_pipe, 1)
        signal.raise_signal(signal.SIGTERM)
        time.sleep(GRACE_S)
        os._exit(1)  # stuck in the camera's driver

    threading.Thread(target=watch, name="parent", daemon=True).start()
