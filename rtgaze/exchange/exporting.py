"""Samples, events and markers for other programs. No export holds an image."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Literal

import pandas as pd

from rtgaze.analysis.source import Source, named, sources_of
from rtgaze.core.errors import RtgazeError, naming
from rtgaze.core.files import new_folder
from rtgaze.core.settings import OWN
from rtgaze.exchange.bids import ESTIMATED, Dataset
from rtgaze.recording.folder import RecordingFolder
from rtgaze.recording.tables import write_table

Format = Literal["bids", "parquet", "csv"]
Units = Literal["px", "deg"]
PLACES = (["x", "y"], ["raw_x", "raw_y"], ["from_x", "from_y"])


def export_all(
    folders: Sequence[Path], out: Path, format: Format, units: Units, model: str | None
) -> tuple[list[str], list[str]]:
    """A line for each recording that was exported, and the reason for each that was not."""
    if format == "bids" and units == "deg":
        raise RtgazeError("BIDS gets pixels, with the screen's geometry beside them. Leave out --units.")
    exported, failures = [], []
    with new_folder(out) as folder:
        dataset = Dataset(folder, out.resolve().name)
        for name, recording in named(folders).items():
            try:
                source = _chosen(list(sources_of(RecordingFolder(recording), name)), model)
                written = dataset.add(source) if format == "bids" else _write_tables(source, folder, format, units)
                exported.append(f"{recording / source.file} is {out / written}")
                if source.recording.manifest.offset_estimated:
                    exported.append(f"  {ESTIMATED}")
                exported += [f"  {remark}" for remark in source.remarks]
            except RtgazeError as error:
                failures.append(naming(recording, error))
        if not exported:
            raise RtgazeError(failures[0])
        if format == "bids":
            dataset.describe()
    return exported, failures


def _chosen(sources: list[Source], model: str | None) -> Source:
    by_model = {source.model.casefold(): source for source in sources}
    if model is None and len(sources) == 1:
        return sources[0]
    if (wanted := Path(model or OWN).name.casefold().removesuffix(".onnx")) not in by_model:
        folder = sources[0].recording.folder
        raise RtgazeError(f"{folder} has no results of {wanted}. Give --model one of {', '.join(by_model)}.")
    return by_model[wanted]


def _write_tables(source: Source, out: Path, format: Format, units: Units) -> Path:
    tables = {"samples": source.samples, "events": source.events(None), "markers": source.markers}
    if units == "deg":
        if not source.has_degrees:
            raise RtgazeError(f"{source.recording.folder} has no screen geometry, and so no degrees. Use --units px.")
        tables = {name: _in_degrees(table, source) for name, table in tables.items()}
    place = Path(source.name)
    if (out / place / "about.json").exists():  # on a disk that ignores case
        raise RtgazeError(f"{source.recording.folder} is named too much like another recording. Rename it.")
    (out / place).mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        if format == "csv":
            write_table(table, out / place / f"{name}.csv")
        else:
            (out / place / f"{name}.parquet").write_bytes(table.to_parquet(index=False))  # Arrow refuses some paths
    manifest = source.recording.manifest
    about = manifest.model_dump(mode="json", include={"rtgaze", "labels", "screen", "imported"})
    about |= {"source": source.file.as_posix(), "model": source.networks, "settings": asdict(source.settings)}
    about |= {"events": source.detector, "units": units, "origin": "centre" if units == "deg" else "top left"}
    about["camera_delay"] = manifest.camera.delay and manifest.camera.delay.model_dump(mode="json")
    about["settings"]["model"] = source.model  # and not a path on this machine
    (out / place / "about.json").write_text(json.dumps(about, indent=2) + "\n", encoding="utf-8")
    return place


def _in_degrees(table: pd.DataFrame, source: Source) -> pd.DataFrame:
    table = table.copy()
    for pair in (pair for pair in PLACES if pair[0] in table):
        table[pair] = source.screen.to_deg(table[pair])
    return table
