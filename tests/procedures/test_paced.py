"""The paced set-up on a simulated clock, with a tracker that only takes notes."""

import json

import pytest

from rtgaze.core.check import Check
from rtgaze.core.screen import Screen
from rtgaze.core.targets import Target
from rtgaze.procedures import paced
from rtgaze.procedures.link import HeadPose
from rtgaze.procedures.menu import Menu
from rtgaze.procedures.scene import Flip, Text, play
from rtgaze.procedures.stage import Stage

STAGE = Stage(Screen(1920, 1080, 53, 29.8, 60))


class Lab:
    """The link and the window. `key(lab)` is the experimenter at the monitor, and `face(lab)` the infant."""

    def __init__(self, key, face=lambda lab: True):
        self._key, self._face = key, face
        self.time, self.age_s, self.about = 0.0, 0.0, {}
        self.scenes, self.blocks, self.chimes, self.discarded = [], [], [], []

    def run(self):
        menu = Menu(self, "paced", self.chimes.append)
        return play(menu.procedure("calibration", STAGE, True), self._flip, lambda *_: None, lambda: self.time > 500)

    def _flip(self, scene):
        self.time += 0.05
        about = json.loads(scene.marker)
        self.age_s, self.about = self.age_s + 0.05 if about == self.about else 0, about
        self.scenes.append(scene)
        return Flip(self.time)

    def pressed(self):
        return self._key(self).split()

    def head_pose(self):
        return HeadPose(0, 0, 0, 60) if self._face(self) else None

    def begin(self):
        self.blocks.append([])
        return len(self.blocks)

    def show(self, block, x, y, kind, time):
        self._up = Target(time, 0, x, y, kind)

    def hide(self, block, time, keep):
        self.blocks[block - 1] += [self._up._replace(stop=time)] * keep

    def result(self, block):
        return Check(block=block, kind=self.blocks[block - 1][0].kind, error_px=40, data_loss=0)

    def discard(self, block):
        self.discarded.append(block)

    def __getattr__(self, name):
        return lambda *arguments: None


def patient(lab):
    return "space" if lab.age_s > 2 else ""


def test_a_target_waits_moving_and_chiming_and_counts_only_after_the_key():
    lab = Lab(patient)
    assert lab.run().block == 2
    fitted, validated = ({(target.x, target.y) for target in block} for block in lab.blocks)
    assert (len(fitted), len(validated), fitted & validated) == (7, 4, set())
    assert lab.blocks[0][0].start > 2
    assert [target.stop - target.start for target in lab.blocks[0]] == pytest.approx([paced.COUNTED_S] * 7, abs=0.06)
    assert len(set(lab.scenes[1:41])) == 40
    assert len(lab.chimes) == 2 * (7 + 4)
    assert not any(isinstance(s, Text) for scene in lab.scenes if "paced" in scene.marker for s in scene.shapes)


@pytest.mark.parametrize(
    "lab",
    [
        Lab(lambda lab: "backspace" if lab.about["name"] == "paced look" and lab.time < 3 else patient(lab)),
        Lab(patient, face=lambda lab: lab.time > 3),
    ],
    ids=["the experimenter saw a look away", "the face was lost"],
)
def test_a_spoilt_target_is_left_out_and_comes_again(lab):
    lab.run()
    first = json.loads(lab.scenes[0].marker)
    assert len(lab.blocks[0]) == 7
    assert lab.blocks[0][-1][2:4] == (first["x"], first["y"])


def test_the_calibration_stays_if_the_validation_is_left_out():
    lab = Lab(lambda lab: "backspace" if len(lab.blocks) == 2 else patient(lab))
    assert (lab.run().kind, lab.discarded) == ("calibration", [])


def test_a_rejected_result_is_discarded_and_done_again():
    lab = Lab(lambda lab: "backspace" if lab.about["name"] == "result" and len(lab.blocks) == 2 else patient(lab))
    assert (lab.run().block, lab.discarded) == (4, [1])
