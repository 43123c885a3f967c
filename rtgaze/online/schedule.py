"""Rehearse the lab's procedures without a participant, and write down what they show, for a browser to play.

A schedule is JSON. Its lengths are pixels of `SCREEN`, which the page scales to its own.

- `drawings` lists each different picture once, as shapes that are placed relative to the first of them.
- `steps` come one after another. A step lasts `duration_s` and, if it has `keys`, until one of them has been pressed
  after `deaf_s`. Its `frames` are rows of a time, a drawing's number, and that drawing's place relative to the
  step's `anchor`, which is in shares of the screen. The drawing keeps its visual angle if the step is `in_degrees`,
  and otherwise its share of the screen.
- A step may have a `marker`, to which the page adds `lengths` in its own pixels; a kind of `target`, with the key that
  is the right `answer`; and `beeps`, as rows of a time and a marker. A step with `play` names another schedule.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any, cast

from rtgaze.core.check import Check
from rtgaze.core.markers import format_marker, parse_marker, parse_tracker_marker
from rtgaze.core.screen import Screen
from rtgaze.display import speaker
from rtgaze.procedures.battery import tasks
from rtgaze.procedures.battery.stimuli import frame_px
from rtgaze.procedures.calibration import MAX_TRIES, full_calibration, quick_calibration
from rtgaze.procedures.checks import validate
from rtgaze.procedures.head_guide import LEAN_CM, TURN_DEG
from rtgaze.procedures.link import HeadPose, Link
from rtgaze.procedures.scene import Colour, Disc, Flip, Image, Line, Point, Procedure, Rectangle, Scene, Shape, Text
from rtgaze.procedures.stage import FACINGS, Stage, flower
from rtgaze.procedures.steps import YES, instruct
from rtgaze.procedures.texts import all_texts

SCREEN = Screen(1920, 1080).or_typical()
CENTRE = (SCREEN.width_px / 2, SCREEN.height_px / 2)
RATE_HZ = 50
CIRCLE_S = 4.6  # in which the prompted head goes round once
PLAY = "play "  # begins the marker of a scene that stands for another schedule
Json = dict[str, Any]


def setup_schedules() -> dict[str, Json]:
    """Return the schedules of the full and the quick calibration and validation, by name."""

    def quick(link: Link, stage: Stage) -> Procedure[None]:
        yield from instruct(stage, "preview_quick", *flower(stage, stage.at(0.5, 0.58), 0, 0))
        yield from quick_calibration(link, stage, 1)

    return {
        "calibration": _schedule(partial(full_calibration, block=1)),
        "validation": _schedule(validate),
        "quick-calibration": _schedule(quick),
        "quick-validation": _schedule(partial(validate, quick=True)),
    }


def battery_schedule(plan: tasks.Plan) -> Json:
    """Return the schedule of one participant's battery. The pictures are referred to by their names in the plan."""

    def check() -> Procedure[None]:
        for name in ("calibration", "validation") if plan.blocks > 1 else ("validation",):
            yield Scene((0, 0, 0), marker=PLAY + name)

    def battery(link: Link, stage: Stage) -> Procedure[None]:
        return tasks.battery(link, stage, plan, cast(_Rehearsal, link).beep, check=check)

    beep = {"pitch_hz": speaker.PITCH_HZ, "duration_s": tasks.BEEP_S, "loudness": speaker.LOUDNESS}
    return _schedule(battery, {id(pixels): name for name, pixels in plan.pictures.items()}) | {
        "needs_px": frame_px(SCREEN).size.tolist(),
        "beep": beep | {"fade_s": speaker.FADE_S},
    }


def text_names(schedule: Json) -> set[str]:
    """Return the names of the texts that a schedule shows."""
    return {shape[3] for drawing in schedule["drawings"] for shape in drawing if shape[0] == "text"}


@dataclass
class _Rehearsal:
    """Stands in for the tracker, the keyboard and the speaker, and notes what happens at each refresh."""

    scenes: list[Scene] = field(default_factory=list)
    targets: dict[int, tuple[Point, str]] = field(default_factory=dict)  # by the refresh at which each appeared
    asked: set[int] = field(default_factory=set)  # the refreshes at which the keyboard was read
    beeps: dict[int, str] = field(default_factory=dict)
    _circling_since: int | None = None

    def run(self, procedure: Procedure[object]) -> None:
        try:
            scene = next(procedure)
            while True:
                self.scenes.append(scene)
                scene = procedure.send(Flip(self._refresh / RATE_HZ, cast(tuple[str, ...], self)))
        except StopIteration:
            pass

    @property
    def _refresh(self) -> int:
        return len(self.scenes) - 1

    def __iter__(self) -> Iterator[str]:
        """As a flip's keys: press the right one as soon as the procedure listens."""
        self.asked.add(self._refresh)
        yield _answer(self.scenes[-1]) or YES

    def beep(self) -> Future[float]:
        sounded: Future[float] = Future()
        sounded.set_result(len(self.scenes) / RATE_HZ)
        return sounded

    # What the procedures use of `Link`.

    def begin(self) -> int:
        return 1

    def show(self, block: int, x: float, y: float, kind: str, time: float) -> None:
        self.targets[self._refresh] = (x, y), kind
        if kind == "head" and self._circling_since is None:
            self._circling_since = self._refresh

    def hide(self, block: int, time: float, keep: bool = True) -> None:
        self._circling_since = None

    def finish(self, block: int, correct: bool = False) -> None:
        """Nothing is fitted until the video is imported."""

    def result(self, block: int) -> Check:
        return Check(block=block, kind="validation")

    def camera_away(self) -> bool:
        return False

    def head_pose(self) -> HeadPose:
        """The pose that the participant is asked for, so that the guide's pointer becomes a prompt."""
        if self._circling_since is None:
            return HeadPose(0, 0, 0, 0)
        age_s = (self._refresh - self._circling_since) / RATE_HZ
        reach, angle = min(2 * age_s, 1.01), math.tau * age_s / CIRCLE_S
        right, down = reach * math.cos(angle), reach * math.sin(angle)
        return HeadPose(TURN_DEG * right, -TURN_DEG * down, LEAN_CM * right, LEAN_CM * down)

    def mark(self, text: str, time: float) -> None:
        self.beeps[round(time * RATE_HZ)] = text


def _schedule(procedure: Callable[[Link, Stage], Procedure[Any]], pictures: Mapping[int, str] | None = None) -> Json:
    rehearsal, pictures = _Rehearsal(), pictures or {}
    stage = Stage(SCREEN, texts={name: name for name in all_texts()})  # the page looks the words up in texts.json
    rehearsal.run(procedure(cast(Link, rehearsal), stage))
    scenes, drawings = rehearsal.scenes, dict[tuple, int]()

    def drawing_number(shapes: Sequence[Shape]) -> int:
        drawing = tuple(_shape(shape, _origin(shapes), pictures) for shape in shapes)
        return drawings.setdefault(drawing, len(drawings))

    starts = [
        n for n in range(len(scenes)) if not n or n in rehearsal.targets or scenes[n].marker != scenes[n - 1].marker
    ]
    steps = [_step(rehearsal, range(*ends), drawing_number) for ends in pairwise([*starts, len(scenes)])]
    return {
        "screen": vars(SCREEN),
        "background": _colour(stage.background),
        "max_tries": MAX_TRIES,
        "pictures": sorted({shape[-1] for drawing in drawings for shape in drawing if shape[0] == "image"}),
        "drawings": list(drawings),
        "steps": steps,
    }


def _step(rehearsal: _Rehearsal, refreshes: range, drawing_number: Callable[[Sequence[Shape]], int]) -> Json:
    first, scenes = refreshes.start, rehearsal.scenes
    marker = scenes[first].marker or ""
    if marker.startswith(PLAY):
        return {"play": marker.removeprefix(PLAY)}
    (x, y), kind = rehearsal.targets.get(first, (CENTRE, None))
    frames = []
    for n in refreshes:
        if n == first or scenes[n].shapes != scenes[n - 1].shapes:
            left, top = _origin(scenes[n].shapes)
            frames.append([(n - first) / RATE_HZ, drawing_number(scenes[n].shapes), _px(left - x), _px(top - y)])
    step: Json = {
        "anchor": [x / SCREEN.width_px, y / SCREEN.height_px],
        "in_degrees": not any(isinstance(shape, Text) for shape in scenes[first].shapes),
        "duration_s": len(refreshes) / RATE_HZ,
        "frames": frames,
        **_marker(marker),
    }
    if kind:
        step["target"] = kind
    if asked := [n for n in refreshes if n in rehearsal.asked]:
        answer = _answer(scenes[first])
        step |= {"deaf_s": (asked[0] - first) / RATE_HZ, "keys": list(FACINGS) if answer else [YES]}
        step |= {"answer": answer} if answer else {}
    if beeps := [[(n - first) / RATE_HZ, rehearsal.beeps[n]] for n in refreshes if n in rehearsal.beeps]:
        step["beeps"] = beeps
    return step


def _answer(scene: Scene) -> str | None:
    return (parse_tracker_marker(scene.marker or "") or {}).get("facing")


def _marker(text: str) -> Json:
    """A step's marker, with the places and sizes in it set apart, since they depend on the participant's screen."""
    if not text or parse_tracker_marker(text):
        return {"marker": text}
    words, values = parse_marker(text)
    origins = {"x": CENTRE[0], "y": CENTRE[1], "width": 0, "height": 0}
    lengths = {name: _px(float(values.pop(name)) - origin) for name, origin in origins.items() if name in values}
    return {"marker": format_marker(" ".join(words), **values), "lengths": lengths}


def _origin(shapes: Sequence[Shape]) -> Point:
    if not shapes:
        return CENTRE
    return shapes[0].start if isinstance(shapes[0], Line) else shapes[0].centre


def _shape(shape: Shape, origin: Point, pictures: Mapping[int, str]) -> tuple:
    def place(point: Point) -> Point:
        return _px(point[0] - origin[0]), _px(point[1] - origin[1])

    match shape:
        case Disc(centre, radius_px, colour, line_px):
            return "disc", *place(centre), _px(radius_px), _colour(colour), _px(line_px)
        case Rectangle(centre, size_px, colour, line_px, corner_px):
            return "rectangle", *place(centre), *map(_px, size_px), _colour(colour), _px(line_px), _px(corner_px)
        case Line(start, end, colour, line_px):
            return "line", *place(start), *place(end), _colour(colour), _px(line_px)
        case Text(centre, name, height_px, colour, wrap_px):
            return "text", *place(centre), name, _px(height_px), _colour(colour), _px(wrap_px)
        case Image(centre, size_px, pixels):
            return "image", *place(centre), *map(_px, size_px), pictures[id(pixels)]


def _px(length: float) -> float:
    return round(float(length), 1)


def _colour(colour: Colour) -> str:
    return "#" + bytes(colour).hex()
