"""The screen's size from a bank card, and the viewing distance from the blind spot (Saxena et al. 2023)."""

import math
from dataclasses import replace
from statistics import mean

from rtgaze.core.screen import Screen
from rtgaze.procedures.scene import Disc, Procedure, Rectangle, Scene, Shape
from rtgaze.procedures.stage import Stage
from rtgaze.procedures.steps import DEAF_S, NO, YES, ask

CARD_CM = (8.560, 5.398)  # ISO 7810 ID-1
CARD_STEPS = {"up": 1.04, "down": 1 / 1.04, "right": 1.003, "left": 1 / 1.003}
CARD_SHARES = (0.04, 0.5)  # of the screen's width

BLIND_SPOT_DEG = 13.5
SWEEPS = 5
SQUARE_CM = 12.0  # right of the centre, where the screen is wide enough
START_GAP_CM = 5.0
SWEEP_CM_S = 3.0
LEFT_EYE_CM = -3.15
MAX_DISAGREEMENT = 0.15  # of one sweep with the mean
LIKELY_CM = (28, 200)


def measure_screen(stage: Stage) -> Procedure[Screen]:
    """The stage's screen with its size, or as it was if this is skipped. Pixels are taken to be square."""
    screen = stage.screen
    card_px = CARD_CM[0] / screen.or_typical().cm_per_px[0]
    adjusted = False  # the first picture is a guess, and must not pass for a measurement
    while True:
        flip = yield _card_scene(stage, round(card_px))
        for key in flip.keys:
            if key in CARD_STEPS:
                low_px, high_px = (share * screen.width_px for share in CARD_SHARES)
                card_px, adjusted = min(max(card_px * CARD_STEPS[key], low_px), high_px), True
            elif key == NO:
                return screen
            elif key == YES and adjusted:
                cm_per_px = CARD_CM[0] / round(card_px)
                width_cm, height_cm = (round(px * cm_per_px, 2) for px in (screen.width_px, screen.height_px))
                return replace(screen, width_cm=width_cm, height_cm=height_cm)


def measure_distance(stage: Stage) -> Procedure[Screen]:
    """The stage's screen, whose size must be known, with the distance; as it was if this is skipped."""
    text = "distance"
    while True:
        words = stage.text(stage.texts[text], 0.22)
        shapes = (words, *_square_and_dot(stage, START_GAP_CM), stage.hint("go_on_or_skip"))
        if (yield from ask(stage.scene("instruction", *shapes, text=text), (YES, NO))) == NO:
            return stage.screen
        distances_cm = yield from _sweeps(stage)
        if not _agree(distances_cm):
            text = "distance_unsure"
            continue
        distance_cm = round(mean(distances_cm), 1)
        result = stage.scene(
            "distance",
            stage.text(stage.texts["distance_result"], 0.38),
            stage.text(f"{distance_cm:.0f} cm", 0.52, 9, stage.good),
            stage.hint("accept_or_redo"),
            sweeps_cm=[round(each, 1) for each in distances_cm],
        )
        if (yield from ask(result, (YES, NO))) == YES:
            return replace(stage.screen, distance_cm=distance_cm)
        text = "distance"


def blind_spot_distance_cm(square_cm: float, dot_cm: float) -> float:
    """The distance at which two places, right of the screen's centre, are `BLIND_SPOT_DEG` apart to the left eye.

    It is 0 where there is none.
    """
    square, dot = square_cm - LEFT_EYE_CM, dot_cm - LEFT_EYE_CM
    tangent, gap = math.tan(math.radians(BLIND_SPOT_DEG)), square - dot
    # atan(square / d) - atan(dot / d) is the angle, which makes a quadratic in d.
    discriminant = gap**2 - 4 * tangent**2 * square * dot
    return (gap + math.sqrt(discriminant)) / (2 * tangent) if discriminant >= 0 else 0.0


def square_place_cm(screen: Screen) -> float:
    """Return how far from the screen's middle the blind-spot test puts its square."""
    return min(SQUARE_CM, 0.44 * float(screen.cm_per_px[0]) * screen.width_px)


def _sweeps(stage: Stage) -> Procedure[list[float]]:
    """Fewer than `SWEEPS` distances if the dot reached the edge without vanishing."""
    square_cm = square_place_cm(stage.screen)
    edge_gap_cm = square_cm - stage.screen.to_cm((0, 0))[0]
    distances_cm: list[float] = []
    for number in range(1, SWEEPS + 1):
        gap_cm = START_GAP_CM
        first = yield stage.scene("sweep", *_square_and_dot(stage, gap_cm), number=number)
        while True:
            flip = yield stage.scene("sweep", *_square_and_dot(stage, gap_cm), number=number)
            if YES in flip.keys and flip.time - first.time >= DEAF_S:
                break
            gap_cm = START_GAP_CM + SWEEP_CM_S * (flip.time - first.time)
            if gap_cm > edge_gap_cm or NO in flip.keys:
                return distances_cm
        distances_cm.append(blind_spot_distance_cm(square_cm, square_cm - gap_cm))
    return distances_cm


def _agree(distances_cm: list[float]) -> bool:
    if len(distances_cm) < SWEEPS or not LIKELY_CM[0] <= (middle_cm := mean(distances_cm)) <= LIKELY_CM[1]:
        return False
    return all(abs(each / middle_cm - 1) <= MAX_DISAGREEMENT for each in distances_cm)


def _square_and_dot(stage: Stage, gap_cm: float) -> list[Shape]:
    square_cm = square_place_cm(stage.screen)
    (square_x, y), (dot_x, _) = stage.screen.from_cm([(square_cm, 0), (square_cm - gap_cm, 0)]).tolist()
    side_px = 0.7 / stage.screen.cm_per_px[0]
    return [Rectangle((square_x, y), (side_px, side_px), stage.ink), Disc((dot_x, y), side_px / 2, stage.bad)]


def _card_scene(stage: Stage, width_px: int) -> Scene:
    x, y = stage.at(0.5, 0.52)
    mm = width_px / CARD_CM[0] / 10
    return stage.scene(
        "card",
        Rectangle((x, y), (width_px, 10 * CARD_CM[1] * mm), stage.good, corner_px=3.2 * mm),
        Rectangle((x - 27 * mm, y - 4 * mm), (12 * mm, 9 * mm), (235, 200, 110), corner_px=1.5 * mm),
        *(Rectangle((x + at * mm, y + 11 * mm), (14 * mm, 2.5 * mm), stage.background) for at in (-26, -9, 8, 25)),
        stage.text(stage.texts["card"], 0.13),
        stage.hint("card_keys", 0.88),
        stage.hint("go_on_or_skip"),
    )
