"""The procedures on a simulated clock, with a tracker that only takes notes."""

import json
import math
import pickle
import subprocess
import sys
from collections import defaultdict
from dataclasses import replace

import pytest

from rtgaze.core.check import Check, TargetResult
from rtgaze.core.screen import Screen
from rtgaze.core.targets import BLOCK_KINDS, Target
from rtgaze.procedures.checks import drift_check
from rtgaze.procedures.head_guide import RING_DEG
from rtgaze.procedures.link import HeadPose, Preview
from rtgaze.procedures.measure import measure_distance, measure_screen
from rtgaze.procedures.position import position
from rtgaze.procedures.scene import Disc, Flip, Image, Interrupted, Pixels, Rectangle, Text, play
from rtgaze.procedures.setup import recalibrate, set_up
from rtgaze.procedures.stage import FACINGS, Stage
from rtgaze.procedures.texts import TEXTS

SCREEN = Screen(1920, 1080, 53, 29.8, 60)
STAGE = Stage(SCREEN)
REFRESH_S = 1 / 20
GOOD_VIEW = Preview(Pixels(1, 1, bytes(3)), (0.5, 0.5, 0.3, 0.4), (), False)
FIGURES = {"error_px": 30, "error_deg": 0.8, "raw_rms_deg": 0.5, "rms_deg": 0.2, "data_loss": 0.03}
FIGURES |= {"moved_error_px": 50, "moved_error_deg": 1.3}


class Lab:
    """Both the link and the window. `keys(lab)` is the participant; `outcomes` changes the results of some blocks."""

    def __init__(self, keys=None, outcomes=(), view=lambda lab: GOOD_VIEW, gap_s=(0, 0)):
        self._gap_s = gap_s
        self._keys, self._outcomes, self._view = keys or obedient, dict(outcomes), view
        self.time, self.age_s, self.scene, self.about = 0.0, 0.0, None, {}
        self.shown, self.blocks, self.calls = {}, {}, defaultdict(list)
        self._up, self._ready = None, {}

    def run(self, procedure):
        return play(procedure, self._flip, self.mark, lambda: self.time > 1000)

    def _flip(self, scene):
        self.time += REFRESH_S
        about = json.loads(scene.marker or "{}")
        self.age_s = self.age_s + REFRESH_S if about == self.about else 0.0
        self.scene, self.about, self.shown[self.time] = scene, about, scene
        return Flip(self.time, tuple(self._keys(self).split()))

    def named(self, name):
        return [scene for scene in self.shown.values() if f'"name": "{name}"' in (scene.marker or "")]

    def begin(self):
        self.blocks[len(self.blocks) + 1] = []
        return len(self.blocks)

    def show(self, block, x, y, kind, time):
        self.hide(block, time)
        self._up = Target(time, math.inf, x, y, kind)

    def hide(self, block, time, keep=True):
        if self._up and keep:
            self.blocks[block].append(self._up._replace(stop=time))
        self._up = None

    def finish(self, block, correct=False):
        self.calls["finish"].append((block, correct))
        self._ready[block] = self.time + 0.5

    def result(self, block):
        if self.time < self._ready[block]:
            return None
        seen = [TargetResult(target_px=(t.x, t.y), gaze_px=(t.x + 30, t.y)) for t in self.blocks[block][:10]]
        figures = FIGURES | self._outcomes.get(block, {})
        return Check(block=block, kind=BLOCK_KINDS[self.blocks[block][0].kind], targets=seen, **figures)

    def preview(self):
        return self._view(self)

    def camera_away(self):
        return self._gap_s[0] < self.time < self._gap_s[1]

    def __getattr__(self, name):
        return lambda *arguments: self.calls[name].append(arguments)


def obedient(lab):
    return lab.about.get("facing", "space") if lab.age_s > 0.4 else ""


def no_keys(lab):
    return ""


def words(scenes):
    return "\n".join({shape.text for scene in scenes for shape in scene.shapes if isinstance(shape, Text)})


@pytest.fixture(scope="module")
def full():
    lab = Lab()
    assert lab.run(set_up(lab, STAGE)).block == 2
    return lab


def test_letters_and_head_are_one_block_and_validation_is_elsewhere(full):
    fitted, validated = full.blocks.values()
    assert {t.kind for t in fitted} == {"calibration", "head"}
    assert len({(t.x, t.y) for t in fitted[:16]}) == 16
    assert min(math.dist(a[2:4], b[2:4]) for a in validated for b in fitted) > 50
    still = validated[:10]
    assert {int(10 * t.x / 1920) for t in still} == {int(10 * t.y / 1080) for t in still} == set(range(10))
    assert [t.kind for t in validated] == ["validation"] * 10 + ["moved"] * 4
    assert sum(t.stop - t.start for t in fitted[16:] + validated) < 52  # as long as the pursuit and one head dot took
    assert not full.calls["discard"]


def test_each_target_is_stamped_at_the_flip_that_drew_it_and_has_the_screen_to_itself(full):
    for target in full.blocks[1] + full.blocks[2]:
        shapes = full.shown[target.start].shapes
        assert shapes[0].centre == (target.x, target.y)
        assert not any(isinstance(shape, Text | Image) for shape in shapes)
    for target in full.blocks[2]:
        times = list(full.shown)
        before, after = times[times.index(target.start) - 1], target.stop
        for scene in (full.shown[before], full.shown[after]):
            assert all(getattr(shape, "centre", None) != (target.x, target.y) for shape in scene.shapes)


def marks(scene):
    """The guide's marks, as steps to the right of the target and down from it."""
    x, y = scene.shapes[0].centre
    discs = [shape.centre for shape in scene.shapes if shape.colour == STAGE.bad]
    return {((a > x) - (a < x), (b > y) - (b < y)) for a, b in discs}


@pytest.mark.parametrize(
    ("name", "pose", "reached"),
    [
        ("head", HeadPose(21, -10, 3, 60), {(1, 0)}),
        ("head", HeadPose(-6, 1, 3, 60), {(-1, -1)}),
        ("head", HeadPose(12, -10, 3, 60), set()),
        ("lean", HeadPose(5, -10, -2, 60), {(-1, 0)}),
        ("lean", HeadPose(5, -10, 3, 55), {(0, -1)}),
    ],
    ids=["right", "up and left", "not far enough", "leaning left", "leaning forwards"],
)
def test_the_guide_hugs_the_target_and_puts_out_the_marks_that_the_head_reached(name, pose, reached):
    lab = Lab()
    lab.head_pose = lambda: pose if lab.about.get("name") == name else HeadPose(5, -10, 3, 60)
    lab.run(set_up(lab, STAGE))
    scenes = lab.named(name)
    assert len(marks(scenes[0])) == {"head": 8, "lean": 4}[name]
    assert marks(scenes[0]) - marks(scenes[-1]) == reached
    for scene in scenes:
        discs = [shape.centre for shape in scene.shapes if isinstance(shape, Disc)]
        assert SCREEN.angle_deg(discs, discs[0]).max() < RING_DEG + 0.05


def test_the_letter_is_open_towards_the_key_that_is_right(full):
    for scene in full.named("letter"):
        ring, back = scene.shapes[:2]
        away = [(a > b) - (a < b) for a, b in zip(ring.centre, back.centre, strict=True)]
        assert tuple(away) == FACINGS[json.loads(scene.marker)["facing"]]
    assert FACINGS["up"] == (0, -1)


def test_the_result_shows_its_figures_and_scenes_go_on_during_a_fit(full):
    assert {"0.80°", "1.30°", "0.50°", "0.20°", "3%"} <= set(words(full.named("result")).split())
    assert len(full.named("wait")) >= 2 * 0.5 / REFRESH_S - 2
    assert all(pickle.loads(pickle.dumps(scene)) == scene for scene in full.shown.values())


def test_a_wrong_answer_is_left_out_and_its_place_comes_again():
    def keys(lab):
        wrong = "up" if lab.about.get("facing") == "down" else "down"
        return wrong if lab.about.get("trial") == 1 else obedient(lab)

    lab = Lab(keys)
    lab.run(set_up(lab, STAGE))
    first_place = lab.named("letter")[0].shapes[0].centre
    assert [(t.x, t.y) == first_place for t in lab.blocks[1][:16]] == [False] * 15 + [True]


def test_redo_discards_the_calibration_and_a_refusal_shows_its_reason():
    def keys(lab):
        return "backspace" if lab.about.get("name") == "result" and len(lab.blocks) == 3 else obedient(lab)

    lab = Lab(keys, {1: {"refused": "the eyes did not follow."}})
    assert lab.run(set_up(lab, STAGE)).block == 5
    assert "The eyes did not follow." in words(lab.named("refused"))
    assert lab.calls["discard"] == [(2,)]


def test_the_quick_set_up_takes_under_20_s_without_keys_or_geometry():
    lab = Lab(no_keys, {2: {"moved_error_deg": None, "error_deg": None, "raw_rms_deg": None, "rms_deg": None}})
    assert lab.run(set_up(lab, Stage(Screen(1920, 1080)), quick=True)).block == 2
    assert lab.time < 20
    assert [t.kind for t in lab.blocks[1]] == ["calibration"] * 5 + ["head"] * 4
    assert "°" not in words(lab.named("result"))
    assert not lab.calls["set_screen"]


def test_a_quick_set_up_gives_up_after_three_refusals():
    lab = Lab(no_keys, {block: {"refused": "no."} for block in (1, 2, 3)})
    assert lab.run(set_up(lab, STAGE, quick=True)) is None
    assert len(lab.blocks) == 3


@pytest.mark.parametrize(
    ("error_deg", "kinds", "discarded"),
    [(1.0, ["validation"], []), (4.0, ["validation", "calibration", "validation"], [(0,)])],
    ids=["kept when it still holds", "replaced when it is poor"],
)
def test_a_reused_calibration_is_checked(error_deg, kinds, discarded):
    lab = Lab(no_keys, {1: {"error_deg": error_deg}})
    lab.run(set_up(lab, STAGE, quick=True, reused=0))
    assert [targets[0].kind for targets in lab.blocks.values()] == kinds
    assert lab.calls["discard"] == discarded


@pytest.mark.parametrize(
    ("scene", "cancelled", "discarded"),
    [("preview", [], []), ("head", [1], []), ("wait", [], [1]), ("validation", [2], [1]), ("result", [], [1])],
)
def test_escape_leaves_no_calibration_that_was_not_accepted(scene, cancelled, discarded):
    lab = Lab(lambda lab: "escape" if lab.about.get("name") == scene else "")
    with pytest.raises(Interrupted):
        lab.run(set_up(lab, STAGE, quick=True))
    assert [block for (block,) in lab.calls["cancel"]] == cancelled
    assert [block for (block,) in lab.calls["discard"]] == discarded


@pytest.mark.parametrize(("procedure", "picks"), [(set_up, True), (recalibrate, False)])
def test_a_stranger_is_picked_only_before_the_first_calibration(procedure, picks):
    stranger = replace(GOOD_VIEW, face=None, problems=("no_face",), stranger=True)
    lab = Lab(no_keys, view=lambda lab: stranger if lab.time < 10 else GOOD_VIEW)
    lab.run(procedure(lab, STAGE, quick=True))
    assert bool(lab.calls["pick_face"]) == picks
    assert lab.blocks[1][0].start > 10


def test_the_preview_names_a_lasting_problem_but_not_a_flicker():
    def view(lab):
        return replace(GOOD_VIEW, problems=("dark", "glare") if 1 < lab.time < 1.12 else ("dark",))

    lab = Lab(no_keys, view=view)
    lab.run(position(lab, STAGE, quick=True, pick_face=True))
    assert TEXTS["dark"] in words(lab.named("preview"))
    assert TEXTS["glare"] not in words(lab.named("preview"))


def test_the_card_gives_the_size_only_once_it_was_adjusted():
    card_px = 8.56 * 1920 / 34.5

    def keys(lab):
        width_px = lab.scene.shapes[0].size_px[0]
        return "space" if lab.time < 1 or width_px >= card_px else "up" if width_px < 0.95 * card_px else "right"

    screen = Lab(keys).run(measure_screen(Stage(Screen(1920, 1080))))
    assert (screen.width_cm, screen.height_cm) == pytest.approx((34.5, 19.4), rel=0.005)


def test_skipping_the_card_skips_the_distance_too():
    lab = Lab(lambda lab: "backspace" if lab.about.get("name") == "card" else obedient(lab))
    lab.run(set_up(lab, Stage(Screen(1920, 1080))))
    assert not lab.named("sweep")
    assert lab.calls["set_screen"] == [(Screen(1920, 1080),)]


def at_the_blind_spot(screen, distance_cm):
    def keys(lab):
        if lab.about["name"] != "sweep":
            return "backspace" if lab.about.get("text") == "distance_unsure" else obedient(lab)
        square, dot = lab.scene.shapes
        assert (type(square), type(dot)) == (Rectangle, Disc)
        # The left eye is 3.15 cm left of the screen's middle.
        a, b = (math.atan2(screen.to_cm(s.centre)[0] + 3.15, distance_cm(lab)) for s in (square, dot))
        return "space" * (math.degrees(a - b) >= 13.5)

    return keys


@pytest.mark.parametrize(("width_cm", "distance_cm"), [(29, 40), (53, 60), (70, 95)])
def test_the_blind_spot_gives_the_distance(width_cm, distance_cm):
    screen = Screen(1920, 1080, width_cm, width_cm * 9 / 16)
    lab = Lab(at_the_blind_spot(screen, lambda lab: distance_cm))
    assert lab.run(measure_distance(Stage(screen))).distance_cm == pytest.approx(distance_cm, abs=1)


@pytest.mark.parametrize(
    "distance_cm",
    [lambda lab: 90 if lab.about["number"] == 3 else 60, lambda lab: 1000, lambda lab: 5],
    ids=["sweeps disagree", "the dot never vanishes", "pressed at once"],
)
def test_unlikely_sweeps_give_no_distance(distance_cm):
    screen = SCREEN.without_distance()
    lab = Lab(at_the_blind_spot(screen, distance_cm))
    assert lab.run(measure_distance(Stage(screen))) == screen
    assert TEXTS["distance_unsure"] in words(lab.shown.values())


@pytest.mark.parametrize("correct", [False, True])
def test_a_drift_check_is_one_central_dot(correct):
    lab = Lab(no_keys)
    assert lab.run(drift_check(lab, STAGE, correct)).kind == "drift"
    assert [(t.x, t.y) for t in lab.blocks[1]] == [(960, 540)]
    assert lab.calls["finish"] == [(1, correct)]


def test_a_scenes_marker_is_sent_once_at_its_first_flip(full):
    text, time = next(call for call in full.calls["mark"] if '"trial": 5' in call[0])
    assert time == full.blocks[1][4].start
    assert [sent for sent, _ in full.calls["mark"]].count(text) == 1


def test_procedures_import_no_toolkit_and_no_vision():
    code = "import sys, rtgaze.procedures.setup, rtgaze.procedures.scene; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "rtgaze.procedures.checks" in modules
    assert not modules & {"pygame", "cv2", "onnxruntime", "av", "rtgaze.vision"}


@pytest.mark.parametrize(("step", "given_up"), [("preview", []), ("letter", [1]), ("validation", [2])])
def test_the_set_up_waits_for_a_camera_that_stops_and_repeats_the_step(full, step, given_up):
    gone_s = min(time for time, scene in full.shown.items() if f'"name": "{step}"' in (scene.marker or "")) + 0.1
    lab = Lab(gap_s=(gone_s, gone_s + 200))
    assert lab.run(set_up(lab, STAGE)).block == 2 + len(given_up)
    waiting = [scene for time, scene in lab.shown.items() if gone_s + 1.2 < time < gone_s + 200]
    assert words(waiting) == TEXTS["camera_away"]
    assert [block for (block,) in lab.calls["cancel"]] == given_up
    assert [len(lab.blocks[block]) for block, _ in lab.calls["finish"]] == pytest.approx(
        [len(targets) for targets in full.blocks.values()], abs=2
    )
    assert not lab.calls["discard"]


def test_a_hiccup_does_not_repeat_a_calibration():
    lab = Lab(gap_s=(10, 10.5))
    assert lab.run(set_up(lab, STAGE)).block == 2
    assert not lab.named("camera_away")


def test_no_drift_is_corrected_from_a_dot_that_the_camera_missed():
    lab = Lab(no_keys, gap_s=(2, 2.3))
    lab.run(drift_check(lab, STAGE, correct=True))
    assert (lab.calls["cancel"], lab.calls["finish"]) == ([(1,)], [(2, True)])
