"""The manual's commands and examples are run as they are written, and what its text names exists."""

import ast
import importlib.util
import re
import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import typer

from rtgaze import analyze
from rtgaze.cli.main import app
from tests import manual, manual_lab
from tests.manual import PAGES, ROOT
from tools.data import DATA
from tools.simulate import clips

TESTS = [
    *('python -m pip install -q -e ".[test]"', "python -m tools.score.peer_env", "python -m pytest"),
    *('python -m pip install -q -e ".[test,train]"', "python -m pytest --training"),
]
# What is too slow to run twice: the files that run it, and the words there that do.
ELSEWHERE = {
    "python -m pip install .": {"tests/test_wheel.py": '"pip", "wheel"'},
    "rtgaze demo": {"tests/cli/test_demo.py": '"demo"'},
    **{command: {".ci/run": f"    {command}\n"} for command in TESTS},
    "rtgaze doctor --flash --exposure 15": {"tests/cli/test_doctor.py": '"doctor", "--flash"'},
    "python -m benchmarks.own_events labels.csv out": {"tests/tools/events/test_train.py": '"benchmarks.own_events"'},
    "import rtgaze\nfrom dask_jobqueue": {"tests/offline/test_study.py": '"--scheduler", address'},
}
NEEDS_A_GPU = ("python -m pip uninstall -y onnxruntime", 'python -m pip install "onnxruntime-gpu[cuda,cudnn]"')
CHECKPOINT = DATA / "checkpoints" / "mpiigaze_resnet_preact.pth"
CONVERT = "python -m tools.export.reference_network mpiigaze checkpoint.pth"
CLI = typer.main.get_command(app)


def to_run(page):
    commands = [command for command in manual.commands(page) if command not in (*ELSEWHERE, *NEEDS_A_GPU)]
    scripts = [script for script in manual.scripts(page) if not script.startswith(tuple(ELSEWHERE))]
    return commands, scripts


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
        commands = [CONVERT] * (CONVERT not in commands) + commands
    manual_lab.run_page(folder, page, commands, scripts)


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


def test_what_is_not_run_here_is_still_in_the_manual_and_run_elsewhere():
    written = [text for page in PAGES for text in manual.commands(page) + manual.scripts(page)]
    assert set(NEEDS_A_GPU) <= set(written)
    for start, runners in ELSEWHERE.items():
        assert any(text.startswith(start) for text in written), start
        for file, words in runners.items():
            assert words in (ROOT / file).read_text(encoding="utf-8"), f"{file} no longer runs {start}"


@pytest.mark.parametrize("page", PAGES)
def test_no_command_hides_in_a_block_that_is_not_run(page):
    for language, text in manual.blocks(page):
        if language == "python":
            ast.parse(text)
        elif language != "sh":
            assert language in ("", "csv", "json", "text")
            assert not re.search(r"^(\$|rtgaze|python|pip|import) ", text, re.MULTILINE)


@pytest.mark.parametrize("page", PAGES)
def test_commands_mean_the_same_in_every_shell(page):
    """cmd.exe and zsh pass a # comment on, PowerShell 5 has no &&, and the shells quote and expand differently."""
    for command in manual.commands(page):
        assert re.fullmatch(r'(python|rtgaze)( ([\w./=:,+-]+|"[^"$%`!\\]*"))*', command), command


@pytest.mark.parametrize("page", PAGES)
def test_commands_and_options_in_the_text_exist(page):
    options = {name for c in (CLI, *CLI.commands.values()) for p in c.params for name in p.opts + p.secondary_opts}
    for text in manual.spans(page) + manual.commands(page):
        if match := re.fullmatch(rf"rtgaze (\w.*)|((?:{'|'.join(CLI.commands)}) --.*)", text):
            name, *words = shlex.split(match[1] or match[2])
            command = CLI.commands[name]
            command.make_parser(typer.Context(command)).parse_args([*words, "VALUE"])  # which may be left unsaid
        elif text.startswith("--") and page not in (
            "benchmarks.md",
            "architecture.md",
        ):  # those describe other programs
            assert text.split()[0] in {*options, "--help"}
        elif (match := re.match(r"python -m ((?:benchmarks|tools)\.[\w.]+)", text)) and "NAME" not in text:
            assert "__main__" in (ROOT / f"{match[1].replace('.', '/')}.py").read_text(encoding="utf-8")
        elif text.startswith("pytest "):
            assert all((ROOT / word.split("::")[0]).exists() for word in text.split() if word.startswith("tests"))


def test_each_benchmark_that_heads_a_result_exists():
    names = re.findall(
        r"(?:^|^\| )`(\w+)(?: [\w .-]*)?`(?:[:,]| and `| records)", manual.prose(PAGES["benchmarks.md"]), re.M
    )
    assert names
    assert [name for name in set(names) - {"network"} if not (ROOT / "benchmarks" / f"{name}.py").exists()] == []


@pytest.mark.parametrize("path", [*PAGES.values(), ROOT / "models_onnx" / "MODEL_CARD.md"], ids=lambda path: path.name)
def test_links_resolve(path):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", manual.prose(path)):
        file, _, anchor = link.partition("#")
        target = path.parent / file if file else path
        assert target.exists(), link
        assert not anchor or anchor in manual.anchors(target), link


def test_the_readme_lists_every_page_and_every_model_has_a_licence():
    readme = manual.prose(PAGES["README.md"])
    assert [page for page in PAGES if f"(docs/{page})" not in readme] == ["README.md"]
    licences = manual.prose(PAGES["models.md"]).split("## ")[1]
    assert [path.stem for path in ROOT.glob("models_onnx/*.onnx") if f"`{path.stem}`" not in licences] == []


def test_a_recording_without_the_files_that_hold_a_face_is_still_analysed_and_exported(recording, tmp_path):
    folder = shutil.copytree(recording, tmp_path / "p01")
    first_table = manual.prose(PAGES["privacy.md"]).split("## ")[1]
    for pattern in re.findall(r"`([\w/*]+\.[\w*]+)`", first_table):
        for path in folder.glob(pattern.replace("MODEL", "*")):
            path.unlink()
    assert {path.suffix for path in folder.rglob("*.*")} <= {".csv", ".json", ".jsonl", ".sha256"}
    assert analyze([folder]).tables["recordings"]["accuracy_deg"].notna().all()
    assert clips.run("export", folder, tmp_path / "out", "--format", "csv").returncode == 0
