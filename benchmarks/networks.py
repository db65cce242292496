"""The paper's two architectures as a user would write them, and the loop that they would write."""

import numpy as np
import torch
from torch import nn


def mnist_cnn() -> nn.Sequential:
    return nn.Sequential(
        *(nn.Conv2d(1, 16, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Dropout(0.6)),
        *(nn.Conv2d(16, 32, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Dropout(0.6)),
        *(nn.Flatten(), nn.Linear(800, 128), nn.ReLU(), nn.Dropout(0.6), nn.Linear(128, 10)),
    )


def cifar_cnn() -> nn.Sequential:
    layers: list[nn.Module] = []
    for before, after in [(3, 32), (32, 64), (64, 128)]:
        layers += [nn.Conv2d(before, after, 3, padding=1), nn.ReLU()]
        layers += [nn.Conv2d(after, after, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(
        *layers,
        *(nn.Flatten(), nn.Linear(2048, 128), nn.ReLU(), nn.Dropout(0.6)),
        *(nn.Linear(128, 64), nn.ReLU(), nn.Dropout(0.6), nn.Linear(64, 10)),
    )


@torch.no_grad()
def loop_of_passes(model: nn.Module, inputs: torch.Tensor, passes: int, batch: int) -> np.ndarray:
    model.train()
    blocks = [
        torch.stack([model(block).softmax(-1) for _ in range(passes)], dim=1)
        for block in inputs.split(batch)
    ]
    return torch.cat(blocks).cpu().numpy()


def agreement(ours: np.ndarray, theirs: np.ndarray) -> tuple[str, bool]:
    """Do two sets of (N, T, K) samples have the same means, within their noise, and spread?"""
    variances = ours.var(1, ddof=1, dtype=float), theirs.var(1, ddof=1, dtype=float)
    error = np.sqrt(variances[0] / ours.shape[1] + variances[1] / theirs.shape[1])
    z = np.sqrt(np.mean(((ours.mean(1, dtype=float) - theirs.mean(1, dtype=float)) / error) ** 2))
    spread = np.sqrt(variances[0].mean() / variances[1].mean())
    words = f"means {z:.2f} standard errors apart (1 expected), spread ×{spread:.3f}"
    return words, bool(z < 1.2 and abs(spread - 1) < 0.05)
