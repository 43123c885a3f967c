"""How well a browser's log and video agree: `python -m benchmarks.online_clock chromium 10`.

The arguments are the browser, `chromium` or `firefox`, and the minutes. A clock stands in front of the camera while
a busy page records, and the imported recording's frame times are compared with it, by way of the page's markers.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from tools.simulate.time_code import record_clock

EDGE_S = 10


def main(browser: str = "chromium", minutes: str = "10") -> None:
    with TemporaryDirectory() as folder:
        frames = record_clock(Path(folder), browser, round(60 * float(minutes)))
    times_s, end_s = frames["time"], frames["time"].max()
    parts = {"first 10 s": times_s < EDGE_S, "last 10 s": times_s > end_s - EDGE_S, "all": times_s >= 0}
    table = pd.DataFrame({name: frames["error_ms"][rows].describe([0.01, 0.5, 0.99]) for name, rows in parts.items()})
    print(f"{browser}, frame's time less true time, in ms:\n{table.round(1)}")
    print(f"Off by over one frame: {(frames['error_ms'].abs() > 1000 / 30).sum()} of {frames['error_ms'].count()}.")
    print(f"Dropped: {1 - len(frames) / (30 * end_s):.1%}. Not measurable: {frames['error_ms'].isna().mean():.1%}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
