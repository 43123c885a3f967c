"""The default mapping: correct each eye's ray, cast it from the eye's place in 3D, and meet the screen.

Head movement enters through geometry, since a calibration with a still head could teach a regression nothing true
about it. The rig (`rig.py`) and the eyes' correction (`eye_correction.py`) are fitted in turn, under their priors.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from rtgaze.calibration import eye_correction, rig
from rtgaze.calibration.eye_correction import Inputs, Usual
from rtgaze.calibration.selection import SHUT, Rows
from rtgaze.core.screen import Screen

Parameters = dict[str, np.ndarray]

UNREADABLE = 2.2  # times an eye's usual uncertainty
UNREADABLE_NOISE = 30  # times the usual noise, so that such an eye has no say in a fit
OUTLIER = 2.6  # times the median held-out error; a look further off counts for less
ROUNDS = 2  # of weighing the outliers and the sizes of the correction's parts
# The network's errors are systematic, and a free rig would bend to mimic them. So the likelihood is down-weighted
# to this share, and never counts for more than this many rows.
RIG_SHARE = 0.25
RIG_ROWS = 20
FRAMES_AT_ONCE = 256  # bounds the memory of a prediction


class _Rig(NamedTuple):
    numbers: np.ndarray
    edge: tuple[int, int]
    residual_deg: np.ndarray  # (axis, 2n) what the correction has to explain
    slopes: np.ndarray  # (axis, 2n, 8) of the down-weighted residuals, by the rig's numbers
    covariance: np.ndarray  # (8, 8) of the numbers
    cost: float


def fit(rows: Rows, screen: Screen) -> tuple[Parameters, np.ndarray]:
    """Fit the mapping for seat 0. Each other seat gets its own rig and offsets, and shares the rest in part.

    Returns:
        The parameters, and the gaze (n, 2) in pixels of each row of seat 0, had its group been left out.
    """
    records, own, seats = rows.records, rows.seats == 0, rows.seats.repeat(2)
    usual = eye_correction.usual_of(records[own])
    doubt = _doubt(records, usual)
    network_deg, terms, inputs = eye_correction.inputs_of(records, usual, np.isfinite(doubt[..., 0]))
    expected_deg = network_deg + (terms * eye_correction.WEIGHT_MEANS[:, None]).sum(axis=3).swapaxes(1, 2)
    geometry, *parts = eye_correction.covariances(terms, inputs, seats)
    noise = eye_correction.noise_covariance(rows.looks)
    usual_noise = _by_axis(np.minimum(np.sqrt(doubt), UNREADABLE_NOISE))
    variances, row_noise = eye_correction.SIZES_DEG**2, usual_noise
    residual_deg, rigs = np.empty((2, len(seats))), dict[int, _Rig]()

    for round_number in range(ROUNDS + 1):
        parts[2:] = [noise * row_noise[:, :, None] * row_noise[:, None]]
        covariance = geometry + sum(variances[:, i, None, None] * part for i, part in enumerate(parts))
        precision = np.linalg.inv(covariance)
        for seat in np.unique(seats).tolist():
            frames, eyes = rows.seats == seat, seats == seat
            alone = precision if own.all() else np.linalg.inv(covariance[:, eyes][:, :, eyes])
            data = records[frames], rows.targets_px[frames], expected_deg[frames], alone
            rigs[seat] = _fit_rig(*data, screen, rigs.get(seat))
            residual_deg[:, eyes] = rigs[seat].residual_deg
        slopes = np.zeros((2, len(seats), 8))
        slopes[:, seats == 0] = rigs[0].slopes
        missed_deg, spread_deg = _held_out_deg(residual_deg, precision, slopes, rigs[0].covariance, rows.groups)
        if round_number == 0:
            # A look in a pose of its own cannot be foreseen from the others, and is no outlier for that.
            foreseen_deg = spread_deg
        if round_number < ROUNDS:
            variances = eye_correction.likelier_variances(variances, parts, precision, residual_deg)
            row_noise = usual_noise * _outlier_factor(_by_frame(missed_deg / foreseen_deg), rows.looks).repeat(2)

    dual = (precision @ residual_deg[..., None])[..., 0]
    term_weights, row_weights = eye_correction.weights_for_seat(terms, dual, variances, seats == 0)
    parameters = {
        "rig": rigs[0].numbers,
        "usual_head_cm": records["head_cm"][own].mean(axis=0),
        "eye_error_deg": np.sqrt((_by_frame(missed_deg / row_noise)[own] ** 2).mean(axis=0)) + 0.01,
        "term_weights": term_weights,
        "row_weights": row_weights,
        **{f"usual_{name}": value for name, value in usual._asdict().items()},
        **{f"row_{name}": value for name, value in inputs._asdict().items()},
    }
    held_out_deg = (expected_deg + _by_frame(residual_deg - missed_deg))[own]
    return parameters, _to_screen_px(parameters, records[own], held_out_deg, doubt[own], screen.or_typical())


def predict(parameters: Parameters, records: np.ndarray, typical: Screen) -> np.ndarray:
    """Return the gaze (n, 2) in pixels, or NaN where neither eye can be read or points towards the screen."""
    if len(records) > FRAMES_AT_ONCE:
        starts = range(0, len(records), FRAMES_AT_ONCE)
        return np.vstack([predict(parameters, records[start : start + FRAMES_AT_ONCE], typical) for start in starts])
    usual = Usual(*(parameters[f"usual_{name}"] for name in Usual._fields))
    rows = Inputs(*(parameters[f"row_{name}"] for name in Inputs._fields))
    doubt = _doubt(records, usual)
    network_deg, terms, inputs = eye_correction.inputs_of(records, usual, np.isfinite(doubt[..., 0]))
    correction_deg = np.einsum("naet,aet->nea", terms, parameters["term_weights"])
    correction_deg += np.einsum("pnem,paem->nea", eye_correction.similarities(inputs, rows), parameters["row_weights"])
    return _to_screen_px(parameters, records, network_deg + correction_deg, doubt, typical)


def _to_screen_px(
    parameters: Parameters, records: np.ndarray, gaze_deg: np.ndarray, doubt: np.ndarray, typical: Screen
) -> np.ndarray:
    """One point from two eyes, of which one may be shut or lost in glare."""
    hits_cm = rig.cast_cm(*rig.place_eyes(parameters["rig"], parameters["usual_head_cm"], records), gaze_deg)
    # The eyes' errors are partly shared, so the better one counts for less than its variance alone would say.
    weights = np.where(np.isnan(hits_cm), 0, 1 / (parameters["eye_error_deg"] * doubt))
    total = weights.sum(axis=1)
    return typical.from_cm(np.where(weights > 0, weights * hits_cm, 0).sum(axis=1) / np.where(total > 0, total, np.nan))


def _doubt(records: np.ndarray, usual: Usual) -> np.ndarray:
    """(n, eye, axis) the network's uncertainty over the usual one. It is infinite for an eye that tells nothing."""
    relative = records["uncertainty_deg"] / usual.uncertainty_deg
    unreadable = (records["closure"] > SHUT) | (relative.min(axis=2) > UNREADABLE)
    return np.where(unreadable[..., None], np.inf, relative)


def _by_axis(values: np.ndarray) -> np.ndarray:
    return values.reshape(-1, 2).T


def _by_frame(values: np.ndarray) -> np.ndarray:
    """(n, eye, axis) from (axis, 2n)."""
    return values.T.reshape(-1, 2, 2)


def _fit_rig(
    records: np.ndarray,
    targets_px: np.ndarray,
    expected_deg: np.ndarray,
    precision: np.ndarray,
    screen: Screen,
    start: _Rig | None,
) -> _Rig:
    """The likeliest rig, by Gauss-Newton with the correction integrated out. Without a `start`, each edge is tried."""
    targets_cm = np.insert(screen.or_typical().to_cm(targets_px), 2, 0, axis=1)[:, None]
    usual_head_cm = records["head_cm"].mean(axis=0)

    def residual_deg(numbers: np.ndarray) -> np.ndarray:
        eyes_cm, axes = rig.place_eyes(numbers, usual_head_cm, records)
        return _by_axis(rig.angles_deg(targets_cm - eyes_cm, axes) - expected_deg)

    def solve(numbers: np.ndarray, edge: tuple[int, int], steps: int) -> _Rig:
        prior = partial(rig.implausibility, usual_head_cm=usual_head_cm, screen=screen, edge=edge)
        scale = math.sqrt(min(RIG_ROWS / len(records), RIG_SHARE)) / rig.cm_per_rad(numbers)

        def misfit(numbers: np.ndarray) -> np.ndarray:
            # As seen on the screen, or one that is far off or edge-on, and so spans few degrees, would fit best.
            return residual_deg(numbers) * (scale * rig.cm_per_rad(numbers))[:, None]

        for _ in range(steps):
            (residual, slopes), (departure, prior_slopes) = _linearise(misfit, numbers), _linearise(prior, numbers)
            weighted = precision @ slopes
            covariance = np.linalg.inv(np.einsum("ani,anj->ij", slopes, weighted) + prior_slopes.T @ prior_slopes)
            step = -covariance @ (np.einsum("ani,an->i", weighted, residual) + departure @ prior_slopes)
            length = np.linalg.norm(prior_slopes @ step)  # in the prior's standard deviations
            numbers = numbers + step / max(length / 2, 1)
            if length < 0.1:
                break
        residual, departure = misfit(numbers), prior(numbers)
        cost = (residual[:, None] @ precision @ residual[..., None]).sum() + departure @ departure
        return _Rig(numbers, edge, residual_deg(numbers), slopes, covariance, cost - 2 * math.log(rig.EDGES[edge]))

    if start:
        return solve(start.numbers, start.edge, 4)
    tried = [solve(rig.first_guess(usual_head_cm, screen, edge), edge, 4) for edge in rig.EDGES]
    return min(tried, key=lambda solution: solution.cost)


def _linearise(function: Callable[[np.ndarray], np.ndarray], at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    value, nudge = function(at), 1e-5
    return value, np.stack([(function(at + step) - value) / nudge for step in nudge * np.eye(len(at))], axis=-1)


def _held_out_deg(
    residual_deg: np.ndarray, precision: np.ndarray, slopes: np.ndarray, rig_covariance: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The errors (axis, 2n) when each group is left out of the correction and the rig, and their expected sizes."""
    dual, weighted = (precision @ residual_deg[..., None])[..., 0], precision @ slopes
    missed, variance = np.empty_like(dual), np.empty_like(dual)
    for group in np.unique(groups):
        eyes = np.flatnonzero(groups.repeat(2) == group)
        coupling = weighted[:, eyes].reshape(-1, 8)
        block = np.einsum("pq,pmn->pmqn", np.eye(2), precision[:, eyes[:, None], eyes]).reshape(len(coupling), -1)
        covariance = np.linalg.inv(block - coupling @ rig_covariance @ coupling.T)
        missed[:, eyes] = (covariance @ dual[:, eyes].ravel()).reshape(2, -1)
        variance[:, eyes] = covariance.diagonal().reshape(2, -1)
    return missed, np.sqrt(variance)


def _outlier_factor(missed: np.ndarray, looks: np.ndarray) -> np.ndarray:
    """A factor on each row's noise. A look at the wrong place shows in both eyes, and in all its frames."""
    distance = np.linalg.norm(missed.mean(axis=1), axis=1)
    _, index, counts = np.unique(looks, return_inverse=True, return_counts=True)
    by_look = np.bincount(index, distance) / counts
    return np.hypot(1, (by_look[index] / (OUTLIER * np.median(by_look) + 1e-9)) ** 2)
