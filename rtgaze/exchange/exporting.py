"""Export samples, events and markers for other programs."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Literal

import pandas as pd

from rtgaze.analysis.tracking import Tracking, named
from rtgaze.core.errors import RtgazeError, naming, require_choice
from rtgaze.core.files import new_folder
from rtgaze.exchange.bids import ESTIMATED, Dataset
from rtgaze.exchange.reading import chosen_tracking
from rtgaze.offline.parallel import Outcome, Progress, gather
from rtgaze.recording.folder import Paths, find_recordings
from rtgaze.recording.tables import write_table

Format = Literal["bids", "parquet", "csv"]
Units = Literal["px", "deg"]
PLACES = (["x", "y"], ["raw_x", "raw_y"], ["from_x", "from_y"])


def export(
    paths: Paths,
    out: Path | str,
    *,
    format: Format = "bids",
    units: Units = "px",
    model: str | None = None,
    progress: Progress | None = None,
) -> Outcome:
    """Write the samples, events and markers of recordings in another format. No video or image is exported.

    Args:
        paths: A recording, a folder that holds some, or several of either.
        out: A new folder. It appears whole or not at all.
        format: "bids" for a BIDS data set, or "csv" or "parquet" for a folder of tables for each recording.
        units: "px" for pixels from the top left, or "deg" for degrees from the centre. In both, y points down.
        model: Whose results to take, as in `read_recording`.
        progress: Is called with the share that is done, and an `Outcome` of what has happened since its last call.

    Returns:
        What was done. A recording that failed is in its `failures`, and gives a warning unless there is `progress`.

    Raises:
        RtgazeError: If an argument is wrong, `out` holds anything, or no recording could be exported.
    """
    require_choice("format", format, Format)
    require_choice("units", units, Units)
    if format == "bids" and units == "deg":
        raise RtgazeError("BIDS gets pixels, with the screen's geometry beside them. Leave out `units=`.")
    recordings, out = named(find_recordings(paths)), Path(out)

    def export_one(name: str, recording: Path) -> Outcome | RtgazeError:
        try:
            tracking = chosen_tracking(recording, name, model)
            written = dataset.add(tracking) if format == "bids" else _write_tables(tracking, draft, format, units)
        except RtgazeError as error:
            return RtgazeError(naming(recording, error))
        remarks = [ESTIMATED] * tracking.recording.manifest.offset_estimated + tracking.remarks
        return Outcome([recording], [f"{recording / tracking.file} is {out / written}", *(f"  {r}" for r in remarks)])

    with new_folder(out) as draft:
        dataset = Dataset(draft, out.resolve().name)
        results = ((recording, export_one(name, recording)) for name, recording in recordings.items())
        outcome = gather(results, len(recordings), progress)
        if format == "bids":
            dataset.describe()
    return outcome


def _write_tables(tracking: Tracking, out: Path, format: Format, units: Units) -> Path:
    tables = {"samples": tracking.samples, "events": tracking.stored_events, "markers": tracking.markers}
    if units == "deg":
        if not tracking.has_degrees:
            raise RtgazeError(
                f"{tracking.recording.folder} has no screen geometry, and so no degrees. Use `units='px'`."
            )
        tables = {name: _in_degrees(table, tracking) for name, table in tables.items()}
    place = Path(tracking.name)
    if (out / place / "about.json").exists():  # on a disk that ignores case
        raise RtgazeError(f"{tracking.recording.folder} is named too much like another recording. Rename it.")
    (out / place).mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        if format == "csv":
            write_table(table, out / place / f"{name}.csv")
        else:
            (out / place / f"{name}.parquet").write_bytes(table.to_parquet(index=False))  # Arrow refuses some paths
    manifest = tracking.recording.manifest
    # An online visit's link and browser could identify its participant.
    fields = {"rtgaze", "labels", "screen", "imported"}
    about = manifest.model_dump(mode="json", include=fields, exclude={"imported": {"visit"}})
    about |= {"source": tracking.file.as_posix(), "model": tracking.networks, "settings": asdict(tracking.settings)}
    about |= {"events": tracking.detector, "units": units, "origin": "centre" if units == "deg" else "top left"}
    about["camera_delay"] = manifest.camera.delay and manifest.camera.delay.model_dump(mode="json")
    about["settings"]["model"] = tracking.model  # and not a path on this machine
    (out / place / "about.json").write_text(json.dumps(about, indent=2) + "\n", encoding="utf-8")
    return place


def _in_degrees(table: pd.DataFrame, tracking: Tracking) -> pd.DataFrame:
    table = table.copy()
    for pair in (pair for pair in PLACES if pair[0] in table):
        table[pair] = tracking.screen.to_deg(table[pair])
    return table
