"""What every recording is asked, whatever its task: its rate, losses, checks, fixations and blinks."""

import math
from typing import Any

import numpy as np
import pandas as pd

from rtgaze.analysis.source import Source
from rtgaze.analysis.windows import cut
from rtgaze.core.check import Check
from rtgaze.gaze.quality import row_durations_s

CHECK_COLUMNS = [name for name in Check.model_fields if name != "targets"]


def describe(source: Source, spans: pd.DataFrame) -> dict[str, Any]:
    """A row of `recordings.csv`. Losses are those in the `spans` (`start, stop`) or, if none, once calibrated."""
    manifest, samples = source.recording.manifest, source.samples
    first_s, last_s = samples["time"].iloc[[0, -1]]
    calibrated_s = samples.loc[samples["raw_x"].notna(), "time"]
    if not spans.empty:  # markers may reach beyond the frames, which says nothing of their rate
        spans = spans.clip(first_s, last_s).query("start < stop")
    if spans.empty:
        spans = pd.DataFrame({"start": [calibrated_s.min() if len(calibrated_s) > 1 else first_s], "stop": last_s})
    blank = samples["frame"].isin(source.recording.frames().query("blank == 1")["frame"])
    windows = cut(samples.assign(blank=blank), spans, ["raw_x", "face", "blank"])
    row_s, gaze, face, stood_in = np.vstack([np.c_[row_durations_s(time_s), rows] for time_s, rows in windows]).T
    came = np.isfinite(face)
    # The black frames of a gap say nothing of the camera's rate.
    delivering_s = (spans["stop"] - spans["start"]).sum() - row_s[stood_in == 1].sum()
    fitted = [c.block for c in source.checks if c.kind == "calibration" and not (c.refused or c.discarded)]
    blocks = source.recording.blocks()
    camera, summary = manifest.camera, manifest.summary
    device = camera.name if camera.kind == "camera" else "a video file"
    return {
        "session": manifest.labels.session or "",
        "source": source.file.as_posix(),
        "networks": source.networks,
        "rtgaze": manifest.rtgaze,
        "mapping": source.settings.mapping,
        "camera": f"{device}, {camera.width_px}x{camera.height_px} px",
        "camera_delay_ms": camera.delay.ms if camera.delay else math.nan,
        "camera_delay_uncertainty_ms": camera.delay.uncertainty_ms if camera.delay else math.nan,
        "screen": str(manifest.screen or ""),
        "distance_cm": (manifest.screen and manifest.screen.distance_cm) or math.nan,
        "ended": "killed" if summary is None else summary.fault or "cleanly",
        "duration_s": last_s - first_s,
        "rate_hz": delivered / delivering_s if (delivered := np.sum(stood_in == 0)) else 0.0,
        "face_missing": _share(face[came] == 0, row_s[came]),
        "data_loss": _share(np.isnan(gaze), row_s) if len(calibrated_s) else math.nan,
        "calibrations": len(fitted) or int(len(calibrated_s) > 0),  # or it reused one
        "calibration_targets": sum(t.kind == "calibration" for block in fitted for t in blocks.get(block, ()))
        or math.nan,
        **_accuracy(validations(source.checks)),
    }


def validations(checks: list[Check]) -> list[Check]:
    """Those that describe the data: not the ones of a calibration that was then taken back."""
    standing, found = True, []
    for check in sorted(checks, key=lambda check: check.block):
        if check.kind == "calibration" and not check.refused:
            standing = not check.discarded
        elif check.kind == "validation" and standing and not check.refused:
            found.append(check)
    return found


def check_tables(source: Source) -> dict[str, pd.DataFrame]:
    checks = pd.DataFrame([check.model_dump(exclude={"targets"}) for check in source.checks], columns=CHECK_COLUMNS)
    targets = [
        (check.block, *target.target_px, *(target.gaze_px or (math.nan,) * 2), target.error_deg)
        for check in validations(source.checks)
        for target in check.targets
    ]
    columns = ["block", "x", "y", "gaze_x", "gaze_y", "error_deg"]
    return {"checks": checks, "validation_targets": with_degrees(pd.DataFrame(targets, None, columns, float), source)}


def with_degrees(table: pd.DataFrame, source: Source) -> pd.DataFrame:
    """`x, y, gaze_x, gaze_y` again in degrees from the centre, which recordings on other screens share."""
    for names in (["x", "y"], ["gaze_x", "gaze_y"]):
        degrees = source.screen.to_deg(table[names]) if source.has_degrees else np.full((len(table), 2), np.nan)
        table = table.assign(**{f"{name}_deg": column for name, column in zip(names, degrees.T, strict=True)})
    return table


def placed_fixations(events: pd.DataFrame) -> pd.DataFrame:
    """`start, stop, x, y` of those that have a place on the screen."""
    own = events[(events["kind"] == "fixation") & events["x"].notna()].reset_index(drop=True)
    return own.assign(start=own["onset"], stop=own["onset"] + own["duration"])[["start", "stop", "x", "y"]]


def flagged_blinks(samples: pd.DataFrame) -> pd.DataFrame:
    """`start, stop` of each run of the tracker's blink flag."""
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
