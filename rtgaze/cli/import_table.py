"""A table of videos to import, with a row for each. An empty cell takes the command's option."""

import re
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from rtgaze.core.errors import RtgazeError
from rtgaze.core.screen import screen_from
from rtgaze.core.tables import Row, read_table
from rtgaze.exchange.importing import Import
from rtgaze.recording.layout import Labels

FILES = ("targets", "markers", "trials", "images")
COLUMNS = (
    "video",
    "participant",
    "session",
    "task",
    *FILES,
    "screen",
    "screen_cm",
    "distance_cm",
    "offset_s",
    "mirrored",
)
RESERVED = re.compile(r"con|prn|aux|nul|(com|lpt)[\d¹²³]", re.IGNORECASE)  # no folder on Windows can have these names
ANSWERS = dict.fromkeys(("yes", "y", "true", "1"), True) | dict.fromkeys(("no", "n", "false", "0"), False)


def read_imports(table: Path, usual: Import, screen: tuple[str | None, str | None, float | None]) -> list[Import]:
    """`screen` holds the three screen options."""
    rows = read_table(table, (), ("video", "participant"), ("distance_cm", "offset_s"))
    if not rows:
        raise RtgazeError(f"{table} has a header but no videos. Add one row for each.")
    for name in set(rows[0].cells) - set(COLUMNS):
        if meant := get_close_matches(name, COLUMNS, 1, 0.75):  # or it would silently be ignored
            raise RtgazeError(
                f"{table} has a column '{name}', which would not be used. Name it {meant[0]}, or remove it."
            )
    jobs: dict[str, Import] = {}
    for row in rows:
        try:
            job = _job(row, table.parent, usual, screen)
            if jobs.setdefault(job.out.name.casefold(), job) is not job:
                raise RtgazeError(f"an earlier row also goes to {job.out}. Give each a session or a task.")
        except RtgazeError as error:
            raise RtgazeError(f"{table}, line {row.line}: {error}") from error
    return list(jobs.values())


def _job(row: Row, base: Path, usual: Import, screen: tuple[str | None, str | None, float | None]) -> Import:
    cells = {name: text for name, text in row.cells.items() if text}
    if "video" not in cells or "participant" not in cells:
        raise RtgazeError("give a video and a participant.")
    labels = Labels(**usual.labels.model_dump() | {name: cells[name] for name in Labels.model_fields if name in cells})
    name = "_".join(re.sub(r"[^\w-]+", "-", label) for label in labels.model_dump().values() if label)
    name += "-" * bool(RESERVED.fullmatch(name))
    if (mirrored := ANSWERS.get(cells["mirrored"].casefold()) if "mirrored" in cells else usual.mirrored) is None:
        raise RtgazeError(f"mirrored is {cells['mirrored'][:40]!r}. Give yes or no.")
    paths = {column: base / cells[column].replace("\\", "/") for column in ("video", *FILES) if column in cells}
    own = cells.get("screen", screen[0]), cells.get("screen_cm", screen[1]), row.numbers.get("distance_cm", screen[2])
    offset_s = row.numbers.get("offset_s", usual.offset_s)
    job = replace(
        usual, out=usual.out / name, labels=labels, screen=screen_from(*own), offset_s=offset_s, mirrored=mirrored
    )
    return replace(job, **paths)  # type: ignore[arg-type]
