"""`rtgaze record --setup paced --monitor` with its real window, led from the monitor alone."""

import json
import os
import signal
import time
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from rtgaze.recording.folder import RecordingFolder
from tools.simulate import clips
from tools.simulate.posed_camera import PosedCamera
from tools.simulate.virtual_display import SIZE_PX


@pytest.mark.slow
def test_the_monitor_paces_the_calibration_asks_for_a_drift_check_and_ends_with_the_run(display, tmp_path):
    def call(name, **values):
        connection = HTTPConnection(address.netloc)
        connection.request("POST" if values else "GET", f"{address.path}api/{name}", json.dumps(values))
        reply = json.loads(connection.getresponse().read())
        connection.close()
        return reply

    def lead(until):
        remote = call("view").get("remote") or {"scene": None, "check": None}
        if remote["scene"] == "preview":
            call("press", key="space")
        elif remote["scene"] == "paced wait":
            if remote["target_px"] == [SIZE_PX[0] / 2, SIZE_PX[1] / 2]:
                camera.pose = "middle"
            else:
                camera.look(*remote["target_px"], SIZE_PX)
            time.sleep(0.2)
            call("press", key="backspace" if remote["check"] and until == "calibration" else "space")
        return remote["scene"] is None and remote["check"] and remote["check"]["kind"] == until

    (tmp_path / "alsa.conf").write_text("pcm.default { type null }")  # so that nothing chimes
    own = {"BROWSER": "true", "ALSA_CONFIG_PATH": str(tmp_path / "alsa.conf"), "XDG_CONFIG_HOME": str(tmp_path)}
    variables = os.environ | display.variables | own | {"TMPDIR": str(tmp_path)}
    command = ["record", tmp_path / "out", "--source", tmp_path / "camera", "--setup", "paced", "--monitor"]
    with PosedCamera(tmp_path / "camera") as camera, clips.start(*command, "--no-video", env=variables) as run:
        try:
            address = urlsplit(next(line for line in run.stdout if line.startswith("The monitor")).split()[-1])
            clips.wait_until(lambda: lead("calibration"), 120)
            call("request", procedure="drift", now=True)
            clips.wait_until(lambda: lead("drift"), 60)
        finally:
            run.send_signal(signal.SIGINT)
            output, errors = run.communicate(timeout=60)
    assert (run.returncode, errors) == (0, "")
    assert "silent" not in output
    with pytest.raises(ConnectionError):
        call("view")
    recording = RecordingFolder(tmp_path / "out")
    assert [(check.kind, check.status) for check in recording.checks().values()] == [
        ("calibration", "accepted"),
        ("drift", "accepted"),
    ]
    assert len(recording.blocks()[1]) == 7
