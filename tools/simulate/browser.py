"""Real browsers, whose camera shows whatever Python puts in front of it.

Chromium takes a file for a camera, and reads it afresh for every frame. Firefox cannot, so it films a virtual display
in place of a camera. Either way Python overwrites the picture in place, and the frames take the browser's own path
from its capturing process to the page.
"""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import numpy as np
import pytest

from tools.simulate.virtual_display import virtual_display

PAGE_PX = (1280, 720)
FIREFOX_CAMERA = {"mediaSource": "screen"}  # what a page in Firefox has to ask for
# The page presses its own buttons there. Without names or a proxy, Firefox can reach no other machine.
FIREFOX_SETTINGS = {
    "media.navigator.permission.disabled": True,
    "media.autoplay.default": 0,
    "full-screen-api.allow-trusted-requests-only": False,
    "dom.disable_beforeunload": True,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "browser.shell.checkDefaultBrowser": False,
    "browser.preonboarding.enabled": False,
    "browser.aboutwelcome.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "termsofuse.bypassNotification": True,
}


@dataclass(frozen=True)
class Lens:
    """The memory that a browser's camera reads: I420 planes, or BGRA pixels."""

    memory: np.ndarray
    size_px: tuple[int, int]

    def convert(self, image: np.ndarray) -> np.ndarray:
        """Return a BGR image of the camera's size in the form of `memory`."""
        return cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420 if self.memory.ndim == 2 else cv2.COLOR_BGR2BGRA)

    def show(self, converted: np.ndarray) -> None:
        self.memory[:] = converted

    def show_row(self, levels: np.ndarray, rows: slice) -> None:
        """Fill some rows of the picture with one row of grey levels."""
        self.memory[rows] = levels if self.memory.ndim == 2 else levels[:, None]


@contextmanager
def chromium(size_px: tuple[int, int] = (640, 480), **context: Any) -> Iterator[tuple[Any, Lens]]:
    """Yield Playwright's context of a headless Chromium, made with these arguments, and its camera of 30 Hz."""
    sync_api = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium")):
        pytest.skip("no browser (install chromium)")
    width, height = size_px
    with TemporaryDirectory() as folder, sync_api.sync_playwright() as playwright:
        header, file = f"YUV4MPEG2 W{width} H{height} F30:1 Ip A1:1 C420jpeg\nFRAME\n".encode(), Path(folder, "a.y4m")
        file.write_bytes(header + b"\x80" * (width * height * 3 // 2))
        lens = Lens(np.memmap(file, np.uint8, "r+", len(header), (height * 3 // 2, width)), size_px)
        fakes = ["--use-fake-device-for-media-stream", f"--use-file-for-fake-video-capture={file}"]
        with closing(playwright.chromium.launch(executable_path=program, args=fakes)) as browser:
            usual = {"viewport": {"width": PAGE_PX[0], "height": PAGE_PX[1]}, "permissions": ["camera"]}
            yield browser.new_context(**usual | context), lens


@contextmanager
def firefox(address: str, size_px: tuple[int, int] = (640, 480)) -> Iterator[Lens]:
    """Open a page in Debian's headless Firefox, and yield its camera. The page must ask for `FIREFOX_CAMERA`."""
    if not (program := shutil.which("firefox-esr")):
        pytest.skip("no Firefox (install firefox-esr)")
    width, height = size_px
    screen = ["-screen", "0", f"{width}x{height}x24", "-nocursor"]
    with virtual_display(*screen) as display, TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        settings = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in FIREFOX_SETTINGS.items())
        Path(profile, "user.js").write_text("".join(settings))
        offset = display.framebuffer.stat().st_size - 4 * width * height
        lens = Lens(np.memmap(display.framebuffer, np.uint8, "r+", offset, (height, width, 4)), size_px)
        page = {"MOZ_HEADLESS_WIDTH": str(PAGE_PX[0]), "MOZ_HEADLESS_HEIGHT": str(PAGE_PX[1]), "HOME": profile}
        with subprocess.Popen(
            [program, "--headless", "--no-remote", "--profile", profile, address],
            env=os.environ | display.variables | page,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        ) as process:
            try:
                yield lens
            finally:
                process.terminate()
