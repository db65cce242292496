"""The base learners, with different blind spots, each at several levels of complexity.

None is tuned on its own: the stack weights every level by its out-of-fold predictions. So no rows
are set aside for validation, and nothing is tuned on a group that it was trained on.
"""

import math
from dataclasses import replace
from itertools import islice

import numpy as np

from ambiguity.methods.encoding import Encoding, fit_encoding
from ambiguity.methods.stack import signals
from ambiguity.methods.stack.fitted import Committee, Network, Pretrained, SignalView, View
from ambiguity.methods.stack.folds import Folded
from ambiguity.methods.stack.linear import fit_kernels, fit_linear, fit_ridges, fit_token_view
from ambiguity.methods.stack.mixtures import fit_mixtures
from ambiguity.methods.stack.perceptrons import PerceptronSettings, fit_networks
from ambiguity.methods.stack.screening import best_columns, relevant_columns, screening_scores
from ambiguity.methods.stack.steps import Selection
from ambiguity.methods.stack.trees import fit_boosted, fit_forest
from ambiguity.methods.stack.views import (
    Examples,
    Transformed,
    discriminant_reduced,
    gaussianised,
    pca_reduced,
    robust_scaled,
    whitened,
)

MOST_BROAD = 128  # principal components stand in for more columns than this
MOST_WIDE = 1024  # likewise, where only linear and kernel learners are fitted
MOST_WHITENED = 256
MOST_SCREENED = 32
MIXTURE_WIDTH = 32
MOST_BOOSTED_COLUMNS = 128
BROAD_LANDMARKS = 1000
WIDE_LANDMARKS = 2000
SCREENED_LANDMARKS = 400
DEEP_TREES = 48
DEEP_LEAVES = 10_000  # at most in a tree, which bounds the size of a stored stack
SMOOTH_TREES = 24
MOST_BOOSTED_CLASSES = 20  # boosting grows a tree for each class in each round
MOST_MIXTURE_CLASSES = 200
DEEP_TRIED_PER_ROOT = 1.5  # a cut of a deep tree tries this many times √columns
SMOOTH_LEAF_PER_ROOT = 0.04  # a leaf of a smooth tree holds this many times √rows

PILOT_ROWS = 3000
PILOT_TREES = 16
FAR_WORSE = 1.5  # times the errors

# The networks are kept after several lengths of training, as learners from smooth to detailed.
STAGES = (1, 3, 9, 27)  # multiples of the first stage's steps
STEPS_PER_ROOT = 0.6  # the first stage takes this many times √rows
LEAST_STEPS = 20
BATCHES_AN_EPOCH = 40
BATCH_ROWS = (32, 512)
GROUP_LASSO = 0.2  # over √rows, which is how the gradient of a useless input's weights falls


def fit_committees(data: Folded, fraction: float = 1.0, device: str = "cpu") -> list[Committee]:
    """Return, for each fold, the learners fitted on a share of the rows outside it."""
    is_flexible = data.has_table and not _is_linear(data)
    committees = []
    examples = []
    for fold in data.folds:
        rows = data.training_rows(fold, fraction)
        committee, fold_examples = _without_networks(data, rows, is_flexible=is_flexible)
        committees.append(committee)
        examples += fold_examples
    if not examples:
        return committees
    # The networks of all folds train as one model, which is much faster.
    settings = _network_settings(max(len(each.labels) for each in examples))
    networks = iter(fit_networks(examples, settings, seed=data.seed, device=device))
    per_fold = len(examples) // len(committees)
    return [_with_networks(committee, list(islice(networks, per_fold))) for committee in committees]


def _is_linear(data: Folded) -> bool:
    """Return whether many classes make trees slow, and a pilot forest does far worse than LDA."""
    if len(data.classes) <= MOST_BOOSTED_CLASSES:
        return False
    rows = data.training_rows(0, min(1, PILOT_ROWS / len(data.labels)))
    held_out = np.flatnonzero(data.fold == 0)[:PILOT_ROWS]
    known, labels = np.unique(data.labels[rows], return_inverse=True)
    encoding = fit_encoding(data.features[rows], data.categorical, labels)
    train = pca_reduced(robust_scaled(_table(data, encoding, rows)), MOST_WIDE)
    tried = round(train.points.shape[1] ** 0.5)
    forest = fit_forest(train.points, labels, trees=PILOT_TREES, leaf_rows=1, tried=tried, seed=0)
    view = View(train.steps, (fit_linear(train.points, labels), forest))
    linear_errors, forest_errors = (
        np.count_nonzero(known[logits.argmax(axis=1)] != data.labels[held_out])
        for logits in view.logits(encoding(data.features[held_out]))
    )
    return bool(forest_errors > FAR_WORSE * linear_errors)


def out_of_fold_log_ratios(
    data: Folded, committees: list[Committee], rows: np.ndarray
) -> np.ndarray:
    """Return (learners, K, rows): each row's log ratios from the committee that never saw it."""
    by_fold = [np.flatnonzero(data.fold[rows] == fold) for fold in data.folds]
    parts = [
        committee.log_ratios(data.inputs(rows[indices])).astype(np.float16)
        for committee, indices in zip(committees, by_fold, strict=True)
    ]
    order = np.argsort(np.concatenate(by_fold))
    return np.concatenate(parts, axis=2).take(order, axis=2)


def _without_networks(
    data: Folded, rows: np.ndarray, *, is_flexible: bool
) -> tuple[Committee, list[Examples]]:
    """Return a committee, and the examples for the networks of its first views, if it gets any."""
    seed = data.seed % 2**32  # scikit-learn takes no larger one
    classes = len(data.classes)
    _, labels = np.unique(data.labels[rows], return_inverse=True)
    encoding = fit_encoding(data.features[rows], data.categorical, labels)
    views: list[View] = []
    examples: list[Examples] = []
    if is_flexible:
        encoded = _table(data, encoding, rows)
        views, examples = _flexible_views(encoded, encoding, labels, classes, seed)
    elif data.has_table:
        encoded = _table(data, encoding, rows)
        white = whitened(encoded, labels, MOST_WIDE)
        wide = pca_reduced(robust_scaled(encoded), MOST_WIDE)
        views.append(_regressions(wide, labels, WIDE_LANDMARKS, seed))
        views.append(View(white.steps, (fit_linear(white.points, labels),)))
    if data.embedded:
        selection = Selection(_embedded(data, encoding))
        vectors = Transformed(encoding(data.features[rows])).then(selection)
        views.append(_regressions(vectors, labels, WIDE_LANDMARKS, seed))
    token_view = None
    if data.tokens is not None:
        smoothed = classes <= MOST_BOOSTED_CLASSES
        token_view = fit_token_view(data.tokens[rows], labels, seed, smoothed=smoothed)
    counts = np.bincount(data.labels[rows], minlength=classes)
    pretrained = Pretrained(np.array(data.pretrained), data.priors) if data.pretrained else None
    of_signal = _signal_views(data, encoding, rows, labels, seed)
    return Committee(encoding, tuple(views), counts, token_view, pretrained, of_signal), examples


def _signal_views(
    data: Folded, encoding: Encoding, rows: np.ndarray, labels: np.ndarray, seed: int
) -> tuple[SignalView, ...]:
    """Return views of each reading, and of the other columns, which the signal's would drown.

    The learner that the pool starts from comes last.
    """
    if data.reader is None:
        return ()
    spectra, correlations, convolved = (each[rows] for each in data.readings)
    tables = {
        signals.SPECTRUM: Transformed(spectra),
        signals.AUTOCORRELATION: Transformed(correlations),
    }
    encoded = encoding(data.features[rows])
    sources = np.concatenate([encoding.numeric, encoding.incomplete])  # of the first columns
    of_signal = np.flatnonzero(np.isin(sources, data.reader.places))
    others = np.delete(np.arange(encoded.shape[1]), [*of_signal, *_embedded(data, encoding)])
    if len(others):
        tables[signals.OTHER_COLUMNS] = Transformed(encoded).then(Selection(others))
    views = []
    for reads, table in tables.items():
        scaled = robust_scaled(table)
        regressions = _regressions(pca_reduced(scaled, MOST_BROAD), labels, BROAD_LANDMARKS, seed)
        views += [(reads, regressions), (reads, _deep_forest(scaled, labels, seed))]
    views.append((signals.CONVOLUTIONS, View((), tuple(fit_ridges(convolved, labels)))))
    return tuple(SignalView(np.array(reads), view) for reads, view in views)


def _embedded(data: Folded, encoding: Encoding) -> np.ndarray:
    """Return the encoded columns of a text's vector, which are the last of the numbers."""
    return np.arange(len(encoding.numeric) - data.embedded, len(encoding.numeric))


def _table(data: Folded, encoding: Encoding, rows: np.ndarray) -> Transformed:
    """Return the encoded rows without a text's vector, whose many columns would drown the rest."""
    train = Transformed(encoding(data.features[rows]))
    if not data.embedded:
        return train
    columns = np.delete(np.arange(train.points.shape[1]), _embedded(data, encoding))
    return train.then(Selection(columns))


def _compact_columns(encoding: Encoding, width: int) -> np.ndarray:
    """Return the `width` encoded columns, less the one-hot ones of target-encoded features."""
    is_replaced = np.isin(encoding.one_hot_columns, [target.column for target in encoding.targets])
    first_one_hot = width - len(is_replaced)
    return np.delete(np.arange(width), first_one_hot + np.flatnonzero(is_replaced))


def _flexible_views(
    encoded: Transformed, encoding: Encoding, labels: np.ndarray, classes: int, seed: int
) -> tuple[list[View], list[Examples]]:
    compact = encoded.then(Selection(_compact_columns(encoding, encoded.points.shape[1])))
    scores = screening_scores(compact.points, labels)
    broad = pca_reduced(robust_scaled(encoded), MOST_BROAD)
    screened = gaussianised(compact.then(Selection(relevant_columns(scores, MOST_SCREENED))))
    white = whitened(compact, labels, MOST_WHITENED)
    discriminant = discriminant_reduced(white, labels, MIXTURE_WIDTH)

    views = [
        _regressions(broad, labels, BROAD_LANDMARKS, seed),
        _regressions(screened, labels, SCREENED_LANDMARKS, seed),
        _regressions(white, labels, SCREENED_LANDMARKS, seed),
        _deep_forest(robust_scaled(compact), labels, seed),
        _smooth_forest(screened, labels, seed),
    ]
    if classes <= MOST_MIXTURE_CLASSES:
        for train in (discriminant, screened):
            views.append(View(train.steps, tuple(fit_mixtures(train.points, labels, seed))))
    if classes <= MOST_BOOSTED_CLASSES:
        train = compact.then(Selection(best_columns(scores, MOST_BOOSTED_COLUMNS)))
        views.append(View(train.steps, tuple(fit_boosted(train.points, labels, seed))))
    return views, [Examples(train.points, labels) for train in (broad, screened, white)]


def _regressions(train: Transformed, labels: np.ndarray, landmarks: int, seed: int) -> View:
    kernels = fit_kernels(train.points, labels, landmarks, seed)
    return View(train.steps, (fit_linear(train.points, labels), *kernels))


def _deep_forest(train: Transformed, labels: np.ndarray, seed: int) -> View:
    """Return trees that are grown to single rows, for labels that near neighbours share."""
    rows, width = train.points.shape
    leaf_rows = math.ceil(rows / DEEP_LEAVES)
    tried = round(DEEP_TRIED_PER_ROOT * width**0.5)
    forest = fit_forest(
        train.points, labels, trees=DEEP_TREES, leaf_rows=leaf_rows, tried=tried, seed=seed
    )
    return View(train.steps, (forest,))


def _smooth_forest(train: Transformed, labels: np.ndarray, seed: int) -> View:
    """Return trees whose leaves average noisy labels: 4 rows of 10,000, and 13 of 100,000."""
    rows, width = train.points.shape
    leaf_rows = max(2, round(SMOOTH_LEAF_PER_ROOT * rows**0.5))
    tried = math.ceil(width / 2)
    forest = fit_forest(
        train.points, labels, trees=SMOOTH_TREES, leaf_rows=leaf_rows, tried=tried, seed=seed
    )
    return View(train.steps, (forest,))


def _with_networks(committee: Committee, networks: list[list[Network]]) -> Committee:
    views = list(committee.views)
    for number, stages in enumerate(networks):
        views[number] = View(views[number].steps, (*views[number].learners, *stages))
    return replace(committee, views=tuple(views))


def _network_settings(rows: int) -> PerceptronSettings:
    steps = max(LEAST_STEPS, round(STEPS_PER_ROOT * rows**0.5))
    return PerceptronSettings(
        hidden=(48, 48),
        silu=True,
        gain=3.0,
        steps=tuple(stage * steps for stage in STAGES),
        batch=int(np.clip(rows // BATCHES_AN_EPOCH, *BATCH_ROWS)),
        learning_rate=0.03,
        weight_decay=0.03,
        group_lasso=GROUP_LASSO / rows**0.5,
    )
