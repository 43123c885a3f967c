"""A moving window: the text can be read only where the participant looks. Space ends it.

python gaze_contingent.py [CAMERA]
"""

import math
import sys

from psychopy import event, visual

import rtgaze

TEXT = "The eyes do not glide along a line of print. They jump, rest for a quarter of a second, and jump again. " * 3

window = visual.Window(fullscr=True, units="pix", color="black", allowGUI=False, allowStencil=True, checkTiming=False)
width, height = (int(side) for side in window.clientSize)
dot = visual.Circle(window, radius=8, color="white")
page = visual.TextStim(window, TEXT, height=height / 18, wrapWidth=0.8 * width)
hole = visual.Aperture(window, size=height / 2, shape="circle")
hole.enabled = False


def centred(x, y):
    """rtgaze counts pixels from the top left, and PsychoPy from the middle with y up."""
    return x - width / 2, height / 2 - y


def show_dot(x, y):
    dot.pos = centred(x, y)
    dot.draw()
    window.flip()


with rtgaze.start(sys.argv[1] if sys.argv[1:] else 0, rtgaze.Screen(width, height)) as tracker:
    points = [(x * width, y * height) for x in (0.08, 0.36, 0.64, 0.92) for y in (0.08, 0.5, 0.92)]
    calibration = tracker.calibrate(show_dot, points, duration_s=1)
    print(calibration)
    if calibration.refused:
        sys.exit(1)

    hole.enabled = True
    window.callOnFlip(tracker.mark, "reading")
    while not event.getKeys(["space", "escape"]):
        if request := tracker.take_request():  # a button in `rtgaze monitor`. With trials, ask between them.
            hole.enabled = False
            print(tracker.calibrate(show_dot, points, 1) if request == "calibration" else tracker.check_drift(show_dot))
            hole.enabled = True
        sample = tracker.latest()
        if sample is not None and not math.isnan(sample.x):  # NaN in a blink, and without a face
            hole.pos = centred(sample.x, sample.y)
            page.draw()
        window.flip()
window.close()
