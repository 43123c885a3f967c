"""The experiment's window: its screen, and its units."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from psychopy.tools.monitorunittools import convertToPix

from rtgaze.core.errors import RtgazeError
from rtgaze.core.screen import Screen

UNITS = ("pix", "height", "norm", "cm", "deg")


@dataclass(frozen=True)
class Geometry:
    """Window units have their origin at the centre, y up. All of `UNITS` are linear, PsychoPy's `deg` too."""

    screen: Screen
    px_per_unit: tuple[float, float] = (1.0, 1.0)

    def to_window(self, x_px: float, y_px: float) -> tuple[float, float]:
        """Return a place in screen pixels in the window's units."""
        across, up = self.px_per_unit
        return (x_px - self.screen.width_px / 2) / across, (self.screen.height_px / 2 - y_px) / up

    def to_screen(self, x: float, y: float) -> tuple[float, float]:
        """Return a place in the window's units in screen pixels."""
        across, up = self.px_per_unit
        return self.screen.width_px / 2 + x * across, self.screen.height_px / 2 - y * up


def geometry_of(windows: Iterable[Mapping[str, Any]], display: Screen) -> Geometry:
    """Return the geometry of the windows that ioHub was told of. Without any, positions are in `pix`.

    ioHub's own conversion is not used: it makes up a size and a distance for a monitor that was never saved.
    """
    size_px = (display.width_px, display.height_px)
    sizes = [(tuple(window["size"] / (2 if window["useRetina"] else 1)), window) for window in windows]
    if not sizes:
        return Geometry(display)
    window, zoom = next(((w, size[0] / size_px[0]) for size, w in sizes if _fills(size, size_px)), (None, 1))
    if window is None:
        raise RtgazeError(f"No window fills the screen of {display}, so there is no gaze. Make it full-screen.")
    if window["units"] not in UNITS:
        raise RtgazeError(f"The window's units are {window['units']}. Use one of {', '.join(UNITS)}.")
    monitor = window["monitor"] or {}
    stand_in = SimpleNamespace(size=window["size"], useRetina=window["useRetina"], monitor=monitor.get("monitor"))
    try:
        across, up = (convertToPix((0, 0), (1.0, 1.0), window["units"], stand_in) / zoom).tolist()
    except ValueError:
        raise RtgazeError(
            f"Units of {window['units']} need the monitor's size and distance. Give them in the Monitor Center."
        ) from None
    # Settings with other pixels describe another monitor, as those of PsychoPy's testMonitor do.
    resolution = monitor.get("resolution")
    described = resolution is not None and tuple(resolution) in (size_px, tuple(window["size"]))
    if not (described and monitor["width"]):
        return Geometry(display, (across, up))
    width_cm, distance_cm = float(monitor["width"]), monitor["distance"] and float(monitor["distance"])
    height_cm = round(width_cm * display.height_px / display.width_px, 2)
    return Geometry(Screen(*size_px, width_cm, height_cm, distance_cm or None), (across, up))


def _fills(window_px: tuple[float, ...], display_px: tuple[int, int]) -> bool:
    """A window can have more pixels than its display.

    Windows tells ioHub a scaled desktop's size, and the experiment the true one once it has shown a Qt dialog.
    """
    zoom = window_px[0] / display_px[0]
    return window_px == display_px or (zoom > 1 and abs(window_px[1] / zoom - display_px[1]) <= 1)
