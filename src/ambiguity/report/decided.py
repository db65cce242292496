"""What a threshold decides, and what it misses, in each class."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ambiguity.datasets.dataset import in_natural_order


@dataclass(frozen=True)
class Decided:
    """Of the cases of one true class, or of all."""

    name: str
    size: int
    accepted: int
    missed: int  # accepted, and wrong


class Decisions:
    """A run's predictions, to be decided by one score at any threshold."""

    def __init__(self, predictions: pd.DataFrame, score: str) -> None:
        self.classes = in_natural_order(predictions["label"].unique())
        self._labels = pd.Index(self.classes).get_indexer(predictions["label"])
        self._scores = predictions[score].to_numpy()
        self._wrong = ~predictions["correct"].to_numpy(dtype=bool)
        self._familiar = (predictions["unfamiliar_because"] == "").to_numpy()

    def by_class(self, threshold: float) -> list[Decided]:
        accepted = self._familiar & (self._scores <= threshold)
        counts = [
            np.bincount(labels, minlength=len(self.classes)).tolist()
            for labels in (
                self._labels,
                self._labels[accepted],
                self._labels[accepted & self._wrong],
            )
        ]
        return [Decided(*each) for each in zip(self.classes, *counts, strict=True)]


def in_all(name: str, classes: list[Decided]) -> Decided:
    return Decided(
        name=name,
        size=sum(each.size for each in classes),
        accepted=sum(each.accepted for each in classes),
        missed=sum(each.missed for each in classes),
    )


def most_missed(classes: list[Decided], most: int) -> list[Decided]:
    """Those of which the largest share is missed, and else the largest, in their own order."""
    ranked = sorted(classes, key=lambda each: (each.missed / each.size, each.size), reverse=True)
    kept = set(ranked[:most])
    return [each for each in classes if each in kept]
