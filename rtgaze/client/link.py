"""The procedures' link to a tracker in another process."""

from collections.abc import Callable
from typing import Any

from pydantic import TypeAdapter

from rtgaze.core.check import Check
from rtgaze.core.screen import Screen
from rtgaze.procedures.link import Preview

PREVIEW = TypeAdapter(Preview)


class RemoteLink:
    """See `rtgaze.procedures.link.Link`."""

    def __init__(
        self,
        ask: Callable[..., Any],
        mark: Callable[[str, float], None],
        set_screen: Callable[[Screen], None],
        camera_away: Callable[[], bool],
    ) -> None:
        self._ask, self._mark, self._set_screen = ask, mark, set_screen
        self.camera_away = camera_away
        self._preview: Preview | None = None

    def begin(self) -> int:
        return self._ask("begin")

    def show(self, block: int, x: float, y: float, kind: str, time: float) -> None:
        self._ask("show", block, x, y, kind, time)

    def hide(self, block: int, time: float, keep: bool = True) -> None:
        self._ask("hide", block, time, keep)

    def finish(self, block: int, correct: bool = False) -> None:
        self._ask("finish", block, correct)

    def result(self, block: int) -> Check | None:
        return (check := self._ask("result", block)) and Check.model_validate(check)

    def cancel(self, block: int) -> None:
        self._ask("cancel", block)

    def discard(self, block: int) -> None:
        self._ask("discard", block)

    def preview(self) -> Preview | None:
        if fields := self._ask("new_preview"):
            width, height, rgb = fields["pixels"]
            self._preview = PREVIEW.validate_python(fields | {"pixels": (width, height, bytes.fromhex(rgb))})
        return self._preview

    def pick_face(self) -> None:
        self._ask("pick_face")

    def set_screen(self, screen: Screen) -> None:
        self._set_screen(screen)

    def mark(self, text: str, time: float) -> None:
        self._mark(text, time)
