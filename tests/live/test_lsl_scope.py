"""Who can find the streams, between two network namespaces that are joined to nothing else."""

import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import pylsl
import pytest

from rtgaze.core.errors import RtgazeError
from rtgaze.live import loopback
from rtgaze.live.loopback import tie_to_loopback
from rtgaze.live.lsl_scope import open_outlet, settle_inlets
from tests.two_hosts import check_who_reads, each_scope, exposed_sockets, lab_variables
from tools.simulate import clips

UNPRIVILEGED = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
AS_ON_OLD_LINUX = """
import socket
from rtgaze.cli.main import main

def refusing(self, level, option, value, set_option=socket.socket.setsockopt):
    if (level, option) == (socket.SOL_SOCKET, socket.SO_BINDTODEVICE):
        raise PermissionError
    set_option(self, level, option, value)

socket.socket.setsockopt = refusing
main()
"""


@contextmanager
def streaming(command, *options):
    """Yields the tracker's first line."""
    source = ["--source", str(clips.DEMO / "participant.mp4")]
    with subprocess.Popen([*command, "stream", *source, *options], stdout=subprocess.PIPE, text=True) as tracker:
        try:
            yield tracker.stdout.readline()
        finally:
            tracker.terminate()


@each_scope
def test_streams_reach_the_network_only_when_asked(hosts, tmp_path, options, lab_file, said):
    with streaming([*hosts[0], *lab_variables(tmp_path, lab_file), *UNPRIVILEGED, *clips.RTGAZE], *options) as line:
        assert said in line
        assert bool(exposed_sockets(hosts[0])) == bool(options)
        check_who_reads(hosts, tmp_path, network=bool(options))


def test_streams_stay_here_on_a_linux_that_lets_only_root_tie_a_socket(hosts, tmp_path):
    """It runs as root, since the newest kernels, unlike the old ones, let nobody else filter a TCP socket."""
    with streaming([*hosts[0], sys.executable, "-c", AS_ON_OLD_LINUX]) as line:
        assert "this computer only" in line
        assert exposed_sockets(hosts[0])  # so it is the filter that keeps the other host out
        check_who_reads(hosts, tmp_path, network=False)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows ties no sockets")
def test_an_outlet_that_cannot_be_kept_private_is_closed_and_refused(monkeypatch):
    monkeypatch.setattr(loopback, "tie_to_loopback", lambda ports: set())
    with pytest.raises(RtgazeError, match="cannot be kept to this computer") as refusal:
        open_outlet(pylsl.StreamInfo("refused", source_id="refused"), "machine")
    assert refusal.traceback
    assert pylsl.resolve_byprop("name", "refused", timeout=0.3) == []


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


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="there such an outlet is never deleted")
def test_an_inlet_that_has_stopped_reading_holds_no_samples_when_its_outlet_is_deleted():
    outlet = open_outlet(pylsl.StreamInfo("stalled", "Gaze", 1000, 30, "double64", "stalled"), "machine")
    port = int(re.search(r"<v4data_port>(\d+)", outlet.get_info().as_xml())[1])
    with socket.create_connection(("127.0.0.1", port)) as inlet:
        inlet.sendall(b"LSL:streamfeed/110 %s\r\nMax-Buffer-Length: 9000\r\n\r\n" % outlet.get_info().uid().encode())
        assert outlet.wait_for_consumers(30)
        outlet.push_chunk([[0.0] * 1000] * 3000)
        time.sleep(0.5)
        settle_inlets([outlet])
        assert not outlet.have_consumers()
