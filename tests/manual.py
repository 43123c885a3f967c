"""The manual's pages, taken apart."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


def blocks(page: str) -> list[tuple[str, str]]:
    """The language and the text of each fenced block."""
    return FENCE.findall(PAGES[page].read_text(encoding="utf-8"))


def commands(page: str) -> list[str]:
    """The lines of its shell blocks."""
    lines = (line for language, text in blocks(page) if language == "sh" for line in text.splitlines())
    return [line.strip() for line in lines if line.strip()]


def scripts(page: str) -> list[str]:
    return [text for language, text in blocks(page) if language == "python"]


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
