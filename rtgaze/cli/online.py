"""`rtgaze online`: the commands for studies that run in a browser."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from rtgaze.cli.help import GroupedCommand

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
    print(f"The study is in {folder}. Write your consent.html there, and try it with `rtgaze online serve`.")
