import os

import numpy as np
import pytest

from rtgaze.core.errors import RtgazeError
from rtgaze.vision.runtime import session

torch = pytest.importorskip("torch")
from tests import reference_layouts as layouts  # noqa: E402
from tools.export.reference_network import REFERENCES, convert, read_tensors  # noqa: E402

CHECKPOINTS = {
    "ethxgaze": layouts.ethxgaze,
    "faze": layouts.faze,
    "rt-bene resnet": lambda: layouts.rt_bene(vgg=False),
    "rt-bene vgg": lambda: layouts.rt_bene(vgg=True),
}


@pytest.mark.parametrize("kind", ["mpiigaze", *CHECKPOINTS])
def test_each_export_gives_pytorchs_outputs(kind, tmp_path, request):
    name = kind.split()[0]
    if kind in CHECKPOINTS:
        paths = [tmp_path / f"{number}.pth" for number in range(1 + (kind == "faze"))]
        for path, content in zip(paths, CHECKPOINTS[kind](), strict=True):
            torch.save(content, path)
    else:
        paths = [request.getfixturevalue("data") / "checkpoints" / "mpiigaze_resnet_preact.pth"]
    convert(name, paths, tmp_path)
    forward, key, shape, _ = REFERENCES[name]
    rng, exported = torch.Generator().manual_seed(0), session.__wrapped__(name, tmp_path)
    inputs = {"image": torch.rand(4, *shape, generator=rng) * torch.arange(1, 5).view(4, 1, 1, 1) / 4}
    inputs |= {"head": torch.rand(4, 2, generator=rng)} if name == "mpiigaze" else {}
    expected = forward(read_tensors(paths[0], key), *inputs.values()).numpy()
    assert np.ptp(expected, axis=0).max() > 1e-3
    np.testing.assert_allclose(
        exported.run(None, {k: v.numpy() for k, v in inputs.items()})[0], expected, atol=1e-4, rtol=0
    )


class MakesAFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_code_in_a_checkpoint_is_never_run(tmp_path):
    torch.save({"model": MakesAFolder(tmp_path / "made")}, tmp_path / "bad.pth")
    with pytest.raises(RtgazeError, match="not run"):
        convert("mpiigaze", [tmp_path / "bad.pth"], tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["bad.pth"]


def test_another_networks_checkpoint_is_refused(tmp_path):
    torch.save(layouts.faze()[1], tmp_path / "other.pth")
    with pytest.raises(RtgazeError, match=r"not a released checkpoint of mpiigaze.*conv.weight"):
        convert("mpiigaze", [tmp_path / "other.pth"], tmp_path)
