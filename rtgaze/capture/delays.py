"""The measured delay of each camera in each mode, remembered between runs."""

import os
from pathlib import Path

from platformdirs import user_config_path
from pydantic import BaseModel, TypeAdapter, ValidationError

from rtgaze.capture.source import Delay, Source
from rtgaze.core.errors import RtgazeError
from rtgaze.core.files import refuse_newer, replacing


class Mode(BaseModel, frozen=True):
    """All that a delay is known to depend on. The name is part of it, as another camera can take over an address."""

    identity: str
    name: str
    width_px: int
    height_px: int
    fps: float
    codec: str
    exposure_ms: float | None
    timestamps: str

    def __str__(self) -> str:
        exposure = "automatic" if self.exposure_ms is None else f"{self.exposure_ms:g} ms"
        return (
            f"{self.name} at {self.identity}, {self.width_px}x{self.height_px}, {self.fps:g} Hz, {self.codec}, "
            f"{exposure} exposure, timestamps by {self.timestamps}"
        )


class Entry(BaseModel, frozen=True):
    mode: Mode
    delay: Delay

    def __str__(self) -> str:
        return f"{self.mode}: {self.delay}"


ENTRIES = TypeAdapter(list[Entry])


def delays_path() -> Path:
    return Path(os.environ.get("RTGAZE_DELAYS") or user_config_path("rtgaze", appauthor=False) / "delays.json")


def stored_delays() -> list[Entry]:
    """A damaged file is an error, and not an empty store: times would shift unnoticed in the middle of a study."""
    try:
        refuse_newer(data := delays_path().read_bytes(), delays_path())
        return ENTRIES.validate_json(data)
    except FileNotFoundError:
        return []
    except OSError as error:
        raise RtgazeError(f"{delays_path()} cannot be read ({error.strerror}). Check its permissions.") from error
    except ValidationError as error:
        raise RtgazeError(
            f"The measured delays in {delays_path()} are damaged. Delete that file, and run `rtgaze doctor --flash`."
        ) from error


def recall_delay(source: Source) -> Delay | None:
    if source.info.kind != "camera":
        return None
    return next((entry.delay for entry in stored_delays() if entry.mode == _mode(source)), None)


def remember_delay(source: Source, delay: Delay) -> None:
    others = [entry for entry in stored_delays() if entry.mode != _mode(source)]
    _write([*others, Entry(mode=_mode(source), delay=delay)])


def forget_delay(number: int) -> Entry:
    """By its place in `stored_delays`, from 1."""
    entries = stored_delays()
    if not 1 <= number <= len(entries):
        raise RtgazeError(f"There is no stored delay {number}. List them with `rtgaze doctor`.")
    forgotten = entries.pop(number - 1)
    _write(entries)
    return forgotten


def describe_delay(delay: Delay | None) -> str:
    if delay is None:
        return "The camera's delay is not measured for this mode, so times are late by it. See `rtgaze doctor --flash`."
    return f"The camera's delay of {delay} is subtracted from its times."


def _mode(source: Source) -> Mode:
    return Mode(identity=source.identity, **source.info.model_dump())


def _write(entries: list[Entry]) -> None:
    delays_path().parent.mkdir(parents=True, exist_ok=True)
    with replacing(delays_path()) as scratch:
        scratch.write_bytes(ENTRIES.dump_json(entries, indent=2) + b"\n")
