"""Labelled rows for training: kept on the device where they fit, and else read batch by batch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ambiguity.checks import InputError

RESIDENT_BYTES = 2 << 30  # on a CPU
RESIDENT_SHARE = 1 / 3  # of a GPU's free memory
READ_BYTES = 64 << 20


class Examples:
    """`inputs` gives float32 rows for an array of indices; `labels` are class indices."""

    def __init__(self, inputs: Any, labels: np.ndarray, device: torch.device) -> None:
        self.device = device
        self._inputs = inputs
        self._labels = torch.tensor(labels, dtype=torch.int64, device=device)
        if not len(labels):
            return
        row = inputs[np.arange(1)][0]
        if len(labels) * row.nbytes <= _room(device):
            resident = torch.empty(len(labels), *row.shape, device=device)
            for rows in torch.arange(len(labels)).split(max(1, READ_BYTES // row.nbytes)):
                resident[rows] = self[rows][0]
            self._inputs = resident

    def __len__(self) -> int:
        return len(self._labels)

    def __getitem__(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        if isinstance(self._inputs, Tensor):
            return self._inputs.index_select(0, rows), self._labels[rows]
        inputs = torch.from_numpy(self._inputs[rows.cpu().numpy()])
        return inputs.to(self.device), self._labels[rows]


def _room(device: torch.device) -> float:
    """Bytes of examples that may stay on the device."""
    if device.type != "cuda":
        return RESIDENT_BYTES
    free, _ = torch.cuda.mem_get_info(device)
    return RESIDENT_SHARE * free


def augmented(images: Tensor, steps: Sequence[str]) -> Tensor:
    """Images (B, C, H, W), mirrored by `flip`, and moved up to an eighth of a side by `shift`."""
    if not steps:
        return images
    if images.dim() != 4:
        raise InputError(f"`augment` needs images, got inputs of shape {tuple(images.shape[1:])}.")
    count, _, height, width = images.shape
    if "flip" in steps:
        mirrored = torch.rand(count, 1, 1, 1, device=images.device) < 0.5
        images = torch.where(mirrored, images.flip(3), images)
    if "shift" in steps:
        most = max(1, min(height, width) // 8)
        padded = F.pad(images, (most, most, most, most), mode="replicate")
        windows = padded.unfold(2, height, 1).unfold(3, width, 1)  # (B, C, down, right, H, W)
        down, right = torch.randint(2 * most + 1, (2, count), device=images.device)
        images = windows[torch.arange(count, device=images.device), :, down, right]
    return images
