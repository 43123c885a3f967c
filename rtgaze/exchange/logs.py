"""An experiment's own tables of markers and of battery trials, as a recording's markers."""

from rtgaze.core.errors import RtgazeError
from rtgaze.core.markers import format_marker
from rtgaze.core.tables import Row, Table, read_table, table_name
from rtgaze.core.targets import OVERLAP_S

Marker = tuple[float, str]
# What each task's rows need beside `start`.
NEEDED = {
    "fixation": ("stop", "trial", "item", "x", "y"),
    "zones": ("stop", "trial", "x", "y"),
    "viewing": ("stop", "trial", "width", "height"),
    "pursuit": ("stop", "trial", "item"),
    "blinks": ("stop", "trial"),
    "beep": (),
}
NUMBERS = ("stop", "trial", "item", "x", "y", "width", "height", "click")


def read_markers(table: Table) -> list[Marker]:
    """From `time,text`."""
    return [(row.numbers["time"], row.cells["text"]) for row in read_table(table, ("time",), ("text",))]


def read_trials(table: Table) -> list[Marker]:
    """From `task,start` and each task's own columns: the markers that `rtgaze battery` would have sent."""
    rows = sorted(read_table(table, ("start",), ("task",), NUMBERS), key=lambda row: row.numbers["start"])
    if not rows:
        raise RtgazeError(f"{table_name(table)} has a header but no trials. Add one row for each stimulus.")
    markers: list[Marker] = []
    beeps, free_s = [], -float("inf")
    for row in rows:
        task, numbers = row.cells["task"].casefold(), row.numbers
        if problem := _problem(task, row, free_s):
            raise RtgazeError(f"{row.place}: {problem}")
        if task == "beep":
            beeps.append((numbers["start"], "battery beep"))
            continue
        if markers and free_s < numbers.get("click", numbers["start"]):
            markers.append((free_s, "battery rest"))
        if "click" in numbers:
            markers.append((numbers["click"], "battery delay"))
        values: dict[str, object] = {name: f"{numbers[name]:.15g}" for name in NEEDED[task][1:]}
        values |= {"image": row.cells["image"]} if task == "viewing" else {}
        markers.append((numbers["start"], format_marker(f"battery {task}", **values)))
        free_s = numbers["stop"]
    return [
        (min(markers + beeps)[0], "battery start"),
        *markers,
        *beeps,
        (max([free_s, *(t for t, _ in beeps)]), "battery end"),
    ]


def _problem(task: str, row: Row, free_s: float) -> str | None:
    if task not in NEEDED:
        return f"the task {task[:40]!r} is not known. Use one of {', '.join(NEEDED)}."
    missing = [name for name in NEEDED[task] if name not in row.numbers]
    if missing := missing + ["image"] * (task == "viewing" and not row.cells.get("image")):
        return f"a row of {task} needs {', '.join(missing)}."
    if task == "beep":
        return None
    start_s = row.numbers["start"]
    if row.numbers["trial"] < 1:  # it would be taken for practice, and left out without a word
        return "its trial is under 1. Number the trials from 1, and leave out any practice."
    if not (first_s := row.numbers.get("click", start_s)) <= start_s < row.numbers["stop"]:
        return "give its click, its start and its stop in that order."
    if first_s < free_s - OVERLAP_S:
        return "it starts before the one before has stopped. List one stimulus at a time."
    return "trial and item are whole numbers." if any(row.numbers.get(n, 0) % 1 for n in ("trial", "item")) else None
