"""What one client may ask of the tracker. Its mistakes are answered, and never end the run."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import FiniteFloat, ValidationError, validate_call

from rtgaze.client.status import Status
from rtgaze.core.check import Check
from rtgaze.core.errors import RtgazeError
from rtgaze.live.link import TrackerLink
from rtgaze.live.ongoing import RecordingPlan
from rtgaze.live.tracker import Tracker
from rtgaze.procedures.link import Preview

OF_THE_LINK = ("finish", "result", "cancel", "discard", "pick_face", "set_screen", "mark")
OWN = ("begin", "show", "hide", "new_preview", "status", "checks", "forget", "leave")
OF_RECORDINGS = ("start_recording", "stop_recording", "resume")


class Commands:
    def __init__(self, tracker: Tracker) -> None:
        self._tracker, self._link = tracker, TrackerLink(tracker)
        self._blocks: list[int] = []
        self._recording: Path | None = None
        self._preview: Preview | None = None
        self._checked = cache(self._command)

    def carry_out(self, name: str, arguments: list[Any]) -> dict[str, Any]:
        try:
            return {"result": self._checked(name)(*arguments)}
        except ValidationError as error:
            first = error.errors()[0]
            return {"error": f"{name}() cannot take {first['input']!r:.80}. {first['msg']}."}
        except (RtgazeError, OSError) as error:
            return {"error": str(error)}

    def begin(self) -> int:
        self._blocks.append(self._link.begin())
        return self._blocks[-1]

    def show(self, block: int, x: FiniteFloat, y: FiniteFloat, kind: str, time: FiniteFloat) -> None:
        self._link.show(block, x, y, kind, time)

    def hide(self, block: int, time: FiniteFloat, keep: bool) -> None:
        self._link.hide(block, time, keep)

    def new_preview(self) -> Preview | None:
        """None while the client has the newest."""
        sent, self._preview = self._preview, self._link.preview()
        return None if self._preview is sent else self._preview

    def status(self) -> Status:
        return self._tracker.status()

    def checks(self) -> list[Check]:
        return list(self._tracker.calibrator.checks)

    def forget(self) -> None:
        self._tracker.forget_participant()

    def start_recording(self, plan: RecordingPlan) -> None:
        self._tracker.start_recording(plan)
        self._recording = plan.folder

    def stop_recording(self) -> None:
        self._tracker.stop_recording()

    def resume(self, folder: Path) -> None:
        self._tracker.resume(folder)

    def leave(self) -> None:
        """Give up the client's open blocks, and end its recording: nobody should be filmed after it has gone."""
        while self._blocks:
            self._link.cancel(self._blocks.pop())
        if self._recording is not None and self._recording == self.status().recording:
            with suppress(RtgazeError):  # another client has just stopped it
                self._tracker.stop_recording()

    def _command(self, name: str) -> Callable[..., Any]:
        if name not in (*OF_THE_LINK, *OWN, *OF_RECORDINGS):
            raise RtgazeError(f"The tracker knows no command {name!r:.40}. Install the same rtgaze for both.")
        return validate_call(getattr(self._link if name in OF_THE_LINK else self, name))
