import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from rtgaze.core.errors import RtgazeError
from rtgaze.events.labeller import FIX_BLINK, FIXATION, SAC_BLINK, SACCADE, UNSEEN
from rtgaze.vision.runtime import session
from tests import manual
from tools.events.clips import read_clips
from tools.events.runs import Frames, merged_labels

torch = pytest.importorskip("torch")


def test_one_command_trains_and_scores_on_labelled_videos(conversation_table, tmp_path):
    (written,) = manual.taken_by(__file__)
    ours = {"python": sys.executable, "labels.csv": conversation_table, "out": tmp_path}
    command = [*(ours.get(word, word) for word in written.split()), "--effort", "0.003"]
    output = subprocess.check_output(command, cwd=Path(__file__).parents[3], text=True)
    assert "Scored on 100." in output
    assert output.split("Trained on the others")[1].count("\n") == 7
    assert len(list(tmp_path.glob("*.onnx"))) == 4


def test_frame_by_frame_the_exported_network_gives_pytorchs_scores(conversations, tmp_path):
    from tools.events import network

    movements = network.Movements(Frames(conversations[:1]))
    network.export_network(trained := network.train_network(movements, movements, 3), tmp_path)
    (frames,), _ = movements.draw(np.random.default_rng(1))
    exported = session("events", tmp_path)
    state, found = np.zeros(exported.get_inputs()[1].shape, np.float32), []
    for frame in frames[:, 0].numpy():
        scores, state = exported.run(None, {"frame": frame, "state": state})
        found.append(scores)
    np.testing.assert_allclose(found[4:], trained(frames)[:, 0].detach(), atol=1e-4)


def test_the_exported_motion_network_gives_pytorchs_outputs(conversation_table, conversations, tmp_path):
    import pandas as pd

    from rtgaze.events.network import grey_eyes
    from tools.events.motion import export_motion, train_motion

    export_motion(trained := train_motion(conversations[:1], pd.read_csv(conversation_table), 3), tmp_path)
    before, now = map(grey_eyes, conversations[0].observations[:2])
    (found,) = session("eye_motion", tmp_path).run(None, {"before": before, "now": now})
    np.testing.assert_allclose(found, trained(torch.tensor(before), torch.tensor(now)).detach(), atol=1e-3)


def test_a_saccade_in_a_dropped_frame_shows_in_the_next():
    labels = np.array([FIXATION, SACCADE, FIXATION, FIXATION, SACCADE, FIX_BLINK, UNSEEN])
    assert merged_labels(labels, np.array([0, 2, 3, 5, 6])).tolist() == [SACCADE, FIXATION, SAC_BLINK, UNSEEN]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("face.mkv,a,0,sacade", "line 2: give a whole frame number"),
        ("face.mkv,a,0,blink\nface.mkv,a,0,saccade", "line 3: this frame already has"),
        ("face.mkv,a,20,blink", "labels frame 20 of face.mkv, which has 20"),
        ("absent.mkv,a,0,blink", "no file .*absent.mkv"),
    ],
)
def test_a_mistake_in_the_labels_is_named(short_clip, tmp_path, rows, message):
    (tmp_path / "face.mkv").write_bytes(short_clip.read_bytes())
    (tmp_path / "labels.csv").write_text(f"file,person,frame,label\n{rows}\n")
    with pytest.raises(RtgazeError, match=message):
        read_clips(tmp_path / "labels.csv", tmp_path / "observed")
