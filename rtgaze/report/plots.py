"""What the report's figures share. No figure holds a camera frame or a stimulus picture, which may show a face."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's, which colour-blind people can tell apart.
COLOURS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#56b4e9", "#e69f00"
BLUE, ORANGE, GREEN = COLOURS[:3]
INK, GREY = "#1d232a", "#8a939c"
WIDTH_IN = 9.0
STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # users' names stay text
    "text.usetex": False,
    "svg.fonttype": "none",  # and the browser finds a font for them
    "svg.hashsalt": "rtgaze",
    "svg.image_inline": True,
    "font.family": ["DejaVu Sans", "sans-serif"],
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


class Plot(NamedTuple):
    caption: str
    uri: str


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def blank(height_in: float) -> Figure:
    return Figure((WIDTH_IN, height_in), layout="constrained")


def panels(columns: int, height_in: float, rows: int = 1, **options: Any) -> tuple[Figure, list[Axes]]:
    figure = blank(height_in)
    return figure, list(figure.subplots(rows, columns, squeeze=False, **options).flat)


def finish(figure: Figure, caption: str) -> Plot:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", dpi=150, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return Plot(caption, "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode())


def as_screen(axes: Axes, unit: str) -> None:
    """Equal scales, y down."""
    axes.set(aspect="equal", xlabel=f"x, {unit}", ylabel=f"y, {unit}")
    axes.yaxis.set_inverted(True)


def short(text: str, length: int = 28) -> str:
    """A user's text, fit for a label."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text if len(text) <= length else text[: length - 1] + "…"
