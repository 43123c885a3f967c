"""The synthetic test cohort: 20 rendered people whom the networks never saw.

`python -m benchmarks.people` films those who are not yet in the cache, which is RTGAZE_CACHE or else
the user's cache folder. Delete its `people` folder after changing the renderer or the participant.

Each person's folder holds `video.mp4`, `targets.csv`, `truth.csv` (see `Film.save`) and `facts.json`.
The truth's `phase` runs through the targets table's four kinds, and then through tests that the table
leaves out: `still`, and each of `DISPLACEMENTS`, with `moving` while the head is on its way.
"""

import json
import os
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from rtgaze.capture.decode import ImageMaker
from rtgaze.capture.video_file import VideoFile
from rtgaze.core.observation import Observation
from rtgaze.core.screen import Screen
from rtgaze.vision.estimator import Estimator
from tools.simulate import script
from tools.simulate.film import CameraPlace, Film
from tools.simulate.head_movements import HeadMove

SEEDS = range(20)
# Both groups of three hold every skin tone and every eye shape. The other cameras are above the screen.
CAMERA_PLACES: dict[int, CameraPlace] = {
    4: "below",
    11: "below",
    15: "below",
    7: "left",
    14: "right",
    18: "left",
}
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
CALIBRATION_MARGIN = 0.07


def cohort_folder() -> Path:
    return Path(os.environ.get("RTGAZE_CACHE") or user_cache_path("rtgaze")) / "people"


def person_folder(seed: int) -> Path:
    """The folder of one person, who is filmed first if need be. It appears only once it is complete."""
    folder = cohort_folder() / f"{seed:02d}"
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".filming-", dir=folder.parent) as scratch:
            filmed = Path(scratch) / "person"
            _film(seed, filmed)
            if not folder.is_dir():  # Another process may have got there first.
                filmed.rename(folder)
    return folder


def session_script(screen: Screen, rng: np.random.Generator) -> list[script.Cue]:
    """About a minute: calibration, validation, and tests at random places."""
    points_px = script.grid(screen, 4, 4, CALIBRATION_MARGIN)
    # The top left point comes last, since the pursuit sets off from there.
    cues = script.dots(np.vstack([rng.permutation(points_px[1:]), points_px[0]]), TARGET_S, "calibration")
    cues += script.rectangle_pursuit(screen, 8, CALIBRATION_MARGIN)
    cues += script.head_exercise(screen)
    # Jittered, or the middle one would be the head exercise's dot, which the fit has seen.
    points_px = script.grid(screen, 3, 3, 0.15) + rng.choice([-1, 1], (9, 2)) * rng.integers(30, 70, (9, 2))
    cues += script.dots(rng.permutation(points_px), 1.0, "validation")
    cues += script.dots(script.scatter(screen, 10, rng), TARGET_S, "still")
    pairs_px = script.scatter(screen, 2 * len(DISPLACEMENTS), rng).reshape(-1, 2, 1, 2)
    for (name, move), (first_px, second_px) in zip(DISPLACEMENTS.items(), pairs_px, strict=True):
        # The eyes find the first target while the head moves, so it needs less time afterwards.
        cues += script.with_head_move(script.dots(first_px, script.HEAD_MOVE_S, "moving"), move)
        cues += script.dots(first_px, 0.5, name) + script.dots(second_px, TARGET_S, name)
    return cues


def _film(seed: int, folder: Path) -> None:
    rng = np.random.default_rng([seed, 5])
    screen = Screen(1920, 1080, 53, 30, distance_cm=round(rng.uniform(50, 70)))
    film = Film(seed, screen, CAMERA_PLACES.get(seed, "above"), focal_px=round(rng.uniform(500, 800)))
    folder.mkdir()
    film.save(session_script(screen, rng), folder / "video.mp4", folder / "targets.csv", folder / "truth.csv")
    (folder / "facts.json").write_text(json.dumps(film.facts(), indent=2), encoding="utf-8")


def main() -> None:
    for seed in SEEDS:
        print(person_folder(seed), flush=True)


if __name__ == "__main__":
    main()


def observe(video: Path) -> list[Observation | None]:
    estimator, to_image = Estimator(), ImageMaker()
    with closing(VideoFile(video, paced=False)) as source:
        return [estimator.observe(to_image(picture), time_s) for _, time_s, _, picture, _ in source.frames()]
