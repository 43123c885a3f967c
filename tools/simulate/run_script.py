"""Run a PsychoPy script on a virtual display: `python -m tools.simulate.run_script SCRIPT [ARGUMENT...]`.

Such a display has no refresh to wait for, so each flip sleeps until one would come. ioHub gets a port of its own.
"""

import runpy
import socket
import sys
import time
from pathlib import Path
from typing import Any

from psychopy import logging
from psychopy.iohub.client import ioHubConnection
from psychopy.visual.backends.pygletbackend import PygletBackend
from pylsl import local_clock

REFRESH_S = 1 / 60


def clock_zero_s() -> float:
    """When the clock of PsychoPy's log and data file read 0, on LSL's clock. An interruption can only add to it."""
    return min(-float(logging.defaultClock.getTime()) + local_clock() for _ in range(20))


def main() -> None:
    swap, start_server = PygletBackend.swapBuffers, ioHubConnection._startServer

    def swap_at_the_refresh(*arguments: Any) -> None:
        swap(*arguments)
        time.sleep(-time.perf_counter() % REFRESH_S)

    def start_on_a_free_port(hub: Any, config: dict[str, Any], path: str) -> Any:
        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        return start_server(hub, config | {"udp_port": port, "start_process_timeout": 120}, path)

    PygletBackend.swapBuffers, ioHubConnection._startServer = swap_at_the_refresh, start_on_a_free_port
    sys.argv.pop(0)
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    finally:
        Path("clock_zero.txt").write_text(repr(clock_zero_s()))


if __name__ == "__main__":
    main()
