"""Time and memory of the offline commands, start-up included: `python -m benchmarks.offline_speed`. Needs Linux.

`process` finds the networks' observations stored, so this times all that it does apart from them. A battery
lasts at least three minutes.
"""

import re
import shutil
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.study import RTGAZE, SCREEN_OPTIONS, cost
from rtgaze.core.files import checksums, read_archive
from rtgaze.demo import TARGETS, VIDEO
from rtgaze.exchange.clips import Import, make_recording
from rtgaze.offline import process
from rtgaze.offline.store import INDEX, RECORDS
from rtgaze.procedures.battery.stimuli import copy_pictures, list_pictures
from rtgaze.procedures.battery.tasks import SHORT
from rtgaze.recording import layout
from rtgaze.recording.folder import RecordingFolder
from rtgaze.recording.tables import write_table
from rtgaze.vision.model import load_model
from tools.simulate.clips import write_looped
from tools.simulate.participant import Participant
from tools.simulate.table_recording import AREAS_CSV, SCREEN, four_pictures, noisy_samples, write_recording
from tools.simulate.virtual_battery import Sitting, plan_of, write_pictures

NOISE_PX = 15
SIZES = ((1, 1), (1, 10), (1, 120), (100, 1))  # recordings, and the minutes of each
IMPORTED_MINUTES = 10  # no more, as decoding takes nearly all of the time


def write_battery(folder: Path, minutes: float) -> None:
    """A short battery, repeated for about that long, and at least once."""
    pictures = write_pictures(folder.parent.with_name("pictures"))
    sitting = Sitting(Participant(0, SCREEN)).run(plan_of(SHORT, pictures))
    once = sitting.truth()
    length_s = once["time"].iloc[-1] + 1
    repeats = range(max(round(60 * minutes / length_s), 1))
    truth = pd.concat([once.assign(time=once["time"] + n * length_s) for n in repeats], ignore_index=True)
    markers = [
        (time_s + n * length_s, re.sub(r"trial=([1-9])", rf"trial={n + 1}\1", text))
        for n in repeats
        for time_s, text in sitting.markers
    ]
    copy_pictures(list_pictures(pictures), write_recording(folder, noisy_samples(truth, NOISE_PX), markers))


def write_experiment(folder: Path, minutes: float) -> None:
    truth, markers = four_pictures(round(20 * minutes))
    write_recording(folder, noisy_samples(truth, NOISE_PX), markers)


def write_observed(folder: Path, minutes: float) -> None:
    """The demo, with its frames' table and its observations repeated for that long."""
    make_recording(Import(VIDEO, folder, screen=SCREEN, targets=TARGETS))
    ((results, made, _),) = process.process_recording(recording := RecordingFolder(folder))
    count, index = round(minutes * 60 * 30), read_archive(results / INDEX)
    frames = np.arange(count)
    table = recording.frames().iloc[np.zeros(count, int)]
    write_table(table.assign(frame=frames, time=frames / 30, pts_ms=frames * 100 // 3), folder / layout.FRAMES)
    assert recording.manifest.summary
    recording.manifest.summary.checksums.update(checksums(folder, layout.LOGS))
    recording.manifest.save(folder)
    records = np.fromfile(results / RECORDS, index["none"].dtype)
    assert len(records) == made.samples  # every frame has a face
    np.resize(records, count).tofile(results / RECORDS)
    job = process._job(RecordingFolder(folder), process.Request(), load_model("rtgaze", "cpu", 1), "network", "")
    index |= {name: np.resize(index[name], count) for name in ("flags", "labels")}
    index |= {"frames": frames, "key": np.array(job.observations_key)}
    np.savez(results / INDEX, **index | {"checksum": checksums(results, [RECORDS])[RECORDS]})  # type: ignore[arg-type]


def write_inputs(folder: Path, recordings: int, minutes: float) -> None:
    for name, write in (("battery", write_battery), ("experiment", write_experiment), ("observed", write_observed)):
        write(folder / name / "0", minutes)
        for number in range(1, recordings):
            copy = RecordingFolder(shutil.copytree(folder / name / "0", folder / name / str(number)))
            copy.manifest.labels = layout.Labels(participant=str(number))  # or `analyze` would leave it out
            copy.manifest.save(copy.folder)
    (folder / "areas.csv").write_text(AREAS_CSV, encoding="utf-8")
    write_looped(folder / "face.mp4", min(minutes, IMPORTED_MINUTES))


def commands(folder: Path, imports: bool) -> dict[str, list[object]]:
    experiment, video = folder / "experiment", [folder / "face.mp4", folder / "imported", "--no-process"]
    return {
        **({"import": ["import", *video, "--targets", TARGETS, *SCREEN_OPTIONS]} if imports else {}),
        "process": ["process", folder / "observed"],
        "process, up to date": ["process", folder / "observed"],
        "analyze battery": ["analyze", folder / "battery"],
        "analyze experiment": ["analyze", experiment, "--areas", folder / "areas.csv", "--onset", "word"],
        **{f"export {f}": ["export", experiment, folder / f, "--format", f] for f in ("bids", "csv", "parquet")},
    }


def main() -> None:
    cells: dict[str, dict[str, str]] = {}
    for recordings, minutes in SIZES:
        with tempfile.TemporaryDirectory() as name:
            # In a process of its own, as a child's peak memory starts from its parent's.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(write_inputs, folder := Path(name), recordings, minutes).result()
            cells[f"{recordings} × {minutes} min"] = {
                row: "{:.1f} s, {:.0f} MB".format(*cost([*RTGAZE, *words], cores=2))
                for row, words in commands(folder, recordings * minutes <= IMPORTED_MINUTES).items()
            }
    print(pd.DataFrame(cells).fillna("–").to_string())


if __name__ == "__main__":
    main()
