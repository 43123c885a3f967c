"""Read the clips that other platforms for online studies give: Lookit's files, and jsPsych's data."""

import base64
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import pandas as pd

from rtgaze.analysis.online import JSPSYCH_OWN
from rtgaze.core.errors import RtgazeError

# The study, the frame's number and name, the response, the time in ms, and three random digits. A consent's video
# has a prefix, and does not match.
LOOKIT_NAME = re.compile(
    r"videoStream_[^_]+_(?:multiframe-)?(?P<trial>\d+)-(?P<frame>.+)_(?P<participant>[^_]+)_(?P<ms>\d+)_\d+\.(webm|mp4)"
)
JSPSYCH_VIDEO = "record_video_data"
MAX_JSPSYCH_BYTES = 10**9
MAX_VALUE_LETTERS = 200


def lookit_table(folder: Path, targets: Path | None) -> pd.DataFrame:
    """List the clips of a Lookit study as a table of videos, with one participant for each response.

    Args:
        folder: The videos as Lookit names them, at any depth. Those of a consent are left out.
        targets: The targets of the frames that have `calibration` in their names. Every other clip is a trial.

    Returns:
        The table, in order of time. It is empty if the folder has no such video.

    Raises:
        RtgazeError: If there are `targets`, and no frame is a calibration.
    """
    found = [
        (match, path) for path in sorted(folder.rglob("videoStream_*")) if (match := LOOKIT_NAME.fullmatch(path.name))
    ]
    rows = {}
    for match, path in sorted(found, key=lambda each: int(each[0]["ms"])):
        if "consent" not in (frame := match["frame"].casefold()):
            calibration = targets and "calibration" in frame
            own = {"targets": targets} if calibration else {"trial": match["trial"], "frame": match["frame"]}
            rows[path.stem] = {"video": path, "participant": match["participant"], **own}  # once, if in both formats
    table = pd.DataFrame(rows.values())
    if rows and targets and "targets" not in table:
        raise RtgazeError(f"No video in {folder} has 'calibration' in its name. List the clips in a table instead.")
    return table


def jspsych_clips(data: Path, folder: Path) -> Iterator[tuple[Path, str]]:
    """Unpack the videos that jsPsych's `record-video` extension has put into one participant's data.

    Args:
        data: The data, saved as JSON.
        folder: Where the videos are written.

    Yields:
        Each video, and the marker of its trial. That has the trial's index as its name, and its data as variables.

    Raises:
        RtgazeError: If the file is too large, is not jsPsych's data, or holds no video.
    """
    if data.stat().st_size > MAX_JSPSYCH_BYTES:
        raise RtgazeError(f"{data} is over {MAX_JSPSYCH_BYTES // 10**9} GB. Give one participant's data in each file.")
    try:
        stored = json.loads(data.read_bytes())
        trials = stored["trials"] if isinstance(stored, dict) else stored
        if not (recorded := [(n, trial) for n, trial in enumerate(trials) if trial.get(JSPSYCH_VIDEO)]):
            raise RtgazeError(f"No trial in {data} has {JSPSYCH_VIDEO}. Record with jsPsych's record-video extension.")
        for number, trial in recorded:
            name = int(trial.get("trial_index", number))
            (path := folder / f"{number}-trial-{name}.webm").write_bytes(base64.b64decode(trial.pop(JSPSYCH_VIDEO)))
            values = {k: json.dumps(v) if isinstance(v, bool) else v for k, v in trial.items() if k not in JSPSYCH_OWN}
            yield path, trial_marker(str(name), {k: v for k, v in values.items() if isinstance(v, str | int | float)})
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise RtgazeError(
            f"{data} cannot be read as jsPsych's data. Save them with jsPsych.data.get().json()."
        ) from error


def trial_marker(name: str, variables: Mapping[str, object]) -> str:
    """Return the marker that starts a trial. Variables that are empty, or too long to be a condition, are left out."""
    texts = {re.sub(r"[\s=]+", "_", key): str(value).replace('"', "'") for key, value in variables.items() if key}
    pairs = (f'{key}="{text}"' for key, text in texts.items() if 0 < len(text) <= MAX_VALUE_LETTERS)
    return " ".join(["trial", re.sub(r"[^\w.-]+", "-", name), *pairs])
