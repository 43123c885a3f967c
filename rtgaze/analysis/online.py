"""What an online study's page adds to a recording: its interruptions, its areas, and jsPsych's responses."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from rtgaze.analysis.areas import Area
from rtgaze.analysis.choices import IDS, Exclusion
from rtgaze.analysis.trials import Trial, marked_spans
from rtgaze.core.screen import Box
from rtgaze.procedures.battery.stimuli import STIMULI
from rtgaze.recording.folder import RecordingFolder

# By the cause that the page gives.
INTERRUPTIONS = {
    "hidden": Exclusion("hidden", "the browser's tab was hidden"),
    "fullscreen": Exclusion("left_full_screen", "the page was not in full screen"),
    "zoom": Exclusion("zoomed", "the page's zoom or pixel ratio had changed"),
    "resized": Exclusion("resized", "the page's size had changed"),
    "camera": Exclusion("camera_lost", "the camera gave no frames"),
    "upload": Exclusion("upload_lost", "part of its log never arrived"),
}
# What jsPsych stores for its own book-keeping, and the whole of a stimulus's HTML.
JSPSYCH_OWN = (
    *("extension_type", "extension_version", "internal_node_id", "plugin_version"),
    *("stimulus", "time_elapsed", "trial_index", "trial_type"),
)
NOT_VARIABLES = (*IDS, "time", *JSPSYCH_OWN)


def judge_interruptions(markers: pd.DataFrame, spans: pd.DataFrame) -> list[Exclusion]:
    """Return, for each `start` and `stop` in `spans`, its exclusion by the first interruption that overlaps it."""
    found = [each for each in marked_spans(markers, "interruption") if each.cause in INTERRUPTIONS]
    return [
        next((INTERRUPTIONS[each.cause] for each in found if each.start < stop and start < each.stop), Exclusion())
        for start, stop in zip(spans["start"], spans["stop"], strict=True)
    ]


def page_areas(recording: RecordingFolder, trials: Sequence[Trial], pictures: Path | None) -> list[list[Area]]:
    """Return the areas that the page took from its elements in each trial, in its pixels and without roles.

    Args:
        recording: The recording. If it is not from an online study, no trial has such areas.
        trials: Its trials.
        pictures: The folder of the areas' pictures. By default the recording's own copies are used.
    """
    rows, screen = list(recording.page_areas().itertuples(index=False)), recording.manifest.screen
    if screen is None:
        return [[] for _ in trials]
    starts_s, folder, placed = [row.start for row in rows], pictures or recording.folder / STIMULI, []
    present = {path.name for path in folder.glob("*")} if rows else set()
    for trial in trials:
        stop_s = trial.start if math.isnan(trial.stop) else trial.stop
        areas: list[Area] = []
        newest: dict[str, int] = {}  # each name's last place in `areas`
        for row in rows[bisect_left(starts_s, trial.start) : bisect_left(starts_s, stop_s)]:
            area = Area(
                row.area,
                "rectangle",
                Box(row.x, row.y, row.width, row.height),
                picture=row.picture * (row.picture in present),
                start_s=row.start - trial.start if row.start > trial.start else -math.inf,
                stop_s=row.stop - trial.start if row.stop < stop_s else math.inf,
                as_given=(row.area,),
                folder=folder,
            )
            before = areas[newest[area.name]] if area.name in newest else None
            # The page reports all of its areas again when one of them has moved.
            if before and (before.box, before.picture, before.stop_s) == (area.box, area.picture, area.start_s):
                areas[newest[area.name]] = replace(before, stop_s=area.stop_s)
            else:
                newest[area.name] = len(areas)
                areas.append(area)
        placed.append(areas)
    return placed


def add_responses(recording: RecordingFolder, trials: Sequence[Trial]) -> None:
    """Add the data that jsPsych stored in each trial to its variables. A marker's own value of a variable stands."""
    starts_s, added = [trial.start for trial in trials], defaultdict[int, dict[str, str]](dict)
    for row in recording.responses():
        # The data come at the end of their trial, when the next may already have begun.
        later = bisect_right(starts_s, float(row["time"]))
        index = next((n for n in (later - 1, later - 2) if n >= 0 and trials[n].name == row["trial"]), None)
        if index is not None:
            added[index] |= {key.casefold(): value for key, value in row.items() if value}
    for index, values in added.items():
        trials[index].variables |= {
            key: value for key, value in values.items() if key not in (*NOT_VARIABLES, *trials[index].variables)
        }
