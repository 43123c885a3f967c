"""A rendered participant does the short battery: `python -m benchmarks.rendered_battery [SEED...]`.

The real procedure runs on a virtual clock while the participant is filmed (ten minutes, once; the film is
kept in RTGAZE_CACHE). The film is then tracked and recorded live, processed and analysed, and the scores
are set against the simulation's truth. All results are synthetic.
"""

import json
import shutil
import sys
from pathlib import Path

import av
import pandas as pd
from pylsl import local_clock

from rtgaze import analyze
from rtgaze.analysis.tracking import flagged_blinks
from rtgaze.cli.options import LiveOptions
from rtgaze.cli.run import make_tracker, open_inputs
from rtgaze.core.screen import Screen
from rtgaze.live.tracker import RecordingPlan
from rtgaze.offline.process import process_recording
from rtgaze.procedures.battery.stimuli import STIMULI, copy_pictures, list_pictures
from rtgaze.procedures.battery.tasks import PRACTICE_ITEMS, SHORT
from rtgaze.recording.folder import RecordingFolder
from rtgaze.recording.layout import PROCESSED, Labels
from rtgaze.vision.estimator import model_id
from tools.simulate.participant import State
from tools.simulate.people import cohort_folder
from tools.simulate.virtual_battery import REFRESH_HZ, REFRESHES_PER_FRAME, Sitting, plan_of, write_pictures

SCREEN = Screen(1920, 1080, 53, 30, 50)  # the paper's distance


def filmed(seed: int) -> Path:
    """A folder of `video.mp4`, `targets.csv`, `truth.csv`, the pictures and, once all is there, `sitting.json`."""
    folder = cohort_folder().with_name("battery") / f"{seed:02d}"
    if (folder / "sitting.json").exists():
        return folder
    from tools.simulate.film import Film

    shutil.rmtree(folder, ignore_errors=True)
    plan, film = plan_of(SHORT, write_pictures(folder / STIMULI), seed), Film(seed, SCREEN)
    with av.open(str(folder / "video.mp4"), "w") as container:
        stream = container.add_stream("libx264", REFRESH_HZ // REFRESHES_PER_FRAME, {"crf": "17", "preset": "veryfast"})
        codec = stream.codec_context
        codec.width, codec.height = film.camera.width_px, film.camera.height_px
        codec.thread_count = 1

        def shoot(state: State) -> None:
            image, _ = film.step(state.time_s, None)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="bgr24")))

        sitting = Sitting(film.participant, shoot).run(plan, calibrate=True)
        container.mux(stream.encode())
    pd.DataFrame(sitting.targets).to_csv(folder / "targets.csv", index=False)
    sitting.truth().to_csv(folder / "truth.csv", index=False)
    facts = {"markers": sitting.markers, "onsets_s": sitting.onsets_s, "glasses": film.person.glasses}
    (folder / "sitting.json").write_text(json.dumps(facts), encoding="utf-8")
    return folder


def recorded(film: Path) -> RecordingFolder:
    """Played at its own pace through the live tracker, once for each version of the networks."""
    folder = film / model_id()
    if folder.exists() and RecordingFolder(folder).manifest.summary:
        return RecordingFolder(folder)
    shutil.rmtree(folder, ignore_errors=True)
    options = LiveOptions(source=str(film / "video.mp4"), targets=film / "targets.csv")
    plan = RecordingPlan(folder, Labels(participant=f"synthetic-{film.name}", task="battery"))
    with make_tracker(options, plan, open_inputs(options, plan), SCREEN) as tracker:
        copy_pictures(list_pictures(film / STIMULI), folder)
        for time_s, text in _facts(film)["markers"]:
            tracker.wait(max(tracker.start_time + time_s - local_clock(), 0))
            tracker.mark(text, tracker.start_time + time_s)
        tracker.wait()
    return RecordingFolder(folder)


def scores(film: Path, folder: Path) -> pd.Series:
    """The recording's analysis against the truth."""
    analysis = analyze([folder])
    analysis.save(folder / "analysis")
    found, truth = analysis.tables["scores"].iloc[0], pd.read_csv(film / "truth.csv")
    ramps, blinks = analysis.tables["pursuit"], analysis.tables["cued_blinks"]
    onsets_s = _facts(film)["onsets_s"][PRACTICE_ITEMS:]
    onset_errors_ms = 1000 * (ramps["onset_s"] - onsets_s)
    zero_s = RecordingFolder(folder).frames()["time"].iloc[0]
    true_blinks = flagged_blinks(truth.assign(time=truth["time"] + zero_s))
    result = {
        "accuracy, deg": found["fixation_accuracy_deg"],
        "RMS raw, deg": found["fixation_rms_deg"],
        "zones right, %": 100 * found["zone_accuracy_4x4"],
        "pursuit direction error, deg": found["pursuit_error_deg"],
        "onsets found, of 12": onset_errors_ms.count(),
        "mean onset minus truth, ms": onset_errors_ms.mean(),
        "mean absolute onset error, ms": onset_errors_ms.abs().mean(),
        "change point minus truth, ms": 1000 * (ramps["change_point_onset_s"] - onsets_s).mean(),
    }
    for signal, own in blinks.groupby("signal"):
        pairs = pd.merge_asof(
            own, true_blinks.add_prefix("true_"), left_on="start", right_on="true_start", direction="nearest"
        )
        result[f"blinks, {signal}"] = len(own)
        result[f"beeps answered, {signal}"] = own["beep"].count()
        result[f"blink onset minus truth, {signal}, ms"] = 1000 * (pairs["start"] - pairs["true_start"]).mean()
        result[f"blink end minus truth, {signal}, ms"] = 1000 * (pairs["stop"] - pairs["true_stop"]).mean()
    return pd.Series(result)


def _facts(film: Path) -> dict:
    return json.loads((film / "sitting.json").read_text(encoding="utf-8"))


def main() -> None:
    columns = {}
    for seed in map(int, sys.argv[1:] or ["0", "1"]):
        film = filmed(seed)
        recording, name = recorded(film), f"{seed}{' (glasses)' * _facts(film)['glasses']}"
        shutil.rmtree(recording.folder / PROCESSED, ignore_errors=True)
        columns[f"{name} live"] = scores(film, recording.folder)
        process_recording(recording)
        columns[f"{name} processed"] = scores(film, recording.folder)
    print(pd.DataFrame(columns).round(2).to_string())


if __name__ == "__main__":
    main()
