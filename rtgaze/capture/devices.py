"""Find cameras, read the modes that they offer, and open one in a mode.

Each system has an FFmpeg input of its own: V4L2 on Linux, DirectShow on Windows and AVFoundation on macOS. All that
differs between them is in this module.
"""

import math
import re
import struct
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from io import FileIO
from itertools import count, product
from pathlib import Path
from typing import NamedTuple

import av
import cv2
from av.container import InputContainer

from rtgaze.core.errors import RtgazeError

INPUT = {"win32": "dshow", "darwin": "avfoundation"}.get(sys.platform, "v4l2")
LIST_THEM = "list the cameras with `rtgaze doctor`"
SAME_RATE = 0.01  # 29.97 Hz passes for 30 Hz
INFRARED = re.compile(r"\bIR\b|infrared", re.IGNORECASE)
MAC_IDS = re.compile(r" +\[uid:.*")  # newer FFmpeg adds a camera's unique id and serial number to its name

# From linux/videodev2.h
ENUM_FMT, ENUM_FRAMESIZES, ENUM_FRAMEINTERVALS = 0xC0405602, 0xC02C564A, 0xC034564B
VIDEO_CAPTURE = DISCRETE = 1
V4L2_FORMATS = {  # FFmpeg's codec and pixel format for each of V4L2's codes
    b"MJPG": ("mjpeg", ""),
    b"JPEG": ("mjpeg", ""),
    b"H264": ("h264", ""),
    b"YUYV": ("rawvideo", "yuyv422"),
    b"UYVY": ("rawvideo", "uyvy422"),
    b"NV12": ("rawvideo", "nv12"),
    b"YU12": ("rawvideo", "yuv420p"),
    b"BGR3": ("rawvideo", "bgr24"),
    b"RGB3": ("rawvideo", "rgb24"),
    b"GREY": ("rawvideo", "gray"),
    b"Y16 ": ("rawvideo", "gray16le"),
}


class Device(NamedTuple):
    """A camera that the system lists."""

    number: int
    name: str
    address: str  # what FFmpeg opens
    identity: str  # the same from run to run, which a Mac's address is not


class Mode(NamedTuple):
    """A frame size, rate and format in which a camera can run."""

    size_px: tuple[int, int]
    fps: float
    codec: str = "mjpeg"
    pixel_format: str = ""  # of raw frames, if the system says

    def __str__(self) -> str:
        return f"{self.size_px[0]}x{self.size_px[1]} at {self.fps:.4g} Hz"

    @property
    def grey(self) -> bool:
        """Whether its pictures have no colour."""
        return self.pixel_format.startswith("gray")


DEFAULT_MODE = Mode((1280, 720), 30)


def list_cameras() -> list[Device]:
    """Return the cameras in order of number, without microphones, screens and devices that carry no pictures."""
    if INPUT == "dshow":  # FFmpeg's own enumeration fails on a computer that has no microphone
        listed = re.findall(r'"(.*)" \((.*)\)\n +Alternative name "(.*)"', _listing("", list_devices="1"))
        named = [(name, f"video={address}") for name, kinds, address in listed if kinds != "audio"]
        return [Device(number, name, address, address) for number, (name, address) in enumerate(named)]
    cameras: list[Device] = []
    if INPUT == "avfoundation":
        video = _listing("", list_devices="1").partition("audio devices:")[0]
        for index, name in re.findall(r"^\[(\d+)\] (?!Capture screen)(.*)", MAC_IDS.sub("", video), re.MULTILINE):
            twins = sum(camera.name == name for camera in cameras)
            cameras.append(Device(int(index), name, index, f"{name} {twins + 1}" if twins else name))
        return cameras
    with suppress(av.FFmpegError):
        for node in av.enumerate_input_devices(INPUT):
            # A USB camera has a second node, of the same name, for metadata. That one lists no format.
            if (number := node.name.removeprefix("/dev/video")).isdigit() and _v4l2_formats(node.name):
                cameras.append(Device(int(number), node.description, node.name, node.name))
    return sorted(cameras)


def is_infrared(device: Device) -> bool:
    """Return whether the camera's name says that it is infrared, or it offers only grey pictures."""
    return bool(INFRARED.search(device.name)) or {mode.grey for mode in list_modes(device)} == {True}


def find_camera(wanted: str, cameras: list[Device]) -> Device:
    """Return the one of `cameras` that has this number or address, or this in its name.

    "0" is the default everywhere, so it stands for the first camera that is not infrared.

    Raises:
        RtgazeError: No camera matches, or several do.
    """
    if wanted == "0" and cameras:
        return next((camera for camera in cameras if len(cameras) == 1 or not is_infrared(camera)), cameras[0])
    matches = [c for c in cameras if wanted in (str(c.number), c.name) or str(Path(wanted).resolve()) == c.address]
    if not matches and not wanted.isdigit():
        matches = [c for c in cameras if wanted.casefold() in c.name.casefold()]
    if len(matches) > 1:
        raise RtgazeError(f"{len(matches)} cameras match '{wanted}'. Give a number; {LIST_THEM}.")
    if not matches:
        what = f"camera {wanted}" if wanted.isdigit() else f"file or camera named '{wanted}'"
        raise RtgazeError(f"There is no {what}. Check that it is there and that you may use it, or {LIST_THEM}.")
    return matches[0]


def find_again(device: Device, cameras: list[Device]) -> Device:
    """Return `device`, which was one of `cameras`, as it is listed now.

    After a camera has been unplugged, its number may have changed, or gone to another camera.

    Raises:
        RtgazeError: It is not there, or cannot be told from another of the same name.
    """
    twins = {camera.address for camera in cameras if camera.name == device.name and camera != device}
    alike = [camera for camera in list_cameras() if camera.name == device.name]
    matches = [camera for camera in alike if camera.address not in twins]
    if len(matches) != 1 or len(alike) <= len(twins):
        raise RtgazeError(f"The camera ({device.name}) is gone. Plug it in.")
    return matches[0]


def list_modes(device: Device, wanted: Mode = DEFAULT_MODE) -> list[Mode]:
    """Return the modes that a camera offers, in its own order. The list is empty if the camera does not say.

    A range of sizes or rates is given as its two ends and the value in it that is nearest to `wanted`.
    """
    read = {"v4l2": _v4l2_modes, "dshow": _dshow_modes, "avfoundation": _avfoundation_modes}[INPUT]
    return list(dict.fromkeys(read(device.address, wanted)))


def nearest_mode(modes: Iterable[Mode], wanted: Mode) -> Mode:
    """Return the mode that is nearest to `wanted`. The frame rate is never given up for a size or a format."""

    def distance(mode: Mode) -> tuple[float, ...]:
        missing_hz = wanted.fps - mode.fps
        return (
            mode.grey,  # on a colour camera, this is its infrared sensor
            round(missing_hz) if missing_hz > SAME_RATE * wanted.fps else -1,
            sum(abs(math.log(side / asked)) for side, asked in zip(mode.size_px, wanted.size_px, strict=True)),
            round(abs(missing_hz)),
            mode.codec != wanted.codec,
            mode.codec not in ("mjpeg", "rawvideo"),  # other codecs hold frames back
            abs(missing_hz),
        )

    return min(modes, key=distance)


def open_device(device: Device, mode: Mode) -> InputContainer:
    """Open a camera in one of its modes.

    Raises:
        RtgazeError: It cannot be opened. The message lists each size that it offers, with its highest rate.
    """
    options = {"video_size": "{}x{}".format(*mode.size_px)}
    rates_hz = [mode.fps]
    if INPUT == "v4l2" and mode.codec:
        options["input_format"] = mode.pixel_format or mode.codec
    if INPUT == "dshow":
        # The device's own times can be made up, and the usual buffer holds less than one large frame.
        options |= {"use_video_device_timestamps": "0", "rtbufsize": "64M"}
        # PyAV cannot ask it for a codec. In that case it takes the camera's first format of this size and rate.
        options |= {"pixel_format": mode.pixel_format} if mode.pixel_format else {}
        # It lists rounded rates, and then insists on their very period, in steps of 100 ns.
        rates_hz.append(1 / (1 / mode.fps + 1e-7))
    for rate_hz in rates_hz:
        try:
            return av.open(device.address, format=INPUT, container_options=options | {"framerate": f"{rate_hz:.7f}"})
        except av.FFmpegError as error:
            cause = error.strerror
    fastest = {each.size_px: str(each) for each in sorted(list_modes(device))}
    raise RtgazeError(
        f"Camera {device.number} ({device.name}) cannot be opened in {mode} ({cause}). "
        "Close any program that is using it, allow camera access, or try another `camera_size=` or `fps=`. "
        f"It offers {', '.join(fastest.values()) or 'no list of modes'}."
    )


def set_exposure(device: Device, exposure_ms: float | None) -> float | None:
    """Fix a camera's exposure, or make it automatic if `exposure_ms` is None.

    FFmpeg cannot do this, but a USB camera keeps what OpenCV sets.

    Returns:
        The exposure that the camera then reports, in ms, or None if it is automatic.

    Raises:
        RtgazeError: The camera or the system does not allow it.
    """
    if INPUT == "avfoundation":
        raise RtgazeError("macOS does not let rtgaze set the exposure. Leave out `exposure=`.")
    linux = INPUT == "v4l2"
    capture = cv2.VideoCapture(device.number, cv2.CAP_V4L2 if linux else cv2.CAP_DSHOW)
    try:
        automatic, manual = (3, 1) if linux else (1, 0)
        capture.set(cv2.CAP_PROP_AUTO_EXPOSURE, automatic if exposure_ms is None else manual)
        if exposure_ms is None:
            return None
        # V4L2 counts tenths of a millisecond, and DirectShow powers of two of a second.
        if not capture.set(cv2.CAP_PROP_EXPOSURE, round(exposure_ms * 10 if linux else math.log2(exposure_ms / 1000))):
            raise RtgazeError(f"Camera {device.number} is busy or has no manual exposure. Leave out `exposure=`.")
        delivered = capture.get(cv2.CAP_PROP_EXPOSURE)
        return delivered / 10 if linux else 1000 * 2**delivered
    finally:
        capture.release()


def _listing(address: str, **options: str) -> str:
    """What FFmpeg logs when it opens `address` with options that make it print a list and give up."""
    level = av.logging.get_level()
    av.logging.set_level(av.logging.INFO)
    try:
        with av.logging.Capture() as log, suppress(av.FFmpegError):
            av.open(address, format=INPUT, container_options=options).close()
    finally:
        av.logging.set_level(level)
    return "".join(message for _, _, message in log)


def _avfoundation_modes(address: str, wanted: Mode) -> Iterator[Mode]:
    # FFmpeg lists them only on refusing one, and of each range of rates it accepts only the highest.
    for width, height, fps in re.findall(r"(\d+)x(\d+)@\[\S+ ([\d.]+)\]fps", _listing(address, video_size="1x1")):
        yield Mode((int(width), int(height)), float(fps), "rawvideo")


def _dshow_modes(address: str, wanted: Mode) -> Iterator[Mode]:
    end = r"s=([1-9]\d*)x([1-9]\d*) fps=(\d[\d.e+-]*)"
    line = rf"(?:vcodec=(\w+)|pixel_format=(\w+)) +min {end} max {end}"
    for codec, pixel_format, *ends in re.findall(line, _listing(address, list_options="1")):
        sizes = _sizes_within(wanted, (int(ends[0]), int(ends[1])), (int(ends[3]), int(ends[4])))
        for size_px, fps in product(sizes, _rates_within(wanted, float(ends[2]), float(ends[5]))):
            yield Mode(size_px, fps, codec or "rawvideo", pixel_format)


def _v4l2_modes(address: str, wanted: Mode) -> Iterator[Mode]:
    # FFmpeg lists no rates, so the driver itself is asked.
    for code in filter(V4L2_FORMATS.__contains__, _v4l2_formats(address)):
        number = int.from_bytes(code, "little")
        for _, _, kind, *size in _v4l2_list(address, ENUM_FRAMESIZES, number):
            # One size is a width and a height. A range is the least, the most and the step of each.
            low, high = [(size[0], size[1])] * 2 if kind == DISCRETE else [(size[0], size[3]), (size[1], size[4])]
            for size_px in _sizes_within(wanted, low, high):
                for *_, kind, short_s, per_short, long_s, per_long, _, _, _, _ in _v4l2_list(
                    address, ENUM_FRAMEINTERVALS, number, *size_px
                ):
                    fastest = per_short / max(short_s, 1)
                    slowest = fastest if kind == DISCRETE else per_long / max(long_s, 1)
                    for fps in _rates_within(wanted, slowest, fastest):
                        yield Mode(size_px, fps, *V4L2_FORMATS[code])


def _v4l2_formats(address: str) -> list[bytes]:
    return [words[11].to_bytes(4, "little") for words in _v4l2_list(address, ENUM_FMT, VIDEO_CAPTURE)]


def _v4l2_list(address: str, request: int, *inputs: int) -> list[tuple[int, ...]]:
    """The answers, as 32-bit words, to one of V4L2's requests that take an index and then `inputs`."""
    import fcntl  # only now, as Windows has none

    length = (request >> 16 & 0x3FFF) // 4  # a request's number holds the size of its struct
    layout, answers = struct.Struct(f"{length}I"), []
    with suppress(OSError), FileIO(address) as node:  # an index past the end is an error
        for index in count():
            question = layout.pack(index, *inputs, *[0] * (length - 1 - len(inputs)))
            answers.append(layout.unpack(fcntl.ioctl(node, request, question)))
    return answers


def _sizes_within(wanted: Mode, low: tuple[int, int], high: tuple[int, int]) -> list[tuple[int, int]]:
    width, height = (sorted(sides)[1] for sides in zip(low, wanted.size_px, high, strict=True))
    return list(dict.fromkeys([high, (width, height), low]))


def _rates_within(wanted: Mode, low: float, high: float) -> list[float]:
    return [fps for fps in (high, sorted((low, wanted.fps, high))[1], low) if fps > 0]
