"""Build and parse the text of markers.

An experiment's marker is some words and then any `key=value` pairs, as in `trial 3 condition=related`.
A value that holds spaces is in double quotes. The tracker's own markers are JSON objects with an `event`.
"""

import json
import re
from contextlib import suppress
from typing import Any, Literal, get_args

TrackerEvent = Literal[
    "screen",
    "scene",
    "target",
    "check",
    "segment",
    "gap",
    "camera rate",
    "camera clock",
    "sleep",
    "other faces seen",
    "new participant",
    "tracker restarted",
]
PAIR = re.compile(r'(?<!\S)([^\s=]+)\s*=("[^"]*"|\S*)')


def parse_marker(text: str) -> tuple[list[str], dict[str, str]]:
    """Split an experiment's marker into its words, and its values by lower-case key."""
    return PAIR.sub(" ", text).split(), {key.casefold(): value.strip('"') for key, value in PAIR.findall(text)}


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
