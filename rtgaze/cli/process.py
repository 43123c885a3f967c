"""`rtgaze process`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rtgaze.cli.options import BLINKS_HELP, DEVICE_HELP, EVENTS_HELP, MAPPING_HELP, MODEL_HELP, Workers
from rtgaze.core.errors import RtgazeError
from rtgaze.core.settings import BlinkSignal, Detector, Device, Mapping


def process(
    paths: Annotated[list[Path], Argument(help="Recordings, or folders that hold them.")],
    model: Annotated[list[str] | None, Option(help=f"{MODEL_HELP} May be repeated.")] = None,
    replay: Annotated[
        bool, Option("--replay", help="Reproduce the live run, with its drops and calibrations.")
    ] = False,
    use: Annotated[
        list[int] | None, Option(metavar="BLOCK", help="Pool only this calibration. May be repeated.")
    ] = None,
    blinks: Annotated[BlinkSignal | None, Option(help=f"{BLINKS_HELP} By default as recorded.")] = None,
    mapping: Annotated[Mapping | None, Option(help=f"{MAPPING_HELP} By default as recorded.")] = None,
    events: Annotated[Detector, Option(help=EVENTS_HELP)] = "network",
    device: Annotated[Device, Option(help=DEVICE_HELP)] = "auto",
    workers: Workers = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler to do the work.")] = None,
    force: Annotated[bool, Option("--force", help="Also redo what is up to date.")] = False,
) -> None:
    """Run the networks and the calibration again on the stored frames."""
    from rtgaze.cli.study import process_all
    from rtgaze.offline.process import Request
    from rtgaze.recording.folder import find_recordings

    if replay and (use or blinks or mapping or model):
        raise RtgazeError("--replay repeats the live run as it was. Leave out --model, --use, --blinks and --mapping.")
    # Workers may start in another folder.
    models = [str(Path(name).absolute()) if name.casefold().endswith(".onnx") else name for name in model or ()]
    request = Request(tuple(models), replay, tuple(use or ()), blinks, mapping, events, device, force)
    process_all(find_recordings(paths), request, workers, scheduler)
