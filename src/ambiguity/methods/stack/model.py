"""The stack as a model to keep: fitted once, stored as plain arrays, and applied to new rows."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, dataclass, fields, replace
from types import NoneType, UnionType
from typing import Any, Self, get_args, get_origin

import numpy as np
from scipy import sparse

from ambiguity.checks import InputError
from ambiguity.methods.stack import fitted, steps
from ambiguity.methods.stack.fitted import Committee, Pooling, weighed_sum
from ambiguity.methods.stack.tokens import Texts, count_tokens

BLOCK_VALUES = 200_000  # rows × classes that are predicted at a time
LEAST_BLOCK_ROWS = 256
PASSES = 10

KINDS = {
    "selection": steps.Selection,
    "normal_scores": steps.NormalScores,
    "taming": steps.Taming,
    "scaling": steps.Scaling,
    "projection": steps.Projection,
    "network": fitted.Network,
    "mixture": fitted.Mixture,
    "kernel": fitted.Kernel,
    "forest": fitted.Forest,
    "boosted": fitted.Boosted,
}
NAMES = {kind: name for name, kind in KINDS.items()}


@dataclass(frozen=True)
class Stack:
    """Its opinion is that of all folds. Each pass departs from it as a member does in one fold.

    So a new row's passes spread as those of a training row, which only one fold may predict.
    """

    committees: tuple[Committee, ...]
    members: tuple[Pooling, ...]
    known: np.ndarray  # (classes,), true for those that had rows; the others have probability 0
    pooling: Pooling | None = None  # of the opinion; format 2 has none
    tokenised: np.ndarray | None = None  # the columns of categories that are tokens too
    folds: np.ndarray | None = None  # for each training row, the committee that has not seen it

    def passes(self, features: Any, texts: Texts = ()) -> np.ndarray:
        """Probabilities (N, PASSES, classes) as float32, whose mean over passes is the stack's.

        A row's passes depend on that row alone.
        """
        features = _as_table(features)
        if not any(committee.token_view for committee in self.committees):
            return self.passes_of(features, None)
        return self.passes_of(features, count_tokens(texts, features[:, self.tokenised]))

    def passes_of(self, features: np.ndarray, tokens: sparse.csr_array | None) -> np.ndarray:
        passes = np.zeros((len(features), len(self.members), len(self.known)), np.float32)
        step = max(LEAST_BLOCK_ROWS, BLOCK_VALUES // len(self.known))
        for first in range(0, len(features), step):
            rows = slice(first, first + step)
            own = None if tokens is None else tokens[rows]
            evidence = [committee.evidence(features[rows], own) for committee in self.committees]
            passes[rows, :, self.known] = self._passes(evidence)
        return passes

    def _passes(self, evidence: list[np.ndarray]) -> np.ndarray:
        if self.pooling is None:  # pair after pair of members takes the next fold
            own = [evidence[number // 2 % len(evidence)] for number in range(len(self.members))]
            return np.stack(list(map(Pooling.probabilities, self.members, own)), axis=1)
        opinions = np.array([weighed_sum(self.pooling.weights, own) for own in evidence])
        to_all = opinions.mean(axis=0) - opinions[0]
        passes = np.stack([each.probabilities(evidence[0], to_all) for each in self.members], 1)
        # A spread of logits would flatten the mean, which is to stay calibrated.
        passes *= (self.pooling.probabilities(evidence[0], to_all) / passes.mean(axis=1))[:, None]
        return passes / passes.sum(axis=2, keepdims=True)

    def to_arrays(self) -> dict[str, np.ndarray]:
        return flattened(self)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        return rebuilt(cls, arrays)


def fit_stack(
    features: Any,
    labels: Any,
    *,
    classes: int,
    categorical: Sequence[int] = (),
    texts: Texts = (),
    embedded: int = 0,
    opinion: Mapping[int, int] | None = None,
    groups: Any = None,
    seed: int = 0,
    device: str = "cpu",
) -> tuple[Stack, np.ndarray]:
    """A stack for `features` (N, D), and out-of-fold passes (N, PASSES, classes) of those rows.

    NaN is a missing value, and the `categorical` columns hold the indices of categories. `labels`
    are codes below `classes`. A row's out-of-fold passes come from learners that saw neither it
    nor its group, by weights fitted on the other folds. One group alone is divided by rows.

    Each column of `texts` also has a feature, its length, and the last `embedded` are their vector.
    `opinion` names, for each class, the feature with the log of a pretrained model's probability.
    The stack then starts from that model, and departs from it as far as the rows show cause.
    """
    # Imported here, so that applying a stack does not load scikit-learn.
    from ambiguity.methods.stack.folds import deal_folds
    from ambiguity.methods.stack.learners import fit_committees, held_out_evidence
    from ambiguity.methods.stack.pooling import fit_pooling, weighing_rows

    features = _as_table(features)
    if len(features) < 2 or features.shape[1] == 0:
        raise InputError(f"A stack needs two rows and a feature, got shape {features.shape}.")
    data = deal_folds(features, labels, categorical=categorical, groups=groups, seed=seed)
    data = data.reading(texts, embedded).starting_from(opinion or {})
    known = np.isin(np.arange(classes), data.classes)
    if known.sum() < len(data.classes):
        raise InputError(f"labels must be codes from 0 to {classes - 1}.")
    committees = fit_committees(data, device=device)
    rows = data.rows_of_every_fold(weighing_rows(len(data.classes)))
    evidence = held_out_evidence(data, committees, rows)

    def weighed(committees: list[Committee], among: np.ndarray) -> Stack:
        pooling = fit_pooling(
            evidence,
            data.labels[rows],
            data.priors,
            rows=np.flatnonzero(among),
            against_opinion=data.weight_against_opinion,
        )
        kept = pooling.weights > 0
        pooling = replace(pooling, weights=pooling.weights[kept])
        lean = tuple(committee.keeping(kept) for committee in committees)
        return Stack(lean, _members(pooling, seed), known, pooling, data.tokenised)

    out_of_fold = np.empty((len(features), PASSES, classes), np.float32)
    for fold, committee in enumerate(committees):
        blind = weighed([committee], among=data.fold[rows] != fold)
        out_of_fold[data.fold == fold] = blind.passes_of(*data.inputs(data.fold == fold))
    whole = weighed(committees, among=np.ones(len(rows), bool))
    return replace(whole, folds=data.fold.astype(np.int8)), out_of_fold


def _members(pooling: Pooling, seed: int) -> tuple[Pooling, ...]:
    """Pairs of poolings that each rely on half of the learners, and differ where those disagree.

    Each keeps the total weight, and a pair's mean is the pooling itself.
    """
    weights = pooling.weights
    if not len(weights):
        return (pooling,) * PASSES
    random = np.random.default_rng(seed)
    members = []
    for _ in range(PASSES // 2):
        sides = random.permutation(np.resize([1.0, -1.0], len(weights)))
        shift = weights * (sides - np.average(sides, weights=weights))
        members += [replace(pooling, weights=weights + sign * shift) for sign in (1, -1)]
    return tuple(members)


def _as_table(features: Any) -> np.ndarray:
    """(N, D) floats."""
    features = np.asarray(features)
    features = features.reshape(len(features), np.prod(features.shape[1:], dtype=int))
    return features.astype(np.result_type(features.dtype, np.float32), copy=False)


def flattened(value: Any, path: tuple[str, ...] = ()) -> dict[str, np.ndarray]:
    """The arrays in `value`, which is an array, a tuple or a dataclass of those.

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
        parts = {each.name: getattr(value, each.name) for each in fields(value)}
    if type(value) in NAMES:
        path = (*path, NAMES[type(value)])
    arrays: dict[str, np.ndarray] = {}
    for name, part in parts.items():
        arrays |= flattened(part, (*path, name))
    return arrays


def rebuilt(annotation: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """The value of the type `annotation` that was flattened into `arrays`."""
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
    stored = [each for each in fields(annotation) if each.name in parts or each.default is MISSING]
    return annotation(**{each.name: rebuilt(each.type, parts[each.name]) for each in stored})
