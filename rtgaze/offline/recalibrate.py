"""Fit a recording's calibrations again, on frames that were observed afresh."""

from collections.abc import Collection
from contextlib import closing
from dataclasses import replace
from itertools import takewhile

import numpy as np

from rtgaze.calibration.calibration import Calibration
from rtgaze.calibration.history import History
from rtgaze.calibration.selection import Block, seen
from rtgaze.core.check import REUSED, Check
from rtgaze.core.errors import RtgazeError
from rtgaze.core.observation import Observation
from rtgaze.core.settings import Mapping
from rtgaze.offline.observe import observe_recording
from rtgaze.offline.store import Store
from rtgaze.recording import layout
from rtgaze.recording.folder import RecordingFolder
from rtgaze.vision.model import Model


def recalibrate(
    recording: RecordingFolder, store: Store, model: Model, mapping: Mapping, only: Collection[int] = ()
) -> History:
    """Fit the calibrations again, and score the checks again. Blocks that were cancelled or replaced stay so.

    Args:
        recording: Its targets, and the outcomes of the live run.
        store: What the model saw in its frames.
        model: That model.
        mapping: How gaze is mapped to the screen.
        only: The calibrations to use. By default all are.

    Returns:
        A history whose `gaze_map_at` serves every frame.

    Raises:
        RtgazeError: If `only` names a block that is no usable calibration.
    """
    live, frames, screen = recording.checks(), recording.frames(), recording.manifest.screen
    history = History(screen, mapping, model.few_shot_head)
    history.checks |= {number: check for number, check in live.items() if check.discarded}
    blocks = [Block(n, targets) for n, targets in recording.blocks().items() if screen and n not in history.checks]
    brought = next((row for row in recording.frame_rows() if row.calibration == REUSED), None)
    available = [REUSED] if brought and REUSED not in history.checks else []
    available += [block.number for block in blocks if block.kind == "calibration"]
    if unknown := set(only) - set(available):
        raise RtgazeError(f"{recording.folder} has no calibration {min(unknown)}. It has: {available or 'none'}.")
    wanted = only or available
    blocks = sorted((b for b in blocks if b.kind != "calibration" or b.number in wanted), key=lambda b: b.targets[0])
    _gather_frames(store, blocks)

    reused = None
    if brought and REUSED in wanted:
        camera, reused, calibration = (
            recording.manifest.camera,
            recording.gaze_map(brought),
            recording.calibration(REUSED),
        )
        try:
            calibration = calibration.for_run(screen, model.id, (camera.width_px, camera.height_px), mapping)
            reused = reused._replace(calibration=calibration)
        except RtgazeError as error:
            reused, history.checks[REUSED] = None, Check(block=REUSED, kind="calibration", refused=str(error))
    # A drift row without a live outcome was imported or added by hand, in order to be applied.
    uncorrected = [number for number, check in live.items() if not check.corrected]
    history.in_hindsight(blocks, frames.groupby("participant")["time"].min().to_dict(), uncorrected, reused)
    for number, (start_s, stop_s) in history.spans_s.items():
        held = frames.loc[frames["time"].between(start_s, stop_s, "left"), "frame"].tolist()
        if held:
            history.checks[number] = history.checks[number].changed(first_frame=held[0], last_frame=held[-1])
    return history


def with_regions(calibration: Calibration, store: Store) -> Calibration:
    """Return the calibration with the pictures of the eyes that the store has of its fitted frames."""
    target_at = dict(zip(calibration.records["time"].tolist(), calibration.targets_px, strict=True))
    own = [region._replace(target_px=target_at[region.time]) for region in store.regions if region.time in target_at]
    return replace(calibration, regions=(*calibration.regions, *own))


def observe_in_video(calibration: Calibration) -> list[Observation | None]:
    """Return what today's networks see in each frame that a calibration was fitted to.

    Raises:
        RtgazeError: If its file does not lie in a recording whose video holds most of those frames.
    """
    times_s, seen_at = calibration.records["time"].tolist(), dict[float, Observation | None]()
    wanted_s, parents = set(times_s), calibration.path.parents if calibration.path else ()
    last_s = max(times_s)
    for folder in [parent for parent in list(parents)[1:3] if (parent / layout.VIDEO).exists()][:1]:
        with closing(observe_recording(RecordingFolder(folder))) as batches:
            frames = takewhile(lambda f: f.row.time <= last_s, (f for batch, _ in batches for f in batch))
            seen_at = {frame.row.time: frame.observation for frame in frames if frame.row.time in wanted_s}
    if len(seen_at) < len(wanted_s) / 2:
        raise RtgazeError(
            f"{calibration.path or 'The calibration'} was made with earlier networks, and holds no pictures of the "
            "eyes. Use the file inside the recording that it was made in, if that has video, or calibrate again."
        )
    return [seen_at.get(time_s) for time_s in times_s]


def _gather_frames(store: Store, blocks: list[Block]) -> None:
    starts_s, stops_s = np.array([(b.targets[0].start, b.targets[-1].stop) for b in blocks]).reshape(-1, 2).T

    def showing(time_s: float) -> list[int]:
        return np.flatnonzero((starts_s <= time_s) & (time_s < stops_s)).tolist()

    for frame in store.frames(showing) if blocks else ():
        for index in () if frame.left_out else showing(frame.row.time):
            each = seen(frame.row.frame, frame.row.time, frame.observation, frame.no_gaze, frame.repeats)
            blocks[index].frames.append(each)
