"""A camera's delay, from light to time stamp: measure it by flashes of the screen, and store it for each mode."""

import math
import os
import threading
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
from av.video.reformatter import VideoReformatter
from platformdirs import user_config_path
from pydantic import BaseModel, PositiveFloat, PositiveInt, TypeAdapter, ValidationError, field_validator
from pylsl import local_clock

from rtgaze.capture.devices import MAC_IDS, Device, Mode
from rtgaze.capture.source import LONGEST_DELAY_MS, Delay, Source
from rtgaze.core.errors import RtgazeError
from rtgaze.core.files import refuse_newer, replacing

GRID = 48  # cells across a picture whose brightness is read
MIDDLE = slice(GRID // 3, 2 * GRID // 3)
STUCK_S = 2.0
LAGS_S = np.arange(-0.3, LONGEST_DELAY_MS / 1000 + 0.3, 0.001)
FEWEST_FLIPS = 12
LEAST_STEP = 1.0  # grey levels, of 255
LEAST_STEP_TO_SCATTER = 2.0
MOST_UNCERTAINTY_MS = 10.0
RESAMPLES = 300
UNSEEN = (
    f"The camera did not see the screen's light change within {LONGEST_DELAY_MS} ms. "
    "Hold white paper or a mirror so that the screen lights the middle of its picture, and keep still."
)


class DelayKey(BaseModel, frozen=True):
    """All that a delay is known to depend on. The name is part of it, as another camera can take over an address."""

    identity: str
    name: str
    width_px: PositiveInt
    height_px: PositiveInt
    fps: PositiveFloat
    codec: str
    exposure_ms: float | None
    timestamps: str

    @classmethod
    def of(cls, source: Source) -> "DelayKey":
        """Return the key of an open camera, in the mode that it delivers."""
        return cls(identity=source.identity, **source.info.model_dump())

    def __str__(self) -> str:
        exposure = "automatic" if self.exposure_ms is None else f"{self.exposure_ms:g} ms"
        return (
            f"{self.name}{f' at {self.identity}' * (self.identity != self.name)}, {self.width_px}x{self.height_px}, "
            f"{self.fps:g} Hz, {self.codec}, {exposure} exposure, timestamps by {self.timestamps}"
        )


class StoredDelay(BaseModel, frozen=True):
    """A delay, with the camera and mode for which it holds."""

    mode: DelayKey
    delay: Delay

    @field_validator("mode")
    @classmethod
    def _by_name_on_a_mac(cls, key: DelayKey) -> DelayKey:
        # Version 0.1.0 stored a Mac camera's place in the list, which changes, and perhaps its serial number.
        name = MAC_IDS.sub("", key.name)
        return key.model_copy(update={"identity": name, "name": name}) if key.identity.isdigit() else key

    def __str__(self) -> str:
        return f"{self.mode}: {self.delay}"


STORE = TypeAdapter(list[StoredDelay])


def delays_path() -> Path:
    """Return the file that holds the delays: the one that RTGAZE_DELAYS names, or one in the configuration folder."""
    return Path(os.environ.get("RTGAZE_DELAYS") or user_config_path("rtgaze", appauthor=False) / "delays.json")


def stored_delays() -> list[StoredDelay]:
    """Return the stored delays, oldest first.

    Raises:
        RtgazeError: The file is damaged. To take it as empty would shift times unnoticed in the middle of a study.
    """
    try:
        refuse_newer(data := delays_path().read_bytes(), delays_path())
        return STORE.validate_json(data)
    except FileNotFoundError:
        return []
    except OSError as error:
        raise RtgazeError(f"{delays_path()} cannot be read ({error.strerror}). Check its permissions.") from error
    except ValidationError as error:
        raise RtgazeError(
            f"The measured delays in {delays_path()} are damaged. Delete that file, and run `rtgaze doctor --flash`."
        ) from error


def measured_modes(device: Device, exposure_ms: float | None) -> list[Mode]:
    """Return the modes in which a camera has a stored delay, at about this exposure. None is automatic."""
    return [
        Mode((key.width_px, key.height_px), key.fps, key.codec)
        for key in (stored.mode for stored in stored_delays())
        if (key.identity, key.name) == (device.identity, device.name)
        and math.isclose(key.exposure_ms or 0, exposure_ms or 0, rel_tol=0.3)  # Windows rounds it to a power of two
    ]


def recall_delay(camera: Source) -> Delay | None:
    """Return the newest delay that is stored for an open camera in its mode, or None."""
    return {stored.mode: stored.delay for stored in stored_delays()}.get(DelayKey.of(camera))


def remember_delay(camera: Source, delay: Delay) -> None:
    """Store the delay of an open camera in its mode, in place of any earlier one."""
    key = DelayKey.of(camera)
    _write([*(stored for stored in stored_delays() if stored.mode != key), StoredDelay(mode=key, delay=delay)])


def forget_delay(number: int) -> StoredDelay:
    """Remove and return the delay at this place in `stored_delays`, from 1. Raises `RtgazeError` if there is none."""
    delays = stored_delays()
    if not 1 <= number <= len(delays):
        raise RtgazeError(f"There is no stored delay {number}. List them with `rtgaze doctor`.")
    forgotten = delays.pop(number - 1)
    _write(delays)
    return forgotten


def describe_delay(delay: Delay | None) -> str:
    """Return a sentence that tells the user whether a delay is subtracted."""
    if delay is None:
        return "The camera's delay is not measured for this mode, so times are late by it. See `rtgaze doctor --flash`."
    return f"The camera's delay of {delay} is subtracted from its times."


def _write(delays: list[StoredDelay]) -> None:
    delays_path().parent.mkdir(parents=True, exist_ok=True)
    with replacing(delays_path()) as scratch:
        scratch.write_bytes(STORE.dump_json(delays, indent=2) + b"\n")


class LightMeter:
    """Notes the brightness of a camera's frames, on a thread of its own, and keeps no image.

    It runs inside a `with` block. Leaving that closes the camera, and raises any error that reading it gave.
    """

    def __init__(self, camera: Source) -> None:
        self.stopped = threading.Event()
        self._camera, self._rows = camera, list[tuple[float, float]]()
        self._fault: Exception | None = None
        self._thread = threading.Thread(target=self._watch, name="light", daemon=True)

    def __enter__(self) -> "LightMeter":
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stopped.set()
        self._thread.join(STUCK_S)  # a frozen camera's read never returns
        if self._fault:
            raise self._fault

    def readings(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each frame's time, with no stored delay subtracted, and its grey level from 0 to 255."""
        times_s, brightness = np.reshape(self._rows, (-1, 2)).T
        return times_s + self._camera.info.delay_s, brightness

    def _watch(self) -> None:
        reformatter = VideoReformatter()
        try:
            with closing(self._camera):
                for frame in self._camera.frames(local_clock(), self.stopped):
                    grey = reformatter.reformat(frame.picture, GRID, GRID, "gray", interpolation="AREA", threads=1)
                    # A rolling shutter exposes each row at another time, and the eyes are near the middle.
                    self._rows.append((frame.time, float(grey.to_ndarray()[MIDDLE, MIDDLE].mean())))
        except Exception as error:
            self._fault = error
        finally:
            self.stopped.set()


class Estimate(NamedTuple):
    """A delay as the flashes measured it."""

    delay_ms: float
    uncertainty_ms: float  # half of a 95% interval


def estimate_delay(times_s: np.ndarray, brightness: np.ndarray, flips_s: np.ndarray) -> Estimate:
    """Estimate how late a camera sees the screen's light.

    A frame places a change of light only to within a period. But the flips fall anywhere between frames, so the mean
    of many, lined up at their flips, is a smooth step. The delay is where that step is half done: the middle of an
    exposure. Noise and the flicker of lamps know nothing of the flips, and average out. Automatic exposure answers a
    few frames later, so the step's levels are read close to it. Gamma and clipping move a rise as far one way as a
    fall the other.

    Args:
        times_s: The frames' uncorrected times, (n,).
        brightness: Their grey levels, (n,).
        flips_s: The times at which the screen turned bright and dark by turns, bright first, (m,).

    Raises:
        RtgazeError: The number would be doubtful.
    """
    flips_s = flips_s[: len(flips_s) // 2 * 2].reshape(-1, 2)
    if len(times_s):
        flips_s = flips_s[(flips_s[:, 0] + LAGS_S[0] > times_s[0]) & (flips_s[:, 1] + LAGS_S[-1] < times_s[-1])]
    if not len(times_s) or flips_s.size < FEWEST_FLIPS:
        raise RtgazeError("The camera sent too few frames while the screen flashed. Check its cable.")
    period_s = float(np.median(np.diff(times_s)))
    period = int(np.clip(round(1000 * period_s), 15, 140))  # in lags; a display needs a refresh to change
    # (flash, rise or fall, lag), with each fall turned into a rise
    responses = np.interp(flips_s[..., None] + LAGS_S, times_s, brightness) * [[1], [-1]]

    steps = responses[..., 2 * period :] - responses[..., : -2 * period]
    steepest = int(steps.mean(axis=(0, 1)).argmax())
    sizes = steps[..., steepest]
    if (sizes.mean(axis=0) < np.maximum(LEAST_STEP, LEAST_STEP_TO_SCATTER * sizes.std(axis=0))).any():
        raise RtgazeError(UNSEEN)

    def rise_and_fall_ms(flashes: np.ndarray) -> list[float]:
        return [1000 * _half_way_s(curve, steepest + period, period) for curve in flashes.mean(axis=0)]

    def delay_ms(flashes: np.ndarray) -> float:
        return sum(rise_and_fall_ms(flashes)) / 2

    found_ms, count = delay_ms(responses), len(responses)
    draws = np.random.default_rng(0).integers(count, size=(RESAMPLES, count))
    # 2.2 and not 1.96, as there are only some twenty flashes to draw from.
    chance_ms = 2.2 * np.std([delay_ms(responses[draw]) for draw in draws], ddof=1)
    drift_ms = abs(delay_ms(responses[: count // 2]) - delay_ms(responses[count // 2 :])) / 2
    lopsided_ms = np.ptp(rise_and_fall_ms(responses)) / 3  # under heavy clipping the two do not quite cancel
    locking_ms = _locking_ms(times_s, flips_s.ravel(), period_s)
    uncertainty_ms = math.hypot(max(chance_ms, drift_ms, 1), lopsided_ms, locking_ms)
    if found_ms > LONGEST_DELAY_MS:
        raise RtgazeError(UNSEEN)
    if uncertainty_ms > MOST_UNCERTAINTY_MS:
        raise RtgazeError(
            f"The delay is too unsure to use (± {uncertainty_ms:.0f} ms). "
            "Close other programs, fix `exposure=`, and let more of the screen's light reach the camera."
        )
    if found_ms < 0:
        raise RtgazeError("The light seemed to change before the flip, so a clock is wrong. Close other programs.")
    return Estimate(round(found_ms, 1), round(uncertainty_ms, 1))


def _half_way_s(curve: np.ndarray, near: int, period: int) -> float:
    """Where a rising curve passes the middle between its foot and its top, each within two periods of `near`."""
    start = max(near - 2 * period, 0)
    foot = start + int(curve[start:near].argmin())
    top = near + int(curve[near : near + 2 * period].argmax())
    below = curve[foot : top + 1] < (curve[foot] + curve[top]) / 2
    return float(LAGS_S[foot] + (below.sum() - 0.5) / 1000)


def _locking_ms(times_s: np.ndarray, flips_s: np.ndarray, period_s: float) -> float:
    """The error that no averaging removes, if the camera keeps step with the display.

    At 30 and 60 Hz the flips can fall on just two places between frames, and a short exposure sees nothing between.
    """
    phases = (flips_s - times_s[np.searchsorted(times_s, flips_s) - 1]) / period_s
    places = np.arange(1, 7)
    bunching = np.abs(np.exp(2j * np.pi * places[:, None] * phases).mean(axis=1))
    real = len(phases) * bunching**2 > 7  # Rayleigh's test, at 0.001
    return 1000 * float((real * bunching * period_s / (2 * places)).max())
