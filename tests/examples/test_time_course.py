import subprocess
import sys

import pandas as pd
import pytest

from tests.manual import ROOT
from tools.simulate import clips


@pytest.mark.slow
def test_a_script_without_a_main_guard_goes_from_two_videos_to_a_time_course(tmp_path):
    (tmp_path / "videos").mkdir()
    clips.write_video(tmp_path / "videos/p02.mp4", clips.demo_images.__wrapped__(1))
    done = subprocess.run(
        [sys.executable, ROOT / "examples/time_course.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr, done.stdout.count("Recording p01")) == (0, "", 1)
    assert (tmp_path / "time_course.png").read_bytes().startswith(b"\x89PNG")
    looks = pd.read_csv(tmp_path / "analysis/looks.csv").query("role == 'target'")
    assert set(looks["participant"]) == {"p01", "p02"}
    assert looks.query("time_s < 0.1")["proportion"].mean() < 0.3
    assert looks.query("0.6 < time_s < 1.4")["proportion"].mean() > 0.9
