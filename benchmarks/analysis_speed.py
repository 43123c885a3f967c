"""Time and memory of `rtgaze analyze` on large synthetic studies: `python -m benchmarks.analysis_speed`. Needs Linux.

Each run has start-up, six comparisons with 1,000 permutations and bootstrap samples, twelve stimuli and the report.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from rtgaze.demo.study import write_study

SIZES = ((100, 20), (100, 200), (4, 200), (4, 2000))  # participants, and the trials of each


def main() -> None:
    for participants, trials in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            # In a process of its own, as a child's peak memory starts from its parent's.
            with ProcessPoolExecutor(1) as pool:
                settings = pool.submit(write_study, Path(folder), participants, trials).result()
            words = ["analyze", folder, "--settings", str(settings), "--max-stimuli", "12"]
            started_s = time.perf_counter()
            run = subprocess.Popen([sys.executable, "-m", "rtgaze", *words], stdout=subprocess.DEVNULL)
            _, run.returncode, usage = os.wait4(run.pid, 0)
            assert run.returncode == 0
            print(
                f"{participants} × {trials} trials: {time.perf_counter() - started_s:.1f} s, of which "
                f"{usage.ru_utime + usage.ru_stime:.1f} s on the processor; {usage.ru_maxrss / 1000:.0f} MB.",
                flush=True,
            )


if __name__ == "__main__":
    main()
