"""Open a named pipe that carries video."""

import os
import select
from pathlib import Path
from threading import Event

import av

from rtgaze.capture.connection import Connection
from rtgaze.core.errors import RtgazeError

OPTIONS = {"protocol_whitelist": "pipe", "probesize": "32", "analyzeduration": "1", "fpsprobesize": "0"}


def connect_pipe(path: Path, closing: Event) -> Connection:
    """Waits for a sender, until `closing` is set."""
    import fcntl  # only now, as Windows has neither it nor such pipes

    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as pipe:  # noqa: PTH123
            try:
                fcntl.flock(pipe, fcntl.LOCK_EX | fcntl.LOCK_NB)  # two readers would each get half of the bytes
            except BlockingIOError:
                raise RtgazeError(f"Another tracker reads the pipe {path}. Stop it, or use its stream.") from None
            except OSError:  # macOS cannot lock a pipe
                pass
            while not select.select([pipe], [], [], 0.1)[0]:
                if closing.is_set():
                    raise RtgazeError(f"Nothing was sent to the pipe {path}. Start its sender.")
            os.set_blocking(pipe.fileno(), True)
            # FFmpeg reads from a duplicate, which keeps the lock.
            container = av.open(f"pipe:{pipe.fileno()}", container_options=OPTIONS)
    except (av.FFmpegError, OSError) as error:
        raise RtgazeError(f"The pipe {path} carries no video ({error.strerror}). Send it Matroska or NUT.") from error
    return Connection(container, path.name)
