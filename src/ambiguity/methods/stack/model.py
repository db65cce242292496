"""The stack as a model to keep: fitted once, stored as plain arrays, and applied to new rows."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import MISSING, Field, dataclass, fields, replace
from types import NoneType, UnionType
from typing import Any, Self, get_args, get_origin

import numpy as np

from ambiguity.methods.encoding import Encoding, TargetEncoding
from ambiguity.methods.stack import fitted, steps
from ambiguity.methods.stack.fitted import Committee, Inputs, Pooling
from ambiguity.methods.stack.passes import pooled_passes
from ambiguity.methods.stack.passes_format_3 import member_passes
from ambiguity.methods.stack.signals import SignalReader
from ambiguity.methods.stack.tokens import Texts, Vocabulary, count_tokens

BLOCK_VALUES = 200_000  # rows × classes that are predicted at a time
LEAST_BLOCK_ROWS = 256
PASS_VALUES = 1 << 18  # rows × passes × classes that are drawn at a time, and so stay in cache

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
LEARNERS = {  # in words
    fitted.Kernel: "kernel ridge regression",
    fitted.Forest: "forests of randomised trees",
    fitted.Boosted: "gradient boosting",
    fitted.Mixture: "Gaussian mixtures",
    fitted.Network: "multilayer perceptrons",
}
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


ByFold = Sequence[np.ndarray]  # the log ratios (learners, K, N) of each committee


@dataclass(frozen=True)
class Stack:
    """Predicts by the mean logits of all folds. What it gives a row depends on that row alone."""

    committees: tuple[Committee, ...]
    known: np.ndarray  # (classes,), true for those that had rows; the others have probability 0
    pooling: Pooling | None = None  # format 2 has none
    departures: np.ndarray | None = None  # (passes, learners), from the weights of `pooling`
    tokenised: np.ndarray | None = None  # the columns of categories that are tokens too
    folds: np.ndarray | None = None  # for each training row, the committee that has not seen it
    members: tuple[Pooling, ...] = ()  # which formats 2 and 3 have in place of `departures`
    reader: SignalReader | None = None  # of a signal among the features

    def probabilities(self, features: Any, texts: Texts = ()) -> np.ndarray:
        """Return (N, classes), which is the mean of the passes but does not draw them."""
        return np.concatenate(list(map(self.probabilities_of, self.log_ratios(features, texts))))

    def passes(self, features: Any, texts: Texts = ()) -> np.ndarray:
        """Return float32 probabilities (N, passes, classes), all at once."""
        return np.concatenate(list(self.pass_blocks(features, texts)))

    def pass_blocks(self, features: Any, texts: Texts = ()) -> Iterator[np.ndarray]:
        """Yield the passes of a few rows at a time."""
        for by_fold in self.log_ratios(features, texts):
            yield from self.passes_of(by_fold)

    def log_ratios(self, features: Any, texts: Texts = ()) -> Iterator[ByFold]:
        """Yield what the learners say, for a block of rows at a time."""
        features = as_table(features)
        if not any(committee.token_view for committee in self.committees):
            return self.log_ratios_of(Inputs(features))
        return self.log_ratios_of(
            Inputs(features, count_tokens(texts, features[:, self.tokenised]))
        )

    def log_ratios_of(self, inputs: Inputs) -> Iterator[ByFold]:
        """A signal that the `inputs` have no readings of is read here, a few rows at a time."""
        reader = None if inputs.readings else self.reader
        step = max(LEAST_BLOCK_ROWS, 0 if reader else BLOCK_VALUES // len(self.known))
        for rows in _blocks(len(inputs.features), step):
            block = inputs.at(rows)
            if reader:
                block = replace(block, readings=reader(block.features))
            yield [committee.log_ratios(block) for committee in self.committees]

    def probabilities_of(self, by_fold: ByFold) -> np.ndarray:
        if self.pooling is None:
            return self._for_all_classes(member_passes(None, self.members, by_fold).mean(axis=1))
        mean_ratios = np.mean(by_fold, axis=0, dtype=float)
        return self._for_all_classes(self.pooling.probabilities(mean_ratios))

    def passes_of(self, by_fold: ByFold) -> Iterator[np.ndarray]:
        if self.pooling is None or self.departures is None:
            passes = member_passes(self.pooling, self.members, by_fold).astype(np.float32)
            yield np.ascontiguousarray(self._for_all_classes(passes.swapaxes(1, 2)).swapaxes(1, 2))
            return
        step = max(1, PASS_VALUES // (len(self.departures) * len(self.known)))
        for rows in _blocks(by_fold[0].shape[2], step):
            own = [log_ratios[:, :, rows] for log_ratios in by_fold]
            passes = pooled_passes(self.pooling, self.departures, own)
            yield self._for_all_classes(passes).swapaxes(1, 2)

    def _for_all_classes(self, values: np.ndarray) -> np.ndarray:
        """Return (N, classes, ...) from the values (N, K, ...) of the known classes."""
        if self.known.all():
            return values
        padded = np.zeros((len(values), len(self.known), *values.shape[2:]), values.dtype)
        padded[:, self.known] = values
        return padded

    def two_folds(self, number: int) -> Self:
        """Return a quicker stack of two committees. Successive numbers go round all of them."""
        indices = {(2 * number + each) % len(self.committees) for each in range(2)}
        return replace(self, committees=tuple(self.committees[each] for each in sorted(indices)))

    def learner_kinds(self) -> list[str]:
        """Return, in words, the kinds of learner that have any weight in the pool."""
        committee = self.committees[0]
        views = [*committee.views, *(each.view for each in committee.signal_views)]
        kinds = {_kind_in_words(learner) for view in views for learner in view.learners}
        if committee.token_view:
            kinds.add("linear models of tokens")
        return sorted(kinds, key=str.casefold)

    def to_arrays(self) -> dict[str, np.ndarray]:
        return flattened(self)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        return rebuilt(cls, arrays)


def _kind_in_words(learner: fitted.Learner) -> str:
    is_linear = isinstance(learner, fitted.Network) and len(learner.weights) == 1
    return "linear models" if is_linear else LEARNERS[type(learner)]


def _blocks(rows: int, step: int) -> list[slice]:
    """Return at least one slice, so that no rows still give an array of the right shape."""
    return [slice(first, first + step) for first in range(0, max(rows, 1), step)]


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
