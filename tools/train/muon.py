"""The Muon optimiser (Jordan et al. 2024), for convolutions as well as dense layers."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.92
QUINTIC = (3.4445, -4.775, 2.0315)  # five rounds of it take every singular value close to 1


class Muon(torch.optim.Optimizer):
    """Momentum whose step is equally long in every direction, and is `lr` times the size of the layer's weights."""

    def __init__(self, weights: Iterable[Tensor]) -> None:
        super().__init__(weights, {"lr": 0.0})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for weights in group["params"]:
            velocity = self.state[weights].setdefault("velocity", torch.zeros_like(weights))
            velocity.lerp_(weights.grad, 1 - MOMENTUM)
            direction = orthogonalised(weights.grad.lerp(velocity, MOMENTUM).flatten(1))
            size = weights.norm()
            weights.sub_(direction.reshape(weights.shape) * (group["lr"] * size / min(direction.shape) ** 0.5))
            weights.mul_(size / weights.norm())  # in place of weight decay


def orthogonalised(matrix: Tensor) -> Tensor:
    a, b, c = QUINTIC
    x = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = x @ x.T
        x = a * x + (b * gram + c * gram @ gram) @ x
    return x
