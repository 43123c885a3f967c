"""A video of gaze over the stimuli, in real time. It holds nothing of the camera's picture."""

from collections.abc import Iterable
from pathlib import Path

import av
import cv2
import numpy as np

from rtgaze.analysis.area_table import AreaTable
from rtgaze.analysis.source import Source
from rtgaze.procedures.scene import Disc, Image, Line, Point, Rectangle, Shape, Text
from rtgaze.procedures.stage import Stage
from rtgaze.report.stimuli import Stimuli

RATE_HZ = 30
HEIGHT_PX = 540
MAX_PICTURE_PX = 10_000  # a larger one would fill the memory, and is left out
STALE_S = 0.1  # an older sample is not drawn: the frames after it were lost
TRAIL_S = 0.3
SUBPIXEL_BITS = 4
FONT = cv2.FONT_HERSHEY_SIMPLEX
LEGEND = "ring: filtered gaze    dots: raw gaze"


def frame_times(source: Source) -> list[float]:
    """From the first calibrated gaze to the last."""
    calibrated_s = source.samples.loc[source.samples["raw_x"].notna(), "time"]
    return np.arange(calibrated_s.iloc[0], calibrated_s.iloc[-1] + 1e-6, 1 / RATE_HZ).tolist()


def write_replay(source: Source, areas: AreaTable | None, path: Path, times_s: Iterable[float]) -> None:
    stimuli, screen = Stimuli(source, areas), source.screen
    stage, scale = stimuli.stage, HEIGHT_PX / screen.height_px
    blank = np.full((HEIGHT_PX, 2 * round(scale * screen.width_px / 2), 3), stage.background, np.uint8)
    rows = source.samples[["time", "x", "y", "raw_x", "raw_y", "blink"]].to_numpy()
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
        return (
            np.nan_to_num(np.multiply(point, scale * 2**SUBPIXEL_BITS), nan=-1e6)
            .clip(-1e6, 1e6)
            .round()
            .astype(int)
            .tolist()
        )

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
