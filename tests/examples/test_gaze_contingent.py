import json

import numpy as np
import pylsl
import pytest
from PIL import ImageGrab

from rtgaze.live.outlets import source_id_of
from tools.simulate import desk
from tools.simulate.clips import wait_until
from tools.simulate.posed_camera import VALIDATION, PosedCamera
from tools.simulate.virtual_display import SIZE_PX


@pytest.mark.slow
def test_the_text_shows_only_where_the_participant_looks(display, tmp_path):
    def lit_px():
        return np.argwhere(np.array(ImageGrab.grab(xdisplay=display.variables["DISPLAY"]).convert("L")).T > 128)

    def lit_only_near(place):
        lit = lit_px()
        return len(lit) > 200 and np.linalg.norm(lit - np.multiply(place, SIZE_PX), axis=1).max() < 0.4 * SIZE_PX[1]

    with (
        PosedCamera(tmp_path / "camera") as camera,
        desk.running(display, tmp_path, desk.EXAMPLES / "gaze_contingent.py", camera.path) as run,
    ):
        resolver = pylsl.ContinuousResolver("source_id", f"{source_id_of(str(camera.path.resolve()))}-markers")
        wait_until(resolver.results, 90)
        markers = pylsl.StreamInlet(resolver.results()[0])
        while (text := markers.pull_sample(30)[0][0]) != "reading":
            if (event := json.loads(text))["event"] == "target":
                camera.look(event["x"], event["y"], SIZE_PX)
        for camera.pose in (VALIDATION[0], VALIDATION[4]):
            wait_until(lambda: lit_only_near(camera.pose))
        camera.pose = "away"
        wait_until(lambda: not len(lit_px()))
        display.press("space")
        assert run.wait(30) == 0
    assert "Calibration: cross-validated error" in (tmp_path / "output.txt").read_text()
