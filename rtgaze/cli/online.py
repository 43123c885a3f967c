"""`rtgaze online`: the commands for studies that run in a browser."""

from typer import Typer

online = Typer(no_args_is_help=True, rich_markup_mode=None, help="Write and serve a study that runs in a browser.")
