"""Compile the Builder example, and run it on a rendered participant."""

import shutil
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from itertools import cycle, islice, product
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from rtgaze.core.markers import parse_marker
from rtgaze.core.screen import Screen
from rtgaze.procedures import calibration, checks
from tools.simulate import desk
from tools.simulate.rendered_camera import RenderedCamera
from tools.simulate.virtual_display import SIZE_PX, VirtualDisplay

SCREEN = Screen(*SIZE_PX, width_cm=53.0, height_cm=29.81, distance_cm=60.0)
MIDDLE_PX = (SIZE_PX[0] / 2, SIZE_PX[1] / 2)
AREAS = pd.read_csv(desk.EXAMPLES / "four_pictures/areas.csv", index_col="area")
PLACES_PX = {a.Index: (MIDDLE_PX[0] + a.x * SIZE_PX[1], MIDDLE_PX[1] - a.y * SIZE_PX[1]) for a in AREAS.itertuples()}
# Saves the monitor as the Monitor Center would, and then compiles as PsychoPy's command does.
PREPARE = f"""
import runpy
from psychopy import monitors
monitor = monitors.Monitor("testMonitor", width={SCREEN.width_cm}, distance={SCREEN.distance_cm})
monitor.setSizePix({list(SIZE_PX)})
monitor.save()
runpy.run_module("psychopy.scripts.psyexpCompile", run_name="__main__")
"""

STILLS = 4

OnMarker = Callable[[RenderedCamera, float, str, dict[str, str]], None]


class StillsCamera(RenderedCamera):
    """Renders beforehand each place that the example shows, so that a busy machine cannot starve the tracker."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        psychopys = product((0.075, 0.925), repeat=2)
        shares = [*calibration.QUICK_PLACES, *checks.QUICK_PLACES, *checks.QUICK_MOVED_STEP.places, *psychopys]
        self._places_px = np.array([MIDDLE_PX, *PLACES_PX.values(), *np.multiply(shares, SIZE_PX)])
        self._stills = []
        for number, place_px in enumerate(self._places_px):
            self.film.participant.step(3 * number, place_px)
            frames = (self.film.step(3 * number + 1 + step / 10, None) for step in range(20))
            self._stills.append(list(islice((image for image, state in frames if state.event == "fixation"), STILLS)))

    def _images(self) -> Iterator[np.ndarray]:
        stills = cycle(self._stills[0])
        while not self._closing.wait(1 / self._rate_hz):
            while not self._looks.empty():
                away_px = np.linalg.norm(self._places_px - self._looks.get()[1], axis=1)
                assert away_px.min() < 2, "this place was not rendered"
                stills = cycle(self._stills[away_px.argmin()])
            yield next(stills) if self.seated.is_set() else np.full((480, 640, 3), 128, np.uint8)


def run_four_pictures(
    display: VirtualDisplay,
    folder: Path,
    on_marker: OnMarker,
    trials: int = 8,
    video: bool = False,
    seed: int = 0,
    rate_hz: int = 15,
    live: bool = True,
) -> tuple[Path, RenderedCamera]:
    """Returns the recording, and the camera with its `truth`. `folder` is made; PsychoPy's files go to its data/.

    `on_marker(camera, time_s, word, trial)` hears "trial", "word" and "trial_end" with the trial's variables,
    and steers the participant by `camera.look`. The conditions are the first `trials` of the example's, repeated.
    Unless `live`, the participant keeps still, can look only where something is shown, and leaves no `truth`.
    """
    shutil.copytree(desk.EXAMPLES / "four_pictures", folder)
    conditions = pd.read_csv(folder / "trials.csv")
    conditions.iloc[[n % len(conditions) for n in range(trials)]].to_csv(folder / "trials.csv", index=False)
    settings = {"rtgazeCamera": folder / "camera", "rtgazeSetup": "quick", "rtgazeVideo": video, "Show info dlg": False}
    experiment = ElementTree.parse(folder / "four_pictures.psyexp")
    for name, value in settings.items():
        (setting,) = experiment.findall(f"Settings/Param[@name='{name}']")
        setting.set("val", str(value))
    experiment.write(folder / "four_pictures.psyexp")
    command = [sys.executable, "-c", PREPARE, "four_pictures.psyexp"]
    subprocess.run(command, cwd=folder, env=desk.variables(display, folder), check=True, timeout=120)

    trial: dict[str, str] = {}
    begun = threading.Event()

    def press_space() -> None:
        """PsychoPy's validation waits for it on its results, and sends no marker to say so."""
        while not begun.wait(0.7):
            display.press("space")

    presser = threading.Thread(target=press_space)
    with (
        (RenderedCamera if live else StillsCamera)(folder / "camera", SCREEN, seed, rate_hz) as camera,
        desk.running(display, folder, folder / "four_pictures.py") as run,
    ):
        presser.start()
        try:
            for time_s, event in camera.events(lambda: run.poll() is None):
                (word, *_), values = parse_marker(event["event"])
                if word in ("trial", "word", "trial_end"):
                    begun.set()
                    trial = values or trial
                    on_marker(camera, time_s, word, trial)
        finally:
            begun.set()
            presser.join()
    assert run.returncode == 0
    (recording,) = folder.glob("data/*_rtgaze")
    return recording, camera
