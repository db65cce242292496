"""The training images that a decider knows, and the reasons for its answer on a new image."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from ambiguity.core.explainer import NO_REASON
from ambiguity.datasets.dataset import Dataset
from ambiguity.methods.occlusion import nearest, occlusion_map, place_in_words

MOST_IMAGES = 20_000
NEIGHBOURS = 3


@dataclass(frozen=True)
class Gallery:
    vectors: np.ndarray  # (N, D), as the backbone gives them
    names: list[str]  # each image's id, with its label

    @classmethod
    def of(cls, data: Dataset) -> Self | None:
        """Of the rows that a model learns from. None unless they are embedded images."""
        if "embedding" not in data.settings:
            return None
        rows = np.random.default_rng(0).permutation(data.split("train", "validation"))
        known = data.rows.iloc[np.sort(rows[:MOST_IMAGES])]
        vectors = data.inputs(known.index.to_numpy())[:, -data.layout.embedded :]
        return cls(vectors.astype(np.float32), (known["id"] + " (" + known["label"] + ")").tolist())

    def most_like(self, inputs: np.ndarray) -> list[str]:
        """The names of those nearest to one row of a model's inputs, which end in its vector."""
        vector = inputs[-self.vectors.shape[1] :]
        return [self.names[index] for index in nearest(vector, self.vectors, NEIGHBOURS)]

    def to_arrays(self) -> dict[str, np.ndarray]:
        names = np.frombuffer(json.dumps(self.names).encode(), np.uint8)
        return {"vectors": self.vectors, "names": names}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(arrays["vectors"], json.loads(arrays["names"].tobytes()))


def image_reason(
    image: np.ndarray,
    answer: int,
    as_inputs: Callable[[np.ndarray], np.ndarray],
    ask: Callable[[np.ndarray], np.ndarray],
    gallery: Gallery | None,
) -> str:
    """Such as "the upper left of the image; most like a.png (ill), b.png (ill), c.png (well)".

    `as_inputs` turns versions of the image into what the model is `ask`ed about.
    """
    place = place_in_words(occlusion_map(lambda versions: ask(as_inputs(versions)), image, answer))
    reasons = [f"the {place} of the image"] if place else []
    if gallery and gallery.names:
        reasons.append(f"most like {', '.join(gallery.most_like(as_inputs(image[None])[0]))}")
    return "; ".join(reasons) or NO_REASON
