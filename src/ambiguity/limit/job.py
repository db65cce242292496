"""Estimate one data set's limit, from as much of it as the study can use."""

from math import ceil
from pathlib import Path

import numpy as np
import pandas as pd

from ambiguity import storage
from ambiguity.checks import InputError, listing
from ambiguity.datasets.dataset import Dataset, are_train_only, as_columns
from ambiguity.datasets.splits import thin
from ambiguity.limit.findings import FoundLimit
from ambiguity.limit.specs import EstimateSpec
from ambiguity.limit.study import CrossFitted, limit_study
from ambiguity.methods.signals.recognition import as_places
from ambiguity.methods.stack.folds import FOLDS
from ambiguity.models.samples import read_samples
from ambiguity.models.trained import Trained
from ambiguity.workflow.runner import place

LARGEST_SIDE = 16  # pixels; the learners see little more than 128 principal components anyway


def estimate(
    spec: EstimateSpec,
    dataset: Path,
    model: Path | None,
    held_out: Path | None,
    limit: Path,
    classifiers: Path,
    confusion: Path,
    curve: Path,
    readings: Path,
    predictions: Path,
    notes: Path,
) -> None:
    """`model` is a run's stack, if there is one, and `held_out` are its out-of-fold passes."""
    data = Dataset(dataset)
    if not data.layout.has_features:
        raise InputError(
            f"The limit of {data.name} cannot be estimated: it has no features, only "
            "probabilities or ratings. Add the columns that a model could learn from, or remove "
            "its `limit` study."
        )
    warnings: list[str] = []
    labelled = data.rows[data.rows["label"].notna() & ~are_train_only(data.rows)]
    rows = _splittable(_sampled(labelled, spec.rows, spec.seed), warnings)
    inputs = _inputs(data, rows.index.to_numpy(), warnings)
    try:
        study = limit_study(
            inputs,
            rows["label"],
            groups=_groups(rows) if rows["group"].notna().any() else None,
            texts=as_columns(data.texts.loc[rows.index]),
            embedded=data.layout.text_vector_width,
            opinion=data.layout.opinion_columns,
            signal=as_places(data.layout.signal),
            fitted=_cross_fitted(model, held_out, data, rows.index) if model and held_out else None,
            classifiers=spec.classifiers,
            priors=spec.priors,
            seed=spec.seed,
            device=place("device"),
        )
    except InputError as error:
        raise InputError(f"The limit of {data.name} cannot be estimated: {error}") from None

    chances = pd.DataFrame(study.probabilities, index=rows.index, columns=study.classes)
    chances = chances[[name for name in data.classes if name in chances]]
    predicted = rows[["id", "group", "label"]].assign(
        fold=study.fold, predicted=chances.idxmax(axis=1)
    )
    sizes = {"rows": len(rows), "labelled_rows": len(labelled), "groups": rows["group"].nunique()}
    limits = [FoundLimit(**row, **sizes) for row in study.limits.to_dict("records")]
    for path, table in [
        (limit, pd.DataFrame(limits)),
        (classifiers, study.classifiers.astype({"group": "str"})),
        (confusion, study.confusion),
        (curve, study.curve),
        (readings, study.readings),
        (predictions, predicted.join(chances.add_prefix("p_"))),
        (notes, pd.DataFrame({"note": warnings}, dtype="str")),
    ]:
        table.insert(0, "dataset", data.name)
        storage.write_table(path, table, {"settings": spec})


def _cross_fitted(model: Path, held_out: Path, data: Dataset, rows: pd.Index) -> CrossFitted | None:
    """None unless the run's stack has learnt from just these rows, as the study reads them."""
    trained = Trained.load(model)
    means = pd.concat(
        pd.DataFrame(samples.mean, own, trained.classes, copy=True)
        for own, samples in read_samples(held_out)
    ).sort_index()
    if data.layout.is_image or not means.index.equals(rows):
        return None
    return CrossFitted(trained.arrays["folds"], means.reset_index(drop=True))


def _sampled(rows: pd.DataFrame, most: int | None, seed: int) -> pd.DataFrame:
    """The same share of each class, but enough of a rare one to put two rows in each fold."""
    if most is None or len(rows) <= most:
        return rows
    shares = np.clip(2 * FOLDS / rows["label"].value_counts(), most / len(rows), 1)
    return rows[thin(rows, shares.to_dict(), seed)]


def _splittable(rows: pd.DataFrame, warnings: list[str]) -> pd.DataFrame:
    """Without the classes that cannot be cross-validated, provided that two others can."""
    by_class = _groups(rows).groupby(rows["label"])
    splittable = (by_class.size() >= FOLDS) & (by_class.nunique() >= 2)
    if splittable.all() or splittable.sum() < 2:
        return rows
    warnings.append(
        f"The limit leaves out the classes too small to split, with under {FOLDS} rows or in one "
        f"group only: {listing(splittable.index[~splittable])}."
    )
    return rows[rows["label"].map(splittable).astype(bool)]


def _groups(rows: pd.DataFrame) -> pd.Series:
    """A row without a group is a group of its own."""
    return rows["group"].fillna("row " + rows["id"])


def _inputs(data: Dataset, rows: np.ndarray, warnings: list[str]) -> pd.DataFrame:
    """The unscaled inputs, with large images averaged down."""
    if not data.layout.is_image:
        table = pd.DataFrame(data.inputs(rows).reshape(len(rows), -1), columns=data.layout.features)
        return table.astype(dict.fromkeys(data.layout.categories, "category"))
    _, *sides = data.layout.shape
    height, width = (side // ceil(side / LARGEST_SIDE) for side in sides)
    warnings.append(
        f"The limit is estimated from {width} × {height} pixels, by learners that know nothing of "
        "images. A convolutional network may well beat it. For photographs, a `backbone` gives a "
        "fairer figure."
    )
    import torch  # which only images need
    from torch.nn.functional import adaptive_avg_pool2d

    blocks = (torch.from_numpy(block.astype(np.float32)) for block in data.blocks(rows))
    pooled = torch.cat([adaptive_avg_pool2d(block, (height, width)) for block in blocks])
    return pd.DataFrame(pooled.flatten(start_dim=1).numpy())
