"""One recording's samples to analyse, processed or else live, and the overview that every recording gets."""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rtgaze.analysis.trials import TIMING, cut, marked_spans
from rtgaze.calibration.history import standing
from rtgaze.core.check import Check
from rtgaze.core.errors import RtgazeError
from rtgaze.core.observation import SOMEONE_ELSE
from rtgaze.core.sample import Sample
from rtgaze.core.screen import Screen
from rtgaze.core.settings import Detector, Settings
from rtgaze.gaze.quality import row_durations_s
from rtgaze.offline.results import PROVENANCE, Processing, calibration_inputs, read_processing
from rtgaze.recording import layout
from rtgaze.recording.folder import RecordingFolder
from rtgaze.vision.people import OTHER_FACES

LIVE = "live"
ONLINE_CAMERA = "a browser's camera"
MIN_SAMPLES = 3
STRAY_S = 600  # markers may well outlast a camera that failed, but not by this much
KEPT_OF_STRANGERS = ("face", "repeats", "identity_doubt")
CHECK_COLUMNS = [name for name in (*Check.model_fields, "discarded") if not name.endswith("targets")]


@dataclass(frozen=True)
class Tracking:
    """One tracking of a recording, by the live run or by one model: its samples, with all that belongs to them.

    Attributes:
        name: Tells the recording from the others of its study.
        model: The name of the model that `process` ran, or `live`.
        file: The samples' path within the recording.
        networks: The id of the networks that made the samples.
    """

    recording: RecordingFolder
    name: str
    model: str
    file: Path
    networks: str
    settings: Settings
    checks: list[Check]
    detector: Detector  # of the stored events
    samples: pd.DataFrame
    markers: pd.DataFrame
    stored_events: pd.DataFrame
    remarks: list[str]  # for whoever uses the results
    folder_labels: dict[str, str] = field(default_factory=dict)  # what the user says that its folders' names mean

    @property
    def participant(self) -> str:
        return self.recording.manifest.labels.participant or self.folder_labels.get("participant", self.name)

    @property
    def session(self) -> str:
        return self.recording.manifest.labels.session or self.folder_labels.get("session", "")

    @property
    def screen(self) -> Screen:
        if self.recording.manifest.screen is None:
            raise RtgazeError(f"{self.recording.folder} has no screen, and so no gaze on one. Record with a screen.")
        return self.recording.manifest.screen

    @property
    def has_degrees(self) -> bool:
        return self.recording.manifest.screen is not None and self.screen.has_geometry

    def gaze(self, filtered: bool = False) -> pd.DataFrame:
        """Return a table of `time`, `frame`, `x` and `y` in pixels. It is raw gaze unless `filtered` is set."""
        return self.gaze_in(self.samples[["x", "y"]].to_numpy() if filtered else self.raw_px)

    def events(self, detector: Detector | None) -> pd.DataFrame:
        """Return the stored events or, if another detector is named, those that it finds."""
        if detector in (None, self.detector):
            return self.stored_events
        from rtgaze.offline.outputs import find_events

        return find_events(self.recording, self.samples, detector or self.detector)

    def gaze_in(self, places: np.ndarray) -> pd.DataFrame:
        """Return a gaze table that has these (n, 2) places, one for each sample."""
        return self.samples[TIMING].assign(x=places[:, 0], y=places[:, 1])

    @property
    def raw_px(self) -> np.ndarray:
        return self.samples[["raw_x", "raw_y"]].to_numpy()


def named(folders: Sequence[Path]) -> dict[str, Path]:
    """Return the folders by name. A name is the folder's path below the one that they all share."""
    paths = [folder.resolve() for folder in folders]
    if len({path.anchor for path in paths}) > 1:  # on several drives
        names = [path.as_posix().replace(":", "").lstrip("/") for path in paths]
    else:
        root = os.path.commonpath([path.parent for path in paths])
        names = [path.relative_to(root).as_posix() for path in paths]
    # A name from an old archive may not be Unicode, which no table can hold.
    return {os.fsencode(name).decode(errors="backslashreplace"): path for name, path in zip(names, paths, strict=True)}


def trackings_of(recording: RecordingFolder, name: str) -> Iterator[Tracking]:
    """Yield a recording's processed samples, model by model, or its live ones if it was never processed.

    Raises:
        RtgazeError: The recording or its processed results are unfinished, out of date or damaged. The live samples
            are never taken in their place.
    """
    recording.require_ended()
    processed = recording.folder / layout.PROCESSED
    folders = sorted(p for p in processed.iterdir() if p.is_dir() and p.name[0] != ".") if processed.exists() else []
    if recording.manifest.imported and not any(processed.glob(f"*/{PROVENANCE}")):
        raise RtgazeError(f"{recording.folder} was imported, and not yet tracked. Run `rtgaze.process` on it.")
    records = {folder: read_processing(folder) for folder in reversed(folders)}  # an unfinished one is named first
    for folder, made in reversed(records.items()):
        if made.fitted_on != calibration_inputs(recording):
            raise RtgazeError(
                f"{folder} is older than the recording's targets or manifest. Run `rtgaze.process` with that "
                "model, or remove the folder."
            )
        yield read_tracking(recording, name, folder.relative_to(recording.folder), made)
    if not folders:
        yield read_tracking(recording, name, Path(), None)


def read_tracking(recording: RecordingFolder, name: str, place: Path, made: Processing | None) -> Tracking:
    """Read the results that `made` describes from `place` within the recording or, without it, the live ones."""
    manifest, file, checksums = recording.manifest, place / layout.SAMPLES, made.checksums if made else {}
    samples = recording.samples(str(file), checksums.get(layout.SAMPLES))
    if len(samples) < MIN_SAMPLES:
        raise RtgazeError(f"{recording.folder} holds next to no samples. Leave it out.")
    markers, remarks = recording.markers(), recording.remarks(name)
    if manifest.other_faces_seen and not made:
        remarks.append(f"{name}: {OTHER_FACES}")
    near = markers["time"].between(samples["time"].iloc[0] - STRAY_S, samples["time"].iloc[-1] + STRAY_S)
    if not near.all():
        remarks.append(f"{(~near).sum()} markers of {name} lie far outside it and are left out. Use LSL's clock.")
    remarks += [f"{name}: {note}" for note in (made.notes if made else ())]
    checks = made.checks if made else list(recording.checks().values())
    if samples["raw_x"].isna().all():
        refused = [check for check in checks if check.kind == "calibration" and check.refused]
        remarks += [f"{name} has no gaze on the screen. {layout.describe_check(check, manifest)}" for check in refused]
    if manifest.camera.name == layout.SIMULATED:
        remarks.append("These data are synthetic: no eyes were tracked. Real people are harder, and need larger areas.")
    events = recording.events(str(place / layout.EVENTS), checksums.get(layout.EVENTS))
    if (others := samples["identity_doubt"] == SOMEONE_ELSE).any():
        remarks.append(f"{others.sum()} samples of {name} are probably of someone else, and count as missing.")
        samples, events = _without(others, samples, events)
    if made and made.frames_missing:
        remarks.append(f"{made.frames_missing} frames of {name} are lost from its video, and count as without a face.")
    return Tracking(
        recording=recording,
        name=name,
        model=place.name or LIVE,
        file=file,
        networks=(made or manifest).model,
        settings=(made or manifest).settings,
        checks=checks,
        detector=made.events if made else "network",
        samples=samples,
        markers=markers[near],
        stored_events=events,
        remarks=remarks,
    )


def _without(rows: pd.Series, samples: pd.DataFrame, events: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The samples with nothing measured in these rows, and the events that hold none of them."""
    unmeasured = {name: value for name, value in Sample._field_defaults.items() if name not in KEPT_OF_STRANGERS}
    samples = samples.assign(**{name: samples[name].mask(rows, value) for name, value in unmeasured.items()})
    return samples, events[~shows_someone_else(samples, events["onset"], events["onset"] + events["duration"])]


def shows_someone_else(samples: pd.DataFrame, starts_s: pd.Series, stops_s: pd.Series) -> np.ndarray:
    """Return, for each span of time, whether any of its samples is probably not the participant's."""
    times_s = samples.loc[samples["identity_doubt"] == SOMEONE_ELSE, "time"].to_numpy()
    return np.searchsorted(times_s, starts_s) < np.searchsorted(times_s, stops_s.fillna(starts_s), "right")


def describe(tracking: Tracking, spans: pd.DataFrame) -> dict[str, Any]:
    """Return a row of `recordings`. Losses are those in `spans` (`start`, `stop`) or, if none, once calibrated."""
    manifest, samples = tracking.recording.manifest, tracking.samples
    first_s, last_s = samples["time"].iloc[[0, -1]]
    calibrated_s = samples.loc[samples["raw_x"].notna(), "time"]
    if not spans.empty:  # markers may reach beyond the frames, which says nothing of their rate
        spans = spans.clip(first_s, last_s).query("start < stop")
    if spans.empty:
        spans = pd.DataFrame({"start": [calibrated_s.min() if len(calibrated_s) > 1 else first_s], "stop": last_s})
    blank = samples["frame"].isin(tracking.recording.frames().query("blank == 1")["frame"])
    windows = cut(samples.assign(blank=blank), spans, ["raw_x", "face", "blank", "repeats"])
    at_s, row_s, gaze, face, stood_in, repeats = np.vstack(
        [np.c_[time_s, row_durations_s(time_s), rows] for time_s, rows in windows]
    ).T
    came = np.isfinite(face)
    # A span is moved on to the next frames, or it would hold a frame more or less than its length says.
    time_s, ends_s = samples["time"].to_numpy(), spans[["start", "stop"]].to_numpy()
    ends_s = np.minimum(time_s.take(np.searchsorted(time_s, ends_s), mode="clip"), ends_s + np.median(np.diff(time_s)))
    # A gap says nothing of the camera's rate. A live run fills it with black frames, and an import only marks it.
    in_gap = stood_in == 1
    for gap in (*marked_spans(tracking.markers, "gap"), *marked_spans(tracking.markers, "interruption")):
        in_gap |= ~came & (gap.start <= at_s) & (at_s < min(gap.stop, last_s))
    delivering_s = np.diff(ends_s).sum() - row_s[in_gap].sum()
    fitted = [check.block for check in standing(tracking.checks, "calibration")]
    blocks = tracking.recording.blocks()
    camera, summary = manifest.camera, manifest.summary
    device = camera.name if camera.kind == "camera" else ONLINE_CAMERA if manifest.is_online else "a video file"
    return {
        "session": tracking.session,
        "source": tracking.file.as_posix(),
        "networks": tracking.networks,
        "rtgaze": manifest.rtgaze,
        "mapping": tracking.settings.mapping,
        "camera": f"{device}, {camera.width_px}x{camera.height_px} px",
        "camera_delay_ms": camera.delay.ms if camera.delay else math.nan,
        "camera_delay_uncertainty_ms": camera.delay.uncertainty_ms if camera.delay else math.nan,
        "screen": str(manifest.screen or ""),
        "distance_cm": (manifest.screen and manifest.screen.distance_cm) or math.nan,
        "ended": "killed" if summary is None else summary.fault or "cleanly",
        "duration_s": last_s - first_s,
        "rate_hz": delivered / delivering_s
        if (delivered := np.sum((stood_in == 0) & (repeats >= 0))) and delivering_s > 0
        else 0.0,
        "face_missing": _share(face[came] == 0, row_s[came]),
        "data_loss": _share(np.isnan(gaze), row_s) if len(calibrated_s) else math.nan,
        "calibrations": len(fitted) or int(len(calibrated_s) > 0),  # or it reused one
        "calibration_targets": sum(t.kind == "calibration" for block in fitted for t in blocks.get(block, ()))
        or math.nan,
        **_accuracy(standing(tracking.checks, "validation")),
    }


def validations_at(tracking: Tracking, times_s: Sequence[float]) -> list[Check | None]:
    """Return the validation that holds at each time, or None if the calibration in force then has none.

    That is the last one before the time or, if there is none yet, the first one after it.
    """
    blocks, calibrations = tracking.recording.blocks(), {check.block: check for check in tracking.checks}
    frames = tracking.samples["frame"].to_numpy().take(np.searchsorted(tracking.samples["time"], times_s), mode="clip")
    found = np.full(len(frames), None)
    for check in standing(tracking.checks, "validation"):
        scored = calibrations.get(-1 if check.calibration is None else check.calibration, check)
        in_force = (frames >= (scored.first_frame or 0)) & (frames <= (scored.last_frame or math.inf))
        start_s = blocks[check.block][0].start if check.block in blocks else -math.inf
        found[in_force & (~found.astype(bool) | (start_s <= np.asarray(times_s)))] = check
    return found.tolist()


def error_deg(check: Check, tracking: Tracking) -> float:
    """Return a check's error. Where the screen's geometry is unknown, it is the angle at a typical desk."""
    if check.error_deg is not None or check.error_px is None:
        return math.nan if check.error_deg is None else check.error_deg
    typical = tracking.screen.or_typical()
    return float(typical.to_deg(np.add(typical.centre_px, [check.error_px, 0]))[0])


def check_tables(tracking: Tracking) -> dict[str, pd.DataFrame]:
    """Return the tables `checks` and `validation_targets`."""
    checks = pd.DataFrame([check.model_dump(exclude={"targets"}) for check in tracking.checks], columns=CHECK_COLUMNS)
    checks = checks.rename(columns={"participant": "person"})  # a count within the recording, and not its label
    targets = [
        (check.block, *target.target_px, *(target.gaze_px or (math.nan,) * 2), target.error_deg)
        for check in standing(tracking.checks, "validation")
        for target in check.targets
    ]
    columns = ["block", "x", "y", "gaze_x", "gaze_y", "error_deg"]
    return {"checks": checks, "validation_targets": with_degrees(pd.DataFrame(targets, None, columns, float), tracking)}


def with_degrees(table: pd.DataFrame, tracking: Tracking) -> pd.DataFrame:
    """Return the table with `x`, `y`, `gaze_x` and `gaze_y` also in degrees from the centre, as `x_deg` and so on."""
    for names in (["x", "y"], ["gaze_x", "gaze_y"]):
        degrees = tracking.screen.to_deg(table[names]) if tracking.has_degrees else np.full((len(table), 2), np.nan)
        table = table.assign(**{f"{name}_deg": column for name, column in zip(names, degrees.T, strict=True)})
    return table


def placed_fixations(events: pd.DataFrame) -> pd.DataFrame:
    """Return `start`, `stop`, `x` and `y` of the fixations that have a place on the screen."""
    own = events[(events["kind"] == "fixation") & events["x"].notna()].reset_index(drop=True)
    return own.assign(start=own["onset"], stop=own["onset"] + own["duration"])[["start", "stop", "x", "y"]]


def flagged_blinks(samples: pd.DataFrame) -> pd.DataFrame:
    """Return `start` and `stop` of each run of the tracker's blink flag."""
    time_s = samples["time"].to_numpy()
    changes = np.diff(samples["blink"].to_numpy(), prepend=0, append=0)
    last_s = time_s[np.flatnonzero(changes < 0) - 1]
    return pd.DataFrame({"start": time_s[np.flatnonzero(changes > 0)], "stop": last_s + np.median(np.diff(time_s))})


def _share(chosen: np.ndarray, durations_s: np.ndarray) -> float:
    """Of the time, as the rate can change."""
    return float(np.average(chosen, weights=durations_s)) if len(chosen) else 1.0


def _accuracy(checks: list[Check]) -> dict[str, object]:
    names = {"accuracy_px": "error_px", "accuracy_deg": "error_deg", "rms_deg": "raw_rms_deg", "std_deg": "raw_std_deg"}
    names |= {"filtered_rms_deg": "rms_deg"}
    values = pd.DataFrame([[getattr(c, name) for name in names.values()] for c in checks], None, list(names), float)
    return {"validations": len(checks), "measured_by": "validation" if checks else "", **values.mean()}
