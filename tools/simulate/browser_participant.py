"""A rendered participant who takes part in an online study, and goes only by what the page shows."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import count, cycle, islice, product
from typing import Any, NamedTuple

import numpy as np

from rtgaze.core.screen import Screen
from rtgaze.procedures import calibration, checks
from rtgaze.procedures.head_guide import LEAN_CM, TURN_DEG
from tools.simulate.browser import PAGE_PX, Lens
from tools.simulate.head_movements import HeadMove
from tools.simulate.script import HEAD_MOVE_S

SCREEN = Screen(*PAGE_PX, width_cm=43.84, height_cm=24.66, distance_cm=55.0)  # where jsPsych's card is right as it is
BLIND_SPOT_DEG = 13.5
RATE_HZ = 30
STILLS = 5
GOLDEN_ANGLE = 2.4  # so that a pose has nothing to do with its target's place
PICTURE_PLACES = [(across, down) for down in (0.25, 0.75) for across in (0.25, 0.75)]
WORD_DELAYS_S = (0.3, 0.9, 0.5, 1.1, 0.4, 0.7, 0.6, 1.0)

# Reports where something has appeared, and answers each letter: the first bar of an E is opposite to its open side.
EYES = """
const report = (kind, x, y) => saw({ kind, x, y, time_s: (performance.timeOrigin + performance.now()) / 1000 });
const { setTransform, roundRect } = CanvasRenderingContext2D.prototype;
let place = "";
CanvasRenderingContext2D.prototype.setTransform = function (...matrix) {
  const [x, y] = matrix.slice(4).map((value) => value / devicePixelRatio);
  if (place !== (place = `${x} ${y}`)) report("drawing", x, y);
  window.openSide = null;
  setTransform.apply(this, matrix);
};
CanvasRenderingContext2D.prototype.roundRect = function (x, y, width, height, corner) {
  const [right, down] = [x + width / 2, y + height / 2];
  window.openSide ??= Math.abs(right) > Math.abs(down) ? (right < 0 ? "Right" : "Left") : down < 0 ? "Down" : "Up";
  roundRect.call(this, x, y, width, height, corner);
};
const seen = new WeakSet();
new MutationObserver(() => {
  const shown = document.querySelector("#cross, #word");
  if (!shown || seen.has(shown)) return;
  seen.add(shown);
  requestAnimationFrame(() => {
    const meant = shown.id === "word" ? document.querySelector(`img[src$="/${shown.textContent}.png"]`) : shown;
    const box = meant.getBoundingClientRect();
    report(shown.id, box.x + box.width / 2, box.y + box.height / 2);
  });
}).observe(document, { childList: true, subtree: true });
"""
# Starts the dot and stops it where it enters the blind spot, without waiting for it to get there.
BLIND_SPOT = """(apartPx) => {
  const [square, dot] = ["square", "circle"].map((name) => document.querySelector(`#virtual-chinrest-${name}`).style);
  const press = () => ["keydown", "keyup"].forEach((type) =>
    document.body.dispatchEvent(new KeyboardEvent(type, { key: " ", bubbles: true })));
  press();
  dot.left = `${parseFloat(square.left) - apartPx}px`;
  press();
}"""


class Still(NamedTuple):
    image: np.ndarray
    gaze_px: np.ndarray


class Sight(NamedTuple):
    """Something that appeared on the page, at a time since the epoch. For a word, the place is that of its picture."""

    kind: str
    x: float
    y: float
    time_s: float


def render_stills(seed: int = 0) -> dict[tuple[float, float], list[Still]]:
    """Render a person a few times at each place of the full calibration, the quick validation and the pictures.

    The head turns and leans half as far as it is asked to, since it jumps from one pose to the next, and the tracker
    would take a larger jump for someone else. It has shifted a little by the time of the pictures. Needs OpenGL.
    """
    from tools.simulate.film import Film

    def circle(
        places: Sequence[tuple[float, float]], turn_deg: float, lean_cm: float
    ) -> Iterator[tuple[Any, HeadMove]]:
        for number, place in enumerate(places):
            x, y = np.cos(number * GOLDEN_ANGLE), np.sin(number * GOLDEN_ANGLE)
            yield place, HeadMove(lean_cm * x, 0, lean_cm * y, turn_deg * x, turn_deg * y)

    looks = [
        *circle([*product(calibration.GRID, calibration.GRID), *checks.QUICK_PLACES, (0.5, 0.5)], 0, 0),
        *circle(calibration.TURN_PLACES, TURN_DEG / 2, 0),
        *circle(calibration.LEAN_PLACES, 0, LEAN_CM / 2),
        *circle(checks.QUICK_MOVED_STEP.places, TURN_DEG / 2, 0),
        *circle(PICTURE_PLACES, 3, 2),
    ]
    film, stills = Film(seed, SCREEN), {}
    for number, (shares, move) in enumerate(looks):
        x, y = np.multiply(shares, PAGE_PX)
        film.participant.step(4 * number, (x, y))
        film.participant.move_head(move, HEAD_MOVE_S)
        frames = (film.step(4 * number + 1 + step / RATE_HZ, None) for step in range(2 * RATE_HZ))
        fixating = (Still(image, state.gaze_px) for image, state in frames if state.event == "fixation")
        stills[x, y] = list(islice(fixating, STILLS))
    return stills


class Watcher:
    """Sits at a browser's camera, and looks at the nearest rendered place to whatever appears on a page.

    The pictures are rendered beforehand, so that a busy machine cannot starve the camera.

    Attributes:
        sights: What the page showed.
        shown: What was in front of the camera, with the time since the epoch from which it was.
    """

    def __init__(self, page: Any, lens: Lens, stills: dict[tuple[float, float], list[Still]]) -> None:
        self.sights: list[Sight] = []
        self.shown: list[tuple[float, Still]] = []
        self._lens, self._stills = lens, list(stills.values())
        self._places_px = np.array(list(stills))
        self._looks, self._delays_s = [(0.0, 0)], cycle(WORD_DELAYS_S)
        self._closing, self._thread = threading.Event(), threading.Thread(target=self._sit, daemon=True)
        page.expose_function("saw", self._see)
        page.add_init_script(EYES)

    def __enter__(self) -> "Watcher":
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._closing.set()
        self._thread.join()

    def _see(self, fields: dict[str, Any]) -> None:
        self.sights.append(sight := Sight(**fields))
        nearest = int(np.linalg.norm(self._places_px - (sight.x, sight.y), axis=1).argmin())
        self._looks.append((sight.time_s + (next(self._delays_s) if sight.kind == "word" else 0), nearest))

    def _sit(self) -> None:
        converted, start_s = [[self._lens.convert(s.image) for s in place] for place in self._stills], time.time()
        for frame in count():
            if self._closing.wait(start_s + frame / RATE_HZ - time.time()):
                return
            place = next(place for time_s, place in reversed(self._looks) if time_s <= time.time())
            number = len(self.shown) % len(converted[place])
            self._lens.show(converted[place][number])
            self.shown.append((time.time(), self._stills[place][number]))


def take_part(page: Any, at_screen: Callable[[str], object] = lambda name: None) -> None:
    """Go through an example study, from its consent form to its thanks. `at_screen` is told each screen's name."""

    def press(screen: str, selector: str) -> None:
        page.wait_for_selector(selector)
        at_screen(screen)
        page.click(selector)

    press("consent", "button[name=agree]")
    press("full screen", ".rtgaze-message button[name=next]")
    page.wait_for_selector(".rtgaze-seating, .jspsych-btn")
    if page.is_visible(".jspsych-btn"):
        press("sound", ".jspsych-btn")
    press("seating", ".rtgaze-seating button")
    press("card", "#end_resize_phase")
    at_screen("blind spot")
    for _ in range(5):
        page.evaluate(BLIND_SPOT, float(SCREEN.from_deg([BLIND_SPOT_DEG, 0])[0] - SCREEN.centre_px[0]))
    press("distance", "#distance-report #proceed")
    while not page.is_visible("#thanks"):
        at_screen("task")
        page.keyboard.press("Space")
        if side := page.evaluate("window.openSide"):
            page.keyboard.press(f"Arrow{side}")
        page.wait_for_timeout(200)
    at_screen("thanks")
