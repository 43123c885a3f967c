"""The manual's pages, taken apart, and who runs which of their commands and examples."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in (ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md")))}
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
DATA = ("csv", "json", "text")
# test_manual.py runs every snippet, except these. Each file here already has the slow things that they need, and gets
# them from the manual by `taken_by`. A snippet is named by how it begins.
RUN_BY = {
    ".ci/run": ("python -m pip install -q", "python -m tools.score.peer_env", "python -m pytest"),
    "tests/cli/test_demo.py": ("rtgaze demo\n",),
    "tests/cli/test_doctor.py": ("rtgaze doctor --flash",),
    "tests/examples/test_psychtoolbox.py": ("address = fileread",),
    "tests/offline/test_study.py": ("rtgaze process study --scheduler",),
    "tests/online/test_four_pictures.py": (
        *("rtgaze online init mystudy", "rtgaze online serve", "rtgaze import mystudy", "rtgaze analyze mydata"),
    ),
    "tests/online/test_session.py": ("const choice", "await new Promise", "const session", "<!doctype html>"),
    "tests/online/test_study.py": ("rtgaze online init mybattery",),
    "tests/report/test_study.py": ("rtgaze demo --study", "bins <- read.csv", "trials <- aggregate", "Rscript"),
    "tests/test_manual_reference.py": ("python -m tools.manual.reference", "python -m mkdocs"),
    "tests/test_wheel.py": ("python -m pip install .",),
    "tests/tools/events/test_train.py": ("python -m benchmarks.own_events",),
}


class Snippet(NamedTuple):
    """One line of a shell block, or a whole block in another language. It ends with a line break."""

    language: str
    text: str


def blocks(page: str) -> list[tuple[str, str]]:
    """The language and the text of each fenced block."""
    return FENCE.findall(PAGES[page].read_text(encoding="utf-8"))


def snippets(page: str) -> list[Snippet]:
    """All that a reader can run."""
    return [
        Snippet(language, part)
        for language, text in blocks(page)
        if language not in DATA
        for part in (text.splitlines(keepends=True) if language == "sh" else [text])
    ]


def commands(page: str) -> list[str]:
    return [text.strip() for language, text in snippets(page) if language == "sh"]


def taken_by(file: str | Path) -> list[str]:
    """The snippets that `RUN_BY` gives to a file, in the order in which it names them."""
    written, taken = dict.fromkeys(text for page in PAGES for _, text in snippets(page)), []
    for start in RUN_BY[(ROOT / file).relative_to(ROOT).as_posix()]:
        found = [text.strip() for text in written if text.startswith(start)]
        assert found, f"nothing in the manual begins with {start!r}"
        taken += found
    return taken


def table(header: str) -> str:
    """The manual's one example of a CSV file that begins so."""
    (text,) = (text for page in PAGES for kind, text in blocks(page) if kind == "csv" and text.startswith(header))
    return text


def prose(path: Path) -> str:
    return FENCE.sub("", path.read_text(encoding="utf-8"))


def spans(page: str) -> list[str]:
    """What stands between backticks."""
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(PAGES[page]))]


def anchors(path: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
