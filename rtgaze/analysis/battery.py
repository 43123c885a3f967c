"""The five tasks' tables for one source. Gaze is raw, except in the columns that say `filtered`."""

import math
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from rtgaze.analysis.battery_log import presentations
from rtgaze.analysis.blinks import measure_blinks
from rtgaze.analysis.exclusions import Rules, kept
from rtgaze.analysis.fixation import measure_fixation
from rtgaze.analysis.free_viewing import measure_viewing
from rtgaze.analysis.groups import winsorized_mean
from rtgaze.analysis.overview import with_degrees
from rtgaze.analysis.pursuit import measure_pursuit
from rtgaze.analysis.saliency import auc
from rtgaze.analysis.source import Source
from rtgaze.analysis.zones import classify_zones, measure_zones
from rtgaze.core.screen import Box
from rtgaze.core.settings import BlinkSignal
from rtgaze.events.blink_change_points import openness
from rtgaze.events.clustering import noise_rms
from rtgaze.procedures.battery.geometry import FRAME_DEG, frame_px
from rtgaze.procedures.battery.pictures import STIMULI, read_picture, reference_map

SIGNALS: tuple[BlinkSignal, ...] = ("ear", "network")
FILTERED = ("accuracy_deg", "rms_deg", "std_deg")
MAP_HEIGHT_PX = 900  # the paper's. A map's size moves the third decimal of its scores.


def battery_tables(source: Source, log: pd.DataFrame, rules: Rules) -> dict[str, pd.DataFrame]:
    """`log` is `read_battery_log`'s. A task that was not reached gives an empty table."""
    screen = source.screen
    targets = presentations(log, "fixation", "item", "x", "y").rename(columns={"item": "target"})
    filtered = measure_fixation(source.gaze(filtered=True), targets, screen)[list(FILTERED)].add_prefix("filtered_")
    fixation = rules.apply(with_degrees(measure_fixation(source.gaze(), targets, screen), source).join(filtered))
    medians = rules.apply(measure_zones(source.gaze(), presentations(log, "zones", "x", "y")))
    ramps = presentations(log, "pursuit", "item", "before").rename(columns={"item": "angle", "before": "click"})
    return {
        "fixation": fixation,
        "zones": classify_zones(medians, frame_px(screen)),
        **_viewing(source, log, rules, winsorized_mean(kept(fixation)["rms_deg"])),
        "pursuit": rules.apply(measure_pursuit(source.gaze_in(screen.to_deg(source.raw_px)), ramps)),
        **_blinks(source, log, rules),
    }


def picture_path(folder: Path, image: str) -> Path:
    return folder / STIMULI / Path(image).name


def read_reference(picture: Path) -> np.ndarray | None:
    path = reference_map(picture)
    if path is None:
        return None
    grey = read_picture(path, 2 * MAP_HEIGHT_PX, grey=True)
    return cv2.resize(grey, (max(int(MAP_HEIGHT_PX * grey.shape[1] / len(grey)), 1), MAP_HEIGHT_PX))


def _viewing(source: Source, log: pd.DataFrame, rules: Rules, rms_deg: float) -> dict[str, pd.DataFrame]:
    """In the frame's own degrees, which are even across it, so that a picture is the same on every screen."""
    frame = frame_px(source.screen)
    points_deg = FRAME_DEG.point(frame.share(source.raw_px))
    shown = presentations(log, "viewing", "image", "width", "height")
    width_deg, height_deg = (shown[["width", "height"]].to_numpy() / frame.size * FRAME_DEG.size).T
    radius_deg = (noise_rms(points_deg) if math.isnan(rms_deg) else rms_deg) / 2
    shown = shown.drop(columns=["width", "height"]).assign(width_deg=width_deg, height_deg=height_deg)
    views, paths = measure_viewing(source.gaze_in(points_deg), shown, FRAME_DEG, radius_deg)
    reference_of = cache(lambda image: read_reference(picture_path(source.recording.folder, image)))
    aucs = [
        math.nan
        if (reference := reference_of(view.image)) is None
        else auc(paths[paths.index == view.Index][["x", "y"]].to_numpy(), picture_box(view), reference)
        for view in views.itertuples()
    ]
    views = rules.apply(views.assign(auc=aucs, radius_deg=radius_deg))
    paths = paths.rename(columns={"x": "x_deg", "y": "y_deg"})
    return {"viewing": views, "scanpaths": _under(views[["trial", "image", "excluded"]], paths)}


def picture_box(view: pd.Series) -> Box:
    return Box(0, 0, view.width_deg, view.height_deg)


def _blinks(source: Source, log: pd.DataFrame, rules: Rules) -> dict[str, pd.DataFrame]:
    beeps_s = log.loc[log["task"] == "beep", "start"].to_numpy()
    trials, blinks = [], []
    for signal in SIGNALS:
        lids = source.samples[["time", "frame"]].assign(openness=openness(source.samples, signal))
        counts, found = measure_blinks(lids, presentations(log, "blinks").assign(signal=signal), beeps_s)
        trials.append(rules.apply(counts))
        blinks.append(_under(trials[-1][["trial", "signal", "excluded"]], found))
    return {"blink_trials": pd.concat(trials, ignore_index=True), "cued_blinks": pd.concat(blinks, ignore_index=True)}


def _under(parents: pd.DataFrame, events: pd.DataFrame) -> pd.DataFrame:
    """Each event beside the columns of the row whose label it has."""
    return pd.concat([parents.loc[events.index].reset_index(drop=True), events.reset_index(drop=True)], axis=1)
