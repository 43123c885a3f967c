import math

import pytest

from rtgaze.core.sample import Sample
from rtgaze.core.screen import Screen
from rtgaze.events.spans import Spans, ended_events

SCREEN = Screen(1920, 1080, 53, 30, 60)


def events_of(labels, xs=None, times_s=None, screen=SCREEN):
    """`labels` has a letter for each frame, ten to the second."""
    xs, times_s = xs or [math.nan] * len(labels), times_s or [n / 10 for n in range(len(labels))]
    samples = [Sample(time_s, n, raw_x=x, raw_y=540) for n, (time_s, x) in enumerate(zip(times_s, xs, strict=True))]
    return list(ended_events(samples, ["-fsbB".index(letter) - 1 for letter in labels], screen))


def test_a_saccade_lies_between_its_fixations_and_has_a_true_angle():
    before, saccade, after = events_of("fffssfff", [400, 958, 962, 1200, 1500, 1510, 1505, 1800])
    assert (before.x, saccade.from_x, saccade.x, after.x) == (958, 960, 1505, 1510)
    assert saccade.amplitude_deg == pytest.approx(math.degrees(math.atan(545 * 53 / 1920 / 60)))
    assert (saccade.frame, saccade.onset, saccade.duration) == pytest.approx((3, 0.225, 0.15))
    assert (before.onset + before.duration, after.onset) == pytest.approx((0.225, 0.375))
    assert [event.whole for event in (before, saccade, after)] == [0, 1, 0]


def test_both_kinds_of_blink_are_one_event():
    _, blink, _ = events_of("fbBbf")
    assert (blink.kind, blink.onset, blink.duration) == ("blink", pytest.approx(0.05), pytest.approx(0.3))


@pytest.mark.parametrize(("labels", "times_s"), [("ff-ff", None), ("ffff", [0, 0.1, 0.4, 0.5])])
def test_no_event_crosses_a_gap(labels, times_s):
    assert [(round(e.duration, 6), e.whole) for e in events_of(labels, times_s=times_s)] == [(0.1, 0)] * 2


def test_what_was_not_measured_is_missing():
    assert all(math.isnan(event.x) and math.isnan(event.amplitude_deg) for event in events_of("ffsff"))
    saccade = events_of("fsf", [1, 500, 500], screen=Screen(1920, 1080))[1]
    assert saccade.x == 500
    assert math.isnan(saccade.amplitude_deg)


def test_each_end_follows_its_own_start():
    spans = Spans(None)
    records = [event for n, label in enumerate([0, 0, 1, 0, 2]) for event in spans.push(Sample(n / 30, n), label)]
    records += spans.flush()
    assert [event.ended for event in records] == [False, True] * 4
    assert [event[:2] for event in records[::2]] == [event[:2] for event in records[1::2]]
