"""Two network namespaces that are joined to each other and nothing else, and inlets to run in them."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest

STREAMS = ["rtgaze", "rtgaze-events", "rtgaze-markers"]
READ_STREAMS = """
import pylsl
streams = {stream.name(): stream for stream in pylsl.resolve_streams(1.5)}
print(*sorted(streams))
if streams and pylsl.StreamInlet(streams["rtgaze"], processing_flags=pylsl.proc_clocksync).pull_sample(10)[0]:
    print("gaze")
"""
# What liblsl before 1.18 sends to find this machine's streams: one datagram, to the discovery port.
LIST_AS_OLD_INLET = r"""
import re, socket
with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
    udp.bind(("127.0.0.1", 0))
    udp.settimeout(5)
    udp.sendto(b"LSL:shortinfo\r\nsession_id='default'\r\n%d 1\r\n" % udp.getsockname()[1], ("127.0.0.1", 16571))
    print(*sorted(re.findall("<name>(.*?)<", udp.recv(65536).decode())[0] for _ in range(3)))
"""
# The options of a run, whether the lab has a configuration file, and what the tracker's first line then says.
each_scope = pytest.mark.parametrize(
    ("options", "lab_file", "said"),
    [([], False, "this computer only"), ([], True, "this computer only"), (["--network"], False, "to the network")],
    ids=["default", "beside a lab's file", "network"],
)


@contextmanager
def two_hosts(home):
    """Yield, for each host, the start of a command that runs there with no LSL configuration."""
    if sys.platform != "linux" or os.geteuid() or not shutil.which("ip"):
        pytest.skip("network namespaces need Linux, iproute2 and root")
    names = [f"rtgaze-{os.getpid()}-{n}" for n in (1, 2)]
    commands = [f"netns add {name}" for name in names]
    commands += [f"link add eth0 netns {names[0]} type veth peer name eth0 netns {names[1]}"]
    for number, name in enumerate(names, 1):
        steps = (
            f"addr add 192.0.2.{number}/24 dev eth0",
            "link set lo up",
            "link set eth0 up",
            "route add default dev eth0",
        )
        commands += [f"-n {name} {step}" for step in steps]
    try:
        for command in commands:
            subprocess.run(["ip", *command.split()], check=True)
        yield [["ip", "netns", "exec", name, "env", "-u", "LSLAPICFG", f"HOME={home}"] for name in names]
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "del", name])


def exposed_sockets(host):
    """The host's listening sockets that are neither on a loopback address nor tied to that interface."""
    listening = subprocess.check_output([*host, "ss", "-Hlntu"], text=True).splitlines()
    assert len(listening) >= 6
    return [line for line in listening if not re.match(r"127\.0\.0\.1:|\[::1\]:|.*%lo:", line.split()[4])]


def check_who_reads(hosts, folder, network):
    """A tracker runs on the first host. The second names it as a known peer, and must read it only on `network`."""
    here, there = hosts
    (folder / "peer.cfg").write_text("[lab]\nKnownPeers = {192.0.2.1}\n")

    def ask(host, code):
        return subprocess.Popen([*host, sys.executable, "-c", code], stdout=subprocess.PIPE, text=True)

    def answer(process):
        return process.communicate()[0].split()

    far, near = ask([*there, f"LSLAPICFG={folder / 'peer.cfg'}"], READ_STREAMS), ask(here, READ_STREAMS)
    assert (answer(far), answer(near)) == ([*STREAMS, "gaze"] if network else [], [*STREAMS, "gaze"])
    if not network:
        assert answer(ask(here, LIST_AS_OLD_INLET)) == STREAMS


def lab_variables(folder, lab_file):
    (folder / "lab.cfg").write_text("[log]\nlevel = -3\n")  # which leaves IPv6 and multicast on
    return [f"LSLAPICFG={folder / 'lab.cfg'}"] * lab_file
