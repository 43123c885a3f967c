"""The default mapping: cast each eye's ray from its place in 3D, and meet the screen.

Head movement enters through geometry, since a calibration with a still head could teach a regression
nothing true about it. The rig and the eyes' corrections are fitted together, under their priors.
"""

import math
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from rtgaze.calibration import rig
from rtgaze.calibration.rig import angles_deg
from rtgaze.calibration.selection import SHUT
from rtgaze.core.screen import Screen

Parameters = dict[str, np.ndarray]

PARTS = list(product(range(2), range(2)))  # eye, axis
FIRST_GUESS_DEG = (2.0, 1.5)  # appearance and noise, until the data have spoken
OUTLIER = 2.5  # times the median held-out error; a look further off counts for less

# The network's errors are systematic, and the rig would bend to mimic them. So it hears only a share of the
# evidence, and never more than this many rows' worth.
RIG_SHARE = 0.25
RIG_ROWS = 20


class _Solution(NamedTuple):
    rig: np.ndarray
    residual_deg: np.ndarray  # (eye, axis, n) what the corrections have to explain
    precisions: np.ndarray  # (eye, axis, n, n)
    slopes: np.ndarray  # (eye, axis, n, 8) of the residuals, by the rig's numbers
    rig_covariance: np.ndarray
    cost: float


def fit(
    records: np.ndarray, targets_px: np.ndarray, groups: np.ndarray, looks: np.ndarray, screen: Screen
) -> tuple[Parameters, np.ndarray]:
    """The parameters, and each row's gaze (n, 2) in pixels had its group been left out."""
    typical = screen.or_typical()
    targets_cm = np.insert(typical.to_cm(targets_px), 2, 0, axis=1)
    usual_head_cm = records["head_cm"].mean(axis=0)
    gaze_deg = network_gaze_deg(records)
    network_deg = gaze_deg.transpose(1, 2, 0)
    terms = terms_of(records, gaze_deg)
    values = terms.values.swapaxes(0, 1)
    eye_kernels = [(values[e, :, :8] * terms.eye_variance[a, :8]) @ values[e, :, :8].T for e, a in PARTS]
    appearance_kernels = (values * terms.appearance_variance[:, None]) @ values.swapaxes(1, 2)
    usual_uncertainty = np.median(records["uncertainty_deg"], axis=0)
    doubt = np.minimum(distrust(records, usual_uncertainty), 30)

    def wanted_deg(numbers: np.ndarray) -> np.ndarray:
        eyes_cm, axes = rig.place_eyes(numbers, usual_head_cm, records)
        return rig.angles_deg(targets_cm[:, None] - eyes_cm, axes).transpose(1, 2, 0)

    def noise(e: int, a: int, inflation: np.ndarray) -> np.ndarray:
        return relative_noise(doubt[:, e, a] * inflation, looks)

    def precisions(sizes_deg: np.ndarray, inflation: np.ndarray) -> np.ndarray:
        covariances = [
            kernel + sizes_deg[e, a, 0] ** 2 * appearance_kernels[e] + sizes_deg[e, a, 1] ** 2 * noise(e, a, inflation)
            for (e, a), kernel in zip(PARTS, eye_kernels, strict=True)
        ]
        return np.linalg.inv(covariances).reshape(2, 2, len(records), -1)

    sizes_deg, inflation = np.tile(FIRST_GUESS_DEG, (2, 2, 1)), np.ones(len(records))
    first = precisions(sizes_deg, inflation)
    priors = {e: partial(rig.implausibility, usual_head_cm=usual_head_cm, screen=screen, edge=e) for e in rig.EDGES}
    solutions = {
        edge: _solve(rig.first_guess(usual_head_cm, screen, edge), wanted_deg, network_deg, prior, first)
        for edge, prior in priors.items()
    }
    edge = min(solutions, key=lambda edge: solutions[edge].cost - 2 * np.log(rig.EDGES[edge]))
    solution = solutions[edge]
    # A look in a pose of its own cannot be foreseen from the others, and is no outlier for that.
    _, foreseen_deg = _held_out_deg(solution, groups)
    for _ in range(2):
        # Afresh each time, since an outlier at first casts doubt on its neighbours too.
        inflation = _outlier_inflation(_held_out_deg(solution, groups)[0] / foreseen_deg, looks)
        for (e, a), kernel in zip(PARTS, eye_kernels, strict=True):
            sizes_deg[e, a] = weigh_evidence(
                kernel, appearance_kernels[e], noise(e, a, inflation), solution.residual_deg[e, a]
            )
        solution = _solve(solution.rig, wanted_deg, network_deg, priors[edge], precisions(sizes_deg, inflation))

    dual = np.einsum("eamn,ean->eam", solution.precisions, solution.residual_deg)
    variances = terms.eye_variance + sizes_deg[..., :1] ** 2 * terms.appearance_variance[:, None]
    weights = variances * (dual @ values) + head_weights(terms, targets_px)
    missed_deg, _ = _held_out_deg(solution, groups)
    trusted = (doubt * inflation[:, None, None]) ** -2
    spread_deg = np.sqrt((missed_deg**2 * trusted).mean(axis=0)) + 0.01
    parameters = {
        "rig": solution.rig,
        "usual_head_cm": usual_head_cm,
        "usual_gaze_deg": gaze_deg.mean(axis=0),
        "usual_uncertainty_deg": usual_uncertainty,
        "spread_deg": spread_deg,
        "weights": weights,
        "offset_deg": -np.einsum("ead,ed->ea", weights, terms.centre),
    }
    held_out_deg = gaze_deg + solution.residual_deg.transpose(2, 0, 1) - missed_deg
    return parameters, _to_screen_px(parameters, records, held_out_deg, typical)


def predict(parameters: Parameters, records: np.ndarray, typical: Screen) -> np.ndarray:
    gaze_deg = network_gaze_deg(records)
    terms = raw_terms(records, gaze_deg, parameters["usual_gaze_deg"])
    correction_deg = (parameters["weights"] @ terms[..., None])[..., 0] + parameters["offset_deg"]
    return _to_screen_px(parameters, records, gaze_deg + correction_deg, typical)


def _to_screen_px(parameters: Parameters, records: np.ndarray, gaze_deg: np.ndarray, typical: Screen) -> np.ndarray:
    hits_cm = rig.cast_cm(*rig.place_eyes(parameters["rig"], parameters["usual_head_cm"], records), gaze_deg)
    spread = parameters["spread_deg"] * distrust(records, parameters["usual_uncertainty_deg"])
    return typical.from_cm(combine(hits_cm, spread))


def _solve(
    numbers: np.ndarray,
    wanted_deg: Callable[[np.ndarray], np.ndarray],
    network_deg: np.ndarray,
    prior: Callable[[np.ndarray], np.ndarray],
    precisions: np.ndarray,
) -> _Solution:
    """The likeliest rig, by Gauss-Newton, with the eyes' corrections integrated out."""
    scale = math.sqrt(min(RIG_ROWS / network_deg.shape[2], RIG_SHARE)) / rig.cm_per_rad(numbers)

    def residual_deg(numbers: np.ndarray) -> np.ndarray:
        # As seen on the screen, or one that is far off or edge-on, and so spans few degrees, would fit best.
        return (wanted_deg(numbers) - network_deg) * (scale * rig.cm_per_rad(numbers))[:, None]

    for _ in range(8):
        (residual, slopes), (departure, prior_slopes) = (
            _linearise(residual_deg, numbers),
            _linearise(prior, numbers),
        )
        weighted = precisions @ slopes
        covariance = np.linalg.inv(np.einsum("eani,eanj->ij", slopes, weighted) + prior_slopes.T @ prior_slopes)
        step = -covariance @ (np.einsum("eani,ean->i", weighted, residual) + departure @ prior_slopes)
        length = np.linalg.norm(prior_slopes @ step)  # in the prior's standard deviations
        numbers = numbers + step / max(length / 2, 1)
        if length < 0.02:
            break
    residual, departure = residual_deg(numbers), prior(numbers)
    cost = np.einsum("eam,eamn,ean", residual, precisions, residual) + departure @ departure
    return _Solution(numbers, wanted_deg(numbers) - network_deg, precisions, slopes, covariance, cost)


def _linearise(function: Callable[[np.ndarray], np.ndarray], at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    value, nudge = function(at), 1e-5
    return value, np.stack([(function(at + step) - value) / nudge for step in nudge * np.eye(len(at))], axis=-1)


def _held_out_deg(solution: _Solution, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(n, eye, axis) errors when each group is left out of the fit, and the size that they should have.

    The rig is left without that group too. No refit is needed.
    """
    dual = np.einsum("eamn,ean->eam", solution.precisions, solution.residual_deg)
    weighted = solution.precisions @ solution.slopes
    missed, variance = np.empty_like(dual), np.empty_like(dual)
    for group in np.unique(groups):
        rows = np.flatnonzero(groups == group)
        own = solution.precisions[:, :, rows[:, None], rows].reshape(4, len(rows), len(rows))
        coupling = weighted[:, :, rows].reshape(4 * len(rows), -1)
        block = np.einsum("pq,pmn->pmqn", np.eye(4), own).reshape(len(coupling), -1)
        block -= coupling @ solution.rig_covariance @ coupling.T
        covariance = np.linalg.inv(block)
        missed[:, :, rows] = (covariance @ dual[:, :, rows].ravel()).reshape(2, 2, -1)
        variance[:, :, rows] = covariance.diagonal().reshape(2, 2, -1)
    return missed.transpose(2, 0, 1), np.sqrt(variance).transpose(2, 0, 1)


def _outlier_inflation(missed: np.ndarray, looks: np.ndarray) -> np.ndarray:
    """A factor on each row's noise. A look at the wrong place shows in both eyes, and in all its frames."""
    distance = np.linalg.norm(missed.mean(axis=1), axis=1)
    _, index, counts = np.unique(looks, return_inverse=True, return_counts=True)
    by_look = np.bincount(index, distance) / counts
    return np.maximum(by_look[index] / (OUTLIER * np.median(by_look) + 1e-9), 1) ** 2


UNREADABLE = 2.2  # times an eye's usual uncertainty


def distrust(records: np.ndarray, usual_uncertainty_deg: np.ndarray) -> np.ndarray:
    """(n, eye, axis) uncertainty relative to the usual; infinite for an eye that tells nothing."""
    relative = records["uncertainty_deg"] / usual_uncertainty_deg
    useless = (records["closure"] > SHUT) | (relative.min(axis=2) > UNREADABLE)
    return np.where(useless[..., None], np.inf, relative)


def combine(points: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """The weighted mean (n, 2) of each eye's point (n, 2, 2); NaN where neither eye counts."""
    weights = np.where(np.isnan(points), 0, spread**-2)
    total = weights.sum(axis=1)
    return np.where(weights > 0, weights * points, 0).sum(axis=1) / np.where(total > 0, total, np.nan)


# Priors, as standard deviations.
OFFSET_DEG = 12.0  # the visual axis, and the network's bias for this face
GAIN = 0.15
CROSSTALK = 0.08
CURVATURE = 0.001  # per degree
VIEW_GAIN = 0.12  # error per degree that the head is turned from the camera
HEAD_LEANING = 0.25
TESTED_DEG = 1.5  # turning that is unrelated to the targets, and enough to halve the leaning
PIXEL_SHARE = 0.35  # of the appearance's variance
SHARED_NOISE = 0.5  # of the noise variance, common to the frames of one look at a target
# How much appearance explains, and how much is noise, differ widely between cameras: the data decide.
APPEARANCE_DEG = np.geomspace(0.5, 16, 6)
NOISE_DEG = np.geomspace(0.1, 8, 20)
APPEARANCE_PRIOR = (3.0, 1.2)  # the likeliest size in degrees, and its spread as a logarithm


class Terms(NamedTuple):
    """The centred terms (n, 2, d) of both eyes, and the prior of their weights."""

    values: np.ndarray
    centre: np.ndarray  # (2, d)
    eye_variance: np.ndarray  # (axis, d) for the terms that describe the eye; zero for the rest
    appearance_variance: np.ndarray  # (eye, d) summing to one degree²; zero for the rest


def network_gaze_deg(records: np.ndarray) -> np.ndarray:
    return angles_deg(records["gaze"], records["head_rotation"])


def raw_terms(records: np.ndarray, gaze_deg: np.ndarray, usual_gaze_deg: np.ndarray) -> np.ndarray:
    """(n, 2, d): a constant, gaze to second order, the camera's direction, features and pixels."""
    n_features = records["features"].shape[2]
    terms = np.empty((len(records), 2, 8 + n_features + records["pixels"].shape[2]))
    terms[..., 0] = 1
    terms[..., 1:3] = away = gaze_deg - usual_gaze_deg
    terms[..., 3:5] = away * away
    terms[..., 5] = away[..., 0] * away[..., 1]
    terms[..., 6:8] = angles_deg(-records["head_cm"][:, None], records["head_rotation"])
    terms[..., 8 : 8 + n_features] = records["features"]
    terms[..., 8 + n_features :] = records["pixels"]
    return terms


def terms_of(records: np.ndarray, gaze_deg: np.ndarray) -> Terms:
    raw = raw_terms(records, gaze_deg, gaze_deg.mean(axis=0))
    centre = raw.mean(axis=0)
    centre[:, 0] = 0
    eye = np.zeros((2, raw.shape[2]))
    eye[:, :8] = np.square(
        [
            [OFFSET_DEG, GAIN, CROSSTALK, *[CURVATURE] * 3, VIEW_GAIN, VIEW_GAIN / 3],
            [OFFSET_DEG, CROSSTALK, GAIN, *[CURVATURE] * 3, VIEW_GAIN / 3, VIEW_GAIN],
        ]
    )
    appearance = np.zeros_like(eye)
    split = 8 + records["features"].shape[2]
    for columns, share in ((slice(8, split), 1 - PIXEL_SHARE), (slice(split, None), PIXEL_SHARE)):
        appearance[:, columns] = share / (raw[:, :, columns].var(axis=0).sum(axis=1, keepdims=True) + 1e-9)
    return Terms(raw - centre, centre, eye, appearance)


def head_weights(terms: Terms, targets_px: np.ndarray) -> np.ndarray:
    """(axis, d) weights that undo the fit's leaning on the head, as far as the calibration could not test it.

    People turn the head a little towards each target, and a regression on noisy eyes takes that as a hint.
    It misleads once the head turns for any other reason.
    """
    view_deg, places = terms.values[:, 0, 6:8], np.insert(targets_px, 2, 1, axis=1)
    free_deg = view_deg - places @ np.linalg.lstsq(places, view_deg, rcond=None)[0]
    weights = np.zeros_like(terms.eye_variance)
    weights[:, 6:8] = np.diag(HEAD_LEANING / (1 + free_deg.var(axis=0) / TESTED_DEG**2))
    return weights


def relative_noise(uncertainty: np.ndarray, looks: np.ndarray) -> np.ndarray:
    """(n, n) covariance, from each row's relative uncertainty and the look at a target that it belongs to."""
    shared = SHARED_NOISE * (looks[:, None] == looks) + (1 - SHARED_NOISE) * np.eye(len(looks))
    return shared * np.outer(uncertainty, uncertainty)


def weigh_evidence(
    eye: np.ndarray, appearance: np.ndarray, noise: np.ndarray, residual_deg: np.ndarray
) -> tuple[float, float]:
    """How large appearance and noise are, in degrees, given the three (n, n) covariances.

    It averages over the posterior: with few targets, the single best pair is erratic.
    """
    whiten = np.linalg.inv(np.linalg.cholesky(noise))
    eye, appearance, residual = whiten @ eye @ whiten.T, whiten @ appearance @ whiten.T, whiten @ residual_deg
    cost = np.empty((len(APPEARANCE_DEG), len(NOISE_DEG)))
    for row, size_deg in enumerate(APPEARANCE_DEG):
        spectrum, basis = np.linalg.eigh(eye + size_deg**2 * appearance)
        variance = spectrum.clip(0) + NOISE_DEG[:, None] ** 2
        cost[row] = ((residual @ basis) ** 2 / variance + np.log(variance)).sum(axis=1)
    cost += (np.log(APPEARANCE_DEG / APPEARANCE_PRIOR[0])[:, None] / APPEARANCE_PRIOR[1]) ** 2
    posterior = np.exp((cost.min() - cost) / 2)
    posterior /= posterior.sum()
    return np.exp(posterior.sum(axis=1) @ np.log(APPEARANCE_DEG)), np.exp(posterior.sum(axis=0) @ np.log(NOISE_DEG))
