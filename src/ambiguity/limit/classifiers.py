"""The paper's four classifiers by name, and their cross-validated scores."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ambiguity.checks import check_choice, listing
from ambiguity.limit.bayes import PRIORS, GaussianBayes, NaiveBayes
from ambiguity.limit.folds import Folded
from ambiguity.limit.metrics import agreement_scores
from ambiguity.limit.perceptrons import Recipe, Task, perceptron_logits
from ambiguity.limit.views import leading_components, standardised

CLASSIFIERS = ("perceptron", "naive-bayes", "naive-bayes-rde", "gaussian-bayes")
EPOCHS = 20
STEPS = (100, 4000)  # whatever the epochs come to
MOST_EXPANDED = 128  # columns; four times as many densities are fitted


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
        recipe = paper_recipe(max(len(task.train) for task in tasks))
        scaled = [standardised(task) for task in tasks]
        logits = perceptron_logits(scaled, classes, recipe, seed=seed, device=device)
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
            task = leading_components(standardised(task), MOST_EXPANDED)
        predicted.append(model.fit(task.train, task.labels).predict(task.test))
    return predicted


def paper_recipe(rows: int) -> Recipe:
    return Recipe(steps=(int(np.clip(EPOCHS * rows // Recipe.batch, *STEPS)),))


def cross_validated(
    data: Folded,
    classifiers: Sequence[str] = CLASSIFIERS,
    *,
    priors: str = "train",
    device: str = "cpu",
) -> pd.DataFrame:
    """A row for each classifier and fold or, where there are groups, each held-out group."""
    if not classifiers:
        raise ValueError(f"classifiers must name at least one of {listing(CLASSIFIERS)}.")
    tasks = [data.task(fold) for fold in data.folds]
    in_fold_order = np.argsort(data.fold, kind="stable")
    tables = []
    for classifier in classifiers:
        by_fold = predictions(classifier, tasks, priors=priors, seed=data.seed, device=device)
        predicted = np.empty_like(data.labels)
        predicted[in_fold_order] = np.concatenate(by_fold)
        tables.append(held_out_scores(data, classifier, predicted))
    return pd.concat(tables, ignore_index=True)


def held_out_scores(data: Folded, classifier: str, predicted: np.ndarray) -> pd.DataFrame:
    """Columns: classifier, fold, group (None without groups), size, and the agreement scores."""
    parts = data.fold if data.group_names is None else data.groups
    _, first, sizes = np.unique(parts, return_index=True, return_counts=True)
    keys = {"classifier": classifier, "fold": data.fold[first], "group": data.group_names}
    return pd.DataFrame(keys | {"size": sizes} | agreement_scores(data.labels, predicted, parts))
