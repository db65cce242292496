"""Fit a stack, and predict each of its rows by learners and weights that have not seen it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ambiguity.checks import InputError
from ambiguity.methods.stack.fitted import Committee, Pooling
from ambiguity.methods.stack.folds import split_into_folds
from ambiguity.methods.stack.learners import fit_committees, out_of_fold_log_ratios
from ambiguity.methods.stack.model import Stack, as_table, centred
from ambiguity.methods.stack.pooling import fit_pooling, pooling_rows
from ambiguity.methods.stack.tokens import Texts

PASSES = 10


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
    """Return a stack for `features` (N, D), and their out-of-fold passes (N, PASSES, classes).

    NaN is a missing value, and the `categorical` columns hold the indices of categories. `labels`
    are codes below `classes`. A row's out-of-fold passes come from learners that saw neither it
    nor its group, by weights fitted on the other folds. One group alone is divided by rows.

    Each column of `texts` also has a feature, its length, and the last `embedded` are their vector.
    `opinion` names, for each class, the feature with the log of a pretrained model's probability.
    The stack then starts from that model, and departs from it as far as the rows show cause.
    """
    features = as_table(features)
    if len(features) < 2 or features.shape[1] == 0:
        raise InputError(f"A stack needs two rows and a feature, got shape {features.shape}.")
    data = split_into_folds(features, labels, categorical=categorical, groups=groups, seed=seed)
    data = data.with_tokens(texts, embedded).with_pretrained(opinion or {})
    known = np.isin(np.arange(classes), data.classes)
    if known.sum() < len(data.classes):
        raise InputError(f"labels must be codes from 0 to {classes - 1}.")
    committees = fit_committees(data, device=device)
    rows = data.rows_of_every_fold(pooling_rows(len(data.classes)))
    log_ratios = out_of_fold_log_ratios(data, committees, rows)

    def pooled(committees: list[Committee], among: np.ndarray) -> Stack:
        pooling = fit_pooling(
            log_ratios,
            data.labels[rows],
            data.priors,
            rows=np.flatnonzero(among),
            pretrained_sample_size=data.pretrained_sample_size,
        )
        kept = pooling.weights > 0
        pooling = replace(pooling, weights=pooling.weights[kept])
        pruned = tuple(committee.pruned(kept) for committee in committees)
        return Stack(pruned, _members(pooling, seed), known, pooling, data.tokenised)

    whole = pooled(committees, among=np.ones(len(rows), bool))
    out_of_fold = np.empty((len(features), PASSES, classes), np.float32)
    for fold, committee in enumerate(committees):
        held_out = data.fold == fold
        inputs = data.inputs(held_out)
        cross_fitted = pooled([committee], among=data.fold[rows] != fold)
        # The members are those that new rows meet, or a threshold on their spread would not hold.
        spread = replace(whole, committees=(whole.committees[fold],)).passes_of(*inputs)
        mean = cross_fitted.passes_of(*inputs).mean(axis=1)
        out_of_fold[held_out] = centred(spread, mean)
    return replace(whole, folds=data.fold.astype(np.int8)), out_of_fold


def _members(pooling: Pooling, seed: int) -> tuple[Pooling, ...]:
    """Return antithetic pairs of poolings, each of which relies on a random half of the learners.

    They differ where those disagree. Each keeps the total weight, and a pair's mean is `pooling`.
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
