"""Beeps on the default audio device, each with the time at which it leaves that device."""

from collections import deque
from concurrent.futures import Future
from typing import Any

import numpy as np
from pylsl import local_clock

from rtgaze.core.errors import RtgazeError

PITCH_HZ = 300
FADE_S = 0.01
LOUDNESS = 0.5


class Speaker:
    """An open audio device. It plays silence between beeps, since a sleeping device would swallow their start.

    Args:
        beep_s: The length of each beep.

    Raises:
        RtgazeError: There is no audio device, or no PortAudio library.
    """

    def __init__(self, beep_s: float) -> None:
        try:
            import sounddevice  # raises OSError without the PortAudio library
        except OSError as error:
            raise RtgazeError("No sound can be played: PortAudio is missing. Install libportaudio2.") from error
        self._waiting: deque[Future[float]] = deque()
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
        self._waiting.append(sounded)
        return sounded

    def close(self) -> None:
        """Release the audio device."""
        self._stream.close()

    def _fill(self, out: np.ndarray, frames: int, times: Any, status: object) -> None:
        if self._waiting:
            self._rest = self._tone
            # Some drivers leave the device's times at zero.
            known = times.outputBufferDacTime and times.currentTime
            ahead_s = times.outputBufferDacTime - times.currentTime if known else self._stream.latency
            self._waiting.popleft().set_result(local_clock() + ahead_s)
        part, self._rest = self._rest[:frames], self._rest[frames:]
        out[:] = 0
        out[: len(part), 0] = part


def tone(duration_s: float, rate_hz: float) -> np.ndarray:
    """Return a beep's samples at `rate_hz`: a sine that fades in and out, so that it does not click."""
    time_s = np.arange(round(duration_s * rate_hz)) / rate_hz
    fade = np.minimum(np.minimum(time_s, duration_s - time_s) / FADE_S, 1)
    return LOUDNESS * fade * np.sin(2 * np.pi * PITCH_HZ * time_s)
