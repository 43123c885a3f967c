"""A folder with what a page of the manual takes for granted, and the stand-ins for a camera and a participant."""

import io
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pandas as pd

import rtgaze
from rtgaze.demo.study import write_study
from tests import manual
from tools.simulate import clips
from tools.simulate.posed_camera import CALIBRATION, VALIDATION, PosedCamera, save_calibration
from tools.simulate.virtual_battery import write_pictures
from tools.simulate.virtual_display import SIZE_PX, virtual_display

WITH_A_WINDOW = ("battery.md", "psychopy.md")
PLACES_PX = [(round(1920 * x), round(1080 * y)) for x, y in CALIBRATION + VALIDATION[:2]]
LIVE = r"(rtgaze (?:{})\b(?!.*--source).*)"
STAND_INS = {
    LIVE.format("stream|record"): r"\1 --source camera --setup none --duration 1",
    LIVE.format("battery"): r"\1 --source camera --setup quick --screen-cm 53x30 --distance-cm 60 --duration 3",
    LIVE.format("doctor"): r"\1 --source face.mkv",
    r"python -m venv .*": r"\g<0> --without-pip",
    r"rtgaze import people.*": r"\g<0> --workers 1",
    r"rtgaze analyze demo .*": r"\g<0> --max-stimuli 1",
    r"rtgaze\.start\(0,": 'rtgaze.start("camera",',
    r"calibrate\(show_dot\)": f"calibrate(show_dot, {PLACES_PX[:-2]}, 0.5)",
    r"validate\(show_dot\)": f"validate(show_dot, {PLACES_PX[-2:]}, 0.5)",
    r'"runtime_settings": \{': r'\g<0>"camera": "camera", "options": {"calibration": "seated.npz"}, ',
    r"runSetupProcedure\(\)": 'runSetupProcedure({"procedure": "drift"})',
}
# The names that a page's Python leaves to its reader.
PRELUDES = {
    "client.md": """
from tools.simulate.posed_camera import PosedCamera
show_dot = PosedCamera(__import__("pathlib").Path("camera")).__enter__().look
""",
    "python.md": """
from tools.simulate import clips
shown = clips.demo_targets().query("kind == 'calibration'")
images = later_images = [clips.demo_images()[int(30 * stop_s) - 1] for stop_s in shown["stop"]]
targets_px = shown[["x", "y"]].to_numpy()
import pandas as pd
other_gaze = pd.DataFrame({"time": [n / 30 for n in range(60)], "x": 1.0, "y": 0.0})
targets = pd.DataFrame({"start": [0], "stop": 2, "x": 0, "y": 0})
""",
    "psychopy.md": f"""
from psychopy import monitors
lab = monitors.Monitor("lab", width=53, distance=60)
lab.setSizePix({SIZE_PX})
lab.save()
""",
}
# The recordings that a page takes for granted.
RECORDINGS = {
    "analysis.md": ["study/p01"],
    "formats.md": ["p01"],
    "models.md": ["study/p01"],
    "python.md": ["p01", "study/p01"],
}
# The files that pages name, and the header of the manual's example of each.
TABLES = {"areas.csv": "area,", "markers.csv": "time,text", "people.csv": "video,participant,targets,screen"}


def import_example(clip: Path, folder: Path) -> Path:
    """A calibrated recording with the manual's trial markers."""
    markers = pd.read_csv(io.StringIO(manual.table(TABLES["markers.csv"])))
    targets = clip.with_name("targets.csv")
    rtgaze.import_video(clip, folder / "p01", targets=targets, markers=markers, screen=clips.SCREEN, workers=1)
    return folder / "p01"


def furnish(folder: Path, page: str, clip: Path, short_clip: Path, recording: Path) -> None:
    for name, video in {"face.mkv": short_clip, "face.mp4": short_clip, "p01.webm": clip, "p02.mp4": clip}.items():
        shutil.copy(video, folder / name)
    for name, header in TABLES.items():
        (folder / name).write_text(manual.table(header))
    write_pictures(folder / "pictures", 4)
    targets = clips.demo_targets()
    targets.to_csv(folder / "targets.csv", index=False)
    for person in pd.read_csv(folder / "people.csv").itertuples():
        scale = int(person.screen.split("x")[0]) / clips.SCREEN.width_px
        own = targets.assign(x=scale * targets["x"], y=scale * targets["y"])
        own[["start", "stop"]] -= person.offset_s
        own.to_csv(folder / person.targets, index=False)
    if page == "recordings.md":  # a file is played at its own pace, so the short one serves
        targets.assign(start=targets["start"] / 15, stop=targets["stop"] / 15).to_csv(
            folder / "targets.csv", index=False
        )
    if page == "psychopy.md":
        save_calibration(folder / "seated.npz", rtgaze.Screen(*SIZE_PX, 53, 29.81, 60))
    if page == "first-study.md":  # a smaller one than `rtgaze demo --study` writes
        write_study(folder / "demo", participants=7, trials=8)
    for place in RECORDINGS.get(page, ()):
        shutil.copytree(recording, folder / place)
    if page == "python.md":
        # A live run would have left the calibration there.
        (folder / "p01" / "calibrations").mkdir(exist_ok=True)
        shutil.copy(recording / "processed" / "rtgaze" / "calibration.npz", folder / "p01" / "calibrations" / "001.npz")


def run_page(folder: Path, page: str, commands: list[str], scripts: list[str]) -> None:
    """The commands in order, and then the scripts as one. A failure raises, with all that was printed."""
    variables = {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "PYTHONPATH": str(manual.ROOT),
        "RTGAZE_MODELS": str(folder / "models"),
        "RTGAZE_DELAYS": str(folder / "delays.json"),
        "XDG_CONFIG_HOME": str(folder / "config"),
        "XDG_CACHE_HOME": str(Path.home() / ".cache"),
        "HOME": str(folder),
        "LP_NUM_THREADS": "0",
    }
    commands = [_with_stand_ins(command) for command in commands]
    if scripts:
        (folder / "page.py").write_text(PRELUDES.get(page, "") + _with_stand_ins("\n".join(scripts)), encoding="utf-8")
        commands.append("python -m tools.simulate.run_script page.py" if page == "psychopy.md" else "python page.py")
    with ExitStack() as cleanup:
        if page in WITH_A_WINDOW:
            variables |= cleanup.enter_context(virtual_display()).variables
            (folder / "alsa.conf").write_text("pcm.default { type null }")  # so that nothing beeps
            variables["ALSA_CONFIG_PATH"] = str(folder / "alsa.conf")
        if page != "client.md":  # whose script moves the participant's eyes itself
            cleanup.enter_context(PosedCamera(folder / "camera"))
        for command in commands:
            options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 150}
            done = subprocess.run(command, shell=True, cwd=folder, env=os.environ | variables, **options)
            # ioHub cannot raise an error, and prints it.
            failed = done.returncode or (page == "psychopy.md" and "'ok': True" not in done.stdout)
            assert not failed, f"{command}\n{done.stdout}\n{done.stderr}"


def _with_stand_ins(text: str) -> str:
    for pattern, replacement in STAND_INS.items():
        text = re.sub(pattern, replacement, text)
    return text
