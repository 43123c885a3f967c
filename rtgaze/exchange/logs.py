"""Read an experiment's own tables of markers and battery trials, and find the offset of their clock."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy

from rtgaze.calibration.checks import MIRRORED
from rtgaze.core.errors import RtgazeError
from rtgaze.core.markers import format_marker
from rtgaze.core.tables import Row, Table, read_table, table_name
from rtgaze.core.targets import OVERLAP_S, Target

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
STEP_S = 0.01
SLACK_S = 2.0  # by which the targets may reach beyond the video
MIN_CORRELATION = 0.6
RIVAL = 0.95  # of the best correlation: a distant offset that fits this well makes the estimate ambiguous
RIVAL_APART_S = 2.0


def read_markers(table: Table) -> list[Marker]:
    """Return the time and text of each row in a table of `time` and `text`. Raises as `read_table` does."""
    return [(row.numbers["time"], row.cells["text"]) for row in read_table(table, ("time",), ("text",))]


def read_trials(table: Table) -> list[Marker]:
    """Read a table of the battery's stimuli, as another program showed them.

    Args:
        table: The columns `task` and `start`, and those that each task needs.

    Returns:
        The markers that `rtgaze battery` would have sent.

    Raises:
        RtgazeError: If there is no row, or one is incomplete or overlaps another.
    """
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


def estimate_offset_s(samples: pd.DataFrame, targets: Sequence[Target]) -> float:
    """Find the shift between a log's clock and its video's at which gaze follows the targets best.

    Args:
        samples: The video's samples, which need no calibration.
        targets: The targets in order of time, on the log's clock.

    Returns:
        What to add to the log's times. It includes the eyes' reaction time, which cannot be told apart from it.

    Raises:
        RtgazeError: If no single shift fits, or gaze goes the opposite way to the targets.
    """
    seen, first_s = samples.dropna(subset="gaze_yaw"), targets[0].start
    if len(seen) < 2:
        raise RtgazeError("No open eyes were seen, so the offset cannot be estimated. Check the video.")
    video_s = np.arange(-SLACK_S, samples["time"].iloc[-1] + SLACK_S, STEP_S)
    if (span_s := targets[-1].stop - first_s) >= video_s[-1] - video_s[0]:
        raise RtgazeError(f"The targets span {span_s:g} s, which is more than the video. Give times in seconds.")
    places = np.full((round(span_s / STEP_S), 2), np.nan)
    for start, stop, x, y, _ in targets:
        places[round((start - first_s) / STEP_S) : round((stop - first_s) / STEP_S)] = x, -y
    across, up = (
        _correlations(np.interp(video_s, seen["time"], seen[name]), place)
        for name, place in zip(("gaze_yaw", "gaze_pitch"), places.T, strict=True)
    )
    fit = (across + up) / 2
    best = int(fit.argmax())
    if (up - across).max() / 2 > max(fit[best], MIN_CORRELATION):
        raise RtgazeError(MIRRORED)
    if (across - up).max() / 2 > max(fit[best], MIN_CORRELATION):
        raise RtgazeError("The eyes went up when the targets went down. Give the targets' y in pixels from the top.")
    rivals = fit[np.abs(np.arange(len(fit)) - best) * STEP_S > RIVAL_APART_S]
    if fit[best] < MIN_CORRELATION or rivals.max(initial=0) > RIVAL * fit[best]:
        raise RtgazeError("No single offset makes gaze follow the targets. Give it with `offset_s=`.")
    return float(video_s[best] - first_s)


def _correlations(gaze: np.ndarray, place: np.ndarray) -> np.ndarray:
    """Pearson's correlation at each shift, over the times when a target was shown."""
    shown = np.isfinite(place)
    place = np.where(shown, place - place[shown].mean(), 0)
    total, squares = (scipy.signal.correlate(values, shown.astype(float), "valid") for values in (gaze, gaze**2))
    spread = np.maximum(squares - total**2 / shown.sum(), 0) * (place @ place)
    return scipy.signal.correlate(gaze, place, "valid") / np.sqrt(spread + 1e-6)
