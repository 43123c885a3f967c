"""How a worker process ends when its parent stops or dies: soon, and with its drafts removed."""

import _thread
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, NoReturn, TypeVar

Result = TypeVar("Result")
CLEAN_UP_S = 5
_busy = threading.Lock()


def start_worker(lifeline: Connection) -> None:
    """Only the parent holds the other end. Windows has no signal that it could send and we could handle."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent
    signal.signal(signal.SIGTERM, _unwind)

    def end_with_parent() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()
        _thread.interrupt_main(signal.SIGTERM)
        _busy.acquire(timeout=CLEAN_UP_S)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()


def run_until_stopped(function: Callable[..., Result], *arguments: Any) -> Result:
    try:
        with _busy:
            return function(*arguments)
    except SystemExit:
        os._exit(1)  # or the pool would hand this worker the next job


def _unwind(*_: object) -> NoReturn:
    signal.signal(signal.SIGTERM, lambda *_: None)  # a second must not cut the cleaning short
    raise SystemExit(1)
