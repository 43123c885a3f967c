"""Real browsers, whose camera shows whatever Python puts in front of it.

Chromium takes a file for a camera, and reads it afresh for every frame. Firefox cannot, so it films a virtual display
in place of a camera. Either way Python overwrites the picture in place, and the frames take the browser's own path
from its capturing process to the page.
"""

import json
import os
import shutil
import socket
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any, cast

import cv2
import numpy as np
import pytest

from tools.simulate.clips import wait_until
from tools.simulate.virtual_display import virtual_display

PAGE_PX = (1280, 720)
FIREFOX_CAMERA = {"mediaSource": "screen"}  # what a page in Firefox has to ask for
PATIENCE_S = 60
FIREFOX_SETTINGS = {
    "marionette.port": 0,
    "media.navigator.permission.disabled": True,
    # Without names or a proxy, Firefox's own services reach no other machine.
    "network.dns.disabled": True,
    "network.proxy.type": 0,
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
            tabs = browser.new_context(**usual | context)
            tabs.set_default_timeout(1000 * PATIENCE_S)
            yield tabs, lens


class FirefoxPage:
    """Firefox's tab, driven by its own Marionette protocol, since Playwright needs a Firefox that it has patched."""

    def __init__(self, connection: IO[bytes]) -> None:
        self._connection = connection
        self._receive()
        self.call("NewSession", timeouts={"implicit": 1000 * PATIENCE_S})

    def goto(self, address: str) -> None:
        self.call("Navigate", url=address)

    def click(self, selector: str) -> None:
        """Wait for an element, and click it as a person would."""
        (element,) = self.call("FindElement", using="css selector", value=selector)["value"].values()
        self.call("ElementClick", id=element)

    def call(self, command: str, **parameters: object) -> Any:
        """Return the result of a WebDriver command. Raises `RuntimeError` if it fails."""
        message = json.dumps([0, 0, f"WebDriver:{command}", parameters]).encode()
        self._connection.write(b"%d:%b" % (len(message), message))
        self._connection.flush()
        _, _, error, result = self._receive()
        if error:
            raise RuntimeError(f"{command}: {error['message']}")
        return result

    def _receive(self) -> Any:
        length = b"".join(takewhile(lambda byte: byte != b":", iter(lambda: self._connection.read(1), b"")))
        return json.loads(self._connection.read(int(length)))


@contextmanager
def firefox(size_px: tuple[int, int] = (640, 480)) -> Iterator[tuple[FirefoxPage, Lens]]:
    """Yield a tab of Debian's headless Firefox, and its camera. A page must ask for `FIREFOX_CAMERA`."""
    if not (program := shutil.which("firefox-esr")):
        pytest.skip("no Firefox (install firefox-esr)")
    width, height = size_px
    with ExitStack() as stack:
        display = stack.enter_context(virtual_display("-screen", "0", f"{width}x{height}x24", "-nocursor"))
        offset = display.framebuffer.stat().st_size - 4 * width * height
        lens = Lens(np.memmap(display.framebuffer, np.uint8, "r+", offset, (height, width, 4)), size_px)
        profile = stack.enter_context(TemporaryDirectory(ignore_cleanup_errors=True))
        settings = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in FIREFOX_SETTINGS.items())
        Path(profile, "user.js").write_text("".join(settings))
        page = {"MOZ_HEADLESS_WIDTH": str(PAGE_PX[0]), "MOZ_HEADLESS_HEIGHT": str(PAGE_PX[1]), "HOME": profile}
        command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
        quiet: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = stack.enter_context(subprocess.Popen(command, env=os.environ | display.variables | page, **quiet))
        stack.callback(process.terminate)
        port = Path(profile, "MarionetteActivePort")
        wait_until(lambda: port.exists() and port.read_text(), PATIENCE_S)
        connection = stack.enter_context(socket.create_connection(("127.0.0.1", int(port.read_text()))))
        yield FirefoxPage(cast(IO[bytes], stack.enter_context(connection.makefile("rwb")))), lens


def consent(page: Any) -> None:
    """Agree to take part, and let the study fill the screen, in either browser."""
    page.click("button[name=agree]")
    page.click(".rtgaze-message button[name=next]")
