"""What one model is given."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Examples:
    """What a model learns from."""

    train: np.ndarray  # (N, D)
    labels: np.ndarray  # (N,) codes


@dataclass(frozen=True)
class Task(Examples):
    """Examples, and the rows that the model then predicts."""

    test: np.ndarray  # (N', D)
