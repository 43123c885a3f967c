"""What a source really delivers to an LSL inlet, measured over a few seconds through the tracker itself."""

import uuid
from typing import NamedTuple

import numpy as np
import pylsl
from pylsl import local_clock

from rtgaze.capture.source import Source
from rtgaze.core.errors import RtgazeError
from rtgaze.core.sample import Sample
from rtgaze.live.tracker import Tracker

CONNECT_S = 10.0
WARM_UP = 3  # samples, which pay for the networks' first run


class Delivery(NamedTuple):
    """What came through the tracker to an inlet."""

    fps: float
    longest_gap_ms: float
    face_share: float
    dropped: int
    latency_ms: float  # the median from a frame's uncorrected time stamp to the inlet
    longest_latency_ms: float


def probe(source: Source, duration_s: float = 3.0) -> Delivery:
    """Track an open source for `duration_s`, and return what it delivered. Nothing is stored, and it is then closed.

    Call `isolate_lsl` first, so that no other program lists the streams.

    Raises:
        RtgazeError: The source stopped or gave too few frames, or an inlet could not reach the stream.
    """
    source.identity = uuid.uuid4().hex  # or an inlet that waits for this camera's tracker would reconnect to ours
    tracker = Tracker(source, scope="trial")
    rows: list[tuple[float, float, float, float]] = []
    with tracker:
        inlet = _open_inlet(tracker.source_id)
        while not rows or rows[-1][0] - rows[0][0] < duration_s:
            values, _ = inlet.pull_sample(timeout=0.2)
            if values is not None:
                arrived_s, sample = local_clock(), Sample(*values)
                rows.append((sample.time, sample.frame, sample.face, arrived_s - sample.time - source.info.delay_s))
            elif tracker.wait(0):
                break
        inlet.close_stream()
    if tracker.status().gaps:  # blank frames then stand in, at a rate that is not the camera's
        raise RtgazeError(f"{source.info.name} stopped sending new frames. Check its cable, and try again.")
    if len(rows) < 2:
        raise RtgazeError(f"{source.info.name} gave too few frames to measure. Try another `source=`.")
    times_s, frames, faces, ages_s = np.array(rows).T
    ages_ms = 1000 * ages_s[min(WARM_UP, len(rows) - 1) :]
    return Delivery(
        fps=np.ptp(frames) / np.ptp(times_s),
        longest_gap_ms=1000 * (np.diff(times_s) / np.diff(frames)).max(),  # a frame that we dropped is no gap
        face_share=faces.mean(),
        dropped=int(np.ptp(frames)) + 1 - len(rows),
        latency_ms=float(np.median(ages_ms)),
        longest_latency_ms=ages_ms.max(),
    )


def _open_inlet(source_id: str) -> pylsl.StreamInlet:
    try:
        (info,) = pylsl.resolve_byprop("source_id", source_id, timeout=CONNECT_S)
        inlet = pylsl.StreamInlet(info, recover=False)
        inlet.open_stream(CONNECT_S)
    except (ValueError, pylsl.util.TimeoutError) as error:
        raise RtgazeError("An LSL inlet cannot reach a stream on this machine. Check the firewall.") from error
    return inlet
