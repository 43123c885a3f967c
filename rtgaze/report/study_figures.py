"""The figures of an experiment's looks, and of the comparison between models."""

from itertools import cycle

import numpy as np
import pandas as pd

from rtgaze.analysis.study import Analysis
from rtgaze.report.paper import MEASURES
from rtgaze.report.plots import COLOURS, GREY, Plot, finish, panels, short

CONDITIONS, ROLES = 12, 6  # at most; looks.csv has them all
FIRST_ROLES = ("target", "competitor", "distractor")
LEAST_TRIALS = 0.5  # of the most that any bin has


def looks_figure(analysis: Analysis, model: str) -> Plot:
    looks = analysis.kept("looks", model)
    conditions = sorted(set(looks["condition"]))[:CONDITIONS]
    roles = [
        *(role for role in FIRST_ROLES if role in set(looks["role"])),
        *sorted(set(looks["role"]) - {*FIRST_ROLES}),
    ]
    columns = min(len(conditions), 3)
    rows = -(-len(conditions) // columns)
    figure, grid = panels(columns, 0.4 + 2.7 * rows, rows, sharey=True)
    lines = {}
    for axes, condition in zip(grid, conditions, strict=False):
        for role, colour in zip(roles[:ROLES], COLOURS, strict=False):
            bins = looks[(looks["condition"] == condition) & (looks["role"] == role)].groupby("time_s")
            curve = bins["proportion"].agg(["mean", "sem"]).assign(trials=bins["trials"].sum())
            common = curve.index[curve["trials"] >= LEAST_TRIALS * curve["trials"].max()]
            curve = curve.loc[common.min() : common.max()] if len(curve) else curve
            (lines[role],) = axes.plot(curve.index, curve["mean"], color=colour, lw=1.4)
            low, high = curve["mean"] - curve["sem"], curve["mean"] + curve["sem"]
            axes.fill_between(curve.index, low, high, color=colour, alpha=0.2, lw=0)
        axes.axvline(0, color=GREY, lw=0.7)
        axes.set(title=short(condition), xlabel=f"seconds from {short(analysis.design.onset or 'the start')}")
    for axes in grid[len(conditions) :]:
        axes.set_axis_off()
    grid[0].set(ylabel="share of valid time", ylim=(-0.03, 1.03))
    figure.legend(lines.values(), [f" {short(role)}" for role in lines], loc="outside upper right", ncols=ROLES)
    cut = len(set(looks["condition"])) > CONDITIONS or len(roles) > ROLES
    return finish(
        figure,
        "Looks over time by condition, from raw gaze: the mean over participants, with its standard error. "
        f"A curve covers the time that half of the trials reach.{' Only some conditions or roles are drawn.' * cut}",
    )


def z_figure(z_scores: pd.DataFrame) -> Plot:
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
    axes.set_xticks(range(len(tasks)), [MEASURES[task].label.split(",")[0].rstrip(" ²") for task in tasks])
    axes.set_ylabel("z (lower is better)")
    figure.legend(handles, [f" {short(model)}" for model in models], loc="outside upper right", ncols=len(models))
    return finish(figure, "Models across tasks. Errors are log-transformed and shares negated before z-scoring.")
