"""The terminal: its signals, and messages that name flags and commands in place of arguments and functions."""

import os
import re
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from rich.console import Console
from rich.text import Text

ARGUMENT = re.compile(r"""`([a-z_]+)=(?:True|["']?([^`"']*)["']?)`""")
FUNCTION = re.compile(r"`rtgaze\.(import|process|analyze|export)(?:_video)?`")


def with_flags(message: str) -> str:
    """Return a message of the library with `format="csv"` as --format csv, and `rtgaze.process` as the command."""
    message = FUNCTION.sub(r"`rtgaze \1`", message.replace("`width_cm=` and `height_cm=`", "`screen_cm=`"))
    return ARGUMENT.sub(lambda match: f"--{match[1].replace('_', '-')} {match[2] or ''}".rstrip(), message)


def import_quietly(*modules: str) -> None:
    """Import these modules, and discard what their native code writes to standard error meanwhile."""
    terminal, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(nowhere, 2)
        for module in modules:
            import_module(module)
    finally:
        os.dup2(terminal, 2)
        os.close(terminal)
        os.close(nowhere)


class _Terminal(Console):
    def render_str(self, text: str, **options: Any) -> Text:
        return super().render_str(with_flags(text), **options)


def plain_console(stderr: bool = False) -> Console:
    """Return a console that names flags, and prints names and paths as they are, never as markup."""
    return _Terminal(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


@contextmanager
def handling_stop_signals(handler: Callable[[int], None]) -> Iterator[None]:
    """Pass Ctrl-C, Ctrl-Break, a polite kill and a closed terminal to `handler`. Under nohup the last is ignored."""
    numbers = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")]
    heeded = [number for number in numbers if number.name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, lambda number, _: handler(number)) for number in heeded}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


def wait_until_stopped(message: str) -> None:
    """Print the message, and return once Ctrl-C or another signal to stop has come."""
    signalled: list[int] = []
    with handling_stop_signals(signalled.append):
        print(message, flush=True)
        while not signalled:
            time.sleep(0.1)
