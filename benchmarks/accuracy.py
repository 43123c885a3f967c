"""Gaze error on the three sets of real faces, beside the peers: `python -m benchmarks.accuracy`.

The face meshes and the peers' scores do not depend on our eye network or mapping, so they are cached.
The peers are shown once `--peers` has scored them, which is slow and needs `python -m tools.score.peer_env`.
"""

import argparse
import hashlib
import inspect
import json
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tools.data import CACHE
from tools.score import peer_env
from tools.score.contenders import CONTENDERS, Rtgaze
from tools.score.protocols import SETS, STILLS_APART_S, observe_stills, read_images, read_labels, score_stills

PEERS = ("GazeFollower", "EyeTrax")
FOLDER = CACHE / "accuracy"


def observe_set(labels: pd.DataFrame, network: Path | None = None) -> list[Any]:
    """Return what `Estimator.observe` sees in each still, with another eye network if one is given."""
    import onnxruntime

    from rtgaze.vision.estimator import observe_face
    from rtgaze.vision.follow import Face
    from rtgaze.vision.mesh import region_of

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(network, options) if network else None
    return [
        None if np.isnan(points).any() else observe_face(image, Face(points, region_of(points)), time_s, session)
        for image, points, time_s in zip(
            read_images(labels), _meshes(labels), labels.index * STILLS_APART_S, strict=True
        )
    ]


def _meshes(labels: pd.DataFrame) -> np.ndarray:
    """The (n, 468, 3) mesh points of a set, NaN without a face. They are found afresh if what finds them changes."""
    from rtgaze.vision import follow, mesh
    from rtgaze.vision.runtime import model_hash

    makers = [*map(model_hash, ("face_detector", "face_mesh")), *map(inspect.getsource, (follow, mesh))]
    path = FOLDER / f"{labels['set'].iloc[0]}-{hashlib.sha256(''.join(makers).encode()).hexdigest()[:12]}.npy"
    if not path.exists():
        meshes = np.full((len(labels), mesh.POINTS, 3), np.nan)
        for number, image in enumerate(read_images(labels)):
            follower = follow.FaceFollower()
            if face := [follower.follow(image, k / 30) for k in range(3)][-1]:
                meshes[number] = face.points
        FOLDER.mkdir(parents=True, exist_ok=True)
        np.save(path, meshes)
    return np.load(path)


def score_set(tracker: Any, labels: pd.DataFrame, observations: list[Any]) -> dict[str, list[float]]:
    """Return each protocol's error and share of missing gaze, averaged for each person and then over people."""
    return {
        protocol: score_stills(tracker, labels, observations, protocol).groupby(labels["person"]).mean().mean().tolist()
        for protocol in SETS[labels["set"].iloc[0]].protocols
    }


def _score_peer(peer: str, names: list[str]) -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    for name in names:
        labels, tracker = read_labels(name), CONTENDERS[peer](stills=True)
        scores = score_set(tracker, labels, observe_stills(tracker, labels))
        (FOLDER / f"{name}-{peer}.json").write_text(json.dumps(scores), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--network", type=Path, help="an eye network to score in place of the shipped one")
    parser.add_argument("--mapping", default=Rtgaze.mapping)
    parser.add_argument("--sets", nargs="+", choices=list(SETS), default=list(SETS))
    parser.add_argument("--peers", action="store_true", help="score the peers afresh")
    parser.add_argument("--only", choices=PEERS, help="score one peer, in this environment")
    arguments = parser.parse_args()
    if arguments.only:
        return _score_peer(arguments.only, arguments.sets)
    for peer in PEERS if arguments.peers else ():
        command = [str(peer_env.PYTHON), "-m", "benchmarks.accuracy", "--only", peer, "--sets", *arguments.sets]
        subprocess.run(command, cwd=peer_env.ROOT, check=True)

    tracker = Rtgaze(stills=True)
    tracker.mapping = arguments.mapping
    for name in arguments.sets:
        labels = read_labels(name)
        scores = {"rtgaze": score_set(tracker, labels, observe_set(labels, arguments.network))}
        for peer in PEERS:
            if (path := FOLDER / f"{name}-{peer}.json").exists():
                scores[peer] = json.loads(path.read_text(encoding="utf-8"))
        unit = "degrees" if name == "gaze-angles" else "% of the screen's width"
        table = pd.DataFrame(scores).T.map(lambda score: f"{score[0]:.2f} ({score[1]:.1%})")
        print(f"{name}: error in {unit} (share of missing gaze)\n{table}\n", flush=True)


if __name__ == "__main__":
    main()
