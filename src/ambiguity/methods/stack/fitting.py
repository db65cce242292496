"""Fit a stack, and predict each of its rows by learners and weights that have not seen it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ambiguity.checks import InputError
from ambiguity.methods.stack.fitted import Committee
from ambiguity.methods.stack.folds import split_into_folds
from ambiguity.methods.stack.learners import fit_committees, out_of_fold_log_ratios
from ambiguity.methods.stack.model import ByFold, Stack, as_table
from ambiguity.methods.stack.passes import draw_departures
from ambiguity.methods.stack.pooling import fit_pooling, pooling_rows
from ambiguity.methods.stack.tokens import Texts


@dataclass(frozen=True)
class OutOfFold:
    """The training rows' predictions. Their passes are too many to keep, and are drawn later."""

    rows: np.ndarray  # (N,) the order in which they come, which is fold after fold
    blocks: list[tuple[Stack, ByFold]]  # a stack that has not seen the rows, and its log ratios

    def probabilities(self) -> np.ndarray:
        """Return (N, classes), in the order in which the rows were given."""
        parts = [stack.probabilities_of(log_ratios) for stack, log_ratios in self.blocks]
        return np.concatenate(parts)[np.argsort(self.rows)]

    def pass_blocks(self) -> Iterator[np.ndarray]:
        """Yield blocks (n, passes, classes), in the order of `rows`."""
        for stack, log_ratios in self.blocks:
            yield from stack.passes_of(log_ratios)


def fit_stack(
    features: Any,
    labels: Any,
    *,
    classes: int,
    categorical: Sequence[int] = (),
    texts: Texts = (),
    embedded: int = 0,
    opinion: Mapping[int, int] | None = None,
    signal: np.ndarray | None = None,
    groups: Any = None,
    seed: int = 0,
    device: str = "cpu",
) -> tuple[Stack, OutOfFold]:
    """Return a stack for `features` (N, D), and their out-of-fold predictions.

    NaN is a missing value, and the `categorical` columns hold the indices of categories. `labels`
    are codes below `classes`. A row's out-of-fold passes come from learners that saw neither it
    nor its group, by weights fitted on the other folds. One group alone is divided by rows.

    Each column of `texts` also has a feature, its length, and the last `embedded` are their vector.
    `opinion` names, for each class, the feature with the log of a pretrained model's probability.
    The stack then starts from that model, and departs from it as far as the rows show cause.
    `signal` has the columns (channels, steps) of a signal, which is then read in further ways too.
    """
    features = as_table(features)
    if len(features) < 2 or features.shape[1] == 0:
        raise InputError(f"A stack needs two rows and a feature, got shape {features.shape}.")
    data = split_into_folds(features, labels, categorical=categorical, groups=groups, seed=seed)
    data = data.with_tokens(texts, embedded).with_pretrained(opinion or {}).with_signal(signal)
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
        pruned = tuple(committee.pruned(kept) for committee in committees)
        return Stack(
            committees=pruned,
            known=known,
            pooling=replace(pooling, weights=pooling.weights[kept]),
            departures=draw_departures(pooling.weights, seed)[:, kept],
            tokenised=data.tokenised,
            reader=data.reader if pruned[0].signal_views else None,
        )

    whole = pooled(committees, among=np.ones(len(rows), bool))
    blocks = []
    for fold, committee in enumerate(committees):
        stack = pooled([committee], among=data.fold[rows] != fold)
        if not np.any(whole.departures):
            # New rows' passes will not differ, so a threshold on any spread would let all pass.
            stack = replace(stack, departures=np.zeros_like(stack.departures))
        held_out = stack.log_ratios_of(data.inputs(data.fold == fold))
        blocks += [(stack, block) for block in held_out]
    out_of_fold = OutOfFold(np.argsort(data.fold, kind="stable"), blocks)
    return replace(whole, folds=data.fold.astype(np.int8)), out_of_fold
