"""The map from observations to screen pixels, with its cross-validated error."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

from rtgaze.calibration import few_shot, file, geometric, polynomial
from rtgaze.calibration.eye_regions import StoredRegion, choose_regions, observe_again
from rtgaze.calibration.selection import MAX_ROWS, SHUT, condense, default_groups, on_target, runs
from rtgaze.core.errors import RtgazeError
from rtgaze.core.observation import Observation, to_records
from rtgaze.core.screen import Screen
from rtgaze.core.settings import OWN, Mapping
from rtgaze.core.targets import MIN_PLACES
from rtgaze.vision.estimator import model_id
from rtgaze.vision.model import FEW_SHOT_HEADS

MAPPINGS = {"geometric": geometric, "polynomial": polynomial}
MIN_NOISE_DEG = 0.05


@dataclass(frozen=True, eq=False)
class Calibration:
    """Holds for one person, one screen, one camera size and one set of networks."""

    screen: Screen
    model: str
    image_size: tuple[int, int]
    mapping: Mapping
    parameters: dict[str, np.ndarray] = field(repr=False)
    # The frames that were fitted, kept so that a later calibration can pool with them.
    records: np.ndarray = field(repr=False)
    targets_px: np.ndarray = field(repr=False)
    # One row for each stretch of frames: its group, its target, and its gaze with that group left out.
    held_out: np.ndarray = field(repr=False)
    noise_px: np.ndarray  # (2,) of one frame's gaze
    regions: tuple[StoredRegion, ...] = field(default=(), repr=False)  # pictures of the eyes, for later networks
    path: Path | None = None  # the file that it was loaded from

    @classmethod
    def fit(
        cls,
        observations: Sequence[Observation | None],
        targets_px: ArrayLike,
        screen: Screen,
        groups: ArrayLike | None = None,
        *,
        mapping: Mapping = "geometric",
    ) -> Calibration:
        """Fit on five stills or thousands of frames, in the order taken; `targets_px` is (n, 2).

        Missing faces, blinks and the frames before the eye arrived at a target are dropped, and looks at
        the wrong place count for little. `groups` (n,) names what cross-validation leaves out together;
        by default, a target. A poor calibration is returned, with its error.
        """
        targets = np.asarray(targets_px, float)
        labels = np.zeros(len(observations)) if groups is None else np.asarray(groups)
        if targets.shape != (len(observations), 2) or labels.shape != (len(observations),):
            raise RtgazeError(f"There are {len(observations)} observations. Give one (x, y) target and group for each.")
        if not np.isfinite(targets).all():
            raise RtgazeError("A target is NaN or infinite. Leave out the frames that had no target.")
        if mapping not in MAPPINGS:
            raise RtgazeError(f"There is no mapping {mapping!r}. Use one of {', '.join(MAPPINGS)}.")
        faces = [o for o in observations if o is not None]
        if not faces:
            raise RtgazeError("No face was seen while the targets were up. Check the light and the camera's aim.")
        _require_alike(faces, faces[0].model, faces[0].image_size)
        records = to_records(faces)
        found = np.flatnonzero([o is not None for o in observations])
        keep = on_target(records, targets[found])
        kept = found[keep]
        numbers = None if groups is None else np.unique(labels[kept], return_inverse=True)[1]
        fitted = _fit(screen, faces[0].model, faces[0].image_size, mapping, records[keep], targets[kept], numbers)
        return replace(fitted, regions=choose_regions(list(compress(faces, keep)), targets[kept]))

    def predict(self, observations: Sequence[Observation | None]) -> np.ndarray:
        """(n, 2) screen pixels, never clipped; NaN without a face, with a covered eye, or with no readable one."""
        if self._outdated and any(observations):
            return self.current.predict(observations)
        gaze_px = np.full((len(observations), 2), np.nan)
        _require_alike([o for o in observations if o is not None], self.model, self.image_size)
        found = [o is not None and not an_eye_is_covered(o, self._eyes) for o in observations]
        if faces := [o for o, usable in zip(observations, found, strict=True) if o and usable]:
            gaze_px[found] = _predict(self.mapping, self.parameters, to_records(faces), self._typical)
        return gaze_px

    @property
    def error_px(self) -> float:
        """The mean over groups of the distance between target and gaze, each group left out in turn."""
        return float(self._by_group(np.hypot(*(self.held_out[:, 3:] - self.held_out[:, 1:3]).T)).mean())

    @property
    def error_deg(self) -> float | None:
        """Likewise as an angle; None without the screen's geometry."""
        if not self.screen.has_geometry:
            return None
        return float(self._by_group(self.screen.angle_deg(self.held_out[:, 3:], self.held_out[:, 1:3])).mean())

    @property
    def unexplained(self) -> float:
        """The error as a share of that of always guessing the targets' middle: about 1 if nobody looked."""
        targets_px = self.held_out[:, 1:3]
        return self.error_px / self._by_group(np.hypot(*(targets_px - targets_px.mean(axis=0)).T)).mean()

    def pooled_with(self, earlier: Calibration) -> Calibration:
        records = np.concatenate([earlier.records, self.records]).astype(self.records.dtype)
        targets_px = np.concatenate([earlier.targets_px, self.targets_px])
        pooled = _fit(self.screen, self.model, self.image_size, self.mapping, records, targets_px, None)
        return replace(pooled, regions=earlier.regions + self.regions)

    def for_run(self, screen: Screen | None, model: str, image_size: tuple[int, int], mapping: Mapping) -> Calibration:
        """This calibration, if it holds for such a run; refitted if only the mapping differs."""
        if screen is not None and not self.screen.same_display(screen):
            raise RtgazeError(f"The calibration was made for a screen of {self.screen}, not {screen}. Calibrate again.")
        if self._outdated and model == model_id():
            return self.current.for_run(screen, model, image_size, mapping)
        _require_match(self.model, self.image_size, model, image_size)
        if mapping == self.mapping:
            return self
        refitted = _fit(self.screen, model, image_size, mapping, self.records, self.targets_px, None)
        return replace(refitted, regions=self.regions)

    @cached_property
    def current(self) -> Calibration:
        """This calibration or, if an earlier version's networks made it, the same looks fitted with today's.

        They are read again from its pictures of the eyes, or else from the video of the recording that it lies in.
        If it has neither, this raises `RtgazeError`.
        """
        if not self._outdated:
            return self
        if self.regions:
            seen, targets_px = list(observe_again(self.regions, self.image_size)), [r.target_px for r in self.regions]
        else:
            from rtgaze.offline.recalibrate import observe_in_video  # the one import that points up the layers

            seen, targets_px = observe_in_video(self), list(self.targets_px)
        refitted = Calibration.fit(seen, targets_px, self.screen, mapping=self.mapping)
        return replace(refitted, regions=self.regions or refitted.regions)

    def save(self, path: Path | str) -> None:
        """As plain arrays and JSON in a NumPy archive. It holds small images of the eyes."""
        file.save(Path(path), {name: getattr(self, name) for name in self.__dataclass_fields__})

    @classmethod
    def load(cls, path: Path | str) -> Calibration:
        return cls(**file.load(Path(path)), path=Path(path).absolute())

    @cached_property
    def _outdated(self) -> bool:
        return self.model != model_id() and self.model.rpartition("-")[0] == OWN

    @cached_property
    def _typical(self) -> Screen:
        return self.screen.or_typical()

    @cached_property
    def _eyes(self) -> KnownEyes:
        return known_eyes(self.records)

    def _by_group(self, errors: np.ndarray) -> np.ndarray:
        groups = self.held_out[:, 0]
        return np.array([errors[groups == group].mean() for group in np.unique(groups)])


def _fit(
    screen: Screen,
    model: str,
    image_size: tuple[int, int],
    mapping: Mapping,
    records: np.ndarray,
    targets_px: np.ndarray,
    groups: np.ndarray | None,
) -> Calibration:
    if (places := len(np.unique(targets_px, axis=0))) < MIN_PLACES:
        raise RtgazeError(f"Open eyes were seen at {places} different targets. A calibration needs {MIN_PLACES}.")
    if groups is None or groups.max() >= 3 * MAX_ROWS:  # a group for each frame leaves nothing out
        groups = default_groups(targets_px)
    if groups.min() == groups.max():
        raise RtgazeError("All frames are in one group, so none can be left out. Give two groups or more.")
    rows = condense(records, targets_px, groups)
    with _thread_pools().limit(limits=1):  # the live threads need the other cores
        head = FEW_SHOT_HEADS.get(model)
        parameters, gaze_px = few_shot.fit(*rows, screen, head) if head else MAPPINGS[mapping].fit(*rows, screen)
        traces_px = _predict(mapping, parameters, records, screen.or_typical())
    known = np.isfinite(gaze_px[:, 0])
    if not known.any():
        raise RtgazeError("The eyes never pointed towards the screen. Check that the camera faces the participant.")
    held_out = np.column_stack([rows.groups, rows.targets_px, gaze_px])[known]
    fitted = Calibration(screen, model, image_size, mapping, parameters, records, targets_px, held_out, np.zeros(2))
    return replace(fitted, noise_px=_noise_px(traces_px, fitted))


def _predict(mapping: Mapping, parameters: dict[str, np.ndarray], records: np.ndarray, typical: Screen) -> np.ndarray:
    return (few_shot if "hidden" in parameters else MAPPINGS[mapping]).predict(parameters, records, typical)


def _noise_px(traces_px: np.ndarray, fitted: Calibration) -> np.ndarray:
    """The scatter during a look at one target. Stills have none to measure, so their error stands in."""
    known = np.isfinite(traces_px[:, 0])
    looks = [traces_px[known][run] for run in runs(fitted.targets_px[known]) if len(run) >= 4]
    noise_px = np.median([look.std(axis=0, ddof=1) for look in looks], axis=0) if looks else fitted.error_px / 4
    screen = fitted.screen.or_typical()
    return np.maximum(noise_px, screen.from_deg([MIN_NOISE_DEG] * 2) - screen.centre_px)


def _require_alike(observations: list[Observation], model: str, image_size: tuple[int, int]) -> None:
    for found in {(o.model, o.image_size) for o in observations}:
        _require_match(model, image_size, *found)


def _require_match(model: str, size: tuple[int, int], found_model: str, found_size: tuple[int, int]) -> None:
    if found_model != model:
        raise RtgazeError(f"The calibration was made for the model {model}, not {found_model}. Calibrate again.")
    if found_size != size:
        raise RtgazeError(
            f"The calibration was made on frames of {size[0]}x{size[1]}, not {found_size[0]}x{found_size[1]}. "
            "Use that size, or calibrate again."
        )


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


DOUBTFUL = 1.7  # times the eye's usual uncertainty
LIKE_AN_EYE = 0.3  # correlation with the nearest of its calibrated pictures; glare leaves more, and skin less
PICTURES = 300


class KnownEyes(NamedTuple):
    doubtful_deg: np.ndarray  # (eye, axis)
    pictures: np.ndarray  # (eye, n, pixels), each at unit variance; another network's observations have no pixels


def known_eyes(records: np.ndarray) -> KnownEyes:
    pictures = records["pixels"][:: math.ceil(len(records) / PICTURES)].swapaxes(0, 1).copy()
    return KnownEyes(DOUBTFUL * np.median(records["uncertainty_deg"], axis=0), pictures)


def an_eye_is_covered(observation: Observation, known: KnownEyes) -> bool:
    """A shut eye is not covered: the mesh knows winks."""
    return any(
        all(doubtful)
        and observation.closure[eye] <= SHUT
        and (known.pictures[eye] @ observation.pixels[eye]).max() < LIKE_AN_EYE * known.pictures.shape[2]
        for eye, doubtful in enumerate((observation.uncertainty_deg > known.doubtful_deg).tolist())
    )
