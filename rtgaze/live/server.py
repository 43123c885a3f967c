"""Let this user's other programs on this machine use the tracker's commands.

They do not go over LSL, which has no authentication.
"""

import secrets
import sys
import tempfile
import threading
from contextlib import ExitStack, closing, suppress
from functools import cache
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Connection, Listener, answer_challenge, deliver_challenge
from pathlib import Path
from typing import Any

from pydantic import ValidationError, validate_call

from rtgaze.client.protocol import PREFIX, Entry, Notice, Wire, listed
from rtgaze.core.errors import RtgazeError
from rtgaze.core.sample import Event, Sample
from rtgaze.live.tracker import Tracker

HANDSHAKE_S = 5.0


def serve(tracker: Tracker, name: str) -> None:
    """Serve clients under this name until the tracker's last sample is sent. Call it before the tracker starts."""
    tracker.spawn(_listen, tracker, name)


class _Session:
    """What one client has asked for. Its mistakes are answered, and never end the run."""

    def __init__(self, tracker: Tracker) -> None:
        self._tracker, self._commands = tracker, tracker.commands | {"leave": self.leave}
        self._checked = cache(lambda name: validate_call(self._commands[name]))
        self._blocks: list[int] = []
        self._recording: Path | None = None
        self._preview: object = None

    def answer(self, name: str, arguments: list[Any]) -> dict[str, Any]:
        if name not in self._commands:
            return {"error": f"The tracker knows no command {name!r:.40}. Install the same rtgaze for both."}
        try:
            result: Any = self._checked(name)(*arguments)
        except ValidationError as error:
            first = error.errors()[0]
            return {"error": f"{name}() cannot take {first['input']!r:.80}. {first['msg']}."}
        except (RtgazeError, OSError) as error:
            return {"error": str(error)}
        if name == "begin":
            self._blocks.append(result)
        elif name == "start_recording":
            self._recording = self._tracker.status().recording
        elif name == "preview":  # a picture is large, so each is sent once
            result, self._preview = None if result is self._preview else result, result
        return {"result": result}

    def leave(self) -> None:
        """Give up the client's open blocks, and end its recording: nobody should be filmed after it has gone."""
        while self._blocks:
            self._tracker.link.cancel(self._blocks.pop())
        if self._recording is not None and self._recording == self._tracker.status().recording:
            with suppress(RtgazeError):  # another client has just stopped it
                self._tracker.stop_recording()


def _listen(tracker: Tracker, name: str) -> None:
    key = secrets.token_hex(32)
    with (
        tempfile.TemporaryDirectory(prefix=PREFIX) as folder,
        Listener(None if sys.platform == "win32" else str(Path(folder, "socket")), backlog=64) as listener,
    ):
        address = str(listener.address)
        accept_thread = threading.Thread(target=_accept, args=(listener, tracker, key), name="clients", daemon=True)
        with listed(Entry(name=name, source_id=tracker.source_id, address=address, key=key), Path(folder)):
            accept_thread.start()
            tracker.closing.wait()
        Client(address).close()  # the only way to end a wait in accept()
        accept_thread.join()


def _accept(listener: Listener, tracker: Tracker, key: str) -> None:
    threads: list[threading.Thread] = []
    while not tracker.closing.is_set():
        with suppress(ConnectionError):
            thread = threading.Thread(target=_serve_client, args=(listener.accept(), tracker, key), daemon=True)
            thread.start()
            threads = [*filter(threading.Thread.is_alive, threads), thread]
    for thread in threads:
        thread.join(HANDSHAKE_S)


def _serve_client(connection: Connection, tracker: Tracker, key: str) -> None:
    try:
        deliver_challenge(connection, key.encode())
        answer_challenge(connection, key.encode())
    except (OSError, EOFError, AuthenticationError, AssertionError):
        connection.close()
        return
    with ExitStack() as cleanup:
        wire, session = cleanup.enter_context(closing(Wire(connection))), _Session(tracker)
        cleanup.callback(session.leave)
        cleanup.callback(tracker.subscribe(Sample, wire.send_sample))
        cleanup.callback(tracker.subscribe(Event, lambda event: wire.send(event=event)))
        cleanup.callback(tracker.subscribe(Notice, lambda notice: wire.send(notice=notice)))
        for message in wire.messages(tracker.closing):
            if isinstance(message, bytes) or "command" not in message:
                wire.send(ended="It cannot read this client's message. Install the same rtgaze for both.")
                return
            answer = session.answer(message["command"], message["arguments"])
            if "number" in message:
                wire.send(number=message["number"], **answer)
        wire.send(ended=str(tracker.fault or "Its run is over."))
