"""A client's connection to one run of a tracker, and the proxy for that tracker's commands."""

import inspect
import logging
import threading
from collections.abc import Callable
from concurrent import futures
from contextlib import ExitStack
from itertools import count
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, answer_challenge, deliver_challenge
from typing import Any

from pydantic import TypeAdapter

from rtgaze.client.protocol import PROTOCOL, Entry, MonitorLink, Notice, Wire
from rtgaze.core.errors import RtgazeError
from rtgaze.core.sample import Event
from rtgaze.procedures.link import Preview

ANSWER_S = 20.0
PREVIEW = TypeAdapter(Preview)

log = logging.getLogger("rtgaze")


class Connection:
    """Sends commands, and passes each packed sample to `on_sample` and each event to `on_event` on its own thread.

    Attributes:
        ended: Set once the connection is gone.
        reason: Why it is gone, as the tracker told it.
        gap: Why the camera delivers no frames; None while it does.
    """

    def __init__(self, entry: Entry, on_sample: Callable[[bytes], None], on_event: Callable[[Event], None]) -> None:
        self.entry, self._on_sample, self._on_event = entry, on_sample, on_event
        self.ended, self._closing = threading.Event(), threading.Event()
        self.reason = "It was killed, or it crashed."
        self.gap: str | None = None
        self._numbers = count()
        self._waiting: dict[int, futures.Future[Any]] = {}
        self._wire = _open_wire(entry)
        threading.Thread(target=self._read, name="rtgaze-receive", daemon=True).start()

    def send(self, command: str, *arguments: Any) -> None:
        """Send a command without waiting. Commands are carried out in the order sent."""
        self._wire.send(command=command, arguments=arguments)

    def ask(self, command: str, *arguments: Any) -> Any:
        """Send a command, and return its result as plain data. Raises `RtgazeError` with the tracker's refusal."""
        number, answer = next(self._numbers), futures.Future[Any]()
        self._waiting[number] = answer
        try:
            if self.ended.is_set():
                raise self._gone()
            self._wire.send(command=command, arguments=arguments, number=number)
            return answer.result(ANSWER_S)
        except futures.TimeoutError:
            raise _silent(self.entry) from None
        finally:
            self._waiting.pop(number, None)

    def close(self) -> None:
        """End the connection, once the messages that have arrived are read."""
        self._closing.set()
        self.ended.wait()

    def _read(self) -> None:
        try:
            for message in self._wire.messages(self._closing):
                if isinstance(message, bytes):
                    self._on_sample(message)
                elif "event" in message:
                    self._on_event(Event(*message["event"]))
                elif "notice" in message:
                    notice = Notice(*message["notice"])
                    log.warning("rtgaze: %s", notice.text)
                    self.gap = (self.gap or notice.text) if notice.camera == "gap" else None
                elif "ended" in message:
                    self.reason = message["ended"]
                    break
                elif "command" not in message and (answer := self._waiting.pop(message["number"], None)):
                    if "error" in message:
                        answer.set_exception(RtgazeError(message["error"]))
                    else:
                        answer.set_result(message["result"])
            self._wire.close()
        finally:
            self.ended.set()
            for answer in list(self._waiting.values()):
                answer.set_exception(self._gone())

    def _gone(self) -> RtgazeError:
        return RtgazeError(f"The tracker '{self.entry.name}' has stopped. {self.reason}")


class Proxy:
    """The tracker's commands as methods, by the signatures of `rtgaze.client.protocol.MonitorLink`.

    Args:
        ask: Sends a command with its arguments, and returns the result as plain data.
        local: Commands that the client carries out itself, in part or in whole.
    """

    def __init__(self, ask: Callable[..., Any], **local: Callable[..., Any]) -> None:
        self._ask = ask
        self._preview: Preview | None = None
        vars(self).update(local)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        signature = inspect.signature(getattr(MonitorLink, name))
        returned = TypeAdapter(signature.return_annotation)

        def call(*arguments: Any, **named: Any) -> Any:
            bound = signature.bind(self, *arguments, **named)
            return returned.validate_python(self._ask(name, *bound.args[1:]))

        setattr(self, name, call)
        return call

    def preview(self) -> Preview | None:
        """Return the newest picture. The tracker sends each only once, in hexadecimal."""
        if fields := self._ask("preview"):
            width, height, rgb = fields["pixels"]
            self._preview = PREVIEW.validate_python(fields | {"pixels": (width, height, bytes.fromhex(rgb))})
        return self._preview


def _open_wire(entry: Entry) -> Wire:
    if entry.protocol != PROTOCOL:
        raise RtgazeError(f"The tracker '{entry.name}' runs another version of rtgaze. Install the same one for both.")
    try:
        with ExitStack() as undo:
            connection = undo.enter_context(Client(entry.address))
            if not connection.poll(ANSWER_S):  # given the key, Client would wait for ever on a suspended tracker
                raise _silent(entry)
            answer_challenge(connection, entry.key.encode())
            deliver_challenge(connection, entry.key.encode())
            undo.pop_all()
    except (OSError, EOFError, AuthenticationError) as error:
        raise RtgazeError(f"The tracker '{entry.name}' refuses the connection. Start it again.") from error
    return Wire(connection)


def _silent(entry: Entry) -> RtgazeError:
    return RtgazeError(f"The tracker '{entry.name}' has not answered for {ANSWER_S:g} s. Start it again.")
