"""Imports point one way, and the light parts stay light."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

import rtgaze

PACKAGE = Path(rtgaze.__file__).parent
# A folder imports from its own row and those below.
LAYERS = [
    {"cli"},
    {"web", "online"},
    {"psychopy", "display", "demo"},
    {"report", "exchange"},
    {"analysis"},
    {"live", "offline"},
    {"client"},
    {"procedures"},
    {"recording", "capture"},
    {"events", "gaze", "calibration"},
    {"vision"},
    {"core"},
]
RANKS = {folder: rank for rank, row in enumerate(LAYERS) for folder in row}


def test_imports_point_down_the_layers():
    upward = []
    for path in sorted(set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py", PACKAGE / "__main__.py"}):
        own = RANKS[path.relative_to(PACKAGE).parts[0]]
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("rtgaze."):
                upward += [(str(path), node.module)] * (RANKS[node.module.split(".")[1]] < own)
    # A calibration of format 1 can be fitted again only from its recording's video.
    assert upward == [(str(PACKAGE / "calibration" / "calibration.py"), "rtgaze.offline.recalibrate")]


def test_tests_and_benchmarks_share_code_only_through_tools():
    root = Path(__file__).parents[1]
    for folder, others in {"tests": "benchmarks", "benchmarks": "tests", "tools": "(tests|benchmarks)"}.items():
        imports = re.compile(rf"^\s*(from|import) {others}\b", re.MULTILINE)
        assert [path for path in (root / folder).rglob("*.py") if imports.search(path.read_text("utf-8"))] == []


@pytest.mark.parametrize(
    ("module", "heavy"),
    [
        ("rtgaze", ["numpy", "cv2", "onnxruntime"]),
        ("rtgaze.cli.main", ["numpy", "cv2", "onnxruntime"]),
        ("rtgaze.cli.run", ["pandas", "scipy", "matplotlib", "torch"]),
    ],
)
def test_heavy_libraries_load_only_when_needed(module, heavy):
    code = f"import sys, {module}; print(*[name for name in {heavy} if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
