"""Find and open cameras, through each system's FFmpeg input."""

import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import av
from av.container import InputContainer

from rtgaze.core.errors import RtgazeError

INPUTS = {"win32": "dshow", "darwin": "avfoundation"}
SYSFS = Path("/sys/class/video4linux")
LIST_THEM = "list the cameras with `rtgaze doctor`"


class Device(NamedTuple):
    number: int
    name: str
    address: str  # what FFmpeg opens


def input_format() -> str:
    return INPUTS.get(sys.platform, "v4l2")


def _listing(address: str, **options: str) -> str:
    """What FFmpeg logs when it is asked to open `address` with options that make it print a list and give up."""
    level = av.logging.get_level()
    av.logging.set_level(av.logging.INFO)
    try:
        with av.logging.Capture() as log, suppress(av.FFmpegError):
            av.open(address, format=input_format(), container_options=options).close()
    finally:
        av.logging.set_level(level)
    return "".join(message for _, _, message in log)


def list_cameras() -> list[Device]:
    if input_format() == "dshow":  # FFmpeg's own enumeration fails on a computer that has no microphone
        listed = re.findall(r'"(.*)" \((.*)\)\n +Alternative name "(.*)"', _listing("", list_devices="1"))
        named = [(name, f"video={address}") for name, kinds, address in listed if kinds != "audio"]
        return [Device(number, *camera) for number, camera in enumerate(named)]
    try:
        found = av.enumerate_input_devices(input_format())
    except (av.FFmpegError, OSError):  # Linux without the video subsystem
        return []
    cameras = [
        device
        for device in found
        if device.media_types != ["audio"] and not device.description.startswith("Capture screen")
    ]
    if input_format() == "v4l2":  # listed in directory order, and known to users by the node's number
        nodes = sorted(Device(int(d.name.rpartition("video")[2]), d.description, d.name) for d in cameras)
        # A USB camera has a second node of the same name, which carries no pictures.
        parts = [(node.name, (SYSFS / f"video{node.number}" / "device").resolve()) for node in nodes]
        return [node for index, node in enumerate(nodes) if parts[index] not in parts[:index]]
    return [Device(number, d.description, d.name) for number, d in enumerate(cameras)]


def find_camera(wanted: str) -> Device:
    """By number, by address, or by part of its name."""
    cameras = list_cameras()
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
    """`device`, one of `cameras`, as it is listed now. Its number may have changed, or gone to another camera."""
    twins = {camera.address for camera in cameras if camera.name == device.name and camera != device}
    alike = [camera for camera in list_cameras() if camera.name == device.name]
    matches = [camera for camera in alike if camera.address not in twins]
    if len(matches) != 1 or len(alike) <= len(twins):
        raise RtgazeError(f"The camera ({device.name}) is gone. Plug it in.")
    return matches[0]


def open_device(device: Device, size_px: tuple[int, int], fps: float) -> tuple[InputContainer, float | None]:
    """With its rate, where FFmpeg would only guess that."""
    system, size = input_format(), f"{size_px[0]}x{size_px[1]}"
    mode = {"video_size": size, "framerate": f"{fps:g}"}
    if system == "v4l2":  # MJPEG can be recorded as it comes, and USB carries it at full rate
        tries = [mode | {"input_format": "mjpeg"}, mode]
    else:  # these take only a rate that the camera lists, and some list 29.97 for 30
        tries = [mode, mode | {"framerate": f"{fps / 1.001:.5f}"}]
    if system == "dshow":
        # PyAV cannot ask it for a codec, so it takes the camera's first format with this size and rate.
        # The device's own times can be made up, and the usual buffer holds less than one large frame.
        tries = [options | {"use_video_device_timestamps": "0", "rtbufsize": "64M"} for options in tries]
    failures = []
    for options in tries:
        try:
            container = av.open(device.address, format=system, container_options=options)
            return container, float(options["framerate"]) if system == "avfoundation" else None
        except av.FFmpegError as error:
            failures.append(error.strerror)
    raise RtgazeError(
        f"Camera {device.number} ({device.name}) cannot be opened at {size} and {fps:g} Hz ({failures[-1]}). "
        "Close any program that is using it, allow camera access, or try another --camera-size or --fps."
    )
