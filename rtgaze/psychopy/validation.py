"""Score PsychoPy's own validation as one of ours, so that the recording and its report have it too."""

import logging
from typing import Any

from psychopy.iohub.devices.experiment import MessageEvent

from rtgaze.core.errors import RtgazeError
from rtgaze.procedures.link import Link
from rtgaze.psychopy.events import hub_offset_s
from rtgaze.psychopy.geometry import Geometry

log = logging.getLogger("rtgaze")


class StockValidation:
    """Follows the messages with which that procedure logs its targets."""

    def __init__(self) -> None:
        self._block: int | None = None

    def hear(self, event: list[Any], link: Link, geometry: Geometry) -> None:
        message = MessageEvent.createEventAsDict(event)
        word, _, rest = str(message["text"]).partition(" ")
        time_s = message["time"] - hub_offset_s()
        block = self._block
        try:
            if word == "BEGIN_SEQUENCE":
                self._block = link.begin()
            elif block is None:
                return
            elif word == "TARGET_POS":
                link.show(block, *geometry.to_screen(*map(float, rest.split(","))), "validation", time_s)
            elif word == "NEXT_POS_TRIG":
                link.hide(block, time_s)
            elif word == "DONE_SEQUENCE":
                self._block = None
                link.finish(block)
            elif message["text"] == "VALIDATION TERMINATED BY USER":
                self._block = None
                link.cancel(block)
        except RtgazeError as error:
            self._block = None
            log.warning("rtgaze: This validation will not be in the recording. %s", error)
