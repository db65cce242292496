"""The settings of the layer study's GDV and MDS jobs."""

from dataclasses import dataclass


@dataclass(frozen=True)
class NetworkKeys:
    """The columns that name a network in the study's tables."""

    dataset: str
    network: str
    seed: int


@dataclass(frozen=True)
class LayersSpec:
    keys: NetworkKeys
    points: int
    modules: list[str]  # whose outputs are measured; by default those that suit the network
