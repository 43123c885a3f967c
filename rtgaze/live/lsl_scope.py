"""Open and close LSL outlets safely. By default, only programs on this computer can reach them."""

import ctypes
import os
import re
import select
import socket
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal

import pylsl

from rtgaze.core.errors import RtgazeError
from rtgaze.live import loopback

# `machine` answers this computer only. `network` answers any. `lab` does too, with the lab's own lsl_api.cfg in force.
# `trial` goes with `isolate_lsl`, and is found by no other program.
Scope = Literal["machine", "network", "lab", "trial"]

DISCOVERY_PORT = 16571
LINGER_S = 0.3  # for what has not been sent yet, which is lost with its outlet
RELEASE_S = 1.0  # for liblsl to notice that a connection is gone, also on a busy computer
QUIET = "[log]\nlevel = -3\n"
# ResolveScope alone still answers the network's broadcasts; ListenAddress is what stops that.
UNANNOUNCED = """
[multicast]
ResolveScope = machine
ListenAddress = 127.0.0.1
[ports]
IPv6 = disable
MulticastPort = {port}
"""


def lab_configuration() -> Path | None:
    """Return the configuration file that liblsl would read, or None if there is none."""
    places = [os.environ.get("LSLAPICFG"), "lsl_api.cfg", "~/lsl_api/lsl_api.cfg", "/etc/lsl_api/lsl_api.cfg"]
    return next((path for place in places if place and (path := Path(place).expanduser()).is_file()), None)


@cache
def configure_lsl(network: bool) -> Scope:
    """Configure liblsl for the whole process, unless the lab has a configuration file of its own.

    Call it before anything else in LSL, and never inside someone's experiment.

    Args:
        network: Whether other computers may find and read the streams.

    Returns:
        The scope to give to `open_outlet`.
    """
    if lab_configuration():
        return "lab" if network else "machine"
    # Our outlets leave the usual discovery port to DiscoveryRelay.
    pylsl.set_config_content(QUIET if network else QUIET + UNANNOUNCED.format(port=DISCOVERY_PORT - 1))
    return "network" if network else "machine"


def isolate_lsl() -> None:
    """Configure liblsl for a trial run, whose streams no other program finds, whatever the lab's file says.

    Call it in place of `configure_lsl`.
    """
    unannounced = UNANNOUNCED.format(port=DISCOVERY_PORT - 2)  # so as to take no other tracker's queries
    pylsl.set_config_content(f"{QUIET}{unannounced}[lab]\nSessionID = rtgaze-trial-{os.getpid()}\n")


def open_outlet(info: pylsl.StreamInfo, scope: Scope, buffer_s: int = 360) -> pylsl.StreamOutlet:
    """Open an LSL outlet that only those within the scope can reach.

    Args:
        info: The stream's header.
        scope: As `configure_lsl` returned it.
        buffer_s: How much to keep for an inlet that stalls.

    Returns:
        The open outlet.

    Raises:
        RtgazeError: The scope is `machine`, and other computers could not be shut out. The outlet is closed again.
    """
    if scope in ("network", "lab"):
        return pylsl.StreamOutlet(info, max_buffered=buffer_s)
    if sys.platform == "win32":
        with loopback.binding_to_loopback(pylsl.lib.lib) as private:
            outlet = pylsl.StreamOutlet(info, max_buffered=buffer_s)
        ports = _ports(outlet)
    else:
        outlet = pylsl.StreamOutlet(info, max_buffered=buffer_s)
        ports = _ports(outlet)
        discovery = {(family, socket.SOCK_DGRAM, _discovery_port()) for family, _, _ in ports}
        private = loopback.tie_to_loopback(ports | discovery)
    if scope == "machine" and not (ports and ports <= private):
        del outlet  # or the traceback would keep it open
        raise RtgazeError("The LSL streams cannot be kept to this computer. Add `network=True` to run all the same.")
    return outlet


def settle_inlets(outlets: Sequence[pylsl.StreamOutlet]) -> None:
    """Let connected inlets take their last samples, and make it safe to delete the outlets.

    liblsl frees an outlet's samples without waiting for the threads that send them. If an inlet has stopped reading,
    its thread still holds some, and the process can crash. So such inlets are disconnected first. Windows cannot list
    a process's sockets, so there an outlet that has inlets stays open until the process ends.
    """
    connected = [outlet for outlet in outlets if outlet.have_consumers()]
    if not connected:
        return
    time.sleep(LINGER_S)
    if sys.platform == "win32":
        for outlet in connected:
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(outlet))  # a list would be emptied as Python shuts down
    elif _disconnect_stalled_inlets({port for outlet in connected for port in _ports(outlet)}):
        time.sleep(RELEASE_S)


def _disconnect_stalled_inlets(ports: set[loopback.Port]) -> bool:
    """Shut the connections on these ports that can take no more data. Return whether there were any."""
    found = False
    for own in loopback.own_sockets():
        if own.type == socket.SOCK_STREAM and (own.family, own.type, own.getsockname()[1]) in ports:
            with suppress(OSError):
                own.getpeername()  # raises for the listening socket
                writable = select.poll()
                writable.register(own, select.POLLOUT)
                if not writable.poll(0):
                    own.shutdown(socket.SHUT_RDWR)
                    found = True
    return found


def _ports(outlet: pylsl.StreamOutlet) -> set[loopback.Port]:
    """The ports on which an outlet sends data, and answers queries and clock requests."""
    families = {"4": socket.AF_INET, "6": socket.AF_INET6}
    kinds = {"data": socket.SOCK_STREAM, "service": socket.SOCK_DGRAM}
    found = re.findall(r"<v([46])(data|service)_port>([1-9]\d*)", outlet.get_info().as_xml())
    return {(families[version], kinds[use], int(number)) for version, use, number in found}


def _discovery_port() -> int:
    """The port to which this computer's inlets send their queries."""
    text = file.read_text(errors="replace") if (file := lab_configuration()) else ""
    return int(named[1]) if (named := re.search(r"(?m)^\s*MulticastPort\s*=\s*(\d+)", text)) else DISCOVERY_PORT


class DiscoveryRelay:
    """Pass this computer's queries for streams on to each of our private outlets, from a thread of its own.

    A query to the loopback address reaches one socket only. Without the relay, an inlet on a liblsl before 1.18,
    such as LabRecorder's, would list at most one of our streams.

    Args:
        outlets: Those that were opened with the scope `machine`.
    """

    def __init__(self, outlets: Sequence[pylsl.StreamOutlet]) -> None:
        self._ports = [
            port[2] for o in outlets for port in _ports(o) if port[:2] == (socket.AF_INET, socket.SOCK_DGRAM)
        ]
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._socket.settimeout(0.1)
        self._closed = threading.Event()
        threading.Thread(target=self._relay, name="lsl-discovery", daemon=True).start()

    def close(self) -> None:
        """Stop relaying. The port is free again within a tenth of a second."""
        self._closed.set()

    def _relay(self) -> None:
        # macOS lets only the first tracker bind the port; newer inlets find the others without it.
        with self._socket, suppress(OSError):
            self._socket.bind(("127.0.0.1", _discovery_port()))
            while not self._closed.is_set():
                with suppress(TimeoutError, ConnectionResetError):
                    query = self._socket.recv(65536)
                    for port in self._ports:  # each outlet answers to the port that the query names
                        self._socket.sendto(query, ("127.0.0.1", port))
