import pytest

from rtgaze.client.protocol import Status
from rtgaze.core.check import Check
from rtgaze.core.sample import Sample
from rtgaze.core.screen import Screen
from rtgaze.procedures.link import HeadAxis
from rtgaze.web.alerts import Alerts, Disk, Facts

FINE = Status(**dict.fromkeys(Status._fields, 0))._replace(face=True, calibrated=True, camera="ok", awaited_markers=())
NEAR = [HeadAxis("distance_cm", 40, 50, 55, 60)]


def alerts_after(duration_s, status=(), gaze=1.0, **changes):
    alerts = Alerts()
    for now_s in (0, duration_s):
        samples = [Sample(now_s, 0, x=gaze)]
        facts = Facts(now_s, FINE._replace(**dict(status)), samples, [], (), None, None, None, None, None)
        found = alerts.update(facts._replace(**changes))
    return " ".join(alert.text for alert in found)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"head": NEAR}, "move back"),
        ({"status": {"face": False}}, "No face"),
        ({"gaze": float("nan")}, "missing for 100%"),
        ({"samples": [Sample(10.5, 0, x=1), Sample(11, 9, x=1)]}, "80% of the last 10 s. The computer is too busy"),
        ({"problems": ["dark"]}, "Add some light"),
        ({"samples": []}, "No frames"),
    ],
)
def test_a_passing_cause_raises_no_alert_and_a_lasting_one_does(changes, words):
    assert alerts_after(0.3, **changes) == ""
    assert words in alerts_after(11, **changes)


def test_the_head_is_reported_within_a_second():
    assert "outside its calibrated range" in alerts_after(1, head=NEAR)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"disk": Disk(10**10, 600)}, "disk is nearly full"),
        ({"disk": Disk(10**8, None)}, "disk is nearly full"),
        ({"status": {"calibrated": False}}, "no calibration"),
        ({"status": {"awaited_markers": ["eeg"]}}, "'eeg' has not started"),
        (
            {"status": {"screen": Screen(800, 600)}, "check": Check(block=2, kind="drift", error_deg=5)},
            "The last check was poor",
        ),
        ({"camera_problem": "The camera is gone."}, "The camera is gone."),
    ],
)
def test_these_are_said_at_once(changes, words):
    assert words in alerts_after(0, **changes)


def test_repeated_pictures_are_no_loss():
    assert alerts_after(11, samples=[Sample(10.5, 0, x=1), Sample(11, 9, x=1, repeats=8)]) == ""


def test_a_head_that_the_set_up_turns_is_no_alert():
    assert alerts_after(11, head=NEAR, scene="head", disk=Disk(10**10, 10**5)) == ""
