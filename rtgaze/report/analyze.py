"""`rtgaze.analyze`: from recordings to tables, and from those to a folder with the report."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import rtgaze
from rtgaze.analysis.choices import TABLES, Choices, read_choices
from rtgaze.analysis.experiment import Experiment
from rtgaze.analysis.reviewed import read_reviewed
from rtgaze.analysis.study import Results, measure_study
from rtgaze.analysis.tracking import named
from rtgaze.core.errors import RtgazeError
from rtgaze.core.files import FORMAT, draft_of, refuse_newer
from rtgaze.core.settings import Detector
from rtgaze.core.tables import Table
from rtgaze.recording.folder import find_recordings
from rtgaze.recording.tables import write_table
from rtgaze.report.experiment_figures import (
    experiment_figures,
    over_time_figure,
    quality_figure,
    stimulus_figures,
    time_courses,
)
from rtgaze.report.figures import Plot, battery_figures, heatmap_overlays, recording_figures, styled, z_figure
from rtgaze.report.methods import methods_paragraph, summary
from rtgaze.report.page import Picture, render_page
from rtgaze.report.replay import frame_times, write_replay

REPORT = "report.html"
SETTINGS = "settings.json"
RECORD = "analysis.json"  # how the files were made, and which they are
DECIMALS = 6
Progress = Callable[[Sequence[float], str], Iterable[float]]


class Analysis(Results):
    """The results of `analyze`. Print it to see the verdict on the data's quality.

    Attributes:
        tables: The DataFrames, by the names of their CSV files.
        notes: What you should know before you use the results.
        failures: The reason for each recording that could not be analysed, by its name.
    """

    def __repr__(self) -> str:
        tables = ", ".join(f"{name} ({len(table)} rows)" for name, table in self.tables.items())
        lines = [*summary(self), *self.failures.values(), f"Tables: {tables}"]
        return "\n  ".join([f"Analysis of {len(self.folders)} recording{'s' * (len(self.folders) > 1)}", *lines])

    def figures(self, model: str | None = None) -> dict[str, Plot]:
        """Return the report's figures by name. They are Matplotlib figures, and each has a `caption`.

        Args:
            model: Whose results to draw, if the recordings were processed with several. By default it is the first.
        """
        with styled():
            return {figure.name: figure for figure in _figures(self, self._model(model))}

    def plot(self, model: str | None = None) -> Plot:
        """Return the figure of the looks over time, with the conditions overlaid. `model` is as for `figures`.

        Raises:
            RtgazeError: The analysis has no looks over time.
        """
        if not len(self.kept("looks", model := self._model(model))):
            raise RtgazeError("There are no looks over time. Give `areas=`, and see whether any trial was kept.")
        with styled():
            return list(time_courses(self, model))[-1]

    def methods(self, model: str | None = None) -> str:
        """Return the methods paragraph, in which brackets hold what only you can know. `model` is as for `figures`."""
        return methods_paragraph(self, self._model(model))

    def save(
        self, folder: Path | str, replay: bool = False, progress: Progress = lambda times_s, name: times_s
    ) -> Path:
        """Write the tables as CSV files, the figures as SVG files, `settings.json` and `report.html`.

        Args:
            folder: Where to write. An earlier analysis there is replaced, and no other file is touched.
            replay: Also write a video of each recording's gaze over its stimuli.
            progress: Wraps the frame times of each replay, to show how far it has come.

        Returns:
            The report's path.

        Raises:
            RtgazeError: The folder holds a file of the same name that is not from an analysis.
        """
        out = Path(folder)
        with draft_of(out / "analysis") as draft:
            earlier = _earlier_files(out)
            for name, table in self.tables.items():
                write_table(table.round(DECIMALS), draft / f"{name}.csv")
            settings = json.dumps(self.experiment.settings(out), indent=1, ensure_ascii=False)
            (draft / SETTINGS).write_text(settings + "\n", encoding="utf-8", errors="backslashreplace")
            page = render_page(self, _write_figures(self, draft / "figures"), _files_in(draft))
            (draft / REPORT).write_text(page, encoding="utf-8", errors="replace")
            for name, jpeg in heatmap_overlays(self):
                (draft / "heatmaps").mkdir(exist_ok=True)
                (draft / "heatmaps" / name).write_bytes(jpeg)
            _require_free(out, _files_in(draft), earlier)  # before the replays too, which take minutes
            if replay:
                _write_replays(self, draft / "replays", progress)
            files = _files_in(draft)
            _require_free(out, files, earlier)
            # Both sets are listed until the swap is done, so that one cut short can be run again. The report goes
            # first and comes last, so it never lies beside other tables than its own.
            _write_record(self, draft, sorted({*files, *earlier})).replace(out / RECORD)
            record = _write_record(self, draft, files)
            for name in sorted(earlier, key=REPORT.__ne__):
                (out / name).unlink()
            for name in sorted(files, key=REPORT.__eq__):
                (out / name).parent.mkdir(parents=True, exist_ok=True)
                (draft / name).replace(out / name)
            record.replace(out / RECORD)
        return out / REPORT

    def _model(self, model: str | None) -> str:
        if model is not None and model not in self.examples:
            raise RtgazeError(f"There are no results of {model}. Give `model=` one of {', '.join(self.examples)}.")
        return model or next(iter(self.examples))


def analyze(
    paths: Path | str | Sequence[Path | str],
    *,
    settings: Path | str | None = None,
    areas: Table | None = None,
    page_areas: bool | None = None,
    pictures: Path | str | None = None,
    onset: str | None = None,
    window_ms: tuple[float, float] | None = None,
    bin_ms: float | None = None,
    by: str | Sequence[str] | None = None,
    pool_sessions: bool | None = None,
    folders: str | None = None,
    behaviour: Table | Sequence[Table] | None = None,
    where: str | Sequence[str] | None = None,
    exclude: Table | None = None,
    review: bool | None = None,
    min_rate: float | None = None,
    max_missing: float | None = None,
    max_error_deg: float | None = None,
    outside_is_lost: bool | None = None,
    events: Detector | None = None,
    compare: str | Sequence[str] | None = None,
    permutations: int | None = None,
    seed: int | None = None,
    max_stimuli: int | None = None,
) -> Analysis:
    """Measure a recording or a study. Nothing is written until you call `save` on the result.

    A table is a path or a DataFrame. An argument that is None comes from `settings`, or else has the default below.

    Args:
        paths: Recordings, or folders that hold them.
        settings: A JSON file with any of the other arguments, such as the `settings.json` of an earlier analysis.
        areas: The table of the areas of interest.
        page_areas: Whether to use the areas that an online study's page took from its elements. By default they are
            used unless `areas` is given.
        pictures: The folder from which that table's pictures are found. By default it is the table's own.
        onset: The marker from which each trial is measured. By default that is the trial's start.
        window_ms: From when to when after the onset to measure. By default it is up to the trial's end.
        bin_ms: The width of the time bins, 50 by default.
        by: The variables by which results are split, `condition` by default.
        pool_sessions: Pool a participant's sessions. By default they are kept apart.
        folders: What the names of the recordings' folders mean, as in `participant/session`.
        behaviour: Tables of responses or of participants, or a folder of them, to join to the trials.
        where: Rules that a trial must meet, such as `correct=1` or `rt<3`.
        exclude: A table of participants and trials to leave out.
        review: Whether to add the exclusions and areas that `rtgaze review` has saved. By default they are added.
        min_rate: A recording with fewer samples a second is excluded. The default is 14.
        max_missing: A recording without a face in more than this share of its frames is excluded, and so is a trial
            that lacks gaze for more of its window. The default is 0.3.
        max_error_deg: A trial is excluded if the validation that holds for it had a larger error. The default is 2.5.
            The limits on failed checks and on the expected error are multiples of it.
        outside_is_lost: Count a look at none of the areas as missing. By default it is valid time.
        events: The detector that finds the fixations. By default the stored events are used.
        compare: The pairs of conditions or roles to test, each as in `related vs unrelated`.
        permutations: How many permutations and bootstrap samples to draw, 1000 by default.
        seed: The seed of those draws, 0 by default.
        max_stimuli: How many stimuli get a figure, 12 by default.

    Returns:
        The analysis. A recording that cannot be read is listed in its `failures`.

    Raises:
        RtgazeError: No recording can be analysed, or an argument does not fit the recordings.
    """
    given = {name: value for name, value in locals().items() if name in Choices.model_fields}
    choices, found = read_choices(settings, given), find_recordings(paths)
    reviewed = read_reviewed(found)
    experiment = Experiment(choices, reviewed if choices.review else None, found)
    analysis = Analysis(experiment, named(found), notes=reviewed.notes(choices.review))
    measure_study(analysis)
    return analysis


def _figures(analysis: Analysis, model: str) -> Iterator[Plot]:
    if len(analysis.folders) > 1:
        yield quality_figure(analysis, model)
    if model in set(analysis.tables.get("quality_over_time", {"model": ()})["model"]):
        yield over_time_figure(analysis, model)
    for draw in (experiment_figures, stimulus_figures, battery_figures, recording_figures):
        yield from draw(analysis, model)
    if "z_scores" in analysis.tables and model == next(iter(analysis.examples)):
        yield z_figure(analysis.tables["z_scores"])


def _write_figures(analysis: Analysis, folder: Path) -> dict[str, dict[str, Picture]]:
    """Write each figure's file, and return them by model and name for the page."""
    written: dict[str, dict[str, Picture]] = {model: {} for model in analysis.examples}
    with styled():
        for model, own in written.items():
            for figure in _figures(analysis, model):
                folder.mkdir(exist_ok=True)
                own[figure.name] = Picture(figure.caption, svg := figure.svg())
                (folder / f"{f'{model}-' * (len(written) > 1)}{figure.name}.svg").write_bytes(svg)
    return written


def _write_replays(analysis: Analysis, folder: Path, progress: Progress) -> None:
    copies = set(analysis.tables["recordings"].query("exclusion_code == 'duplicate'")["recording"])
    for name in analysis.folders:
        for tracking in () if name in analysis.failures or name in copies else analysis.trackings(name):
            if tracking.samples["raw_x"].notna().any():
                path = folder / name / f"{tracking.model}.mp4"
                path.parent.mkdir(parents=True, exist_ok=True)
                write_replay(tracking, analysis.experiment, path, progress(frame_times(tracking), name))


def _write_record(analysis: Analysis, folder: Path, files: list[str]) -> Path:
    record = {
        "format": FORMAT,
        "rtgaze": rtgaze.__version__,
        "recordings": list(analysis.folders),
        "areas": (areas := analysis.experiment.areas) and Path(areas.name).name,
        **analysis.choices.model_dump(exclude={*TABLES, "pictures"}),
        "files": files,
    }
    (folder / RECORD).write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
    return folder / RECORD


def _files_in(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def _earlier_files(out: Path) -> list[str]:
    if not (out / RECORD).exists():
        return []
    refuse_newer(data := (out / RECORD).read_bytes(), out / RECORD)
    try:
        listed = set(json.loads(data)["files"])
    except (ValueError, KeyError, TypeError) as error:
        raise RtgazeError(f"{out / RECORD} is damaged, or not rtgaze's. Choose another folder.") from error
    return [name for name in _files_in(out) if name in listed]


def _require_free(out: Path, files: list[str], earlier: list[str]) -> None:
    if taken := [name for name in files if name not in earlier and (out / name).exists()]:
        raise RtgazeError(f"{out / taken[0]} exists, and is not from an analysis. Choose another folder.")
