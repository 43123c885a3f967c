import json

import cv2
import numpy as np
import pytest

import rtgaze
from rtgaze import RtgazeError
from rtgaze.calibration.history import History, read_log, standing
from rtgaze.calibration.selection import Block, seen
from rtgaze.core.check import Check
from rtgaze.core.targets import Target
from tests.calibration.test_calibration import block_of
from tools.simulate.clips import SCREEN, demo_images


def test_a_validation_stands_or_falls_with_the_calibration_that_it_scored(demo_observations):
    def validate(number):
        frames = [seen(n, n / 30, observations[30], False) for n in range(30)]
        return history.add(Block(number, [Target(0, 1, 900, 500, "validation")], frames))

    history, observations = History(SCREEN, "geometric"), demo_observations[0]
    history.add(block_of(observations, 1))
    history.add(block_of(observations, 2))
    validate(3)
    history.discard(2)
    history.cancel(block_of(observations, 4))
    validate(5)
    assert [c.status for c in history.checks.values()] == ["accepted", "replaced", "accepted", "cancelled", "accepted"]
    assert [(check.block, check.calibration) for check in standing(history.checks.values(), "validation")] == [(5, 1)]
    with pytest.raises(RtgazeError, match="not a finished calibration"):
        history.discard(9)


def test_a_log_of_format_1_gets_its_statuses_from_the_order_of_its_lines():
    lines = [
        {"block": 1, "kind": "calibration", "error_px": 30},
        {"block": 2, "kind": "validation", "error_px": 90},
        {"block": 1, "kind": "calibration", "discarded": True},
        {"block": 3, "kind": "calibration", "refused": "nobody looked."},
        {"block": 4, "kind": "calibration", "error_px": 30},
        {"block": 5, "kind": "calibration", "discarded": True},
        {"block": 6, "kind": "validation", "error_px": 20},
    ]
    checks = read_log(Check.model_validate_json(json.dumps(line)) for line in lines)
    statuses = [check.status for check in checks.values()]
    assert statuses == ["replaced", "accepted", "refused", "accepted", "cancelled", "accepted"]
    assert [check.block for check in standing(checks.values(), "validation")] == [6]


@pytest.mark.slow
def test_calibrations_that_disagree_each_hold_for_their_own_stretch(demo_observations):
    observations, truth = demo_observations
    estimator, later_s = rtgaze.Estimator(), len(truth) / 30
    zoomed = [estimator.observe(cv2.resize(image[40:409, 90:582], (640, 480))) for image in demo_images(1)]
    first, second = block_of(observations, 1), block_of(zoomed, 2)
    second.targets = [t._replace(start=t.start + later_s, stop=t.stop + later_s) for t in second.targets]
    second.frames = [frame._replace(time=frame.time + later_s) for frame in second.frames]
    (history := History(SCREEN, "geometric")).in_hindsight([first, second], {1: 0.0})

    unseen = truth[(truth["phase"] == "validation") & (truth["event"] == "fixation")]
    errors_deg = [
        np.nanmedian(SCREEN.angle_deg(calibration.predict([half[i] for i in unseen.index]), unseen[["x", "y"]]))
        for calibration in (history.gaze_map_at(time_s).calibration for time_s in (later_s - 1, 2 * later_s))
        for half in (observations, zoomed)
    ]
    assert max(errors_deg[0], errors_deg[3]) < 1.2 < min(errors_deg[1], errors_deg[2])
    assert history.spans_s[1][1] == history.spans_s[2][0] == second.targets[0].start
