"""The eye-tracking part of the Brain Imaging Data Structure (BIDS 1.11)."""

import gzip
import json
import re
import unicodedata
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv
from scipy.ndimage import median_filter

import rtgaze
from rtgaze.analysis.tracking import Tracking
from rtgaze.calibration.history import standing
from rtgaze.capture.source import Delay
from rtgaze.core.errors import RtgazeError
from rtgaze.gaze.quality import GAP, MAX_LOST_FRAMES, PERIOD_SAMPLES
from rtgaze.recording.tables import safe_text

NEAR = 0.75  # of a period: a frame further from a row's time is not that row's
FAST_SHARE = 0.1  # of the frames
UNKNOWN = "n/a"
GZIP_LEVEL = 4  # higher ones take far longer, and save a twentieth
# Each column's field, unit and description.
COLUMNS = {
    "x_coordinate": ("raw_x", "pixel", "Unfiltered gaze from the screen's left edge"),
    "y_coordinate": ("raw_y", "pixel", "Unfiltered gaze from the screen's top edge"),
    "x_filtered": ("x", "pixel", "Gaze after the Kalman filter"),
    "y_filtered": ("y", "pixel", "Gaze after the Kalman filter"),
    "capture_time": ("time", "s", "When this row's frame, the nearest to its timestamp, was captured"),
    "confidence": ("confidence", UNKNOWN, "From 0 to 1; a half where the expected error is 3 degrees"),
    "expected_error": ("expected_error_deg", "deg", "How far unfiltered gaze is expected to be from the truth"),
    "blink": ("blink", UNKNOWN, "1 during a blink"),
    "gaze_yaw": ("gaze_yaw", "deg", "Uncalibrated gaze from the camera's axis, to the participant's right"),
    "gaze_pitch": ("gaze_pitch", "deg", "Uncalibrated gaze from the camera's axis, upwards"),
}
EVENT_COLUMNS = {
    "onset": "Seconds, on the clock of the timestamps",
    "duration": "Seconds",
    "trial_type": "fixation, saccade or blink",
    "x": "A fixation's median, or where a saccade landed, in pixels",
    "y": "Likewise",
    "amplitude_deg": "A saccade's angle",
    "whole": "0 if a gap hid the event's start or end",
}
ESTIMATED = (
    "The log's clock was aligned with the video by the gaze itself, so markers are late by a reaction time. "
    "Measure no latency from them."
)
README = """Webcam eye tracking, exported by rtgaze. It holds no image of a face.

Times are seconds from each recording's first frame. BIDS needs a regular rate, so each row holds the nearest
frame, whose own time is in capture_time. A row with no frame nearby is n/a, as is gaze in a blink or without a face.
"""


class Dataset:
    """A BIDS data set called `name` that is being written into `folder`."""

    def __init__(self, folder: Path, name: str) -> None:
        self._folder, self._name = folder, name
        self._subjects: dict[str, str] = {}
        self._runs: Counter[str] = Counter()

    def add(self, tracking: Tracking) -> Path:
        """Write one recording's samples, events and markers, and return the samples' path within the data set.

        Raises:
            RtgazeError: If the screen's geometry is unknown, or the frames are too far apart for a regular rate.
        """
        recording = tracking.recording
        labels, screen = recording.manifest.labels, recording.manifest.screen
        if not (screen and screen.width_cm and screen.height_cm and screen.distance_cm):
            raise RtgazeError(
                f"{recording.folder} lacks the screen's size or distance, which BIDS needs. Use `format='csv'`."
            )
        zero_s = tracking.samples["time"].iloc[0]
        rate_hz, samples = regular(tracking.samples.assign(time=tracking.samples["time"] - zero_s))
        session, task = _label(labels.session or ""), _label(labels.task or "") or "eyetracking"
        entities = [f"sub-{self._subject(tracking.participant)}"] + [f"ses-{session}"] * bool(session)
        stem = "_".join([*entities, f"task-{task}"])
        self._runs[stem.casefold()] += 1
        place = Path(*entities, "beh", f"{stem}_run-{self._runs[stem.casefold()]}")
        (self._folder / place).parent.mkdir(parents=True, exist_ok=True)

        samples = samples[["timestamp", *(field for field, *_ in COLUMNS.values())]]
        self._write(f"{place}_recording-eye1_physio", samples, _physio(tracking, rate_hz, task))

        events = tracking.stored_events.rename(columns={"kind": "trial_type"})
        about: dict[str, Any] = {name: {"Description": text} for name, text in EVENT_COLUMNS.items()}
        about |= {
            "Columns": list(EVENT_COLUMNS),
            "OnsetSource": "timestamp",
            "Description": f"Found by rtgaze's detector {tracking.detector}",
        }
        if len(events):
            events = events.assign(onset=events["onset"] - zero_s)[list(EVENT_COLUMNS)]
            self._write(f"{place}_recording-eye1_physioevents", events, about)

        texts = [safe_text(" ".join(text.split())) or UNKNOWN for text in tracking.markers["text"]]
        markers = pd.DataFrame(
            {"onset": [0.0, *(tracking.markers["time"] - zero_s)], "duration": 0, "message": ["first frame", *texts]}
        )
        presentation = {
            "ScreenDistance": screen.distance_cm / 100,
            "ScreenOrigin": ["top", "left"],
            "ScreenResolution": [screen.width_px, screen.height_px],
            "ScreenSize": [screen.width_cm / 100, screen.height_cm / 100],
        }
        about = {"TaskName": task, "StimulusPresentation": presentation, "message": {"Description": "A marker's text"}}
        if recording.manifest.offset_estimated:
            about["onset"] = {"Description": ESTIMATED, "Units": "s"}
        self._write(f"{place}_events", markers.sort_values("onset", kind="stable"), about)
        return Path(f"{place}_recording-eye1_physio.tsv.gz")

    def describe(self) -> None:
        """Write the files that describe the whole data set. Call it after the last `add`."""
        made_by = [{"Name": "rtgaze", "Version": rtgaze.__version__}]
        about = {"Name": self._name, "BIDSVersion": "1.11.0", "DatasetType": "raw", "GeneratedBy": made_by}
        (self._folder / "dataset_description.json").write_text(json.dumps(about, indent=2) + "\n", encoding="utf-8")
        (self._folder / "README").write_text(README, encoding="utf-8")
        subjects = pd.DataFrame({"participant_id": [f"sub-{label}" for label in self._subjects.values()]})
        # BIDS allows only letters and digits, so a label alone may not tell who it was.
        subjects["rtgaze_label"] = [safe_text(" ".join(name.split())) or UNKNOWN for name in self._subjects]
        column = {"rtgaze_label": {"Description": "The participant's label in the recording, or its folder's name"}}
        (self._folder / "participants.json").write_text(json.dumps(column, indent=2) + "\n", encoding="utf-8")
        subjects.to_csv(self._folder / "participants.tsv", sep="\t", index=False, lineterminator="\n")

    def _subject(self, participant: str) -> str:
        """Two participants never share a label, however alike their names are without their other characters."""
        if participant not in self._subjects:
            label = wanted = _label(participant.removeprefix("sub-")) or str(len(self._subjects) + 1)
            taken, number = {other.casefold() for other in self._subjects.values()}, 1
            while label.casefold() in taken:
                label = f"{wanted}x{(number := number + 1)}"
            self._subjects[participant] = label
        return self._subjects[participant]

    def _write(self, stem: str, table: pd.DataFrame, about: dict[str, Any]) -> None:
        if "Columns" in about:
            _write_compressed(table.round(6), self._folder / f"{stem}.tsv.gz")
        else:
            table.round(6).to_csv(self._folder / f"{stem}.tsv", sep="\t", index=False, lineterminator="\n")
        (self._folder / f"{stem}.json").write_text(json.dumps(about, indent=2) + "\n", encoding="utf-8")


def _write_compressed(table: pd.DataFrame, path: Path) -> None:
    """Without a header. pandas would take several times as long."""
    texts = pa.table({name: pa.array(column).cast(pa.string()).fill_null(UNKNOWN) for name, column in table.items()})
    # With no name and no time in it, which BIDS warns of.
    with path.open("wb") as file, gzip.GzipFile("", "wb", GZIP_LEVEL, file, mtime=0) as packed:
        csv.write_csv(texts, packed, csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none"))


def regular(samples: pd.DataFrame) -> tuple[float, pd.DataFrame]:
    """Put samples on a regular grid of times, without interpolating.

    Args:
        samples: Samples whose `time` starts at 0.

    Returns:
        The rate in Hz, and a row for each `timestamp` that holds the nearest sample, or NaN if none is near.

    Raises:
        RtgazeError: If the frames are too far apart.
    """
    steps_s = np.diff(samples["time"])
    # As a column, since SciPy 1.15 filters a short row wrongly.
    periods_s = median_filter(steps_s[:, None], (PERIOD_SAMPLES, 1), mode="mirror")
    # The period of the faster stretches, whose frames a slower grid would leave out.
    usual_s = np.quantile(periods_s, FAST_SHARE, method="higher")
    rate_hz = round(1 / steps_s[steps_s < GAP * usual_s].mean(), 2)
    if not rate_hz or samples["time"].iloc[-1] * rate_hz > len(samples) + MAX_LOST_FRAMES:
        raise RtgazeError("The frames are too far apart for the regular rate that BIDS needs. Use `format='csv'`.")
    grid = pd.DataFrame({"timestamp": np.arange(round(samples["time"].iloc[-1] * rate_hz) + 1) / rate_hz})
    rows = pd.merge_asof(
        grid, samples, left_on="timestamp", right_on="time", tolerance=NEAR / rate_hz, direction="nearest"
    )
    # A frame fills a second row only through jitter, never in place of one that is missing.
    offset_s = (rows["time"] - rows["timestamp"]).abs()
    second = offset_s.groupby(rows["time"]).rank(method="first") > 1
    in_hole = steps_s.take(np.searchsorted(samples["time"], rows["timestamp"]) - 1, mode="clip") > GAP / rate_hz
    rows.loc[second & in_hole, samples.columns] = np.nan
    return rate_hz, rows.astype({"blink": "Int64"})


def _physio(tracking: Tracking, rate_hz: float, task: str) -> dict[str, Any]:
    errors_deg = [check.error_deg for check in standing(tracking.checks, "validation") if check.error_deg is not None]
    return {
        "TaskName": task,
        "PhysioType": "eyetrack",
        "SamplingFrequency": rate_hz,
        "StartTime": 0,
        "Columns": ["timestamp", *COLUMNS],
        "RecordedEye": "cyclopean",
        "SampleCoordinateSystem": "gaze-on-screen",
        "Manufacturer": "rtgaze",
        "ManufacturersModelName": tracking.networks,
        "SoftwareVersions": tracking.recording.manifest.rtgaze,
        "EyeTrackingMethod": "appearance-based, from a webcam",
        **({"AverageCalibrationError": float(np.mean(errors_deg))} if errors_deg else {}),
        "CameraDelay": _delay(tracking.recording.manifest.camera.delay),
        "timestamp": {"Description": "From the first frame", "Units": "s"},
        **{name: {"Description": text, "Units": unit} for name, (_, unit, text) in COLUMNS.items()},
    }


def _delay(delay: Delay | None) -> dict[str, Any]:
    if delay is None:
        return {"Description": "Not measured: gaze is late against the events by the camera's and the display's delay"}
    about = "From a screen flip to its frame's time stamp, the display's lag included. Already subtracted from gaze."
    return {"Description": about, "Subtracted": delay.ms, "Uncertainty": delay.uncertainty_ms, "Units": "ms"}


def _label(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9]", "", unicodedata.normalize("NFKD", text))
