"""Short films of rendered people who look about, nod, turn, pull faces and blink, with a label for each frame.

    python -m tools.events.conversation FOLDER

writes the training films, in the layout that `tools.events.train` reads. Run it again to resume.
"""

import argparse
import math
from dataclasses import replace
from pathlib import Path

import av
import cv2
import numpy as np
import pandas as pd

from rtgaze.core.screen import Screen
from tools.render.geometry import Camera
from tools.render.person import FIRST_TRAINING_SEED
from tools.render.webcam import Webcam, capture
from tools.simulate.film import CameraPlace, Film
from tools.simulate.head_movements import HeadMove, own_turn
from tools.simulate.lid_movements import Closing, LidMovements
from tools.simulate.participant import State
from tools.simulate.script import RATE_HZ

TRAINING_SEEDS = range(FIRST_TRAINING_SEED, FIRST_TRAINING_SEED + 400)
TRAINING_S = 8.0
POOR_CAMERA_SHARE = 0.35
CAMERA_PLACES: tuple[CameraPlace, ...] = ("above",) * 6 + ("below", "below", "left", "right")
FACE_CM = np.array([[-8.5, -7.0, 2.0], [8.5, 12.0, 2.0]])
BLOCK_PX = 16  # JPEG's blocks must stay put while the face moves
REACH_DEG = np.array([24.0, 14.0])
# A frame is labelled by what a careful eye could see in it. Every saccade has a frame that moves this far.
VISIBLE_DEG = 0.25
VISIBLE_CLOSURE = {"falling": 0.06, "rising": 0.02}  # people label a blink until the lids are fully up


class VariedLids(LidMovements):
    """Blinks may also be quick, partial or long, and the lids may creep open."""

    def blink(self, start_s: float, double: bool = False) -> None:
        rng = self._rng
        if rng.random() < 0.5:
            return super().blink(start_s, double)
        for _ in range(2 if double else 1):
            close_s, hold_s, reopen_s = rng.uniform([0.05, 0.0, 0.13], [0.14, 0.07, 0.45])
            hold_s += rng.uniform(0.1, 1.5) * (rng.random() < 0.08)
            depth = rng.uniform(0.5, 1) if rng.random() < 0.35 and hold_s < 0.1 else 1.0
            self._blinks.append(Closing(start_s, close_s, hold_s, reopen_s, (depth, depth), rng.uniform(1.5, 4)))
            start_s = self._blinks[-1].stop_s + rng.uniform(-0.06, 0.1)


class Conversation(Film):
    """One person who attends to nothing in particular. Only the face is drawn, which halves the work."""

    def __init__(self, seed: int, poor_camera: bool) -> None:
        rng = self._rng = np.random.default_rng([seed, 7])
        self._screen = Screen(1920, 1080, 53, 30, distance_cm=round(rng.uniform(48, 72)))
        super().__init__(seed, self._screen, CAMERA_PLACES[rng.integers(10)], rng.uniform(500, 800))
        self._webcam = self._renderer.room.webcam
        if poor_camera:
            self.camera = Camera(width_px=320, height_px=240, focal_px=rng.uniform(300, 480))
            blur_px, noise, sharpening = rng.uniform((0.4, 0.8, 0), (1.0, 5, 1))
            self._webcam = Webcam(blur_px, noise, sharpening, int(rng.integers(60, 95)))
        self.participant.lids = VariedLids(rng.spawn(1)[0])
        self.participant.lids.blinks_per_minute = rng.uniform(10, 40)
        self._liveliness = rng.uniform(0, 1.3)
        self._blink_roll_deg = rng.uniform(0, 5) * (rng.random() < 0.5)  # real eyes dip behind the lids
        self._flicker = rng.uniform(0, 0.015) * (rng.random() < 0.4)
        self._expression = rng.uniform(0, 0.7, 4) * (rng.random(4) < 0.25)
        self._expression_hz, self._expression_phase = rng.uniform((0.1, 0), (1.5, 2 * math.pi), (4, 2)).T
        self._target_deg, self._velocity_deg_s = np.zeros(2), np.zeros(2)
        self._next_look_s, self._next_move_s = 0.0, rng.uniform(0, 1)
        self._pose, self._nods = HeadMove(), 0

    def next_frame(self, time_s: float) -> tuple[np.ndarray, State]:
        self._look(time_s)
        self._move(time_s)
        state = self.participant.step(time_s, self._screen.from_deg(self._target_deg))
        head = self.head_in_camera(state)
        axes = state.optical_axes @ own_turn(0, self._blink_roll_deg * state.closure.min()).T @ head.rotation.T
        size_px = (self.camera.width_px, self.camera.height_px)
        low, high = self.camera.project(head.position_cm + FACE_CM) / BLOCK_PX
        (left, top), (right, bottom) = np.clip(BLOCK_PX * np.array([np.floor(low), np.ceil(high)], int), 0, size_px)
        expression = self._expression * np.sin(math.pi * self._expression_hz * time_s + self._expression_phase) ** 2
        window_px = (int(left), int(top), int(right - left), int(bottom - top))
        face = self._renderer.sharp(self.camera, head, axes, state.closure, 0.0, window_px, expression)
        face = cv2.convertScaleAbs(face, alpha=self._rng.normal(1, self._flicker))
        image = np.full((size_px[1], size_px[0], 3), 110, np.uint8)
        image[top:bottom, left:right] = capture(face, self._webcam, self._rng)
        return image, state

    def _look(self, time_s: float) -> None:
        rng = self._rng
        if time_s >= self._next_look_s:
            angle_rad = rng.uniform(0, 2 * math.pi)
            direction = np.array([math.cos(angle_rad), math.sin(angle_rad)])
            follows = rng.random() < 0.1
            self._velocity_deg_s = follows * rng.uniform(3, 25) * direction
            self._next_look_s = time_s + (rng.uniform(0.7, 1.8) if follows else rng.lognormal(math.log(0.6), 0.5))
            if not follows and rng.random() < 0.45:
                self._target_deg = rng.uniform(-REACH_DEG, REACH_DEG)
            elif not follows:
                self._target_deg = self._target_deg + math.exp(rng.uniform(0, math.log(12))) * direction
        self._velocity_deg_s[np.abs(self._target_deg) >= REACH_DEG] *= -1
        self._target_deg = np.clip(self._target_deg + self._velocity_deg_s / RATE_HZ, -REACH_DEG, REACH_DEG)

    def _move(self, time_s: float) -> None:
        rng, participant = self._rng, self.participant
        if time_s < self._next_move_s:
            return
        duration_s, rest_s = rng.uniform(0.35, 1.0), rng.exponential(0.8)
        if self._nods:
            self._nods -= 1
            duration_s, rest_s = rng.uniform(0.18, 0.3), 0.0
            nod_deg = self._nods % 2 * rng.uniform(3, 9) * self._liveliness
            participant.move_head(replace(self._pose, turn_down_deg=self._pose.turn_down_deg + nod_deg), duration_s)
        else:
            pose = self._liveliness * rng.normal(0, (2.5, 1.5, 2.5, 7, 5, 4))
            pose[3:5] += self._liveliness * 0.35 * self._target_deg
            self._pose, self._nods = HeadMove(*pose), 4 * (rng.random() < 0.2)
            participant.move_head(self._pose, duration_s)
            if (gesture := rng.random()) < 0.06:
                participant.squint(rng.uniform(0.3, 1.5), rng.uniform(0.15, 0.45))
            elif gesture < 0.075:
                participant.wink("left" if rng.random() < 0.5 else "right")
        self._next_move_s = time_s + duration_s + rest_s


def film(seed: int, duration_s: float, video: Path, poor_share: float) -> pd.DataFrame:
    """Write the video. Beside its labels, the table has the true gaze, and each eye's turn in the head and closure."""
    rng = np.random.default_rng([seed, 8])
    conversation = Conversation(seed, poor_camera=rng.random() < poor_share)
    # The lowest loses almost nothing, like a camera that is tracked live.
    crf = 10 if rng.random() < 0.3 else int(rng.integers(15, 23))
    participant, rows, before_deg, blinking = conversation.participant, [], np.zeros(2), False
    with av.open(str(video), "w") as container:
        stream = container.add_stream("libx264", RATE_HZ, {"crf": str(crf), "preset": "ultrafast"})
        codec = stream.codec_context
        codec.width, codec.height = conversation.camera.width_px, conversation.camera.height_px
        codec.thread_count = 1
        for frame in range(round(duration_s * RATE_HZ)):
            image, state = conversation.next_frame(frame / RATE_HZ)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="bgr24")))
            x, y, z = state.optical_axes.T
            eyes = np.array([np.degrees(np.arctan2(x, -z)), np.degrees(np.arcsin(y)), state.closure]).T
            gaze_deg, blink = participant.eyes.gaze_deg.copy(), participant.lids.blink_closure(state.time_s)
            blinking = blink > VISIBLE_CLOSURE["rising" if blinking else "falling"]
            moved = state.in_saccade and math.dist(gaze_deg, before_deg) >= VISIBLE_DEG
            label = (("fixation", "saccade"), ("fix-blink", "sac-blink"))[bool(blinking)][bool(moved)]
            truth = (*gaze_deg, participant.eyes.pursuing, blink, *eyes.ravel())
            rows.append((video.name, seed, frame, label, *truth))
            before_deg = gaze_deg
        container.mux(stream.encode())
    per_eye = [f"{name}_{eye}" for eye in ("right", "left") for name in ("across_deg", "down_deg", "closure")]
    columns = ["file", "person", "frame", "label", "x_deg", "y_deg", "pursuit", "blink", *per_eye]
    return pd.DataFrame(rows, columns=columns).round(4)


def film_all(folder: Path, seeds: range, duration_s: float, poor_share: float) -> Path:
    """Film those who are not in the folder yet. Returns the table of everyone's labels."""
    folder.mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        if not (table := folder / f"{seed}.csv").exists():
            film(seed, duration_s, folder / f"{seed}.mp4", poor_share).to_csv(table, index=False)
    pd.concat([pd.read_csv(folder / f"{seed}.csv") for seed in seeds]).to_csv(folder / "labels.csv", index=False)
    return folder / "labels.csv"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    cv2.setNumThreads(1)
    print(film_all(parser.parse_args().folder, TRAINING_SEEDS, TRAINING_S, POOR_CAMERA_SHARE))


if __name__ == "__main__":
    main()
