"""What the eye network is trained to minimise."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from tools.train.network import Estimates
from tools.train.sittings import FRAMES, STILL

# The weights of gaze's error: as it is, without its offset, after calibration, and after one with a still head.
SHARES = (0.15, 0.35, 0.5, 0.25)
# Standard deviations in the calibration's prior, which is a Gaussian process like the tracker's own.
OFFSET_DEG = 12.0
GAIN = 0.1
APPEARANCE_DEG = 2.0
CONSISTENCY = (0.8, 1.5)  # the weights of gaze and of the features
SHUT_WEIGHT = 2.0


def losses(estimates: Estimates, truth: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Return the terms to be summed. Each run of FRAMES rows is one eye's sitting."""
    error_deg = estimates.angles_deg - truth["angles_deg"]
    trust = 1 / estimates.uncertainty_deg.detach()
    varying_deg = without_offset(error_deg, trust**2).abs()
    calibrated_deg, moved_deg = after_calibration(estimates, error_deg)
    errors_deg = torch.stack([error_deg, varying_deg, calibrated_deg, moved_deg]).abs()
    # Weighing by trust itself, as the likelihood does, would give up on hard crops, and real ones are hard.
    weight = trust.sqrt() / trust.sqrt().mean()
    # Few crops show a shut eye, and unweighted it would be taken for the commoner narrow one.
    lid_weight = 1 + SHUT_WEIGHT * truth["closure"]
    seen = ~truth["covered"]
    landmark_error_px = (estimates.landmarks_px - truth["landmarks_px"]).abs().mean(dim=(1, 2))
    return {
        "gaze": (weight * errors_deg).mean(dim=(1, 2)) @ torch.tensor(SHARES),
        "uncertainty": (varying_deg.detach() / estimates.uncertainty_deg + estimates.uncertainty_deg.log()).mean(),
        "closure": 8 * binary_cross_entropy_with_logits(estimates.closure_logit, truth["closure"], lid_weight),
        "landmarks": (seen * landmark_error_px).mean(),
    }


def inconsistency(estimates: Estimates, again: Estimates) -> Tensor:
    """Return how much gaze and features differ between two readings. `again` has only every so many rows."""
    rows = slice(0, None, len(estimates.features) // len(again.features))
    trust = estimates.uncertainty_deg.detach()[rows].rsqrt()
    gaze_deg = (trust * (estimates.angles_deg[rows] - again.angles_deg).abs()).mean() / trust.mean()
    spread = estimates.features.reshape(-1, FRAMES, again.features.shape[1]).var(dim=1).sum(dim=1).mean().sqrt()
    features = (estimates.features[rows] - again.features).norm(dim=1).mean() / spread
    return CONSISTENCY[0] * gaze_deg + CONSISTENCY[1] * features


def without_offset(errors: Tensor, weights: Tensor) -> Tensor:
    """Return each error less the weighted mean of that eye's other errors, since calibration removes an offset."""
    errors, weights = (values.reshape(-1, FRAMES, errors.shape[-1]) for values in (errors, weights))
    weighted = weights * errors
    others = (weighted.sum(1, keepdim=True) - weighted) / (weights.sum(1, keepdim=True) - weights)
    return torch.flatten(errors - others, end_dim=1)


def after_calibration(estimates: Estimates, error_deg: Tensor) -> tuple[Tensor, Tensor]:
    """Return the errors (n, 2) that a calibration on the same sitting would leave.

    In the first, each frame is left out in turn. In the second, only the frames with a still head are fitted, and
    their own errors are zero. Both have a closed form, so the gradient shapes the features that the calibration reads.
    """
    angles_deg, noise_deg, features, errors = (
        values.reshape(-1, FRAMES, values.shape[-1])
        for values in (estimates.angles_deg.detach(), estimates.uncertainty_deg.detach(), estimates.features, error_deg)
    )
    noise = torch.diag_embed(noise_deg.mT**2)
    errors = errors.mT[..., None]  # (eye, axis, frame, 1)

    def prior(fitted: int) -> Tensor:
        trust = noise_deg[:, :fitted].mean(dim=2, keepdim=True) ** -2
        trust = trust / trust.sum(dim=1, keepdim=True)
        gaze, looks = (x - (trust * x[:, :fitted]).sum(dim=1, keepdim=True) for x in (angles_deg, features))
        variance = (trust * looks[:, :fitted] ** 2).sum(dim=(1, 2), keepdim=True) + 1e-3
        return (OFFSET_DEG**2 + GAIN**2 * gaze @ gaze.mT + APPEARANCE_DEG**2 * looks @ looks.mT / variance)[:, None]

    precision = torch.linalg.inv(prior(FRAMES) + noise)
    left_out = (precision @ errors)[..., 0] / precision.diagonal(dim1=2, dim2=3)
    still = prior(STILL)[..., :STILL]
    dual = torch.linalg.solve(still[:, :, :STILL] + noise[..., :STILL, :STILL], errors[:, :, :STILL])
    moved = (errors - still @ dual)[..., 0] * (torch.arange(FRAMES) >= STILL)
    return left_out.mT.flatten(end_dim=1), moved.mT.flatten(end_dim=1)
