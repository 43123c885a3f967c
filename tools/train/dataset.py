"""The training set, built fifty people at a time and kept on disk."""

from pathlib import Path

import numpy as np

from tools.render.person import FIRST_TRAINING_SEED
from tools.train.degrade import degrade
from tools.train.sittings import render_sittings

PEOPLE_PER_FILE = 50


def training_crops(folder: Path, people: int, copies: int) -> np.ndarray:
    """Return (eyes, copies, frames) records of type CROP for this many `people`. Files in `folder` are reused."""
    folder.mkdir(parents=True, exist_ok=True)
    firsts = range(FIRST_TRAINING_SEED, FIRST_TRAINING_SEED + people, PEOPLE_PER_FILE)
    return np.concatenate(
        [np.stack([_crops(folder, first, copy) for copy in range(copies)], axis=1) for first in firsts]
    )


def _patches(folder: Path, first_seed: int) -> np.ndarray:
    path = folder / f"patches-{first_seed}.npy"
    if not path.exists():
        print(f"Rendering people from seed {first_seed}", flush=True)
        _save(path, np.concatenate(list(render_sittings(range(first_seed, first_seed + PEOPLE_PER_FILE)))))
    return np.load(path)


def _crops(folder: Path, first_seed: int, copy: int) -> np.ndarray:
    path = folder / f"crops-{first_seed}-{copy}.npy"
    if not path.exists():
        rng = np.random.default_rng([first_seed, copy, 5])
        crops = [degrade(sitting, rng) for sitting in _patches(folder, first_seed)]
        _save(path, np.array(crops))
    return np.load(path)


def _save(path: Path, records: np.ndarray) -> None:
    """An interrupted run must not leave half a file to be reused."""
    partial = path.with_suffix(".partial.npy")
    np.save(partial, records)
    partial.replace(path)
