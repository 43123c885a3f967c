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

from rtgaze.calibration.expected_error import DOUBTFUL_DEG
from rtgaze.client.client import Client, find_tracker, log
from rtgaze.client.protocol import MonitorLink
from rtgaze.core.errors import RtgazeError
from rtgaze.core.sample import Sample
from rtgaze.procedures.link import Problem
from rtgaze.web.alerts import MAX_LOSS, Alert, Alerts, Disk, Facts, loss_of

HISTORY_S = 60
TRAIL_S = 1.5
POLL_S = 0.1
SEARCH_S = 0.5
SURVEY_S = 1.0  # between looks at what changes slowly: the light, the disk and the history
FRAME_WAIT_S = 0.1
ANSWER_S = 2.5
GROWTH_S = 5.0  # for which a recording is watched before its growth is trusted
NEWS_S = 15.0
AWAY = "The tracker has stopped. The monitor goes on when it is back."


class Second(NamedTuple):
    """One second of samples."""

    time: int
    loss: float  # the share without gaze
    expected_error_deg: float | None  # the median


class Watcher:
    """Stays joined to a tracker, or to the next one, inside a `with` block. Thread-safe.

    It asks the tracker for nothing until `view` is called, and never changes it.

    Args:
        name: The tracker's name or LSL source_id. With None, it is whichever one is running.
    """

    def __init__(self, name: str | None) -> None:
        self._name, self._why_not = name, "No tracker is running yet."
        self._run: _Run | None = None
        self._closing, self._viewing = threading.Event(), threading.Lock()
        self._thread = threading.Thread(target=self._follow, name="watch", daemon=True)

    def __enter__(self) -> "Watcher":
        self._join()
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._closing.set()
        self._thread.join()
        if self._run:
            self._run.end()

    @property
    def client(self) -> Client:
        """The client of the running tracker. Raises `RtgazeError` while there is none."""
        return self._running().client

    @property
    def link(self) -> MonitorLink:
        """The running tracker's commands. Raises `RtgazeError` while there is none."""
        return cast(MonitorLink, self.client.link)

    def view(self) -> dict[str, Any]:
        """Return all that the page shows. Without a tracker there are only `alerts`."""
        problem = "The tracker does not answer. If that lasts, start it again."
        if self._viewing.acquire(timeout=ANSWER_S):  # or requests would pile up behind one that hangs
            try:
                return self._running().view()
            except RtgazeError as error:
                problem = str(error)
            finally:
                self._viewing.release()
        return {"alerts": [Alert("bad", problem)._asdict()]}

    def _running(self) -> "_Run":
        if (run := self._run) is None or not run.client.connected:
            raise RtgazeError(self._why_not if run is None else AWAY)
        return run

    def _follow(self) -> None:
        while not self._closing.wait(POLL_S if self._run else SEARCH_S):
            if (run := self._run) is None:
                self._join()
            elif run.client.connected:
                with self._viewing:
                    run.collect()
            else:
                self._why_not, self._run = AWAY, None
                run.end()

    def _join(self) -> None:
        try:
            if entry := find_tracker(self._name):
                # This client never rejoins by itself, which would put a marker into the next person's recording.
                self._run = _Run(Client(entry, find_again=lambda: None))
        except RtgazeError as error:
            self._why_not = str(error).replace("`name=`", "the name of one to `rtgaze monitor`")


class _Run(logging.Handler):
    """What is known of one run of a tracker. Its news come through the client's log."""

    def __init__(self, client: Client) -> None:
        super().__init__(logging.WARNING)
        self.client, self._alerts = client, Alerts()
        self._samples: deque[Sample] = deque()
        self._seconds: list[Second] = []
        self._problems: tuple[Problem, ...] = ()
        self._disk: Disk | None = None
        self._first_sizes: dict[Path, tuple[float, int]] = {}
        self._surveyed_s = self._uncalibrated_s = -math.inf
        self._news = -math.inf, ""
        log.addHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        self._news = local_clock(), record.getMessage().removeprefix("rtgaze: ")

    def end(self) -> None:
        log.removeHandler(self)
        self.client.close()

    def collect(self) -> None:
        self._samples.extend(self.client.samples())
        self.client.events()  # or they would pile up
        while self._samples and self._samples[0].time < local_clock() - HISTORY_S:
            self._samples.popleft()

    def view(self) -> dict[str, Any]:
        client, link = self.client, cast(MonitorLink, self.client.link)
        _await_sample(client)  # the tracker is idle just after one, so the work below delays no frame
        now_s, status = local_clock(), client.status()
        survey = now_s - self._surveyed_s >= SURVEY_S
        glimpse, head, remote = link.glimpse(survey), link.head_range(), link.remote_state()
        self.collect()
        if not status.calibrated:  # the time before a calibration is no loss
            self._uncalibrated_s = now_s
        if survey:
            self._surveyed_s, self._problems = now_s, glimpse.problems if glimpse else ()
            self._disk = self._measure_disk(status.recording, now_s)
            self._seconds = _by_second([sample for sample in self._samples if sample.time > self._uncalibrated_s])
        news = self._news[1] if now_s - self._news[0] < NEWS_S else None
        facts = Facts(
            now_s,
            status,
            self._samples,
            head,
            self._problems,
            self._disk,
            client.problem,
            news,
            remote.scene,
            remote.check,
        )
        trail = [sample for sample in self._samples if now_s - sample.time < TRAIL_S and not math.isnan(sample.x)]
        return {
            "name": client.name,
            "now": now_s,
            "alerts": [alert._asdict() for alert in self._alerts.update(facts)],
            "status": status._asdict(),
            "glimpse": glimpse and glimpse._asdict(),
            "head": [axis._asdict() | {"share": axis.share} for axis in head],
            "remote": remote._asdict(),
            "trail": [(now_s - sample.time, sample.x, sample.y) for sample in trail],
            "seconds": [second._asdict() for second in self._seconds],
            "limits": {"error_deg": DOUBTFUL_DEG, "loss": MAX_LOSS},
            "disk": self._disk and self._disk._asdict(),
            "check": remote.check and str(remote.check),
        }

    def _measure_disk(self, folder: Path | None, now_s: float) -> Disk | None:
        if folder is None:
            return None
        with suppress(OSError):  # a file has just been renamed
            free_bytes, size = shutil.disk_usage(folder).free, sum(path.stat().st_size for path in folder.iterdir())
            first_s, first_size = self._first_sizes.setdefault(folder, (now_s, size))
            known = now_s - first_s > GROWTH_S and size > first_size
            return Disk(free_bytes, free_bytes * (now_s - first_s) / (size - first_size) if known else None)
        return self._disk


def _await_sample(client: Client) -> None:
    before, end_s = client.latest(), local_clock() + FRAME_WAIT_S
    while local_clock() < end_s and ((newest := client.latest()) is None or (before and newest.frame == before.frame)):
        time.sleep(0.003)


def _by_second(samples: list[Sample]) -> list[Second]:
    seconds = []
    for time_s, group in groupby(samples, lambda sample: int(sample.time)):
        own = list(group)
        errors_deg = [s.expected_error_deg for s in own if not math.isnan(s.expected_error_deg)]
        seconds.append(Second(time_s, loss_of(own), median(errors_deg) if errors_deg else None))
    return seconds
