"""What all figures share, and the figures of any recording and of the battery. None holds a camera frame."""

import io
import math
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from typing import Any

import cv2
import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse, Rectangle

from rtgaze.analysis.battery import SCORES, SIGNALS, read_battery_log
from rtgaze.analysis.groups import winsorized_mean
from rtgaze.analysis.pursuit import AFTER_S, along
from rtgaze.analysis.saliency import heatmap
from rtgaze.analysis.study import Results
from rtgaze.analysis.tracking import Tracking
from rtgaze.analysis.zones import GRIDS, confusion_matrix
from rtgaze.events.blink_change_points import openness
from rtgaze.procedures.battery.stimuli import RAMP_S, SPEED_DEG_S, STEP_S, read_picture

# Okabe and Ito's, which colour-blind people can tell apart.
COLOURS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#56b4e9", "#e69f00"
BLUE, ORANGE, GREEN = COLOURS[:3]
INK, GREY = "#1d232a", "#8a939c"
WIDTH_IN = 9.0
STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # users' names stay text
    "text.usetex": False,
    "svg.fonttype": "none",  # and the browser finds a font for them
    "svg.hashsalt": "rtgaze",
    "svg.image_inline": True,
    "font.family": ["DejaVu Sans", "sans-serif"],
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
EXCERPT_S = 30
REGIONS = ("centre", "inner", "edge", "corner")
PICTURES = 16
SIGNAL_NAMES = {"ear": "eye aspect ratio", "network": "network's openness"}
OVERLAY_HEIGHT_PX = 720
OVERLAY_OPACITY = 0.75


class Plot(Figure):
    """A Matplotlib figure with a `name` and a `caption`. A notebook shows it, and `savefig` writes it in any format."""

    name = ""
    caption = ""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        """Save the figure as Matplotlib does. In an SVG file, its text stays text that can be edited."""
        with styled():
            super().savefig(*arguments, **options)

    def svg(self) -> bytes:
        """Return the figure as an SVG file that is the same at every run."""
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        self.savefig(file := io.BytesIO(), format="svg", dpi=150, metadata=metadata)
        return file.getvalue()

    def _repr_png_(self) -> bytes:
        self.savefig(file := io.BytesIO(), format="png")
        return file.getvalue()


@contextmanager
def styled() -> Iterator[None]:
    """Apply the report's style to the figures that are made and saved within."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def blank(height_in: float) -> Plot:
    """Return an empty figure as wide as the report."""
    return Plot((WIDTH_IN, height_in), layout="constrained")


def panels(columns: int, height_in: float, rows: int = 1, **options: Any) -> tuple[Plot, list[Axes]]:
    """Return a figure, and its axes in reading order."""
    figure = blank(height_in)
    return figure, list(figure.subplots(rows, columns, squeeze=False, **options).flat)


def finish(figure: Plot, name: str, caption: str) -> Plot:
    """Return the figure, with the name of its file and its caption."""
    figure.name, figure.caption = name, caption
    return figure


def as_screen(axes: Axes, unit: str) -> None:
    """Give the axes equal scales, with y down."""
    axes.set(aspect="equal", xlabel=f"x, {unit}", ylabel=f"y, {unit}")
    axes.yaxis.set_inverted(True)


def short(text: str, length: int = 28) -> str:
    """Return a user's text in a form that is fit for a label."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text if len(text) <= length else text[: length - 1] + "…"


def recording_figures(analysis: Results, model: str) -> Iterator[Plot]:
    """Yield the figures that any recording has, of the model's example: its validation, gaze and blinks."""
    tracking = analysis.examples[model]
    if len(targets := analysis.of_example("validation_targets", model)):
        yield _validation(targets, tracking)
    if tracking.samples["raw_x"].notna().any():
        yield _gaze(tracking, analysis.of_example("events", model))
    if tracking.samples["face"].any():
        yield _blink_flag(tracking, analysis.of_example("blinks", model))


def _validation(targets: pd.DataFrame, tracking: Tracking) -> Plot:
    figure, (axes,) = panels(1, 3.8)
    axes.add_patch(Rectangle((0, 0), tracking.screen.width_px, tracking.screen.height_px, color="#f1f3f5", zorder=0))
    axes.plot(targets[["x", "gaze_x"]].T, targets[["y", "gaze_y"]].T, color=BLUE, lw=1)
    axes.plot(targets["x"], targets["y"], "+", color=INK, ms=10, label="target")
    axes.plot(targets["gaze_x"], targets["gaze_y"], "o", color=BLUE, ms=5, label="median gaze")
    as_screen(axes, "px")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return finish(
        figure,
        "validation",
        f"Validation in {tracking.name}: targets that were not fitted, and the median raw gaze on each.",
    )


def plot_recording(tracking: Tracking) -> Plot:
    """Return a figure of a whole recording's raw and filtered gaze over time, with its fixations."""
    with styled():
        return _traces(tracking, tracking.stored_events, tracking.samples["time"].iloc[0], math.inf)


def _gaze(tracking: Tracking, events: pd.DataFrame) -> Plot:
    # From the first validation target if there is one, since gaze on fitted targets would flatter.
    starts_s = [block[0].start for block in tracking.recording.blocks().values() if block[0].kind == "validation"]
    first_s = starts_s[0] if starts_s else tracking.samples.loc[tracking.samples["raw_x"].notna(), "time"].iloc[0]
    caption = f"Up to {EXCERPT_S} s of gaze in {tracking.name}. Gaps are blinks, a covered eye or a lost face."
    return finish(_traces(tracking, events, first_s, first_s + EXCERPT_S), "gaze", caption)


def _traces(tracking: Tracking, events: pd.DataFrame, first_s: float, last_s: float) -> Plot:
    shown, zero_s = _between(tracking, first_s, last_s), tracking.samples["time"].iloc[0]
    blocks = [block for block in tracking.recording.blocks().values() if block[0].kind == "validation"]
    targets = [target for block in blocks for target in block if target.stop < last_s]
    soon = events[(events["kind"] == "fixation") & events["onset"].between(first_s, last_s)] if len(events) else events
    figure, both = panels(1, 3.8, rows=2, sharex=True)
    for axes, axis in zip(both, "xy", strict=True):
        if targets:
            spans_s = np.array([target[:2] for target in targets]) - zero_s
            axes.hlines([getattr(t, axis) for t in targets], *spans_s.T, color=INK, lw=1, label="validation target")
        axes.plot(shown["time"] - zero_s, shown[f"raw_{axis}"], ".", color=GREY, ms=2.5, label="raw", rasterized=True)
        axes.plot(shown["time"] - zero_s, shown[axis], color=BLUE, lw=1, label="filtered")
        if len(soon):
            onset_s = soon["onset"] - zero_s
            axes.hlines(soon[axis], onset_s, onset_s + soon["duration"], color=ORANGE, lw=2, label="fixation")
        axes.set_ylabel(f"{axis}, px")
    both[1].set_xlabel("seconds into the recording")
    both[1].invert_yaxis()
    figure.legend(*both[0].get_legend_handles_labels(), loc="outside upper right", ncols=4)
    return figure


def _blink_flag(tracking: Tracking, blinks: pd.DataFrame) -> Plot:
    samples, zero_s = tracking.samples, tracking.samples["time"].iloc[0]
    first_s = samples.loc[samples["face"] == 1, "time"].iloc[0]
    shown = _between(tracking, first_s, first_s + EXCERPT_S)
    figure, (axes,) = panels(1, 2.0)
    axes.plot(shown["time"] - zero_s, openness(shown, tracking.settings.blinks), color=BLUE, lw=1)
    for blink in blinks.itertuples():
        if blink.start < first_s + EXCERPT_S:
            axes.axvspan(blink.start - zero_s, blink.stop - zero_s, color=ORANGE, alpha=0.25, lw=0)
    axes.set(xlabel="seconds into the recording", ylabel=SIGNAL_NAMES[tracking.settings.blinks], ylim=(0, None))
    return finish(
        figure,
        "blink-flag",
        f"The tracker's blink flag (shaded) in {tracking.name}. It was raised {len(blinks)} times in all.",
    )


def z_figure(z_scores: pd.DataFrame) -> Plot:
    """Return the figure that compares the models across tasks."""
    figure, (axes,) = panels(1, 3.0)
    tasks, models = z_scores["task"].unique(), z_scores["model"].unique()
    width, handles = 0.8 / len(models), []
    for number, (model, colour) in enumerate(zip(models, cycle(COLOURS))):
        own = z_scores[z_scores["model"] == model]
        values = [own.loc[own["task"] == task, "z"] for task in tasks]
        places = np.arange(len(tasks)) - 0.4 + (number + 0.5) * width
        style: dict = {"boxprops": {"facecolor": colour}, "medianprops": {"color": "white"}}
        handles.append(
            axes.boxplot(values, positions=places, widths=0.8 * width, patch_artist=True, **style)["boxes"][0]
        )
    axes.set_xticks(range(len(tasks)), [SCORES[task].label.split(",")[0].rstrip(" ²") for task in tasks])
    axes.set_ylabel("z (lower is better)")
    figure.legend(handles, [f" {short(model)}" for model in models], loc="outside upper right", ncols=len(models))
    return finish(
        figure, "models", "Models across tasks. Errors are log-transformed and shares negated before z-scoring."
    )


def battery_figures(analysis: Results, model: str) -> Iterator[Plot]:
    """Yield a figure for each of the battery's tasks that was done, after those of Saxena et al. 2023."""
    drawings = {"fixation": _fixation, "zones": _zones, "scanpaths": _viewing, "pursuit": _pursuit}
    drawings["blink_trials"] = _blinks
    return (draw(analysis, model) for table, draw in drawings.items() if len(analysis.kept(table, model)))


def _fixation(analysis: Results, model: str) -> Plot:
    figure, (places, regions) = panels(2, 3.6, width_ratios=(2, 1))
    by_target = analysis.kept("fixation_by_target", model)
    tracking, example = analysis.examples[model], analysis.of_example("fixation", model)
    for target in example[example["trial"] == example["trial"].min()].itertuples() if len(example) else ():
        places.plot(
            *_degrees(tracking, target.start, target.stop)[1].T, ".", color=GREY, ms=2, alpha=0.4, rasterized=True
        )
    for _, own in by_target.groupby("target"):
        x, y, gaze_x, gaze_y = (winsorized_mean(own[n]) for n in ("x_deg", "y_deg", "gaze_x_deg", "gaze_y_deg"))
        places.plot([x, gaze_x], [y, gaze_y], "-o", color=BLUE, lw=1, ms=4, markevery=[1])
        places.plot(x, y, "+", color=INK, ms=10)
        if len(own) > 1:
            width, height = 2 * own[["gaze_x_deg", "gaze_y_deg"]].std()
            places.add_patch(Ellipse((gaze_x, gaze_y), width, height, color=BLUE, alpha=0.2, lw=0))
    as_screen(places, "°")

    by_region = analysis.kept("fixation_by_region", model)
    for place, region in enumerate(REGIONS):
        errors = by_region.loc[by_region["region"] == region, "accuracy_deg"]
        regions.bar(place, winsorized_mean(errors), color=BLUE, alpha=0.35)
        regions.plot(np.full(len(errors), place), errors, "o", color=BLUE, ms=3)
    regions.set(xticks=range(len(REGIONS)), xticklabels=REGIONS, ylabel="accuracy, °")
    return finish(
        figure,
        "fixation",
        "Fixation. Left: targets (+), mean gaze (blue; ellipses are one SD over participants) and one trial's "
        "samples (grey). Right: accuracy by the target's eccentricity, with a dot for each participant.",
    )


def _zones(analysis: Results, model: str) -> Plot:
    zones = analysis.kept("zones", model)
    figure = blank(3.6)
    mosaic: list = [["4x4", "4x4", "4x4", "matrix"], ["2x2", "2x1", "1x2", "matrix"]]
    layout = figure.subplot_mosaic(mosaic, height_ratios=(2.2, 1), width_ratios=(1, 1, 1, 3))
    for grid, (columns, rows) in GRIDS.items():
        right = zones[zones["grid"] == grid].groupby("shown")["correct"].mean().reindex(range(1, columns * rows + 1))
        shares, axes = right.to_numpy().reshape(rows, columns), layout[grid]
        axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1.25, edgecolors="white")
        for (row, column), share in np.ndenumerate(shares):
            text = "–" if np.isnan(share) else f"{share:.0%}"
            axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color="white" if share > 0.7 else INK)
        axes.set(title=grid.replace("x", "×"), aspect=9 / 16 * columns / rows, ylim=(rows, 0))
        axes.set_axis_off()
    counts = confusion_matrix(zones, "4x4")
    shares = counts.div(counts.sum(axis=1).replace(0, np.nan), axis=0)
    image = layout["matrix"].pcolormesh(shares.columns, shares.index, shares, cmap="Blues", vmin=0, vmax=1)
    ticks = (1, 4, 8, 12, 16)
    layout["matrix"].set(
        xlabel="zone seen", ylabel="zone shown", xticks=ticks, yticks=ticks, aspect=1, ylim=(16.5, 0.5)
    )
    figure.colorbar(image, shrink=0.7)
    return finish(
        figure,
        "zones",
        "Zones. Left: how often the median gaze fell in the zone that was shown, for each grid. "
        "Right: the 4×4 confusion matrix, as shares of each row; zones are numbered in reading order.",
    )


def _viewing(analysis: Results, model: str) -> Plot:
    images = list(analysis.pictures(model))[:PICTURES]
    rows = -(-len(images) // 4)
    figure, grid = panels(4, 1.9 * rows, rows)
    for axes in grid:
        axes.set_axis_off()
    for axes, (picture, box, own) in zip(grid, images, strict=False):
        (left, top), (right, bottom) = box.point([(0, 0), (1, 1)])
        density = heatmap(own[["x_deg", "y_deg"]].to_numpy(), box, (90, 120))
        axes.imshow(density, cmap="magma", vmin=0, extent=(left, right, bottom, top), interpolation="bilinear")
        path = own[own["recording"] == own["recording"].iloc[0]]
        axes.plot(path["x_deg"], path["y_deg"], "-o", color="#7fe0ff", lw=0.7, ms=2, scalex=False, scaley=False)
        axes.set_title(short(picture.name))
    return finish(
        figure,
        "viewing",
        "Free viewing: the heatmap of all participants' fixations, and one participant's scanpath. The pictures are "
        "left out, as they may show faces; the folder heatmaps/ has each map over its picture.",
    )


def _pursuit(analysis: Results, model: str) -> Plot:
    ramps, tracking = analysis.kept("pursuit", model), analysis.examples[model]
    figure, (traces, errors, times) = panels(3, 2.9)
    example = analysis.of_example("pursuit", model)
    for ramp in example.head(12).itertuples():
        time_s, points_deg = _degrees(tracking, max(ramp.start - 0.3, ramp.click), ramp.stop + AFTER_S)
        traces.plot(time_s - ramp.start, along(points_deg, ramp.angle), color=BLUE, lw=0.7, alpha=0.6)
    path_deg = SPEED_DEG_S * np.array([0, 0, -STEP_S, RAMP_S - STEP_S, RAMP_S - STEP_S])
    traces.plot([-0.3, 0, 0, RAMP_S, RAMP_S + AFTER_S], path_deg, color=INK, lw=1)
    traces.set(xlabel="seconds from the ramp's start", ylabel="along the path, °")

    errors.axhline(0, color=GREY, lw=0.7)
    errors_deg = (ramps["direction_deg"] - ramps["angle"] + 180) % 360 - 180
    errors.plot(ramps["angle"], errors_deg, "o", color=BLUE, ms=3, alpha=0.6, rasterized=True)
    errors.set(xlabel="target's direction, ° (90 is up)", ylabel="gaze minus target, °", xticks=range(0, 360, 90))
    names = {"onset_s": "first movement", "change_point_onset_s": "change point", "duration_s": "duration"}
    _histograms(times, {label: ramps[name] for name, label in names.items()}, "ramps")
    return finish(
        figure,
        "pursuit",
        "Pursuit. Left: one trial's gaze (blue) and the target (black). Middle: the error of direction in each ramp. "
        "Right: onsets and durations.",
    )


def _blinks(analysis: Results, model: str) -> Plot:
    figure = blank(4.2)
    layout = figure.subplot_mosaic([[signal, signal, f"{signal} times"] for signal in SIGNALS])
    tracking, blinks = analysis.examples[model], analysis.kept("cued_blinks", model)
    example, log = analysis.of_example("blink_trials", model), read_battery_log(tracking.markers)
    for signal in SIGNALS:
        axes, own = layout[signal], blinks[blinks["signal"] == signal] if len(blinks) else blinks
        for trial in example.head(1).itertuples():
            shown = _between(tracking, trial.start, trial.stop)
            axes.plot(shown["time"] - trial.start, openness(shown, signal), color=BLUE, lw=1)
            for beep_s in log.loc[(log["task"] == "beep") & (log["trial"] == trial.trial), "start"]:
                axes.axvline(beep_s - trial.start, color=INK, lw=0.7, ls="--")
            for blink in own.itertuples():
                if (blink.recording, blink.trial) == (tracking.name, trial.trial):
                    axes.axvspan(blink.start - trial.start, blink.stop - trial.start, color=ORANGE, alpha=0.25, lw=0)
        axes.set(xlabel="seconds into the trial", ylabel=SIGNAL_NAMES[signal])
        if len(own):
            _histograms(
                layout[f"{signal} times"], {"latency": own["latency_s"], "duration": own["duration_s"]}, "blinks"
            )
    return finish(
        figure,
        "cued-blinks",
        "Cued blinks. Left: one trial, with its beeps (dashed) and the blinks found by change points (shaded). "
        "Right: all latencies and durations.",
    )


def _histograms(axes: Axes, seconds: dict[str, pd.Series], counted: str) -> None:
    for (label, values), colour in zip(seconds.items(), (BLUE, ORANGE, GREEN), strict=False):
        if values.count():
            edges_ms = range(40 * int(values.min() // 0.04), 40 * int(values.max() // 0.04 + 2), 40)
            axes.hist(1000 * values.dropna(), edges_ms, histtype="stepfilled", color=colour, alpha=0.55, label=label)
            axes.legend(fontsize=8)
    axes.margins(y=0.45)
    axes.locator_params(axis="y", integer=True)
    axes.set(xlabel="ms", ylabel=counted)


def _between(tracking: Tracking, start_s: float, stop_s: float) -> pd.DataFrame:
    return tracking.samples[tracking.samples["time"].between(start_s, stop_s)]


def _degrees(tracking: Tracking, start_s: float, stop_s: float) -> tuple[np.ndarray, np.ndarray]:
    shown = _between(tracking, start_s, stop_s)
    return shown["time"].to_numpy(), tracking.screen.to_deg(shown[["raw_x", "raw_y"]])


def heatmap_overlays(analysis: Results) -> Iterator[tuple[str, bytes]]:
    """Yield a file name and a JPEG of the heatmap over its picture, for each model and battery picture."""
    for model in analysis.examples:
        for path, box, own in analysis.pictures(model):
            if os.path.isfile(path):  # noqa: PTH113 (it never raises, whatever name a marker gave)
                picture = read_picture(path, OVERLAY_HEIGHT_PX)[..., ::-1]
                density = heatmap(own[["x_deg", "y_deg"]].to_numpy(), box, picture.shape[:2])
                density = density[..., None] / (density.max() or 1)
                colours = cv2.applyColorMap((255 * density).astype(np.uint8), cv2.COLORMAP_TURBO)
                blend = picture + OVERLAY_OPACITY * np.sqrt(density) * (colours - picture.astype(float))
                yield f"{model}-{path.name}.jpg", cv2.imencode(".jpg", blend.astype(np.uint8))[1].tobytes()
