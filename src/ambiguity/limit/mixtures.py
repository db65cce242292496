"""A mixture of normal distributions for each class, fitted by expectation–maximisation.

A normal log density is linear in the products xᵢxⱼ, and so are the statistics that fit it. With
those products tabulated, each half of an iteration is one matrix product for all components.
"""

import numpy as np
import torch
from sklearn.cluster import kmeans_plusplus

from ambiguity.limit.perceptrons import Task

COMPONENTS = (2, 5, 12)
ITERATIONS = 20
SETTLED = 0.005  # the share of rows that still change component
MOST_ROWS = 10_000  # of a class
BLOCK_ROWS = 4096
LEAST_VARIANCE = 1e-3  # of a standardised feature; discrete ones would otherwise have none


def mixture_logits(task: Task, seed: int) -> list[np.ndarray]:
    """Log joint densities (N', K), for each number of components."""
    classes = task.labels.max() + 1
    fitted = []  # for each class and number of components, coefficients (components, products)
    for label in range(classes):
        points = task.train[task.labels == label]
        rows = np.random.default_rng(seed).permutation(len(points))[:MOST_ROWS]
        products = _products(points[rows])
        fitted += [_fit(points[rows], products, count, seed) for count in COMPONENTS]
    coefficients, sizes = torch.cat(fitted), [len(mixture) for mixture in fitted]
    blocks = []
    for first in range(0, len(task.test), BLOCK_ROWS):
        terms = coefficients @ _products(task.test[first : first + BLOCK_ROWS])
        blocks.append(torch.stack([part.logsumexp(dim=0) for part in terms.split(sizes)]))
    densities = torch.cat(blocks, dim=1).view(classes, len(COMPONENTS), -1).numpy()
    return list(densities.transpose(1, 2, 0) + np.log(np.bincount(task.labels)))


def _products(points: np.ndarray) -> torch.Tensor:
    """The upper triangle of (x, 1)(x, 1)ᵀ for each point, as (products, N)."""
    extended = torch.from_numpy(np.vstack([points.T, np.ones(len(points), np.float32)]))
    return torch.cat([row * extended[first:] for first, row in enumerate(extended)])


def _fit(points: np.ndarray, products: torch.Tensor, components: int, seed: int) -> torch.Tensor:
    rows, width = points.shape
    components = max(1, min(components, rows // (width + 5)))
    centres, _ = kmeans_plusplus(points, components, random_state=seed % 2**32)
    distances = torch.cdist(torch.from_numpy(centres), torch.from_numpy(points))
    shares = (distances == distances.min(dim=0).values).float()  # (components, N)
    prior = torch.from_numpy(points.var(axis=0, dtype=float) / components ** (2 / width))
    for _ in range(ITERATIONS):
        coefficients = _coefficients(shares @ products.T, prior)
        terms = coefficients @ products
        # The floor keeps out subnormal numbers, on which processors are slow.
        shares, before = (terms - terms.max(dim=0).values).clamp_(min=-30).softmax(dim=0), shares
        if (shares - before).abs().sum() < SETTLED * rows:
            break
    return coefficients


def _coefficients(sums: torch.Tensor, prior: torch.Tensor) -> torch.Tensor:
    """From each component's sums of products, the coefficients of its weighted log density.

    Covariances are drawn towards the variances `prior`, as if by D more points.
    """
    width = len(prior)
    upper, lower = torch.triu_indices(width + 1, width + 1)
    moments = torch.empty(len(sums), width + 1, width + 1, dtype=torch.float64)
    moments[:, upper, lower] = moments[:, lower, upper] = sums.double()
    counts = moments[:, -1, -1].clone()
    weight = (width / counts).clamp(max=1e3)[:, None]
    moments /= counts[:, None, None]
    moments.diagonal(dim1=1, dim2=2)[:, :-1] += weight * prior + LEAST_VARIANCE
    # The inverse of these second moments is the form (x − μ)ᵀ Σ⁻¹ (x − μ) + 1; their
    # determinant is that of Σ.
    form = torch.linalg.inv(moments)
    coefficients = -form[:, upper, lower] * torch.where(upper == lower, 0.5, 1.0)
    coefficients[:, -1] += (counts / counts.sum()).log() - moments.slogdet().logabsdet / 2
    return coefficients.float()
