"""The paper's four classifiers by name, and their cross-validated scores."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ambiguity.checks import InputError, check_choice, listing
from ambiguity.limit.bayes import GaussianBayes, NaiveBayes
from ambiguity.limit.metrics import agreement_scores
from ambiguity.limit.names import CLASSIFIERS, PRIORS
from ambiguity.methods.stack.folds import Folded
from ambiguity.methods.stack.perceptrons import PerceptronSettings, perceptron_logits
from ambiguity.methods.stack.views import Task, standardised

EPOCHS = 20
STEPS = (100, 4000)  # whatever the epochs come to
MOST_COLUMNS = 128  # that the Bayes classifiers are cross-validated on
MOST_INPUTS = 2048  # beyond which the perceptron sees only those too
MOST_LISTED_GROUPS = 1000


def predictions(
    classifier: str,
    tasks: Sequence[Task],
    *,
    priors: str = "train",
    seed: int = 0,
    device: str = "cpu",
) -> list[np.ndarray]:
    """For each task, its test rows' label codes. `priors` applies to the Bayes classifiers."""
    check_choice("classifier", classifier, CLASSIFIERS)
    check_choice("priors", priors, PRIORS)
    if classifier == "perceptron":
        classes = max(task.labels.max() for task in tasks) + 1
        settings = _paper_settings(max(len(task.train) for task in tasks))
        scaled = [standardised(task) for task in tasks]
        logits = perceptron_logits(scaled, classes, settings, seed=seed, device=device)
        return [stages[-1].argmax(axis=1) for stages in logits]
    predicted = []
    for number, task in enumerate(tasks):
        model: GaussianBayes | NaiveBayes
        if classifier == "gaussian-bayes":
            model = GaussianBayes(priors=priors)
        elif classifier == "naive-bayes":
            model = NaiveBayes(priors=priors)
        else:
            model = NaiveBayes(expand=True, priors=priors, random_state=(seed + number) % 2**32)
        predicted.append(model.fit(task.train, task.labels).predict(task.test))
    return predicted


def _paper_settings(rows: int) -> PerceptronSettings:
    steps = int(np.clip(EPOCHS * rows // PerceptronSettings.batch, *STEPS))
    return PerceptronSettings(steps=(steps,))


def cross_validated(
    data: Folded,
    classifiers: Sequence[str] = CLASSIFIERS,
    *,
    priors: str = "train",
    device: str = "cpu",
) -> pd.DataFrame:
    """A row for each classifier and fold or, where there are few groups, each held-out group.

    Very wide data are inputs through their leading principal components.
    """
    if not classifiers:
        raise InputError(f"classifiers must name at least one of {listing(CLASSIFIERS)}.")
    tasks = [data.task(fold) for fold in data.folds]
    if tasks[0].train.shape[1] > MOST_INPUTS:
        tasks = [standardised(task, MOST_COLUMNS) for task in tasks]
    narrow = [standardised(task, MOST_COLUMNS) for task in tasks]
    in_fold_order = np.argsort(data.fold, kind="stable")
    tables = []
    for classifier in classifiers:
        inputs = tasks if classifier == "perceptron" else narrow
        by_fold = predictions(classifier, inputs, priors=priors, seed=data.seed, device=device)
        predicted = np.empty_like(data.labels)
        predicted[in_fold_order] = np.concatenate(by_fold)
        tables.append(_held_out_scores(data, classifier, predicted))
    return pd.concat(tables, ignore_index=True)


def _held_out_scores(data: Folded, classifier: str, predicted: np.ndarray) -> pd.DataFrame:
    """Columns: classifier, fold, group (None for a fold), size, and the agreement scores.

    The `pooled_` ones are over all rows. A mean over groups is no substitute: in a group of one
    class, balanced accuracy is plain accuracy.
    """
    by_group = data.group_names is not None and len(data.group_names) <= MOST_LISTED_GROUPS
    parts = data.groups if by_group else data.fold
    names = data.group_names if by_group else None
    _, first, sizes = np.unique(parts, return_index=True, return_counts=True)
    keys = {"classifier": classifier, "fold": data.fold[first], "group": names}
    own = agreement_scores(data.labels, predicted, parts)
    whole = agreement_scores(data.labels, predicted, parts=np.zeros_like(parts))
    pooled = {f"pooled_{name}": whole[name].item() for name in ("accuracy", "balanced_accuracy")}
    return pd.DataFrame(keys | {"size": sizes} | own | pooled)
