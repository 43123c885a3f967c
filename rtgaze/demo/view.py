"""The demo's window: the camera's picture beside the participant's screen, with the target and the gaze."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from rtgaze.core.sample import Sample
from rtgaze.core.screen import Screen
from rtgaze.core.targets import Target, read_targets
from rtgaze.demo import SCREEN, TARGETS
from rtgaze.live.tracker import Tracker
from rtgaze.procedures.link import Preview
from rtgaze.procedures.scene import Disc, Image, Point, Procedure, Rectangle, Scene, Shape, Text
from rtgaze.procedures.stage import Stage

WINDOW_SIZE = (1120, 630)
PANEL_HEIGHT = 0.52  # of the window's
PHASES = {"calibration": "Calibrating", "head": "Calibrating, with the head moving", "validation": "Validating"}


def watch(tracker: Tracker, size_px: tuple[int, int]) -> Procedure[None]:
    """Never ends by itself."""
    link, stage, targets = tracker.link, Stage(Screen(*size_px)), read_targets(TARGETS, SCREEN)
    while True:
        if (sample := tracker.latest) is None or (preview := link.preview()) is None:
            yield Scene(stage.background)
            continue
        target = next((t for t in reversed(targets) if t.start <= sample.time - tracker.start_time), targets[0])
        yield demo_scene(stage, preview, sample, target)


def demo_scene(stage: Stage, preview: Preview, sample: Sample, target: Target) -> Scene:
    """Return the demo's picture: the camera's view beside the screen, with its target and the gaze."""
    unit_px, height_px = stage.unit_px, PANEL_HEIGHT * stage.screen.height_px
    scale = height_px / SCREEN.height_px
    camera, screen = stage.at(0.222, 0.5), stage.at(0.713, 0.5)

    def on_panel(x: float, y: float) -> Point:
        return screen[0] + scale * (x - SCREEN.width_px / 2), screen[1] + scale * (y - SCREEN.height_px / 2)

    def caption(across: float, text: str) -> Text:
        return Text(stage.at(across, 0.81), text, 2.8 * unit_px, stage.faint(0.8), 90 * unit_px)

    shapes: list[Shape] = [
        stage.text(f"A synthetic participant. {PHASES[target.kind]}.", 0.12, 4),
        Image(camera, (height_px * preview.pixels.width / preview.pixels.height, height_px), preview.pixels),
        Rectangle(screen, (scale * SCREEN.width_px, height_px), stage.faint(0.08)),
        Disc(on_panel(target.x, target.y), 0.7 * unit_px, stage.ink),
        caption(0.222, "Blink" if sample.blink else "The camera, mirrored"),
        caption(0.713, "The screen: target (dot) and, once calibrated, gaze (ring)"),
    ]
    if math.isfinite(sample.x):
        shapes.append(Disc(on_panel(sample.x, sample.y), 2.2 * unit_px, stage.good, 0.45 * unit_px))
    return Scene(stage.background, tuple(shapes))


class Score(NamedTuple):
    """Errors are means over the `frames` in which the eye was truly fixating and had a calibrated gaze."""

    frames: int
    raw_error_deg: float | None
    error_deg: float | None
    true_blinks: int
    found_blinks: int
    false_blinks: int

    def __str__(self) -> str:
        accuracy = (
            f"{self.raw_error_deg:.2f}° raw and {self.error_deg:.2f}° filtered, "
            f"over {self.frames} fixation frames after the calibration"
            if self.frames
            else "not measured, as no frame was calibrated"
        )
        return (
            "Against the truth (a synthetic participant; real people are harder):\n"
            f"  gaze error: {accuracy}\n"
            f"  blinks: {self.found_blinks} of {self.true_blinks} found, {self.false_blinks} false"
        )


def score(samples: pd.DataFrame, truth: pd.DataFrame) -> Score:
    """Live gaze is NaN until the calibration's last target has gone, so no fitted frame is scored."""
    truth = truth[truth["frame"] <= samples["frame"].max()]  # a run may have been stopped early
    both = truth.merge(samples, how="left", on="frame", suffixes=("_true", ""))
    scored = both[(both["event"] == "fixation") & both["raw_x"].notna()]
    raw_deg, filtered_deg = (
        float(SCREEN.angle_deg(scored[columns], scored[["x_true", "y_true"]]).mean()) if len(scored) else None
        for columns in (["raw_x", "raw_y"], ["x", "y"])
    )
    # A dropped frame must not split a blink in two.
    true, flagged = _number_runs(both["blink_true"]), _number_runs(both["blink"].ffill())
    # Each run of flags may stand for one true blink, so a flag that is stuck on does not find them all.
    pairs = pd.DataFrame({"true": true, "flagged": flagged})[(true > 0) & (flagged > 0)]
    found = pairs.drop_duplicates("flagged")["true"].nunique()
    return Score(len(scored), raw_deg, filtered_deg, int(true.max(initial=0)), found, flagged.max(initial=0) - found)


def _number_runs(flags: pd.Series) -> np.ndarray:
    """1 throughout the first run of ones, 2 throughout the second, and so on; 0 between them."""
    on = (flags == 1).to_numpy()
    return np.cumsum(np.diff(on.astype(int), prepend=0) == 1) * on
