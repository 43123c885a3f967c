"""An X display of a test's own, with a keyboard."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pytest

SIZE_PX = (1280, 720)


@dataclass(frozen=True)
class VirtualDisplay:
    """`variables` send a program's windows here, drawn without OpenGL, which would be emulated and slow."""

    variables: dict[str, str]
    framebuffer: Path  # an XWD file, which ends with the pixels as they are now

    def press(self, *keys: str) -> None:
        """By xdotool's names: `space`, `Left`, `Escape`."""
        subprocess.run(["xdotool", "key", *keys], env=os.environ | self.variables, check=True, timeout=30)


@contextmanager
def virtual_display(*options: str) -> Iterator[VirtualDisplay]:
    """Run an X server, with any further `options` of Xvfb's."""
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("no virtual display (install xvfb and xdotool)")
    size = "{}x{}x24".format(*SIZE_PX)
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", size, "-nolisten", "tcp", "-noreset", *options]
    pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with TemporaryDirectory() as folder, subprocess.Popen([*command, "-fbdir", folder], **pipes) as server:
        try:
            yield VirtualDisplay(
                {
                    "DISPLAY": f":{int(server.stdout.readline() if server.stdout else 0)}",
                    "SDL_VIDEODRIVER": "x11",
                    "SDL_RENDER_DRIVER": "software",
                    "SDL_FRAMEBUFFER_ACCELERATION": "0",
                },
                Path(folder, "Xvfb_screen0"),
            )
        finally:
            server.terminate()
