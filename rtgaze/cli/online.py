"""`rtgaze online`: the commands for studies that run in a browser."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from rtgaze.cli.console import wait_until_stopped
from rtgaze.cli.help import GroupedCommand, option

online = Typer(no_args_is_help=True, rich_markup_mode=None, help="Write and serve a study that runs in a browser.")


@online.command(cls=GroupedCommand)
def init(
    folder: Annotated[Path, Argument(help="A new folder for the study.")],
    battery: Annotated[
        bool, Option("--battery", help="Write the five-task battery, and not the four-picture study.")
    ] = False,
    short: Annotated[bool, Option("--short", help="Give the battery one trial of each task.")] = False,
    images: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Pictures for the battery's free viewing. The default is six drawings."),
    ] = None,
) -> None:
    """Write an example study that records the webcam in a browser."""
    from rtgaze.online.study import write_study

    write_study(folder, battery, short, images)
    print(f'The study is in {folder}. Write your consent.html there, and try it with: rtgaze online serve "{folder}"')


@online.command(cls=GroupedCommand)
def serve(
    folder: Annotated[Path, Argument(help="The study's folder, which holds its index.html.")],
    uploads: Annotated[
        Path | None, option("Uploads", "FOLDER", "Where to store them. The default is FOLDER-uploads, beside FOLDER.")
    ] = None,
    max_upload_mb: Annotated[
        int, option("Uploads", "MB", "The most that one visit to the page may upload.", min=1)
    ] = 4000,
    host: Annotated[
        str, option("The address", "ADDRESS", "The address to listen on. By default only this machine can connect.")
    ] = "127.0.0.1",
    port: Annotated[int, option("The address", "N", "The port, or 0 for any free one.", min=0, max=65535)] = 8000,
) -> None:
    """Serve a study, and store what its participants upload."""
    from rtgaze.web.uploads import serve_study, uploads_folder

    with serve_study(folder, uploads, host, port, max_upload_mb, partial(print, flush=True)) as address:
        place = uploads or uploads_folder(folder)
        wait_until_stopped(f"The study is at {address}\nUploads go to {place}. Stop the server with Ctrl-C.")
