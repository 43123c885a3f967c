"""Every word that a participant reads, and the file that replaces them."""

import json
import re
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path

from rtgaze.core.errors import RtgazeError

MAX_CHARACTERS = 400  # more would run into the rest of the scene
MAX_BYTES = 1_000_000  # far more than all texts need, so a longer file is not one of them
TEXTS: Mapping[str, str] = {
    "go_on": "Space: go on",
    "go_on_or_skip": "Space: go on        Backspace: skip",
    "accept_or_redo": "Space: accept        Backspace: do it again",
    "try_again": "Space: try again",
    "card": "Hold a bank card flat against the screen.\nMake the picture exactly as wide as the card.",
    "card_keys": "Up and down: large steps        Left and right: small steps",
    "preview": "Sit as you will during the experiment, and face the screen.",
    "preview_quick": "Watch the flower. When it has orange dots, turn your head towards them.",
    "preview_good": "That looks good.",
    "no_face": "No face is in view. Sit in front of the camera.",
    "too_far": "Come closer to the camera.",
    "too_near": "Move back a little.",
    "off_centre": "Bring your face to the middle of the picture, or tilt the camera.",
    "dark": "Your face is too dark. Add some light.",
    "backlit": "The light behind you is too bright. Shade it, or light your face.",
    "glare": "Light is reflected over your eyes. Move the lamp, or tilt your glasses.",
    "slow": "The camera is slow. Add light, and close other programs.",
    "distance": (
        "Now we measure how far away you sit. Keep your head still.\n\n"
        "Close your right eye, and keep looking at the square.\n"
        "A dot will move to the left. Press Space the moment it vanishes.\nThis happens five times."
    ),
    "distance_unsure": "The five answers do not give one likely distance.\nKeep looking at the square, not at the dot.",
    "distance_result": "Open both eyes again. Your distance from the screen:",
    "letters": (
        "Put your fingers on the arrow keys.\n\n"
        "Look at each small E, and press the arrow for the side on which it is open."
    ),
    "head": (
        "Keep your eyes on the dot, while you draw slow, wide circles with your nose.\n\n"
        "The blue pointer follows your head. Put out every orange mark, twice."
    ),
    "lean": (
        "Keep your eyes on the dot, and your face towards the screen.\n\n"
        "Lean to the left, forwards, to the right and back, until the orange marks are out."
    ),
    "validation": "Sit comfortably, and keep your head still. Look at the middle of each dot until it moves.",
    "moved": "Four more dots. Keep your eyes on each,\nturn your head towards its orange mark, and hold it there.",
    "drift": "Look at the dot.",
    "chin_rest": "Bring the face into the ring, to sit as you did before.",
    "move_left": "Move a little to your left.",
    "move_right": "Move a little to your right.",
    "move_up": "Sit up a little.",
    "move_down": "Sit a little lower.",
    "move_back": "Move a little away from the screen.",
    "move_closer": "Come a little closer.",
    "turn_left": "Turn your head a little to the left.",
    "turn_right": "Turn your head a little to the right.",
    "turn_up": "Lift your chin a little.",
    "turn_down": "Lower your chin a little.",
    "hold_still": "Good. Stay like this.",
    "wait": "One moment…",
    "camera_away": "The camera has stopped. Please call the experimenter.\nWe go on as soon as it is back.",
    "camera_back": "The camera is back. The last step begins again.",
    "refused": "That did not work.",
    "not_calibrated": "The calibration was not completed.",
    "no_calibration": "If the experiment goes on, it will have no gaze.",
    "earlier_calibration": "If the experiment goes on, it will use the earlier calibration.",
    "repeat_go_on_or_quit": "Space: calibrate again        Backspace: go on        Escape: quit the experiment",
    "accuracy": "Accuracy",
    "accuracy_moved": "With the head turned",
    "precision_raw": "Precision (RMS), raw",
    "precision_filtered": "Precision (RMS), filtered",
    "data_loss": "Data loss",
    "poor": "This is poor. It is best done again.",
    "poor_moved": "A turned head spoils gaze. Keep it still, or do this again with wider movements.",
    "battery_practice": "First, a short practice.",
    "battery_begin": "That was the practice. Now the task begins.",
    "battery_rest": "Rest your eyes for a moment. The same task comes again.",
    "battery_end": "That was all. Thank you!",
}


def all_texts() -> dict[str, str]:
    """Return the `TEXTS` and the instruction of each battery task, which stands in the task's own record."""
    from rtgaze.procedures.battery.tasks import INSTRUCTIONS  # here, since the tasks import this module

    return {**TEXTS, **INSTRUCTIONS}


def read_texts(path: Path) -> dict[str, str]:
    """The defaults, with those that the JSON file names replaced."""
    remedy = "Start from the file that `rtgaze texts` writes."
    try:
        with path.open("rb") as file:
            given = json.loads(file.read(MAX_BYTES))
    except OSError as error:
        raise RtgazeError(f"{path} cannot be read ({error.strerror}). {remedy}") from error
    except UnicodeDecodeError as error:
        raise RtgazeError(f"{path} is not UTF-8 text. Save it again with that encoding.") from error
    except json.JSONDecodeError as error:
        raise RtgazeError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}). {remedy}") from error
    except (ValueError, RecursionError):  # an endless number, or brackets nested without end
        given = None
    if not isinstance(given, dict):
        raise RtgazeError(f"{path} does not hold names with their texts. {remedy}")
    given.pop("pursuit", None)  # files written by earlier releases have it
    for name, text in given.items():
        if name not in all_texts():
            near = get_close_matches(name[:40], all_texts(), 1)
            hint = f"Did you mean {near[0]!r}?" if near else remedy
            raise RtgazeError(f"{path}: there is no text named {name[:40]!r}. {hint}")
        if not isinstance(text, str) or len(text) > MAX_CHARACTERS or re.search(r"[\0\ud800-\udfff]", text):
            raise RtgazeError(f"{path}: {name!r} must be a quoted text of at most {MAX_CHARACTERS} characters.")
    return all_texts() | given


def write_texts(path: Path) -> None:
    """Write all that participants read to a new JSON file. Raises `RtgazeError` if it exists."""
    if path.exists():
        raise RtgazeError(f"{path} already exists. Choose another name.")
    path.write_text(json.dumps(all_texts(), indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
