"""Learners with different blind spots, each at several levels of complexity.

None is tuned on its own: the stack weighs every level by its out-of-fold predictions. So no rows
are set aside for validation, and nothing is tuned on a group that it was trained on.
"""

from dataclasses import replace

import numpy as np

from ambiguity.limit.encoding import fit_encoding
from ambiguity.limit.fitted.committee import Committee, View
from ambiguity.limit.fitted.learners import Learner, Network
from ambiguity.limit.fitted.steps import Selection
from ambiguity.limit.folds import Folded
from ambiguity.limit.mixtures import fit_mixtures
from ambiguity.limit.perceptrons import PerceptronSettings, fit_networks
from ambiguity.limit.regressions import fit_kernels, fit_linear
from ambiguity.limit.screening import relevant_columns
from ambiguity.limit.tasks import Examples
from ambiguity.limit.trees import fit_boosted, fit_forest
from ambiguity.limit.views import Seen, focused, narrowed, tamed

MOST_BROAD = 128  # principal components stand in for more columns than this
MOST_FOCUSED = 32
MIXTURE_WIDTH = 32
MOST_BOOSTED_CLASSES = 20  # boosting grows a tree for each class in each round
MOST_MIXTURE_CLASSES = 200


def fit_committees(data: Folded, fraction: float = 1.0, device: str = "cpu") -> list[Committee]:
    """For each fold, the learners fitted on a share of the rows outside it."""
    committees, examples = [], []
    for fold in data.folds:
        committee, own_examples = _without_networks(data, data.training_rows(fold, fraction))
        committees.append(committee)
        examples += own_examples
    # The networks of all folds train as one model, which is much faster.
    settings = _network_settings(max(len(own.labels) for own in examples))
    networks = iter(fit_networks(examples, settings, seed=data.seed, device=device))
    return [_with_networks(committee, [next(networks), next(networks)]) for committee in committees]


def held_out_evidence(data: Folded, committees: list[Committee], rows: np.ndarray) -> np.ndarray:
    """(learners, K, rows): the evidence on each row from the committee that never saw it."""
    places = [np.flatnonzero(data.fold[rows] == fold) for fold in data.folds]
    parts = [
        committee.evidence(data.features[rows[own]]).astype(np.float16)
        for committee, own in zip(committees, places, strict=True)
    ]
    return np.concatenate(parts, axis=2).take(np.argsort(np.concatenate(places)), axis=2)


def _without_networks(data: Folded, rows: np.ndarray) -> tuple[Committee, list[Examples]]:
    """A committee, and the examples for the networks of its first two views."""
    seed = data.seed % 2**32  # scikit-learn takes no larger one
    classes = len(data.classes)
    _, labels = np.unique(data.labels[rows], return_inverse=True)
    encoding = fit_encoding(data.features[rows], data.categorical)
    encoded = Seen(encoding(data.features[rows]))
    columns = relevant_columns(encoded.points, labels, MOST_FOCUSED)
    broad = narrowed(tamed(encoded), MOST_BROAD)
    focus = focused(encoded, columns)

    views = []
    for seen in (broad, focus):
        learners: list[Learner] = [fit_linear(seen.points, labels)]
        learners += fit_kernels(seen.points, labels, seed)
        views.append(View(seen.steps, tuple(learners)))
    if classes <= MOST_MIXTURE_CLASSES:
        for seen in (narrowed(broad, MIXTURE_WIDTH), focus):
            views.append(View(seen.steps, tuple(fit_mixtures(seen.points, labels, seed))))
    views.append(View(focus.steps, (fit_forest(focus.points, labels, seed),)))
    if classes <= MOST_BOOSTED_CLASSES:
        plain = encoded.then(Selection(columns))
        views.append(View(plain.steps, tuple(fit_boosted(plain.points, labels, seed))))

    counts = np.bincount(data.labels[rows], minlength=classes)
    examples = [Examples(seen.points, labels) for seen in (broad, focus)]
    return Committee(encoding, tuple(views), counts), examples


def _with_networks(committee: Committee, networks: list[list[Network]]) -> Committee:
    views = list(committee.views)
    for number, stages in enumerate(networks):
        views[number] = View(views[number].steps, (*views[number].learners, *stages))
    return replace(committee, views=tuple(views))


def _network_settings(rows: int) -> PerceptronSettings:
    steps = max(20, round(rows**0.5 * 0.6))
    return PerceptronSettings(
        hidden=(48, 48),
        smooth=True,
        gain=3.0,
        steps=(steps, 3 * steps, 9 * steps, 27 * steps),
        batch=int(np.clip(rows // 40, 32, 512)),
        rate=0.03,
        decay=0.03,
        sparsity=0.2 / rows**0.5,
    )
