"""The part of MakeHuman's mesh that a webcam sees, and the rings of vertices around its eyes."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from tools.render import assets

LEFT_SOCKET_VERTEX = 7852  # any vertex of the cavity behind the left lids
RINGS = 10
# Ring 0 touches the eyeball, ring 2 is the edge of the lid, and the lashes grow from ring 3.
WALL, MARGIN, LASH_LINE = 1, 2, 3
# Around each ring: from the inner corner along the upper lid, then back along the lower one.
INNER_CORNER, OUTER_CORNER = 0, 14
UPPER = np.arange(15)
LOWER = np.array([0, *range(27, 13, -1)])


@dataclass(frozen=True)
class Bust:
    """Head and shoulders. Indices count the bust's vertices, which are `base_vertices` of the whole mesh."""

    base_vertices: np.ndarray
    quads: np.ndarray
    uvs: np.ndarray  # (quads, 4, 2)
    in_socket: np.ndarray  # per quad: it lies behind the lids, where the eyeball is drawn
    rings: np.ndarray  # (eye, ring, 28), from the eyeball outwards
    quads_at_vertex: sparse.csr_matrix

    def normals(self, points_cm: np.ndarray) -> np.ndarray:
        a, b, c, d = (points_cm.take(corner, axis=0) for corner in self.quads.T)
        summed = self.quads_at_vertex @ np.cross(c - a, d - b)
        return summed / np.sqrt(np.einsum("vx,vx->v", summed, summed) + 1e-20)[:, None]


@cache
def bust() -> Bust:
    mesh = assets.base_mesh()
    eye_y_cm = mesh.points_cm[mesh.vertices_of("helper-l-eye"), 1].mean()
    keep = (mesh.groups == "body") & (mesh.points_cm[mesh.quads, 1].min(axis=1) < eye_y_cm + 42)
    base_vertices, inverse = np.unique(mesh.quads[keep], return_inverse=True)
    quads, points_cm = inverse.reshape(-1, 4), mesh.points_cm[base_vertices]

    island = _uv_islands(mesh.uv_quads[keep])
    left_socket = island == island[(mesh.quads[keep] == LEFT_SOCKET_VERTEX).any(axis=1)][0]
    left_rings = _rings(quads, left_socket, points_cm)
    right_socket = np.isin(quads, _mirrored(np.unique(quads[left_socket]), points_cm)).all(axis=1)

    in_socket = left_socket | right_socket
    skin_corners = np.repeat(~in_socket, 4).astype(np.float32)
    return Bust(
        base_vertices=base_vertices,
        quads=quads,
        uvs=mesh.uvs[mesh.uv_quads[keep]],
        in_socket=in_socket,
        rings=np.stack([_mirrored(left_rings, points_cm), left_rings]),
        quads_at_vertex=sparse.csr_matrix((skin_corners, (quads.ravel(), np.arange(quads.size) // 4))),
    )


def _uv_islands(uv_quads: np.ndarray) -> np.ndarray:
    edges = (uv_quads.ravel(), np.roll(uv_quads, 1, axis=1).ravel())
    _, labels = connected_components(sparse.coo_matrix((np.ones(uv_quads.size), edges)), directed=False)
    return labels[uv_quads[:, 0]]


def _rings(quads: np.ndarray, socket: np.ndarray, points_cm: np.ndarray) -> np.ndarray:
    rim = np.intersect1d(quads[socket], quads[~socket])
    x, y = (points_cm[rim, :2] - points_cm[rim, :2].mean(axis=0)).T
    rim = rim[np.argsort(np.arctan2(2 * y, x))]
    rings = [np.roll(rim, -1 - np.argmin(points_cm[rim, 0]))]
    edges = np.stack([quads.ravel(), np.roll(quads, 1, axis=1).ravel()], axis=1)
    inside = np.unique(quads[socket])
    for _ in range(RINGS - 1):
        outward = dict(edges[np.isin(edges[:, 0], rings[-1]) & ~np.isin(edges[:, 1], inside)].tolist())
        rings.append(np.array([outward[vertex] for vertex in rings[-1]]))
        inside = np.union1d(inside, rings[-1])
    return np.array(rings)


def _mirrored(vertices: np.ndarray, points_cm: np.ndarray) -> np.ndarray:
    opposite_cm = points_cm[vertices] * (-1, 1, 1)
    return np.linalg.norm(opposite_cm[..., None, :] - points_cm, axis=-1).argmin(axis=-1)
