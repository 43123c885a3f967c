"""The one place where a camera's delay is subtracted. All that comes after it sees corrected times only."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from threading import Event
from typing import Any, cast

import av

from rtgaze.capture.camera import Camera
from rtgaze.capture.delays import recall_delay
from rtgaze.capture.health import Report
from rtgaze.capture.source import Delay, Frame, Source


class Corrected:
    """A source whose frames are stamped `delay` earlier, and whose `info` says so."""

    def __init__(self, source: Source, delay: Delay | None) -> None:
        self._source, self.identity = source, source.identity
        self.info = source.info.model_copy(update={"delay": delay})
        self._earlier_s = self.info.delay_s - source.info.delay_s  # never twice

    def __getattr__(self, name: str) -> Any:
        return getattr(self._source, name)

    def frames(self, start_time: float, stop: Event, on_packet: Callable[[av.Packet], None]) -> Iterator[Frame]:
        for frame in self._source.frames(start_time, stop, on_packet):
            yield frame._replace(time=frame.time - self._earlier_s)

    def report_to(self, listener: Callable[[Report], None]) -> None:
        """A gap's markers must stay beside the frames that they name."""
        camera = cast(Camera, self._source)
        camera.report_to(lambda report: listener(report._replace(time=report.time - self._earlier_s)))


def with_stored_delay(source: Source) -> Source:
    """The source itself, if it is a file or its delay was never measured. On an error it is closed."""
    with ExitStack() as undo:
        undo.callback(source.close)
        delay = recall_delay(source)
        undo.pop_all()
    return Corrected(source, delay) if delay else source
