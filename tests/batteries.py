"""One simulated sitting of the short battery, shared by the tests that analyse it."""

import tempfile
from functools import cache
from pathlib import Path

from rtgaze.procedures.battery.stimuli import STIMULI
from rtgaze.procedures.battery.tasks import SHORT
from tools.simulate.participant import Participant
from tools.simulate.table_recording import SCREEN, noisy_samples, write_recording
from tools.simulate.virtual_battery import Sitting, plan_of, write_pictures


@cache
def sitting():
    with tempfile.TemporaryDirectory() as scratch:
        return Sitting(Participant(0, SCREEN)).run(plan_of(SHORT, write_pictures(Path(scratch) / STIMULI)))


def battery_samples(noise_px=8, offset_px=0, seed=0):
    truth = sitting().truth()
    return noisy_samples(truth.assign(x=truth["x"] + offset_px), noise_px, seed)


def battery_recording(folder, samples, participant=None):
    """Its markers end where its samples do."""
    markers = [marker for marker in sitting().markers if marker[0] <= samples["time"].iloc[-1]]
    write_pictures(write_recording(folder, samples, markers, participant) / STIMULI)
    return folder


def time_of(text):
    """Of the first marker that starts so."""
    return next(time_s for time_s, marker in sitting().markers if marker.startswith(text))
