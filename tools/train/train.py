"""Train the eye network on renders: `python -m tools.train.train FOLDER`.

FOLDER keeps the renders and the checkpoint. Run the command again to resume.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
import torch

from tools.train.dataset import training_crops
from tools.train.muon import Muon
from tools.train.network import EyeNetwork, load_exported
from tools.train.objective import inconsistency, losses

# People, the ways in which each sitting is degraded, steps and pace. The shipped weights average both kinds of run.
FULL_RUN = (1500, 3, 2000, 1.0)
SHORT_RUN = (800, 1, 600, 0.4)
EYES_PER_STEP = 8
RATES = (5e-3, 8e-4)  # of Muon and of AdamW
TWIN_EVERY = 3  # one crop in so many is also read a second time, slightly changed
CHECKPOINT_STEPS = 100


def train(
    crops: np.ndarray, steps: int, checkpoint: Path, start: Path | None = None, seed: int = 0, pace: float = 1.0
) -> EyeNetwork:
    """Train the eye network, or resume from `checkpoint` if that exists.

    Args:
        crops: (eyes, copies, frames) records of type CROP.
        steps: The number of steps in all.
        checkpoint: Where the state is saved as training goes.
        start: An exported eye network whose weights to start from. Without one, they are random.
        seed: Decides the order of the crops.
        pace: A factor on the learning rates.

    Returns:
        The trained network.
    """
    torch.manual_seed(seed)
    network = EyeNetwork()
    if start:
        load_exported(network, start)
    for weights in network.trunk.parameters():
        if weights.ndim == 4:
            weights.data = weights.data.contiguous(memory_format=torch.channels_last)
    optimisers = _optimisers(network)
    done = 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, weights_only=True)
        network.load_state_dict(saved["network"])
        for optimiser, state in zip(optimisers, saved["optimisers"], strict=True):
            optimiser.load_state_dict(state)
        done = saved["steps"]

    history = []
    for step in range(done + 1, steps + 1):
        rng = np.random.default_rng([step, seed, 6])
        batch = _batch(crops, rng)
        estimates = network(batch["image"], batch["head"])
        twins = network(*_jittered(batch["image"][::TWIN_EVERY], batch["head"][::TWIN_EVERY], rng))
        terms = losses(estimates, batch) | {"consistency": inconsistency(estimates, twins)}
        network.zero_grad()
        torch.stack(list(terms.values())).sum().backward()
        for optimiser, rate in zip(optimisers, RATES, strict=True):
            optimiser.param_groups[0]["lr"] = pace * rate * min(step / 30, 1, 1.2 * (1 - step / steps))
            optimiser.step()
        history.append([term.item() for term in terms.values()])
        if step % CHECKPOINT_STEPS == 0 or step == steps:
            means = np.mean(history[-CHECKPOINT_STEPS:], axis=0)
            print(step, *(f"{name} {mean:.3f}" for name, mean in zip(terms, means, strict=True)), flush=True)
            states = [optimiser.state_dict() for optimiser in optimisers]
            state = {"network": network.state_dict(), "optimisers": states, "steps": step}
            torch.save(state, checkpoint.with_suffix(".partial"))
            checkpoint.with_suffix(".partial").replace(checkpoint)
    return network.eval()


def _optimisers(network: EyeNetwork) -> list[torch.optim.Optimizer]:
    hidden: list[torch.Tensor] = []
    others: list[torch.Tensor] = []
    for name, weights in network.named_parameters():
        is_hidden = weights.ndim > 1 and not name.startswith(("outputs", "from_head"))
        (hidden if is_hidden else others).append(weights)
    return [Muon(hidden), torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0, fused=True)]


def _batch(crops: np.ndarray, rng: np.random.Generator) -> dict[str, torch.Tensor]:
    chosen = crops[tuple(rng.integers(count, size=EYES_PER_STEP) for count in crops.shape[:2])].ravel()
    return {name: torch.from_numpy(chosen[name].copy()) for name in chosen.dtype.names or ()}


def _jittered(crops: torch.Tensor, head: torch.Tensor, rng: np.random.Generator) -> tuple[torch.Tensor, torch.Tensor]:
    """The same crops as another fit of the mesh would place them, and with another tone curve."""
    size_px = np.array(crops.shape[2:0:-1])
    zooms, images = np.exp(rng.normal(0, 0.04, len(crops))), []
    for crop, zoom in zip(crops.numpy(), zooms, strict=True):
        move = np.column_stack([zoom * np.eye(2), (1 - zoom) * (size_px - 1) / 2 + rng.normal(0, 1, 2)])
        moved = cv2.warpAffine(crop, move, size_px.tolist(), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
        images.append(moved ** np.exp(rng.normal(0, 0.1), dtype=np.float32))
    return torch.from_numpy(np.array(images)), head * torch.from_numpy(zooms).float()[:, None]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--start", type=Path, help="an exported eye network to go on from")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--short", action="store_true", help="a short, gentle run on fewer people")
    arguments = parser.parse_args()
    # One thread, so that sums are always taken in the same order.
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    people, copies, steps, pace = SHORT_RUN if arguments.short else FULL_RUN
    crops = training_crops(arguments.folder, people, copies)
    train(crops, steps, arguments.folder / f"eyes-{arguments.seed}.pt", arguments.start, arguments.seed, pace)


if __name__ == "__main__":
    main()
