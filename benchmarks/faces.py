"""Whether real people are found again and told apart: `python -m benchmarks.faces`."""

from collections import Counter
from copy import deepcopy
from itertools import islice, pairwise, permutations

import av
import cv2
import numpy as np

from rtgaze.vision.follow import FaceFollower
from tools.data import DATA
from tools.score.protocols import read_labels

OUTCOMES = ("sure", "unclear", "probably someone else")
AWAY_S = 10


def watch(follower: FaceFollower, images: list[np.ndarray], start_s: float) -> list[str]:
    """Show each image for three frames, and return who the follower takes it for."""
    faces = [follower.follow(image, start_s + n / 10 + k / 30) for n, image in enumerate(images) for k in range(3)]
    return [OUTCOMES[face.identity.doubt()] if face else "not followed" for face in faces[2::3]]


def having_seen(images: list[np.ndarray]) -> FaceFollower:
    follower = FaceFollower(stills=True)
    watch(follower, images, 0)
    return follower


def after_absence(follower: FaceFollower, images: list[np.ndarray]) -> list[str]:
    follower = deepcopy(follower)
    follower.follow(np.zeros_like(images[0]), 2)
    return watch(follower, images, 2 + AWAY_S)


def main() -> None:
    returns = []
    for _, rig in read_labels().groupby("rig"):
        sittings = [
            [cv2.imread(str(DATA / "gaze-stills" / file)) for file in sitting["file"]]
            for _, sitting in rig.groupby("sitting")
        ]
        returns += [after_absence(having_seen(before), after) for before, after in pairwise(sittings)]
    print(f"The same person's next sitting, after {AWAY_S} s away, in {len(returns)} pairs:")
    print("  first still:", dict(Counter(outcomes[0] for outcomes in returns)))
    print("  all stills:", dict(Counter(outcome for outcomes in returns for outcome in outcomes)))

    clips = []
    for path in sorted((DATA / "blinks").glob("*-fnn.mp4")):
        with av.open(str(path)) as container:
            clips.append([frame.to_ndarray(format="bgr24") for frame in islice(container.decode(video=0), 0, 90, 15)])
    followers = [having_seen(clip) for clip in clips]
    swaps = [after_absence(followers[a], clips[b]) for a, b in permutations(range(len(clips)), 2)]
    print(f"Another person in the same place and room, in {len(swaps)} pairs:")
    print("  last frame:", dict(Counter(outcomes[-1] for outcomes in swaps)))


if __name__ == "__main__":
    main()
