import pytest

from rtgaze.core.screen import Screen
from rtgaze.display import sizes

PIXELS = Screen(1920, 1080)


@pytest.fixture(autouse=True)
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(sizes, "user_config_path", lambda *_, **__: tmp_path)
    return sizes.sizes_path()


def test_only_the_size_is_remembered_and_only_for_that_display():
    sizes.remember_size(1, Screen(1920, 1080, 53, 30, distance_cm=60))
    sizes.remember_size(0, Screen(1280, 800, 30, 19))
    assert sizes.recall_size(1, PIXELS) == Screen(1920, 1080, 53, 30)
    assert sizes.recall_size(0, PIXELS) == PIXELS


@pytest.mark.parametrize(
    "content", ["{", "[1]", '{"display 0, 1920x1080 px": [-5, 3]}', '{"display 0, 1920x1080 px": 4}']
)
def test_a_damaged_file_means_that_the_size_is_measured_again(path, content):
    path.write_text(content)
    assert sizes.recall_size(0, PIXELS) == PIXELS
    sizes.remember_size(0, Screen(1920, 1080, 53, 30))
    assert sizes.recall_size(0, PIXELS).width_cm == 53
