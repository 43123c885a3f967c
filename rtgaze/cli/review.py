"""`rtgaze review`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rtgaze.cli.console import wait_until_stopped
from rtgaze.cli.options import PICTURES_HELP, Browser, Port


def review(
    path: Annotated[Path, Argument(help="A recording, or a folder that holds some.")],
    settings: Annotated[
        Path | None, Option(metavar="FILE", help="The analysis's options. The default is PATH/settings.json.")
    ] = None,
    areas: Annotated[
        Path | None, Option(metavar="TABLE", help="Your areas of interest. The default is PATH/areas.csv.")
    ] = None,
    pictures: Annotated[Path | None, Option(metavar="FOLDER", help=PICTURES_HELP)] = None,
    browser: Browser = True,
    port: Port = 0,
) -> None:
    """Look through a recording or a study in a browser, exclude trials, and draw areas."""
    from rtgaze.web.review import serve_review

    with serve_review(path, settings, areas, pictures, port, browser) as address:
        wait_until_stopped(f"The review is at {address}")
