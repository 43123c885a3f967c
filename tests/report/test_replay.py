import av
import cv2
import numpy as np
import pytest

from rtgaze.analysis.tracking import trackings_of
from rtgaze.cli.analyze import analyze
from rtgaze.core.markers import parse_marker
from rtgaze.exchange.logs import read_trials
from rtgaze.procedures.battery.stimuli import ramp_px
from rtgaze.procedures.stage import Stage
from rtgaze.recording.folder import RecordingFolder
from rtgaze.report.replay import write_replay
from tests.batteries import battery_recording, battery_samples, sitting, time_of
from tools.simulate.table_recording import PLACES_PX, SCREEN, four_pictures, noisy_samples, write_recording

RING = Stage(SCREEN).good


def images_in(path):
    with av.open(str(path)) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


def middle_px(image, colour):
    """On the screen, of what has that colour."""
    places = np.argwhere(np.abs(image[:-25].astype(int) - colour).max(axis=2) < 45)[:, ::-1]
    return places.min(axis=0) + places.max(axis=0) if len(places) else None


def test_the_batterys_stimuli_are_drawn_where_they_were(tmp_path):
    samples = battery_samples().assign(x=200.0, y=900.0, raw_x=200.0, raw_y=900.0)
    (source,) = trackings_of(RecordingFolder(battery_recording(tmp_path / "p1", samples)), "p1")
    starts_s = [time_of(f"battery {task} trial=1") for task in ("fixation", "zones", "blinks", "pursuit", "viewing")]
    write_replay(source, None, tmp_path / "replay.mp4", np.add(starts_s, 0.5))
    *simple, pursuit, viewing = images_in(tmp_path / "replay.mp4")
    values = [parse_marker(dict(sitting().markers)[start_s])[1] for start_s in starts_s]
    for image, value in zip(simple, values, strict=False):
        assert middle_px(image, (220, 220, 220)) == pytest.approx([float(value["x"]), float(value["y"])], abs=5)
        assert middle_px(image, RING) == pytest.approx([200, 900], abs=5)
    assert middle_px(pursuit, (220, 220, 220)) == pytest.approx(ramp_px(SCREEN, int(values[3]["item"]), 0.5), abs=5)
    picture = cv2.imread(str(tmp_path / "p1/stimuli" / values[4]["image"]))
    assert viewing[270, 480] == pytest.approx(picture[240, 320, ::-1], abs=12)


def test_imported_stimuli_are_drawn_without_a_zones_number_or_a_place_for_the_middle(tmp_path):
    (tmp_path / "trials.csv").write_text("task,trial,start,stop,x,y\nzones,1,1,2,600,340\nblinks,1,2,3,,")
    samples = noisy_samples(four_pictures(1)[0].assign(x=200.0, y=900.0), 0)
    (source,) = trackings_of(
        RecordingFolder(write_recording(tmp_path / "p", samples, read_trials(tmp_path / "trials.csv"))), "p"
    )
    write_replay(source, None, tmp_path / "replay.mp4", [1.5, 2.5])
    places = [middle_px(image, (220, 220, 220)) for image in images_in(tmp_path / "replay.mp4")]
    np.testing.assert_allclose(places, [(600, 340), (960, 540)], atol=5)


def test_the_command_replays_an_experiment_in_real_time_over_its_pictures(tmp_path, capsys):
    truth, markers = four_pictures(1)
    samples = noisy_samples(truth, 0)[~truth["time"].between(1, 1.5)]
    write_recording(tmp_path / "p1", samples, [*markers, (0.6, "shown left=red")])
    cv2.imwrite(str(tmp_path / "red.png"), np.full((9, 9, 3), (0, 0, 255), np.uint8))
    rows = [f"{name},rect,{x},{y},300,200,{'{left}.png' * (name == 'top_left')}" for name, (x, y) in PLACES_PX.items()]
    (tmp_path / "areas.csv").write_text("\n".join(["area,shape,x,y,width,height,picture", *rows]))
    analyze([tmp_path / "p1"], areas=tmp_path / "areas.csv", replay=True)
    assert capsys.readouterr().out.startswith("Data quality: unknown. Accuracy was not measured")
    images = images_in(tmp_path / "p1/analysis/replays/p1/live.mp4")
    assert len(images) == pytest.approx(4 * 30, abs=2)
    assert middle_px(images[5], (255, 0, 0)) is None
    assert middle_px(images[20], (255, 0, 0)) == pytest.approx(PLACES_PX["top_left"], abs=5)
    red = np.argwhere(np.abs(images[20].astype(int) - (255, 0, 0)).max(axis=2) < 45)
    assert np.ptp(red, axis=0) == pytest.approx([100, 100], abs=8)  # it stays square in a wider area
    centre = np.s_[240:325, 440:520]
    assert [middle_px(images[number][centre], RING) is None for number in (25, 40, 48)] == [False, True, False]
