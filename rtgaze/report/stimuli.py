"""What was on the screen at any time of a recording, as far as its targets, markers and areas tell."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from rtgaze.analysis.area_table import AreaTable
from rtgaze.analysis.areas import Area
from rtgaze.analysis.battery import picture_path
from rtgaze.analysis.battery_log import read_battery_log
from rtgaze.analysis.source import Source
from rtgaze.analysis.trials import Trial, cut_trials
from rtgaze.core.errors import RtgazeError
from rtgaze.core.screen import Box
from rtgaze.procedures.battery import figures
from rtgaze.procedures.battery.geometry import ZONES_ACROSS, frame_px, ramp_px
from rtgaze.procedures.battery.pictures import read_pixels
from rtgaze.procedures.scene import Image, Line, Shape, Text
from rtgaze.procedures.stage import Stage, dot

PICTURE_HEIGHT_PX = 720


class Shown(NamedTuple):
    start: float
    stop: float
    caption: str
    draw: Callable[[float], Sequence[Shape]]  # given the seconds since `start`


class Stimuli:
    def __init__(self, source: Source, areas: AreaTable | None) -> None:
        self.stage, self._source = Stage(source.screen), source
        self._pixels = lru_cache(32)(partial(read_pixels, height_px=PICTURE_HEIGHT_PX))
        self._layers = [
            sorted(layer, key=lambda shown: shown.start)
            for layer in (self._trials(areas), self._battery(), self._targets())
        ]

    def at(self, time_s: float) -> tuple[str, list[Shape]]:
        """A caption, and the shapes."""
        caption, shapes = "", list[Shape]()
        for layer in self._layers:
            index = bisect_right(layer, time_s, key=lambda shown: shown.start)
            if index and time_s < (shown := layer[index - 1]).stop:
                caption, shapes = shown.caption, [*shapes, *shown.draw(time_s - shown.start)]
        return caption, shapes

    def _targets(self) -> Iterator[Shown]:
        for block in self._source.recording.blocks().values():
            for target in block:
                yield Shown(target.start, target.stop, block[0].kind, partial(self._dot, (target.x, target.y)))

    def _dot(self, place: tuple[float, float], since_s: float) -> list[Shape]:
        return dot(self.stage, place)

    def _battery(self) -> Iterator[Shown]:
        log = read_battery_log(self._source.markers).dropna(subset=["stop", "trial"])
        # An imported table gives no place for what is shown in the middle.
        log = log.fillna(dict(zip("xy", self.stage.screen.centre_px, strict=True)))
        log = log.assign(next_task=log["task"].shift(-1))
        for row in log[log["task"] != "rest"].itertuples():
            yield Shown(
                row.start, row.stop, f"trial {row.trial:g}" if row.trial else "practice", partial(self._task, row)
            )

    def _task(self, row: Any, since_s: float) -> Sequence[Shape]:
        stage, place, frame = self.stage, (row.x, row.y), frame_px(self.stage.screen)
        if row.task == "pursuit":
            return figures.pursuit_target(stage, ramp_px(stage.screen, row.item, since_s))
        if row.task in ("delay", "hold") or row.next_task == "delay":
            return figures.pursuit_target(stage, place)
        if row.task in ("target", "fixation", "blinks"):
            return figures.fixation_target(stage, place)
        if row.task == "zones":
            return figures.rangoli(stage, Box(*place, *frame.size / ZONES_ACROSS))
        if row.task == "viewing" and row.trial:
            return self._picture(
                picture_path(self._source.recording.folder, row.image), Box(*place, row.width, row.height)
            )
        if row.task == "viewing":
            return figures.rangoli(stage, frame)
        return figures.cross(stage, place) if row.task == "cross" else []

    def _trials(self, table: AreaTable | None) -> Iterator[Shown]:
        trials = cut_trials(self._source.markers, self._source.samples["time"].iloc[-1])
        areas = table.for_trials(trials, self.stage.screen) if table else [[] for _ in trials]
        for trial, own in zip(trials, areas, strict=True):
            caption = f"trial {trial.name} {trial.variables.get('condition', '')}"
            yield Shown(
                trial.start,
                trial.stop,
                caption,
                partial(self._areas, trial, own, table.path.parent if table else Path()),
            )

    def _areas(self, trial: Trial, areas: list[Area], folder: Path, since_s: float) -> list[Shape]:
        stage, shapes = self.stage, list[Shape]()
        for area in areas:
            if area.picture:
                name = re.sub(r"\{(.+?)\}", lambda key: trial.variables.get(key[1].casefold(), key[0]), area.picture)
                shapes += self._picture(folder / name, area.box)
            corners = [(x, y) for x, y in area.outline().tolist()]
            colour = stage.good if area.role == "target" else stage.faint(0.5)
            shapes += [Line(corners[n - 1], corners[n], colour, 0.3 * stage.unit_px) for n in range(len(corners))]
            above = area.box.x, area.box.top_left[1] - 2 * stage.unit_px
            shapes.append(Text(above, area.role, 2.5 * stage.unit_px, colour, area.box.width))
        return shapes

    def _picture(self, path: Path, box: Box) -> list[Shape]:
        if not path.is_file():
            raise RtgazeError(f"The replay needs the picture {path}, which is missing. Put it there.")
        return [Image((box.x, box.y), (box.width, box.height), self._pixels(path))]
