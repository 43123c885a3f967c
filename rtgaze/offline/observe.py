"""The networks' pass over a video, a batch of frames at a time.

Its stages are the live tracker's: decode, follow the face, read the eyes. With a core to spare, each works a batch
ahead of the next on a thread of its own. Every stage still sees every frame in order, so the results are the same.
"""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from itertools import islice
from math import ceil, inf
from typing import Any, NamedTuple, TypeVar

import av
import numpy as np

from rtgaze.capture.decode import ImageMaker
from rtgaze.capture.source import SourceInfo
from rtgaze.core.observation import Observation
from rtgaze.core.settings import OWN, FaceChoice
from rtgaze.recording.folder import RecordingFolder
from rtgaze.recording.layout import FrameRow
from rtgaze.vision.background import BackgroundWatcher
from rtgaze.vision.estimator import observe_face
from rtgaze.vision.follow import Face, FaceFollower
from rtgaze.vision.model import Model

# Frames of the usual size. Besides serving a GPU, a batch keeps each network in the processor's cache for a while.
BATCH, USUAL_PIXELS = 16, 1280 * 720
LONGEST_BATCH = 48
Item = TypeVar("Item")


class Observed(NamedTuple):
    """One frame, and what rtgaze's own networks saw in it."""

    row: FrameRow
    observation: Observation | None
    new_face: bool  # a face was picked afresh since the frame before
    void_after_s: float = inf  # see `Face`
    others_seen: bool = False  # so far


class _Followed(NamedTuple):
    row: FrameRow
    image: np.ndarray
    face: Face | None
    new_face: bool
    others_seen: bool


Batches = Generator[tuple[list[Observed], list[list[Observation | None]]], None, None]


def observe_recording(
    recording: RecordingFolder, models: Sequence[Model] = (), replay: bool = False, threads: bool = False
) -> Batches:
    """Run `observe_video` on the video of a recording."""
    manifest = recording.manifest
    return observe_video(recording.pictures(), manifest.camera, manifest.settings.face, models, replay, threads)


def observe_video(
    pictures: Iterator[tuple[FrameRow, av.VideoFrame]],
    camera: SourceInfo,
    face: FaceChoice,
    models: Sequence[Model],
    replay: bool = False,
    threads: bool = False,
) -> Batches:
    """Run the networks over a video. All models share its decoding and its face mesh.

    Args:
        pictures: Each frame's row and picture. Close the result before their file.
        camera: Their source.
        face: Whom to follow if there are several faces.
        models: The models to run.
        replay: Give each stage exactly the frames that it saw in the live run, instead of all.
        threads: Let the stages work side by side.

    Yields:
        For each batch of frames, what rtgaze's own networks saw, and a list of each model's observations.
    """
    # Several batches are in memory at once, so larger frames come in shorter ones.
    length = min(ceil(BATCH * USUAL_PIXELS / (camera.width_px * camera.height_px)), LONGEST_BATCH)
    stages: tuple[Callable[..., Any], ...] = (
        partial(_decode, to_image=ImageMaker(camera), length=length, replay=replay),
        partial(_follow, follower=FaceFollower(face), replay=replay),
        partial(_read, models=models),
    )
    with ExitStack() as running:
        batches: Any = pictures
        for stage in stages:
            batches = running.enter_context(closing(_ahead(stage(batches)) if threads else stage(batches)))
        yield from batches


def _decode(
    pictures: Iterator[tuple[FrameRow, av.VideoFrame]], to_image: ImageMaker, length: int, replay: bool
) -> Iterator[list[tuple[FrameRow, np.ndarray | None]]]:
    images = ((row, to_image(picture) if row.followed or not replay else None) for row, picture in pictures)
    while batch := list(islice(images, length)):
        yield batch


def _follow(
    batches: Iterable[list[tuple[FrameRow, np.ndarray | None]]], follower: FaceFollower, replay: bool
) -> Iterator[list[_Followed]]:
    new_face, background = False, BackgroundWatcher()
    for batch in batches:
        followed = []
        for row, image in batch:
            if row.new_face:
                follower.reset(row.pick_near)
                new_face = True
            if image is not None:
                face = background.see(image, follower.follow(image, row.time), row.time)
                if row.used or not replay:
                    followed.append(_Followed(row, image, face, new_face, follower.others_seen))
                    new_face = False
        yield followed


def _read(batches: Iterable[list[_Followed]], models: Sequence[Model]) -> Batches:
    eyes = next((model.eyes for model in models if model.name == OWN), None)
    for batch in batches:
        seen = [(image, face, observe_face(image, face, row.time, eyes)) for row, image, face, *_ in batch]
        own_views = [
            Observed(row, own, new_face, face.void_after_s if face else inf, others_seen)
            for (row, _, face, new_face, others_seen), (*_, own) in zip(batch, seen, strict=True)
        ]
        yield own_views, [model.read(seen) for model in models]


def _ahead(items: Iterator[Item]) -> Generator[Item, None, None]:
    """The same items, of which a thread makes the next one while the caller works."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item
