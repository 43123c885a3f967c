"""A video of gaze over the stimuli, in real time. It holds nothing of the camera's picture."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import av
import cv2
import numpy as np

from rtgaze.analysis.areas import Area
from rtgaze.analysis.battery import picture_path, read_battery_log
from rtgaze.analysis.experiment import Experiment
from rtgaze.analysis.tracking import Tracking
from rtgaze.analysis.trials import Trial
from rtgaze.core.errors import RtgazeError
from rtgaze.core.screen import Box
from rtgaze.procedures.battery import stimuli
from rtgaze.procedures.battery.stimuli import ZONES_ACROSS, frame_px, ramp_px, read_pixels
from rtgaze.procedures.scene import Disc, Image, Line, Point, Rectangle, Shape, Text
from rtgaze.procedures.stage import Stage, dot

RATE_HZ = 30
HEIGHT_PX = 540
MAX_PICTURE_PX = 10_000  # a larger one would fill the memory, and is left out
STALE_S = 0.1  # an older sample is not drawn: the frames after it were lost
TRAIL_S = 0.3
SUBPIXEL_BITS = 4
FONT = cv2.FONT_HERSHEY_SIMPLEX
LEGEND = "ring: filtered gaze    dots: raw gaze"
PICTURE_HEIGHT_PX = 720


def frame_times(tracking: Tracking) -> list[float]:
    """Return the times of a replay's frames, from the first calibrated gaze to the last."""
    calibrated_s = tracking.samples.loc[tracking.samples["raw_x"].notna(), "time"]
    return np.arange(calibrated_s.iloc[0], calibrated_s.iloc[-1] + 1e-6, 1 / RATE_HZ).tolist()


def write_replay(tracking: Tracking, experiment: Experiment | None, path: Path, times_s: Iterable[float]) -> None:
    """Write an MP4 file with one frame for each of `times_s`, of gaze over the stimuli or the areas."""
    stimuli, screen = Stimuli(tracking, experiment), tracking.screen
    stage, scale = stimuli.stage, HEIGHT_PX / screen.height_px
    blank = np.full((HEIGHT_PX, 2 * round(scale * screen.width_px / 2), 3), stage.background, np.uint8)
    rows = tracking.samples[["time", "x", "y", "raw_x", "raw_y", "blink"]].to_numpy()
    sample_s = rows[:, 0].copy()
    drawn, backdrop = list[Shape](), blank
    with av.open(f"file:{path}", "w") as container:
        stream = container.add_stream("libx264", RATE_HZ, {"crf": "23", "preset": "ultrafast"})
        stream.codec_context.height, stream.codec_context.width = blank.shape[:2]
        for time_s in times_s:
            caption, shapes = stimuli.at(time_s)
            if shapes != drawn:
                drawn, backdrop = shapes, _painted(blank, shapes, scale)
            recent = rows[slice(*np.searchsorted(sample_s, [time_s - TRAIL_S, time_s + 1e-6]))]
            marks, state = _gaze(stage, recent, time_s)
            words = f"{time_s - sample_s[0]:.1f} s    {LEGEND}    {caption}    {state}"
            image = _painted(backdrop, marks, scale)
            cv2.putText(image, _plain(words), (8, HEIGHT_PX - 9), FONT, 0.45, stage.faint(0.7), 1, cv2.LINE_AA)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
        container.mux(stream.encode())


def _gaze(stage: Stage, recent: np.ndarray, time_s: float) -> tuple[list[Shape], str]:
    marks: list[Shape] = [Disc((x, y), 0.4 * stage.unit_px, stage.bad) for x, y in recent[:, 3:5] if np.isfinite(x)]
    if not len(recent) or time_s - recent[-1, 0] > STALE_S:
        return marks, "no gaze"
    _, x, y, _, _, blink = recent[-1]
    if not np.isfinite(x):
        return marks, "blink" if blink else "no gaze"
    return [*marks, Disc((x, y), 2.4 * stage.unit_px, stage.good, 0.5 * stage.unit_px)], ""


def _painted(backdrop: np.ndarray, shapes: Iterable[Shape], scale: float) -> np.ndarray:
    image = backdrop.copy()

    def fine(point: Point) -> list[int]:
        subpixels = np.nan_to_num(np.multiply(point, scale * 2**SUBPIXEL_BITS), nan=-1e6)
        return subpixels.clip(-1e6, 1e6).round().astype(int).tolist()

    def thickness(line_px: float) -> int:
        return max(round(scale * line_px), 1) if line_px else cv2.FILLED

    for shape in shapes:
        match shape:
            case Disc(centre, radius_px, colour, line_px):
                radius = fine((radius_px, 0))[0]
                cv2.circle(image, fine(centre), radius, colour, thickness(line_px), cv2.LINE_AA, SUBPIXEL_BITS)
            case Rectangle((x, y), (width, height), colour, line_px):
                corners = fine((x - width / 2, y - height / 2)), fine((x + width / 2, y + height / 2))
                cv2.rectangle(image, *corners, colour, thickness(line_px), cv2.LINE_8, SUBPIXEL_BITS)
            case Line(start, end, colour, line_px):
                cv2.line(image, fine(start), fine(end), colour, thickness(line_px), cv2.LINE_AA, SUBPIXEL_BITS)
            case Text((x, y), text, _, colour):
                left = round(scale * x - cv2.getTextSize(_plain(text), FONT, 0.5, 1)[0][0] / 2)
                cv2.putText(image, _plain(text), (left, round(scale * y)), FONT, 0.5, colour, 1, cv2.LINE_AA)
            case Image((x, y), (width, height), pixels) if np.abs([x, y, width, height]).max() * scale < MAX_PICTURE_PX:
                rgb = np.frombuffer(pixels.rgb, np.uint8).reshape(pixels.height, pixels.width, 3)
                rgb = cv2.resize(
                    rgb, (max(round(scale * width), 1), max(round(scale * height), 1)), interpolation=cv2.INTER_AREA
                )
                shift = np.array([[1, 0, scale * (x - width / 2)], [0, 1, scale * (y - height / 2)]]).round()
                cv2.warpAffine(rgb, shift, image.shape[1::-1], image, borderMode=cv2.BORDER_TRANSPARENT)
    return image


def _plain(text: str) -> str:
    """OpenCV's font has only ASCII."""
    return text.encode("ascii", "replace").decode()


class Shown(NamedTuple):
    """Something that was on the screen for a time."""

    start: float
    stop: float
    caption: str
    draw: Callable[[float], Sequence[Shape]]  # given the seconds since `start`


class Stimuli:
    """What was on the screen at any time of a recording, as far as its targets, markers and areas tell."""

    def __init__(self, tracking: Tracking, experiment: Experiment | None) -> None:
        self.stage, self._tracking = Stage(tracking.screen), tracking
        self._pixels = lru_cache(32)(partial(read_pixels, height_px=PICTURE_HEIGHT_PX))
        self._layers = [
            sorted(layer, key=lambda shown: shown.start)
            for layer in (self._trials(experiment) if experiment else (), self._battery(), self._targets())
        ]

    def at(self, time_s: float) -> tuple[str, list[Shape]]:
        """Return a caption and the shapes that were on the screen at that time."""
        caption, shapes = "", list[Shape]()
        for layer in self._layers:
            index = bisect_right(layer, time_s, key=lambda shown: shown.start)
            if index and time_s < (shown := layer[index - 1]).stop:
                caption, shapes = shown.caption, [*shapes, *shown.draw(time_s - shown.start)]
        return caption, shapes

    def _targets(self) -> Iterator[Shown]:
        for block in self._tracking.recording.blocks().values():
            for target in block:
                yield Shown(target.start, target.stop, block[0].kind, partial(self._dot, (target.x, target.y)))

    def _dot(self, place: tuple[float, float], since_s: float) -> list[Shape]:
        return dot(self.stage, place)

    def _battery(self) -> Iterator[Shown]:
        log = read_battery_log(self._tracking.markers).dropna(subset=["stop", "trial"])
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
            return stimuli.pursuit_target(stage, ramp_px(stage.screen, row.item, since_s))
        if row.task in ("delay", "hold") or row.next_task == "delay":
            return stimuli.pursuit_target(stage, place)
        if row.task in ("target", "fixation", "blinks"):
            return stimuli.fixation_target(stage, place)
        if row.task == "zones":
            return stimuli.rangoli(stage, Box(*place, *frame.size / ZONES_ACROSS))
        if row.task == "viewing" and row.trial:
            return self._picture(
                picture_path(self._tracking.recording.folder, row.image), Box(*place, row.width, row.height)
            )
        if row.task == "viewing":
            return stimuli.rangoli(stage, frame)
        return stimuli.cross(stage, place) if row.task == "cross" else []

    def _trials(self, experiment: Experiment) -> Iterator[Shown]:
        trials = experiment.trials(self._tracking)
        for trial, own in zip(trials, experiment.placed_areas(self._tracking, trials), strict=True):
            caption = f"trial {trial.name} {trial.variables.get('condition', '')}"
            yield Shown(trial.start, trial.stop, caption, partial(self._areas, trial, own))

    def _areas(self, trial: Trial, areas: list[Area], since_s: float) -> list[Shape]:
        stage, shapes = self.stage, list[Shape]()
        for area in sorted(areas, key=lambda area: area.shape != "picture"):
            if (box := area.box_at(trial, trial.start + since_s)) is None:
                continue
            if area.picture:
                shapes += self._picture(area.picture_file(trial), box, area)
            if area.shape != "picture":
                corners = [(x, y) for x, y in area.outline_in(box)]
                colour = stage.good if area.role == "target" else stage.faint(0.5)
                shapes += [Line(corners[n - 1], corners[n], colour, 0.3 * stage.unit_px) for n in range(len(corners))]
                above = box.x, box.top_left[1] - 2 * stage.unit_px
                shapes.append(Text(above, area.role, 2.5 * stage.unit_px, colour, box.width))
        return shapes

    def _picture(self, path: Path, box: Box, area: Area | None = None) -> list[Shape]:
        if not path.is_file():
            raise RtgazeError(f"The replay needs the picture {path}, which is missing. Put it there.")
        pixels = self._pixels(path)
        box = area.picture_box(pixels.width, pixels.height, box) if area else box
        return [Image((box.x, box.y), (box.width, box.height), pixels)]
