import numpy as np
import pytest

from rtgaze.vision import eye_network
from rtgaze.vision.runtime import MODELS, onnxruntime, session

torch = pytest.importorskip("torch")


@pytest.fixture(scope="module")
def crops(opengl):
    from tools.train.degrade import degrade
    from tools.train.sittings import render_sittings

    rng = np.random.default_rng(0)
    patches = np.concatenate(list(render_sittings(range(40, 46))))
    return np.array([[degrade(sitting, rng)] for sitting in patches])


def inputs_of(crops):
    return {"crops": crops["image"].reshape(-1, *crops["image"].shape[3:]), "head": crops["head"].reshape(-1, 6)}


def test_training_is_seeded_and_its_export_gives_pytorchs_outputs(crops, tmp_path):
    from tools.export.eye_network import Shipped, export
    from tools.train.train import train

    network, again = (train(crops, 3, tmp_path / name) for name in ("first.pt", "second.pt"))
    torch.testing.assert_close(network.state_dict(), again.state_dict(), rtol=0, atol=0)
    export(network, tmp_path / "eyes.onnx")
    inputs = inputs_of(crops)
    with torch.no_grad():
        expected = Shipped(network)(*(torch.from_numpy(values.copy()) for values in inputs.values()))
    found = onnxruntime.InferenceSession(tmp_path / "eyes.onnx").run(eye_network.OUTPUTS, inputs)
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4)


def test_8_bits_move_gaze_far_less_than_its_error(crops, tmp_path):
    from tools.export.eye_network import export, quantise
    from tools.train.train import train

    export(train(crops, 3, tmp_path / "eyes.pt", MODELS / "eyes.onnx"), path := tmp_path / "eyes.onnx")
    exact, size = onnxruntime.InferenceSession(path).run(["angles_deg"], inputs_of(crops[1::2])), path.stat().st_size
    quantise(path, crops[::2, 0])
    coarse = onnxruntime.InferenceSession(path).run(["angles_deg"], inputs_of(crops[1::2]))
    assert path.stat().st_size < size / 2
    assert np.abs(np.subtract(coarse, exact)).mean() < 0.03 * np.std(exact)


def test_the_shipped_network_reads_people_it_never_saw(crops):
    angles_deg, uncertainty_deg, closure, *_ = session(eye_network.NETWORK).run(eye_network.OUTPUTS, inputs_of(crops))
    truth = crops.ravel()
    error_deg = np.linalg.norm(angles_deg - truth["angles_deg"], axis=1)
    surer = uncertainty_deg.sum(axis=1) < np.median(uncertainty_deg.sum(axis=1))
    assert np.median(error_deg[surer]) < 5
    assert error_deg[surer].mean() < 0.7 * error_deg[~surer].mean()
    assert np.corrcoef(closure, truth["closure"])[0, 1] > 0.7


def test_training_can_go_on_from_the_shipped_network(crops):
    from tools.train.network import EyeNetwork, load_exported

    load_exported(network := EyeNetwork(), MODELS / "eyes.onnx")
    inputs = inputs_of(crops)
    (shipped_deg,) = session(eye_network.NETWORK).run(["angles_deg"], inputs)
    loaded_deg = network(*(torch.from_numpy(values.copy()) for values in inputs.values())).angles_deg.detach().numpy()
    assert np.abs(loaded_deg - shipped_deg).mean() < 0.3


def test_the_loss_is_not_charged_for_an_error_that_the_features_explain():
    from tools.train.network import Estimates
    from tools.train.objective import after_calibration
    from tools.train.sittings import FRAMES

    torch.manual_seed(0)
    features, angles_deg, unrelated = torch.randn(3, 4 * FRAMES, 2)
    estimates = Estimates(angles_deg, torch.full_like(angles_deg, 0.1), None, None, features)
    for explained, unexplained in zip(
        *(after_calibration(estimates, 5 + e) for e in (features, unrelated)), strict=True
    ):
        assert explained.abs().mean() < 0.1 * unexplained.abs().mean()
