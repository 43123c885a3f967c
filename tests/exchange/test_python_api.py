"""The functions that researchers call from a script or a notebook."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import rtgaze
from rtgaze.cli.console import with_flags
from tools.simulate import clips
from tools.simulate.table_recording import add_model, four_pictures, noisy_samples, write_recording


@pytest.fixture
def study(tmp_path):
    truth, markers = four_pictures(2)
    write_recording(tmp_path / "study/a", noisy_samples(truth, 10), markers, "01")
    write_recording(tmp_path / "study/more/b", noisy_samples(truth, 10, seed=1))
    return tmp_path / "study"


def test_a_recording_has_its_tables_a_plot_and_a_readable_repr(imported):
    recording = rtgaze.read_recording(str(imported))
    assert (type(recording), recording.screen, recording.model) == (rtgaze.Recording, clips.SCREEN, "rtgaze")
    pd.testing.assert_frame_equal(recording.samples, pd.read_csv(imported / "processed/rtgaze/samples.csv"))
    assert recording.trials[["trial", "start"]].to_numpy().tolist() == [["1", 6.0]]
    assert recording.checks["kind"].tolist() == ["calibration", "validation"]
    assert recording.events["onset"].tolist() == rtgaze.analyze(imported).tables["events"]["onset"].tolist() != []
    figure = recording.plot()
    assert any(np.array_equal(line.get_ydata(), recording.samples["raw_x"], True) for line in figure.axes[0].lines)
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert all(words in repr(recording) for words in ("Zoë 1", "262 samples in 8.7 s", "Validation: error"))


def test_processed_results_are_the_default_and_any_can_be_chosen(study):
    live = rtgaze.read_recording(study / "a")
    for model, x in (("other", 1.0), ("rtgaze", 2.0)):
        add_model(study / "a", model, live.samples.assign(x=x))
        assert rtgaze.read_recording(study / "a").samples["x"][0] == x
    assert rtgaze.read_recording(study / "a", "other").samples["x"][0] == 1
    pd.testing.assert_frame_equal(rtgaze.read_recording(study / "a", "live").samples, live.samples)


def test_a_study_stacks_its_recordings_and_warns_of_one_that_cannot_be_read(study):
    (shutil.copytree(study / "a", study / "c") / "samples.csv").unlink()
    with pytest.warns(UserWarning, match="samples.csv cannot be read"):
        read = rtgaze.read_study(study)
    assert ([one.name for one in read.recordings], list(read.failures)) == (["a", "more/b"], ["c"])
    assert read.samples.groupby(["participant", "session"]).size().to_dict() == {("01", ""): 210, ("more/b", ""): 210}
    assert read.trials[["participant", "condition"]].to_numpy().tolist() == [["01", "related"], ["01", "unrelated"]]
    assert (read.markers["time"].dtype, len(read.checks), set(read.events["recording"])) == (float, 0, {"a", "more/b"})
    assert all(words in repr(read) for words in ("2 recordings from 2 participants", "Failed: "))


@pytest.mark.slow
def test_a_dataframe_of_videos_is_imported_by_workers_from_any_thread(short_clip, tmp_path):
    videos = pd.DataFrame({"video": [short_clip, "gone.mp4", short_clip], "participant": [1, 2, 3], "session": "pre"})
    videos["distance_cm"] = [None, None, 45]
    arguments = {"markers": pd.DataFrame({"time": [0.1], "text": ["trial 1"]}), "screen": clips.SCREEN, "workers": 2}
    with pytest.warns(UserWarning, match="no file gone.mp4"), ThreadPoolExecutor() as thread:
        outcome = thread.submit(rtgaze.import_video, videos, tmp_path, **arguments).result()
    assert (outcome.folders, list(outcome.failures)) == ([tmp_path / "1_pre", tmp_path / "3_pre"], ["gone.mp4"])
    study = rtgaze.read_study(tmp_path)
    assert [one.screen for one in study.recordings] == [clips.SCREEN, rtgaze.Screen(1920, 1080, 53, 30, 45)]
    assert study.trials[["participant", "session"]].to_numpy().tolist() == [["1", "pre"], ["3", "pre"]]
    shares = []
    outcome = rtgaze.process(tmp_path / "1_pre", force=True, progress=lambda share, _: shares.append(share))
    assert (shares[0], shares[-1], "20 samples" in repr(outcome)) == (1 / 20, 1, True)


@pytest.mark.slow
@pytest.mark.parametrize("detector", [True, "idt"])
def test_track_gives_the_events_that_process_does(clip, imported, tmp_path, detector):
    rtgaze.process(
        folder := shutil.copytree(imported, tmp_path / "p1"), events="idt" if detector == "idt" else "network"
    )
    samples, events = rtgaze.track(clip, folder / "processed/rtgaze/calibration.npz", model="rtgaze", events=detector)
    recording = rtgaze.read_recording(folder)
    # Only `process` sees a blink coming, so the two differ in the frames before one, and in the filter after it.
    kept = recording.samples.drop(columns=["x", "y"]).dropna(subset="raw_x")
    assert len(kept) >= samples["raw_x"].count() - 3 * (events["kind"] == "blink").sum()
    pd.testing.assert_frame_equal(samples.loc[kept.index, kept.columns], kept, atol=0.01)
    assert events["kind"].tolist() == recording.events["kind"].tolist()
    assert events["onset"].to_numpy() == pytest.approx(recording.events["onset"].to_numpy(), abs=0.07)
    assert len(events) > 10


WRONG = {
    "`format=` is 'xls'": lambda study, clip: rtgaze.export(study, study / "out", format="xls"),
    "`events=` is 'ivt'": lambda study, clip: rtgaze.process(study, events="ivt"),
    "`workers=` is 0": lambda study, clip: rtgaze.process(study, workers=0),
    "Leave out `model=`": lambda study, clip: rtgaze.process(study, replay=True, use=1),
    "2 of 2 failed. The first: .*without video": lambda study, clip: rtgaze.process(study, workers=1),
    "Add `screen=`": lambda study, clip: rtgaze.import_video(clip, study / "new", targets="targets.csv"),
    "`face=` is 'center'": lambda study, clip: rtgaze.track(clip, face="center"),
    "use `rtgaze.read_study`": lambda study, clip: rtgaze.read_recording(study),
    "`model=` one of live": lambda study, clip: rtgaze.read_study(study, "faze"),
}


@pytest.mark.parametrize("message", WRONG)
def test_errors_name_arguments(study, short_clip, message):
    with pytest.raises(rtgaze.RtgazeError, match=message):
        WRONG[message](study, short_clip)


def test_the_command_line_names_flags_instead(short_clip, tmp_path):
    message = "Use `format='csv'` or `estimate_offset=True`, leave out `model=`, and run `rtgaze.import_video`."
    assert with_flags(message) == "Use --format csv or --estimate-offset, leave out --model, and run `rtgaze import`."
    assert "Add --screen," in clips.run("import", short_clip, tmp_path / "p1", "--targets", "targets.csv").stderr


def test_every_public_name_can_be_found_and_says_what_it_is():
    assert [name for name in rtgaze.__all__ if not getattr(rtgaze, name).__doc__ or name not in dir(rtgaze)] == []
