import atexit
import os
import sys
import tempfile
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

from tests.two_hosts import two_hosts
from tools.data import DATA
from tools.simulate.virtual_display import virtual_display

# Keeps LSL to this machine, in this process and in every one that a test starts.
os.environ["LSLAPICFG"] = str(Path(__file__).with_name("lsl_api.cfg"))
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# Nor does any of them meet the user's own measured delays.
_CONFIG = tempfile.TemporaryDirectory(prefix="rtgaze-tests-")
atexit.register(_CONFIG.cleanup)
os.environ["RTGAZE_DELAYS"] = str(Path(_CONFIG.name, "delays.json"))

# PyTorch's CUDA build loads Triton, whose LLVM crashes beside the one that Mesa renders with. No test compiles.
sys.modules["triton"] = None

collect_ignore = ["systems"]  # they need the rigs that .ci/run builds, and run when they are named
# A test that uses one of these takes seconds, so `-m "not slow"` leaves it out.
SLOW_FIXTURES = {
    *("camera", "clip", "corners", "disk", "found", "hosts", "lab", "long_video"),
    *("opengl", "recorded", "saved", "short_clip", "watch"),
}
# What is under these runs a tracker or a browser by the clock, or needs the package index.
REALTIME = {
    "cli",
    "client",
    "display",
    "examples",
    "live",
    "online",
    "psychopy",
    "web",
    "test_manual.py",
    "test_wheel.py",
}

settings.register_profile("seeded", derandomize=True, max_examples=50, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("the public data sets are missing: set RTGAZE_DATA")
    return DATA


@pytest.fixture(scope="session")
def opengl(data):
    """Skips a test that renders, where it cannot."""
    pytest.importorskip("moderngl")
    from tools.render import gl

    try:
        with gl.current():
            pass
    except Exception as error:  # moderngl raises nothing narrower
        pytest.skip(f"no headless OpenGL (install libegl1, libegl-mesa0 and libgl1-mesa-dri): {error}")


@pytest.fixture(scope="session")
def display():
    with virtual_display() as started:
        yield started


@pytest.fixture
def hosts(tmp_path):
    with two_hosts(tmp_path) as commands:
        yield commands


def pytest_addoption(parser):
    parser.addoption("--training", action="store_true", help="Run the tests that need PyTorch, and no others.")


def pytest_ignore_collect(collection_path, config):
    """Without --training, a file that needs PyTorch is left out, and not reported as skipped."""
    return True if _needs_torch(collection_path) and not config.getoption("training") else None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Mark the slow and the real-time tests, and keep either the training tests or the others."""
    for item in items:
        if SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker("slow")
        if item.path.relative_to(Path(__file__).parent).parts[0] in REALTIME:
            item.add_marker("realtime")
    training = config.getoption("training")
    unwanted = {item for item in items if item.get_closest_marker("training") and not training}
    if training:
        unwanted = {item for item in items if not (item.get_closest_marker("training") or _needs_torch(item.path))}
    config.hook.pytest_deselected(items=list(unwanted))
    items[:] = [item for item in items if item not in unwanted]


@cache
def _needs_torch(path):
    return path.match("test_*.py") and 'importorskip("torch")' in path.read_text(encoding="utf-8")


@pytest.hookimpl(wrapper=True)
def pytest_sessionfinish(session):
    """In CI a skipped test is a missing install step, so it fails the run."""
    result = yield
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.USAGE_ERROR
    return result


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    """The demo session at three times its speed, with targets.csv beside it."""
    from tools.simulate import clips

    folder = tmp_path_factory.mktemp("clip")
    clips.demo_targets().to_csv(folder / "targets.csv", index=False)
    return clips.write_video(folder / "face.mkv", clips.demo_images())


@pytest.fixture(scope="session")
def short_clip(tmp_path_factory):
    from tools.simulate import clips

    return clips.write_video(tmp_path_factory.mktemp("short") / "face.mkv", clips.demo_images()[:20])


@pytest.fixture(scope="session")
def demo_observations():
    """An observation for each frame of the demo, and that frame's truth."""
    import av
    import pandas as pd

    import rtgaze
    from tools.simulate.clips import DEMO

    estimator = rtgaze.Estimator()
    with av.open(str(DEMO / "participant.mp4")) as container:
        seen = [estimator.observe(frame.to_ndarray(format="bgr24")) for frame in container.decode(video=0)]
    return seen, pd.read_csv(DEMO / "truth.csv")


@pytest.fixture(scope="session")
def conversation_table(opengl, tmp_path_factory):
    """The labels of four rendered people whom no network saw."""
    from tools.events.conversation import film_all

    return film_all(tmp_path_factory.mktemp("conversations"), range(100, 104), 7, 0)


@pytest.fixture(scope="session")
def conversations(conversation_table):
    from tools.events.clips import read_clips

    return read_clips(conversation_table, conversation_table.with_name("observed"))
