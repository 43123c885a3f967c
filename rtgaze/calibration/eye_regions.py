"""Pictures of the eyes from a calibration's frames, kept so that later networks can be fitted to the same looks.

They hold the band of the eyes and brows, and the mesh down to the base of the nose. The rest of the face is left out.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from rtgaze.core.observation import EyeRegion, Observation
from rtgaze.vision.estimator import observe_face
from rtgaze.vision.eyes import eye_band
from rtgaze.vision.follow import Face
from rtgaze.vision.mesh import RIGID, region_of

EVERY_FRAMES = 4  # of a video; its neighbouring frames say nearly the same
MAX_PER_FIT = 300
JPEG = [cv2.IMWRITE_JPEG_QUALITY, 95, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
PREFIX = "region_"  # of their arrays in an archive


class StoredRegion(NamedTuple):
    """One frame's eyes, and the target that they were looking at."""

    time: float
    target_px: np.ndarray
    corner_px: np.ndarray
    points: np.ndarray
    jpeg: bytes


def store_region(time_s: float, region: EyeRegion, target_px: Sequence[float] | np.ndarray) -> StoredRegion:
    """Compress a region, without the corners that a tilted head brings into it, and without the lower face's points."""
    band, inside = eye_band(region.points), np.zeros(region.image.shape[:2], np.uint8)
    cv2.fillConvexPoly(inside, np.round(band - region.corner_px).astype(np.int32), 1)
    depths = region.points[:, :2] @ (band[3] - band[0])
    points = np.where((depths <= depths[RIGID].max())[:, None], region.points, 0).astype(np.float32)
    jpeg = cv2.imencode(".jpg", region.image * inside[..., None], JPEG)[1].tobytes()
    return StoredRegion(time_s, np.array(target_px, float), np.array(region.corner_px), points, jpeg)


def choose_regions(observations: Sequence[Observation], targets_px: np.ndarray) -> tuple[StoredRegion, ...]:
    """Return the regions of at most `MAX_PER_FIT` of a fit's observations, evenly spread, with their targets (n, 2)."""
    pairs = zip(observations, targets_px, strict=True)
    usable = [(o.time, o.eye_region, target_px) for o, target_px in pairs if o.eye_region and o.eye_region.image.size]
    chosen = np.linspace(0, len(usable) - 1, min(len(usable), MAX_PER_FIT)).round().astype(int)
    return tuple(store_region(*usable[index]) for index in chosen)


def observe_again(regions: Sequence[StoredRegion], image_size: tuple[int, int]) -> Iterator[Observation | None]:
    """Yield what today's networks see in each region, put back in its place in a black frame of this size."""
    for time_s, _, (left, top), points, jpeg in regions:
        image = np.zeros((image_size[1], image_size[0], 3), np.uint8)
        band = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)
        image[top : top + band.shape[0], left : left + band.shape[1]] = band
        yield observe_face(image, Face(points.astype(float), region_of(points)), time_s)


def to_arrays(regions: Sequence[StoredRegion]) -> dict[str, np.ndarray]:
    """Return the regions as plain arrays, by their names in an archive. The JPEGs follow one another in one of them."""
    arrays = {name: np.array([getattr(region, name) for region in regions]) for name in StoredRegion._fields[:-1]}
    arrays["jpeg_ends"] = np.cumsum([len(region.jpeg) for region in regions], dtype=int)
    arrays["jpegs"] = np.frombuffer(b"".join(region.jpeg for region in regions), np.uint8)
    return {PREFIX + name: array for name, array in arrays.items()}


def from_arrays(arrays: Mapping[str, np.ndarray]) -> tuple[StoredRegion, ...]:
    """Return the regions that `to_arrays` stored. An archive of format 1 has none."""
    if not len(ends := arrays.get(PREFIX + "jpeg_ends", ())):
        return ()
    jpegs = [part.tobytes() for part in np.split(arrays[PREFIX + "jpegs"], ends[:-1])]
    columns = (arrays[PREFIX + name] for name in StoredRegion._fields[:-1])
    return tuple(StoredRegion(*fields) for fields in zip(*columns, jpegs, strict=True))
