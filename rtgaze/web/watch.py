"""Follow a tracker from another process, and sum up how it is doing for the monitor's page."""

import logging
import math
import shutil
import threading
import time
from collections import deque
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple, cast

from pylsl import local_clock

from rtgaze.client.client import Client, find_tracker
from rtgaze.client.protocol import MonitorLink
from rtgaze.core.errors import RtgazeError
from rtgaze.core.sample import Sample
from rtgaze.procedures.link import Problem
from rtgaze.web.alerts import MAX_ERROR_DEG, MAX_LOSS, Alert, Alerts, Disk, Facts

HISTORY_S = 60
TRAIL_S = 1.5
POLL_S = 0.1
SEARCH_S = 0.5
SURVEY_S = 1.0  # between looks at what changes slowly: the light, the disk and the history
FRAME_WAIT_S = 0.1
NEWS_S = 15.0
AWAY = "The tracker has stopped. The monitor goes on when it is back."


class Second(NamedTuple):
    """One second of samples."""

    time: int
    loss: float  # the share without gaze
    expected_error_deg: float | None  # the median


class Watcher(logging.Handler):
    """Stays joined to a tracker, or to the next one, inside a `with` block. Thread-safe.

    It asks the tracker for nothing until `view` is called, and never changes it.

    Args:
        name: The tracker's name or LSL source_id. With None, it is whichever one is running.
    """

    def __init__(self, name: str | None) -> None:
        super().__init__(logging.WARNING)
        self._wanted, self._why_not = name, "No tracker is running yet."
        self._client: Client | None = None
        self._closing, self._viewing = threading.Event(), threading.Lock()
        self._thread = threading.Thread(target=self._follow, name="watch", daemon=True)
        self._begin_afresh()

    def __enter__(self) -> "Watcher":
        logging.getLogger("rtgaze").addHandler(self)  # where the client puts the tracker's news
        self._join()
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._closing.set()
        self._thread.join()
        logging.getLogger("rtgaze").removeHandler(self)
        if self._client:
            self._client.close()

    def emit(self, record: logging.LogRecord) -> None:
        """Keep the newest line of the client's log."""
        self._news = local_clock(), record.getMessage().removeprefix("rtgaze: ")

    @property
    def client(self) -> Client:
        """The client of the running tracker. Raises `RtgazeError` while there is none."""
        if (client := self._client) is None or not client.connected:
            raise RtgazeError(self._why_not if client is None else AWAY)
        return client

    @property
    def link(self) -> MonitorLink:
        """The running tracker's commands. Raises `RtgazeError` while there is none."""
        return cast(MonitorLink, self.client.link)

    def view(self) -> dict[str, Any]:
        """Return all that the page shows. Without a tracker there are only `alerts`."""
        try:
            with self._viewing:
                return self._view(self.client, self.link)
        except RtgazeError as error:
            return {"alerts": [Alert("bad", str(error))._asdict()]}

    def _view(self, client: Client, link: MonitorLink) -> dict[str, Any]:
        _await_sample(client)  # the tracker is idle just after one, so the work below delays no frame
        now_s, status = local_clock(), client.status()
        survey = now_s - self._surveyed_s >= SURVEY_S
        glimpse, head, remote = link.glimpse(survey), link.head_range(), link.remote_state()
        self._collect(client)
        samples = list(self._samples)
        # The time before a calibration is no loss.
        self._uncalibrated_s = self._uncalibrated_s if status.calibrated else now_s
        if survey:
            self._surveyed_s, self._problems = now_s, glimpse.problems if glimpse else ()
            self._disk, self._seconds = (
                self._measure_disk(status.recording, now_s),
                _by_second(samples, self._uncalibrated_s),
            )
        news = self._news[1] if now_s - self._news[0] < NEWS_S else None
        facts = Facts(
            now_s, status, samples, head, self._problems, self._disk, client.problem, news, remote.scene, remote.check
        )
        return {
            "name": client.name,
            "now": now_s,
            "alerts": [alert._asdict() for alert in self._alerts.update(facts)],
            "status": status._asdict(),
            "glimpse": glimpse and glimpse._asdict(),
            "head": [axis._asdict() | {"share": axis.share} for axis in head],
            "remote": remote._asdict(),
            "trail": [(now_s - s.time, s.x, s.y) for s in samples if now_s - s.time < TRAIL_S and not math.isnan(s.x)],
            "seconds": [second._asdict() for second in self._seconds],
            "limits": {"error_deg": MAX_ERROR_DEG, "loss": MAX_LOSS},
            "disk": self._disk and self._disk._asdict(),
            "check": remote.check and str(remote.check),
        }

    def _measure_disk(self, folder: Path | None, now_s: float) -> Disk | None:
        if folder is None:
            return None
        with suppress(OSError):  # a file has just been renamed
            free_bytes, size = shutil.disk_usage(folder).free, sum(path.stat().st_size for path in folder.iterdir())
            first_s, first_size = self._first_sizes.setdefault(folder, (now_s, size))
            known = now_s - first_s > 5 and size > first_size
            return Disk(free_bytes, free_bytes * (now_s - first_s) / (size - first_size) if known else None)
        return self._disk

    def _begin_afresh(self) -> None:
        self._samples: deque[Sample] = deque()
        self._alerts, self._surveyed_s, self._news = Alerts(), -math.inf, (-math.inf, "")
        self._problems: tuple[Problem, ...] = ()
        self._disk: Disk | None = None
        self._uncalibrated_s = -math.inf
        self._first_sizes: dict[Path, tuple[float, int]] = {}

    def _collect(self, client: Client) -> None:
        self._samples.extend(client.samples())
        client.events()  # or they would pile up
        while self._samples and self._samples[0].time < local_clock() - HISTORY_S:
            self._samples.popleft()

    def _follow(self) -> None:
        while not self._closing.wait(POLL_S if self._client else SEARCH_S):
            if self._client is None:
                self._join()
            elif self._client.connected:
                with self._viewing:
                    self._collect(self._client)
            else:
                stopped, self._client, self._why_not = self._client, None, AWAY
                stopped.close()

    def _join(self) -> None:
        try:
            if entry := find_tracker(self._wanted):
                with self._viewing:
                    self._begin_afresh()
                # This client never rejoins by itself, which would put a marker into the next person's recording.
                self._client = Client(entry, find_again=lambda: None)
        except RtgazeError as error:
            self._why_not = str(error).replace("`name=`", "its name to `rtgaze monitor`")


def _await_sample(client: Client) -> None:
    before, end_s = client.latest(), local_clock() + FRAME_WAIT_S
    while local_clock() < end_s and ((newest := client.latest()) is None or (before and newest.frame == before.frame)):
        time.sleep(0.003)


def _by_second(samples: list[Sample], since_s: float) -> list[Second]:
    seconds = []
    for time_s, group in groupby((s for s in samples if s.time > since_s), lambda sample: int(sample.time)):
        errors_deg = [None if math.isnan(s.x) else getattr(s, "expected_error_deg", math.nan) for s in group]
        known_deg = [error for error in errors_deg if error is not None and not math.isnan(error)]
        loss = errors_deg.count(None) / len(errors_deg)
        seconds.append(Second(time_s, loss, median(known_deg) if known_deg else None))
    return seconds
