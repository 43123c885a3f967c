"""The monitor's HTTP interface, with which any experiment drives the tracker. See docs/other-software.md."""

import json
import math
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import sleep
from typing import Any, Literal
from urllib.parse import parse_qsl

from pydantic import FiniteFloat, ValidationError, validate_call
from pydantic_core import to_json
from pylsl import local_clock
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from rtgaze.client.client import Client
from rtgaze.core.errors import RtgazeError
from rtgaze.core.screen import Screen
from rtgaze.procedures.chin_rest import needed_move
from rtgaze.procedures.texts import TEXTS
from rtgaze.web.server import refusal
from rtgaze.web.watch import Watcher

MAX_BODY_BYTES = 100_000
BURST_S = 2.0  # calls of `clock` that come this close together refine one offset
STAMP_S = (-3600.0, 1.0)  # how far from now a stamp can be, if it is on the right clock


def route(method: Literal["GET", "POST"], function: Callable[..., Any]) -> Route:
    """Return the route `/api/NAME` for a function.

    Its arguments come as a JSON object or a form, and its result goes as JSON, in which NaN is null. With the argument
    `errors=inline` a refusal has status 200, since Octave and MATLAB hide the text of any other.
    """
    checked = validate_call(config={"coerce_numbers_to_str": True})(function)

    async def endpoint(request: Request) -> Response:
        body = b""
        async for chunk in request.stream():
            if len(body := body + chunk) > MAX_BODY_BYTES:
                raise RtgazeError(f"The request is over {MAX_BODY_BYTES} bytes long. Send less.")
        arguments = _arguments(request.scope["query_string"]) | _arguments(body)
        status = 200 if arguments.pop("errors", None) == "inline" else 400
        try:
            result = await run_in_threadpool(partial(checked, **arguments))
        except ValidationError as error:
            first = error.errors()[0]
            return refusal(f"{function.__name__}, {first['loc'][0]}: {first['msg']}.", status)
        except RtgazeError as error:
            return refusal(str(error), status)
        return Response(to_json({} if result is None else result, inf_nan_mode="null"), media_type="application/json")

    return Route(f"/api/{function.__name__}", endpoint, methods=[method])


def _arguments(body: bytes) -> dict[str, Any]:
    try:
        text = body.decode()
        return json.loads(text) if text.lstrip().startswith("{") else dict(parse_qsl(text, True, errors="strict"))
    except (ValueError, RecursionError) as error:
        raise RtgazeError(f"The request cannot be read ({error}). Send a JSON object or a form, in UTF-8.") from None


class Interface:
    """The calls of one experiment at a time. `sender_time` is on the experiment's clock, and `time` on LSL's."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher
        self._offset_s: float | None = None
        self._related_s = -math.inf
        self._block: tuple[Client, int, str] | None = None  # with its tracker, and its kind
        self._recording_with: Client | None = None
        self._blocking = threading.Lock()

    def routes(self) -> list[Route]:
        """Return a route for each call."""
        changes: list[Callable[..., Any]] = [
            *(self.clock, self.marker, self.cross, self.screen, self.forget, self.between_trials),
            *(self.begin, self.target, self.finish, self.start_recording, self.stop_recording),
        ]
        return [route("GET", self.sample), route("GET", self.status), *(route("POST", call) for call in changes)]

    def sample(self) -> dict[str, Any]:
        """Return the newest sample's channels and `age_s`, or nothing if there is no fresh one."""
        if (sample := self._watcher.client.latest()) is None:
            return {}
        return sample._asdict() | {"age_s": local_clock() - sample.time}

    def status(self) -> dict[str, Any]:
        """Return the fields of the tracker's `Status`."""
        return self._watcher.client.status()._asdict()

    def clock(self, sender_time: FiniteFloat) -> dict[str, float]:
        """Relate the sender's clock to LSL's. Of several calls in a row, the one that was delayed least counts."""
        now_s = local_clock()
        offset_s = now_s - sender_time
        if self._offset_s is not None and now_s - self._related_s < BURST_S and offset_s - self._offset_s < 0.2:
            offset_s = min(offset_s, self._offset_s)
        self._offset_s, self._related_s = offset_s, now_s
        return {"time": now_s, "offset_s": offset_s}

    def marker(self, text: str, sender_time: FiniteFloat | None = None, time: FiniteFloat | None = None) -> None:
        """Send a marker to LSL and the recording."""
        self._marking_client().mark(text, self._stamp(sender_time, time))

    def cross(
        self,
        x: FiniteFloat,
        y: FiniteFloat,
        duration_s: FiniteFloat,
        sender_time: FiniteFloat | None = None,
        time: FiniteFloat | None = None,
    ) -> None:
        """Say that a fixation cross has appeared."""
        self._marking_client().cross(x, y, duration_s, self._stamp(sender_time, time))

    def screen(
        self,
        width_px: int,
        height_px: int,
        width_cm: FiniteFloat | None = None,
        height_cm: FiniteFloat | None = None,
        distance_cm: FiniteFloat | None = None,
    ) -> None:
        """Tell the tracker which display the targets and the gaze refer to."""
        self._watcher.client.set_screen(Screen(width_px, height_px, width_cm, height_cm, distance_cm))

    def forget(self) -> None:
        """Begin the next participant."""
        self._watcher.client.forget()

    def between_trials(self) -> dict[str, str]:
        """Return the monitor's `request`, once, and the `advice` for a head that is away. Either may be empty."""
        link = self._watcher.link
        move = needed_move(link.head_range())
        return {"request": link.take_request() or "", "advice": TEXTS[move] if move else ""}

    def begin(self, kind: Literal["calibration", "validation", "drift"]) -> None:
        """Open a block of targets. One that an earlier script left open is given up."""
        client = self._watcher.client
        with self._blocking:
            self._give_up_block(client)
            self._block = client, client.link.begin(), kind

    def target(
        self, x: FiniteFloat, y: FiniteFloat, sender_time: FiniteFloat | None = None, time: FiniteFloat | None = None
    ) -> None:
        """Say that a target has appeared. It counts until the next one, or `finish`."""
        time_s, (client, block, kind) = self._stamp(sender_time, time), self._open_block()
        if (screen := client.status().screen) and not (0 <= x <= screen.width_px and 0 <= y <= screen.height_px):
            raise RtgazeError(f"({x:g}, {y:g}) is off the screen of {screen}. Give pixels from the top left.")
        client.link.show(block, x, y, kind, time_s)

    def finish(self, correct: bool = False) -> dict[str, Any]:
        """Fit or score the block, and return the fields of its `Check`, with a `summary`."""
        with self._blocking:
            (client, block, _), self._block = self._open_block(), None
        client.link.finish(block, correct)
        while (check := client.link.result(block)) is None:
            sleep(0.02)
        return check.model_dump() | {"summary": str(check)}

    def start_recording(
        self,
        folder: Path,
        video: bool = False,
        participant: str | None = None,
        session: str | None = None,
        task: str | None = None,
    ) -> dict[str, Any]:
        """Record to a new folder, until `stop_recording` or the monitor's end. Returns the folder's whole path."""
        client = self._watcher.client
        with self._blocking:
            self._give_up_block(client)
        client.start_recording(folder, video, participant, session, task)
        self._recording_with = client
        return {"folder": client.status().recording}

    def stop_recording(self) -> None:
        """End the recording, and return once its folder is complete."""
        self._recording_with = None
        self._watcher.client.stop_recording()

    def _give_up_block(self, client: Client) -> None:
        if self._block and self._block[0] is client:
            client.link.cancel(self._block[1])
        self._block = None

    def _open_block(self) -> tuple[Client, int, str]:
        if self._block is None or self._block[0] is not self._watcher.client:
            raise RtgazeError("No block of targets is open. Call begin first.")
        return self._block

    def _marking_client(self) -> Client:
        client = self._watcher.client
        if self._recording_with not in (None, client) and client.status().recording is None:
            raise RtgazeError("The tracker was restarted, and no longer records. Call start_recording, and calibrate.")
        return client

    def _stamp(self, sender_time: float | None, time: float | None) -> float:
        now_s = local_clock()
        if sender_time is not None:
            if self._offset_s is None:
                raise RtgazeError("The sender's clock is not known. Call clock first.")
            time = sender_time + self._offset_s
        if time is not None and not STAMP_S[0] < time - now_s < STAMP_S[1]:
            raise RtgazeError(
                f"The time is {time - now_s:+.1f} s from now. Give seconds, on the clock that clock was given."
            )
        return now_s if time is None else time
