"""Flip as PsychoPy does: return only once the picture is up, and let other threads run meanwhile.

pygame's `Renderer.present` does neither. It can return with the picture still queued, and it holds the interpreter
while it waits for the refresh, which would stall the tracker's threads and their time stamps. ctypes lets go of it.
"""

import ctypes
import sys
from collections.abc import Callable
from pathlib import Path

import pygame
from pygame._sdl2 import video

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
