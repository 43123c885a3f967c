"""The figures of a user's own experiment, as wide as a journal's page: looks over time, means, stimuli and quality."""

import math
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import cycle, product

import numpy as np
import pandas as pd
import scipy
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon
from matplotlib.patheffects import withStroke
from matplotlib.ticker import PercentFormatter
from PIL import Image

from rtgaze.analysis.accuracy import EXPECTED_LIMIT
from rtgaze.analysis.areas import PICTURE_ERRORS, Area, open_picture, ordered_roles
from rtgaze.analysis.choices import kept
from rtgaze.analysis.experiment import Display
from rtgaze.analysis.saliency import SIGMA_DEG
from rtgaze.analysis.statistics import ALPHA, window_means
from rtgaze.analysis.study import Results
from rtgaze.core.screen import Box
from rtgaze.report.figures import BLUE, COLOURS, GREY, INK, ORANGE, Plot, finish, short

WIDTH_IN = 7.1  # 180 mm
MOST_CELLS, MOST_ROLES, MOST_COMPARISONS = 12, 6, 12  # in one figure; the tables have them all
MOST_CONDITIONS, MOST_SCANPATHS = 6, 3  # for one stimulus
MOST_NAMES = 150  # of recordings, on an axis
LEAST_TRIALS = 0.5  # a curve covers the bins that this share of its trials reach
LINES = [(colour, dashes) for dashes, colour in product(("-", "--"), COLOURS)]
WINDOW_COLOUR, SCREEN_COLOUR = "#eef1f4", (236, 238, 240)
PICTURE_WIDTH_PX = 900
HEAT_OPACITY = 0.8
INTERVALS = "Lines are means over participants, and bands are their 95% intervals."


def experiment_figures(analysis: Results, model: str) -> Iterator[Plot]:
    """Yield the figures of the looks over time, the means in the window, and the comparisons."""
    if len(analysis.kept("looks", model)):
        yield from time_courses(analysis, model)
    if len(analysis.kept("window_means", model)):
        yield _means(analysis, model)
    if len(comparisons := analysis.kept("comparisons", model)):
        yield _comparisons(analysis, comparisons, _curves(analysis, model))


def time_courses(analysis: Results, model: str) -> Iterator[Plot]:
    """Yield the looks over time with the roles overlaid and then, if there are several, with the conditions."""
    yield _time_course(analysis, curves := _curves(analysis, model), "cell", "role")
    if curves["cell"].nunique() > 1:
        yield _time_course(analysis, curves, "role", "cell")


def cell_names(table: pd.DataFrame, factors: Sequence[str]) -> pd.Series:
    """Return each row's levels of the factors as one name."""
    levels = [table[name].astype(str).replace("", f"no {name}") for name in factors if table[name].ne("").any()]
    return pd.Series(list(map(" / ".join, zip(*levels, strict=True))) or "all trials", table.index, object)


def p_text(p: float) -> str:
    """Return a p value as a paper prints it."""
    return "p < .001" if p < 0.0005 else f"p = {p:.3f}".replace("0.", ".")


def quality_figure(analysis: Results, model: str) -> Plot:
    """Return a figure with a row for each recording, and a panel for each measure of its quality."""
    choices, table = analysis.choices, analysis.tables["recordings"]
    table = table[table["model"] == model].reset_index(drop=True)
    measures: list[tuple[str, pd.Series, float]] = [
        ("accuracy, °", table["accuracy_deg"], choices.max_error_deg if "trials" in analysis.tables else math.nan),
        ("scatter (STD), °", table["std_deg"], math.nan),
        ("data loss, %", 100 * table["data_loss"], math.nan),
        ("rate, Hz", table["rate_hz"], choices.min_rate),
    ]
    if (trials := analysis.tables.get("trials")) is not None:
        counts = kept(trials[trials["model"] == model])["recording"].value_counts()
        measures.append(("trials kept", table["recording"].map(counts).fillna(0), math.nan))
    measures = [measure for measure in measures if measure[1].notna().any()]
    figure = Plot((WIDTH_IN, 1.35 + 0.135 * min(len(table), MOST_NAMES)), layout="constrained")
    grid = figure.subplots(1, len(measures), sharey=True, squeeze=False)[0]
    excluded = table["exclusion_code"] != ""
    for axes, (label, values, limit) in zip(grid, measures, strict=True):
        axes.plot(values[~excluded], table.index[~excluded], "o", color=BLUE, ms=3.5, clip_on=False, in_layout=False)
        axes.plot(values[excluded], table.index[excluded], "X", color=ORANGE, ms=5.5, clip_on=False, in_layout=False)
        if limit < 5 * values.max():
            axes.axvline(limit, color=GREY, lw=0.8, ls="--")
        axes.set(title=label, xlim=(0, 1.1 * axes.get_xlim()[1]), ylim=(len(table) - 0.3, -0.7))
        axes.locator_params(axis="x", nbins=3, integer=label == "trials kept")
        axes.tick_params(axis="x", labeltop=len(table) > 40, labelsize=8)
        axes.set_yticks([])  # which each panel would otherwise draw for every row
        axes.hlines(table.index, *axes.get_xlim(), color=WINDOW_COLOUR, lw=0.8, zorder=0)
    for row, name in enumerate(table["recording"] if len(table) <= MOST_NAMES else ()):
        place = {"transform": grid[0].get_yaxis_transform(), "ha": "right", "va": "center"}
        grid[0].text(-0.06, row, _shortened(name, 30), size=7, color=ORANGE if excluded[row] else INK, **place)
    handles = [Line2D([], [], marker=m, color=colour, lw=0, ms=5) for m, colour in (("o", BLUE), ("X", ORANGE))]
    _legend(figure, [*handles, Line2D([], [], color=GREY, lw=0.8, ls="--")], ["kept", "excluded", "limit"])
    return finish(figure, "quality", "The quality of each recording. Accuracy and scatter are those of raw gaze.")


def over_time_figure(analysis: Results, model: str) -> Plot:
    """Return a figure of the error, the head's movement and the data loss over time, with a line for each recording."""
    table = analysis.tables["quality_over_time"]
    table = table[table["model"] == model].assign(data_loss=lambda rows: 100 * rows["data_loss"])
    # Each measure's label, and the least height of its panel, so that noise does not look like change.
    measures = {
        "expected_error_deg": ("error, °", 1.1 * (limit_deg := EXPECTED_LIMIT * analysis.choices.max_error_deg)),
        "head_moved_cm": ("head\nmoved, cm", 5),
        "head_turned_deg": ("head\nturned, °", 10),
        "data_loss": ("data\nloss, %", 30),
    }
    figure = Plot((WIDTH_IN, 4.8), layout="constrained")
    grid = figure.subplots(len(measures), sharex=True, height_ratios=[2, 1, 1, 1])
    opacity = max(table["recording"].nunique() ** -0.5, 0.15)
    for axes, (name, (label, least)) in zip(grid, measures.items(), strict=True):
        for _, own in table.groupby("recording"):
            axes.plot(own["time_s"], own[name], color=BLUE, lw=1.1, alpha=opacity)
        axes.set_ylabel(label)
        if table[name].isna().all():
            axes.text(0.5, 0.5, "not recorded", color=GREY, ha="center", va="center", transform=axes.transAxes)
        if axes is grid[0]:
            axes.plot(table["time_s"], table["check_error_deg"], "o", color=ORANGE, ms=4)
            axes.axhline(limit_deg, color=GREY, lw=0.8, ls="--")
        axes.set_ylim(0, max(least, axes.get_ylim()[1]))
    grid[-1].set_xlabel("time from the recording's start, s")
    figure.align_ylabels()
    handles = [Line2D([], [], color=BLUE), Line2D([], [], marker="o", color=ORANGE, lw=0, ms=4)]
    labels = ["expected error", "validation or drift check", "limit"]
    _legend(figure, [*handles, Line2D([], [], color=GREY, lw=0.8, ls="--")], labels)
    caption = "Quality over time, with a line for each recording. The head's movement counts from the validation."
    return finish(figure, "quality-over-time", caption)


def stimulus_figures(analysis: Results, model: str) -> Iterator[Plot]:
    """Yield a figure for each of the stimuli that were shown most often, with a row for each condition."""
    trials, experiment, stimuli = analysis.kept("trials", model), analysis.experiment, defaultdict(list)
    if not len(trials) or not experiment.displays:
        return
    trials = trials.assign(cell_=cell_names(trials, experiment.factors))
    for row, key in enumerate(zip(trials["recording"], trials["number"], strict=True)):
        if display := experiment.displays.get(key):
            pictures = tuple(area.picture_in(display.trial) for area in display.areas)
            # Without pictures, trials look alike if their targets are in the same place.
            targets = () if any(pictures) else tuple(a.name for a in display.areas if a.role == "target")
            stimuli[pictures, targets, tuple(area.as_given for area in display.areas)].append(row)
    shown = sorted(stimuli.items(), key=lambda item: (-len(item[1]), item[0][:2]))[: analysis.choices.max_stimuli]
    for number, ((pictures, targets, _), rows) in enumerate(shown, 1):
        names = list(dict.fromkeys(re.sub(r".*[/\\]|\.\w+$", "", name) for name in pictures if name))
        title = ", ".join(names) or (f"target in {', '.join(targets)}" if targets else "the areas")
        figure, remark = _stimulus(analysis, trials.iloc[rows], title)
        caption = (
            f"Stimulus {number} of {len(stimuli)}: {title}. Left: where raw gaze was during the window, from little "
            f"(violet) to most (yellow), over all participants and blurred by {SIGMA_DEG:g}°. "
            f"Right: the fixations of up to {MOST_SCANPATHS} trials, numbered "
            f"in order, with larger circles for longer ones.{remark}"
        )
        yield finish(figure, f"stimulus-{number:02d}", caption)


def _curves(analysis: Results, model: str) -> pd.DataFrame:
    """The mean, interval and chance level for each cell of the design, role and bin."""
    keys, looks = [*analysis.experiment.factors, "role", "time_s"], analysis.kept("looks", model)
    curves = window_means(looks[["participant", *keys]].assign(proportion=looks["per_area"]), keys)
    curves = curves.join(looks.groupby(keys).agg({"chance": "mean", "trials": "sum", "areas": "max"}), on=keys)
    curves = curves[curves["trials"] >= LEAST_TRIALS * curves.groupby(keys[:-1])["trials"].transform("max")]
    return curves.assign(cell=cell_names(curves, keys[:-2]))


def _time_course(analysis: Results, curves: pd.DataFrame, panel: str, line: str) -> Plot:
    """A `panel` for each cell and a `line` for each role, or the other way round."""
    every = {"cell": sorted(set(curves["cell"])), "role": ordered_roles(curves["role"])}
    levels = {"cell": every["cell"][:MOST_CELLS], "role": every["role"][:MOST_ROLES]}
    figure, grid = _panels(levels[panel], levels[line])
    for axes, name in zip(grid, levels[panel], strict=True):
        own = curves[curves[panel] == name]
        for level, style in zip(levels[line], LINES, strict=False):
            _curve(axes, own[own[line] == level], *style)
        axes.plot(own.groupby("time_s")["chance"].mean(), color=INK, lw=0.8, ls=":")
    _time_axes(analysis, grid, curves)
    handles = [Line2D([], [], color=colour, ls=dashes) for colour, dashes in LINES[: len(levels[line])]]
    _legend(figure, [*handles, Line2D([], [], color=INK, lw=0.8, ls=":")], [*levels[line], "chance"])
    return finish(
        figure,
        "time-course-by-condition" if panel == "cell" else "time-course-by-role",
        f"Looks over time, with a panel for each {'condition' if panel == 'cell' else 'role'}. {INTERVALS} "
        + "A role of several areas is shown per area. " * bool(curves["areas"].max() > 1)
        + "Chance is what one area would get if the looks at areas were spread evenly."
        + " The window is shaded." * bool(analysis.choices.window_s)
        + " Only some conditions or roles are drawn." * (levels != every),
    )


def _comparisons(analysis: Results, comparisons: pd.DataFrame, curves: pd.DataFrame) -> Plot:
    rows = list(comparisons.head(MOST_COMPARISONS).itertuples())
    titles = [
        ", ".join(filter(None, [row.role and f"looks at {row.role}", row.within])) or "all trials" for row in rows
    ]
    figure, grid = _panels(titles, [], columns=min(len(rows), 2), extra_in=0.3)
    clusters = analysis.tables.get("clusters", pd.DataFrame(columns=["comparison", "p"]))
    for axes, row in zip(grid, rows, strict=True):
        order = ordered_roles(curves["role"]) if row.compare == "role" else sorted(set(curves[row.compare]))
        styles = [LINES[order.index(level) % len(COLOURS)] for level in (row.a, row.b)]
        styles[1] = (styles[1][0], "--") if styles[0] == styles[1] else styles[1]
        held = analysis.experiment.held[row.comparison]
        own = curves[(curves[list(held)] == pd.Series(held, dtype=object)).all(axis=1)]
        for level, style in zip((row.a, row.b), styles, strict=True):
            _curve(axes, own[own[row.compare] == level], *style)
        handles = [Line2D([], [], color=colour, ls=dashes) for colour, dashes in styles]
        names = [f" {_shortened(level, 44)}" for level in (row.a, row.b)]
        axes.legend(handles, names, loc="upper left", fontsize=7, borderpad=0, handlelength=1.2, labelspacing=0.2)
        axes.text(
            1,
            0.98,
            p_text(row.p_holm) if row.p < 1 else "no cluster",
            transform=axes.transAxes,
            ha="right",
            va="top",
            size=7.5,
        )
        if row.p_holm >= ALPHA:  # of several tests, one often finds a cluster by chance
            continue
        for cluster in clusters[(clusters["comparison"] == row.comparison) & (clusters["p"] < ALPHA)].itertuples():
            axes.plot([cluster.start_s, cluster.stop_s], [-0.05] * 2, color=GREY, lw=3, solid_capstyle="butt")
        axes.plot([row.ci_low_s, np.fmin(row.ci_high_s, row.to_s)], [-0.11] * 2, color=INK, lw=1)
        axes.plot(row.first_difference_s, -0.11, "D", color=INK, ms=3)
    _time_axes(analysis, grid, curves)
    grid[0].set(ylim=(-0.16, 1.27), yticks=np.linspace(0, 1, 5))
    marks = [Line2D([], [], color=GREY, lw=3), Line2D([], [], color=INK, lw=1, marker="D", ms=3)]
    _legend(figure, marks, ["cluster with p < .05", "first detectable difference"])
    return finish(
        figure,
        "comparisons",
        "The curves that were compared, with the smallest p of their clusters after Holm's correction for the number "
        f"of comparisons. Clusters are marked where that is under .05. {INTERVALS} A cluster shows that the curves "
        "differ, and not when the effect begins or ends.",
    )


def _means(analysis: Results, model: str) -> Plot:
    factors, people = analysis.experiment.factors, analysis.kept("area_means", model)
    means = window_means(
        people[["participant", *factors, "role"]].assign(proportion=people["per_area"]), [*factors, "role"]
    )
    people, means = (table.assign(cell=cell_names(table, factors)) for table in (people, means))
    cells, roles = sorted(set(means["cell"]))[:MOST_CELLS], ordered_roles(means["role"])[:MOST_ROLES]
    labels = [_wrapped(cell, 26) for cell in cells]
    row_in = 0.2 + 0.14 * max(label.count("\n") + 1 for label in labels)
    figure = Plot((WIDTH_IN, 1.0 + row_in * len(cells)), layout="constrained")
    grid = figure.subplots(1, len(roles), sharex=True, sharey=True, squeeze=False)[0]
    for axes, role in zip(grid, roles, strict=True):
        for place, (cell, (colour, _)) in enumerate(zip(cells, LINES, strict=False)):
            values = people.loc[(people["role"] == role) & (people["cell"] == cell), "per_area"]
            axes.plot(values, place + np.linspace(0.12, 0.34, len(values)), "o", color=colour, ms=2, alpha=0.5, mew=0)
            for mean in means[(means["role"] == role) & (means["cell"] == cell)].itertuples():
                axes.plot([mean.ci_low, mean.ci_high], [place - 0.1] * 2, color=colour, lw=1.6)
                axes.plot(mean.mean, place - 0.1, "o", color=colour, ms=5)
        axes.set(title=_wrapped(role, 70 // len(roles)), xlim=(-0.03, 1.03), xticks=(0, 0.5, 1))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    grid[0].set_yticks(range(len(cells)), labels)
    grid[0].set_ylim(len(cells) - 0.5, -0.5)
    figure.supxlabel(_share_label(means.assign(areas=people["areas"].max())), size=9)
    return finish(
        figure,
        "window-means",
        "Looks in the window: the mean with its 95% interval, and a small dot for each participant.",
    )


def _stimulus(analysis: Results, trials: pd.DataFrame, title: str) -> tuple[Plot, str]:
    """The figure, and a remark for its caption."""
    displays = {row.trial_id: analysis.experiment.displays[row.recording, row.number] for row in trials.itertuples()}
    first, cells = next(iter(displays.values())), sorted(set(trials["cell_"]))
    backdrop, remark = _backdrop(first)
    width_px, height_px = first.screen.width_px, first.screen.height_px
    rows = min(len(cells), MOST_CONDITIONS)
    # Laid out by hand, since Matplotlib's own layout would draw every picture twice.
    panel_in, title_in = 0.49 * WIDTH_IN * min(height_px / width_px, 1), 0.38
    figure = Plot((WIDTH_IN, height_in := 0.3 + rows * (title_in + panel_in)))
    figure.subplots_adjust(0.005, 0.04 / height_in, 0.995, 1 - (0.26 + title_in) / height_in, 0.02, title_in / panel_in)
    figure.suptitle(_shortened(title, 85), y=1 - 0.06 / height_in, size=9.5)
    samples, fixations = analysis.tables["trial_samples"], analysis.tables.get("fixations", pd.DataFrame())
    samples = samples.loc[
        samples["trial_id"].isin(displays) & (samples["in_window"] == 1), ["trial_id", "raw_x", "raw_y"]
    ]
    for (heat, paths), cell in zip(figure.subplots(rows, 2, squeeze=False), cells, strict=False):
        own = trials[trials["cell_"] == cell]
        groups = samples[samples["trial_id"].isin(own["trial_id"])].groupby("trial_id")
        points = [_moved(rows.to_numpy()[:, 1:], displays[trial_id], first) for trial_id, rows in groups]
        for axes, image in (
            (heat, _heated(backdrop, np.vstack(points or [np.empty((0, 2))]), first)),
            (paths, backdrop),
        ):
            axes.imshow(image, extent=(0, width_px, height_px, 0), interpolation="none")
            _outlines(axes, [displays[trial_id] for trial_id in own["trial_id"]], first)
            axes.set(xlim=(0, width_px), ylim=(height_px, 0))
            axes.set_axis_off()
        examples = own.drop_duplicates("participant") if own["participant"].nunique() > 1 else own
        for trial, colour in zip(examples.head(MOST_SCANPATHS).itertuples(), cycle(COLOURS)):
            if "number" in fixations:
                path = fixations[fixations["number"] == trial.number]
                path = path[(path["recording"] == trial.recording) & (path["model"] == trial.model)]
                from_s, to_s = np.add(trial.onset, analysis.choices.window_s or (0, math.inf))
                _scanpath(
                    paths,
                    path[(path["stop"] > from_s) & (path["start"] < to_s)],
                    displays[trial.trial_id],
                    first,
                    colour,
                )
        heat.set_title(_wrapped(cell, 55, 2), loc="left", size=8.5)
        paths.set_title(f"{len(own)} trial{'s' * (len(own) > 1)}", loc="right", size=8, color=GREY)
    return figure, remark + " Only some conditions are drawn." * (len(cells) > rows)


def _backdrop(display: Display) -> tuple[np.ndarray, str]:
    """The screen with its pictures, as RGB, and a remark on any picture that cannot be drawn."""
    scale, missing = PICTURE_WIDTH_PX / display.screen.width_px, []
    screen = Image.new("RGB", (PICTURE_WIDTH_PX, round(scale * display.screen.height_px)), SCREEN_COLOUR)
    for area in sorted(_first_pieces(display.areas), key=lambda area: area.shape != "picture"):
        if name := area.picture_in(display.trial):
            missing.append(name)
            with suppress(*PICTURE_ERRORS):
                picture = open_picture(area.picture_file(display.trial))
                box = area.picture_box(*picture.size, area.box)
                if box.size.max() < 10 * display.screen.width_px:
                    picture = picture.resize(tuple(np.maximum(scale * box.size, 1).round().astype(int).tolist()))
                    screen.paste(picture, tuple((scale * box.top_left).round().astype(int).tolist()), picture)
                    missing.pop()
    return np.asarray(screen), f" These pictures could not be read: {', '.join(missing)}." * bool(missing)


def _first_pieces(areas: list[Area]) -> list[Area]:
    """Each area as it first appears."""
    return list({area.name: area for area in sorted(areas, key=lambda area: -area.start_s)}.values())


def _heated(backdrop: np.ndarray, points_px: np.ndarray, display: Display) -> np.ndarray:
    screen = display.screen.or_typical()
    x, y = points_px[np.isfinite(points_px).all(axis=1)].T
    cells = [side // 4 for side in backdrop.shape[:2]]
    counts, *_ = np.histogram2d(y, x, cells, [(0, screen.height_px), (0, screen.width_px)])
    sigma = (screen.from_deg([SIGMA_DEG, 0])[0] - screen.centre_px[0]) * counts.shape[1] / screen.width_px
    density = scipy.ndimage.gaussian_filter(counts, sigma, mode="constant")
    density = np.asarray(
        Image.fromarray((density / (density.max() or 1)).astype("float32")).resize(backdrop.shape[1::-1])
    ).clip(0, 1)
    backdrop = 100 + 0.6 * backdrop.mean(axis=2, keepdims=True)  # pale and grey, so that colour means gaze
    opacity = HEAT_OPACITY * np.sqrt(density)[..., None]
    return ((1 - opacity) * backdrop + opacity * colormaps["plasma"](0.1 + 0.9 * density, bytes=True)[..., :3]).astype(
        "uint8"
    )


def _outlines(axes: Axes, displays: list[Display], first: Display) -> None:
    """The areas, each named by its role if that is the same in all these trials."""
    roles = defaultdict(set)
    for area in (area for display in displays for area in display.areas):
        roles[area.name].add(area.role)
    for area in (area for area in _first_pieces(first.areas) if area.shape != "picture"):
        label = next(iter(roles[area.name])) if len(roles[area.name]) == 1 else area.name
        halo = [withStroke(linewidth=2.2, foreground="white")]
        axes.add_patch(
            Polygon(area.outline(), fill=False, color=INK, lw=1.2 if label == "target" else 0.6, path_effects=halo)
        )
        boxes = [box for own in first.areas if own.name == area.name for _, box in own.path or [(0, own.box)]]
        axes.plot(*np.array(boxes)[:, :2].T, color=INK, lw=0.7, ls="--")
        x, y = np.maximum(area.box.top_left, 0) + 0.006 * first.screen.width_px
        axes.text(x, y, _shortened(label, 22), va="top", size=6.5, color=INK, path_effects=halo, clip_on=True)


def _scanpath(axes: Axes, fixations: pd.DataFrame, display: Display, first: Display, colour: str) -> None:
    places = _moved(fixations[["x", "y"]].to_numpy(), display, first)
    axes.plot(*places.T, color=colour, lw=1, path_effects=[withStroke(linewidth=2, foreground="white")])
    sizes = 45 + 130 * (fixations["stop"] - fixations["start"]).clip(upper=1.5)
    axes.scatter(places[:, 0], places[:, 1], sizes, colour, alpha=0.85, edgecolors="white", linewidths=0.6, zorder=3)
    for number, (x, y) in enumerate(places[:30], 1):
        axes.text(x, y, str(number), ha="center", va="center_baseline", size=5.5, color="white", clip_on=True, zorder=4)


def _moved(points_px: np.ndarray, display: Display, onto: Display) -> np.ndarray:
    """Points of one screen on another, so that they keep their places among the areas."""
    return _extent(onto).point(_extent(display).share(points_px))


def _extent(display: Display) -> Box:
    """The box round all the areas. A page's layout need not keep its proportions from one screen to the next."""
    corners_px = np.vstack([area.box.point([(0, 0), (1, 1)]) for area in _first_pieces(display.areas)])
    low, high = corners_px.min(axis=0), corners_px.max(axis=0)
    return Box(*(low + high) / 2, *high - low)


def _panels(titles: list[str], legend: list[str], columns: int = 0, extra_in: float = 0) -> tuple[Plot, list[Axes]]:
    columns = columns or (2 if len(titles) == 4 else min(len(titles), 3))
    rows, titles = math.ceil(len(titles) / columns), [_wrapped(title, 84 // columns) for title in titles]
    panel_in = (2.6 if columns == 1 else 1.8) + extra_in + 0.15 * max(title.count("\n") for title in titles)
    legend_in = 0.2 * math.ceil((len(legend) + 1) / _legend_columns(legend))
    figure = Plot((WIDTH_IN, 0.5 + legend_in + rows * panel_in), layout="constrained")
    grid = list(figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).flat)
    for axes, title in zip(grid, titles, strict=False):
        axes.set_title(title, size=9)
    for number in range(len(titles), len(grid)):
        grid[number].remove()
        grid[number - columns].tick_params(labelbottom=True)
    return figure, grid[: len(titles)]


def _curve(axes: Axes, curve: pd.DataFrame, colour: str, dashes: str) -> None:
    axes.plot(curve["time_s"], curve["mean"], color=colour, ls=dashes, lw=1.3)
    axes.fill_between(
        curve["time_s"], *(curve[end].clip(0, 1) for end in ("ci_low", "ci_high")), color=colour, alpha=0.17, lw=0
    )


def _time_axes(analysis: Results, grid: list[Axes], curves: pd.DataFrame) -> None:
    for axes in grid:
        axes.axvline(0, color=GREY, lw=0.7, zorder=0)
        if window_s := analysis.choices.window_s:
            axes.axvspan(*window_s, color=WINDOW_COLOUR, lw=0, zorder=-1)
    half_bin_s = analysis.choices.bin_ms / 2000
    grid[0].set(ylim=(-0.02, 1.02), xlim=(curves["time_s"].min() - half_bin_s, curves["time_s"].max() + half_bin_s))
    grid[0].yaxis.set_major_formatter(PercentFormatter(1))
    origin = f"“{_shortened(analysis.choices.onset, 60)}”" if analysis.choices.onset else "the trial's start"
    grid[0].figure.supxlabel(f"time from {origin}, s", size=9)
    grid[0].figure.supylabel(_share_label(curves), size=9)


def _share_label(table: pd.DataFrame) -> str:
    return "share of looks" + ", per area" * bool(table["areas"].max() > 1)


def _legend(figure: Plot, handles: Sequence[Line2D], names: list[str]) -> None:
    # The space keeps Matplotlib from hiding a name that begins with an underscore.
    labels = [f" {_shortened(name, 95)}" for name in names]
    figure.legend(
        handles, labels, loc="outside upper center", ncols=_legend_columns(names), fontsize=8.5, handletextpad=0.3
    )


def _legend_columns(names: list[str]) -> int:
    return max(110 // (max(map(len, names), default=0) + 8), 1)


def _shortened(text: str, length: int) -> str:
    """Long names tend to differ at their ends, so it is the middle that goes."""
    text = short(text, len(text))
    return text if len(text) <= length else f"{text[: length // 2]}…{text[-((length - 1) // 2) :]}"


def _wrapped(text: str, width: int, lines: int = 3) -> str:
    return textwrap.fill(_shortened(text, width * lines), width)
