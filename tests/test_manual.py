"""The manual's commands and examples are run as they are written, and what its text names exists."""

import importlib.util
import io
import re
import shlex
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
import typer

import rtgaze
from rtgaze.analysis.trials import cut_trials
from rtgaze.cli.main import app
from rtgaze.core.targets import read_targets
from rtgaze.exchange.logs import read_trials
from rtgaze.recording.folder import RecordingFolder
from rtgaze.vision.other_network import ModelFile
from tests import manual, manual_lab
from tests.analysis.scripted import record
from tests.manual import PAGES, ROOT, RUN_BY
from tools.data import DATA
from tools.events.clips import LABELS
from tools.manual.reference import commands_of
from tools.simulate import clips

CHECKPOINT = DATA / "checkpoints" / "mpiigaze_resnet_preact.pth"
COMMANDS = dict(commands_of(typer.main.get_command(app)))
GENERATED = ("commands.md", "api.md")
# These pages repeat or continue the first study, so they run in its folder, and what they repeat runs once.
WITH_THE_FIRST_STUDY = ("README.md", "statistics.md")


def to_run(page):
    """The commands and the Python scripts of a page that no other file has taken."""
    if page in WITH_THE_FIRST_STUDY:
        return [], []
    pages = [page, *WITH_THE_FIRST_STUDY] if page == "first-study.md" else [page]
    taken = tuple(start for starts in RUN_BY.values() for start in starts)
    own = dict.fromkeys(each for page in pages for each in manual.snippets(page) if not each.text.startswith(taken))
    assert {language for language, _ in own} <= {"sh", "python"}, f"no test runs a block of {page}"
    return [[text.strip() for language, text in own if language == wanted] for wanted in ("sh", "python")]


def needs_torch(page):
    return "mpiigaze" in "".join(to_run(page)[0])


def run(page, folder, *given):
    commands, scripts = to_run(page)
    manual_lab.furnish(folder, page, *given)
    needs = {"psychopy": "psychopy" in "".join(scripts), "torch": needs_torch(page)}
    if missing := [name for name, needed in needs.items() if needed and not importlib.util.find_spec(name)]:
        pytest.skip(f"{missing[0]} is not installed")
    if needs["torch"]:
        if not CHECKPOINT.exists():
            pytest.skip("the public data sets are missing: set RTGAZE_DATA")
        shutil.copy(CHECKPOINT, folder / "checkpoint.pth")
    manual_lab.run_page(folder, page, commands, scripts)
    promised = [name for name in manual.spans(page) if re.fullmatch(r"(results|demo|study|p01)/[\w/.]+", name)]
    assert [name for name in promised if not (folder / name).exists()] == []


@pytest.fixture(scope="module")
def recording(clip, tmp_path_factory):
    return manual_lab.import_example(clip, tmp_path_factory.mktemp("manual"))


@pytest.fixture(scope="module")
def runs(request, clip, short_clip, recording, tmp_path_factory):
    """The selected pages, two at a time: much of each is spent waiting for frames."""
    pages = [item.callspec.params["page"] for item in request.session.items if "runs" in item.fixturenames]
    with ThreadPoolExecutor(2) as pool:
        yield {p: pool.submit(run, p, tmp_path_factory.mktemp("page"), clip, short_clip, recording) for p in pages}


@pytest.mark.parametrize(
    "page",
    [pytest.param(p, marks=[pytest.mark.training] * needs_torch(p)) for p in reversed(PAGES) if any(to_run(p))],
)
def test_a_pages_commands_and_examples_run(runs, page):
    runs[page].result()


@pytest.mark.parametrize("file", [file for file in RUN_BY if file.endswith(".py")])
def test_a_file_that_is_given_snippets_takes_them_from_the_manual(file):
    assert manual.taken_by(file)
    assert "manual.taken_by(__file__)" in (ROOT / file).read_text(encoding="utf-8")


def test_ci_reads_the_readmes_test_commands():
    (reading,) = re.findall(
        r"^\{ read -r .*\n?.*README\.md.*", (ROOT / ".ci" / "run").read_text(encoding="utf-8"), re.M
    )
    names = " ".join(f'"${name}"' for name in re.findall(r"read -r (\w+)", reading))
    read = subprocess.check_output(["bash", "-ec", f"{reading}\nprintf '%s\\n' {names}"], cwd=ROOT, text=True)
    assert sorted(read.splitlines()) == sorted(manual.taken_by(".ci/run"))


def test_the_example_tables_and_settings_are_read_as_the_text_says(recording, short_clip, tmp_path):
    # The others are the files with which the pages' commands run.
    examples = {text for page in PAGES for kind, text in manual.blocks(page) if kind == "csv"}
    examples -= {manual.table(header) for header in manual_lab.TABLES.values()}

    def example(header):
        examples.remove(text := manual.table(header))
        return pd.read_csv(io.StringIO(text))

    assert [target.x for target in read_targets(example("start,stop,x"), rtgaze.Screen(2560, 1440))] == [253, 2303]
    assert any("boat.jpg" in text for _, text in read_trials(example("task,trial")))
    assert set(example("file,person")["label"]) <= set(LABELS)

    record(tmp_path / "film", {0.5: "trial 1 film=rolling", 1: "play", 5: "trial_end"}, {2: (0.5, 0.23)})
    looks = rtgaze.analyze(tmp_path / "film", areas=example("film,area")).tables["area_measures"]
    assert looks.set_index("area")["dwell_s"]["face"] == pytest.approx(2, abs=0.1)

    videos = example("video,participant,targets,trial").assign(targets="")
    videos["video"] = [shutil.copy(short_clip, tmp_path / name) for name in videos["video"]]
    (joined,) = rtgaze.import_video(videos, tmp_path / "clips", process=False, workers=1).folders
    (trial,) = cut_trials(RecordingFolder(joined).markers(), 10).itertuples()
    assert (trial.trial, trial.condition, trial.target) == ("1", "related", "left")
    assert examples == set()

    in_json = {page: text for page in PAGES for kind, text in manual.blocks(page) if kind == "json"}
    assert ModelFile.model_validate_json(in_json.pop("models.md")).view == "face"
    (tmp_path / "areas.csv").write_text(manual.table("area,"))
    (tmp_path / "settings.json").write_text(in_json.pop("analysis.md"))
    assert rtgaze.analyze(recording, settings=tmp_path / "settings.json").choices.bin_ms == 100
    assert in_json == {}


@pytest.mark.parametrize("page", PAGES)
def test_no_command_hides_in_a_block_of_plain_text(page):
    for language, text in manual.blocks(page):
        assert language not in manual.DATA or not re.search(r"^(\$|rtgaze|python|pip|import) ", text, re.MULTILINE)


@pytest.mark.parametrize("page", PAGES)
def test_commands_mean_the_same_in_every_shell(page):
    """cmd.exe and zsh pass a # comment on, PowerShell 5 has no &&, and the shells quote and expand differently."""
    for command in manual.commands(page):
        assert re.fullmatch(r'(python|rtgaze|Rscript)( ([\w./=:,+-]+|"[^"$%`!\\]*"))*', command), command


@pytest.mark.parametrize("page", [page for page in PAGES if page not in GENERATED])
def test_commands_and_options_in_the_text_exist(page):
    options = {name for c in COMMANDS.values() for p in c.params for name in p.opts + p.secondary_opts}
    for text in manual.spans(page) + manual.commands(page):
        line = text if text.startswith("rtgaze ") else f"rtgaze {text}" if re.match(r"\w+ --", text) else ""
        called = next((name for name in COMMANDS if f"{line} ".startswith(f"{name} ")), None)
        assert called or not text.startswith("rtgaze ") or text in ("rtgaze --help", "rtgaze online"), text
        if called:
            command, words = COMMANDS[called], shlex.split(line.removeprefix(called))
            command.make_parser(typer.Context(command)).parse_args([*words, "VALUE"])  # which may be left unsaid
        elif text.startswith("--") and page != "benchmarks.md":  # which describes other programs
            assert text.split()[0] in {*options, "--help"}
        elif (match := re.match(r"python -m ((?:benchmarks|tools)\.[\w.]+)", text)) and "NAME" not in text:
            assert "__main__" in (ROOT / f"{match[1].replace('.', '/')}.py").read_text(encoding="utf-8")
        elif text.startswith("pytest "):
            assert all((ROOT / word.split("::")[0]).exists() for word in text.split() if word.startswith("tests"))


@pytest.mark.parametrize("page", PAGES)
def test_source_files_that_the_text_names_exist(page):
    named = [name for name in manual.spans(page) if re.fullmatch(r"\w+(/\w+)+\.py", name)]
    assert [name for name in named if not ((ROOT / name).exists() or (ROOT / "rtgaze" / name).exists())] == []


def test_each_benchmark_that_heads_a_result_exists():
    names = re.findall(
        r"(?:^|^\| )`(\w+)(?: [\w .-]*)?`(?:[:,]| and `| records)", manual.prose(PAGES["benchmarks.md"]), re.M
    )
    assert names
    assert [name for name in set(names) - {"network"} if not (ROOT / "benchmarks" / f"{name}.py").exists()] == []


@pytest.mark.parametrize(
    "path", [*PAGES.values(), ROOT / "CHANGELOG.md", ROOT / "models_onnx" / "MODEL_CARD.md"], ids=lambda path: path.name
)
def test_links_resolve(path):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", manual.prose(path)):
        file, _, anchor = link.partition("#")
        target = path.parent / file if file else path
        assert target.exists(), link
        assert not anchor or anchor in manual.anchors(target), link


def test_the_contents_list_every_page_and_every_model_has_a_licence():
    contents = manual.prose(PAGES["index.md"])
    assert [page for page in PAGES if f"({page})" not in contents] == ["README.md", "CONTRIBUTING.md", "index.md"]
    licences = manual.prose(PAGES["models.md"]).split("## ")[1]
    assert [path.stem for path in ROOT.glob("models_onnx/*.onnx") if f"`{path.stem}`" not in licences] == []


def test_a_recording_without_the_files_that_hold_a_face_is_still_analysed_and_exported(recording, tmp_path):
    folder = shutil.copytree(recording, tmp_path / "p01")
    first_table = manual.prose(PAGES["privacy.md"]).split("## ")[1]
    for pattern in re.findall(r"`([\w/*]+\.[\w*]+)`", first_table):
        for path in folder.glob(pattern.replace("MODEL", "*")):
            path.unlink()
    assert {path.suffix for path in folder.rglob("*.*")} <= {".csv", ".json", ".jsonl", ".sha256"}
    assert rtgaze.analyze([folder]).tables["recordings"]["accuracy_deg"].notna().all()
    assert clips.run("export", folder, tmp_path / "out", "--format", "csv").returncode == 0
