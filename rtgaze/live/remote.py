"""The tracker's end of the monitor: the experimenter's requests and keys, and what the participant is being shown."""

import math
import threading
from collections import deque

from pylsl import local_clock

from rtgaze.client.protocol import RemoteState
from rtgaze.core.check import Check
from rtgaze.core.markers import parse_tracker_marker
from rtgaze.procedures.link import RemoteKey, Request
from rtgaze.procedures.scene import Point

LISTENING_S = 1.0  # a procedure asks for keys at every refresh, so after this long none is running
TARGET_S = 3.0  # how long an experiment's own target is taken to stay


class Remote:
    """Passes the experimenter's requests and keys to whoever shows the targets, and follows the markers. Thread-safe.

    Attributes:
        has_window: Set it if the tracker's own process can show targets, and takes the requests that are for now.
    """

    def __init__(self) -> None:
        self.has_window = self._has_breaks = self._now = False
        self._request: Request | None = None
        self._taking = threading.Lock()
        self._keys: deque[str] = deque(maxlen=4)
        self._listened_s = self._target_s = -math.inf
        self._marker: tuple[float, str] | None = None
        self._check: Check | None = None
        self._scene: str | None = None
        self._target_px: Point | None = None

    def request(self, procedure: Request | None, now: bool = False) -> None:
        """Ask for a procedure in place of any that waits, or for none.

        It is for the experiment's next break or, with `now`, for the tracker's own window if there is one.
        """
        with self._taking:
            self._request, self._now = procedure, now and self.has_window and procedure is not None

    def take_request(self, own_window: bool = False) -> Request | None:
        """Return the request that waits for an experiment's break, or for the `own_window`, and withdraw it."""
        with self._taking:
            self._has_breaks |= not own_window
            if self._now != own_window:
                return None
            taken, self._request, self._now = self._request, None, False
            return taken

    def press(self, key: RemoteKey) -> None:
        """Pass a key to the running procedure."""
        self._keys.append(key)

    def pressed(self) -> list[str]:
        """Return the keys since the last call. Those from before a procedure began are not its answers."""
        listening, self._listened_s = self._listening(), local_clock()
        keys = [self._keys.popleft() for _ in range(len(self._keys))]
        return keys if listening else []

    def hear(self, time_s: float, text: str) -> None:
        """Note a marker: an experiment's, or one of ours that says what the participant sees."""
        match parse_tracker_marker(text):
            case None:
                self._marker = time_s, text
            case {"event": "new participant"}:
                self._marker = self._check = None
                self.request(None)
            case {"event": "scene" | "target" | "check" as event} as details:
                x, y = details.get("x"), details.get("y")
                self._target_px = (x, y) if isinstance(x, int | float) and isinstance(y, int | float) else None
                self._target_s = time_s
                self._scene = str(details.get("name")) if event == "scene" else self._scene

    def see(self, check: Check) -> None:
        """Note the outcome of a block of targets."""
        if check.kind != "cross":
            self._check = check

    def remote_state(self) -> RemoteState:
        """Return the waiting request, the newest marker, and what a running procedure shows."""
        listening = self._listening()
        return RemoteState(
            request=self._request,
            now=self._now,
            has_window=self.has_window,
            has_breaks=self._has_breaks,
            scene=self._scene if listening else None,
            target_px=self._target_px if listening or local_clock() - self._target_s < TARGET_S else None,
            marker=self._marker,
            check=self._check,
        )

    def _listening(self) -> bool:
        return local_clock() - self._listened_s < LISTENING_S
