"""Recordings that are made of tables alone, for testing and timing the analysis."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from rtgaze.core.check import Check
from rtgaze.core.files import checksums
from rtgaze.core.sample import Sample
from rtgaze.core.screen import Screen
from rtgaze.core.settings import Settings
from rtgaze.demo.study import write_tables
from rtgaze.offline.outputs import find_events
from rtgaze.offline.results import PROVENANCE, Processing, calibration_inputs
from rtgaze.recording import layout
from rtgaze.recording.folder import RecordingFolder
from rtgaze.recording.layout import Labels, MarkerRow, TargetRow

SCREEN = Screen(1920, 1080, 53, 30, 60)
PLACES_PX = {"top_left": (528, 270), "top_right": (1392, 270), "bottom_left": (528, 810), "bottom_right": (1392, 810)}
AREAS_CSV = """area,shape,x,y,width,height,units
top_left,rectangle,-0.4,0.25,0.5,0.35,height
top_right,rectangle,0.4,0.25,0.5,0.35,height
bottom_left,rectangle,-0.4,-0.25,0.5,0.35,height
bottom_right,rectangle,0.4,-0.25,0.5,0.35,height
"""
LOOK_S = 0.3


def noisy_samples(truth: pd.DataFrame, noise_px: float, seed: int = 0) -> pd.DataFrame:
    """What a tracker with white noise would make of `time, x, y` and, if given, `closure` and `blink`."""
    rng = np.random.default_rng(seed)
    truth = truth.assign(**{name: 0 for name in ("closure", "blink") if name not in truth})
    samples = pd.DataFrame(rng.normal(size=(len(truth), len(Sample._fields))), truth.index, Sample._fields)
    raw = (truth[["x", "y"]] + noise_px * samples[["x", "y"]]).mask(truth["blink"] == 1, axis=0)
    samples[["raw_x", "raw_y"]], samples[["x", "y"]] = raw, raw.rolling(3, min_periods=1).mean().where(raw.notna())
    for eye in ("left", "right"):
        samples[f"closure_{eye}"] = truth["closure"] + 0.01 * samples[f"closure_{eye}"]
        samples[f"ear_{eye}"] = 0.3 - 0.15 * truth["closure"] + 0.004 * samples[f"ear_{eye}"]
    return samples.assign(
        time=truth["time"],
        frame=np.arange(len(truth)),
        blink=truth["blink"],
        face=1,
        confidence=1.0,
        repeats=0,
        identity_doubt=0,
        expected_error_deg=np.nan,
        error_cause=0,
    )


def write_recording(
    folder: Path,
    samples: pd.DataFrame,
    markers: Iterable[tuple[float, str]] = (),
    participant: str | None = None,
    screen: Screen | None = SCREEN,
    checks: Iterable[Check] = (),
    session: str | None = None,
    targets: Iterable[TargetRow] = (),
) -> Path:
    rows = [(time_s, "rtgaze", text) for time_s, text in markers]
    tables = {layout.SAMPLES: samples, layout.MARKERS: pd.DataFrame(rows, columns=MarkerRow._fields)}
    tables[layout.TARGETS] = pd.DataFrame(targets, columns=TargetRow._fields)
    write_tables(folder, tables, Labels(participant=participant, session=session), screen, checks)
    _write_tracked(folder, folder, samples)
    return folder


def add_model(folder: Path, model: str, samples: pd.DataFrame) -> None:
    """As if `process` had run with that model."""
    (processed := folder / layout.PROCESSED / model).mkdir(parents=True)
    _write_tracked(folder, processed, samples)
    made = Processing(
        rtgaze="0",
        model=model,
        model_hashes={},
        settings=Settings(),
        device="cpu",
        inputs="",
        fitted_on=calibration_inputs(RecordingFolder(folder)),
        events="clustering",
        replay=False,
        samples=len(samples),
        frames_missing=0,
        calibrations_used=[],
        checks=[],
        checksums=checksums(processed, [layout.SAMPLES, layout.EVENTS]),
    )
    (processed / PROVENANCE).write_text(made.model_dump_json(), encoding="utf-8")


def _write_tracked(recording: Path, folder: Path, samples: pd.DataFrame) -> None:
    samples.to_csv(folder / layout.SAMPLES, index=False)
    find_events(RecordingFolder(recording), samples, "clustering").to_csv(folder / layout.EVENTS, index=False)


def four_pictures(trials: int, rate_hz: float = 30, seed: int = 0) -> tuple[pd.DataFrame, list[tuple[float, str]]]:
    """True gaze and markers of an experiment with `AREAS_CSV`, in trials of 3 s.

    The word comes after 1 s. The eye goes from the centre to the target `LOOK_S` later or, in the
    `related` condition, first to the competitor for half a second.
    """
    rng, names = np.random.default_rng(seed), list(PLACES_PX)
    time_s = np.arange(round((3 * trials + 1) * rate_hz)) / rate_hz + 0.001
    places, markers = np.tile(SCREEN.centre_px, (len(time_s), 1)), []
    for number, start_s in enumerate(3.0 * np.arange(trials) + 0.5, 1):
        (target, competitor), related = rng.permutation(names)[:2], number % 2
        values = f"condition={'related' if related else 'unrelated'} target={target} competitor={competitor}"
        markers += [(start_s, f"trial {number} {values}"), (start_s + 1, "word"), (start_s + 2.8, "trial_end")]
        away, back, end = np.searchsorted(time_s, start_s + np.array([1 + LOOK_S, 1 + LOOK_S + 0.5 * related, 2.8]))
        places[away:back], places[back:end] = PLACES_PX[competitor], PLACES_PX[target]
    return pd.DataFrame({"time": time_s, "x": places[:, 0], "y": places[:, 1]}), markers
