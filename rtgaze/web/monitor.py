"""The monitor: the experimenter's page, its buttons, and the HTTP interface, in a process apart from the tracker's."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from pydantic import StringConstraints

from rtgaze.procedures.link import RemoteKey, Request
from rtgaze.web.interface import Interface, route
from rtgaze.web.server import application, serve
from rtgaze.web.watch import Watcher


@contextmanager
def serve_monitor(name: str | None = None, port: int = 0, browser: bool = False) -> Iterator[str]:
    """Serve the monitor until the block ends. It waits for a tracker, and for the next one when that stops.

    Args:
        name: The tracker's name or LSL source_id. It is needed if several are running.
        port: The port, or 0 for any free one.
        browser: Whether to open the page in the user's browser.

    Yields:
        The page's address.

    Raises:
        RtgazeError: If the port cannot be used.
    """
    watcher = Watcher(name)

    def request(procedure: Request | None = None, now: bool = False) -> None:
        watcher.link.request(procedure, now)

    def press(key: RemoteKey) -> None:
        watcher.link.press(key)

    def note(text: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]) -> None:
        watcher.link.note(text)

    def pick(across: float, down: float) -> None:
        watcher.link.pick_face_at(1 - across, down)  # the page's picture is mirrored

    buttons = [route("POST", request), route("POST", press), route("POST", note), route("POST", pick)]
    app = application([route("GET", watcher.view), *buttons, *Interface(watcher).routes()], page="monitor.html")
    with watcher, serve(app, port, browser) as address:
        yield address
