"""The stack as a model to keep: fitted once, stored as plain arrays, and applied to new rows."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import MISSING, Field, dataclass, fields
from types import NoneType, UnionType
from typing import Any, Self, get_args, get_origin

import numpy as np
from scipy import sparse

from ambiguity.methods.encoding import Encoding, TargetEncoding
from ambiguity.methods.stack import fitted, steps
from ambiguity.methods.stack.fitted import Committee, Pooling, weighted_sum
from ambiguity.methods.stack.tokens import Texts, Vocabulary, count_tokens

BLOCK_VALUES = 200_000  # rows × classes that are predicted at a time
LEAST_BLOCK_ROWS = 256
HASH_STEPS_PER_LOGIT = 20
CENTRING_ITERATIONS = 8

KINDS = {
    "selection": steps.Selection,
    "normal_scores": steps.NormalScores,
    "taming": steps.RobustScaling,
    "scaling": steps.Standardisation,
    "projection": steps.Projection,
    "network": fitted.Network,
    "mixture": fitted.Mixture,
    "kernel": fitted.Kernel,
    "forest": fitted.Forest,
    "boosted": fitted.Boosted,
}
NAMES = {kind: name for name, kind in KINDS.items()}
STORED_FIELDS = {  # those that a stored stack names otherwise than the code
    (Encoding, "centre"): "fill",
    (Encoding, "incomplete"): "gaps",
    (Encoding, "one_hot_columns"): "flagged_columns",
    (Encoding, "one_hot_categories"): "flagged_categories",
    (Encoding, "targets"): "rates",
    (TargetEncoding, "shares"): "rates",
    (steps.RobustScaling, "scale"): "spread",
    (steps.Standardisation, "scale"): "spread",
    (Vocabulary, "idf"): "rarities",
    (Committee, "pretrained"): "opinion",
}


@dataclass(frozen=True)
class Stack:
    """Predicts the mean logits of all folds, from which each pass departs as in a single fold.

    So a new row's passes spread as those of a training row, which only one fold may predict.
    """

    committees: tuple[Committee, ...]
    members: tuple[Pooling, ...]
    known: np.ndarray  # (classes,), true for those that had rows; the others have probability 0
    pooling: Pooling | None = None  # of the mean prediction; format 2 has none
    tokenised: np.ndarray | None = None  # the columns of categories that are tokens too
    folds: np.ndarray | None = None  # for each training row, the committee that has not seen it

    def passes(self, features: Any, texts: Texts = ()) -> np.ndarray:
        """Return float32 probabilities (N, members, classes), whose mean is the stack's.

        A row's passes depend on that row alone.
        """
        features = as_table(features)
        if not any(committee.token_view for committee in self.committees):
            return self.passes_of(features, None)
        return self.passes_of(features, count_tokens(texts, features[:, self.tokenised]))

    def passes_of(self, features: np.ndarray, tokens: sparse.csr_array | None) -> np.ndarray:
        passes = np.zeros((len(features), len(self.members), len(self.known)), np.float32)
        step = max(LEAST_BLOCK_ROWS, BLOCK_VALUES // len(self.known))
        for first in range(0, len(features), step):
            rows = slice(first, first + step)
            block = (features[rows], None if tokens is None else tokens[rows])
            by_fold = [committee.log_ratios(*block) for committee in self.committees]
            passes[rows, :, self.known] = self._passes(by_fold)
        return passes

    def _passes(self, by_fold: list[np.ndarray]) -> np.ndarray:
        if self.pooling is None:  # pair after pair of members takes the next fold
            turns = [by_fold[number // 2 % len(by_fold)] for number in range(len(self.members))]
            return np.stack(list(map(Pooling.probabilities, self.members, turns)), axis=1)
        fold_logits = np.array([weighted_sum(self.pooling.weights, each) for each in by_fold])
        mean_logits = fold_logits.mean(axis=0)
        # Some folds' learners disagree more than others', so new rows are spread over the folds as
        # training rows were. A late digit of the logits is a hash that depends on the row alone.
        folds = (np.ptp(mean_logits, axis=1) * HASH_STEPS_PER_LOGIT).astype(int) % len(by_fold)
        log_ratios = np.choose(folds, by_fold)
        offsets = mean_logits - np.choose(folds[:, None], fold_logits)
        passes = [member.probabilities(log_ratios, offsets) for member in self.members]
        # A spread of logits would flatten the mean, which is to stay calibrated.
        return centred(np.stack(passes, axis=1), self.pooling.probabilities(log_ratios, offsets))

    def to_arrays(self) -> dict[str, np.ndarray]:
        return flattened(self)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        return rebuilt(cls, arrays)


def centred(passes: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Return passes (N, members, K) with the same spread of logits, and the `mean` (N, K).

    This is iterative proportional fitting, to that mean and to a sum of 1 in each pass.
    """
    passes = np.maximum(passes, np.finfo(passes.dtype).tiny).astype(float)
    for _ in range(CENTRING_ITERATIONS):
        passes *= (mean / np.maximum(passes.mean(axis=1), np.finfo(float).tiny))[:, None]
        passes /= passes.sum(axis=2, keepdims=True)
    return passes


def as_table(features: Any) -> np.ndarray:
    """Return the rows as floats (N, D)."""
    features = np.asarray(features)
    features = features.reshape(len(features), np.prod(features.shape[1:], dtype=int))
    return features.astype(np.result_type(features.dtype, np.float32), copy=False)


def flattened(value: Any, path: tuple[str, ...] = ()) -> dict[str, np.ndarray]:
    """Return the arrays in `value`, which is an array, a tuple or a dataclass of those.

    A key is the path to its array, such as `committees/0/views/1/learners/4/forest/cuts`: fields by
    name, the items of a tuple by number, and before a step's or learner's fields its kind.
    """
    if isinstance(value, np.ndarray):
        return {"/".join(path): np.asarray(value, order="C")}
    if value is None:
        return {}
    if isinstance(value, tuple):
        parts = {str(number): item for number, item in enumerate(value)}
    else:
        stored = _stored_fields(type(value))
        parts = {key: getattr(value, each.name) for key, each in stored.items()}
    if type(value) in NAMES:
        path = (*path, NAMES[type(value)])
    arrays: dict[str, np.ndarray] = {}
    for name, part in parts.items():
        arrays |= flattened(part, (*path, name))
    return arrays


def rebuilt(annotation: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """Return the value of the type `annotation` that was flattened into `arrays`."""
    if annotation is np.ndarray:
        return arrays[""]
    parts: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    for key, array in arrays.items():
        name, _, rest = key.partition("/")
        parts[name][rest] = array
    if get_origin(annotation) is tuple:
        item = get_args(annotation)[0]
        return tuple(rebuilt(item, parts[str(number)]) for number in range(len(parts)))
    if isinstance(annotation, UnionType) and NoneType in get_args(annotation):
        return rebuilt(get_args(annotation)[0], arrays)
    if isinstance(annotation, UnionType):
        (kind,) = parts
        return rebuilt(KINDS[kind], parts[kind])
    values = {
        each.name: rebuilt(each.type, parts[key])
        for key, each in _stored_fields(annotation).items()
        if key in parts or each.default is MISSING  # an empty tuple leaves no arrays
    }
    return annotation(**values)


def _stored_fields(kind: Any) -> dict[str, Field]:
    return {STORED_FIELDS.get((kind, each.name), each.name): each for each in fields(kind)}
