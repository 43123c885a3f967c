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
    """A detector that reads eye images. A new one is made for each unbroken stretch of frames."""

    def step(self, observation: Observation | None, flagged: bool) -> int:
        """Take a frame and its blink flag, and return the label of the frame `DELAY` steps ago.

        None stands for the frames after the stretch has ended.
        """


class Labeller:
    """Feeds frames to a network, and gives back one label for each, in order.

    Args:
        new_network: Makes the network for each unbroken stretch of frames.
    """

    def __init__(self, new_network: Callable[[], Network]) -> None:
        self._new_network, self._network = new_network, new_network()
        self._frames_per_step: deque[int] = deque()  # for each step, the frames that share its label
        self._frames_since_step = 0
        self._step_s = self._frame_s = -inf

    def push(self, observation: Observation | None, flagged: bool) -> list[int]:
        """Add a frame.

        Args:
            observation: The frame's observation, or None without a face.
            flagged: Whether the live blink flag is up.

        Returns:
            The labels that are now known, for the oldest frames that had none.
        """
        if observation is None:
            return [*self.flush(), UNSEEN]
        labels = self.flush() if observation.time - self._frame_s > GAP_S else []
        self._frame_s, self._frames_since_step = observation.time, self._frames_since_step + 1
        if observation.time - self._step_s >= LEAST_STEP_S:
            self._frames_per_step.append(self._frames_since_step)
            self._step_s, self._frames_since_step = observation.time, 0
            label = self._network.step(observation, flagged)
            if len(self._frames_per_step) > DELAY:
                labels += [label] * self._frames_per_step.popleft()
        return labels

    def flush(self) -> list[int]:
        """End the stretch, and return the labels of all frames that had none."""
        if not self._frames_per_step:
            return []
        self._frames_per_step[-1] += self._frames_since_step
        last = [self._network.step(None, False) for _ in range(DELAY)][-len(self._frames_per_step) :]
        labels = [label for label, frames in zip(last, self._frames_per_step, strict=True) for _ in range(frames)]
        self._frames_per_step.clear()
        self._network, self._frames_since_step, self._step_s = self._new_network(), 0, -inf
        return labels
