"""A synthetic visual-world study with a known effect. Its gaze is simulated directly, without a face or a video.

Each trial shows four pictures, and a word names one of them. The participant looks about until a moment after the
word, and then goes to the target, either at once or by way of the competitor. That detour is the planted effect.
In a few trials the word is ignored.
"""

import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

from rtgaze.capture.source import SourceInfo
from rtgaze.core.check import Check
from rtgaze.core.sample import Event, Sample
from rtgaze.core.screen import Screen
from rtgaze.core.settings import Settings
from rtgaze.demo import SCREEN
from rtgaze.recording import layout
from rtgaze.recording.layout import FrameRow, Labels, Manifest, MarkerRow, Summary, TargetRow
from rtgaze.recording.tables import write_table

CAMERA = SourceInfo(kind="file", name="none", width_px=640, height_px=480, fps=30, codec="none", timestamps="file")
PLACES = {
    "top_left": (-0.4, 0.25),
    "top_right": (0.4, 0.25),
    "bottom_left": (-0.4, -0.25),
    "bottom_right": (0.4, -0.25),
}
SHAPES = {"triangle": 3, "square": 4, "hexagon": 6, "ball": 60}  # by their corners
COLOURS = {"blue": "#0072b2", "orange": "#e69f00", "green": "#009e73"}
ITEMS = [f"{colour}_{shape}" for colour in COLOURS for shape in SHAPES]
RATE_HZ = 30
WORD_S, TRIAL_S, PAUSE_S = 0.8, 2.6, 0.4
LATENCY_S = (0.25, 0.45)  # after the word
DETOUR_S = 0.6
DETOURS = {"related": 0.55, "unrelated": 0.15}  # the share of the trials that have one
HEEDED = 0.875  # the share of the trials in which the word is followed
WINDOW_MS = (200, 1200)  # every detour lies within it
# By how much less of the window the target is looked at in related trials.
EFFECT = HEEDED * (DETOURS["related"] - DETOURS["unrelated"]) * DETOUR_S / (np.ptp(WINDOW_MS) / 1000)
POOR_ERROR_DEG = 4.2


def write_study(folder: Path, participants: int = 20, trials: int = 24, seed: int = 0) -> Path:
    """Write the recordings, the areas with their pictures, a table of responses and a settings file.

    The last participant's calibration is poor, so that the report has an exclusion to show.

    Returns:
        The path of the settings file.
    """
    (folder / "pictures").mkdir(parents=True, exist_ok=True)
    for item in ITEMS:
        colour, shape = item.split("_")
        picture = Image.new("RGBA", (400, 400))
        ImageDraw.Draw(picture).regular_polygon((200, 200, 160), SHAPES[shape], fill=COLOURS[colour])
        picture.save(folder / "pictures" / f"{item}.png")
    rows = [
        (name, "rectangle", x, y, 0.6, 0.42, "height", f"pictures/{{{name}}}.png") for name, (x, y) in PLACES.items()
    ]
    write_table(
        pd.DataFrame(rows, columns=["area", "shape", "x", "y", "width", "height", "units", "picture"]),
        folder / "areas.csv",
    )

    rng, responses = np.random.default_rng(seed), []
    items = {item: _item(item, rng) for item in ITEMS}
    for number in range(1, participants + 1):
        error_deg = POOR_ERROR_DEG if number == participants else rng.uniform(0.7, 1.7)
        responses += _write_participant(folder / f"p{number:02d}", items, trials, error_deg, rng)
    write_table(pd.DataFrame(responses, columns=["participant", "trial", "correct", "rt"]), folder / "responses.csv")
    settings: dict = {"areas": "areas.csv", "onset": "word", "window_ms": WINDOW_MS, "behaviour": "responses.csv"}
    settings |= {"where": ["correct=1"], "max_stimuli": 2}
    (folder / "settings.json").write_text(json.dumps(settings, indent=2) + "\n", encoding="utf-8")
    return folder / "settings.json"


def write_tables(
    folder: Path,
    tables: dict[str, pd.DataFrame],
    labels: Labels,
    screen: Screen | None = SCREEN,
    checks: Iterable[Check] = (),
    camera: SourceInfo = CAMERA,
) -> None:
    """Write a recording that has no video. `tables` are by file name, and those that are left out are empty."""
    folder.mkdir(parents=True)
    summary = Summary(frames=len(tables[layout.SAMPLES]), dropped=0, delivered_fps=None, fault=None, checksums={})
    Manifest(
        labels=labels,
        screen=screen,
        camera=camera,
        video="none",
        settings=Settings(),
        model="none",
        model_hashes={},
        summary=summary,
    ).save(folder)
    (folder / layout.CHECKS).write_text("".join(f"{check.model_dump_json()}\n" for check in checks), encoding="utf-8")
    rows = {layout.FRAMES: FrameRow, layout.TARGETS: TargetRow, layout.MARKERS: MarkerRow, layout.EVENTS: Event}
    for name, table in ({name: pd.DataFrame(columns=row._fields) for name, row in rows.items()} | tables).items():  # type: ignore[attr-defined]
        write_table(table, folder / name)


def _item(item: str, rng: np.random.Generator) -> tuple[dict[str, str], float]:
    """The variables that lay out an item's display, and by how much it draws more detours than others."""
    places = rng.permutation(list(PLACES)).tolist()
    pictures = [item, *rng.choice([other for other in ITEMS if other != item], 3, replace=False).tolist()]
    variables = {"item": item, "target": places[0], "competitor": places[1], **dict(zip(places, pictures, strict=True))}
    return variables, rng.uniform(-0.07, 0.07)


def _write_participant(
    folder: Path, items: dict, trials: int, error_deg: float, rng: np.random.Generator
) -> list[tuple]:
    """Write one recording, and return its rows of the table of responses."""
    centres_px = {name: SCREEN.centre_px + np.multiply((x, -y), SCREEN.height_px) for name, (x, y) in PLACES.items()}
    own_detours, design = rng.uniform(-0.07, 0.07), [(item, condition) for item in ITEMS for condition in DETOURS]
    looks, markers, responses = [(0.0, SCREEN.centre_px)], [], []
    for number, choice in enumerate(rng.permutation(trials) % len(design), 1):
        (item, condition), start_s = design[choice], PAUSE_S + (number - 1) * (TRIAL_S + PAUSE_S)
        variables, item_detours = items[item]
        text = " ".join(f"{key}={value}" for key, value in {"condition": condition, **variables}.items())
        markers += [(start_s, f"trial {number} {text}"), (start_s + WORD_S, "word"), (start_s + TRIAL_S, "trial_end")]
        moves = list(zip(start_s + np.cumsum(rng.uniform(0.2, 0.33, 3)), rng.permutation(list(PLACES)), strict=False))
        arrival_s = start_s + WORD_S + rng.uniform(*LATENCY_S)
        if rng.random() < DETOURS[condition] + own_detours + item_detours:
            moves, arrival_s = [*moves, (arrival_s, variables["competitor"])], arrival_s + DETOUR_S
        moves.append((arrival_s, variables["target"]))
        if rng.random() > HEEDED:
            moves[3:] = [(start_s + WORD_S + time_s, rng.choice(list(PLACES))) for time_s in (0.35, 0.8, 1.3)]
        looks += [(time_s, centres_px[place] + rng.normal(0, 35, 2)) for time_s, place in moves]
        looks.append((start_s + TRIAL_S, SCREEN.centre_px))
        responses.append((folder.name, number, int(rng.random() < 0.96), round(arrival_s - start_s - WORD_S + 0.5, 3)))

    time_s = np.arange(round((trials * (TRIAL_S + PAUSE_S) + PAUSE_S) * RATE_HZ)) / RATE_HZ
    degree_px, heading = SCREEN.px_per_deg[0], rng.uniform(0, 2 * np.pi)
    starts_s, noise_deg = np.array([start_s for start_s, _ in looks]), rng.uniform(0.3, 0.6)
    places_px = np.array([place for _, place in looks]) + error_deg * degree_px * np.array(
        [np.cos(heading), np.sin(heading)]
    )
    raw = pd.DataFrame(places_px[np.searchsorted(starts_s, time_s, "right") - 1], columns=["raw_x", "raw_y"])
    blink = np.convolve(rng.random(len(time_s)) < rng.uniform(0.003, 0.015), np.ones(5), "same") > 0
    raw = (raw + rng.normal(0, noise_deg * degree_px, raw.shape)).round(1).mask(pd.Series(blink), axis=0)
    filtered = raw.rolling(3, min_periods=1).mean().where(raw.notna()).round(1)
    samples = pd.DataFrame({**Sample(0, 0, face=1, confidence=1.0)._asdict(), "time": time_s, **raw})
    samples = samples.assign(frame=samples.index, x=filtered["raw_x"], y=filtered["raw_y"], blink=blink.astype(int))
    samples = samples.assign(closure_left=blink * 1.0, closure_right=blink * 1.0)
    events = [
        Event("fixation", start_s, stop_s - start_s, round(start_s * RATE_HZ), *place)
        for start_s, stop_s, place in zip(starts_s, [*starts_s[1:], time_s[-1]], places_px, strict=True)
    ]
    scatter = {"raw_std_deg": 2**0.5 * noise_deg, "raw_rms_deg": 2 * noise_deg, "rms_deg": 2 * noise_deg / 3}
    validation = Check(block=1, kind="validation", error_deg=error_deg, error_px=error_deg * degree_px, **scatter)  # type: ignore[arg-type]
    tables = {layout.SAMPLES: samples, layout.EVENTS: pd.DataFrame(events)}
    tables[layout.MARKERS] = pd.DataFrame([MarkerRow(time_s, "experiment", text) for time_s, text in markers])
    camera = CAMERA.model_copy(update={"name": layout.SIMULATED})
    write_tables(folder, tables, Labels(participant=folder.name), SCREEN, [validation], camera)
    return responses
