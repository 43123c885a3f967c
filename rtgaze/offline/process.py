"""Run the networks and the calibration again on a recording's frames. The live files stay untouched."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple

import rtgaze
from rtgaze.calibration.checks import doubts
from rtgaze.core.errors import RtgazeError, require_choice
from rtgaze.core.files import UNFINISHED, checksums, draft_of
from rtgaze.core.settings import OWN, BlinkSignal, Detector, Device, Mapping, Settings
from rtgaze.core.targets import BLOCK_KINDS
from rtgaze.events import detectors, network
from rtgaze.offline.observe import BATCH, observe_recording
from rtgaze.offline.outputs import write_outputs
from rtgaze.offline.parallel import Outcome, Progress, core_count, gather, run_all
from rtgaze.offline.recalibrate import recalibrate, with_regions
from rtgaze.offline.results import CALIBRATION, PROVENANCE, Processing, calibration_inputs, digest, read_processing
from rtgaze.offline.store import Store, is_stored, writing_store
from rtgaze.recording import layout
from rtgaze.recording.folder import Paths, RecordingFolder, find_recordings
from rtgaze.vision.model import Model, load_model


@dataclass(frozen=True)
class Request:
    """The arguments of `process` that say how each recording is to be processed."""

    models: tuple[str, ...] = ()
    replay: bool = False
    calibrations: tuple[int, ...] = ()
    blinks: BlinkSignal | None = None
    mapping: Mapping | None = None
    events: Detector = "network"
    device: Device = "auto"
    force: bool = False
    threads: bool = False  # it has a core to spare


class ModelResults(NamedTuple):
    """One model's results for one recording. They are `up_to_date` if an earlier run had already made them."""

    folder: Path
    processing: Processing
    up_to_date: bool


class _Job(NamedTuple):
    model: Model
    settings: Settings
    folder: Path
    observations_key: str  # a hash of all that the networks' observations depend on
    fitted_on: str
    results_key: str  # and of all that the results depend on


def process(
    paths: Paths,
    *,
    model: str | Path | Sequence[str | Path] | None = None,
    replay: bool = False,
    use: int | Sequence[int] | None = None,
    blinks: BlinkSignal | None = None,
    mapping: Mapping | None = None,
    events: Detector = "network",
    device: Device = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
    progress: Progress | None = None,
) -> Outcome:
    """Track the stored frames of recordings again, and write the results to `processed/` in each.

    By default every frame is tracked, under one calibration that pools those of the recording. The live run's
    files are never changed.

    Args:
        paths: A recording, a folder that holds some, or several of either.
        model: A model's name or ONNX file, or several. By default it is the one that was used live.
        replay: Reproduce the live run, with its dropped frames, calibrations and drift corrections.
        use: The block numbers of the only calibrations to pool.
        blinks: The signal from which blinks are found. By default it is as recorded.
        mapping: How gaze is mapped to the screen. By default it is as recorded.
        events: The detector of fixations, saccades and blinks.
        device: Where the model runs.
        workers: How many recordings are processed at a time; by default one for each core. Fewer recordings than
            that use several cores each.
        scheduler: The address of a Dask scheduler that does the work instead.
        force: Also redo results that are up to date.
        progress: Is called with the share that is done, and an `Outcome` of what has happened since its last call.

    Returns:
        What was done. A recording that failed is in its `failures`, and gives a warning unless there is `progress`.

    Raises:
        RtgazeError: If an argument is wrong, or no recording could be processed.
    """
    for argument, value, choices in (("blinks", blinks, BlinkSignal), ("mapping", mapping, Mapping)):
        if value is not None:
            require_choice(argument, value, choices)
    require_choice("events", events, Detector)
    require_choice("device", device, Device)
    names = [str(name) for name in ([model] if isinstance(model, str | Path) else model or ())]
    blocks = (use,) if isinstance(use, int) else tuple(use or ())
    if replay and (names or blocks or blinks or mapping):
        raise RtgazeError(
            "`replay=True` repeats the live run as it was. Leave out `model=`, `use=`, `blinks=` and `mapping=`."
        )
    # A cluster's workers start in another folder.
    models = tuple(str(Path(name).absolute()) if name.casefold().endswith(".onnx") else name for name in names)
    folders = [folder.absolute() if scheduler else folder for folder in find_recordings(paths)]
    threads = scheduler is None and core_count(workers) > len(folders)
    request = Request(models, replay, blocks, blinks, mapping, events, device, force, threads)
    job = partial(_process_folder, request=request)
    if scheduler is None:
        for name in models or [OWN]:  # so that a wrong model or device is reported once, and before any work
            load_model(name, device, BATCH)
        if progress and len(folders) == 1:
            done, frames = count(1), len(RecordingFolder(folders[0]).frames())
            job = partial(job, on_frame=lambda: progress(next(done) / frames, Outcome()))
    return gather(run_all(job, folders, workers, scheduler), len(folders), progress)


def _process_folder(folder: Path, request: Request, on_frame: Callable[[], None] = lambda: None) -> Outcome:
    recording = RecordingFolder(folder)
    lines = describe(recording, process_recording(recording, request, on_frame))
    return Outcome([folder], lines + [f"  {remark}" for remark in recording.remarks(str(folder))])


def describe(recording: RecordingFolder, each_model: Iterable[ModelResults]) -> list[str]:
    """Return the lines that tell a user how the processing of one recording went."""
    lines = []
    for folder, made, up_to_date in each_model:
        used = ", ".join(map(str, made.calibrations_used)) or "none, so there is no screen gaze"
        lines.append(f"{folder}{' is up to date' * up_to_date}: {made.samples} samples. Calibrations used: {used}.")
        # If every calibration was refused, so is each later check, for that one reason.
        refused = [] if made.calibrations_used else [c for c in made.checks if c.kind == "calibration" and c.refused]
        for check in () if up_to_date else refused or made.checks:
            lines.append(f"  Block {check.block}. {layout.describe_check(check, recording.manifest)}")
        lines += [f"  {note}" for note in made.notes]
        if made.frames_missing:
            lines.append(f"  {made.frames_missing} frames are lost from the video, and have empty samples.")
    return lines


def output_folder(recording: RecordingFolder, model: str = OWN) -> Path:
    """Return the folder of a model's results for a recording."""
    return recording.folder / layout.PROCESSED / model


def process_recording(
    recording: RecordingFolder, request: Request = Request(), on_frame: Callable[[], None] = lambda: None
) -> list[ModelResults]:
    """Process one recording in this process. Whatever is up to date is not computed again.

    Args:
        recording: The recording, which must have ended and have a video.
        request: How to process it.
        on_frame: Is called for each frame that the networks see.

    Returns:
        The results of each model.

    Raises:
        RtgazeError: If the recording is damaged, is being processed already, or cannot be replayed.
    """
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
        unseen = [job for job in due if afresh or not is_stored(job.folder, job.observations_key)]
        fitted = [t for block in recording.blocks().values() for t in block if BLOCK_KINDS[t.kind] == "calibration"]
        with ExitStack() as stores:
            writers = [
                stores.enter_context(
                    writing_store(drafts[j.folder], j.folder, j.observations_key, j.settings.blinks, labeller, fitted)
                )
                for j in unseen
            ]
            models = [job.model for job in unseen]
            batches = observe_recording(recording, models, request.replay, request.threads)
            for own_views, each in stores.enter_context(closing(batches)) if unseen else ():
                for _ in own_views:
                    on_frame()
                for writer, observations in zip(writers, each, strict=True):
                    writer.write(own_views, observations)
            if not all(writer.frames for writer in writers):
                raise RtgazeError(
                    f"{recording.folder / layout.VIDEO} holds none of the frames. Restore it from a copy."
                )
        return [
            ModelResults(j.folder, earlier[j.folder] or _finish(recording, request, j, drafts[j.folder]), j not in due)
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
        raise RtgazeError(f"{folder} was imported, so it has no live run to repeat. Leave out `replay=`.")
    if request.replay and manifest.model_hashes != network.run_hashes(model):
        raise RtgazeError(
            f"{folder} was tracked with other networks. Leave out `replay=`, or use rtgaze {manifest.rtgaze}."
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
    observations_key = digest(
        (*seen, manifest.camera, video.exists() and video.stat().st_size), recording.read(layout.FRAMES)
    )
    key = digest(
        (observations_key, settings, sorted(request.calibrations), detectors.fingerprint(request.events), fitted_on)
    )
    return _Job(model, settings, output_folder(recording, model.name), observations_key, fitted_on, key)


def _lost_frames(recording: RecordingFolder, job: _Job) -> bool:
    """Whether the last run found the video damaged. It may since have been restored, at the same size."""
    with suppress(RtgazeError):
        return recording.manifest.summary is not None and read_processing(job.folder).frames_missing > 0
    return False


def _up_to_date(job: _Job) -> Processing | None:
    with suppress(OSError, RtgazeError):
        made, killed = read_processing(job.folder), job.folder.with_name(job.folder.name + UNFINISHED).exists()
        if made.inputs == job.results_key and not killed and checksums(job.folder, made.checksums) == made.checksums:
            return made
    return None


def _finish(recording: RecordingFolder, request: Request, job: _Job, draft: Path) -> Processing:
    store = Store(job.folder, recording, job.model.id, request.replay)
    if request.replay:
        checks, map_of, notes = recording.checks(), recording.gaze_map, []
    else:
        history = recalibrate(recording, store, job.model, job.settings.mapping, request.calibrations)
        checks, map_of = history.checks, lambda row: history.gaze_map_at(row.time)
        notes = [] if history.pooled is None else doubts(history.pooled)
        if history.pooled is not None:
            with_regions(history.pooled, store).save(draft / CALIBRATION)
    notes += write_outputs(recording, store, map_of, job.settings.blinks, request.events, draft)
    if recording.manifest.imported and store.others_seen:  # it had no live run to note that
        recording.manifest.other_faces_seen = True
        recording.manifest.save(recording.folder)
    names = sorted(path.name for path in draft.iterdir())
    result = Processing(
        rtgaze=rtgaze.__version__,
        model=job.model.id,
        model_hashes=network.run_hashes(job.model),
        device=job.model.device,
        settings=job.settings,
        events=request.events,
        replay=request.replay,
        inputs=job.results_key,
        fitted_on=job.fitted_on,
        samples=store.samples,
        frames_missing=store.frames_missing,
        calibrations_used=sorted(block for block, check in checks.items() if check.first_frame is not None),
        checks=[checks[block] for block in sorted(checks)],
        notes=notes,
        checksums=checksums(draft, names),
    )
    (draft / PROVENANCE).write_text(result.model_dump_json(indent=2) + "\n", encoding="utf-8")
    # Until the record is in place, the old one's checksums refuse the new tables.
    (job.folder / CALIBRATION).unlink(missing_ok=True)
    for name in (*names, PROVENANCE):
        (draft / name).replace(job.folder / name)
    return result
