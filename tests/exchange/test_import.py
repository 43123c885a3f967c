import base64
import re
import shutil
import stat
from dataclasses import replace

import av
import cv2
import numpy as np
import pandas as pd
import pytest

import rtgaze
from rtgaze import analyze
from rtgaze.analysis.battery import presentations, read_battery_log
from rtgaze.core.errors import RtgazeError
from rtgaze.exchange.clips import Import, make_recording
from rtgaze.exchange.logs import read_trials
from rtgaze.exchange.video_table import read_imports
from rtgaze.procedures.battery.tasks import SHORT
from rtgaze.recording.folder import RecordingFolder
from tools.simulate import clips
from tools.simulate.clips import SCREEN
from tools.simulate.participant import Participant
from tools.simulate.virtual_battery import Sitting, plan_of, write_pictures

ANGLES = ["gaze_yaw", "gaze_pitch"]
RECORD_IN_BROWSER = """async (ms) => {
    const camera = await navigator.mediaDevices.getUserMedia({video: {width: 640, height: 480}});
    const recorder = new MediaRecorder(camera, {mimeType: "video/webm"}), parts = [], reader = new FileReader();
    recorder.ondataavailable = event => parts.push(event.data);
    recorder.start(500);
    await new Promise(done => { recorder.onstop = done; setTimeout(() => recorder.stop(), ms); });
    await new Promise(done => { reader.onload = done; reader.readAsDataURL(new Blob(parts)); });
    return reader.result.split("base64,")[1];
}"""


def samples_of(folder):
    return pd.read_csv(folder / "processed/rtgaze/samples.csv")


def tracked(job):
    remarks = make_recording(job) + RecordingFolder(job.out).remarks("p1")
    clips.process(RecordingFolder(job.out))
    return samples_of(job.out), " ".join(remarks)


def test_an_import_is_private_calibrated_and_timed_from_its_first_frame(imported):
    samples, truth = samples_of(imported), pd.read_csv(clips.DEMO / "truth.csv")[::3].reset_index()
    np.testing.assert_allclose(samples["time"], np.arange(len(truth)) / 30, atol=0.001)
    unseen = (truth["phase"] == "validation") & (truth["event"] == "fixation")
    assert np.nanmedian(SCREEN.angle_deg(samples[["raw_x", "raw_y"]], truth[["x", "y"]])[unseen]) < 1.5
    assert stat.S_IMODE(imported.stat().st_mode) == 0o700
    assert RecordingFolder(imported).markers()["text"].tolist() == ["trial 1", "=1+1", 'a\t"b"\nc']
    with pytest.raises(RtgazeError, match="no live run"):
        clips.process(RecordingFolder(imported), replay=True)


def write_rotated(path, images):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 30, {"crf": "12"}, width=480, height=640)
        stream.set_display_rotation(90)
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.rot90(image, -1).copy(), format="bgr24")))
        container.mux(stream.encode())


def write_growing(path, images):
    """A few frames of another shape, some small ones, and then the usual size."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mjpeg", 30, width=640, height=480, pix_fmt="yuvj420p")
        for number, image in enumerate(images):
            image = cv2.resize(image, (480, 360)) if number < 8 else image[:360] if number in (20, 21) else image
            packet = av.Packet(cv2.imencode(".jpg", image)[1].tobytes())
            packet.stream, packet.time_base, packet.pts, packet.dts = (
                stream,
                1 / stream.codec_context.framerate,
                number,
                number,
            )
            container.mux(packet)


def write_cut(path, images):
    clips.write_video(path, images, "libvpx", times_ms=range(0, 4000, 100), deadline="realtime")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


VIDEOS = {
    "mirrored.mp4": (lambda path, images: clips.write_video(path, [cv2.flip(i, 1) for i in images]), ""),
    "rotated.mov": (write_rotated, "640x480"),
    "growing.mkv": (write_growing, "640x480.*2 frames have another shape"),
    "cut.webm": (write_cut, "cut short"),
    "uneven.webm": (
        lambda path, images: clips.write_video(
            path, images, "libvpx", times_ms=[n * n + 20 * n for n in range(40)], deadline="realtime"
        ),
        "2.3 s",
    ),
}


@pytest.mark.parametrize("name", VIDEOS)
def test_what_browsers_and_phones_write_gives_the_same_gaze(imported, tmp_path, name):
    write, remark = VIDEOS[name]
    write(tmp_path / name, clips.demo_images()[:40])
    samples, remarks = tracked(Import(tmp_path / name, tmp_path / "out", mirrored="mirrored" in name))
    assert re.search(remark, remarks)
    assert len(RecordingFolder(tmp_path / "out").remarks("p1")) == (
        name in ("cut.webm", "growing.mkv")
    )  # for the report and the export
    assert len(samples) == 40 or (name == "cut.webm" and len(samples) > 10)
    assert np.flatnonzero(samples["face"] == 0).tolist() == [20, 21] * (name == "growing.mkv")
    assert (samples[ANGLES] - samples_of(imported)[ANGLES]).abs().median().max() < 0.7


def test_a_webm_from_chromiums_media_recorder_gives_its_sources_gaze(tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("no browser (install chromium)")
    images = clips.demo_images(1, 400)
    with av.open(str(tmp_path / "camera.y4m"), "w") as container:
        stream = container.add_stream("rawvideo", 30, width=640, height=480, pix_fmt="yuv420p")
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="bgr24")))
    (tmp_path / "page.html").write_text("<p>")
    fake = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(
            executable_path=chromium, args=[*fake, f"--use-file-for-fake-video-capture={tmp_path / 'camera.y4m'}"]
        )
        page = browser.new_page()
        page.goto((tmp_path / "page.html").as_uri())
        (tmp_path / "browser.webm").write_bytes(base64.b64decode(page.evaluate(RECORD_IN_BROWSER, 13_000)))
        browser.close()
    with av.open(str(tmp_path / "browser.webm")) as container:
        assert container.duration is None
    pd.read_csv(clips.DEMO / "targets.csv")[:11].to_csv(tmp_path / "targets.csv", index=False)
    job = Import(
        clips.write_video(tmp_path / "source.mkv", images),
        tmp_path / "source",
        screen=SCREEN,
        targets=tmp_path / "targets.csv",
        offset_s=None,
    )
    make_recording(job)  # for its offset
    source = rtgaze.track(tmp_path / "camera.y4m")
    copy, _ = tracked(replace(job, video=tmp_path / "browser.webm", out=tmp_path / "copy"))
    for table, name in ((source, "source"), (copy, "copy")):
        table["time"] -= RecordingFolder(tmp_path / name).manifest.imported.offset_s
    # Uncalibrated, as fitting both to the same targets would hide a difference.
    both = pd.merge_asof(copy, source, on="time", direction="nearest").dropna(subset=["gaze_yaw_x", "gaze_yaw_y"])
    apart = pd.DataFrame({name: both[f"{name}_x"] - both[f"{name}_y"] for name in ANGLES})
    apart_deg, noisy_deg = (np.hypot(*own.to_numpy().T) for own in (apart.groupby(both["time"] // 0.5).median(), apart))
    print(f"Gaze differs by {np.median(apart_deg):.2f}° by half second, and {np.median(noisy_deg):.2f}° by frame.")
    assert len(both) > 100
    assert np.median(apart_deg) < 1  # on a busy machine the browser falls behind, and the videos drift apart


def test_an_estimated_offset_is_the_true_one_and_a_reaction_time_and_gives_no_latency(clip, tmp_path):
    targets, zero_s = clips.demo_targets(), 1.7e9
    targets.assign(start=targets["start"] + zero_s, stop=targets["stop"] + zero_s).to_csv(
        tmp_path / "targets.csv", index=False
    )
    (tmp_path / "markers.csv").write_text(f"time,text\n{zero_s + 6},trial 1\n")
    (tmp_path / "areas.csv").write_text("area,shape,x,y,width,height\nright,rect,1440,540,960,1080\n")
    tables = {"targets": tmp_path / "targets.csv", "markers": tmp_path / "markers.csv"}
    tracked(job := Import(clip, tmp_path / "out", screen=SCREEN, offset_s=None, **tables))
    assert RecordingFolder(job.out).manifest.imported.offset_s + zero_s == pytest.approx(0.25 / 3, abs=0.04)
    analysis = analyze([job.out], areas=tmp_path / "areas.csv")
    (area,) = analysis.tables["area_measures"].itertuples()
    assert (area.fixations > 0, np.isnan(area.first_fixation_s), "looks" in analysis.tables) == (True, True, False)
    assert "reaction time" in " ".join(analysis.notes)

    for change, message in (({"mirrored": True}, "mirrored=True"), ({"offset_s": 0}, "Most times of")):
        with pytest.raises(RtgazeError, match=message):
            make_recording(replace(job, out=tmp_path / "again", **change))
    assert not list(tmp_path.glob("*again*"))


def test_without_a_calibration_the_analysis_gives_sides_and_says_uncalibrated(clip, tmp_path):
    (tmp_path / "markers.csv").write_text(
        "Time;Text\n6,3;trial 1 condition=right\n6,7;trial_end\n7,35;trial 2\n7,7;trial_end\n"
    )
    done = clips.run("import", clip, tmp_path / "out", "--markers", tmp_path / "markers.csv")
    assert (done.returncode, done.stderr) == (0, "")
    analysis = analyze([tmp_path / "out"], max_missing=0.9)  # a blink fills much of so short a trial
    totals = analysis.tables["uncalibrated_totals"]
    assert ((totals["right_s"] > 2 * totals["left_s"]).tolist(), "exclusions" in analysis.tables) == (
        [True, False],
        False,
    )
    np.testing.assert_allclose(totals.filter(regex="_s$").sum(axis=1), [0.4, 0.35])
    assert "Left, right and away: uncalibrated" in analysis.save(tmp_path / "analysis").read_text(encoding="utf-8")


def test_results_from_before_the_targets_are_never_analysed(clip, tmp_path):
    make_recording(
        job := Import(clip, tmp_path / "out", screen=SCREEN, targets=clip.with_name("targets.csv"), offset_s=None)
    )
    with pytest.raises(RtgazeError, match="not yet tracked"):
        analyze([job.out])
    clips.process(RecordingFolder(job.out))
    (job.out / "targets.csv").write_text((job.out / "targets.csv").read_text().replace("154.0", "354.0"))
    with pytest.raises(RtgazeError, match="older than the recording's targets"):
        analyze([job.out])


def test_an_undeclared_mirror_is_noticed_and_a_log_may_begin_before_its_video(clip, tmp_path):
    video = clips.write_video(tmp_path / "flipped.mkv", [cv2.flip(image, 1) for image in clips.demo_images()[3:140]])
    done = clips.run(
        "import",
        video,
        tmp_path / "out",
        "--targets",
        clip.with_name("targets.csv"),
        "--offset-s",
        -0.1,
        *clips.SCREEN_OPTIONS,
    )
    assert (done.returncode, "import it with --mirrored." in done.stdout) == (0, True)


def test_trials_beyond_the_video_are_excluded_and_the_others_kept(short_clip, tmp_path):
    (tmp_path / "markers.csv").write_text("time,text\n0.1,trial 1\n0.3,trial 2\n0.5,trial 3\n20,trial_end\n")
    tracked(Import(short_clip, tmp_path / "out", markers=tmp_path / "markers.csv"))
    analysis = analyze([tmp_path / "out"])
    assert analysis.tables["recordings"]["rate_hz"][0] == pytest.approx(30, abs=2)
    assert analysis.kept("uncalibrated_totals", "rtgaze")["trial"].tolist() == ["1", "2"]


def test_a_table_of_trials_gives_the_stimuli_of_our_own_battery(tmp_path):
    sitting = Sitting(Participant(0, SCREEN)).run(plan_of(SHORT, write_pictures(tmp_path / "pictures")))
    log = read_battery_log(pd.DataFrame(sitting.markers, columns=["time", "text"]).sort_values("time"))
    rows = log[log["task"].isin([*SHORT, "beep"]) & (log["trial"] > 0)]
    rows.assign(click=rows["before"].where(rows["task"] == "pursuit")).to_csv(tmp_path / "trials.csv", index=False)
    markers = pd.DataFrame(read_trials(tmp_path / "trials.csv"), columns=["time", "text"])
    again = read_battery_log(markers.sort_values("time", kind="stable"))
    columns = {
        "fixation": ("item", "x", "y"),
        "zones": ("x", "y"),
        "viewing": ("image", "width"),
        "pursuit": ("item", "before"),
        "blinks": (),
    }
    for task, own in columns.items():
        pd.testing.assert_frame_equal(presentations(again, task, *own), presentations(log, task, *own))
    assert (again["task"] == "beep").sum() == 7


def test_a_table_of_videos_gives_each_its_own_screen_and_goes_on_past_a_bad_one(short_clip, tmp_path):
    shutil.copy(short_clip, tmp_path / "a b.mkv")
    rows = [
        "Study 1",
        "Video;Participant;Screen;Screen cm;Distance_cm;Notes",
        "a b.mkv;../01;1920x1080;53x30;60,5;fine",
        ";;",
        "gone.mkv;02",
        "a b.mkv;03;1280x720",
    ]
    (tmp_path / "people.csv").write_text("\r\n".join(rows), encoding="utf-8-sig")
    for before in (0, 2):
        done = clips.run(
            "import",
            tmp_path / "people.csv",
            tmp_path / "study",
            "--distance-cm",
            50,
            "--screen",
            "800x600",
            "--workers",
            1,
        )
        assert (done.returncode, done.stdout.count("imported before")) == (1, before)
        assert "1 of 3 failed" in done.stderr
    screens = {path.name: RecordingFolder(path).manifest.screen for path in (tmp_path / "study").iterdir()}
    assert {name: (s.width_px, s.distance_cm) for name, s in screens.items()} == {"-01": (1920, 60.5), "03": (1280, 50)}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("video,participant\na.mp4,P1\nb.mp4,p1", "line 3: an earlier row"),
        ("video,participant,Distance (cm)\na.mp4,1,60", "Name it distance_cm"),
        ("video,participant,mirror\na.mp4,1,yes", "Name it mirrored"),
        ("video,participant,mirrored\na.mp4,1,perhaps", "Give yes or no"),
        ("video,participant,screen\na.mp4,1,big", "line 2: `screen=` is 'big'"),
    ],
)
def test_a_mistake_in_the_table_of_videos_is_named(tmp_path, table, message):
    (tmp_path / "people.csv").write_text(table)
    with pytest.raises(RtgazeError, match=message):
        read_imports(tmp_path / "people.csv", Import(tmp_path, tmp_path), (None, None, None))
