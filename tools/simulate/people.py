"""The synthetic test cohort: rendered people on whom no network was trained and no mapping was tuned.

They are filmed once, into the folder that RTGAZE_CACHE names or else ~/.cache/rtgaze. Delete its `people` folder
after changing the renderer, the participant or the set-up.

Each person's folder holds `video.mp4`, `targets.csv`, `truth.csv` (see `Film.save`) and `facts.json`.
The truth's `phase` runs through the set-up's kinds of target, and then through tests that the table
leaves out: `still`, and each of `DISPLACEMENTS`, with `moving` while the head is on its way.
"""

import json
import math
import tempfile
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from rtgaze.capture.decode import ImageMaker
from rtgaze.capture.video_file import VideoFile
from rtgaze.core.observation import Observation
from rtgaze.core.screen import Screen
from rtgaze.procedures import calibration, checks, head_guide
from rtgaze.vision.estimator import Estimator
from tools.data import CACHE
from tools.render.geometry import Camera
from tools.simulate import script
from tools.simulate.film import CameraPlace, Film
from tools.simulate.head_movements import HeadMove

SEEDS = range(200, 210)
CAMERA_PLACES: dict[int, CameraPlace] = {203: "below", 206: "left"}  # or else above
RATE_HZ = 15  # half of a camera's usual rate, since rendering is slow
# Left and right are the person's own. The order keeps each move short.
DISPLACEMENTS = {
    "shift_left": HeadMove(right_cm=-5),
    "shift_up": HeadMove(down_cm=-5),
    "shift_nearer": HeadMove(back_cm=-5),
    "shift_right": HeadMove(right_cm=5),
    "shift_down": HeadMove(down_cm=5),
    "shift_farther": HeadMove(back_cm=5),
    "turn_left": HeadMove(turn_right_deg=-15),
    "turn_up": HeadMove(turn_down_deg=-15),
    "turn_right": HeadMove(turn_right_deg=15),
    "turn_down": HeadMove(turn_down_deg=15),
}
TARGET_S = 0.9


def cohort_folder() -> Path:
    return CACHE / "people"


def person_folder(seed: int, size_px: tuple[int, int]) -> Path:
    """The folder of one person, who is filmed first if need be. It appears only once it is complete."""
    folder = cohort_folder() / f"{seed}-{size_px[0]}x{size_px[1]}"
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".filming-", dir=folder.parent) as scratch:
            filmed = Path(scratch) / "person"
            _film(seed, size_px, filmed)
            if not folder.is_dir():  # Another process may have got there first.
                filmed.rename(folder)
    return folder


def session_script(screen: Screen, rng: np.random.Generator) -> list[script.Cue]:
    """The guided set-up without its instructions, and then tests at random places."""

    def shuffled_px(places: Sequence[tuple[float, float]]) -> np.ndarray:
        return rng.permutation(np.round(np.multiply(places, 2 * screen.centre_px)))

    cues = script.dots(
        shuffled_px([*product(calibration.GRID, calibration.GRID)]), calibration.MIN_LETTER_S, "calibration"
    )
    # People go a little past the guide's marks. They circle twice while turning, and once while leaning.
    reach, direction, start = rng.uniform(1.05, 1.3), rng.choice([-1, 1]), rng.uniform(0, math.tau)
    for step in calibration.HEAD_STEPS:
        moving = script.dots(shuffled_px(step.places), calibration.HEAD_TARGET_S, step.kind)
        for frame in range(0, len(moving), round(script.HEAD_MOVE_S * script.RATE_HZ / 2)):
            angle = start + direction * math.tau * step.targets_per_mark * frame / len(moving)
            x, y = reach * math.cos(angle), reach * math.sin(angle)
            if step.movement == "turn":
                move = HeadMove(turn_right_deg=x * head_guide.TURN_DEG, turn_down_deg=y * head_guide.TURN_DEG)
            else:
                move = HeadMove(right_cm=x * head_guide.LEAN_CM, back_cm=y * head_guide.LEAN_CM)
            moving[frame] = replace(moving[frame], head=move)
        cues += moving
    cues += script.with_head_move(script.dots(shuffled_px(checks.PLACES), 1.0, "validation"), HeadMove())
    cues += script.dots(script.scatter(screen, 10, rng), TARGET_S, "still")
    pairs_px = script.scatter(screen, 2 * len(DISPLACEMENTS), rng).reshape(-1, 2, 1, 2)
    for (name, move), (first_px, second_px) in zip(DISPLACEMENTS.items(), pairs_px, strict=True):
        # The eyes find the first target while the head moves, so it needs less time afterwards.
        cues += script.with_head_move(script.dots(first_px, script.HEAD_MOVE_S, "moving"), move)
        cues += script.dots(first_px, 0.5, name) + script.dots(second_px, TARGET_S, name)
    return cues


def _film(seed: int, size_px: tuple[int, int], folder: Path) -> None:
    rng = np.random.default_rng([seed, 5])
    screen = Screen(1920, 1080, 53, 30, distance_cm=round(rng.uniform(50, 70)))
    film = Film(seed, screen, CAMERA_PLACES.get(seed, "above"))
    film.camera = Camera(
        width_px=size_px[0], height_px=size_px[1], focal_px=round(rng.uniform(500, 800) * size_px[1] / 480)
    )
    folder.mkdir()
    film.save(
        session_script(screen, rng), folder / "video.mp4", folder / "targets.csv", folder / "truth.csv", rate_hz=RATE_HZ
    )
    (folder / "facts.json").write_text(json.dumps(film.facts(), indent=2), encoding="utf-8")


def observe(video: Path) -> list[Observation | None]:
    estimator, to_image = Estimator(), ImageMaker()
    with closing(VideoFile(video, paced=False)) as source:
        return [estimator.observe(to_image(picture), time_s) for _, time_s, _, picture, *_ in source.frames()]
