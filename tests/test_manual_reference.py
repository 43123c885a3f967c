"""The reference pages say what the code does today, and the site builds."""

import fnmatch
import re
import shlex
import shutil
import subprocess
import sys
from collections import defaultdict

import pandas as pd
import pytest

import rtgaze
from rtgaze.analysis.battery import group_tables
from rtgaze.core.check import Check, TargetResult
from rtgaze.demo.study import write_study
from rtgaze.recording.layout import FrameRow, MarkerRow, TargetRow
from rtgaze.report.methods import REASONS
from tests import manual
from tests.analysis.scripted import samples_of
from tests.batteries import battery_recording, battery_samples
from tests.manual import PAGES, ROOT
from tools.simulate.table_recording import write_recording

GENERATE, BUILD = ([sys.executable, *shlex.split(command)[1:]] for command in manual.taken_by(__file__))
SHARED = "Columns that many tables share"
# The demo study's own variables and roles.
ITS_OWN = {"item", "correct", "rt", "top_left", "top_right", "bottom_left", "bottom_right"}
ITS_OWN |= {"target", "competitor", "other", "marker_target", "marker_competitor"}


def test_the_generated_pages_are_current(tmp_path):
    shutil.copytree(ROOT / "tools" / "manual", tmp_path / "tools" / "manual")
    (tmp_path / "docs").mkdir()
    subprocess.run(GENERATE, cwd=tmp_path, check=True)
    written = {path.name: path.read_text(encoding="utf-8") for path in (tmp_path / "docs").iterdir()}
    assert set(written) == {"api.md", "commands.md"}
    stale = [name for name, text in written.items() if text != PAGES[name].read_text(encoding="utf-8")]
    assert stale == [], "run `python -m tools.manual.reference`"
    assert [name for name in rtgaze.__all__ if f"\n### {name}\n" not in written["api.md"]] == []


@pytest.mark.slow
def test_the_site_builds_without_warnings_and_loads_nothing_from_another_host(tmp_path):
    done = subprocess.run([*BUILD, "--site-dir", tmp_path], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, "WARNING" in done.stderr) == (0, False), done.stderr
    assert (tmp_path / "repository" / "examples" / "mixed_model.R").exists()
    loaded = set()
    for page in tmp_path.rglob("*.html"):
        loaded |= set(re.findall(r'<(?!a )\w+ [^>]*\b(?:src|href)="([^"]*)', page.read_text(encoding="utf-8")))
    for sheet in tmp_path.rglob("*.css"):
        loaded |= set(re.findall(r"(?:url\(|@import )['\"]?([^'\")]+)", sheet.read_text(encoding="utf-8")))
    assert {"images/demo.jpg", "style.css"} <= loaded
    assert [address for address in loaded if re.match(r"(https?:)?//", address)] == []


def documented_columns():
    """The names in the first column of each section of tables.md."""
    sections = re.findall(r"^### (.*?)(?:\.csv)?\n((?:(?!#).*\n)*)", manual.prose(PAGES["tables.md"]), re.MULTILINE)
    return {
        name: {column for cell in re.findall(r"^\| (`.*?) \|", text, re.M) for column in re.findall("`(.*?)`", cell)}
        for name, text in sections
    }


@pytest.fixture
def written_columns(tmp_path):
    """The columns of a recording's tables, and those of an experiment, a battery and a study without a calibration."""
    settings = write_study(tmp_path / "study", participants=4, trials=8)
    battery_recording(tmp_path / "battery", battery_samples())
    check = Check(block=1, kind="validation", error_deg=1, targets=[TargetResult(target_px=(9, 9), gaze_px=(8, 8))])
    write_recording(tmp_path / "checked", samples_of({}, 2), checks=[check])
    sides = samples_of({}, 2).assign(**dict.fromkeys(["x", "y", "raw_x", "raw_y"], float("nan")))
    write_recording(tmp_path / "sides", sides, [(0.2, "trial 1 target=left"), (1.5, "trial_end")])
    analyses = [rtgaze.analyze(settings.parent, settings=settings, permutations=100, max_error_deg=2).tables]
    analyses += [rtgaze.analyze(tmp_path / name).tables for name in ("battery", "checked", "sides")]
    # Models are compared only if three people have several.
    people = pd.MultiIndex.from_product([["p1", "p2", "p3"], ["a", "b"]], names=["participant", "model"])
    analyses.append(group_tables(pd.DataFrame({"fixation_accuracy_deg": [1, 2, 1, 3, 2, 5]}, people).reset_index()))
    rows = {"samples": rtgaze.Sample, "frames": FrameRow, "markers": MarkerRow, "targets": TargetRow}
    columns = defaultdict(set, {name: set(row._fields) for name, row in rows.items()})
    for name, table in (item for tables in analyses for item in tables.items()):
        columns[name] |= set(table)
    return columns


@pytest.mark.slow
def test_every_table_and_column_is_explained_and_no_other(written_columns):
    documented = documented_columns()
    shared = documented.pop(SHARED)
    assert set(documented) == set(written_columns)
    assert shared <= set().union(*written_columns.values())
    for name, columns in written_columns.items():
        found = {pattern: fnmatch.filter(columns, pattern) for pattern in documented[name]}
        assert [pattern for pattern, matches in found.items() if not matches] == [], name
        variables = ITS_OWN if "item" in columns or name == "uncalibrated_totals" else set()
        assert columns.difference(shared, variables, *found.values()) == set(), name


def test_every_exclusion_code_is_explained():
    assert set(REASONS) - set(manual.spans("exclusions.md")) == set()
