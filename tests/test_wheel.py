"""The package as users get it: built from the files that git holds, and run away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests import manual

ROOT = Path(__file__).parents[1]


def test_a_built_wheel_carries_its_networks_and_runs(short_clip, tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    for name in subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).splitlines():
        (tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / "source" / name)
    assert not list(tmp_path.rglob("face_*.onnx"))
    (written,) = manual.taken_by(__file__)
    install = [sys.executable, *written.split()[1:], "-q", "--no-deps", "--target", tmp_path / "installed"]
    subprocess.run(install, cwd=tmp_path / "source", check=True)
    assert (tmp_path / "installed/rtgaze/online/jspsych/jspsych.js").exists()
    assert "Google" in next((tmp_path / "installed").rglob("NOTICE")).read_text()

    code = "import sys, rtgaze.vision.runtime as r, rtgaze; print(r.MODELS, rtgaze.track(sys.argv[1]).face.sum())"
    env = os.environ | {"PYTHONPATH": str(tmp_path / "installed")}
    output = subprocess.check_output([sys.executable, "-c", code, short_clip], cwd=tmp_path, env=env, text=True)
    assert output.strip() == f"{tmp_path / 'installed' / 'rtgaze' / 'models_onnx'} 20"
