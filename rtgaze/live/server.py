"""Let this user's other programs on this machine reach the tracker. LSL has no authentication, so it is not used."""

import secrets
import sys
import threading
from contextlib import ExitStack, closing, suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Connection, Listener, answer_challenge, deliver_challenge

from rtgaze.client.directory import Entry, listed, private_folder
from rtgaze.client.wire import Wire
from rtgaze.live.commands import Commands
from rtgaze.live.tracker import Tracker

HANDSHAKE_S = 5.0


def serve(tracker: Tracker, name: str) -> None:
    """Call before the tracker starts. Clients are served until its last sample is sent."""
    tracker.spawn(_serve, tracker, name)


def _serve(tracker: Tracker, name: str) -> None:
    key = secrets.token_hex(32)
    with (
        private_folder() as folder,
        Listener(None if sys.platform == "win32" else str(folder / "socket"), backlog=64) as listener,
    ):
        address = str(listener.address)
        porter = threading.Thread(target=_admit, args=(listener, tracker, key), name="clients", daemon=True)
        with listed(Entry(name=name, source_id=tracker.outlets.source_id, address=address, key=key), folder):
            porter.start()
            tracker.closing.wait()
        Client(address).close()  # the only way to end a wait in accept()
        porter.join()


def _admit(listener: Listener, tracker: Tracker, key: str) -> None:
    threads: list[threading.Thread] = []
    while not tracker.closing.is_set():
        with suppress(ConnectionError):
            thread = threading.Thread(target=_attend, args=(listener.accept(), tracker, key), daemon=True)
            thread.start()
            threads = [*filter(threading.Thread.is_alive, threads), thread]
    for thread in threads:
        thread.join(HANDSHAKE_S)


def _attend(connection: Connection, tracker: Tracker, key: str) -> None:
    try:
        deliver_challenge(connection, key.encode())
        answer_challenge(connection, key.encode())
    except (OSError, EOFError, AuthenticationError, AssertionError):
        connection.close()
        return
    with ExitStack() as cleanup:
        wire, commands = cleanup.enter_context(closing(Wire(connection))), Commands(tracker)
        cleanup.callback(commands.leave)
        tracker.listeners.append(wire.send_sample)
        cleanup.callback(tracker.listeners.remove, wire.send_sample)
        tracker.event_listeners.append(wire.send_event)
        cleanup.callback(tracker.event_listeners.remove, wire.send_event)
        tracker.notices.listeners.append(wire.send_notice)
        cleanup.callback(tracker.notices.listeners.remove, wire.send_notice)
        if tracker.notices.state != "ok":
            wire.send_notice(tracker.notices.told[-1])
        for message in wire.messages(tracker.closing):
            if isinstance(message, bytes) or "command" not in message:
                wire.send(ended="It cannot read this client's message. Install the same rtgaze for both.")
                return
            answer = commands.carry_out(message["command"], message["arguments"])
            if "number" in message:
                wire.send(number=message["number"], **answer)
        wire.send(ended=str(tracker.fault or "Its run is over."))
