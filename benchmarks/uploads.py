"""The upload server under load, and the import of small and large uploads: `python -m benchmarks.uploads`. Needs Linux.

Uploads hold the demo's participant, looped, as 640×480 VP9 in pieces of half a second. The page's pieces last two
seconds, so these are four times as many. The import is timed with its start-up, and without tracking.
"""

import re
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from benchmarks.study import RTGAZE, cost
from tools.simulate import clips
from tools.simulate.uploads import PIECE_FRAMES, demo_frames, key_of, piece, pieces, put

SIZES = ((1, 1), (1, 20), (50, 0.5))  # uploads, and the minutes of each
PARTICIPANTS, PIECES, PIECE_BYTES = 50, 10, 600_000


def serve(study: Path) -> None:
    study.mkdir()
    (study / "index.html").touch()
    frames = [(0.0, np.random.default_rng(0).bytes(PIECE_BYTES), True)]
    with clips.start("online", "serve", study, "--port", 0) as server:
        assert server.stdout
        address = re.findall(r"http://\S+", server.stdout.readline())[0]

        def take_part(key: str) -> list[float]:
            waits_s = []
            for number in range(PIECES):
                body, started = piece(key, number, frames), time.perf_counter()
                assert put(address, key, number, body) == 201
                waits_s.append(time.perf_counter() - started)
            return waits_s

        try:
            started = time.perf_counter()
            with ThreadPoolExecutor(PARTICIPANTS) as pool:
                waits_s = np.array(list(pool.map(take_part, map(key_of, range(PARTICIPANTS)))))
            rate = waits_s.size * PIECE_BYTES / 1e6 / (time.perf_counter() - started)
        finally:
            server.terminate()
    print(f"{PARTICIPANTS} at once: {rate:.0f} MB/s stored, and the slowest piece took {waits_s.max():.2f} s.")


def write_uploads(folder: Path, count: int, minutes: float) -> None:
    whole = demo_frames()[: len(demo_frames()) // PIECE_FRAMES * PIECE_FRAMES]
    frames = list(islice(cycle(whole), round(minutes * 60 * 30)))
    for participant in range(count):
        (own := folder / str(participant)).mkdir(parents=True)
        for number, data in enumerate(pieces(key_of(participant), frames, participant=f"p{participant}")):
            (own / f"{number}.rtgaze").write_bytes(data)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        serve(Path(scratch, "study"))
        uploads, study = Path(scratch, "uploads"), Path(scratch, "data")
        for count, minutes in SIZES:
            write_uploads(uploads, count, minutes)
            command = [*RTGAZE, "import", uploads, study, "--no-process"]
            (first_s, _), (again_s, _) = cost(command), cost(command)
            print(f"{count} of {minutes:g} min: {first_s:.1f} s; run again, {again_s:.1f} s.")
            shutil.rmtree(uploads)
            shutil.rmtree(study)


if __name__ == "__main__":
    main()
