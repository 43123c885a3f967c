"""One recording as the review shows it: its tracks over time, and the face and the screen at any one sample."""

import base64
import io
import threading
import zlib
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import PIL.Image

from rtgaze.analysis.areas import OWN_COLUMNS, PICTURE_ERRORS, Area, open_picture
from rtgaze.analysis.experiment import Experiment
from rtgaze.analysis.tracking import Tracking
from rtgaze.analysis.trials import Trial, comparable
from rtgaze.capture.decode import ImageMaker
from rtgaze.core.errors import RtgazeError
from rtgaze.core.markers import parse_tracker_marker
from rtgaze.core.screen import Box
from rtgaze.procedures.scene import Image, Shape
from rtgaze.recording import layout
from rtgaze.recording.seeking import FrameReader
from rtgaze.recording.tables import safe_text
from rtgaze.report.replay import Stimuli

TRACKS = ("time", "frame", "x", "y", "raw_x", "raw_y", "expected_error_deg", "blink", "face")
FACE_HEIGHT_PX = 720
PICTURE_PX = 1920


class OpenRecording:
    """A recording's samples, trials and video. Thread-safe. The page's times count from the first sample.

    Args:
        tracking: The samples.
        experiment: Tells the trials and their areas. Give a new one to `lay_out` when the areas change.
        readable: Says whether a picture's file may be read.

    Attributes:
        pictures: For each key that a moment has named, a function that returns the picture as a PNG file.
    """

    def __init__(self, tracking: Tracking, experiment: Experiment, readable: Callable[[Path], bool]) -> None:
        self.tracking, self._readable = tracking, readable
        self.trials = experiment.trials(tracking)
        self.pictures: dict[str, Callable[[], bytes]] = {}
        self._names = Counter(comparable(trial.name) for trial in self.trials)
        self._time_s = tracking.samples["time"].to_numpy()
        self._screen = tracking.recording.manifest.screen
        self._stimuli = Stimuli(tracking, None) if self._screen else None
        self.lay_out(experiment)
        self._video: FrameReader | None = None
        self._no_video, self._reading = "This recording has no video.", threading.Lock()
        if tracking.recording.manifest.video != "none":
            self._frames = tracking.recording.frames().set_index("frame")[["pts_ms", "blank"]]
            self._to_image = ImageMaker(tracking.recording.manifest.camera)
            try:
                self._video = FrameReader(tracking.recording.folder / layout.VIDEO)
            except RtgazeError:
                self._no_video = "The video was removed, or cannot be read."

    def lay_out(self, experiment: Experiment) -> None:
        """Place the experiment's areas in the trials. Raises `RtgazeError` if they do not fit, and changes nothing."""
        self._areas = experiment.placed_areas(self.tracking, self.trials) if self._screen else [[] for _ in self.trials]

    def selector(self, number: int) -> dict[str, str]:
        """Return the cells that select a trial in a list of exclusions. Trials count from 1."""
        if not 1 <= number <= len(self.trials):
            raise RtgazeError(f"There is no trial number {number}. Load the page again.")
        name = self.trials[number - 1].name
        return {"trial": name, "trial_number": str(number) if self._names[comparable(name)] > 1 else ""}

    def tracks(self) -> bytes:
        """Return the `TRACKS` one after another, as 64-bit floats. One that the recording lacks is all NaN."""
        table = self.tracking.samples.reindex(columns=TRACKS).assign(time=self._time_s - self._time_s[0])
        return table.to_numpy("<f8").tobytes("F")

    def outline(self) -> dict[str, Any]:
        """Return the screen, and the trials, blocks of targets, events and markers in order of time."""
        tracking, first_s = self.tracking, self._time_s[0]
        events = tracking.stored_events.dropna(subset="duration").sort_values("onset")
        onsets_s = events["onset"] - first_s
        markers = zip(tracking.markers["time"] - first_s, map(_marker_text, tracking.markers["text"]), strict=True)
        blocks = sorted(tracking.recording.blocks().values(), key=lambda targets: targets[0].start)
        return {
            "tracks": TRACKS,
            "screen": self._screen and [self._screen.width_px, self._screen.height_px],
            "trials": [
                {
                    "name": trial.name,
                    "start": trial.start - first_s,
                    "stop": trial.stop - first_s,
                    "variables": trial.variables,
                    "scopes": list(area_scopes(trial)),
                }
                for trial in self.trials
            ],
            "blocks": [(own[0].start - first_s, own[-1].stop - first_s, own[0].kind) for own in blocks],
            "events": list(zip(onsets_s, onsets_s + events["duration"], events["kind"], strict=True)),
            "markers": [(time_s, text) for time_s, text in markers if text],
        }

    def moment(self, sample: int) -> dict[str, Any]:
        """Return the frame of one sample as a JPEG file in Base64, and what was on the screen at its time."""
        if not 0 <= sample < len(self._time_s):
            raise RtgazeError(f"There is no sample {sample}. Load the page again.")
        time_s, missing = float(self._time_s[sample]), list[str]()
        try:
            shapes = list(map(self._shape, self._stimuli.at(time_s)[1])) if self._stimuli else []
        except RtgazeError:
            shapes, missing = [], ["The battery's picture is missing or damaged."]
        index = bisect_right(self.trials, time_s, key=lambda trial: trial.start) - 1
        if index >= 0 and not time_s >= self.trials[index].stop:  # a trial without an end has NaN
            shapes = self._trial_shapes(self.trials[index], self._areas[index], time_s, missing) + shapes
        return {"sample": sample, "shapes": shapes, "missing": missing, **self._face(sample)}

    def close(self) -> None:
        """Close the video."""
        with self._reading:
            if self._video:
                self._video.close()
            self._video, self._no_video = None, "Another recording was opened."

    def _face(self, sample: int) -> dict[str, str]:
        frame = self.tracking.samples["frame"].iat[sample]
        with self._reading:
            if self._video is None:
                return {"no_face": self._no_video}
            row = self._frames.loc[frame] if frame in self._frames.index else None
            if row is not None and row["blank"]:
                return {"no_face": "The camera gave no usable picture here."}
            if row is None or (picture := self._video.picture(int(row["pts_ms"]))) is None:
                return {"no_face": "This frame is lost from the video."}
            image = self._to_image(picture)
        if (scale := FACE_HEIGHT_PX / len(image)) < 1:
            image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        return {"face": base64.b64encode(cv2.imencode(".jpg", image)[1].tobytes()).decode()}

    def _trial_shapes(self, trial: Trial, areas: list[Area], time_s: float, missing: list[str]) -> list[dict]:
        pictures, outlines = [], []
        for area in sorted(areas, key=lambda area: area.shape != "picture"):
            if (box := area.box_at(trial, time_s)) is None:
                continue
            if name := area.picture_in(trial):
                try:
                    pictures.append(self._picture(area.picture_file(trial), area, box))
                except PICTURE_ERRORS:
                    missing.append(f"The picture {name} is missing, damaged or outside the study.")
            if area.shape != "picture":
                outlines.append({"kind": "Area", "name": area.name, "role": area.role, "corners": area.outline_in(box)})
        return pictures + outlines

    def _picture(self, path: Path, area: Area, box: Box) -> dict:
        if not self._readable(path):
            raise PermissionError(path)
        size_px, key = _picture_file(path)[0], f"{zlib.crc32(bytes(path)):x}"
        self.pictures[key] = lambda: _picture_file(path)[1]
        box = area.picture_box(*size_px, box)
        return {"kind": "Image", "key": key, "centre": box[:2], "size_px": box[2:]}

    def _shape(self, shape: Shape) -> dict:
        if not isinstance(shape, Image):
            return {"kind": type(shape).__name__, **asdict(shape)}
        pixels, key = shape.pixels, f"{zlib.crc32(shape.pixels.rgb):x}"
        self.pictures[key] = lambda: _png(PIL.Image.frombytes("RGB", pixels[:2], pixels.rgb))
        return {"kind": "Image", "key": key, "centre": shape.centre, "size_px": shape.size_px}


def area_scopes(trial: Trial) -> dict[str, str]:
    """Return the trial's values by which a row of an areas table can select it."""
    values = trial.variables | {"trial": trial.name}
    plain = {key: value for key, value in values.items() if key.isidentifier() and value and safe_text(value) == value}
    return {key: value for key, value in plain.items() if key not in (*OWN_COLUMNS, *trial.labels)}


def _marker_text(text: str) -> str:
    """The tracker's own markers in words. Those of targets, scenes and checks have their own row already."""
    if (own := parse_tracker_marker(text)) is None:
        return text
    words = (str(own[name]) for name in ("event", "state", "cause", "text") if name in own)
    return "" if own["event"] in ("target", "scene", "check") else " ".join(words)


@lru_cache(32)
def _picture_file(path: Path) -> tuple[tuple[int, int], bytes]:
    """A picture's size, and a copy that every browser can show."""
    picture = open_picture(path)
    size_px = picture.size
    picture.thumbnail((PICTURE_PX, PICTURE_PX))
    return size_px, _png(picture)


def _png(picture: PIL.Image.Image) -> bytes:
    picture.save(file := io.BytesIO(), "PNG", compress_level=1)
    return file.getvalue()
