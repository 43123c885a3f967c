"""The figures that any recording has: its validation, gaze and blinks."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.patches import Rectangle

from rtgaze.analysis.source import Source
from rtgaze.analysis.study import Analysis
from rtgaze.events.blink_change_points import openness
from rtgaze.report.plots import BLUE, GREY, INK, ORANGE, Plot, as_screen, finish, panels

EXCERPT_S = 30


def recording_figures(analysis: Analysis, model: str) -> Iterator[Plot]:
    source = analysis.examples[model]
    if len(targets := analysis.of_example("validation_targets", model)):
        yield _validation(targets, source)
    if source.samples["raw_x"].notna().any():
        yield _gaze(source, analysis.of_example("events", model))
    if source.samples["face"].any():
        yield _blinks(source, analysis.of_example("blinks", model))


def _validation(targets: pd.DataFrame, source: Source) -> Plot:
    figure, (axes,) = panels(1, 3.8)
    axes.add_patch(Rectangle((0, 0), source.screen.width_px, source.screen.height_px, color="#f1f3f5", zorder=0))
    axes.plot(targets[["x", "gaze_x"]].T, targets[["y", "gaze_y"]].T, color=BLUE, lw=1)
    axes.plot(targets["x"], targets["y"], "+", color=INK, ms=10, label="target")
    axes.plot(targets["gaze_x"], targets["gaze_y"], "o", color=BLUE, ms=5, label="median gaze")
    as_screen(axes, "px")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return finish(
        figure, f"Validation in {source.name}: targets that were not fitted, and the median raw gaze on each."
    )


def _gaze(source: Source, events: pd.DataFrame) -> Plot:
    """From the first validation target if there is one, since gaze on fitted targets would flatter."""
    samples, zero_s = source.samples, source.samples["time"].iloc[0]
    blocks = [block for block in source.recording.blocks().values() if block[0].kind == "validation"]
    first_s = blocks[0][0].start if blocks else samples.loc[samples["raw_x"].notna(), "time"].iloc[0]
    shown = samples[samples["time"].between(first_s, first_s + EXCERPT_S)]
    targets = [target for block in blocks for target in block if target.stop < first_s + EXCERPT_S]
    soon = events.query(f"kind == 'fixation' and {first_s} <= onset < {first_s + EXCERPT_S}") if len(events) else events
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
    return finish(
        figure, f"Up to {EXCERPT_S} s of gaze in {source.name}. Gaps are blinks, a covered eye or a lost face."
    )


def _blinks(source: Source, blinks: pd.DataFrame) -> Plot:
    samples, zero_s = source.samples, source.samples["time"].iloc[0]
    first_s = samples.loc[samples["face"] == 1, "time"].iloc[0]
    shown = samples[samples["time"].between(first_s, first_s + EXCERPT_S)]
    figure, (axes,) = panels(1, 2.0)
    axes.plot(shown["time"] - zero_s, openness(shown, source.settings.blinks), color=BLUE, lw=1)
    for blink in blinks.itertuples():
        if blink.start < first_s + EXCERPT_S:
            axes.axvspan(blink.start - zero_s, blink.stop - zero_s, color=ORANGE, alpha=0.25, lw=0)
    name = "eye aspect ratio" if source.settings.blinks == "ear" else "eye openness"
    axes.set(xlabel="seconds into the recording", ylabel=name, ylim=(0, None))
    return finish(
        figure, f"The tracker's blink flag (shaded) in {source.name}. It was raised {len(blinks)} times in all."
    )
