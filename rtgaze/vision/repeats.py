"""Tell a new picture of a face from a repeated one, also after the video was encoded again.

Encoding makes a repeat differ a little from its original, while a still person before a quiet camera may differ no
more. So a picture counts as a repeat only if it changes far less than this video's pictures have lately done, and as
frozen only if it also stays the same down to the sensor's noise.
"""

from collections import deque
from math import inf
from statistics import median
from typing import NamedTuple

import cv2
import numpy as np

from rtgaze.core.observation import Picture
from rtgaze.vision.mesh import Region

PATCH_PX = 128  # at most; a larger place is sampled more thinly
REACH = 0.75  # from the face's centre, in region sides: the head's outline and the room behind it show most

# The usual change is one that most of the last few spans of time have reached.
SPAN_S, SPANS = 0.19, 15  # no whole number of frames, or rounding would decide where a span ends
SLIGHT = 0.25  # of the usual change
LONGEST_REPEAT_S = 0.25  # a picture that stays for longer counts as loss

# In grey levels.
NO_MEAN, NO_PEAK = 0.04, 3  # what an encoder leaves in a frozen picture
NOISY_MEAN = 0.12  # a video that usually changes less than this cannot show an inexact repeat
REPEAT_PEAK = 10
KEYFRAME_PEAKS = 30  # a keyframe changes all pixels a little: none by more than this many times the mean
KEYFRAME_PULSES = 3  # frames in a row that it may change

# Strong compression smears a change over the repeats that follow it. Then only their steady beat gives them away.
BEATS, BEAT_FRAMES = (2, 3, 4), 36
BEAT_LEAD = 1.7  # the peak change of a new picture, over that of its repeats

SETTLES_S = 0.6  # the time that an encoder may take to stop refining a frozen picture
LIFELESS_S = 3.0  # no living face stays the same for this long, however quiet the camera
QUIET_FRAMES = 7


class Change(NamedTuple):
    """How much the pixels of two pictures of one place differ, in grey levels."""

    mean: float
    peak: float


class Patch:
    """A thinly sampled picture of the place where a face is, to compare with the same place in later frames.

    Args:
        image: A BGR frame.
        region: The face's region.
        reach: How far the patch extends from its centre, in region sides.
    """

    def __init__(self, image: np.ndarray, region: Region, reach: float = REACH) -> None:
        self.region, half_px = region, reach * region.side_px
        step = int(2 * half_px // PATCH_PX) + 1
        across, down = (slice(max(int(at - half_px), 0), max(int(at + half_px), 1), step) for at in region[:2])
        self._green = image[down, across, 1].copy()

    def change_from(self, earlier: "Patch", coarse: bool = False) -> Change:
        """Return the change since an `earlier` patch of this region. If `coarse`, grain and exposure count for less."""
        now, before = self._green, earlier._green
        if now.shape != before.shape or not now.size:
            return Change(255, inf)
        if coarse:
            now, before = (cv2.boxFilter(green, cv2.CV_32F, (3, 3)) for green in (now, before))
            now *= (before.mean() + 1) / (now.mean() + 1)
        return Change(cv2.norm(now, before, cv2.NORM_L1) / now.size, cv2.norm(now, before, cv2.NORM_INF))


class RepeatFinder:
    """Judges the pictures of one face, in order of time.

    Attributes:
        since_s: When the newest picture that was surely new was taken.
    """

    def __init__(self) -> None:
        self.since_s = self._quiet_s = -inf
        self._last: Patch | None = None
        self._spans: deque[tuple[float, Change]] = deque(maxlen=SPANS)  # the start and the greatest change of each
        self._usual = Change(0, 0)
        self._means: deque[float] = deque(maxlen=QUIET_FRAMES)
        self._peaks: deque[float] = deque(maxlen=BEAT_FRAMES)
        self._verdict, self._pulses = Picture.NEW, 0
        self._beat, self._since_beat = 1, 0  # frames from one new picture to the next, and since the last

    def see(self, image: np.ndarray, region: Region, time_s: float) -> Picture:
        """Return what the BGR `image` is, which was taken at `time_s` and has the face in `region`."""
        patch = Patch(image, self._last.region if self._last else region)
        verdict = self._judge(patch, self._last, time_s) if self._last else None
        if verdict is None:
            if self._verdict is Picture.FROZEN:
                self._spans.clear()
                self._usual = Change(0, 0)
            self._settled = patch = patch if region.shift_from(patch.region) < 0.1 else Patch(image, region)
            self.since_s, self._pulses = time_s, 0
        self._last, self._verdict = patch, verdict or Picture.NEW
        return self._verdict

    def _judge(self, patch: Patch, last: Patch, time_s: float) -> Picture | None:
        """None if the picture is surely new, and NEW if it is the same as before but may show a still person."""
        step, held_s = patch.change_from(last), time_s - self.since_s
        slight, stopped = _is_slight(step, self._usual), self._verdict is not Picture.NEW
        self._note(step, time_s)
        if held_s <= LONGEST_REPEAT_S and (slight or self._is_off_beat()):
            return Picture.REPEATED
        quiet = median(self._means) <= NO_MEAN
        self._quiet_s = time_s if quiet else max(self._quiet_s, self.since_s)
        self._pulses = self._pulses + 1 if step.peak > REPEAT_PEAK else 0
        if _is_movement(step) or self._pulses > (KEYFRAME_PULSES if held_s > SETTLES_S else 0):
            return None
        if self._pulses:
            self._settled = patch
        elif _is_movement(patch.change_from(self._settled)) or time_s - self._quiet_s > SETTLES_S:
            return None
        if held_s >= LIFELESS_S or self._verdict is Picture.FROZEN:
            return Picture.FROZEN
        if held_s <= LONGEST_REPEAT_S or not stopped or len(self._spans) < SPANS // 3:
            return Picture.REPEATED if stopped and step.peak <= SLIGHT * self._usual.peak else Picture.NEW
        return Picture.FROZEN if quiet else Picture.REPEATED

    def _is_off_beat(self) -> bool:
        late = self._since_beat % self._beat
        return late > 0 and self._peaks[-1] < self._peaks[-1 - late]

    def _note(self, step: Change, time_s: float) -> None:
        self._means.append(step.mean)
        self._peaks.append(step.peak)
        self._since_beat += 1
        if self._spans and time_s - self._spans[-1][0] < SPAN_S:
            start_s, greatest = self._spans.pop()
            self._spans.append((start_s, Change(max(greatest.mean, step.mean), max(greatest.peak, step.peak))))
            return
        # One span alone may hold a jump, such as the end of a frozen picture.
        changes = [change for _, change in self._spans] if len(self._spans) > 1 else [Change(0, 0)]
        self._usual = Change(*(sorted(values)[len(values) // 8] for values in zip(*changes, strict=True)))
        self._beat, self._since_beat = _find_beat(np.array(self._peaks))
        self._spans.append((time_s, step))


def _find_beat(peaks: np.ndarray) -> tuple[int, int]:
    """The steady number of frames to each new picture, and the frames since the last. (1, 0) if there is none."""
    for beat in BEATS if len(peaks) == BEAT_FRAMES else ():
        cycles = peaks[::-1].reshape(-1, beat)
        votes = np.bincount(cycles.argmax(axis=1))
        if votes.max() >= 0.9 * len(cycles):
            ordered = np.sort(cycles, axis=1)
            if np.median(ordered[:, -1] / (ordered[:, -2] + 1)) >= BEAT_LEAD:
                return beat, int(votes.argmax())
    return 1, 0


def _is_slight(step: Change, usual: Change) -> bool:
    if usual.mean < NOISY_MEAN:
        return step.peak <= min(NO_PEAK, SLIGHT * usual.peak) and usual.peak > NO_PEAK
    if step.peak <= min(REPEAT_PEAK, SLIGHT * usual.peak):
        return step.mean < 0.75 * usual.mean
    return step.mean < SLIGHT / 2 * usual.mean and step.peak < usual.peak / 2


def _is_movement(change: Change) -> bool:
    return change.peak > REPEAT_PEAK + KEYFRAME_PEAKS * change.mean
