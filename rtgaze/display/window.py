"""A pygame window that shows scenes. Use it from the main thread only, as macOS demands."""

import ctypes
import os
import sys
import time
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import pygame
from pygame._sdl2 import video
from pygame._sdl2.video import Renderer, Texture
from pylsl import local_clock

from rtgaze.core.errors import RtgazeError
from rtgaze.display.paint import at_origin, paint
from rtgaze.procedures.scene import Flip, Image, Scene

CENTRED_ON_DISPLAY = 0x2FFF0000  # SDL_WINDOWPOS_CENTERED_DISPLAY(0)
INVISIBLE_DRIVERS = ("dummy", "offscreen", "evdev")
SETTLE_S = 0.2  # going full screen takes the window manager a moment
CACHED_SHAPES = 128


def count_displays() -> int:
    """0 where a window could not be seen."""
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        return 0
    try:
        pygame.display.init()
    except pygame.error:
        return 0
    return 0 if pygame.display.get_driver() in INVISIBLE_DRIVERS else pygame.display.get_num_displays()


class Window:
    """Fills a display, unless `size` asks for an ordinary window. `size_px` counts true pixels."""

    def __init__(self, display: int = 0, size: tuple[int, int] | None = None) -> None:
        if not 0 <= display < (displays := count_displays()):
            remedy = f"Give --display from 0 to {displays - 1}." if displays else "Run this on a desktop."
            raise RtgazeError(f"There is no display {display}. {remedy}")
        pygame.font.init()
        try:
            self._window = pygame.Window(
                "rtgaze",
                size or pygame.display.get_desktop_sizes()[display],
                (CENTRED_ON_DISPLAY | display,) * 2,
                fullscreen_desktop=size is None,
                allow_high_dpi=True,
            )
            self._renderer = Renderer(self._window, vsync=True)
        except RuntimeError as error:
            raise RtgazeError(f"No window can be opened ({error}). Check the graphics driver.") from error
        self._flip = flipper(self._window)
        self._window.focus()
        pygame.mouse.set_visible(size is not None)
        pygame.key.stop_text_input()  # or an input method would take Space and the arrows
        self._period_s = 1 / (pygame.display.get_desktop_refresh_rates()[display] or 60)
        self._texture = lru_cache(CACHED_SHAPES)(lambda shape: Texture.from_surface(self._renderer, paint(shape)))
        self._shown: Scene | None = None
        self._last_flip = 0.0
        time.sleep(SETTLE_S)
        pygame.event.clear()
        self.size_px: tuple[int, int] = self._renderer.get_viewport().size

    def __enter__(self) -> "Window":
        return self

    def __exit__(self, *exception: object) -> None:
        self._texture.cache_clear()
        del self._flip, self._renderer
        self._window.destroy()
        pygame.event.pump()  # macOS takes the window down only now
        pygame.display.quit()

    def show(self, scene: Scene) -> Flip:
        """Takes one refresh. Closing the window counts as Escape."""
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
        self._draw(scene)
        return self._renderer.to_surface()

    def _draw(self, scene: Scene) -> None:
        self._renderer.draw_color = pygame.Color(scene.background)
        self._renderer.clear()
        for shape in scene.shapes:
            centred, (x, y) = at_origin(shape)
            texture = self._texture(centred)
            width, height = shape.size_px if isinstance(shape, Image) else texture.get_rect().size
            # Always rounded the same way, so that the parts of a figure stay together.
            texture.draw(dstrect=(int((x - width / 2) // 1), int((y - height / 2) // 1), round(width), round(height)))


# pygame's own copy of SDL. Outside Windows, a library's handle also finds what that library links to.
SDL = ctypes.CDLL(str(Path(pygame.__file__).with_name("SDL2.dll")) if sys.platform == "win32" else video.__file__)
SDL.SDL_GetWindowFromID.restype = SDL.SDL_GetRenderer.restype = ctypes.c_void_p


def flipper(window: pygame.Window) -> Callable[[], None]:
    """For a window that has a renderer. The result must not outlive that."""
    renderer = ctypes.c_void_p(SDL.SDL_GetRenderer(ctypes.c_void_p(SDL.SDL_GetWindowFromID(window.id))))
    corner, pixel = (ctypes.c_int * 4)(0, 0, 1, 1), ctypes.create_string_buffer(16)

    def flip() -> None:
        SDL.SDL_RenderPresent(renderer)
        # The next picture's first pixel cannot be drawn and read back before the swap is done.
        SDL.SDL_RenderDrawPoint(renderer, 0, 0)
        SDL.SDL_RenderReadPixels(renderer, corner, 0, pixel, len(pixel))

    return flip
