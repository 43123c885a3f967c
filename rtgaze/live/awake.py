"""Keep the computer from going to sleep for idleness: a participant who only looks touches no key."""

import ctypes
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

ES_CONTINUOUS, ES_SYSTEM_REQUIRED = 0x80000000, 0x1


@contextmanager
def staying_awake() -> Iterator[None]:
    """On Windows and macOS. Linux leaves that to its desktops, each in its own way."""
    with ExitStack() as undo:
        if sys.platform == "win32":
            set_state = ctypes.windll.kernel32.SetThreadExecutionState
            set_state(ctypes.c_uint(ES_CONTINUOUS | ES_SYSTEM_REQUIRED))
            undo.callback(set_state, ctypes.c_uint(ES_CONTINUOUS))
        elif sys.platform == "darwin":
            helper = undo.enter_context(subprocess.Popen(["/usr/bin/caffeinate", "-i", "-w", str(os.getpid())]))
            undo.callback(helper.terminate)
        yield
