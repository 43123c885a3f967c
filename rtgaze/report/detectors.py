"""What a report says of the event detectors that it used."""

from collections.abc import Iterable

from rtgaze.events.clustering import MEDIAN_S, RADIUS_OF_RMS, SHORTEST_S, WITHIN_S
from rtgaze.offline.outputs import SMALLEST_RADIUS

SYNTHETIC = "on rendered faces alone"
# The sizes are from `python -m benchmarks.events`.
DETECTORS = {
    "network": f"rtgaze's network on eye images, which was trained {SYNTHETIC}. On rendered people it finds nine in "
    "ten saccades from 3° up, or from 10° with a poor camera; on real faces that limit has not been measured. "
    "Smooth pursuit counts as fixation",
    "siegfried": f"the network of Siegfried, Yu and Odobez (2019), trained {SYNTHETIC}. On rendered people it finds "
    "nine in ten saccades from 10° up; on real faces that limit has not been measured",
    "idt": f"I-DT (Salvucci and Goldberg 2000), with thresholds tuned {SYNTHETIC}",
    "nslr-hmm": f"NSLR-HMM (Pekkanen and Lappi 2017), tuned {SYNTHETIC}",
    "fft-cnn": f"FFT-CNN (Hoppe and Bulling 2016), trained {SYNTHETIC}",
    "clustering": f"clusters of {1000 * SHORTEST_S:g} ms or more in a centred running median ({1000 * MEDIAN_S:g} ms), "
    f"linking samples within {1000 * WITHIN_S:g} ms and {RADIUS_OF_RMS:g} times the raw RMS noise over the root of the "
    f"median's sample count (at least {SMALLEST_RADIUS:.0%} of the screen's width)",
}


def describe_detectors(names: Iterable[str], battery: bool) -> list[str]:
    subject = "Fixations and saccades" + ", other than the battery's," * battery
    return [f"{subject} came from {DETECTORS[name]}." for name in dict.fromkeys(names)]
