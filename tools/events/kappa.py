"""Cohen's kappa in the four tasks of Siegfried et al. (2019), which every detector is tuned for."""

import numpy as np

from rtgaze.events.labeller import NAMES, UNSEEN

# What each label counts as.
TASKS = {
    "4 classes": (0, 1, 2, 3),
    "fix-sac-blink": (0, 1, 2, 2),
    "blink-others": (0, 0, 1, 1),
    "fix-sac": (0, 1, 0, 1),
}


def task_kappa(task: str, true: np.ndarray, found: np.ndarray) -> float:
    """Fix-sac leaves out true blinks. A frame that a detector did not label counts as a fixation."""
    scored = (true != UNSEEN) & ((true < 2) | (task != "fix-sac"))
    rows, columns = (np.take(TASKS[task], labels[scored].clip(0)) for labels in (true, found))
    if not len(rows) or rows.min() == rows.max():
        return np.nan
    shares = np.bincount(rows * len(NAMES) + columns, minlength=len(NAMES) ** 2).reshape(len(NAMES), -1) / len(rows)
    chance = shares.sum(axis=0) @ shares.sum(axis=1)
    return float((shares.trace() - chance) / (1 - chance))


def mean_kappa(true: np.ndarray, found: np.ndarray) -> float:
    return float(np.nanmean([task_kappa(task, true, found) for task in TASKS]))


def best_bias(true: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """What to add to (n, classes) scores for the highest kappa, as training on balanced classes skews them."""
    bias = np.zeros(len(NAMES))
    for label in [*range(1, len(NAMES))] * 2:
        tried = [bias + step * np.eye(len(NAMES))[label] for step in sorted(np.arange(-5, 2.1, 0.25), key=abs)]
        bias = max(tried, key=lambda bias: mean_kappa(true, (scores + bias).argmax(axis=1)))
    return bias
