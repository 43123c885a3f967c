"""The change-point blink analyser on real, labelled clips: `python -m benchmarks.blink_change_points`.

A run of flagged frames may match one labelled blink that it overlaps; of two labelled blinks that touch,
finding one is enough. A run that lies mostly on unlabelled frames is not counted as false. Kappa is
over all labelled frames. The paper's own rules are scored beside ours.
"""

import numpy as np
import pandas as pd
from ruptures import KernelCPD
from scipy.cluster.hierarchy import fcluster, ward

from rtgaze.analysis.battery import SIGNALS
from rtgaze.core.settings import BlinkSignal
from rtgaze.events.blink_change_points import openness
from rtgaze.vision.estimator import model_id
from tools.score.blink_change_points import ours, score, tracked
from tools.simulate.people import cohort_folder


def the_papers(clip: pd.DataFrame, signal: BlinkSignal) -> list[tuple[int, int]]:
    """PELT, a peak within three frames, and Ward clustering at 25 frames."""
    values = openness(clip, signal).ffill().bfill().to_numpy()
    lowered = values < (np.percentile(values, 22) if signal == "ear" else 0.8)
    points = KernelCPD("rbf", min_size=2).fit(values).predict(pen=0.8)[:-1]
    near = [
        lowered[max(p - 3, 0) : p + 3].any() if signal == "ear" else values[max(p - 3, 0) : p + 3].mean() < 0.8
        for p in points
    ]
    kept = np.array(points)[near] if points else np.empty(0, int)
    clusters = fcluster(ward(kept[:, None]), 25, "distance") if len(kept) > 1 else np.ones(len(kept))
    return [(kept[clusters == c].min(), kept[clusters == c].max()) for c in np.unique(clusters)]


def main() -> None:
    cached = cohort_folder().with_name(f"blink-clips-{model_id()}.csv")
    if not cached.exists():
        cached.parent.mkdir(parents=True, exist_ok=True)
        tracked().to_csv(cached, index=False)
    frames = pd.read_csv(cached)
    finders = {"ours": ours, "the paper's rules": the_papers}
    rows = {(signal, name): score(frames, signal, find) for signal in SIGNALS for name, find in finders.items()}
    print(pd.DataFrame(rows).T.round(3).to_string())


if __name__ == "__main__":
    main()
