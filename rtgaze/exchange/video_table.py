"""Read a user's table of videos, in which each row is a recording or one of its clips."""

from collections import defaultdict
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any
from unicodedata import normalize

from rtgaze.analysis.choices import marked_numbers, plain_cells
from rtgaze.calibration.calibration import Calibration
from rtgaze.core.errors import RtgazeError
from rtgaze.core.screen import Screen, screen_from
from rtgaze.core.tables import Row, Table, is_path, read_table, table_name
from rtgaze.exchange.clips import Import
from rtgaze.exchange.platforms import trial_marker
from rtgaze.exchange.writing import (
    folder_name,
)
from rtgaze.recording.layout import Labels

LOG_COLUMNS = ("targets", "markers", "trials")
PATH_COLUMNS = ("video", *LOG_COLUMNS, "images", "calibration")
NUMBER_COLUMNS = ("distance_cm", "offset_s", "start_s")
COLUMNS = (*PATH_COLUMNS, *NUMBER_COLUMNS, *Labels.model_fields, "screen", "screen_cm", "mirrored", "trial")
USUAL_VARIABLES = ("target", "image")  # of a trial, which are no misspelt columns
SHARED_BY_CLIPS = ("labels", "screen", "mirrored", "images", "calibration")
ANSWERS = dict.fromkeys(("yes", "y", "true", "1"), True) | dict.fromkeys(("no", "n", "false", "0"), False)
ScreenArguments = tuple[str | None, str | None, float | None]  # screen, screen_cm and distance_cm


def read_imports(table: Table, default: Import, sizes: ScreenArguments) -> list[Import]:
    """Read a table of videos.

    Args:
        table: A row for each video, with some of the `COLUMNS`. Rows with the same labels are clips of one recording,
            in order. The other columns of a row that names a `trial` are that trial's variables.
        default: What an empty cell stands for. Its `out` is the study's folder, and its targets are a first clip's.
        sizes: The same for the three columns about the screen.

    Returns:
        An import for each recording, into a folder that is named after its labels.

    Raises:
        RtgazeError: If a row or a column's name is wrong, or the clips of one recording do not fit together.
    """
    rows = read_table(table, (), ("video", "participant"), NUMBER_COLUMNS)
    if not rows:
        raise RtgazeError(f"{table_name(table)} has a header but no videos. Add one row for each.")
    for name in set(rows[0].cells) - {*COLUMNS, *(USUAL_VARIABLES if "trial" in rows[0].cells else ())}:
        if meant := get_close_matches(name, COLUMNS, 1, 0.75):  # or it would silently be ignored
            raise RtgazeError(
                f"{table_name(table)} has a column '{name}', which would not be used. Name it {meant[0]}, or remove it."
            )
    variables = [name for name in rows[0].cells if name and name not in COLUMNS and "trial" in rows[0].cells]
    if numeric := marked_numbers(rows, variables):
        rows = read_table(table, (), ("video", "participant"), (*NUMBER_COLUMNS, *numeric))
    clips: dict[str, list[Import]] = defaultdict(list)
    for row in rows:
        try:
            earlier = clips[folder_name(_row_labels(row, default.labels)).casefold()]
            clip = _row_import(row, Path(table).parent if is_path(table) else Path(), default, sizes, earlier)
            earlier.append(_fitted(clip, earlier))
        except RtgazeError as error:
            raise RtgazeError(f"{row.place}: {error}") from error
    jobs = [replace(first, later=tuple(later)) for first, *later in clips.values()]
    if default.calibration and len({j.labels.participant for j in jobs if j.calibration is default.calibration}) > 1:
        raise RtgazeError("A calibration holds for one person. Give each their own in a column named calibration.")
    return jobs


def _row_labels(row: Row, default: Labels) -> Labels:
    if not (row.cells["video"] and row.cells["participant"]):
        raise RtgazeError("give a video and a participant.")
    return Labels(**{name: normalize("NFC", row.cells.get(name, "")) or label for name, label in default})


def _row_import(row: Row, base: Path, default: Import, sizes: ScreenArguments, earlier: list[Import]) -> Import:
    """In a later clip's row, an empty cell about the whole recording stands for the first clip's."""
    cells, labels = {name: text for name, text in row.cells.items() if text}, _row_labels(row, default.labels)
    if earlier:
        default = replace(default, targets=None, **{name: getattr(earlier[0], name) for name in SHARED_BY_CLIPS})
    if (mirrored := ANSWERS.get(cells["mirrored"].casefold()) if "mirrored" in cells else default.mirrored) is None:
        raise RtgazeError(f"mirrored is {cells['mirrored'][:40]!r}. Give yes or no.")
    paths: dict[str, Any] = {name: base / cells[name].replace("\\", "/") for name in PATH_COLUMNS if name in cells}
    job = replace(default, out=default.out / folder_name(labels), labels=labels, mirrored=mirrored, **paths)
    own = cells.get("screen"), cells.get("screen_cm"), row.numbers.get("distance_cm")
    if not earlier or any(own):
        job = replace(
            job,
            screen=screen_of(
                (own[0] or sizes[0], own[1] or sizes[1], row.numbers.get("distance_cm", sizes[2])), job.calibration
            ),
        )
    variables = {name: text for name, text in plain_cells(row).items() if name not in COLUMNS}
    return replace(
        job,
        offset_s=row.numbers.get("offset_s", default.offset_s),
        trial=trial_marker(cells["trial"], variables) if "trial" in cells else "",
        start_s=row.numbers.get("start_s"),
    )


def _fitted(clip: Import, earlier: list[Import]) -> Import:
    """The clip, without the tables that an earlier clip on the same clock has brought already."""
    if not earlier:
        return clip
    if clip.labels != earlier[0].labels or any(clip.video == other.video for other in earlier):
        raise RtgazeError(f"an earlier row also goes to {clip.out}. Give each a session or a task.")
    if odd := [name for name in SHARED_BY_CLIPS if getattr(clip, name) != getattr(earlier[0], name)]:
        raise RtgazeError(f"the clips of one recording share their {odd[0]}. Give another sitting its own session.")
    if (clip.start_s is None) != (earlier[0].start_s is None):
        raise RtgazeError("give start_s for all of a participant's clips, or for none.")
    if clip.start_s is None:
        return clip
    if clip.start_s <= (earlier[-1].start_s or 0):
        raise RtgazeError("its start_s is not after that of the clip before. List the clips in order of time.")
    known = {_identity(getattr(other, name)) for other in earlier for name in LOG_COLUMNS}
    repeated: dict[str, Any] = {name: None for name in LOG_COLUMNS if _identity(getattr(clip, name)) in known}
    return replace(clip, **repeated)


def _identity(table: Any) -> object:
    return Path(table) if is_path(table) else id(table)


def screen_of(sizes: ScreenArguments, calibration: Path | None) -> Screen | None:
    """Return the screen of these sizes. A calibration's file supplies those that are not given, but no distance."""
    return screen_from(*sizes, known=Calibration.load(calibration).screen if calibration else None)
