"""Write an analysis to a folder. It replaces an earlier one whole, and touches no other file."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from pathlib import Path

import rtgaze
from rtgaze.analysis.source import sources_of
from rtgaze.analysis.study import Analysis
from rtgaze.core.errors import RtgazeError
from rtgaze.core.files import FORMAT, draft_of, refuse_newer
from rtgaze.recording.folder import RecordingFolder
from rtgaze.recording.tables import write_table
from rtgaze.report.overlays import heatmap_overlays
from rtgaze.report.page import render_page
from rtgaze.report.replay import frame_times, write_replay

REPORT = "report.html"
RECORD = "analysis.json"  # how the files were made, and which they are
DECIMALS = 6
Progress = Callable[[Sequence[float], str], Iterable[float]]


def write_analysis(
    analysis: Analysis, out: Path, replay: bool = False, progress: Progress = lambda frames, name: frames
) -> Path:
    """Returns the report's path. `progress` may wrap the frame times of each replay."""
    with draft_of(out / "analysis") as draft:
        earlier = _earlier_files(out)
        for name, table in analysis.tables.items():
            write_table(table.round(DECIMALS), draft / f"{name}.csv")
        (draft / REPORT).write_text(render_page(analysis, _files_in(draft)), encoding="utf-8", errors="replace")
        for name, jpeg in heatmap_overlays(analysis):
            (draft / "heatmaps").mkdir(exist_ok=True)
            (draft / "heatmaps" / name).write_bytes(jpeg)
        _require_free(out, _files_in(draft), earlier)  # before the replays too, which take minutes
        if replay:
            _write_replays(analysis, draft / "replays", progress)
        files = _files_in(draft)
        _require_free(out, files, earlier)
        # Both sets are listed until the swap is done, so that one cut short can be run again. The report goes
        # first and comes last, so it never lies beside other tables than its own.
        _write_record(analysis, draft, sorted({*files, *earlier})).replace(out / RECORD)
        record = _write_record(analysis, draft, files)
        for name in sorted(earlier, key=REPORT.__ne__):
            (out / name).unlink()
        for name in sorted(files, key=REPORT.__eq__):
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).replace(out / name)
        record.replace(out / RECORD)
    return out / REPORT


def _write_replays(analysis: Analysis, folder: Path, progress: Progress) -> None:
    for name, recording in analysis.folders.items():
        for source in () if name in analysis.failures else sources_of(RecordingFolder(recording), name):
            if source.samples["raw_x"].notna().any():
                path = folder / name / f"{source.model}.mp4"
                path.parent.mkdir(parents=True, exist_ok=True)
                write_replay(source, analysis.design.areas, path, progress(frame_times(source), name))


def _write_record(analysis: Analysis, folder: Path, files: list[str]) -> Path:
    design = analysis.design
    record = {
        "format": FORMAT,
        "rtgaze": rtgaze.__version__,
        "recordings": list(analysis.folders),
        "areas": design.areas and design.areas.path.name,
        "onset": design.onset,
        "events": design.events,
        "bin_s": design.bin_s,
        **asdict(analysis.rules),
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
        raise RtgazeError(f"{out / RECORD} is damaged, or not rtgaze's. Choose another folder with --out.") from error
    return [name for name in _files_in(out) if name in listed]


def _require_free(out: Path, files: list[str], earlier: list[str]) -> None:
    if taken := [name for name in files if name not in earlier and (out / name).exists()]:
        raise RtgazeError(f"{out / taken[0]} exists, and is not from an analysis. Choose another folder with --out.")
