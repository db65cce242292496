"""Metric multidimensional scaling: a plane in which the points keep their distances best."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from scipy.linalg import orthogonal_procrustes
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

from ambiguity.arrays import as_points
from ambiguity.checks import InputError, check_count
from ambiguity.layers.distances import Tile, distance_tiles, with_float64
from ambiguity.methods.networks.devices import resolve

MOST_POINTS = 30_000  # their distances take 1.8 GB
MOST_STEPS = 500
TOLERANCE = 2e-7  # the least gain in squared stress that is worth another step
# The randomised SVD has scikit-learn's settings for wide data, but not its second of imports.
SKETCHED_AXES = 12
POWER_ITERATIONS = 7
SHORTEST = 1e-20  # stands in for a distance of 0, by which the gradient would divide
CORE = 0.95  # the share of points, nearest the middle, by which pictures are aligned


def mds(points: Any, *, seed: int = 0, device: str | torch.device = "cpu") -> np.ndarray:
    """(N, 2) positions whose distances are closest to those of `points`, in the same units.

    `points` is (N, D), or (N, ...) to be flattened, with N at most 30,000. The sum of squared
    differences between the distances is minimised by L-BFGS from the classical solution, which
    `seed` helps to find. The minimum is a local one, and the axes mean nothing.

    >>> plane = mds([[0, 0, 1], [3, 0, 1], [0, 4, 1]])
    >>> round(float(np.linalg.norm(plane[1] - plane[2])), 4)
    5.0
    """
    points = as_points("points", points)
    seed = check_count("seed", seed, least=0)
    if len(points) > MOST_POINTS:
        raise InputError(
            f"points must have at most {MOST_POINTS:,} rows, got {len(points):,}, whose distances "
            f"would take {2 * len(points) ** 2 / 1e9:,.1f} GB. Pass a sample of them."
        )
    chosen = with_float64(resolve(device))
    points, unit = _normalised(points)
    if unit == 0:
        return np.zeros((len(points), 2))
    tiles = [(rows, cols, tile.float()) for rows, cols, tile in distance_tiles(points, chosen)]
    start = _classical(points, seed).ravel()
    with threadpool_limits(1, "blas"):  # between its steps, SciPy's threads spin on torch's cores
        found = minimize(
            _squared_stress,
            start,
            args=(tiles, chosen),
            jac=True,
            method="L-BFGS-B",
            options={"maxiter": MOST_STEPS, "ftol": TOLERANCE, "gtol": 0},
        )
    return found.x.reshape(-1, 2) * unit


def stress(points: Any, plane: np.ndarray) -> float:
    """√(Σ (distance in the plane − true distance)² / Σ true distance²): 0 for a true picture."""
    points, unit = _normalised(as_points("points", points))
    if unit == 0:
        return 0.0
    cpu = torch.device("cpu")
    squared, _ = _squared_stress(plane / unit, distance_tiles(points, cpu), cpu)
    return float(np.sqrt(squared))


def align(plane: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """`plane` turned, mirrored and moved to lie on `reference`, outliers aside (Procrustes)."""
    core = _is_core(plane) & _is_core(reference)
    middle = plane[core].mean(axis=0)
    target = reference[core].mean(axis=0)
    turn, _ = orthogonal_procrustes(plane[core] - middle, reference[core] - target)
    return (plane - middle) @ turn + target


def _is_core(plane: np.ndarray) -> np.ndarray:
    radius = np.linalg.norm(plane - np.median(plane, axis=0), axis=1)
    return radius <= np.quantile(radius, CORE, method="higher")


def _normalised(points: np.ndarray) -> tuple[np.ndarray, float]:
    """Centred points whose squares sum to 1, and the length that is now 1."""
    centred = np.subtract(points, points[0], dtype=np.float64, order="C")
    if (span := centred.max() - centred.min()) == 0:
        return centred, 0.0
    centred /= span  # so that squares neither overflow nor vanish
    centred -= centred.mean(axis=0)
    norm = np.linalg.norm(centred)
    centred /= norm
    return centred, float(span * norm)


def _classical(centred: np.ndarray, seed: int) -> np.ndarray:
    """For Euclidean distances, classical scaling is the first two principal components."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(np.random.default_rng(seed).integers(2**63)))
        axes, lengths, _ = torch.svd_lowrank(
            torch.from_numpy(centred), q=min(SKETCHED_AXES, *centred.shape), niter=POWER_ITERATIONS
        )
    components = (axes * lengths)[:, :2].numpy()
    plane = np.zeros((len(centred), 2))
    plane[:, : components.shape[1]] = components  # a single feature gives a single axis
    return plane


def _squared_stress(
    flat: np.ndarray, tiles: Iterable[Tile], device: torch.device
) -> tuple[float, np.ndarray]:
    """The squared stress of a plane against normalised points' distances, and its gradient."""
    plane = torch.from_numpy(flat.reshape(-1, 2).T.copy()).to(device, torch.float32)  # (2, N)
    total = torch.zeros((), dtype=torch.float64, device=device)
    gradient = torch.zeros_like(plane)
    for rows, columns, wanted in tiles:
        offsets = plane[:, rows, None] - plane[:, None, columns]  # (2, rows, columns)
        lengths = offsets[0].square().addcmul_(offsets[1], offsets[1]).sqrt_()
        excess = lengths - wanted
        offsets *= excess / lengths.clamp_(min=SHORTEST)
        gradient[:, rows] += offsets.sum(dim=2)
        if rows != columns:
            gradient[:, columns] -= offsets.sum(dim=1)
        total += excess.square_().sum() / (2 if rows == columns else 1)
    count = plane.shape[1]  # for normalised points, also the sum of squared distances
    return total.item() / count, 2 / count * gradient.T.cpu().double().numpy().ravel()
