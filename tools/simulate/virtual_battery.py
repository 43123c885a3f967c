"""A simulated participant sits the real battery procedure on a virtual clock, as fast as the CPU allows."""

import json
import math
import random
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from itertools import cycle
from pathlib import Path
from typing import Any, cast

import cv2
import numpy as np
import pandas as pd

from rtgaze.core.check import Check
from rtgaze.core.markers import parse_marker
from rtgaze.core.screen import Box
from rtgaze.core.targets import Target
from rtgaze.procedures.battery.stimuli import list_pictures, read_pictures
from rtgaze.procedures.battery.tasks import Plan, battery
from rtgaze.procedures.calibration import full_calibration
from rtgaze.procedures.checks import validate
from rtgaze.procedures.link import Link
from rtgaze.procedures.scene import Disc, Flip, Image, Interrupted, Procedure, Scene, play
from rtgaze.procedures.stage import Stage
from tools.simulate.head_movements import HeadMove
from tools.simulate.participant import Participant, State
from tools.simulate.script import HEAD_EXERCISE

REFRESH_HZ = 60
REFRESHES_PER_FRAME = 2
ANSWER_S = 0.7
HEAD_SCENES = ("head", "lean", "moved")
AUDIO_DELAY_S = 0.02
HEAD_MOVE_S = 0.8
GLANCE_S = 0.5  # between places in a picture or a pattern
BRIGHT = 200  # in a picture, the participant looks at such pixels


def write_pictures(folder: Path, count: int = 4) -> Path:
    """Three coloured discs on a dark gradient each, with a reference map that peaks on the discs."""
    folder.mkdir(parents=True)
    rng = np.random.default_rng(0)
    for number in range(1, count + 1):
        picture = np.linspace(rng.integers(30, 110, (1, 3)), rng.integers(30, 110, (1, 3)), 480)
        picture, reference = np.repeat(picture, 640, axis=1).astype(np.uint8), np.zeros((480, 640), np.float32)
        for x, y in rng.integers((70, 70), (570, 410), (3, 2)).tolist():
            cv2.circle(picture, (x, y), 24, rng.permutation([250, 180, 60]).tolist(), -1, cv2.LINE_AA)
            reference[y, x] = 1
        reference = cv2.GaussianBlur(reference, (0, 0), 30)
        cv2.imwrite(str(folder / f"{number}.png"), picture)
        cv2.imwrite(str(folder / f"{number}-map.png"), (255 * reference / reference.max()).astype(np.uint8))
    return folder


def plan_of(trials: Mapping[str, int], pictures: Path, seed: int = 0, blocks: int = 1) -> Plan:
    return Plan(trials, blocks, seed, read_pictures(list_pictures(pictures), 480))


class Sitting:
    """Stands in for the window, the keyboard, the speaker and the tracker's link.

    Attributes:
        markers: (time, text), in seconds from the first frame.
        targets: Those of the calibration and the validations.
        onsets_s: For each ramp, practice included, when the eye began to pursue after its start.
    """

    def __init__(self, participant: Participant, on_frame: Callable[[State], None] = lambda state: None) -> None:
        self.markers: list[tuple[float, str]] = []
        self.targets: list[Target] = []
        self.onsets_s: list[float] = []
        self._states: list[State] = []
        self._person, self._on_frame = participant, on_frame
        self._rng = np.random.default_rng(0)
        self._blinks_per_minute = participant.lids.blinks_per_minute
        self._moves = cycle(HEAD_EXERCISE)
        self._refreshes = 0
        self._marker: str | None = None
        self._name, self._values = "", dict[str, Any]()
        self._shown_s = self._next_s = self._time_s = 0.0

    def run(self, plan: Plan, calibrate: bool = False, escape_s: float = math.inf) -> "Sitting":
        random.seed(plan.seed)  # the calibration's orders
        link, stage = cast(Link, self), Stage(self._person.screen)

        def procedure() -> Procedure[None]:
            if calibrate:
                yield from full_calibration(link, stage, 0)
                yield from validate(link, stage)
            yield from battery(link, stage, plan, self._beep)

        with suppress(Interrupted):
            play(procedure(), self._flip, self.mark, lambda: self._time_s > escape_s)
        return self

    def truth(self) -> pd.DataFrame:
        """`time, x, y, closure, blink` for each camera frame."""
        rows = [(s.time_s, *s.gaze_px, s.closure.mean(), int(s.event == "blink")) for s in self._states]
        return pd.DataFrame(rows, columns=["time", "x", "y", "closure", "blink"])

    def mark(self, text: str, time: float) -> None:
        self.markers.append((time, text))

    def show(self, block: int, x: float, y: float, kind: str, time: float) -> None:
        self.hide(block, time)
        self.targets.append(Target(time, math.inf, x, y, kind))

    def hide(self, block: int, time: float, keep: bool = True) -> None:
        if self.targets and self.targets[-1].stop == math.inf:
            self.targets[-1] = self.targets[-1]._replace(stop=time)

    def camera_away(self) -> bool:
        return False

    def head_pose(self) -> None:
        """The simulated person moves their head without a guide."""

    def begin(self) -> int:
        return 0

    def finish(self, block: int, correct: bool = False) -> None:
        """Fitting is left to whoever tracks the film."""

    cancel = finish

    def result(self, block: int) -> Check:
        return Check(block=block, kind="validation")

    def _beep(self) -> Future[float]:
        self._person.blink()
        sounded: Future[float] = Future()
        sounded.set_result(self._time_s + AUDIO_DELAY_S)
        return sounded

    def _flip(self, scene: Scene) -> Flip:
        self._time_s = time_s = self._refreshes / REFRESH_HZ
        if scene.marker != self._marker:
            self._meet(scene.marker)
        state = self._person.step(time_s, self._looked_at(scene))
        if self._name == "battery pursuit" and self._person.eyes.pursuing and math.isnan(self.onsets_s[-1]):
            self.onsets_s[-1] = time_s - 0.5 / REFRESH_HZ - self._shown_s
        if self._name in HEAD_SCENES and self._due(HEAD_MOVE_S):
            self._person.move_head(next(self._moves), HEAD_MOVE_S)
        if self._refreshes % REFRESHES_PER_FRAME == 0:
            self._states.append(state)
            self._on_frame(state)
        self._refreshes += 1
        return Flip(time_s, (self._values.get("facing", "space"),) if time_s - self._shown_s >= ANSWER_S else ())

    def _meet(self, marker: str | None) -> None:
        if self._name in HEAD_SCENES:
            self._person.move_head(HeadMove(), HEAD_MOVE_S)
        if marker and marker.startswith("{"):
            self._values = json.loads(marker)
            self._name = self._values["name"]
        else:
            words, self._values = parse_marker(marker or "")
            self._name = " ".join(words)
        self._marker, self._shown_s, self._next_s = marker, self._time_s, self._time_s
        self.onsets_s += [math.nan] if self._name == "battery pursuit" else []
        # Told to blink at the beeps, the person does so only then.
        cued = self._name == "battery blinks" or self._values.get("text") == "battery_begin"
        self._person.lids.blinks_per_minute = 0 if cued else self._blinks_per_minute

    def _looked_at(self, scene: Scene) -> np.ndarray | None:
        if self._name in ("battery zones", "battery viewing"):
            places = np.array([shape.centre for shape in scene.shapes if isinstance(shape, Disc)])
            if not self._due(GLANCE_S):
                return None
            if len(places):
                return self._rng.choice(places[8::9])  # the centre of a rosette
            image = cast(Image, scene.shapes[0])
            rgb = np.frombuffer(image.pixels.rgb, np.uint8).reshape(image.pixels.height, image.pixels.width, 3)
            shares = self._rng.choice(np.argwhere(rgb.max(axis=2) > BRIGHT))[::-1] / image.pixels[:2]
            return Box(*image.centre, *image.size_px).point(shares)
        if "x" in self._values:
            return np.array([self._values["x"], self._values["y"]], float)
        return next((np.array(shape.centre, float) for shape in scene.shapes if isinstance(shape, Disc)), None)

    def _due(self, every_s: float) -> bool:
        due = self._time_s >= self._next_s
        self._next_s += every_s * due
        return due
