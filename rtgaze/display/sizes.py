"""The measured size of each display, remembered between runs."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from platformdirs import user_config_path

from rtgaze.core.errors import RtgazeError
from rtgaze.core.files import replacing
from rtgaze.core.screen import Screen


def sizes_path() -> Path:
    """Return the file in the user's configuration folder that holds the sizes."""
    return user_config_path("rtgaze", appauthor=False) / "displays.json"


def recall_size(display: int, screen: Screen) -> Screen:
    """Look up the size that was measured for a display.

    Args:
        display: Its number.
        screen: Its pixels now. A size that was stored with other pixels may be another monitor's, and is not used.

    Returns:
        `screen` with the stored width and height in cm, or unchanged if there is no sound entry.
    """
    with suppress(KeyError, TypeError, ValueError, RtgazeError):
        width_cm, height_cm = _read()[_key(display, screen)]
        return replace(screen, width_cm=float(width_cm), height_cm=float(height_cm))
    return screen


def remember_size(display: int, screen: Screen) -> None:
    """Store the width and height in cm of `screen` for the display with this number.

    Raises:
        OSError: The file cannot be written.
    """
    sizes = {**_read(), _key(display, screen): [screen.width_cm, screen.height_cm]}
    sizes_path().parent.mkdir(parents=True, exist_ok=True)
    with replacing(sizes_path()) as scratch:
        scratch.write_text(json.dumps(sizes, indent=2) + "\n", encoding="utf-8")


def _read() -> dict[str, list[float]]:
    with suppress(OSError, ValueError, TypeError):
        return {**json.loads(sizes_path().read_bytes())}
    return {}


def _key(display: int, screen: Screen) -> str:
    return f"display {display}, {screen.width_px}x{screen.height_px} px"
