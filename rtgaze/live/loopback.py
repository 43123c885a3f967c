"""Keep the sockets that liblsl opens to this computer, in the way that each operating system allows.

liblsl serves its data on every network interface, whatever its configuration says. Linux and macOS can tie an open
socket to the loopback interface. Windows cannot, so there the address is changed as liblsl binds the socket.
"""

import ctypes
import os
import socket
import stat
import struct
import sys
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

Port = tuple[socket.AddressFamily, socket.SocketKind, int]

LOOPBACK = {socket.AF_INET: "127.0.0.1", socket.AF_INET6: "::1"}
# Socket options that Python does not name: macOS's, then Linux's.
IP_BOUND_IF, IPV6_BOUND_IF = 25, 125
SO_ATTACH_FILTER = 26
# A Linux socket filter: load the packet's interface, and keep the packet only if that is number 1, the loopback.
LOOPBACK_FILTER = [(0x20, 0, 0, 0xFFFFF008), (0x15, 0, 1, 1), (0x06, 0, 0, 0xFFFFFFFF), (0x06, 0, 0, 0)]
# Windows lets a loopback socket share a port with another program's, and then gives it that program's local callers.
# Outlets fill LSL's ports from 16572 upwards, so ours answer queries from here on, and send data from any free port.
FIRST_WINDOWS_PORT = 16592
WSAEADDRINUSE = 10048


def tie_to_loopback(ports: Collection[Port]) -> set[Port]:
    """Shut other computers out of this process's sockets, on Linux and macOS.

    Args:
        ports: Those to close. Connections that they have already accepted are covered too.

    Returns:
        The ports whose sockets now serve this computer alone.
    """
    tied, failed = set(), set()
    for own in own_sockets():
        address, number = own.getsockname()[:2]
        if (port := (own.family, own.type, number)) in ports:
            try:
                if address not in LOOPBACK.values():
                    _tie(own)
                tied.add(port)
            except OSError:
                failed.add(port)
    return tied - failed


def _tie(own: socket.socket) -> None:
    if sys.platform == "linux":
        try:
            own.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
        except PermissionError:  # before Linux 5.7 only root may
            program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in LOOPBACK_FILTER))
            pointer = struct.pack("HP", len(LOOPBACK_FILTER), ctypes.addressof(program))
            own.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER, pointer)
    elif own.family == socket.AF_INET:
        own.setsockopt(socket.IPPROTO_IP, IP_BOUND_IF, socket.if_nametoindex("lo0"))
    else:
        own.setsockopt(socket.IPPROTO_IPV6, IPV6_BOUND_IF, socket.if_nametoindex("lo0"))


def own_sockets() -> Iterator[socket.socket]:
    """Yield a copy of each internet socket of this process, on Linux and macOS. Its owner may close it meanwhile."""
    for descriptor in [int(path.name) for path in Path("/dev/fd").iterdir()]:
        with suppress(OSError):
            if stat.S_ISSOCK(os.fstat(descriptor).st_mode):
                with socket.socket(fileno=os.dup(descriptor)) as copy:
                    if copy.family in LOOPBACK:
                        yield copy


if sys.platform == "win32":
    Bind = ctypes.WINFUNCTYPE(ctypes.c_int, ctypes.c_size_t, ctypes.c_void_p, ctypes.c_int, use_last_error=True)
    SYSTEM_BIND = Bind(("bind", ctypes.windll.ws2_32))
    PAGE_READWRITE = 4
    _opening = threading.local()
    _redirecting = threading.Lock()

    @contextmanager
    def binding_to_loopback(library: ctypes.CDLL) -> Iterator[set[Port]]:
        """Give the loopback address to the sockets that a Windows library binds in this thread, within the block.

        A DLL calls the system through a table of addresses, so its entry for `bind` is pointed at ours meanwhile.
        Only that library's table in this process's memory changes.

        Args:
            library: A loaded 64-bit DLL.

        Yields:
            The ports that were bound so. It stays empty if the library does not call `bind` through its table.
        """
        system, ours = (ctypes.cast(function, ctypes.c_void_p).value for function in (SYSTEM_BIND, _bind_to_loopback))
        with _redirecting:
            _opening.ports = set()
            _replace_import(library, system, ours)
            try:
                yield _opening.ports
            finally:
                _replace_import(library, ours, system)
                del _opening.ports

    @Bind
    def _bind_to_loopback(handle: int, address: int, length: int) -> int:
        if not hasattr(_opening, "ports"):  # another thread's inlet
            return SYSTEM_BIND(handle, address, length)
        start = ctypes.string_at(address, 4)
        family, number = int.from_bytes(start[:2], "little"), int.from_bytes(start[2:], "big")
        own = socket.socket(family, fileno=handle)
        try:
            with suppress(OSError):
                if number == 0 or (own.type == socket.SOCK_DGRAM and number >= FIRST_WINDOWS_PORT):
                    own.bind((LOOPBACK[own.family], number))
                    _opening.ports.add((own.family, own.type, own.getsockname()[1]))
                    return 0
        finally:
            own.detach()
        ctypes.set_last_error(WSAEADDRINUSE)  # so liblsl tries the next port, and at last lets the system choose
        return -1

    def _replace_import(library: ctypes.CDLL, old: int | None, new: int | None) -> None:
        """The offsets are those of Microsoft's PE32+ format: the header, and its entry for the import address table."""
        header = library._handle + ctypes.c_uint32.from_address(library._handle + 0x3C).value
        offset, size = struct.unpack("II", ctypes.string_at(header + 232, 8))
        table = (ctypes.c_void_p * (size // 8)).from_address(library._handle + offset)
        protect, before = ctypes.windll.kernel32.VirtualProtect, ctypes.c_ulong()
        if old in table[:] and protect(table, ctypes.c_size_t(size), PAGE_READWRITE, ctypes.byref(before)):
            table[table[:].index(old)] = new
            protect(table, ctypes.c_size_t(size), before, ctypes.byref(before))
