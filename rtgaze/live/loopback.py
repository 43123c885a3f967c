"""Tie sockets that a library has opened on every interface to the loopback one."""

import os
import socket
import stat
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

Port = tuple[socket.AddressFamily, socket.SocketKind, int]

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
