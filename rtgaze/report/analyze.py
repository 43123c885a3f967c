"""`rtgaze.analyze`: from recordings to tables, and from those to a folder with the report."""

import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from pydantic import ValidationError

import rtgaze
from rtgaze.analysis.areas import AreaTable
from rtgaze.analysis.choices import Choices
from rtgaze.analysis.source import named, sources_of
from rtgaze.analysis.study import Results, measure_study
from rtgaze.core.errors import RtgazeError
from rtgaze.core.files import FORMAT, draft_of, refuse_newer
from rtgaze.core.settings import Detector
from rtgaze.core.tables import Table
from rtgaze.recording.folder import RecordingFolder, find_recordings
from rtgaze.recording.tables import write_table
from rtgaze.report.figures import heatmap_overlays
from rtgaze.report.methods import verdicts
from rtgaze.report.page import render_page
from rtgaze.report.replay import frame_times, write_replay

REPORT = "report.html"
RECORD = "analysis.json"  # how the files were made, and which they are
DECIMALS = 6
Progress = Callable[[Sequence[float], str], Iterable[float]]


class Analysis(Results):
    """What `analyze` returns. `tables` holds its DataFrames by name, and `notes` says what you should know of them."""

    def __repr__(self) -> str:
        tables = ", ".join(f"{name} ({len(table)} rows)" for name, table in self.tables.items())
        lines = [*map(str, verdicts(self)), *self.notes, *self.failures.values(), f"Tables: {tables}"]
        return "\n  ".join([f"Analysis of {len(self.folders)} recording{'s' * (len(self.folders) > 1)}", *lines])

    def save(
        self, folder: Path | str, replay: bool = False, progress: Progress = lambda times_s, name: times_s
    ) -> Path:
        """Write the tables as CSV files, and `report.html`.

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
            (draft / REPORT).write_text(render_page(self, _files_in(draft)), encoding="utf-8", errors="replace")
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


def analyze(
    paths: Path | str | Sequence[Path | str],
    *,
    areas: Table | None = None,
    onset: str | None = None,
    bin_ms: float = 50,
    min_rate: float = 14,
    max_missing: float = 0.3,
    events: Detector | None = None,
) -> Analysis:
    """Measure a recording or a study. Nothing is written until you call `save` on the result.

    Args:
        paths: Recordings, or folders that hold them.
        areas: The areas of interest, as the path of a table or as a DataFrame.
        onset: The marker from which each trial is measured. By default that is the trial's start.
        bin_ms: The width of the time bins.
        min_rate: A recording with fewer samples a second is excluded.
        max_missing: A recording without a face in more than this share of its frames is excluded, and so is a trial
            with more of its time missing.
        events: The detector that finds the fixations. By default the stored events are used.

    Returns:
        The analysis. A recording that cannot be read is listed in its `failures`.

    Raises:
        RtgazeError: No recording can be analysed, or an argument does not fit the recordings.
    """
    try:
        choices = Choices(onset=onset, bin_ms=bin_ms, min_rate=min_rate, max_missing=max_missing, events=events)
    except ValidationError as error:
        raise RtgazeError("`{loc[0]}=` cannot be {input!r}. {msg}.".format(**error.errors()[0])) from error
    paths = [Path(path) for path in ([paths] if isinstance(paths, Path | str) else paths)]
    analysis = Analysis(choices, None if areas is None else AreaTable(areas), named(find_recordings(paths)))
    measure_study(analysis)
    return analysis


def _write_replays(analysis: Analysis, folder: Path, progress: Progress) -> None:
    for name, recording in analysis.folders.items():
        for source in () if name in analysis.failures else sources_of(RecordingFolder(recording), name):
            if source.samples["raw_x"].notna().any():
                path = folder / name / f"{source.model}.mp4"
                path.parent.mkdir(parents=True, exist_ok=True)
                write_replay(source, analysis.areas, path, progress(frame_times(source), name))


def _write_record(analysis: Analysis, folder: Path, files: list[str]) -> Path:
    record = {
        "format": FORMAT,
        "rtgaze": rtgaze.__version__,
        "recordings": list(analysis.folders),
        "areas": analysis.areas and Path(analysis.areas.name).name,
        **analysis.choices.model_dump(),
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
