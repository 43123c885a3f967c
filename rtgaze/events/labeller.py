"""Label each frame from eye images, a few frames late, through gaps and at any frame rate."""

from collections import deque
from collections.abc import Callable
from math import inf
from typing import Protocol

from rtgaze.core.observation import Observation

UNSEEN = -1
FIXATION, SACCADE, FIX_BLINK, SAC_BLINK = range(4)  # so one bit is the saccade, and one the blink
NAMES = ("fixation", "saccade", "fix-blink", "sac-blink")
GAP_S = 0.25  # between two frames. No event is carried across a longer one.


DELAY = 4  # frames
LEAST_STEP_S = 0.024  # the networks know 30 Hz and slower, so a faster camera is thinned


class Network(Protocol):
    """Made afresh for each unbroken stretch of frames."""

    def step(self, observation: Observation | None, flagged: bool) -> int:
        """The label of the frame `DELAY` steps ago. None stands for frames past the stretch's end."""


class Labeller:
    """Each call returns the labels of the oldest frames that had none yet."""

    def __init__(self, new_network: Callable[[], Network]) -> None:
        self._new_network, self._network = new_network, new_network()
        self._waiting: deque[int] = deque()  # for each step, the frames that share its label
        self._thinned = 0
        self._step_s = self._frame_s = -inf

    def push(self, observation: Observation | None, flagged: bool) -> list[int]:
        """`flagged` is the live blink flag."""
        if observation is None:
            return [*self.flush(), UNSEEN]
        labels = self.flush() if observation.time - self._frame_s > GAP_S else []
        self._frame_s, self._thinned = observation.time, self._thinned + 1
        if observation.time - self._step_s >= LEAST_STEP_S:
            self._waiting.append(self._thinned)
            self._step_s, self._thinned = observation.time, 0
            label = self._network.step(observation, flagged)
            if len(self._waiting) > DELAY:
                labels += [label] * self._waiting.popleft()
        return labels

    def flush(self) -> list[int]:
        if not self._waiting:
            return []
        self._waiting[-1] += self._thinned
        last = [self._network.step(None, False) for _ in range(DELAY)][-len(self._waiting) :]
        labels = [label for label, frames in zip(last, self._waiting, strict=True) for _ in range(frames)]
        self._waiting.clear()
        self._network, self._thinned, self._step_s = self._new_network(), 0, -inf
        return labels
