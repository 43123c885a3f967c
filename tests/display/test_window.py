import os
import subprocess
import sys
import threading

import numpy as np
import pylsl
import pytest

from rtgaze.core.errors import RtgazeError
from rtgaze.display import paint
from rtgaze.display.window import Window, pygame
from rtgaze.procedures.scene import Disc, Image, Line, Pixels, Rectangle, Scene, Text
from tools.simulate.virtual_display import SIZE_PX, virtual_display

BLACK, WHITE = (0, 0, 0), (255, 255, 255)


@pytest.fixture(scope="module")
def window(display):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in display.variables.items():
            patch.setenv(name, value)
        with Window() as window:
            yield window


def drawn(window, shape):
    return pygame.surfarray.array3d(window.screenshot(Scene(BLACK, (shape,))))


def test_the_window_fills_the_display_and_a_missing_one_is_explained(window):
    assert window.size_px == SIZE_PX
    with pytest.raises(RtgazeError, match=r"no display 1\. Give `display=` from 0 to 0"):
        Window(1)


@pytest.mark.parametrize(
    ("shape", "box"),
    [
        (Disc((100, 600), 20, WHITE), (80, 580, 120, 620)),
        (Disc((100, 600), 20, WHITE, line_px=3), (80, 580, 120, 620)),
        (Rectangle((700, 50), (244, 30), WHITE, corner_px=5), (578, 35, 822, 65)),
        (Image((640, 360), (200, 100), Pixels(2, 1, b"\xff" * 6)), (540, 310, 740, 410)),
    ],
)
def test_shapes_cover_exactly_their_pixels(window, shape, box):
    xs, ys = np.nonzero(drawn(window, shape)[..., 0] > 127)
    assert (xs.min(), ys.min(), xs.max() + 1, ys.max() + 1) == box


def test_a_line_runs_between_its_ends_however_far_one_is(window):
    lit = drawn(window, Line((100, 100), (400, 200), WHITE, 5))[..., 0] > 127
    assert [lit[x, y] for x, y in ((106, 102), (394, 198), (106, 198), (412, 204))] == [True, True, False, False]
    assert drawn(window, Line((100, 100), (1e7, 100), WHITE, 5))[1200, 100, 0] > 127


def test_keys_come_back_with_a_flip_on_lsls_clock(window, display):
    before = pylsl.local_clock()
    display.press("Left", "space", "BackSpace", "Escape")
    flips = [window.show(Scene(BLACK))]
    while sum(len(flip.keys) for flip in flips) < 4 and len(flips) < 1000:
        flips.append(window.show(Scene(BLACK)))
    assert [key for flip in flips for key in flip.keys] == ["left", "space", "backspace", "escape"]
    assert before < flips[0].time < pylsl.local_clock()


def test_other_threads_run_during_a_flip(window):
    """A flip that held the interpreter would stall the tracker for most of each refresh."""
    woken, ran, interval_s = threading.Event(), [], sys.getswitchinterval()
    thread = threading.Thread(target=lambda: ran.append(woken.wait()))
    sys.setswitchinterval(100)  # so that the thread runs only when it is let
    try:
        thread.start()
        woken.set()
        assert any(window._flip() or ran for _ in range(2000))
    finally:
        sys.setswitchinterval(interval_s)
        thread.join()


@pytest.mark.parametrize("number", [0, 1])
@pytest.mark.slow
def test_each_x_screen_is_a_display(number):
    show = (
        "from rtgaze.display.window import *; window = Window(int(sys.argv[1]));"
        "window.show(Scene((255, 255, 255))); print(count_displays(), *window.size_px, flush=True); input()"
    )
    with virtual_display("-screen", "1", "800x600x24") as display:
        command, variables = [sys.executable, "-c", show, str(number)], os.environ | display.variables
        with subprocess.Popen(command, env=variables, stdin=-1, stdout=-1, text=True) as run:
            said = run.stdout.readline()
            lit = [display.framebuffer.with_name(f"Xvfb_screen{n}").read_bytes()[-3] == 255 for n in (0, 1)]
            run.communicate("\n")
    assert said == ["2 1280 720\n", "2 800 600\n"][number]
    assert lit == [number == 0, number == 1]


def test_more_shapes_than_are_cached_are_all_drawn(window):
    squares = tuple(Rectangle((20 + 6 * n, 100), (4, 4), (255, n, 0)) for n in range(200))
    for _ in range(2):
        picture = pygame.surfarray.array3d(window.screenshot(Scene(BLACK, squares)))
        assert picture[20:1220:6, 100, 1].tolist() == list(range(200))


def test_long_text_wraps_about_its_centre(window):
    xs, ys = np.nonzero(drawn(window, Text((640, 360), "Следите за точкой. " * 8, 24, WHITE, 400))[..., 0])
    assert 440 <= xs.min() < xs.max() <= 840
    assert np.ptp(ys) > 3 * 24
    assert (ys.min() + ys.max()) / 2 == pytest.approx(360, abs=12)


def test_arabic_letters_join(window):
    try:
        paint.font_for("ب")
    except RtgazeError:
        pytest.skip("no Arabic font (install fonts-dejavu-core)")
    xs = np.unique(np.nonzero(drawn(window, Text((640, 360), "ببببب", 60, WHITE, 800))[..., 0])[0])
    assert np.diff(xs).max() == 1


def test_a_character_that_no_font_has_is_refused_rather_than_drawn_as_a_box():
    with pytest.raises(RtgazeError, match=r"U\+10FFFD"):
        paint.font_for("Look \U0010fffd")
