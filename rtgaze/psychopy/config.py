"""The device's `runtime_settings`, and the tracker and recording that they ask for."""

import io
import sys
from contextlib import ExitStack
from datetime import datetime
from itertools import chain, count
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from rtgaze.client.child import start
from rtgaze.client.client import Client, connect
from rtgaze.core.errors import RtgazeError
from rtgaze.core.screen import Screen
from rtgaze.procedures.menu import Style


class Config(BaseModel, frozen=True, extra="forbid", coerce_numbers_to_str=True, str_strip_whitespace=True):
    camera: str = "0"
    tracker: str | None = None  # the name of a running one, to use in place of a camera
    network: bool = False
    options: dict[str, Any] = {}  # of `rtgaze stream`
    setup: Style = "full"
    monitor: bool = False
    texts: Path | None = None
    record: bool = True
    folder: Path | None = None
    video: bool = False
    participant: str | None = None
    session: str | None = None
    task: str | None = None


def read_config(settings: dict[str, Any]) -> Config:
    """A blank counts as not given, as Builder's fields are never absent."""
    try:
        config = Config(**{name: value for name, value in settings.items() if value not in (None, "")})
    except ValidationError as error:
        first = error.errors()[0]
        known = f"The settings are {', '.join(Config.model_fields)}" * (first["type"] == "extra_forbidden")
        raise RtgazeError(f"The setting {first['loc'][0]} is {first['input']!r}. {known or first['msg']}.") from None
    if config.tracker and (config.network or config.options):
        raise RtgazeError(f"The tracker '{config.tracker}' keeps its own options. Give it --network as you start it.")
    return config


def open_tracker(config: Config, screen: Screen) -> Client:
    """With its recording begun."""
    with ExitStack() as undo:
        if config.tracker:
            client = undo.enter_context(connect(config.tracker))
        else:
            client = undo.enter_context(start(config.camera, screen, **{"network": config.network, **config.options}))
        if config.record and client.status().recording is None:
            folder = _unused(config.folder or Path(f"rtgaze_{datetime.now():%Y-%m-%d_%Hh%M.%S}"))
            client.start_recording(folder, config.video, config.participant, config.session, config.task)
        if recording := client.status().recording:
            if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows cannot hold every name
                sys.stdout.reconfigure(errors="backslashreplace")
            print(f"rtgaze: Recording to {recording}.", flush=True)
        # The tracker's own line about this goes nowhere.
        delay_ms = client.status().delay_ms
        delay = "is not measured for this mode" if delay_ms is None else f"of {delay_ms:.0f} ms is subtracted"
        print(f"rtgaze: The camera's delay {delay}.", flush=True)
        undo.pop_all()
    return client


def _unused(folder: Path) -> Path:
    """As PsychoPy names its own files when a name is taken."""
    names = chain([folder], (folder.with_name(f"{folder.name}_{number}") for number in count(1)))
    return next(name for name in names if not name.exists())
