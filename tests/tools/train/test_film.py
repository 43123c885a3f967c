import json
from pathlib import Path

import av
import numpy as np
import pandas as pd
import pytest

pytest.importorskip("moderngl")

import rtgaze
from rtgaze.core.screen import Screen
from tools.render.geometry import rotation
from tools.simulate import demo_video, people, script
from tools.simulate.film import Film
from tools.simulate.head_movements import HeadMove

SCREEN = Screen(1920, 1080, 53, 30, 60)
SHORT_SCRIPT = [
    *script.dots(np.array([[100, 100]]), 0.2, "calibration"),
    *script.with_head_move(script.dots(np.array([[1800, 900]]), 0.4, "still"), HeadMove(3, 0, 0, 10, 5, 5)),
]


def decode(video):
    with av.open(str(video)) as container:
        return [(frame.time, frame.to_ndarray(format="bgr24")) for frame in container.decode(video=0)]


def save(film, folder):
    film.save(SHORT_SCRIPT, folder / "video.mp4", folder / "targets.csv", folder / "truth.csv")
    return (
        decode(folder / "video.mp4"),
        pd.read_csv(folder / "targets.csv"),
        pd.read_csv(folder / "truth.csv"),
    )


def settled(film, target_px):
    film.participant.lids.blinks_per_minute = 0
    film.participant.step(0, target_px)
    return film.step(1, target_px)


def iris_offset_px(film, image, state):
    """The centre of darkness of both eyes, from where their fronts would be when looking ahead."""
    fronts_cm = film.person.eye_centres_cm - (0, 0, 1.1)
    offsets = []
    for x, y in film.camera.project(film.head_in_camera(state).to_camera(fronts_cm)).round().astype(int):
        patch = image[y - 3 : y + 4, x - 12 : x + 13, 2].astype(float)
        darkness = (np.percentile(patch, 30) - patch).clip(0).sum(axis=0)
        offsets.append(darkness @ np.arange(-12, 13) / darkness.sum())
    return np.mean(offsets)


def test_the_files_hold_the_same_frames_and_truth_as_the_iterator(opengl, tmp_path):
    decoded, targets, truth = save(Film(0, SCREEN), tmp_path)
    film = Film(0, SCREEN)
    images, states = zip(*film.frames(SHORT_SCRIPT), strict=True)

    assert len(decoded) == len(truth) == len(SHORT_SCRIPT)
    np.testing.assert_allclose([time_s for time_s, _ in decoded], truth.time, atol=1e-6)
    differences = np.array([np.abs(decoded[-3][1].astype(int) - image).mean() for image in images])
    assert differences.argmin() == len(images) - 3
    assert differences.min() < 4
    np.testing.assert_allclose(truth[["x", "y"]], [state.gaze_px for state in states], atol=0.051)
    assert targets.to_numpy().tolist() == [[0, 0.2, 100, 100, "calibration"]]
    assert truth.target_age[5:8].tolist() == [0.167, 0, 0.033]

    head, last = film.head_in_camera(states[-1]), truth.iloc[-1]
    turn = rotation(last.head_yaw_deg, last.head_pitch_deg, last.head_roll_deg)
    np.testing.assert_allclose(turn, head.rotation, atol=1e-3)
    np.testing.assert_allclose([last.head_x_cm, last.head_y_cm, last.head_z_cm], head.position_cm, atol=1e-3)


def test_looking_at_the_screens_left_moves_the_irises_to_the_images_right(opengl):
    offsets_px = []
    for target_px in [(0, 300), (960, 300), (1920, 300)]:
        film = Film(0, SCREEN, focal_px=800)
        offsets_px.append(iris_offset_px(film, *settled(film, target_px)))
    assert offsets_px[0] > 3 > abs(offsets_px[1])
    assert offsets_px[2] < -3


@pytest.mark.parametrize(
    ("place", "camera_px"),
    [("above", (960, -72)), ("below", (960, 1152)), ("left", (-72, 540)), ("right", (1992, 540))],
)
def test_whoever_looks_at_the_camera_is_seen_looking_into_it(opengl, place, camera_px):
    film = Film(2, SCREEN, place)
    film.participant.kappa_deg[:] = 0
    _, state = settled(film, camera_px)
    head = film.head_in_camera(state)
    eyes_cm = head.to_camera(film.person.eye_centres_cm)
    cosines = -(eyes_cm * (state.optical_axes @ head.rotation.T)).sum(axis=1) / np.linalg.norm(eyes_cm, axis=1)
    assert np.degrees(np.arccos(cosines)).max() < 0.6
    assert np.abs(film.camera.project(head.position_cm) - film.camera.middle_px).max() < 70
    assert json.loads(json.dumps(film.facts()))["camera"]["place"] == place


def test_every_frame_finds_its_own_target_in_the_table_and_tests_stay_out():
    cues = people.session_script(SCREEN, np.random.default_rng(0))
    table = script.targets_table(cues)
    rows = pd.IntervalIndex.from_arrays(table.start, table.stop, "left").get_indexer(np.arange(len(cues)) / 30)
    listed = [cue for cue in cues if cue.phase in script.TARGET_KINDS]
    assert (rows[len(listed) :] == -1).all()
    found = table[["x", "y", "kind"]].to_numpy()[rows[: len(listed)]]
    assert found.tolist() == [[*cue.target_px, cue.phase] for cue in listed]
    assert table.kind.value_counts().to_dict() == {"calibration": 16, "head": 22, "validation": 10}
    assert {cue.phase for cue in cues[len(listed) :]} == {"still", "moving", *people.DISPLACEMENTS}


def test_scattered_targets_reach_every_edge():
    shares = script.scatter(SCREEN, 10, np.random.default_rng(0)) / (1920, 1080)
    assert np.sort((shares * 10).astype(int), axis=0).T.tolist() == [list(range(10))] * 2


def test_a_person_is_filmed_once_and_then_comes_from_the_cache(opengl, tmp_path, monkeypatch):
    monkeypatch.setattr(people, "CACHE", tmp_path)
    scripts = [SHORT_SCRIPT[:2]]  # A second filming would find this empty.
    monkeypatch.setattr(people, "session_script", lambda screen, rng: scripts.pop())
    folder = people.person_folder(203, (640, 480))
    assert people.person_folder(203, (640, 480)) == folder
    assert list(folder.parent.iterdir()) == [folder]
    assert {path.name for path in folder.iterdir()} == {"video.mp4", "targets.csv", "truth.csv", "facts.json"}
    assert json.loads((folder / "facts.json").read_text())["camera"]["place"] == "below"


def test_the_shipped_demo_is_small_and_agrees_with_its_script():
    folder = Path(rtgaze.__file__).parent / "demo"
    cues, truth = demo_video.demo_script(), pd.read_csv(folder / "truth.csv")
    with av.open(str(folder / "participant.mp4")) as container:
        assert container.streams.video[0].frames == len(truth) == len(cues) <= 28 * 30
    assert (folder / "participant.mp4").stat().st_size < 3e6
    pd.testing.assert_frame_equal(pd.read_csv(folder / "targets.csv"), script.targets_table(cues), check_dtype=False)
    assert (truth.blink.diff() == 1).sum() >= 3
