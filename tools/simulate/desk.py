"""Real PsychoPy on a virtual display, with settings of its own."""

import importlib.util
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import psutil
import pytest

from tools.simulate.virtual_display import VirtualDisplay

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"


def variables(display: VirtualDisplay, home: Path) -> dict[str, str]:
    if importlib.util.find_spec("psychopy") is None:
        pytest.skip("PsychoPy is not installed")
    own = {"HOME": str(home), "TMPDIR": str(home), "PYTHONPATH": str(ROOT), "LP_NUM_THREADS": "0"}
    caches = {"XDG_CACHE_HOME": str(Path.home() / ".cache")}  # of fonts and shaders, which are slow to make
    return caches | dict(os.environ) | display.variables | own


@contextmanager
def running(
    display: VirtualDisplay, folder: Path, script: Path, *arguments: object, **pipes: Any
) -> Iterator[subprocess.Popen]:
    """The script, in `folder`. What it prints goes to output.txt there, and is shown if a test fails."""
    command = [sys.executable, "-m", "tools.simulate.run_script", str(script), *map(str, arguments)]
    options: dict[str, Any] = {
        "cwd": folder,
        "env": variables(display, folder),
        "stderr": subprocess.STDOUT,
        "text": True,
    }
    with (
        (folder / "output.txt").open("w") as output,
        subprocess.Popen(command, stdout=output, **options, **pipes) as run,
    ):
        try:
            yield run
        finally:
            if run.poll() is None:
                for process in psutil.Process(run.pid).children():
                    process.kill()
                run.kill()
            print((folder / "output.txt").read_text())


def hub_table(folder: Path, name: str) -> pd.DataFrame:
    """One of the tables of events in the only ioHub file below `folder`."""
    import tables

    (path,) = folder.rglob("*.hdf5")
    with tables.open_file(path) as file:
        return pd.DataFrame(file.get_node(f"/data_collection/events/{name}").read())
