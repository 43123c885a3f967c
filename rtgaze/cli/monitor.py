"""`rtgaze monitor`."""

import os
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Option

from rtgaze.cli.console import handling_stop_signals
from rtgaze.cli.options import Browser, Port
from rtgaze.core.errors import RtgazeError


def monitor(
    name: Annotated[str | None, Option(help="The tracker's name, if several are running.")] = None,
    address_file: Annotated[
        Path | None, Option(metavar="FILE", help="Keep the page's address in this file, for an experiment to read.")
    ] = None,
    browser: Browser = True,
    port: Port = 0,
    with_parent: Annotated[bool, Option("--with-parent", hidden=True)] = False,
) -> None:
    """Watch a running tracker in a browser, and let experiments drive it over HTTP."""
    from rtgaze.client.child import end_with_parent
    from rtgaze.web.monitor import serve_monitor

    signalled: list[int] = []
    with handling_stop_signals(signalled.append), ExitStack() as cleanup:
        if with_parent:
            end_with_parent()
        address = cleanup.enter_context(serve_monitor(name, port, browser))
        if address_file:
            _keep_address(address_file, address)
            cleanup.callback(address_file.unlink, missing_ok=True)
        print(f"The monitor is at {address}", flush=True)
        while not signalled:
            time.sleep(0.1)


def _keep_address(path: Path, address: str) -> None:
    """Write a file that only this user can read, since the address opens the camera."""
    if path.exists() and not path.read_bytes().startswith(b"http://127.0.0.1:"):
        raise RtgazeError(f"{path} exists, and is not an earlier address. Give another --address-file.")
    path.unlink(missing_ok=True)
    with open(path, "x", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(address)
