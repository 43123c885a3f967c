"""Left, right and away without a calibration: `python -m benchmarks.sides`."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from rtgaze.analysis.looks import sides
from rtgaze.core.screen import Screen
from rtgaze.gaze.sampler import GazeMap, Sampler
from tools.score.contenders import Rtgaze
from tools.score.protocols import observe_images, observe_stills, read_labels

SCREEN = Screen(1920, 1080, 53, 30, 60)
SEEDS = range(200, 230)
LOOKS = 6  # of each kind


def judged(observations: Iterable[Any], screen: Screen) -> np.ndarray:
    return sides(pd.DataFrame([Sampler().sample(0, 0, seen, GazeMap()) for seen in observations]), screen)


def rendered(seed: int) -> pd.DataFrame:
    """Looks at a picture on either side, and 15° to 30° beyond an edge with the head turned half the way."""
    from tools.simulate.film import Film
    from tools.simulate.head_movements import HeadMove

    rng, film, images, shown = np.random.default_rng(seed), Film(seed, SCREEN), [], []
    film.participant.lids.blinks_per_minute = 0
    edge_deg = SCREEN.to_deg(2 * SCREEN.centre_px)
    for number, side in enumerate(("left", "right", "away") * LOOKS):
        place_deg = rng.uniform((8, -8), (20, 8)) * (-1 if side == "left" else 1, 1)
        if side == "away":
            axis = int(rng.random() < 0.33)
            place_deg[axis] = rng.choice([-1, 1]) * (edge_deg[axis] + rng.uniform(15, 30))
        film.participant.step(2 * number, SCREEN.from_deg(place_deg))
        right_deg, down_deg = place_deg * (0.5 if side == "away" else 0.2)
        film.participant.move_head(HeadMove(turn_right_deg=right_deg, turn_down_deg=down_deg))
        images.append(film.step(2 * number + 1.2, None)[0])
        shown.append(side)
    return pd.DataFrame({"shown": shown, "seen": judged(observe_images(Rtgaze(stills=True), images), SCREEN)})


def real() -> pd.DataFrame:
    labels = read_labels()
    seen = judged(observe_stills(Rtgaze(stills=True), labels), Screen(1536, 864, 30, 16.9, 50))
    across = labels["x"] / labels["screen_w"] - 0.5
    return labels.assign(
        shown=np.where(across > 0, "right", "left"), seen=seen, column=np.where(abs(across) > 0.25, "outer", "inner")
    )


def main() -> None:
    looks, stills = pd.concat(map(rendered, SEEDS), ignore_index=True), real()
    print(f"Synthetic, {len(SEEDS)} people:\n{pd.crosstab(looks['shown'], looks['seen'], normalize='index').round(2)}")
    print(
        f"Real stills:\n{pd.crosstab([stills['column'], stills['shown']], stills['seen'], normalize='index').round(2)}"
    )
    print((stills["shown"] == stills["seen"]).groupby([stills["column"], stills["person"]]).mean().round(2).to_string())


if __name__ == "__main__":
    main()
