"""`rtgaze review`."""

import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rtgaze.cli.console import handling_stop_signals


def review(
    path: Annotated[Path, Argument(help="A recording, or a folder that holds some.")],
    settings: Annotated[
        Path | None, Option(metavar="JSON", help="The analysis's options; by default PATH/settings.json.")
    ] = None,
    areas: Annotated[Path | None, Option(metavar="CSV", help="Areas of interest; by default PATH/areas.csv.")] = None,
    pictures: Annotated[
        Path | None, Option(metavar="FOLDER", help="Where the areas' pictures are, if not beside the table.")
    ] = None,
    browser: Annotated[bool, Option(help="Open the page in a browser.")] = True,
    port: Annotated[int, Option(min=0, max=65535, help="The port; by default any free one.")] = 0,
) -> None:
    """Look through a recording or a study in a browser, exclude trials, and draw areas."""
    from rtgaze.web.review import serve_review

    signalled: list[int] = []
    with (
        serve_review(path, settings, areas, pictures, port, browser) as address,
        handling_stop_signals(signalled.append),
    ):
        print(f"The review is at {address}", flush=True)
        while not signalled:
            time.sleep(0.1)
