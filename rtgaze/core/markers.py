"""Build and parse the text of markers.

An experiment's marker is some words and then any `key=value` pairs, as in `trial 3 condition=related`.
A value that holds spaces is in double quotes. The tracker's own markers are JSON objects with an `event`.
"""

import json
import math
import re
from contextlib import suppress
from typing import Any, Literal, NamedTuple, get_args

from rtgaze.core.errors import RtgazeError

TrackerEvent = Literal[
    "screen",
    "scene",
    "target",
    "check",
    "segment",
    "gap",
    "interruption",
    "camera rate",
    "camera clock",
    "sleep",
    "other faces seen",
    "identity",
    "recalibrate",
    "camera moved",
    "frozen picture",
    "marker clock",
    "new participant",
    "tracker restarted",
    "face picked",
    "note",
    "marker stream found",
]
CROSS_S = (0.2, 60.0)  # no eye settles sooner, and a larger number is probably in milliseconds
# A value is in double quotes, or else runs on until the next key.
PAIR = re.compile(r'(?<!\S)([^\s=]+)\s*=(\s*"[^"]*"|\S*(?:\s+(?![^\s=]+\s*=)\S+)*)')


class MarkedSpan(NamedTuple):
    """A gap or an interruption, which two of the tracker's markers enclose. One that never ends stops at infinity."""

    start: float
    stop: float
    cause: str


def parse_marker(text: str) -> tuple[list[str], dict[str, str]]:
    """Split an experiment's marker into its words, and its values by lower-case key."""
    return PAIR.sub(" ", text).split(), {key.casefold(): value.strip().strip('"') for key, value in PAIR.findall(text)}


def format_marker(words: str, **values: object) -> str:
    """Return the text from which `parse_marker` reads these words and values."""
    pairs = (f'{key}="{value}"' if re.search(r"\s", str(value)) else f"{key}={value}" for key, value in values.items())
    return " ".join([words, *pairs])


def tracker_marker(event: TrackerEvent, /, **details: object) -> str:
    """Return the text of one of the tracker's own markers. The details must be values that JSON can hold."""
    return json.dumps({"event": event, **details})


def parse_tracker_marker(text: str) -> dict[str, Any] | None:
    """Return the `event` and the details of one of the tracker's own markers, or None for any other text."""
    with suppress(ValueError, RecursionError):
        if text.startswith("{") and (fields := json.loads(text)).get("event") in get_args(TrackerEvent):
            return fields
    return None


def cross_marker(x: float, y: float, duration_s: float) -> str:
    """Return the marker which says that a fixation cross is shown at this place, for this long."""
    return format_marker("cross", x=f"{x:.6g}", y=f"{y:.6g}", duration=f"{duration_s:.6g}")


def parse_cross(text: str) -> tuple[float, float, float] | None:
    """Read a marker such as `cross x=960 y=540 duration=0.8`.

    Returns:
        The cross's x, y and duration in seconds. None for any other marker, and for a `cross` without a place.

    Raises:
        RtgazeError: If it has a place, but a value is missing or is not a fitting number.
    """
    words, values = parse_marker(text) if text.lstrip()[:5].casefold() == "cross" else ([], {})
    if [word.casefold() for word in words] != ["cross"] or not values.keys() & {"x", "y"}:
        return None
    with suppress(KeyError, ValueError):
        x, y, duration_s = (float(values[key]) for key in ("x", "y", "duration"))
        if math.isfinite(x + y) and CROSS_S[0] <= duration_s <= CROSS_S[1]:
            return x, y, duration_s
    raise RtgazeError(
        f"The marker {text[:80]!r} cannot serve as a cross. Give numbers for x and y, and a duration from "
        f"{CROSS_S[0]:g} to {CROSS_S[1]:g} seconds."
    )
