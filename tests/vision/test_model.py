"""Other people's networks, from an image to a report."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from rtgaze import analyze
from rtgaze.capture.video_file import VideoFile
from rtgaze.cli.doctor import clashes
from rtgaze.core.errors import RtgazeError
from rtgaze.core.settings import Settings
from rtgaze.core.targets import Target
from rtgaze.live.tracker import RecordingPlan, Tracker
from rtgaze.offline import observe
from rtgaze.offline.process import Request, output_folder, process_recording
from rtgaze.recording.folder import RecordingFolder
from rtgaze.vision import other_network, runtime
from rtgaze.vision.model import Model, load_model
from tools.score import protocols
from tools.score.reference_model import Reference, uncalibrated_correlations
from tools.simulate import clips

torch = pytest.importorskip("torch")


@pytest.fixture(scope="module")
def models(data, tmp_path_factory):
    from tests import reference_layouts as layouts
    from tools.export.reference_network import convert

    folder = tmp_path_factory.mktemp("models")
    convert("mpiigaze", [data / "checkpoints" / "mpiigaze_resnet_preact.pth"], folder)
    for name, contents in (("faze", layouts.faze()), ("rt-bene", layouts.rt_bene(vgg=False))):
        paths = [folder / f"{number}.pth" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            torch.save(content, path)
        convert(name, paths, folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RTGAZE_MODELS", str(folder))
        yield folder
    load_model.cache_clear()


@pytest.fixture(scope="module")
def recorded(models, clip, tmp_path_factory):
    """Tracked live by MPIIGaze."""
    out = tmp_path_factory.mktemp("mpiigaze") / "out"
    tracker = Tracker(VideoFile(clip), clips.SCREEN, Settings(model="mpiigaze"), recording=RecordingPlan(out))
    tracker.play_targets([Target(*row) for row in clips.demo_targets().itertuples(index=False)])
    with tracker:
        tracker.wait()
    return out


@pytest.fixture
def recording(recorded, tmp_path):
    return RecordingFolder(shutil.copytree(recorded, tmp_path / "out"))


def test_the_real_mpiigaze_follows_real_eyes_before_any_calibration(models):
    labels = protocols.read_labels().groupby("person").head(32).reset_index(drop=True)
    correlations = uncalibrated_correlations(labels, protocols.observe_stills(Reference("mpiigaze"), labels))
    assert correlations["across"].min() > 0.4
    assert correlations["down"].mean() > 0.15


def test_a_live_run_with_another_network_gets_the_papers_mapping_and_replays(recording):
    assert (recording.manifest.settings.mapping, recording.manifest.model[:9]) == ("polynomial", "mpiigaze-")
    assert recording.checks()[2].error_deg < 5
    ((folder, *_),) = process_recording(recording, Request(replay=True))
    assert folder.name == "mpiigaze"
    np.testing.assert_allclose(pd.read_csv(folder / "samples.csv"), recording.samples(), atol=0.01, rtol=0)


def test_several_models_share_one_pass_and_are_analysed_side_by_side(recording, monkeypatch):
    passes, follower = [], observe.FaceFollower
    monkeypatch.setattr(observe, "FaceFollower", lambda face: passes.append(face) or follower(face))
    made = {
        o.folder.name: o.processing
        for o in process_recording(recording, Request(("rtgaze", "mpiigaze", "faze", "rt-bene")))
    }
    assert len(passes) == 1
    assert [m.settings.mapping for m in made.values()] == ["geometric", "polynomial", "polynomial", "geometric"]
    assert len({m.model for m in made.values()}) == 4
    assert made["rtgaze"].checks[-1].error_deg < made["mpiigaze"].checks[-1].error_deg
    blinks = pd.read_csv(output_folder(recording, "rt-bene") / "samples.csv")
    assert (blinks["blink"] == (blinks["closure_left"] >= 0.425)).all()
    assert set(analyze([recording.folder]).tables["recordings"]["model"]) == set(made)


def test_fazes_adaptation_is_pytorchs_gradient_descent(monkeypatch):
    monkeypatch.setattr(other_network, "FEW_SHOT_STEPS", 50)
    rng = np.random.default_rng(0)
    weights, codes, wanted = (
        (rng.normal(0, 0.3, (7, 64)), rng.normal(0, 0.1, (65, 3))),
        *np.hsplit(rng.normal(size=(20, 9)), [6]),
    )
    wanted = wanted / np.linalg.norm(wanted, axis=1, keepdims=True)
    adapted = other_network.adapt(weights, codes, wanted, np.arange(20)[None] < 12)
    first, second = (torch.tensor(layer, requires_grad=True) for layer in weights)
    optimiser = torch.optim.SGD([first, second], other_network.FEW_SHOT_RATE)
    for _ in range(50):
        outputs = torch.selu(torch.tensor(codes[:12]) @ first[:-1] + first[-1]) @ second[:-1] + second[-1]
        optimiser.zero_grad()
        torch.cosine_similarity(outputs, torch.tensor(wanted[:12])).acos().rad2deg().mean().backward()
        optimiser.step()
    assert np.abs(adapted[1][0] - weights[1]).max() > 1e-3
    np.testing.assert_allclose(adapted[0][0], first.detach(), atol=1e-9)
    np.testing.assert_allclose(adapted[1][0], second.detach(), atol=1e-9)


def test_few_shot_calibration_turns_a_head_towards_the_targets(demo_observations):
    """Its code is our own gaze, which a seeded head scrambles."""
    from rtgaze.calibration import polynomial
    from rtgaze.calibration.selection import Rows, plane_hits_cm
    from rtgaze.core.observation import to_records

    observations, truth = demo_observations
    rows = truth[(truth["phase"] == "calibration") & (truth["event"] == "fixation") & (truth["target_age"] > 0.6)][::4]
    records, targets_px = to_records([observations[i] for i in rows.index]), rows[["x", "y"]].to_numpy()
    records["features"][:, 0, :6], records["features"][:, 0, 6:] = records["gaze"].reshape(-1, 6), 0
    rng = np.random.default_rng(0)
    head = rng.normal(0, 0.4, (129, 64)), np.vstack([rng.normal(0, 0.02, (64, 3)), [0, 0, 1]])
    groups = pd.factorize(rows["target_x"] * 1e4 + rows["target_y"])[0]
    parameters, held_out_px = polynomial.fit_few_shot(
        Rows(records, targets_px, groups, groups, 0 * groups), clips.SCREEN, head
    )
    assert np.median(clips.SCREEN.angle_deg(held_out_px, targets_px)) < 3
    hits_cm = plane_hits_cm(polynomial._adapted(parameters, records))
    np.testing.assert_allclose(hits_cm, clips.SCREEN.to_cm(targets_px) + np.array([0, 15]), atol=6)


@pytest.mark.parametrize(
    ("sidecar", "message"),
    [
        (None, "own.json is missing"),
        ({"view": "nose"}, "view: Input should be"),
        ({"view": "blink"}, r"outputs of shape \(2,\)"),
        ({"view": "face", "mean": [0, 0, 0]}, "takes 1 channels"),
    ],
)
def test_a_users_network_that_does_not_fit_says_why(models, tmp_path, sidecar, message):
    shutil.copy(models / "mpiigaze.onnx", tmp_path / "own.onnx")
    if sidecar:
        (tmp_path / "own.json").write_text(json.dumps(sidecar))
    with pytest.raises(RtgazeError, match=message):
        Model(str(tmp_path / "own.onnx"), "cpu", 1)


def test_a_model_that_was_never_converted_says_how(models):
    with pytest.raises(RtgazeError, match=r"no model ethxgaze. Use one of rtgaze, faze, mpiigaze.*tools.export"):
        Model("ethxgaze", "cpu", 1)


@pytest.mark.parametrize("name", ["rtgaze", "mpiigaze"])
def test_cuda_is_either_used_or_refused(models, name):
    try:
        model = Model(name, "cuda", 1)
    except RtgazeError as error:
        assert "CUDA" in str(error)  # noqa: PT017
        assert Model(name, "auto", 1).device == "cpu"
    else:
        assert model.device == "cuda"
        assert runtime.CUDA in runtime.onnxruntime.get_available_providers()


def test_doctor_spots_wheels_that_overwrite_each_other():
    installed = ["onnxruntime", "onnxruntime_gpu", "opencv-python", "pygame-ce", "pygame_gui", "onnx"]
    assert clashes(installed) == [["onnxruntime", "onnxruntime-gpu"]]
    assert clashes(["opencv-python", "opencv-contrib-python-headless"]) != []
