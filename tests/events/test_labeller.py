from collections import deque
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtgaze.events.labeller import DELAY, GAP_S, UNSEEN, Labeller


class Echo:
    """Labels each frame with its own number."""

    def __init__(self):
        self.numbers = deque([None] * DELAY)

    def step(self, observation, flagged):
        self.numbers.append(observation and observation.number)
        return self.numbers.popleft()


def pushed(times_s, faces=None):
    labeller, faces = Labeller(Echo), faces or [True] * len(times_s)
    frames = [SimpleNamespace(time=time_s, number=n) if faces[n] else None for n, time_s in enumerate(times_s)]
    return [*(labeller.push(frame, False) for frame in frames), labeller.flush()]


def test_labels_come_four_frames_late_and_the_end_flushes_the_rest():
    assert pushed(np.arange(6) / 30) == [[], [], [], [], [0], [1], [2, 3, 4, 5]]


def test_a_lost_face_and_a_gap_flush_at_once():
    assert pushed([0, 0.03, 0.06, 0.09], [True, True, False, True]) == [[], [], [0, 1, UNSEEN], [], [3]]
    assert pushed([0, 0.03, 0.04 + GAP_S]) == [[], [], [0, 1], [2]]


@pytest.mark.parametrize(("rate_hz", "labels"), [(15, [0, 1, 2, 3, 4, 5]), (60, [0, 2, 2, 4, 4, 4])])
def test_only_a_fast_camera_is_thinned(rate_hz, labels):
    assert [label for some in pushed(np.arange(6) / rate_hz) for label in some] == labels


@given(st.lists(st.tuples(st.sampled_from([0.008, 0.016, 0.033, 0.1, 0.4]), st.sampled_from([True] * 7 + [False]))))
def test_every_frame_gets_one_label_from_a_frame_close_by(frames):
    times_s, faces = np.cumsum([step_s for step_s, _ in frames]), [face for _, face in frames]
    labels = [label for some in pushed(times_s, faces) for label in some]
    assert [label != UNSEEN for label in labels] == faces
    assert all(abs(times_s[label] - times_s[n]) < GAP_S for n, label in enumerate(labels) if faces[n])
