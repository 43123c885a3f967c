import pytest

from tools.simulate.posed_camera import PosedCamera


@pytest.fixture(autouse=True)
def _no_other_trackers(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))


@pytest.fixture
def camera(tmp_path):
    with PosedCamera(tmp_path / "camera") as camera:
        yield camera
