"""What the emulated computer does with its webcam. It leaves what each step printed in the folder that it is given.

The steps are forked from this process, because an emulated Python is slow to import anything.
"""

import fcntl
import multiprocessing
import struct
import sys
import time
from contextlib import suppress
from pathlib import Path

import rtgaze.cli.run
import rtgaze.live.probe  # noqa: F401
from rtgaze.capture.camera import choose_mode
from rtgaze.capture.devices import find_camera, list_cameras
from rtgaze.cli.main import main

LACKING = ["--camera-size", "300x200", "--fps", "4.5"]  # the nearest is small and slow enough for an emulator
PATIENCE_S = 90
ASKED = [{}, {"fps": 10}, {"size_px": (700, 500), "fps": 25}, {"fps": 240}, {"calibrated_px": (640, 480)}]
SET_CONTROL, DISCONNECT, DAMAGE_A_FRAME = 0xC008561C, 0xF0F041, 0xF0F042


def start(log, *arguments):
    def command():
        sys.argv = ["rtgaze", *map(str, arguments)]
        sys.stdout = sys.stderr = log.open("w", buffering=1)
        main()

    (process := multiprocessing.get_context("fork").Process(target=command, daemon=True)).start()
    return process


def press(control):
    with Path("/dev/video0").open("rb") as node:
        fcntl.ioctl(node, SET_CONTROL, struct.pack("Ii", control, 1))


def wait_for(recorder, file, done):
    deadline = time.monotonic() + PATIENCE_S
    while not (file.exists() and done(file.read_text())):
        assert recorder.is_alive()
        assert time.monotonic() < deadline
        time.sleep(0.3)


def record(out):
    recorder = start(out / "record.txt", "record", out / "p1", "--setup", "none", *LACKING)
    frames = out / "p1" / "frames.csv"
    wait_for(recorder, frames, lambda text: text.count("\n") > 5)
    press(DAMAGE_A_FRAME)
    start(out / "busy.txt", "stream", "--setup", "none", *LACKING).join()
    markers = frames.with_name("markers.csv")
    for _ in range(PATIENCE_S // 5):  # on a busy computer it can fall into a gap that has another cause
        if "unplugged" not in markers.read_text():
            with suppress(OSError):  # vivid comes back only once every program has closed it
                press(DISCONNECT)
            time.sleep(5)
    wait_for(recorder, markers, lambda text: "stop" in text.partition("unplugged")[2])
    back = time.monotonic()  # which is LSL's clock
    wait_for(recorder, frames, lambda text: float(text.splitlines()[-2].split(",")[1]) > back + 3)
    recorder.terminate()
    recorder.join()


if __name__ == "__main__":
    out, camera = Path(sys.argv[1]), find_camera("0", list_cameras())
    (out / "modes.txt").write_text("\n".join(str(choose_mode(camera, **asked)[0]) for asked in ASKED))
    start(out / "doctor.txt", "doctor", *LACKING).join()
    record(out)
    (out / "finished").touch()
