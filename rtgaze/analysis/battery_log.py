"""What the battery showed, from its markers: `battery TASK trial=1 item=7 x=960 y=540`."""

import pandas as pd

from rtgaze.core.markers import parse_marker
from rtgaze.core.tables import MAX_NUMBER

NUMBERS = ("trial", "item", "x", "y", "width", "height")


def read_battery_log(markers: pd.DataFrame) -> pd.DataFrame:
    """`task, start, stop, image, seed` and the `NUMBERS`, for each battery marker of a `time, text` table.

    A stimulus stays until the next marker that is not a beep, so the last one of a battery that was cut
    short has no `stop`, and nor has one that a camera's gap interrupted. `before` is the start of the scene before.
    Trial 0 is practice.
    """
    rows = []
    for time_s, text in markers[["time", "text"]].itertuples(index=False):
        words, values = parse_marker(text)
        if len(words) == 2 and words[0] == "battery":
            rows.append({**values, "task": words[1], "start": time_s})
    log = pd.DataFrame(rows, columns=["task", "start", "image", "seed", *NUMBERS]).astype({"start": float})
    starts = log.loc[log["task"] != "beep", "start"]
    numbers = {name: pd.to_numeric(log[name], errors="coerce").astype(float) for name in NUMBERS}
    numbers = {name: values.where(values.abs() <= MAX_NUMBER) for name, values in numbers.items()}
    stops = starts.mask(log["task"] == "interrupted").shift(-1)
    return log.assign(before=starts.shift(), stop=stops, **numbers)


def presentations(log: pd.DataFrame, task: str, *columns: str) -> pd.DataFrame:
    """`trial, start, stop` and the `columns` of a task's stimuli that ran to their end, without practice."""
    rows = log[(log["task"] == task) & (log["trial"] > 0) & (log["stop"] > log["start"])]
    rows = rows.dropna(subset=list(columns)).astype(
        {name: int for name in ("trial", "item") if name in ("trial", *columns)}
    )
    return rows[["trial", *columns, "start", "stop"]].reset_index(drop=True)
