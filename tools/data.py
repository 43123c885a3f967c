"""Where the public data sets lie. They are not part of the repository, nor is what benchmarks cache."""

import os
from pathlib import Path

DATA = Path(os.environ.get("RTGAZE_DATA", Path(__file__).parents[2] / "shared" / "data")).resolve()
CACHE = Path(os.environ.get("RTGAZE_CACHE") or Path.home() / ".cache" / "rtgaze")
