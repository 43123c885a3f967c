"""The battery's stimuli."""

import math

from rtgaze.core.screen import Box
from rtgaze.procedures.scene import Disc, Point, Rectangle, Shape
from rtgaze.procedures.stage import BLACK, WHITE, Stage

TARGET_DEG = 0.6
PURSUIT_TARGET_DEG = 0.5


def fixation_target(stage: Stage, place: Point) -> list[Shape]:
    """A bullseye with a cross-hair."""
    size_px = stage.size_px(TARGET_DEG)
    bars = [
        Rectangle(place, size, stage.background) for size in ((size_px + 2, size_px / 4), (size_px / 4, size_px + 2))
    ]
    return [Disc(place, size_px / 2, stage.ink), *bars, Disc(place, size_px / 8, stage.ink)]


def pursuit_target(stage: Stage, place: Point) -> list[Shape]:
    """Black round white as in the paper, or the reverse on a dark screen."""
    radius_px = stage.size_px(PURSUIT_TARGET_DEG / 2)
    return [Disc(place, radius_px, stage.ink), Disc(place, radius_px / 2, WHITE if stage.ink == BLACK else BLACK)]


def cross(stage: Stage, place: Point) -> list[Shape]:
    size_px = stage.size_px(TARGET_DEG)
    return [Rectangle(place, size, stage.ink) for size in ((size_px, size_px / 7), (size_px / 7, size_px))]


def rangoli(stage: Stage, zone: Box) -> list[Shape]:
    """Five rosettes within a zone, so that there is more than one centre to look at."""
    line_px = max(zone.height / 90, 1)
    shapes: list[Shape] = []
    corners = [(across, down, 0.17) for across in (0.19, 0.81) for down in (0.29, 0.71)]
    for across, down, share in [(0.5, 0.5, 0.38), *corners]:
        (x, y), radius_px = zone.point((across, down)).tolist(), share * zone.height
        for turn in (math.tau * petal / 8 for petal in range(8)):
            centre = x + 0.6 * radius_px * math.cos(turn), y + 0.6 * radius_px * math.sin(turn)
            shapes.append(Disc(centre, 0.4 * radius_px, stage.ink, line_px))
        shapes.append(Disc((x, y), 0.12 * radius_px, stage.ink))
    return shapes
