"""Write the folder of an example study, with everything that a browser needs to run it."""

import json
import secrets
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from rtgaze.core.errors import RtgazeError
from rtgaze.core.files import new_folder
from rtgaze.online.schedule import Json, battery_schedule, setup_schedules, text_names
from rtgaze.online.texts import PAGE_TEXTS
from rtgaze.procedures.battery import tasks
from rtgaze.procedures.battery.stimuli import list_pictures, read_pictures, reference_map
from rtgaze.procedures.texts import all_texts

HERE = Path(__file__).parent
JSPSYCH = HERE / "jspsych"  # which the build fetches
EXAMPLE_PICTURES = HERE / "examples" / "common" / "pictures"
NOT_IN_BROWSERS = (".tif", ".tiff")
MEASURED_HEIGHT_PX = 1080  # a picture is read only for its shape


def write_study(folder: Path, battery: bool = False, short: bool = False, images: Path | None = None) -> None:
    """Write a study that runs in a browser: the four-picture example, or the battery.

    Args:
        folder: A new or empty folder.
        battery: Write the five-task battery.
        short: Give the battery one trial of each task, and at most four pictures.
        images: A folder of pictures for the battery's free viewing. Without it, the example's six drawings are shown.

    Raises:
        RtgazeError: If the folder holds something, a picture cannot be used, or rtgaze was built without jsPsych.
    """
    if (short or images) and not battery:
        raise RtgazeError("`short=` and `images=` are for the battery. Add `battery=True`, or leave them out.")
    if not JSPSYCH.is_dir():
        raise RtgazeError(
            "This copy of rtgaze has no jsPsych, because npm's packages could not be fetched when it was installed. "
            "Install it again on a network that allows npm."
        )
    pictures = list_pictures(images or EXAMPLE_PICTURES)
    if unfit := [path for path in pictures if path.suffix.lower() in NOT_IN_BROWSERS]:
        raise RtgazeError(f"Browsers cannot show {unfit[0]}. Save it as PNG or JPEG.")
    pictures = pictures[: tasks.SHORT["viewing"] if short else tasks.MAX_TRIALS]
    with new_folder(folder) as draft:
        batteries = _batteries(pictures, short) if battery else {}
        schedules = setup_schedules() | batteries
        _copy((HERE / "examples" / "common").glob("*.*"), draft)
        _copy([HERE / "examples" / ("battery" if battery else "four_pictures") / "study.js"], draft)
        _copy([*pictures, *filter(None, map(reference_map, pictures))], draft / "pictures")
        _copy(JSPSYCH.iterdir(), draft / "jspsych")
        _copy((HERE / "library").iterdir(), draft / "rtgaze")
        (draft / "rtgaze" / "schedules").mkdir()
        listing = {"batteries": [f"{name}.json" for name in batteries]} if battery else {}
        for name, content in {**schedules, **listing}.items():
            (draft / "rtgaze" / "schedules" / f"{name}.json").write_text(json.dumps(content, separators=(",", ":")))
        shown = set().union(*map(text_names, schedules.values()))
        texts = {name: text for name, text in all_texts().items() if name in shown} | dict(PAGE_TEXTS)
        (draft / "texts.json").write_text(json.dumps(texts, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def _batteries(pictures: Sequence[Path], short: bool) -> dict[str, Json]:
    """A schedule for each row of the Latin square of tasks, each with its own order of stimuli."""
    trials = (tasks.SHORT if short else tasks.FULL) | {"viewing": len(pictures)}
    pixels, schedules = read_pictures(pictures, MEASURED_HEIGHT_PX), {}
    for row in range(1, 2 * len(trials) + 1):
        ordered = {task: trials[task] for task in tasks.latin_order(list(trials), str(row))}
        plan = tasks.Plan(ordered, 1 if short else 2, secrets.randbelow(10**6), pixels)
        schedules[f"battery-{row}"] = battery_schedule(plan)
    return schedules


def _copy(paths: Iterable[Path], folder: Path) -> None:
    """Copy only the contents, so that the copies can be edited even if rtgaze is installed read-only."""
    folder.mkdir(exist_ok=True)
    for path in paths:
        shutil.copyfile(path, folder / path.name)
