"""The estimator, on a simulated camera whose delay is known."""

import numpy as np
import pytest

from rtgaze.capture.delays import estimate_delay
from rtgaze.core.errors import RtgazeError
from tools.simulate.delayed_camera import CAMERAS, Simulated, film


@pytest.mark.parametrize("name", CAMERAS)
def test_the_delay_is_found_to_a_fraction_of_a_frame_and_within_its_uncertainty(name):
    delays_ms = (20, 57, 133, 280)
    found = np.array([estimate_delay(*film(CAMERAS[name], ms, seed)) for seed, ms in enumerate(delays_ms)])
    errors_ms = found[:, 0] - delays_ms
    assert (np.abs(errors_ms) < 1.5 * found[:, 1]).all()
    assert np.abs(errors_ms).mean() < 1000 / CAMERAS[name].fps / 6


@pytest.mark.parametrize(
    ("camera", "delay_ms", "reason"),
    [
        pytest.param(Simulated(screen=0), 80, "did not see", id="no light of the screen"),
        pytest.param(Simulated(screen=0, flicker=0.5, exposure_ms=4), 80, "did not see", id="only a lamp"),
        pytest.param(Simulated(screen=0, noise=0), 80, "did not see", id="a frozen picture"),
        pytest.param(Simulated(screen=0.02, noise=3), 80, "did not see", id="drowned in noise"),
        *(pytest.param(Simulated(), ms, "did not see", id=f"{ms} ms late") for ms in (330, 450, 600, 900, 1300)),
        pytest.param(Simulated(drift_ms=60), 80, "too unsure", id="a delay that grows"),
        pytest.param(Simulated(), -40, "before the flip", id="a wrong clock"),
    ],
)
def test_a_doubtful_measurement_gives_no_number(camera, delay_ms, reason):
    for seed in range(3):
        with pytest.raises(RtgazeError, match=reason):
            estimate_delay(*film(camera, delay_ms, seed))


@pytest.mark.parametrize("frames", [0, 1, 100])
def test_a_camera_that_stops_gives_no_number(frames):
    times_s, brightness, flips_s = film(Simulated(), 80, 0)
    with pytest.raises(RtgazeError, match="too few frames"):
        estimate_delay(times_s[:frames], brightness[:frames], flips_s)


def test_no_second_holds_three_flashes():
    flips_s = film(Simulated(), 80, 0)[2]
    assert (flips_s[4:] - flips_s[:-4]).min() > 1
