"""The `rtgaze` command. Each command imports what it needs when it runs, so that `--help` is instant."""

import io
import sys
from typing import Annotated, NoReturn

import typer

import rtgaze
from rtgaze.cli.analyze import analyze
from rtgaze.cli.console import handling_stop_signals, import_quietly, with_flags
from rtgaze.cli.demo import demo
from rtgaze.cli.doctor import doctor
from rtgaze.cli.help import GroupedCommand
from rtgaze.cli.live import battery, record, stream, texts
from rtgaze.cli.monitor import monitor
from rtgaze.cli.online import online
from rtgaze.cli.recordings import export, import_, process
from rtgaze.cli.review import review
from rtgaze.core.errors import RtgazeError, explained

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (demo, stream, record, monitor, battery, import_, process, review, analyze, export, doctor, texts):
    # Given in full, or the list of commands cuts it off.
    summary = (command.__doc__ or "").partition("\n")[0]
    app.command(command.__name__.rstrip("_"), cls=GroupedCommand, short_help=summary)(command)
app.add_typer(online, name="online")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(rtgaze.__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """A real-time webcam eye tracker that publishes over Lab Streaming Layer."""
    if sys.platform == "darwin":
        # These wheels each bring their own FFmpeg or SDL, and macOS prints a harmless warning for every class in both.
        import_quietly("cv2", "av", "rtgaze.display.paint")


def main() -> None:
    """Run the command on the command line, and turn a foreseen error into one line and an exit code."""
    stops: list[int] = []

    def stop(number: int) -> NoReturn:
        stops.append(number)
        raise KeyboardInterrupt  # which removes the drafts on its way

    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows cannot hold every name
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with handling_stop_signals(stop):
            app(prog_name="rtgaze")
    except BaseException as error:
        if stops:  # a library that was being imported may have made another error of it
            print("rtgaze: Stopped before the end. Run the command again to finish.", file=sys.stderr)
            sys.exit(128 + stops[0])
        if isinstance(error, RtgazeError):
            sys.exit(f"rtgaze: {with_flags(str(error))}")
        if isinstance(error, OSError | MemoryError):
            sys.exit(f"rtgaze: {explained(error)}")
        raise
