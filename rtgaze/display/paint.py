"""Paint each kind of shape as a small picture, which a window then places. Text may be in any script."""

import math
import unicodedata
import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

import pygame

from rtgaze.core.errors import RtgazeError
from rtgaze.procedures.scene import Disc, Image, Line, Point, Rectangle, Shape, Text

OVERSAMPLING = 3  # for smooth edges
LONGEST_LINE_PX = 4000  # a wild gaze must not ask for a picture without bounds
PREFERRED_FONTS = ("segoeui", "helveticaneue", "notosans", "dejavusans", "arial")
NO_SUCH_CHARACTER = "\uffff"
# Scripts whose letters join or change places, which SDL does only when it is given their ISO 15924 code.
SHAPED = {
    "ARABIC": "Arab",
    "BENGALI": "Beng",
    "DEVANAGARI": "Deva",
    "GUJARATI": "Gujr",
    "GURMUKHI": "Guru",
    "HEBREW": "Hebr",
    "KANNADA": "Knda",
    "KHMER": "Khmr",
    "MALAYALAM": "Mlym",
    "MYANMAR": "Mymr",
    "SINHALA": "Sinh",
    "TAMIL": "Taml",
    "TELUGU": "Telu",
    "THAI": "Thai",
}
RIGHT_TO_LEFT = ("Arab", "Hebr")


def at_origin(shape: Shape) -> tuple[Shape, Point]:
    """Separate a shape from its place, so that a shape that only moves is painted once.

    Returns:
        The same shape centred on (0, 0), and the point at which to centre its picture.
    """
    if not isinstance(shape, Line):
        return replace(shape, centre=(0, 0)), shape.centre
    shown = min(LONGEST_LINE_PX / max(math.dist(shape.start, shape.end), 1), 1)
    right, down = (shown * (end - start) / 2 for start, end in zip(shape.start, shape.end, strict=True))
    return replace(shape, start=(-right, -down), end=(right, down)), (shape.start[0] + right, shape.start[1] + down)


def paint(shape: Shape) -> pygame.Surface:
    """Paint a shape that `at_origin` returned.

    Returns:
        Its picture, which is transparent around it. An image keeps its own size, and is scaled as it is placed.

    Raises:
        RtgazeError: No installed font can draw its text.
    """
    match shape:
        case Text():
            return _paint_text(shape)
        case Image(pixels=pixels):
            return pygame.image.frombytes(pixels.rgb, (pixels.width, pixels.height), "RGB")
        case Disc(centre, radius_px, colour, line_px):
            return _rounded(Rectangle(centre, (2 * radius_px, 2 * radius_px), colour, line_px, radius_px))
        case Rectangle():
            return _rounded(shape)
        case Line(start, end, colour, line_px):
            bar = _rounded(Rectangle((0, 0), (math.dist(start, end), line_px), colour))
            # A clear border, which the rotation blends into the edges.
            padded = pygame.Surface((bar.width + 4, bar.height + 4), pygame.SRCALPHA)
            padded.fill((*colour, 0))
            padded.blit(bar, (2, 2))
            return pygame.transform.rotozoom(padded, -math.degrees(math.atan2(end[1], end[0])), 1)


def _rounded(shape: Rectangle) -> pygame.Surface:
    size_px = [max(round(side), 1) for side in shape.size_px]
    zoom = OVERSAMPLING if shape.corner_px else 1
    surface = pygame.Surface([zoom * side for side in size_px], pygame.SRCALPHA)
    surface.fill((*shape.colour, 0))
    line_px, corner_px = math.ceil(zoom * shape.line_px), round(zoom * shape.corner_px)
    pygame.draw.rect(surface, shape.colour, surface.get_rect(), line_px, corner_px)
    return pygame.transform.smoothscale(surface, size_px)


def _paint_text(text: Text) -> pygame.Surface:
    font = pygame.font.Font(font_for(text.text), max(round(text.height_px), 8))
    font.align = pygame.FONT_CENTER
    font.set_linesize(round(1.45 * text.height_px))
    names = (unicodedata.name(character, "").partition(" ")[0] for character in text.text)
    if script := next((SHAPED[name] for name in names if name in SHAPED), None):
        font.set_script(script)
        font.set_direction(pygame.DIRECTION_RTL if script in RIGHT_TO_LEFT else pygame.DIRECTION_LTR)
    return font.render(text.text.strip() or " ", True, text.colour, wraplength=round(text.wrap_px))


@cache
def font_for(text: str) -> str:
    """Return the path of the first installed font that has every character of `text`.

    Raises:
        RtgazeError: There is none, so the participant would see empty boxes.
    """
    pygame.font.init()
    characters = [c for c in dict.fromkeys(text) if unicodedata.category(c)[0] != "Z" and c not in "\n\r\t"]
    fewest = characters
    for path in _font_paths():
        try:
            missing = _missing_characters(pygame.font.Font(path, 16), characters)
        except (pygame.error, OSError):  # a font that SDL cannot read
            continue
        if not missing:
            return path
        fewest = min(fewest, missing, key=len)
    raise RtgazeError(
        f"No installed font has all the characters of {text[:30]!r}, such as U+{ord(fewest[0]):04X}. "
        "Install one for that script, as from the Noto family."
    )


def _missing_characters(font: pygame.font.Font, characters: list[str]) -> list[str]:
    """SDL draws a font's placeholder for a character that it lacks, and does not say so."""

    def drawn(character: str) -> bytes:
        return pygame.image.tobytes(font.render(f" {character}", False, "white", "black"), "RGB")

    placeholder = drawn(NO_SUCH_CHARACTER)
    return [c for c in characters if unicodedata.category(c) != "Cf" and drawn(c) == placeholder]


def _font_paths() -> Iterator[str]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pygame warns where the system has no list of fonts
        installed = pygame.font.get_fonts()
    yield from (path for name in PREFERRED_FONTS if name in installed and (path := pygame.font.match_font(name)))
    yield str(Path(pygame.__file__).with_name(pygame.font.get_default_font()))
    yield from (path for name in sorted(installed) if (path := pygame.font.match_font(name)))
