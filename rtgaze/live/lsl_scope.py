"""Keep this process's LSL streams off the network, unless the user or the lab says otherwise."""

import os
import re
import socket
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal

import pylsl

Scope = Literal["machine", "network", "lab"]

DISCOVERY_PORT = 16571
QUIET = "[log]\nlevel = -3\n"
# ResolveScope alone still answers the network's broadcasts; ListenAddress is what stops that.
# Our outlets leave the usual discovery port to DiscoveryRelay.
HIDDEN = f"""
[multicast]
ResolveScope = machine
ListenAddress = 127.0.0.1
[ports]
IPv6 = disable
MulticastPort = {DISCOVERY_PORT - 1}
"""


def lab_configuration() -> Path | None:
    """The file that liblsl would read."""
    places = [os.environ.get("LSLAPICFG"), "lsl_api.cfg", "~/lsl_api/lsl_api.cfg", "/etc/lsl_api/lsl_api.cfg"]
    return next((path for place in places if place and (path := Path(place).expanduser()).is_file()), None)


@cache
def configure_lsl(network: bool) -> Scope:
    """Call before anything else in LSL, and only in a process of our own: it applies to all of it."""
    if lab_configuration():
        return "lab"
    pylsl.set_config_content(QUIET if network else QUIET + HIDDEN)
    return "network" if network else "machine"


def isolate_lsl() -> None:
    """In place of `configure_lsl`, for a trial run: whatever the lab's file says, no other program sees its streams."""
    own_port = HIDDEN.replace(str(DISCOVERY_PORT - 1), str(DISCOVERY_PORT - 2))  # so as to take nobody's queries
    pylsl.set_config_content(f"{QUIET}{own_port}[lab]\nSessionID = rtgaze-trial-{os.getpid()}\n")


class DiscoveryRelay:
    """Passes this machine's queries to every hidden outlet.

    A query to the loopback address reaches one socket only, so an inlet on a liblsl before 1.18, such as
    LabRecorder's, would otherwise list just one of our streams.
    """

    def __init__(self, outlets: Sequence[pylsl.StreamOutlet]) -> None:
        self._ports = [int(re.findall(r"<v4service_port>(\d+)", o.get_info().as_xml())[0]) for o in outlets]
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._socket.settimeout(0.1)
        self._closed = threading.Event()
        threading.Thread(target=self._relay, name="lsl-discovery", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _relay(self) -> None:
        # macOS lets only the first tracker bind the port; newer inlets find the others without it.
        with self._socket, suppress(OSError):
            self._socket.bind(("127.0.0.1", DISCOVERY_PORT))
            while not self._closed.is_set():
                with suppress(TimeoutError, ConnectionResetError):
                    query = self._socket.recv(65536)
                    for port in self._ports:  # each outlet answers to the port that the query names
                        self._socket.sendto(query, ("127.0.0.1", port))
