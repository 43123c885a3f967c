"""A PsychoPy window that shows scenes. It lives in ioHub's process, as every tracker's calibration does."""

import math
from functools import lru_cache
from typing import Any

import gevent
import PIL.Image
from psychopy import visual
from psychopy.iohub.constants import EventConstants
from psychopy.iohub.devices.keyboard import KeyboardPressEvent
from pylsl import local_clock

from rtgaze.display.paint import at_origin, paint, pygame  # after the settings that rtgaze.display makes
from rtgaze.procedures.scene import Colour, Flip, Image, Scene, Shape

CACHED_SHAPES = 256


class Window:
    """Fills ioHub's `display`. Keys come from ioHub's keyboard, which hears them whichever window has the focus."""

    def __init__(self, server: Any, display: Any, background: Colour) -> None:
        self._server, self._keyboard = server, server.deviceDict["Keyboard"]
        self._window = visual.Window(
            display.getPixelResolution(),
            screen=display.getIndex(),
            fullscr=True,
            allowGUI=False,
            units="pix",
            color=background,
            colorSpace="rgb255",
            checkTiming=False,
            autoLog=False,
        )
        self._window.mouseVisible = False
        left, top, right, bottom = display.getBounds()
        self._centre_px = (right - left) / 2, (bottom - top) / 2
        self._period_s = display.getRetraceInterval()
        self._stimulus, self._picture = lru_cache(CACHED_SHAPES)(self._make), lru_cache(1)(self._make)
        self._last_flip = 0.0
        self._keys: list[str] = []
        self._keyboard._addEventListener(self, [EventConstants.KEYBOARD_PRESS])

    def __enter__(self) -> "Window":
        return self

    def __exit__(self, *exception: object) -> None:
        self._keyboard._removeEventListener(self)
        self._keyboard.clearEvents()  # or the experiment would act on them
        self._server.clearEventBuffer()
        self._stimulus.cache_clear()
        self._picture.cache_clear()
        self._window.close()

    def show(self, scene: Scene) -> Flip:
        """Takes one refresh, and lets ioHub do its other work meanwhile."""
        for shape in scene.shapes:
            centred, (x, y) = at_origin(shape)
            stimulus, (width, height) = (self._picture if isinstance(shape, Image) else self._stimulus)(centred)
            # On whole pixels, and always rounded the same way, so that the parts of a figure stay together.
            x, y = math.floor(x - width / 2) + width / 2, math.floor(y - height / 2) + height / 2
            stimulus.pos = x - self._centre_px[0], self._centre_px[1] - y
            stimulus.draw()
        self._window.flip()
        flipped = local_clock()
        taken_s = flipped - self._last_flip
        gevent.sleep(self._period_s - taken_s if taken_s < 0.75 * self._period_s else 0.0005)  # where vsync is off
        self._last_flip = local_clock()
        self._server.processDeviceEvents()
        keys, self._keys = self._keys, []
        return Flip(flipped, tuple(keys))

    def _make(self, shape: Shape) -> tuple[visual.ImageStim, tuple[int, int]]:
        """Painted as in the stand-alone window, so that both show the same targets."""
        surface = paint(shape)
        image = PIL.Image.frombytes("RGBA", surface.size, pygame.image.tobytes(surface, "RGBA"))
        width, height = map(round, shape.size_px if isinstance(shape, Image) else surface.size)
        stimulus = visual.ImageStim(self._window, image, size=(width, height), interpolate=True, autoLog=False)
        return stimulus, (width, height)

    def _handleEvent(self, event: list[Any]) -> None:
        key = KeyboardPressEvent.createEventAsDict(event)["key"]
        key = key.decode() if isinstance(key, bytes) else key
        self._keys.append("space" if key == " " else key)
