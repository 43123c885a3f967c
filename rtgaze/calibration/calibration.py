"""The map from observations to screen pixels, with its cross-validated error."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import compress
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

from rtgaze.calibration import file, geometric, polynomial
from rtgaze.calibration.expected_error import ErrorModel
from rtgaze.calibration.eye_regions import StoredRegion, choose_regions, observe_again
from rtgaze.calibration.file import FittedMapping
from rtgaze.calibration.selection import MAX_ROWS, SHUT, Rows, condense, default_groups, on_target, runs, with_seats
from rtgaze.core.errors import RtgazeError, require_choice
from rtgaze.core.observation import Observation, to_records
from rtgaze.core.screen import Screen
from rtgaze.core.settings import OWN, Mapping
from rtgaze.core.targets import MIN_PLACES
from rtgaze.vision.estimator import model_id
from rtgaze.vision.other_network import Weights

PREDICT = {"geometric": geometric.predict, "polynomial": polynomial.predict, "few-shot": polynomial.predict_few_shot}
MIN_NOISE_DEG = 0.05
NOISE_LOOKS, NOISE_FRAMES = 16, 30  # at most, to measure the noise in
# The most that a calibration may miss another one's targets by, in all and as a common offset, over its own error.
AGREEING_ERROR, AGREEING_OFFSET = 1.5, 0.7
# A covered eye is both unusually uncertain, and unlike all of its pictures in the calibration.
DOUBTFUL = 1.7  # times the eye's usual uncertainty
LIKE_AN_EYE = 0.3  # correlation with the nearest picture; glare leaves more, and skin less
PICTURES = 300


@dataclass(frozen=True, eq=False)
class Calibration:
    """What turns one person's observations into gaze on one screen.

    It holds only for its own person, screen, frame size and networks. The last three are checked.

    Attributes:
        screen: The display.
        model: The id of the networks that made the observations.
        image_size: The frames' width and height.
        mapping: The name of the mapping that was fitted.
        parameters: That mapping's arrays.
        records: The frames that were fitted, so that a later calibration can pool with them.
        targets_px: (n, 2) their targets.
        held_out: A row for each stretch of frames: its group, its target, and its gaze with that group left out.
        noise_px: (2,) the scatter of one frame's gaze.
        regions: Pictures of the eyes, from which it can be fitted again for later networks.
        path: The file that it was loaded from, if any.
        other_seats: The frames of calibrations that disagree with this one, from which it learnt only about the
            person. A saved calibration keeps what it learnt, but not these frames.
    """

    screen: Screen
    model: str
    image_size: tuple[int, int]
    mapping: FittedMapping
    parameters: dict[str, np.ndarray] = field(repr=False)
    records: np.ndarray = field(repr=False)
    targets_px: np.ndarray = field(repr=False)
    held_out: np.ndarray = field(repr=False)
    noise_px: np.ndarray
    regions: tuple[StoredRegion, ...] = field(default=(), repr=False)
    path: Path | None = None
    other_seats: tuple[Rows, ...] = field(default=(), repr=False)

    @classmethod
    def fit(
        cls,
        observations: Sequence[Observation | None],
        targets_px: ArrayLike,
        screen: Screen,
        groups: ArrayLike | None = None,
        *,
        mapping: Mapping = "geometric",
        few_shot_head: Weights | None = None,
    ) -> Calibration:
        """Fit a calibration to anything from five stills to thousands of frames.

        Missing faces, blinks and the frames before the eye arrived at a target are dropped, and looks at the wrong
        place count for little.

        Args:
            observations: What `Estimator.observe` returned for each frame, in the order taken.
            targets_px: The place that was shown in each frame, as an (n, 2) array of pixels.
            screen: The display that showed them.
            groups: Labels for the frames that cross-validation leaves out together. By default these are a target's.
            mapping: How gaze is mapped to the screen.
            few_shot_head: For a network such as FAZE, the last layers to adapt. The polynomial then follows them.

        Returns:
            The calibration, even if it is poor. `error_deg` says how good it is.

        Raises:
            RtgazeError: If the arguments do not match, or open eyes were seen at fewer than four places.
        """
        targets = np.asarray(targets_px, float)
        labels = np.zeros(len(observations)) if groups is None else np.asarray(groups)
        if targets.shape != (len(observations), 2) or labels.shape != (len(observations),):
            raise RtgazeError(f"There are {len(observations)} observations. Give one (x, y) target and group for each.")
        if not np.isfinite(targets).all():
            raise RtgazeError("A target is NaN or infinite. Leave out the frames that had no target.")
        require_choice("mapping", mapping, Mapping)
        faces = [o for o in observations if o is not None]
        if not faces:
            raise RtgazeError("No face was seen while the targets were up. Check the light and the camera's aim.")
        model, image_size = faces[0].model, faces[0].image_size
        _require_alike(faces, model, image_size)
        records = to_records(faces)
        found = np.flatnonzero([o is not None for o in observations])
        keep = on_target(records, targets[found])
        records, targets = records[keep], targets[found[keep]]
        numbers = None if groups is None else np.unique(labels[found[keep]], return_inverse=True)[1]
        name: FittedMapping = "few-shot" if few_shot_head else mapping
        fitted = _fit(screen, name, records, targets, numbers, few_shot_head)
        regions = choose_regions(list(compress(faces, keep)), targets)
        return cls(screen, model, image_size, name, records=records, targets_px=targets, regions=regions, **fitted)

    def predict(self, observations: Sequence[Observation | None]) -> np.ndarray:
        """Return the raw gaze for n `observations`, as an (n, 2) array of pixels. It is never clipped to the screen.

        It is NaN without a face, with a covered eye, or if neither eye can be read.

        Raises:
            RtgazeError: If the observations come from other networks, or from frames of another size.
        """
        if self._outdated and any(observations):
            return self.current.predict(observations)
        gaze_px = np.full((len(observations), 2), np.nan)
        _require_alike([o for o in observations if o is not None], self.model, self.image_size)
        found = [o is not None and not self._an_eye_is_covered(o) for o in observations]
        if faces := [o for o, usable in zip(observations, found, strict=True) if o and usable]:
            gaze_px[found] = PREDICT[self.mapping](self.parameters, to_records(faces), self._typical)
        return gaze_px

    def expected_error_deg(self, observations: Sequence[Observation | None]) -> np.ndarray:
        """Return how far the gaze that `predict` gives for each of the `observations` is expected to be off.

        It is a mean error in degrees, and NaN where there is no gaze. Without the screen's geometry, the degrees are
        those of a typical desk.

        Raises:
            RtgazeError: If the observations come from other networks, or from frames of another size.
        """
        known = np.isfinite(self.predict(observations)[:, 0])
        pairs = zip(observations, known, strict=True)
        return np.array([self.current.error_model.expect(o)[0] if o and has else np.nan for o, has in pairs], float)

    @cached_property
    def error_model(self) -> ErrorModel:
        """What foresees the error of single frames."""
        errors_deg = self._typical.angle_deg(self.held_out[:, 3:], self.held_out[:, 1:3])
        return ErrorModel(self._rows.records, float(self._by_group(errors_deg).mean()))

    @property
    def error_px(self) -> float:
        """The cross-validated error: the mean distance between target and gaze, with each group left out in turn."""
        return float(self._by_group(np.hypot(*(self.held_out[:, 3:] - self.held_out[:, 1:3]).T)).mean())

    @property
    def error_deg(self) -> float | None:
        """That error in degrees, or None without the screen's geometry."""
        if not self.screen.has_geometry:
            return None
        return float(self._by_group(self.screen.angle_deg(self.held_out[:, 3:], self.held_out[:, 1:3])).mean())

    @property
    def unexplained(self) -> float:
        """The error as a share of that of always guessing the targets' middle: about 1 if nobody looked."""
        targets_px = self.held_out[:, 1:3]
        return self.error_px / self._by_group(np.hypot(*(targets_px - targets_px.mean(axis=0)).T)).mean()

    def agrees_with(self, other: Calibration) -> bool:
        """Return whether both calibrations put gaze in the same place. They do not after the camera has moved.

        It is enough if one of them predicts the other's targets nearly as well as they predict their own, since one
        with a still head cannot foresee one with a moving head.
        """
        own_px = [np.median(np.hypot(*(c.held_out[:, 3:] - c.held_out[:, 1:3]).T)) for c in (self, other)]
        for one, two in ((self, other), (other, self)):
            missed_px = PREDICT[one.mapping](one.parameters, two._rows.records, one._typical) - two._rows.targets_px
            near = np.mean(np.hypot(*missed_px.T) <= AGREEING_ERROR * max(own_px)) >= 0.5
            if near and np.hypot(*np.nanmedian(missed_px, axis=0)) <= AGREEING_OFFSET * min(own_px):
                return True
        return False

    def pooled_with(self, *others: Calibration) -> Calibration:
        """Return a calibration that holds where this one does, and has learnt from the same person's others.

        Those that agree with it are fitted with it, as one. From the rest, the geometric mapping takes only what they
        show of the person's eyes: each keeps its own rig and offsets.
        """
        agreeing = [other for other in others if self.agrees_with(other)]
        same = [*agreeing, self]
        seats = [seat for each in (*others, self) for seat in each.other_seats]
        seats += [other._rows for other in others if other not in agreeing]
        return replace(
            self,
            records=np.concatenate([each.records for each in same]).astype(self.records.dtype),
            targets_px=np.concatenate([each.targets_px for each in same]),
            regions=tuple(region for each in same for region in each.regions),
            path=None,
            other_seats=tuple(seats),
        )._refitted()

    def for_run(self, screen: Screen | None, model: str, image_size: tuple[int, int], mapping: Mapping) -> Calibration:
        """Return this calibration as a run with these settings needs it, fitted again if the mapping differs.

        Raises:
            RtgazeError: If it was made for another screen, another model or frames of another size.
        """
        if screen is not None and not self.screen.same_display(screen):
            raise RtgazeError(f"The calibration was made for a screen of {self.screen}, not {screen}. Calibrate again.")
        if self._outdated and model == model_id():
            return self.current.for_run(screen, model, image_size, mapping)
        _require_match(self.model, self.image_size, model, image_size)
        return self if self.mapping in (mapping, "few-shot") else replace(self, mapping=mapping)._refitted()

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
        refitted = Calibration.fit(seen, targets_px, self.screen, mapping=cast(Mapping, self.mapping))
        return replace(refitted, regions=self.regions or refitted.regions)

    def save(self, path: Path | str) -> None:
        """Write the calibration to `path`, as a NumPy archive. It holds small pictures of the eyes."""
        file.save(Path(path), {name: getattr(self, name) for name in self.__dataclass_fields__})

    @classmethod
    def load(cls, path: Path | str) -> Calibration:
        """Read what `save` wrote to `path`, in this or an earlier format. Any other file raises `RtgazeError`."""
        file_format, fields = file.load(Path(path))
        loaded = cls(**fields, path=Path(path).absolute())
        if file_format == 1 and loaded.model == model_id():  # its figures stand, but the mapping has changed since
            return replace(loaded, parameters=loaded._refitted().parameters)
        return loaded

    @cached_property
    def _outdated(self) -> bool:
        return self.model != model_id() and self.model.rpartition("-")[0] == OWN

    @cached_property
    def _typical(self) -> Screen:
        return self.screen.or_typical()

    @cached_property
    def _rows(self) -> Rows:
        return condense(self.records, self.targets_px, default_groups(self.targets_px))

    @cached_property
    def _known_eyes(self) -> tuple[np.ndarray, np.ndarray]:
        """The doubtful uncertainty (eye, axis), and pictures (eye, n, pixels). Other networks have no pixels."""
        pictures = self.records["pixels"][:: math.ceil(len(self.records) / PICTURES)].swapaxes(0, 1).copy()
        return DOUBTFUL * np.median(self.records["uncertainty_deg"], axis=0), pictures

    def _an_eye_is_covered(self, observation: Observation) -> bool:
        """A hand or patch bends the whole mesh, so the other eye's gaze is off too. A wink does not."""
        doubtful_deg, pictures = self._known_eyes
        return any(
            all(doubtful)
            and observation.closure[eye] <= SHUT
            and (pictures[eye] @ observation.pixels[eye]).max() < LIKE_AN_EYE * pictures.shape[2]
            for eye, doubtful in enumerate((observation.uncertainty_deg > doubtful_deg).tolist())
        )

    def _refitted(self) -> Calibration:
        few_shot = self.mapping == "few-shot"
        head = (self.parameters["first_hidden"], self.parameters["first_output"]) if few_shot else None
        fitted = _fit(self.screen, self.mapping, self.records, self.targets_px, None, head, self.other_seats)
        return replace(self, **fitted)

    def _by_group(self, errors: np.ndarray) -> np.ndarray:
        groups = self.held_out[:, 0]
        return np.array([errors[groups == group].mean() for group in np.unique(groups)])


def _fit(
    screen: Screen,
    mapping: FittedMapping,
    records: np.ndarray,
    targets_px: np.ndarray,
    groups: np.ndarray | None,
    few_shot_head: Weights | None,
    other_seats: Sequence[Rows] = (),
) -> dict[str, Any]:
    """The fields of a calibration that come from fitting."""
    if (places := len(np.unique(targets_px, axis=0))) < MIN_PLACES:
        raise RtgazeError(f"Open eyes were seen at {places} different targets. A calibration needs {MIN_PLACES}.")
    if groups is None or groups.max() >= 3 * MAX_ROWS:  # a group for each frame leaves nothing out
        groups = default_groups(targets_px)
    if groups.min() == groups.max():
        raise RtgazeError("All frames are in one group, so none can be left out. Give two groups or more.")
    rows, typical = condense(records, targets_px, groups), screen.or_typical()
    # The noise is measured in the looks with the stillest head, since the filter is meant for those.
    looks = [run[-NOISE_FRAMES:] for run in runs(targets_px) if len(run) >= 4]
    looks = sorted(looks, key=lambda look: records["head_rotation"][look].std(axis=0).sum())[:NOISE_LOOKS]
    with _thread_pools().limit(limits=1):  # the live threads need the other cores
        if few_shot_head:
            parameters, gaze_px = polynomial.fit_few_shot(rows, screen, few_shot_head)
        elif mapping == "polynomial":
            parameters, gaze_px = polynomial.fit(rows)
        else:
            parameters, gaze_px = geometric.fit(with_seats(rows, other_seats), screen)
        traces_px = [PREDICT[mapping](parameters, records[look], typical) for look in looks]
    held_out = np.column_stack([rows.groups, rows.targets_px, gaze_px])[np.isfinite(gaze_px[:, 0])]
    if not len(held_out):
        raise RtgazeError("The eyes never pointed towards the screen. Check that the camera faces the participant.")
    return {"parameters": parameters, "held_out": held_out, "noise_px": _noise_px(traces_px, held_out, typical)}


def _noise_px(traces_px: list[np.ndarray], held_out: np.ndarray, typical: Screen) -> np.ndarray:
    """The scatter during a look at one target. Stills have none to measure, so their error stands in."""
    traces_px = [trace[np.isfinite(trace[:, 0])] for trace in traces_px]
    if scatters_px := [trace.std(axis=0, ddof=1) for trace in traces_px if len(trace) >= 4]:
        noise_px = np.median(scatters_px, axis=0)
    else:
        noise_px = np.hypot(*(held_out[:, 3:] - held_out[:, 1:3]).T).mean() / 4
    return np.maximum(noise_px, typical.from_deg([MIN_NOISE_DEG] * 2) - typical.centre_px)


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
