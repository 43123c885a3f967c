"""`rtgaze demo --study`: its planted effect, through our own statistics and through R, and what its report says."""

import base64
import io
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import rtgaze
from rtgaze.demo.study import COLOURS, EFFECT, LATENCY_S
from rtgaze.report.experiment_figures import p_text
from tests import manual
from tests.analysis.scripted import SIDES, record
from tools.simulate import clips

pytestmark = pytest.mark.slow
DEMO, *PAIRED_TEST, MIXED_MODEL = manual.taken_by(__file__)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    done = clips.run(*DEMO.split()[1:], cwd=(folder := tmp_path_factory.mktemp("demo")))
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.splitlines()[-1] == f"The report is {Path('demo/analysis/report.html')}"
    return folder / "demo" / "analysis"


def run_r(demo, *words):
    if not shutil.which("Rscript"):
        pytest.skip("R is not installed (r-cran-lme4)")
    return subprocess.run(words, cwd=demo.parents[1], capture_output=True, text=True, check=True).stdout


def texts_in(svg):
    return " ".join(" ".join(ElementTree.fromstring(svg).itertext()).split())


def test_the_planted_effect_is_found(demo):
    means = pd.read_csv(demo / "window_means.csv").query("role == 'target'").set_index("condition")["mean"]
    assert means["unrelated"] - means["related"] == pytest.approx(EFFECT, abs=0.05)
    first = pd.read_csv(demo / "comparisons.csv").iloc[0]
    assert first[["a", "b", "role", "design", "participants"]].tolist() == [
        "related",
        "unrelated",
        "target",
        "within",
        19,
    ]
    assert first["p"] < 0.01
    assert LATENCY_S[0] <= first["first_difference_s"] <= LATENCY_S[1]


def test_the_report_corrects_for_the_number_of_comparisons(demo):
    from statsmodels.stats.multitest import multipletests

    table = pd.read_csv(demo / "comparisons.csv")
    assert len(table) > 1
    assert table["p_holm"].tolist() == pytest.approx(multipletests(table["p"], method="holm")[1], abs=1e-5)
    figure = texts_in((demo / "figures" / "comparisons.svg").read_text(encoding="utf-8"))
    assert (p_text(table["p_holm"][0]) in figure, p_text(table["p"][0]) in figure) == (True, False)


def test_a_paired_test_in_r_recovers_it(demo):
    (script := demo.parents[1] / "paired.R").write_text("\n".join(PAIRED_TEST), encoding="utf-8")
    output = run_r(demo, "Rscript", script)
    assert "df = 18," in output
    assert float(output.split()[-1]) == pytest.approx(EFFECT, abs=0.05)


def test_a_mixed_model_in_r_recovers_it(demo):
    program, script, table = MIXED_MODEL.split()
    output = run_r(demo, program, manual.ROOT / script, table)
    estimate, _, t, low, high = map(float, re.search(r"conditionunrelated(.*)", output)[1].split())
    assert low < EFFECT < high
    assert (estimate, t > 4) == (pytest.approx(EFFECT, abs=0.05), True)
    assert output.startswith(f"{pd.read_csv(demo / 'trials.csv')['excluded'].isna().sum()} trials")


def test_the_methods_counts_are_those_of_the_tables(demo):
    page, trials = (demo / "report.html").read_text(encoding="utf-8"), pd.read_csv(demo / "trials.csv")
    counts, kept = trials["exclusion_code"].value_counts(), trials[trials["excluded"].isna()]
    for words in (
        "Of the 20 recordings we excluded 1, which exceeded the limit on error.",
        f"Of the {len(trials)} trials we excluded {counts.sum()}: ",
        f"{counts['error']} exceeded the limit on error",
        f"{counts['filter']} did not pass the filter",
        f"This left {len(kept)} trials from {kept['participant'].nunique()} participants.",
        "Trials as they were understood",
    ):
        assert words in page
    assert pd.read_csv(demo / "exclusions.csv")["table"].value_counts().to_dict() == {
        "trials": counts.sum(),
        "recordings": 1,
    }


def test_a_stimulus_is_drawn_with_its_pictures_and_the_heat_on_its_target(demo):
    svg = (demo / "figures" / "stimulus-01.svg").read_text(encoding="utf-8")
    *_, heat, plain = (
        np.asarray(Image.open(io.BytesIO(base64.b64decode(data))).convert("RGB"))
        for data in re.findall(r'base64,([^"]+)"', svg)
    )
    pictures = re.search(r"(\w+_\w+), (\w+_\w+), (\w+_\w+), (\w+_\w+)", texts_in(svg)).groups()
    places = ["top_left", "top_right", "bottom_left", "bottom_right"]
    trial = pd.read_csv(demo / "trials.csv").set_index(places).sort_index().loc[[pictures]].iloc[0]
    centres = [(round(y * len(plain)), round(x * plain.shape[1])) for y in (0.25, 0.75) for x in (0.275, 0.725)]
    assert ["#" + bytes(plain[centre]).hex() for centre in centres] == [
        COLOURS[name.split("_")[0]] for name in pictures
    ]
    assert places[np.argmax([int(np.ptp(heat[centre])) for centre in centres])] == trial["target"]


def test_six_conditions_with_long_names_stay_inside_every_figure(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # a recording's noise is seeded by its path, and the noise moves the axes' ticks
    names = [f"a competitor that shares the onset and the rhyme of the target, list {n}" for n in range(6)]
    markers = {n + 1: f'trial {n} condition="{name}" target=left' for n, name in enumerate(names)} | {7: "trial_end"}
    for person in range(3):
        record(Path(f"{'a long name of a folder ' * 3}{person}"), markers, {1.5 + person: "left", 5: "right"})
    figures = rtgaze.analyze(tmp_path, areas=SIDES, compare=f"{names[0]} vs {names[5]}").figures()
    assert {
        "quality",
        "time-course-by-role",
        "time-course-by-condition",
        "window-means",
        "comparisons",
        "stimulus-01",
    } < set(figures)
    for name, figure in figures.items():
        text = texts_in(figure.svg())
        drawn, page = figure.get_tightbbox(), figure.bbox_inches.padded(0.05)
        assert page.contains(*drawn.p0) and page.contains(*drawn.p1), name  # noqa: PT018
        assert name not in ("time-course-by-role", "window-means") or all(f"list {n}" in text for n in range(6))
