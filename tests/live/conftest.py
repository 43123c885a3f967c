import pytest

from tools.simulate.posed_camera import PosedCamera


@pytest.fixture
def camera(tmp_path):
    with PosedCamera(tmp_path / "camera") as camera:
        yield camera
