"""No camera is at hand, so these check what is asked of FFmpeg and what the user is told."""

import errno
from types import SimpleNamespace

import av
import pytest

from rtgaze import RtgazeError
from rtgaze.capture import devices


def listed(monkeypatch, system, *found):
    monkeypatch.setattr(devices, "input_format", lambda: system)
    entries = [SimpleNamespace(name=name, description=text, media_types=kinds) for name, text, kinds in found]
    monkeypatch.setattr(av, "enumerate_input_devices", lambda _: entries)


def test_a_camera_is_found_by_number_or_by_part_of_its_name(monkeypatch):
    found = [("@mic", "Microphone", ["audio"]), ("@a", "Laptop Camera", ["video"]), ("@b", "USB Camera", ["video"])]
    listed(monkeypatch, "avfoundation", *found)
    assert devices.find_camera("1").address == devices.find_camera("usb").address == "@b"
    with pytest.raises(RtgazeError, match="2 cameras match"):
        devices.find_camera("camera")
    with pytest.raises(RtgazeError, match=r"no camera 2.*rtgaze doctor"):
        devices.find_camera("2")


def test_a_busy_camera_is_tried_as_mjpeg_then_as_anything_and_then_named(monkeypatch):
    listed(monkeypatch, "v4l2", ("/dev/video2", "Webcam", []))
    asked = []

    def busy(address, format, container_options):
        asked.append((address, container_options.get("input_format")))
        av.error.err_check(-errno.EBUSY)

    monkeypatch.setattr(av, "open", busy)
    with pytest.raises(RtgazeError, match=r"Camera 2 \(Webcam\).*busy.*Close any program"):
        devices.open_device(devices.find_camera("2"), (640, 480), 30)
    assert asked == [("/dev/video2", "mjpeg"), ("/dev/video2", None)]


def test_a_usb_cameras_second_node_is_not_listed(monkeypatch, tmp_path):
    for number, port in enumerate("aab"):
        (tmp_path / f"video{number}").mkdir()
        (tmp_path / f"video{number}" / "device").symlink_to(tmp_path / port)
    monkeypatch.setattr(devices, "SYSFS", tmp_path)
    listed(monkeypatch, "v4l2", *[(f"/dev/video{number}", "Webcam", []) for number in (1, 2, 0)])
    assert [camera.number for camera in devices.list_cameras()] == [0, 2]


NOW_LISTED = {
    "under a new number": ({0: "Laptop", 2: "USB", 6: "USB"}, 6),
    "beside another camera that took its number": ({2: "USB", 4: "Laptop", 6: "USB"}, 6),
    "never as its twin": ({0: "Laptop", 2: "USB"}, None),
    "never as its twin under a new number": ({0: "Laptop", 4: "USB"}, None),
}


@pytest.mark.parametrize(("names", "expected"), NOW_LISTED.values(), ids=NOW_LISTED)
def test_a_camera_is_found_again(monkeypatch, names, expected):
    def plug_in(names):
        listed(monkeypatch, "v4l2", *[(f"/dev/video{number}", name, []) for number, name in names.items()])

    plug_in({0: "Laptop", 2: "USB", 4: "USB"})
    device, cameras = devices.find_camera("4"), devices.list_cameras()
    plug_in(names)
    if expected is None:
        with pytest.raises(RtgazeError, match="is gone"):
            devices.find_again(device, cameras)
    else:
        assert devices.find_again(device, cameras).number == expected


def test_on_macos_the_rate_is_the_one_that_opened_and_not_ffmpegs_guess(monkeypatch):
    def only_at_ntsc_rate(address, format, container_options):
        av.error.err_check(0 if abs(float(container_options["framerate"]) - 29.97) < 0.01 else -errno.EIO)

    listed(monkeypatch, "avfoundation", ("0", "FaceTime", ["video"]))
    monkeypatch.setattr(av, "open", only_at_ntsc_rate)
    assert devices.open_device(devices.find_camera("0"), (640, 480), 30)[1] == pytest.approx(29.97, abs=0.001)
