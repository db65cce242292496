"""The settings of the jobs of the synthetic study and the claims."""

from dataclasses import dataclass


@dataclass(frozen=True)
class GaussianSpec:
    distances: list[float]
    correlation: float
    size: int
    classifiers: list[str]
    seed: int


@dataclass(frozen=True)
class TransformsSpec:
    size: int
    classifiers: list[str]
    seed: int


@dataclass(frozen=True)
class DscSpec:
    """One cell of a grid."""

    dimensions: int
    separation: float
    correlation: float
    repair: str
    size: int
    repeats: int
    classifiers: list[str]
    seed: int

    @property
    def uses_gpu(self) -> bool:
        return "perceptron" in self.classifiers


@dataclass(frozen=True)
class Grid:
    dimensions: list[int]
    separations: list[float]
    correlations: list[float]
    repair: list[str]
    size: int
    repeats: int
    classifiers: list[str]


@dataclass(frozen=True)
class SyntheticSection:
    grids: list[Grid]
    seed: int


@dataclass(frozen=True)
class ClaimsSpec:
    """Every claim is judged, so there is nothing to set."""
