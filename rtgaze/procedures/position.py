"""A mirror that tells the participant what to put right before calibrating."""

from collections import deque

from rtgaze.procedures.link import Link, Preview, Problem
from rtgaze.procedures.scene import Image, Procedure, Rectangle, Scene, Shape
from rtgaze.procedures.stage import Stage
from rtgaze.procedures.steps import DEAF_S, YES, with_camera

STEADY_S = 0.6  # advice must hold for most of this long, or it would flicker
MAX_ADVICE = 2
QUICK_GOOD_S = 1.2
QUICK_PATIENCE_S = 6.0


def position(link: Link, stage: Stage, quick: bool, pick_face: bool) -> Procedure[None]:
    """Ends on Space or, if `quick`, by itself; never without a face. Other advice may be ignored.

    With `pick_face`, whoever sits down becomes the participant: the experimenter may have been there first.
    """
    return with_camera(link, stage, lambda: _mirror(link, stage, quick, pick_face))


def _mirror(link: Link, stage: Stage, quick: bool, pick_face: bool) -> Procedure[None]:
    recent: deque[tuple[float, tuple[Problem, ...]]] = deque()
    first = flip = yield _scene(stage, None, [], quick)
    faceless = faulty = first.time  # when each was last so
    while True:
        preview = link.preview()
        if pick_face and preview is not None and preview.stranger:
            link.pick_face()
        recent.append((flip.time, preview.problems if preview else ("no_face",)))
        while recent[0][0] < flip.time - STEADY_S:
            recent.popleft()
        named = dict.fromkeys(problem for _, problems in recent for problem in problems)
        advice = [p for p in named if 2 * sum(p in problems for _, problems in recent) >= len(recent)]
        flip = yield _scene(stage, preview, advice, quick)
        if set(advice) - {"slow"}:  # that one is not the participant's to fix
            faulty = flip.time
        if "no_face" in advice:
            faceless = flip.time
        elif quick:
            if flip.time - faulty >= QUICK_GOOD_S or flip.time - faceless >= QUICK_PATIENCE_S:
                return
        elif YES in flip.keys and flip.time - first.time >= DEAF_S:
            return


def _scene(stage: Stage, preview: Preview | None, advice: list[Problem], quick: bool) -> Scene:
    shapes: list[Shape] = [stage.text(stage.texts["preview_quick" if quick else "preview"], 0.08)]
    if preview is not None:
        colour = stage.bad if advice else stage.good
        x, y = stage.at(0.5, 0.44)
        height_px = 56 * stage.unit_px
        width_px = height_px * preview.pixels.width / preview.pixels.height
        shapes.append(Image((x, y), (width_px, height_px), preview.pixels))
        if preview.face is not None:
            across, down, wide, high = preview.face
            centre = x + (across - 0.5) * width_px, y + (down - 0.5) * height_px
            size_px = round(wide * width_px), round(high * height_px)
            shapes.append(Rectangle(centre, size_px, colour, 0.4 * stage.unit_px, 4 * stage.unit_px))
        lines = [stage.texts[problem] for problem in advice[:MAX_ADVICE]] or [stage.texts["preview_good"]]
        shapes.append(stage.text("\n".join(lines), 0.81, colour=colour))
    if not quick and preview is not None and "no_face" not in advice:
        shapes.append(stage.hint("go_on"))
    return stage.scene("preview", *shapes)
