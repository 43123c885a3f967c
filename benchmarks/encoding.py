"""What it costs to compress a camera's raw frames before tracking them: `python -m benchmarks.encoding`.

The real stills are turned into a camera's raw format, and scored as they are and after the tracker's own compression.
They are JPEGs already, and would lose almost nothing if compressed again in the same 8×8 blocks. So they are shifted
first, in several ways, whose mean also evens out chance.
"""

from collections.abc import Iterator

import av
import numpy as np
import pandas as pd

from rtgaze.capture.decode import ImageMaker, JpegCoder
from tools.score.contenders import Rtgaze
from tools.score.protocols import PROTOCOLS, STILLS, by_person, observe_images, read_images, read_labels, still_errors

SHIFTS_PX = ((3, 5), (6, 2), (1, 7), (4, 4))


def as_tracked(labels: pd.DataFrame, shift_px: tuple[int, int], sizes: list[int] | None) -> Iterator[np.ndarray]:
    """Yield each still as a raw frame or, if there is a list for the `sizes` in bytes, as a compressed one."""
    to_jpeg, to_image = JpegCoder(), ImageMaker()
    for image in read_images(labels):
        picture = av.VideoFrame.from_ndarray(np.roll(image, shift_px, (0, 1)), "bgr24").reformat(format="yuyv422")
        if sizes is not None:
            jpeg, picture = to_jpeg(picture)
            sizes.append(jpeg.size)
        yield to_image(picture)


def main() -> None:
    labels, tracker, sizes, errors = read_labels(), Rtgaze(stills=True), list[int](), {}
    for shift_px in SHIFTS_PX:
        for name, kept_sizes in (("raw", None), ("compressed", sizes)):
            seen = observe_images(tracker, as_tracked(labels, shift_px, kept_sizes))
            errors[name, str(shift_px)] = {
                protocol: by_person(labels, still_errors(tracker, labels, seen, protocol))["all"]
                for protocol in PROTOCOLS
            } | {"no face, %": 100 * np.mean([each is None for each in seen])}
    table = pd.DataFrame(errors).T.sort_index()
    means = table.groupby(level=0).mean()
    rise = 100 * (means.loc["compressed"] / means.loc["raw"] - 1)[list(PROTOCOLS)]
    print("Error in % of screen width:", table.round(2), means.round(2), "Rise in %:", rise.round(1), sep="\n")
    own = np.mean([(STILLS / file).stat().st_size for file in labels["file"]])
    print(f"A frame takes {np.mean(sizes) / 1000:.0f} kB, {np.mean(sizes) / own:.2f} times the still's own JPEG.")


if __name__ == "__main__":
    main()
