"""Who can find the streams, between two network namespaces that are joined to nothing else."""

import os
import re
import shutil
import socket
import subprocess
import sys

import pytest

from rtgaze.live.loopback import tie_to_loopback
from tools.simulate import clips

READ_STREAMS = """
import pylsl
streams = {stream.name(): stream for stream in pylsl.resolve_streams(1.5)}
print(*sorted(streams))
if streams and pylsl.StreamInlet(streams["rtgaze"], processing_flags=pylsl.proc_clocksync).pull_sample(10)[0]:
    print("gaze")
"""
UNPRIVILEGED = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
# What liblsl before 1.18 sends to find this machine's streams: one datagram, to the discovery port.
LIST_AS_OLD_INLET = r"""
import re, socket
with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
    udp.bind(("127.0.0.1", 0))
    udp.settimeout(5)
    udp.sendto(b"LSL:shortinfo\r\nsession_id='default'\r\n%d 1\r\n" % udp.getsockname()[1], ("127.0.0.1", 16571))
    print(*sorted(re.findall("<name>(.*?)<", udp.recv(65536).decode())[0] for _ in range(3)))
"""
ALL = ["rtgaze", "rtgaze-events", "rtgaze-markers"]


@pytest.fixture
def hosts(tmp_path):
    """For each of two hosts, the start of a command that runs there with no LSL configuration."""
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
        yield [["ip", "netns", "exec", name, "env", "-u", "LSLAPICFG", f"HOME={tmp_path}"] for name in names]
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "del", name])


@pytest.mark.parametrize(
    ("options", "lab_file", "said"),
    [([], False, "this computer only"), ([], True, "this computer only"), (["--network"], False, "to the network")],
    ids=["default", "beside a lab's file", "network"],
)
def test_streams_reach_the_network_only_when_asked(hosts, tmp_path, options, lab_file, said):
    here, there = hosts
    (tmp_path / "peer.cfg").write_text("[lab]\nKnownPeers = {192.0.2.1}\n")
    (tmp_path / "lab.cfg").write_text("[log]\nlevel = -3\n")  # which leaves IPv6 and multicast on

    def ask(host, code):
        return subprocess.Popen([*host, sys.executable, "-c", code], stdout=subprocess.PIPE, text=True)

    def answer(process):
        return process.communicate()[0].split()

    command = [*here, *[f"LSLAPICFG={tmp_path / 'lab.cfg'}"] * lab_file, *UNPRIVILEGED, *clips.RTGAZE, "stream"]
    source = ["--source", str(clips.DEMO / "participant.mp4")]
    with subprocess.Popen([*command, *source, *options], stdout=subprocess.PIPE, text=True) as tracker:
        try:
            assert said in tracker.stdout.readline()
            listening = subprocess.check_output([*here, "ss", "-Hlntu"], text=True).splitlines()
            exposed = [line for line in listening if not re.match(r"127\.0\.0\.1:|.*%lo:", line.split()[4])]
            assert len(listening) >= 6
            assert bool(exposed) == bool(options)
            far, near = ask([*there, f"LSLAPICFG={tmp_path / 'peer.cfg'}"], READ_STREAMS), ask(here, READ_STREAMS)
            assert (answer(far), answer(near)) == ([*ALL, "gaze"] if options else [], [*ALL, "gaze"])
            if not options:
                assert answer(ask(here, LIST_AS_OLD_INLET)) == ALL
        finally:
            tracker.terminate()


@pytest.mark.skipif(sys.platform != "linux", reason="it reads a socket option of Linux")
def test_other_sockets_of_the_process_are_left_alone():
    with socket.create_server(("127.0.0.2", 0)) as ours, socket.socket(type=socket.SOCK_DGRAM) as other:
        other.bind(ours.getsockname())
        port = (ours.family, ours.type, ours.getsockname()[1])
        assert tie_to_loopback({port}) == {port}
        devices = [each.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16) for each in (ours, other)]
        assert devices == [b"lo\0", b""]


def test_a_run_opens_no_connection_beyond_this_machine(hosts, short_clip, tmp_path):
    if not shutil.which("strace"):
        pytest.skip("strace is missing")
    log, out = tmp_path / "calls.txt", str(tmp_path / "out")
    trace = [
        *hosts[0],
        "env",
        "-u",
        "ORT_DISABLE_TELEMETRY",
        "strace",
        "-fA",
        "--seccomp-bpf",
        "-e",
        "trace=%network",
        "-o",
        str(log),
    ]
    for command in (["record", out, "--source", str(short_clip)], ["process", out]):
        subprocess.run([*trace, *clips.RTGAZE, *command], check=True, capture_output=True)
    calls = log.read_text().splitlines()
    assert any("bind(" in call and "127.0.0.1" in call for call in calls)  # so the trace did see LSL
    outgoing = [c for c in calls if any(name in c for name in ("connect(", "sendto(", "sendmsg(", "sendmmsg("))]
    assert [call for call in outgoing if "AF_INET" in call and '"127.0.0.1"' not in call] == []
