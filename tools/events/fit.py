"""The training loop that the event networks share."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from rtgaze.events.labeller import NAMES, UNSEEN
from tools.events.kappa import best_bias

REPORTS = 10
TUNING_FRAMES = 40_000
Draw = Callable[[np.random.Generator], tuple[list[Tensor], Tensor]]  # a batch of inputs, and its labels


def fit(network: nn.Module, loss: Callable[[], Tensor], steps: int, rate: float, decay: float = 0.02) -> None:
    """`loss` draws a batch and scores the network on it."""
    torch.set_num_threads(1)  # so that sums are always taken in the same order
    optimiser = torch.optim.AdamW(network.train().parameters(), rate, (0.9, 0.98), weight_decay=decay)
    losses = []
    for step in range(1, steps + 1):
        optimiser.param_groups[0]["lr"] = rate * min(step / (0.05 * steps), 1, 1.5 * (1 - step / steps))
        optimiser.zero_grad()
        (value := loss()).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimiser.step()
        losses.append(value.item())
        if len(losses) >= steps / REPORTS:
            print(f"{type(network).__name__}, step {step} of {steps}: loss {np.mean(losses):.4f}", flush=True)
            losses.clear()
    network.eval()


def fit_labels(
    network: nn.Module,
    last_layer: nn.Linear,
    training: Draw,
    tuning: Draw,
    labels: np.ndarray,
    steps: int,
    rate: float,
    balance: float = 1.0,
) -> None:
    """Train with classes weighted by their rarity in `labels`, to the power of `balance`; then tune for kappa."""
    rng = np.random.default_rng(0)
    counts = np.bincount(labels[labels != UNSEEN], minlength=len(NAMES))
    weights = torch.tensor(counts.clip(counts.max() / 30) ** -balance, dtype=torch.float32)

    def batch(draw: Draw) -> tuple[Tensor, Tensor]:
        inputs, true = draw(rng)
        return network(*inputs).flatten(end_dim=-2), true.flatten()

    def loss() -> Tensor:
        scores, true = batch(training)
        return nn.functional.cross_entropy(scores, true, weights, ignore_index=UNSEEN).nan_to_num()

    fit(network, loss, steps, rate, 0.1)
    with torch.no_grad():
        batches = [batch(tuning)]
        batches += [batch(tuning) for _ in range(min(TUNING_FRAMES // len(batches[0][1]), steps))]
        scores, true = (torch.cat(part).numpy() for part in zip(*batches, strict=True))
        last_layer.bias.data += torch.tensor(best_bias(true, scores), dtype=torch.float32)
