"""The page in a real browser, the tables as a spreadsheet meets them, and the folder that holds both."""

import base64
import csv
import io
import re
import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from rtgaze import analyze
from rtgaze.core.errors import RtgazeError
from rtgaze.report.methods import grade
from tests.batteries import battery_recording, battery_samples
from tools.simulate.table_recording import AREAS_CSV, add_model, four_pictures, noisy_samples, write_recording

HOSTILE = "=<img src=x.png onerror=document.title=1>$\\x$ {{7*7}} 眼"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Three batteries under two models, one experiment with awkward names, and a camera that was too slow."""
    folder = tmp_path_factory.mktemp("study")
    for number in range(3):
        samples = battery_samples(8, 10 * number, number)
        add_model(battery_recording(folder / f"p{number}", samples), "good", samples)
        add_model(folder / f"p{number}", "poor", battery_samples(30, 120 + 15 * number, number))
    truth, markers = four_pictures(4)
    markers = [(time_s, text.replace("=unrelated", f'="{HOSTILE}" @key=+1+1')) for time_s, text in markers]
    add_model(
        write_recording(folder / "=1+1&amp;", noisy_samples(truth, 5), markers, HOSTILE),
        "good",
        noisy_samples(truth, 5),
    )
    add_model(write_recording(folder / "slow", noisy_samples(truth, 5)), "good", noisy_samples(truth, 5)[::4])
    (folder / "areas.csv").write_text(AREAS_CSV)
    return analyze(folder, areas=folder / "areas.csv", onset="word").save(folder / "analysis").parent


def test_the_page_stands_alone_in_a_browser(study, tmp_path):
    sync_api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    alone, requests, messages = shutil.copy(study / "report.html", tmp_path / "alone.html"), [], []
    with sync_api.sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: messages.append(message.text))  # where a blocked request would show
        page.goto(alone.as_uri())
        widths = page.eval_on_selector_all("img", "all => all.map(image => image.naturalWidth)")
        opening, text, title = page.locator("h1 + p").inner_text(), page.inner_text("body"), page.title()
        overflow = page.evaluate("document.documentElement.scrollWidth > innerWidth")
    assert [url for url in requests if not url.startswith("data:")] == [alone.as_uri()]
    assert (messages, overflow, title) == ([], False, "rtgaze report: 5 recordings")
    # Each model has its quality, tasks, gaze and blinks. One has two time courses, means and stimuli too.
    assert len(widths) == len(list(study.glob("figures/*.svg"))) > 2 * (1 + 5 + 2) + 4
    assert min(widths) > 500
    assert opening.startswith("Data quality (good): good")
    for expected in (
        "Data quality (poor): poor",
        "7.5 samples a second",
        "3.70 / 3.40 / 2.44",
        "Dunn",
        HOSTILE,
        "=1+1&amp;",
    ):
        assert expected in text
    accuracy = pd.read_csv(study / "summary.csv").query("measure == 'fixation_accuracy_deg'")["mean"]
    assert re.search(r"Fixation accuracy, °\s+{:.2f}\s\(.*?\)\s+{:.2f}".format(*accuracy), text)
    assert "nan" not in text.split()


def test_figures_keep_names_as_text(study):
    figures = re.findall(r'base64,([^"]+)"', (study / "report.html").read_text(encoding="utf-8"))
    labels = [text for figure in figures for text in ElementTree.fromstring(base64.b64decode(figure)).itertext()]
    assert any(label.startswith(HOSTILE[:20]) for label in labels)


def test_no_cell_is_a_formula(study):
    cells = {
        cell
        for path in study.glob("*.csv")
        for row in csv.reader(io.StringIO(path.read_text(encoding="utf-8")))
        for cell in row
    }
    assert {f"'{HOSTILE}", "'=1+1&amp;", "'+1+1", "marker_@key"} <= cells
    assert [cell for cell in cells if re.match(r"[=+@]|-(?![\d.e-]+$)|nan$", cell)] == []


def test_the_models_are_compared_and_each_picture_has_its_heatmap(study):
    anova = pd.read_csv(study / "anova.csv").set_index(["measure", "effect"])
    assert anova.loc[("fixation_accuracy_deg", "model"), ["df1", "df2"]].tolist() == [1, 2]
    assert anova.loc[("fixation_accuracy_deg", "model"), "p"] < 0.01
    assert ("z", "model:task") in anova.index
    assert len(list(study.glob("heatmaps/*.jpg"))) == 2 * 4


@pytest.mark.parametrize(
    ("accuracy_deg", "std_deg", "loss", "word"),
    [
        (1, 1, 0.05, "good"),
        (2, 1, 0, "usable"),
        (1, 2, 0, "usable"),
        (1, 1, 0.2, "usable"),
        (3, 1, 0, "poor"),
        (np.nan, np.nan, 0.5, "poor"),
        (np.nan, np.nan, 0, "unknown"),
    ],
)
def test_the_grade_follows_the_worst_measure(accuracy_deg, std_deg, loss, word):
    assert grade(accuracy_deg, std_deg, loss) == word


def test_an_analysis_replaces_the_one_before_and_no_other_file(tmp_path):
    truth, markers = four_pictures(1)
    blind = noisy_samples(truth, 5).assign(x=np.nan, y=np.nan, raw_x=np.nan, raw_y=np.nan, face=0)
    with_trials = analyze([write_recording(tmp_path / "a", blind, markers, screen=None)])
    without, out = analyze([write_recording(tmp_path / "b", blind, screen=None)]), tmp_path / "out"
    assert "no face in 100%" in with_trials.save(out).read_text(encoding="utf-8")
    assert (out / "trials.csv").exists()
    without.save(out)
    assert not (out / "trials.csv").exists()
    (out / "trials.csv").write_text("mine")
    without.save(out)
    before = {path: path.read_bytes() for path in out.iterdir()}
    with pytest.raises(RtgazeError, match=r"trials.csv exists.*another folder"):
        with_trials.save(out)
    assert {path: path.read_bytes() for path in out.iterdir()} == before
    assert before[out / "trials.csv"] == b"mine"
