"""Run the networks and the calibration again on a recording's frames. The live files stay untouched."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import rtgaze
from rtgaze.core.errors import RtgazeError
from rtgaze.core.files import UNFINISHED, draft_of
from rtgaze.core.settings import OWN, BlinkSignal, Detector, Device, Mapping, Settings
from rtgaze.events import detectors, network
from rtgaze.offline.outputs import write_outputs
from rtgaze.offline.recalibrate import recalibrate
from rtgaze.offline.results import CALIBRATION, PROVENANCE, Processing, calibration_inputs, digest, read_processing
from rtgaze.offline.store import BATCH, Store, is_stored, observe_batches, writing_store
from rtgaze.recording import layout
from rtgaze.recording.folder import RecordingFolder
from rtgaze.recording.intact import checksums
from rtgaze.vision.model import Model, load_model


@dataclass(frozen=True)
class Request:
    """What is not given is as recorded. By default every frame counts, under one calibration that pools all.

    With `replay`, the frames, calibrations and drift corrections are those of the live run, which it reproduces.
    """

    models: tuple[str, ...] = ()
    replay: bool = False
    calibrations: tuple[int, ...] = ()
    blinks: BlinkSignal | None = None
    mapping: Mapping | None = None
    events: Detector = "network"
    device: Device = "auto"
    force: bool = False


class Outcome(NamedTuple):
    folder: Path
    processing: Processing
    up_to_date: bool


class _Job(NamedTuple):
    model: Model
    settings: Settings
    folder: Path
    seen_key: str
    fitted_on: str
    key: str


def output_folder(recording: RecordingFolder, model: str = OWN) -> Path:
    return recording.folder / layout.PROCESSED / model


def process(
    recording: RecordingFolder, request: Request = Request(), on_frame: Callable[[], None] = lambda: None
) -> list[Outcome]:
    """One outcome for each model. Whatever is up to date is not computed again."""
    recording.require_ended()
    recording.require_video()
    fitted_on = calibration_inputs(recording)
    labeller = request.events if request.events in detectors.ON_IMAGES else "network"
    names = request.models or (recording.manifest.settings.model,)
    jobs = [_job(recording, request, load_model(name, request.device, BATCH), labeller, fitted_on) for name in names]
    if len({job.folder for job in jobs}) < len(jobs):
        raise RtgazeError("Two of the models have the same name. Give each once, or rename one's files.")
    afresh = request.force or any(_lost_frames(recording, job) for job in jobs)
    earlier = {job.folder: None if afresh else _up_to_date(job) for job in jobs}
    due = [job for job in jobs if earlier[job.folder] is None]
    with ExitStack() as writing:
        drafts = {job.folder: writing.enter_context(draft_of(job.folder)) for job in due}
        unseen = [job for job in due if afresh or not is_stored(job.folder, job.seen_key)]
        with ExitStack() as stores:
            writers = [
                stores.enter_context(writing_store(drafts[j.folder], j.folder, j.seen_key, j.settings.blinks, labeller))
                for j in unseen
            ]
            models = [job.model for job in unseen]
            for ours, each in observe_batches(recording, models, request.replay, on_frame) if unseen else ():
                for writer, observations in zip(writers, each, strict=True):
                    writer.write(ours, observations)
            if not all(writer.frames for writer in writers):
                raise RtgazeError(
                    f"{recording.folder / layout.VIDEO} holds none of the frames. Restore it from a copy."
                )
        return [
            Outcome(j.folder, earlier[j.folder] or _finish(recording, request, j, drafts[j.folder]), j not in due)
            for j in jobs
        ]


def _job(recording: RecordingFolder, request: Request, model: Model, labeller: Detector, fitted_on: str) -> _Job:
    manifest, folder = recording.manifest, recording.folder
    recorded = manifest.settings
    if model.id != manifest.model and recorded.model != OWN:  # its mapping and blinks were forced on that run
        recorded = Settings(face=recorded.face)
    settings = model.settled(
        replace(recorded, blinks=request.blinks or recorded.blinks, mapping=request.mapping or recorded.mapping)
    )
    if request.replay and manifest.imported:
        raise RtgazeError(f"{folder} was imported, so it has no live run to repeat. Leave out --replay.")
    if request.replay and manifest.model_hashes != network.run_hashes(model):
        raise RtgazeError(
            f"{folder} was tracked with other networks. Replay it with rtgaze {manifest.rtgaze}, or leave out --replay."
        )
    video = folder / layout.VIDEO
    seen = (
        rtgaze.__version__,
        network.run_hashes(model),
        detectors.fingerprint(labeller),
        settings.face,
        settings.blinks,
        request.replay,
    )
    seen_key = digest((*seen, manifest.camera, video.exists() and video.stat().st_size), recording.read(layout.FRAMES))
    key = digest((seen_key, settings, sorted(request.calibrations), detectors.fingerprint(request.events), fitted_on))
    return _Job(model, settings, output_folder(recording, model.name), seen_key, fitted_on, key)


def _lost_frames(recording: RecordingFolder, job: _Job) -> bool:
    """Then the video was damaged, and may since have been restored at the same size."""
    with suppress(RtgazeError):
        return recording.manifest.summary is not None and read_processing(job.folder).frames_missing > 0
    return False


def _up_to_date(job: _Job) -> Processing | None:
    with suppress(OSError, RtgazeError):
        made, killed = read_processing(job.folder), job.folder.with_name(job.folder.name + UNFINISHED).exists()
        if made.inputs == job.key and not killed and checksums(job.folder, made.checksums) == made.checksums:
            return made
    return None


def _finish(recording: RecordingFolder, request: Request, job: _Job, draft: Path) -> Processing:
    store = Store(job.folder, recording, job.model.id, request.replay)
    if request.replay:
        checks, map_of = recording.checks(), recording.gaze_map
    else:
        history = recalibrate(recording, store, job.model.id, job.settings.mapping, request.calibrations)
        checks, map_of = history.checks, lambda row: history.gaze_map_at(row.time)
        if history.pooled is not None:
            history.pooled.save(draft / CALIBRATION)
    write_outputs(recording, store, map_of, job.settings.blinks, request.events, draft)
    names = sorted(path.name for path in draft.iterdir())
    result = Processing(
        rtgaze=rtgaze.__version__,
        model=job.model.id,
        model_hashes=network.run_hashes(job.model),
        device=job.model.device,
        settings=job.settings,
        events=request.events,
        replay=request.replay,
        inputs=job.key,
        fitted_on=job.fitted_on,
        samples=len(store.labels),
        frames_missing=store.frames_missing,
        calibrations_used=sorted(block for block, check in checks.items() if check.first_frame is not None),
        checks=[checks[block] for block in sorted(checks)],
        checksums=checksums(draft, names),
    )
    (draft / PROVENANCE).write_text(result.model_dump_json(indent=2) + "\n", encoding="utf-8")
    # Until the record is in place, the old one's checksums refuse the new tables.
    (job.folder / CALIBRATION).unlink(missing_ok=True)
    for name in (*names, PROVENANCE):
        (draft / name).replace(job.folder / name)
    return result
