"""Beeps and chimes on the default audio device. A beep comes with the time at which it leaves that device."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager
from typing import Any

import numpy as np
from pylsl import local_clock

from rtgaze.core.errors import RtgazeError

PITCH_HZ = 300
FADE_S = 0.01
LOUDNESS = 0.5
NOTE_S = 0.14
# Semitones above the C of 523 Hz. The tune changes, since an infant soon ignores one that repeats.
TUNES = ((0, 4, 7, 12), (12, 7, 9, 4), (7, 12, 7, 12), (0, 7, 4, 9), (9, 7, 4, 0))


class Speaker:
    """An open audio device. It plays silence between beeps, since a sleeping device would swallow their start.

    Args:
        beep_s: The length of each beep.

    Raises:
        RtgazeError: There is no audio device, or no PortAudio library.
    """

    def __init__(self, beep_s: float = 0.1) -> None:
        try:
            import sounddevice  # raises OSError without the PortAudio library
        except OSError as error:
            raise RtgazeError("No sound can be played: PortAudio is missing. Install libportaudio2.") from error
        self._waiting: deque[tuple[np.ndarray, Future[float]]] = deque()
        self._rest = np.empty(0)
        try:
            self._stream = sounddevice.OutputStream(channels=1, latency="low", callback=self._fill)
            self._tone = tone(beep_s, self._stream.samplerate)
            self._stream.start()
        except sounddevice.PortAudioError as error:
            raise RtgazeError(f"No sound can be played ({error}). Connect a speaker or headphones.") from error

    def beep(self) -> Future[float]:
        """Start a beep, and return at once with a future of the sound's onset on LSL's clock."""
        sounded: Future[float] = Future()
        self._waiting.append((self._tone, sounded))
        return sounded

    def chime(self, number: int) -> None:
        """Start the tune of this number, and return at once."""
        self._waiting.append((tune(number, self._stream.samplerate), Future()))

    def close(self) -> None:
        """Release the audio device."""
        self._stream.close()

    def _fill(self, out: np.ndarray, frames: int, times: Any, status: object) -> None:
        if self._waiting:
            self._rest, sounded = self._waiting.popleft()
            # Some drivers leave the device's times at zero.
            known = times.outputBufferDacTime and times.currentTime
            ahead_s = times.outputBufferDacTime - times.currentTime if known else self._stream.latency
            sounded.set_result(local_clock() + ahead_s)
        part, self._rest = self._rest[:frames], self._rest[frames:]
        out[:] = 0
        out[: len(part), 0] = part


@contextmanager
def chiming(say: Callable[[str], object]) -> Iterator[Callable[[int], None]]:
    """Yield a function that plays a numbered tune. If there can be no sound it is silent, and `say` hears why."""
    try:
        speaker = Speaker()
    except RtgazeError as error:
        say(f"The targets are silent. {error}")
        yield lambda number: None
    else:
        with closing(speaker):
            yield speaker.chime


def tune(number: int, rate_hz: float) -> np.ndarray:
    """Return the samples at `rate_hz` of four bell-like notes."""
    time_s = np.arange(round(NOTE_S * rate_hz)) / rate_hz
    envelope = np.minimum(time_s / FADE_S, 1) * (1 - time_s / NOTE_S) ** 2
    pitches_hz = 523.25 * 2 ** (np.array(TUNES[number % len(TUNES)]) / 12)
    return (LOUDNESS * envelope * np.sin(2 * np.pi * pitches_hz[:, None] * time_s)).ravel()


def tone(duration_s: float, rate_hz: float) -> np.ndarray:
    """Return a beep's samples at `rate_hz`: a sine that fades in and out, so that it does not click."""
    time_s = np.arange(round(duration_s * rate_hz)) / rate_hz
    fade = np.minimum(np.minimum(time_s, duration_s - time_s) / FADE_S, 1)
    return LOUDNESS * fade * np.sin(2 * np.pi * PITCH_HZ * time_s)
