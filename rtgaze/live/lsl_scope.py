"""Keep this process's LSL streams off the network, unless the user says otherwise."""

import os
import re
import socket
import stat
import sys
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal

import pylsl

from rtgaze.core.errors import RtgazeError

# `machine` answers no other computer. `hidden` is not announced, but may answer one that asks it by address.
# `lab` is left to liblsl's configuration, and `trial` is for `isolate_lsl`.
Scope = Literal["machine", "hidden", "network", "lab", "trial"]

Port = tuple[socket.AddressFamily, socket.SocketKind, int]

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
    sure = not network and sys.platform == "linux" and can_confine()  # only there is it known to keep others out
    if lab_configuration():
        return "machine" if sure else "lab"
    pylsl.set_config_content(QUIET if network else QUIET + HIDDEN)
    return "network" if network else "machine" if sure else "hidden"


def isolate_lsl() -> None:
    """In place of `configure_lsl`, for a trial run: whatever the lab's file says, no other program sees its streams."""
    own_port = HIDDEN.replace(str(DISCOVERY_PORT - 1), str(DISCOVERY_PORT - 2))  # so as to take nobody's queries
    pylsl.set_config_content(f"{QUIET}{own_port}[lab]\nSessionID = rtgaze-trial-{os.getpid()}\n")


def open_outlet(info: pylsl.StreamInfo, scope: Scope, buffer_s: int = 360) -> pylsl.StreamOutlet:
    """liblsl listens on every interface whatever its configuration, so its sockets are confined afterwards."""
    outlet = pylsl.StreamOutlet(info, max_buffered=buffer_s)
    if scope in ("machine", "hidden", "trial") and can_confine():
        ports = _ports(outlet)
        discovery = {(family, socket.SOCK_DGRAM, _discovery_port()) for family, _, _ in ports}
        if not (ports and ports <= confine(ports | discovery)) and scope == "machine":
            raise RtgazeError("The LSL streams cannot be kept to this computer. Add --network to run all the same.")
    return outlet


def _ports(outlet: pylsl.StreamOutlet) -> set[Port]:
    """Those for data, and for queries and time."""
    families = {"4": socket.AF_INET, "6": socket.AF_INET6}
    kinds = {"data": socket.SOCK_STREAM, "service": socket.SOCK_DGRAM}
    found = re.findall(r"<v([46])(data|service)_port>([1-9]\d*)", outlet.get_info().as_xml())
    return {(families[version], kinds[use], int(number)) for version, use, number in found}


def _discovery_port() -> int:
    """Where this machine's inlets ask."""
    text = file.read_text(errors="replace") if (file := lab_configuration()) else ""
    return int(named[1]) if (named := re.search(r"(?m)^\s*MulticastPort\s*=\s*(\d+)", text)) else DISCOVERY_PORT


class DiscoveryRelay:
    """Passes this machine's queries to every hidden outlet.

    A query to the loopback address reaches one socket only, so an inlet on a liblsl before 1.18, such as
    LabRecorder's, would otherwise list just one of our streams.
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


IP_BOUND_IF, IPV6_BOUND_IF = 25, 125  # macOS's, which Python does not name
HOME = "127.0.0.1"
TRIAL_S = 1.0


@cache
def can_confine() -> bool:
    """Whether spare sockets can be tied, and still serve this machine. Before Linux 5.7 that takes root."""
    if sys.platform not in ("linux", "darwin"):
        return False
    with suppress(OSError), socket.create_server(("", 0)) as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("", 0))
        for server in (tcp, udp):
            _tie(server)
            server.settimeout(TRIAL_S)
        socket.create_connection((HOME, tcp.getsockname()[1]), TRIAL_S).close()
        udp.sendto(b"?", (HOME, udp.getsockname()[1]))
        return udp.recv(1) == b"?"
    return False


def confine(ports: Collection[Port]) -> set[Port]:
    """Tie this process's sockets on these ports, and connections that they have accepted. Returns the ports done."""
    done, failed = set(), set()
    for own in _own_sockets():
        address, number = own.getsockname()[:2]
        if (port := (own.family, own.type, number)) in ports:
            try:
                if address not in (HOME, "::1"):
                    _tie(own)
                done.add(port)
            except OSError:
                failed.add(port)
    return done - failed


def _tie(own: socket.socket) -> None:
    if sys.platform == "linux":
        own.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
    elif own.family == socket.AF_INET:
        own.setsockopt(socket.IPPROTO_IP, IP_BOUND_IF, socket.if_nametoindex("lo0"))
    else:
        own.setsockopt(socket.IPPROTO_IPV6, IPV6_BOUND_IF, socket.if_nametoindex("lo0"))


def _own_sockets() -> Iterator[socket.socket]:
    """Copies, so that their owners may close them meanwhile."""
    for descriptor in [int(path.name) for path in Path("/dev/fd").iterdir()]:
        with suppress(OSError):
            if stat.S_ISSOCK(os.fstat(descriptor).st_mode):
                with socket.socket(fileno=os.dup(descriptor)) as copy:
                    if copy.family in (socket.AF_INET, socket.AF_INET6):
                        yield copy
