"""Read MakeHuman's CC0 mesh, shape targets, skins and brows.

MakeHuman works in decimetres with y up and the face towards +z. Everything here comes back in
centimetres with y down and the face towards -z, which is a head that faces the camera.
"""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np

TO_HEAD_AXES_CM = np.array([10, -10, -10], dtype=np.float32)


@dataclass(frozen=True)
class Mesh:
    """Quads that index `points_cm` and, separately, `uvs`; each quad belongs to a named group."""

    points_cm: np.ndarray
    uvs: np.ndarray
    quads: np.ndarray
    uv_quads: np.ndarray
    groups: np.ndarray

    def vertices_of(self, group: str) -> np.ndarray:
        return np.unique(self.quads[self.groups == group])


@dataclass(frozen=True)
class Brows:
    """A pair of brows: each vertex is a weighted sum of three base vertices, plus an offset."""

    mesh: Mesh
    anchors: np.ndarray
    weights: np.ndarray
    offsets_cm: np.ndarray
    opacity: np.ndarray

    def follow(self, base_cm: np.ndarray) -> np.ndarray:
        return np.einsum("va,vax->vx", self.weights, base_cm[self.anchors]) + self.offsets_cm


def folder() -> Path:
    beside_repository = Path(__file__).resolve().parents[3] / "shared" / "data"
    return Path(os.environ.get("RTGAZE_DATA", beside_repository)) / "makehuman"


@cache
def base_mesh() -> Mesh:
    path = folder() / "3dobjs" / "base.obj"
    if not path.exists():
        raise FileNotFoundError(f"{path} is missing. Set RTGAZE_DATA to the data folder.")
    return _read_obj(path)


def target(name: str) -> np.ndarray:
    """Displacement in cm of every base vertex, for a name such as `nose/nose-hump-incr`."""
    lines = (folder() / "targets" / f"{name}.target").read_text(encoding="utf-8").splitlines()
    rows = np.array([line.split() for line in lines if line[:1].isdigit()], dtype=float).reshape(-1, 4)
    displacement_cm = np.zeros_like(base_mesh().points_cm)
    displacement_cm[rows[:, 0].astype(int)] = rows[:, 1:] * TO_HEAD_AXES_CM
    return displacement_cm


@cache
def target_names(group: str) -> tuple[str, ...]:
    paths = (folder() / "targets" / group).glob("*.target")
    return tuple(sorted(f"{group}/{path.stem}" for path in paths))


@cache
def skin(index: int) -> np.ndarray:
    """One of ten RGB textures, 2048 pixels square. The first three are dark skins."""
    paths = (folder() / "assets" / "skins" / "textures").glob("*.png")
    ordered = sorted(paths, key=lambda path: ("darkskinned" not in path.name, path.name))
    return _read_image(ordered[index])[..., 2::-1].copy()


@cache
def brows(number: int) -> Brows:
    """One of the styles 1 to 12."""
    name = f"eyebrow{number:03}"
    stem = folder() / "assets" / "eyebrows" / name / name
    lines = stem.with_suffix(".mhclo").read_text(encoding="utf-8").splitlines()
    rows = np.array([line.split() for line in lines if line.strip()[:1].isdigit()], dtype=float)
    return Brows(
        mesh=_read_obj(stem.with_suffix(".obj")),
        anchors=rows[:, :3].astype(int),
        weights=rows[:, 3:6],
        offsets_cm=rows[:, 6:] * TO_HEAD_AXES_CM,
        opacity=_read_image(stem.with_suffix(".png"))[..., 3].copy(),
    )


def _read_image(path: Path) -> np.ndarray:
    image = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
    if image is None:
        raise FileNotFoundError(f"{path} is missing or is not an image.")
    return image


def _read_obj(path: Path) -> Mesh:
    points, uvs, corners, groups = [], [], [], []
    group = ""
    for line in path.read_text(encoding="utf-8").splitlines():
        match line.split():
            case ["v", *values]:
                points.append(values)
            case ["vt", u, v, *_]:
                uvs.append([float(u), 1 - float(v)])
            case ["g", name]:
                group = name
            case ["f", *values]:
                corners.append([value.split("/")[:2] for value in values])
                groups.append(group)
    indices = np.array(corners, dtype=int) - 1
    return Mesh(
        points_cm=np.array(points, dtype=np.float32) * TO_HEAD_AXES_CM,
        uvs=np.array(uvs, dtype=np.float32),
        quads=indices[..., 0],
        uv_quads=indices[..., 1],
        groups=np.array(groups),
    )
