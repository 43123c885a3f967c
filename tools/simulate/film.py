"""Film a simulated participant at a screen: webcam frames, with the truth about each.

    film = Film(seed=0, screen=Screen(1920, 1080, 53, 30, 60))
    image, state = film.step(time_s, target_px)     # one frame at a time, or
    film.save(script, video, targets, truth)        # a whole script, from `script.py`

Seeds below `person.FIRST_TRAINING_SEED` are people whom the networks never saw.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import av
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rtgaze.core.screen import Screen
from tools.render.geometry import Camera, HeadPose, rotation, unit
from tools.render.person import random_person
from tools.render.renderer import Renderer
from tools.render.room import Room, random_room
from tools.simulate.participant import Participant, State, room_point_cm
from tools.simulate.script import HEAD_MOVE_S, RATE_HZ, Cue, targets_table

CameraPlace = Literal["above", "below", "left", "right"]  # As the participant sees it.

BEZEL_CM = 2.0
NOSE_FROM_EYES_CM = np.array([0.0, 3.0, 0.0])
AIMING_ERROR_DEG = np.array([3.0, 2.0, 1.0])


class Film:
    """One person, room and camera, all decided by the seed. The camera points roughly at the face.

    Attributes:
        participant: Ask it to blink, move its head or ignore the targets between steps.
        person: The face, with its `skin_tone`, `eye_shape` and `glasses`.
        camera_cm: (3,) the camera's place in the room's frame (see `head_movements`).
        camera_rotation: (3, 3) from the camera's frame to the room's.
    """

    def __init__(self, seed: int, screen: Screen, camera_place: CameraPlace = "above", focal_px: float = 600.0) -> None:
        self.person = random_person(seed)
        self.participant = Participant(seed, screen, self.person.eye_centres_cm)
        self.camera = Camera(focal_px=focal_px)
        self.camera_place = camera_place
        self.camera_cm = _mount_cm(screen, camera_place)
        x, y, z = self.participant.head.rest_cm + NOSE_FROM_EYES_CM - self.camera_cm
        aim_deg = np.degrees([-math.atan2(x, z), math.atan2(y, math.hypot(x, z)), 0])
        aim_deg += np.random.default_rng([seed, 4]).uniform(-AIMING_ERROR_DEG, AIMING_ERROR_DEG)
        self.camera_rotation = rotation(*aim_deg)
        self._renderer = Renderer(self.person, self._lit_from_the_screen(random_room(seed)))

    def step(self, time_s: float, target_px: ArrayLike | None) -> tuple[np.ndarray, State]:
        """The (480, 640, 3) BGR frame at `time_s`, and its truth. Arguments are `Participant.step`'s."""
        state = self.participant.step(time_s, target_px)
        head = self.head_in_camera(state)
        axes = state.optical_axes @ head.rotation.T
        return self._renderer.frame(self.camera, head, axes, state.closure), state

    def frames(self, script: Sequence[Cue], every: int = 1) -> Iterator[tuple[np.ndarray, State]]:
        """Play a script at 30 Hz from time 0, on a film that has not been stepped yet, and film `every` nth cue."""
        for frame, cue in enumerate(script):
            if frame % every:
                self.participant.step(frame / RATE_HZ, cue.target_px)
            else:
                yield self.step(frame / RATE_HZ, cue.target_px)
            if cue.head is not None:
                self.participant.move_head(cue.head, HEAD_MOVE_S)
            if cue.blink:
                self.participant.blink()

    def save(
        self,
        script: Sequence[Cue],
        video: Path,
        targets: Path,
        truth: Path,
        crf: int = 17,
        preset: str = "ultrafast",
        rate_hz: int = RATE_HZ,
    ) -> None:
        """Write an H.264 video, its targets table, and a truth table with one row per frame.

        `crf` and `preset` are x264's; the defaults keep most of the camera's noise. `rate_hz` must divide 30.

        The truth's columns: `frame`, `time` (s); `x, y` (true gaze in pixels); `event`, `blink` and
        `in_saccade` (see `State`); `closure_right, closure_left`; `phase`, `target_x, target_y`, and
        `target_age` (s since the target or the phase changed); the point between the eyes `head_x_cm,
        head_y_cm, head_z_cm` and `head_yaw_deg, head_pitch_deg, head_roll_deg`, both in the camera's
        frame as `geometry.py` defines it.
        """
        rows, shown_s, every = [], 0.0, RATE_HZ // rate_hz
        with av.open(str(video), "w") as container:
            stream = container.add_stream("libx264", rate_hz, {"crf": str(crf), "preset": preset})
            codec = stream.codec_context
            codec.width, codec.height = self.camera.width_px, self.camera.height_px
            codec.thread_count = 1  # The output would depend on the number of cores.
            for frame, (image, state) in enumerate(self.frames(script, every)):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="bgr24")))
                cue, before = script[every * frame], script[every * max(frame - 1, 0)]
                if (cue.target_px, cue.phase) != (before.target_px, before.phase):
                    shown_s = state.time_s
                rows.append({"frame": frame, **self._truth(state, cue, shown_s)})
            container.mux(stream.encode())
        targets_table(script).to_csv(targets, index=False, lineterminator="\n")
        pd.DataFrame(rows).to_csv(truth, index=False, lineterminator="\n")

    def head_in_camera(self, state: State) -> HeadPose:
        position_cm = (state.head_cm - self.camera_cm) @ self.camera_rotation
        return HeadPose(self.camera_rotation.T @ state.head_rotation, position_cm)

    def facts(self) -> dict[str, Any]:
        """What does not change during the film, as plain data. Places are in the room's frame."""
        return {
            "seed": self.person.seed,
            "skin_tone": self.person.skin_tone,
            "eye_shape": self.person.eye_shape,
            "glasses": self.person.glasses,
            "screen": vars(self.participant.screen),
            "camera": {
                **vars(self.camera),
                "place": self.camera_place,
                "position_cm": self.camera_cm.tolist(),
                "rotation": self.camera_rotation.tolist(),
            },
            "resting_eyes_cm": self.participant.head.rest_cm.tolist(),
            "eye_centres_in_head_cm": self.person.eye_centres_cm.tolist(),
            "kappa_deg": self.participant.kappa_deg.tolist(),
        }

    def _lit_from_the_screen(self, room: Room) -> Room:
        """Keep the lamps in the room and the glow on the screen, wherever the camera is."""
        towards = np.vstack([room.light.directions[:2], unit(-self.participant.head.rest_cm)])
        return replace(room, light=replace(room.light, directions=towards @ self.camera_rotation))

    def _truth(self, state: State, cue: Cue, shown_s: float) -> dict[str, Any]:
        head = self.head_in_camera(state)
        turn = head.rotation
        angles = [
            math.atan2(-turn[0, 2], turn[2, 2]),
            math.asin(turn[1, 2]),
            math.atan2(turn[1, 0], turn[1, 1]),
        ]
        return {
            "time": round(state.time_s, 6),
            **_named("x y", state.gaze_px, 1),
            "event": state.event,
            "blink": int(state.event == "blink"),
            "in_saccade": int(state.in_saccade),
            **_named("closure_right closure_left", state.closure, 3),
            "phase": cue.phase,
            **_named("target_x target_y", cue.target_px, 1),
            "target_age": round(state.time_s - shown_s, 3),
            **_named("head_x_cm head_y_cm head_z_cm", head.position_cm, 3),
            **_named("head_yaw_deg head_pitch_deg head_roll_deg", np.degrees(angles), 2),
        }


def _named(names: str, values: ArrayLike, decimals: int) -> dict[str, float]:
    return dict(zip(names.split(), np.asarray(values).round(decimals).tolist(), strict=True))


def _mount_cm(screen: Screen, place: CameraPlace) -> np.ndarray:
    """Just outside the middle of one of the screen's edges."""
    outwards = {"above": (0, -1), "below": (0, 1), "left": (-1, 0), "right": (1, 0)}[place]
    return room_point_cm(screen, screen.centre_px + (screen.centre_px + BEZEL_CM / screen.cm_per_px) * outwards)
