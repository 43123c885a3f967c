"""Cameras on Windows and macOS, from listings in the form that FFmpeg logs, and the choice among a camera's modes.

tests/systems/test_vivid.py has Linux, with a real driver.
"""

import errno
from datetime import date
from types import SimpleNamespace

import av
import pytest
from typer.testing import CliRunner

from rtgaze import RtgazeError
from rtgaze.capture import delays, devices
from rtgaze.capture.camera import choose_mode
from rtgaze.capture.devices import Device, Mode
from rtgaze.capture.source import Delay, SourceInfo
from rtgaze.cli.doctor import SUMMARY
from rtgaze.cli.main import app

WINDOWS = {
    "": """\
"Integrated IR Camera" (video)
  Alternative name "@device_pnp_\\\\?\\usb#vid_04f2&mi_02#ir"
"Logi "HD" (USB) Webcam" (video)
  Alternative name "@device_pnp_\\\\?\\usb#vid_046d#SERIAL77"
"Virtual Camera" (none)
  Alternative name "@device_sw_{860BB310}"
Could not enumerate audio only devices (or none found).
""",
    "video=@device_pnp_\\\\?\\usb#vid_046d#SERIAL77": """\
DirectShow video device options (from video devices)
 Pin "Capture" (alternative pin name "0")
  pixel_format=yuyv422  min s=640x480 fps=5 max s=640x480 fps=30
  pixel_format=yuyv422  min s=640x480 fps=5 max s=640x480 fps=30 (tv, bt470bg/bt709/unknown, topleft)
  pixel_format=yuyv422  min s=1280x720 fps=5 max s=1280x720 fps=10
  pixel_format=nv12  min s=1920x1080 fps=5 max s=1920x1080 fps=5
  unknown compression type 0x3147504A  min s=320x240 fps=5 max s=320x240 fps=120
  vcodec=h264  min s=1280x720 fps=5 max s=1280x720 fps=30
  vcodec=mjpeg  min s=640x480 fps=5 max s=640x480 fps=60.0002
  vcodec=mjpeg  min s=1280x720 fps=5 max s=1280x720 fps=30 (pc, bt470bg/bt709/unknown, center)
""",
}
MAC = {
    "": """\
AVFoundation video devices:
[0] Alice’s iPhone Camera  [uid:3F45E80A-0176-46F7-B185-BB9E2C0E82E3]
[1] HD Webcam  [uid:0x1100002ca31020] [serial:SERIAL77]
[2] HD Webcam
[3] Capture screen 0
AVFoundation audio devices:
[0] MacBook Air Microphone  [uid:BuiltInMicrophoneDevice]
""",
    "0": """\
Selected video size (1x1) is not supported by the device.
Supported modes:
  640x480@[15.000000 30.000030]fps
  1280x720@[15.000000 29.970030]fps
  720x1280@[15.000000 30.000030]fps
  1920x1080@[1.000000 60.000240]fps
""",
}


def on(monkeypatch, system, listings):
    """Each opening logs its listing through FFmpeg's own logger, and then fails as a busy camera does."""
    opened = []

    def log_and_fail(address, format, container_options):
        opened.append(container_options)
        for line in listings.get(address, "").splitlines(keepends=True):
            av.logging.log(av.logging.INFO, format, line)
        raise av.FFmpegError(errno.EIO, "I/O error")

    monkeypatch.setattr(devices, "INPUT", system)
    monkeypatch.setattr(av, "open", log_and_fail)
    return opened


def find(wanted):
    return devices.find_camera(wanted, devices.list_cameras())


def test_windows_without_a_microphone_finds_cameras_by_number_or_name_and_passes_over_infrared(monkeypatch):
    on(monkeypatch, "dshow", WINDOWS)
    assert [find(wanted).number for wanted in ("0", "1", "2", "usb", "IR Cam")] == [1, 1, 2, 1, 0]
    assert find("1").name == 'Logi "HD" (USB) Webcam'
    with pytest.raises(RtgazeError, match="2 cameras match"):
        find("camera")
    with pytest.raises(RtgazeError, match=r"no camera 3.*rtgaze doctor"):
        find("3")


def test_a_mac_lists_cameras_without_serial_numbers_screens_or_microphones(monkeypatch):
    on(monkeypatch, "avfoundation", MAC)
    assert devices.list_cameras()[1:] == [(1, "HD Webcam", "1", "HD Webcam"), (2, "HD Webcam", "2", "HD Webcam 2")]


CHOICES = {
    "the default is compressed, as raw frames are slow": ("dshow", {}, Mode((1280, 720), 30)),
    "the rate outranks the size": ("dshow", {"fps": 60}, Mode((640, 480), 60)),
    "a slow large size is left": ("dshow", {"size_px": (1920, 1080)}, Mode((1280, 720), 30)),
    "a rate within a range": ("dshow", {"size_px": (640, 480), "fps": 24}, Mode((640, 480), 24)),
    "too high a rate gives the highest": ("dshow", {"fps": 200}, Mode((640, 480), 60.0002)),
    "a calibration's size outranks all": (
        "dshow",
        {"size_px": (640, 480), "calibrated_px": (1920, 1080)},
        Mode((1920, 1080), 5, "rawvideo", "nv12"),
    ),
    "29.97 Hz is 30 Hz": ("avfoundation", {}, Mode((1280, 720), 29.97003, "rawvideo")),
    "a Mac has only a range's top": ("avfoundation", {"fps": 20}, Mode((1280, 720), 29.97003, "rawvideo")),
    "a size that it lacks": ("avfoundation", {"size_px": (800, 600)}, Mode((640, 480), 30.00003, "rawvideo")),
}


@pytest.mark.parametrize(("system", "asked", "expected"), CHOICES.values(), ids=CHOICES)
def test_the_nearest_mode_is_taken(monkeypatch, system, asked, expected):
    on(monkeypatch, system, MAC if system == "avfoundation" else WINDOWS)
    mode, note = choose_mode(find("0"), **asked)
    assert mode == expected
    as_asked = str(mode).replace("29.97", "30") == str(Mode(asked.get("size_px", (1280, 720)), asked.get("fps", 30)))
    assert (note == "") if as_asked else (f"runs in {mode}" in note)


def test_a_colour_cameras_fast_infrared_mode_is_never_taken():
    modes = [Mode((340, 340), 60, "rawvideo", "gray"), Mode((640, 480), 30)]
    assert devices.nearest_mode(modes, Mode((340, 340), 60)) == modes[1]


def test_a_mode_with_a_stored_delay_wins_unless_another_is_asked_for(monkeypatch, tmp_path):
    def measure(width_px, height_px, codec):
        mode = {"width_px": width_px, "height_px": height_px, "fps": 30, "codec": codec}
        info = SourceInfo(kind="camera", name=device.name, timestamps="arrival", **mode)
        delay = Delay(ms=84, uncertainty_ms=2, measured=date(2026, 5, 1), display="display 0")
        delays.remember_delay(SimpleNamespace(identity=device.identity, info=info), delay)

    monkeypatch.setenv("RTGAZE_DELAYS", str(tmp_path / "delays.json"))
    on(monkeypatch, "dshow", WINDOWS)
    device = find("1")
    measure(640, 480, "rawvideo")
    mode, note = choose_mode(device)
    assert mode == choose_mode(device, (640, 480), 30)[0] == Mode((640, 480), 30, "rawvideo", "yuyv422")
    assert "because its delay is stored" in note
    for asked in ({"size_px": (1280, 720)}, {"fps": 15}, {"exposure_ms": 15}, {"calibrated_px": (1280, 720)}):
        assert choose_mode(device, **asked)[0].size_px == (1280, 720)
    measure(1280, 720, "mjpeg")
    assert choose_mode(device) == (Mode((1280, 720), 30), "")


def test_a_camera_that_lists_no_modes_is_asked_for_the_wanted_one(monkeypatch):
    on(monkeypatch, "dshow", WINDOWS)
    assert choose_mode(find("2"), (320, 240), 15) == (Mode((320, 240), 15, ""), "")


def test_a_failure_lists_the_modes_after_both_periods_that_a_rounded_rate_may_mean(monkeypatch):
    opened = on(monkeypatch, "dshow", WINDOWS)
    with pytest.raises(RtgazeError, match=r"Close any program.* 640x480 at 60 Hz, 1280x720 at 30 Hz, 1920x1080 at 5"):
        devices.open_device(find("1"), Mode((640, 480), 29.9701))
    assert [int(1e7 / float(asked["framerate"])) for asked in opened if "framerate" in asked] == [333665, 333666]


def test_doctors_summary_has_the_modes_and_no_personal_data(monkeypatch):
    on(monkeypatch, "avfoundation", MAC)
    listing, summary = CliRunner().invoke(app, ["doctor"]).output.split(SUMMARY)
    assert "Camera 0: Alice’s iPhone Camera" in listing
    assert "1280x720 rawvideo at 29.97 Hz" in summary
    assert [word for word in ("Alice", "SERIAL77", "3F45", "/") if word in summary] == []


NOW_LISTED = {
    "under a new number": ({0: "Laptop", 2: "USB", 6: "USB"}, 6),
    "beside another camera that took its number": ({2: "USB", 4: "Laptop", 6: "USB"}, 6),
    "never as its twin": ({0: "Laptop", 2: "USB"}, None),
    "never as its twin under a new number": ({0: "Laptop", 4: "USB"}, None),
}


@pytest.mark.parametrize(("names", "expected"), NOW_LISTED.values(), ids=NOW_LISTED)
def test_a_camera_is_found_again(monkeypatch, names, expected):
    def listed(names):
        return [Device(number, name, *[f"/dev/video{number}"] * 2) for number, name in names.items()]

    before = listed({0: "Laptop", 2: "USB", 4: "USB"})
    monkeypatch.setattr(devices, "list_cameras", lambda: listed(names))
    if expected is None:
        with pytest.raises(RtgazeError, match="is gone"):
            devices.find_again(before[2], before)
    else:
        assert devices.find_again(before[2], before).number == expected
