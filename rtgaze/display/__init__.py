"""The stand-alone window. These settings must be made before pygame is first imported."""

import os

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
# Or Windows would report fewer pixels on a scaled screen, and stretch them.
os.environ.setdefault("SDL_WINDOWS_DPI_AWARENESS", "permonitorv2")
# A full-screen Space of macOS lies below a MacBook's notch, so its pixels would not be the screen's.
os.environ.setdefault("SDL_VIDEO_MAC_FULLSCREEN_SPACES", "0")
os.environ.setdefault("SDL_VIDEO_MINIMIZE_ON_FOCUS_LOSS", "0")  # the experimenter may click on another monitor
# As in PsychoPy, so that a delay measured from our flips holds for its flips. SDL falls back on another driver.
os.environ.setdefault("SDL_RENDER_DRIVER", "opengl")
os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")
os.environ.setdefault("SDL_RENDER_SCALE_QUALITY", "linear")
