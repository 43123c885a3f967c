"""A window that shows scenes. Use it from the main thread only, as macOS demands.

It calls pygame's copy of SDL directly. pygame's own classes hold Python's interpreter lock while a window opens,
flips and closes, which would stall the tracker's threads and falsify their time stamps.
"""

import ctypes
import os
import re
import sys
import time
from ctypes import c_int, c_void_p
from pathlib import Path

import pygame
from pygame._sdl2 import video
from pylsl import local_clock

from rtgaze.core.errors import RtgazeError
from rtgaze.display.paint import at_origin, paint
from rtgaze.procedures.scene import Flip, Image, Scene, Shape

# Outside Windows, a library's handle also finds what that library links to.
_LIBRARY = str(Path(pygame.__file__).with_name("SDL2.dll")) if sys.platform == "win32" else video.__file__
# Slow calls let other threads run. Quick ones keep the lock, since getting it back can take milliseconds.
SLOW, QUICK = ctypes.CDLL(_LIBRARY), ctypes.PyDLL(_LIBRARY)
SLOW.SDL_CreateWindow.restype = SLOW.SDL_CreateRenderer.restype = QUICK.SDL_CreateTexture.restype = c_void_p
Rect = c_int * 4
# SDL's constants.
CENTRED_ON_DISPLAY, FULLSCREEN_DESKTOP, HIGH_DPI, VSYNC, RGBA32 = 0x2FFF0000, 0x1001, 0x2000, 0x4, 0x16762004

INVISIBLE_DRIVERS = ("dummy", "offscreen", "evdev")
SETTLE_S = 0.2  # going full screen takes the window manager a moment
CACHED_SHAPES = 128


def count_displays() -> int:
    """Return how many displays there are, or 0 where a window could not be seen."""
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        return 0
    try:
        pygame.display.init()
    except pygame.error:
        return 0
    if pygame.display.get_driver() in INVISIBLE_DRIVERS:
        return 0
    return screens if (screens := _count_x_screens()) > 1 else pygame.display.get_num_displays()


def _count_x_screens() -> int:
    """Some Linux labs give the participant's monitor an X screen of its own. Each screen then counts as a display."""
    if pygame.display.get_driver() != "x11":
        return 0
    xlib = ctypes.CDLL("libX11.so.6")
    xlib.XOpenDisplay.restype = c_void_p
    server = c_void_p(xlib.XOpenDisplay(None))
    count = xlib.XScreenCount(server)
    xlib.XCloseDisplay(server)
    return count


def _use_only_x_screen(number: int) -> None:
    """SDL tells displays apart by position, and all X screens start at (0, 0). Without XRandR it sees just one."""
    name = os.environ["DISPLAY"]
    pygame.display.quit()
    os.environ.update(DISPLAY=re.sub(r"(:\d+)(\.\d+)?$", rf"\1.{number}", name), SDL_VIDEO_X11_XRANDR="0")
    try:
        pygame.display.init()
    finally:
        os.environ["DISPLAY"] = name
        del os.environ["SDL_VIDEO_X11_XRANDR"]


class Window:
    """An open window, which closes at the end of a `with` block.

    Args:
        display: The display to fill, counted from 0.
        size: Asks for an ordinary window of this width and height, in place of a full screen.

    Attributes:
        size_px: The width and height in true pixels, also on a scaled screen.

    Raises:
        RtgazeError: There is no such display, or the graphics driver gives no window.
    """

    def __init__(self, display: int = 0, size: tuple[int, int] | None = None) -> None:
        if not 0 <= display < (displays := count_displays()):
            remedy = f"Give `display=` from 0 to {displays - 1}." if displays else "Run this on a desktop."
            raise RtgazeError(f"There is no display {display}. {remedy}")
        self._period_s = 1 / (pygame.display.get_desktop_refresh_rates()[display] or 60)
        if _count_x_screens() > 1:
            _use_only_x_screen(display)
            display = 0
        pygame.font.init()
        place, flags = CENTRED_ON_DISPLAY | display, HIGH_DPI | (0 if size else FULLSCREEN_DESKTOP)
        width, height = size or pygame.display.get_desktop_sizes()[display]
        self._window = c_void_p(SLOW.SDL_CreateWindow(b"rtgaze", place, place, width, height, flags))
        self._renderer = c_void_p(SLOW.SDL_CreateRenderer(self._window, -1, VSYNC) if self._window else None)
        if not self._renderer:
            reason = pygame.get_error()
            pygame.display.quit()
            raise RtgazeError(f"No window can be opened ({reason}). Check the graphics driver.")
        SLOW.SDL_RaiseWindow(self._window)
        pygame.mouse.set_visible(size is not None)
        pygame.key.stop_text_input()  # or an input method would take Space and the arrows
        self._textures: dict[Shape, tuple[c_void_p, tuple[int, int]]] = {}  # the most recently used is last
        self._shown: Scene | None = None
        self._last_flip = 0.0
        time.sleep(SETTLE_S)
        SLOW.SDL_PumpEvents()
        pygame.event.clear()
        QUICK.SDL_RenderGetViewport(self._renderer, viewport := Rect())
        self.size_px: tuple[int, int] = (viewport[2], viewport[3])

    def __enter__(self) -> "Window":
        return self

    def __exit__(self, *exception: object) -> None:
        SLOW.SDL_DestroyRenderer(self._renderer)  # and with it the textures
        SLOW.SDL_DestroyWindow(self._window)
        del self._renderer, self._window
        SLOW.SDL_PumpEvents()  # macOS takes the window down only now
        pygame.display.quit()

    def show(self, scene: Scene) -> Flip:
        """Show a scene, which takes one refresh of the display.

        Returns:
            The time at which the picture was up, on LSL's clock, and the keys that were pressed since the last
            call. Closing the window counts as Escape.
        """
        if scene != self._shown:
            self._draw(scene)
            self._flip()
            self._shown = scene
        flipped = local_clock()
        # Nothing waited for the refresh: there is no vsync, or there was nothing new to draw.
        if (taken_s := flipped - self._last_flip) < 0.75 * self._period_s:
            time.sleep(self._period_s - taken_s)
        self._last_flip = local_clock()
        keys = []
        for event in pygame.event.get():
            if event.type == pygame.KEYDOWN:
                keys.append(pygame.key.name(event.key))
            elif event.type in (pygame.QUIT, pygame.WINDOWCLOSE):
                keys.append("escape")
            elif event.type == pygame.WINDOWEXPOSED:
                self._shown = None
        return Flip(flipped, tuple(keys))

    def screenshot(self, scene: Scene) -> pygame.Surface:
        """Return the picture that `show` would put up for this scene."""
        self._draw(scene)
        return pygame.image.frombytes(self._read(*self.size_px), self.size_px, "RGBX")

    def _flip(self) -> None:
        """Return only once the picture is up, as PsychoPy's flip does. SDL may return while it is still queued."""
        SLOW.SDL_RenderPresent(self._renderer)
        # The next picture's first pixel cannot be drawn and read back before the swap is done.
        QUICK.SDL_RenderDrawPoint(self._renderer, 0, 0)
        self._read(1, 1)

    def _read(self, width: int, height: int) -> bytes:
        pixels = ctypes.create_string_buffer(4 * width * height)
        SLOW.SDL_RenderReadPixels(self._renderer, Rect(0, 0, width, height), RGBA32, pixels, 4 * width)
        return pixels.raw

    def _draw(self, scene: Scene) -> None:
        QUICK.SDL_SetRenderDrawColor(self._renderer, *pygame.Color(scene.background))
        QUICK.SDL_RenderClear(self._renderer)
        for shape in scene.shapes:
            centred, (x, y) = at_origin(shape)
            uploaded = self._textures.pop(centred) if centred in self._textures else self._upload(centred)
            texture, size_px = self._textures[centred] = uploaded
            width, height = shape.size_px if isinstance(shape, Image) else size_px
            # Always rounded the same way, so that the parts of a figure stay together.
            place = Rect(int((x - width / 2) // 1), int((y - height / 2) // 1), round(width), round(height))
            QUICK.SDL_RenderCopy(self._renderer, texture, None, place)
        for unused in list(self._textures)[:-CACHED_SHAPES]:
            QUICK.SDL_DestroyTexture(self._textures.pop(unused)[0])

    def _upload(self, shape: Shape) -> tuple[c_void_p, tuple[int, int]]:
        picture = paint(shape)
        if not (texture := c_void_p(QUICK.SDL_CreateTexture(self._renderer, RGBA32, 0, *picture.size))):
            raise RtgazeError(f"A shape cannot be drawn ({pygame.get_error()}). Check the graphics driver.")
        QUICK.SDL_UpdateTexture(texture, None, pygame.image.tobytes(picture, "RGBA"), 4 * picture.width)
        QUICK.SDL_SetTextureBlendMode(texture, int(not isinstance(shape, Image)))
        return texture, picture.size
