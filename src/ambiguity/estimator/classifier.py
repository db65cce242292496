"""`SelectiveClassifier`, and the file that it is saved to."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, check_random_state, get_tags, indexable
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from ambiguity import storage
from ambiguity.checks import InputError, counted, listing
from ambiguity.core import evaluation
from ambiguity.core.alternatives import LITTLE, as_settings
from ambiguity.core.answering import decision_frame
from ambiguity.core.applying import Applier
from ambiguity.core.batches import summarise_batches
from ambiguity.core.calibration import Calibrated, calibrate
from ambiguity.core.decider import Decider, Sampling
from ambiguity.core.predictions import LabelledPredictions, Predictions, predictions_for
from ambiguity.core.recent import Recent
from ambiguity.core.specs import RuleSpec, RunKeys
from ambiguity.datasets.dataset import Dataset, Source
from ambiguity.datasets.splits import row_folds
from ambiguity.estimator import inputs
from ambiguity.estimator.inputs import NAME, names_of
from ambiguity.estimator.wrapping import Wrapped, cross_predict, fitted_clone
from ambiguity.methods.folds import FOLDS
from ambiguity.methods.referral.cases import USUAL_RISK, Risk
from ambiguity.methods.scoring.scores import suitable_bins
from ambiguity.methods.stack.passes import PASSES
from ambiguity.models import fitting
from ambiguity.models.samples import draw_samples
from ambiguity.models.specs import ModelSpec, SampleSpec, TrainSpec
from ambiguity.models.trained import Facts, Trained
from ambiguity.models.validation import HELD_OUT, accuracy_by_site, by_site, validation_scheme

COSTS = (1e-9, 1e9)  # the least and the most


class SelectiveClassifier(ClassifierMixin, BaseEstimator):
    """A classifier that decides the cases it is sure of, and refers the others to a person.

    Every row is predicted out of fold, and those predictions set a rule by Learn then Test
    (Angelopoulos and others 2022). With 95% confidence, at most `risk` of the accepted cases are
    wrong, and at most `risk` of each class is accepted wrongly. `decide` applies that rule, and
    `predict` answers every case as any classifier does.

    Parameters
    ----------
    estimator : classifier, default=None
        Any scikit-learn classifier, which is cloned. None is the stack. One that is wrapped in
        `FrozenEstimator` is not fitted again, and must not have seen the rows given to `fit`.
    risk : float or dict, default=0.05
        The highest error among accepted cases. A dict from classes to risks bounds only the share
        of each of those classes that is accepted wrongly.
    protect_classes : bool, default=True
        Whether a number as `risk` also bounds that share for every class.
    costs : dict, default=None
        What a wrong answer costs for a case of each true class, where others cost 1. The answer is
        then the class of least expected cost.
    only : class or list of classes, default=None
        Only these answers are accepted, and any other is referred. None allows all.
    capacity : float, default=None
        The share of the cases that people can take, in place of a `risk`. The rest is accepted, and
        `summary_` has the error that can be promised for it, as `risk` and `risk_by_class`.
    on_average : bool, default=False
        Whether to keep the risk only in expectation. That accepts more, and is no promise.
    random_state : int, RandomState or None, default=0
        Fixes the folds and the stack.

    Attributes
    ----------
    classes_ : ndarray
        The classes, in the order of `predict_proba` and in the type of `y`.
    summary_ : dict
        The figures to expect of new cases, such as `accuracy`, `accepted`, `accepted_error`,
        `promised` and `basis`. Its keys are the columns of the table `uncertainty`.
    notes_ : list of str
        What was noticed in the data, such as hidden groups or a column that was left out. Where
        under half is accepted, also what other parameters would accept.
    estimator_ : classifier or None
        The fitted `estimator`.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = SelectiveClassifier(risk=0.1).fit(X[:400], y[:400])
    >>> decisions = model.decide(X[400:])
    >>> accepted = ~decisions["refer"]
    >>> bool((decisions["predicted"] != y[400:])[accepted].mean() < 0.1)
    True
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        risk: float | Mapping[Any, float] = 0.05,
        protect_classes: bool = True,
        costs: Mapping[Any, float] | None = None,
        only: Any = None,
        capacity: float | None = None,
        on_average: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.risk = risk
        self.protect_classes = protect_classes
        self.costs = costs
        self.only = only
        self.capacity = capacity
        self.on_average = on_average
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit the model, and calibrate its rule. The rows of one of `groups` are never split up.

        The stack takes a data frame with numbers, categories, dates and text, or an array of
        numbers, and either may have missing values. It recognises a signal, which may also come as
        (N, channels, steps). Any other estimator gets `X` as it is.
        """
        X, y, groups = self._checked(X, y, groups)
        self.classes_ = np.asarray(self.estimator.classes_) if self._is_frozen else np.unique(y)
        rule = self._rule_spec()
        seed = self._seed()

        if self.estimator is None:
            self._wrapped = None
            data, pitfalls, self.notes_ = inputs.for_the_stack(X, y, groups, seed)
            decider, predictions = _fit_stack(data, seed)
        else:
            prepare = inputs.for_a_frozen_estimator if self._is_frozen else inputs.for_an_estimator
            data, pitfalls, self.notes_ = prepare(X, y, groups, seed)
            self._wrapped, decider, predictions = self._fit_estimator(data, X, y, seed)
            # Margins and bare answers become probabilities only by calibration.
            rule = replace(rule, recalibrate=self._wrapped.output != "predict_proba")

        calibrated = calibrate(decider, data, predictions, rule)
        self._applier = Applier(calibrated.decider, recent=Recent())
        validation = evaluation.internal_validation(calibrated, data)
        self.notes_ += _other_aims(validation)
        self.summary_ = self._summary(calibrated, data, validation)
        self.notes_[:0] = inputs.notes_on(pitfalls, data, self.summary_)
        return self

    @property
    def estimator_(self) -> Any:
        check_is_fitted(self)
        return self._wrapped and self._wrapped.model

    def predict(self, X: Any) -> np.ndarray:
        """The answer (N,) for every row, also for those that `decide` would refer."""
        predicted = self._predictions(X).predicted
        return self.classes_[self._class_order][predicted]

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probabilities (N, K), in the order of `classes_`."""
        probabilities = self._predictions(X).probabilities[:, np.argsort(self._class_order)]
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def decide(self, X: Any) -> pd.DataFrame:
        """The table of `ambiguity predict`: each row's answer, and whether to `refer` it and why.

        After a fit on a frame, columns are found by name, and `X` may also be dicts or one row.
        A frame keeps its index. The table's `attrs` have the `notes`, the `verdict` on whether the
        rows are like the old ones, and the `estimated_accuracy`. A shift is a warning too.
        """
        if names := list(getattr(self, "feature_names_in_", [])):
            X = inputs.by_name(X, names)
        if names and isinstance(X, pd.DataFrame) and X.columns.tolist() == names:
            check_is_fitted(self)  # it has just the right columns, which take long to check again
        else:
            X = self._checked_new(X)
        applied = self._applier.decide(self._source(X))
        index = X.index if isinstance(X, pd.DataFrame | pd.Series) else None
        (summary,) = summarise_batches(self._applier.decider, applied)
        return decision_frame(self._applier.decider, applied, summary, index=index)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a fitted stack to one file, without pickling. `ambiguity.load` reads it."""
        if self.estimator_ is not None:
            raise InputError(
                f"only the stack can be saved without pickling, and this model wraps a "
                f"{type(self.estimator_).__name__}. Use joblib or pickle for it."
            )
        parameters = {name: _as_json(value) for name, value in self.get_params().items()}
        about = {
            "parameters": parameters | {"random_state": self._applier.decider.sampling.seed},
            "dtype": self.classes_.dtype.str,
            "class_order": self._class_order.tolist(),
            "summary": self.summary_,
            "notes": self.notes_,
            "n_features": self.n_features_in_,
            "feature_names": list(getattr(self, "feature_names_in_", [])),
        }
        self._applier.decider.save(Path(path).expanduser(), {"estimator": about})

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "summary_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self.estimator is None:
            tags.input_tags.allow_nan = True
        else:
            tags.input_tags = get_tags(self.estimator).input_tags
        return tags

    @property
    def _is_frozen(self) -> bool:
        return isinstance(self.estimator, FrozenEstimator)

    @property
    def _class_order(self) -> np.ndarray:
        """For each of the decider's classes, its index in `classes_`."""
        return pd.Index(names_of(self.classes_)).get_indexer(self._applier.decider.trained.classes)

    def _checked(self, X: Any, y: Any, groups: Any) -> tuple[Any, np.ndarray, Any]:
        self.__dict__.pop("summary_", None)  # a fit that fails leaves no half of a model in use
        validate_data(self, X, y, skip_check_array=True)
        if isinstance(y, pd.Series) and not y.hasnans:  # pandas' nullable types would become floats
            y = y.to_numpy()
        X, y, groups = indexable(self._as_taken(X), column_or_1d(y, warn=True), groups)
        if pd.isna(y).any():
            raise InputError(f"y contains NaN, first in row {pd.isna(y).argmax()}. Drop such rows.")
        check_classification_targets(y)
        if self._is_frozen and (lacking := set(y.tolist()) - set(self.estimator.classes_)):
            raise InputError(f"y has classes that the frozen estimator lacks: {listing(lacking)}.")
        if not len(y) or (len(np.unique(y)) < 2 and not self._is_frozen):
            raise InputError(
                f"there must be two classes to tell apart, and y has "
                f"{counted(len(np.unique(y)), 'class', 'classes')} in {counted(len(y), 'sample')}."
            )
        return X, y, groups

    def _checked_new(self, X: Any) -> Any:
        check_is_fitted(self)
        taken = self._as_taken(X)
        if self._wrapped is None:
            validate_data(self, X, reset=False, skip_check_array=True)
        return taken

    def _as_taken(self, X: Any) -> Any:
        """The stack takes a data frame or numbers. Any other estimator checks its own input."""
        if self.estimator is not None or isinstance(X, pd.DataFrame):
            return indexable(X)[0]
        if isinstance(X, pd.Series) and pd.api.types.is_string_dtype(X):  # a column of texts
            return X.to_frame()
        return check_array(
            X, ensure_all_finite="allow-nan", allow_nd=True, estimator=self, input_name="X"
        )

    def _seed(self) -> int:
        random = check_random_state(self.random_state)
        is_a_seed = isinstance(self.random_state, Integral)
        return int(self.random_state if is_a_seed else random.randint(2**31))

    def _rule_spec(self) -> RuleSpec:
        names = dict(zip(self.classes_.tolist(), names_of(self.classes_), strict=True))

        def by_name(numbers: Mapping[Any, float]) -> dict[str, float]:
            return {names.get(label, str(label)): number for label, number in numbers.items()}

        costs = by_name(self.costs or {})
        if wrong := [name for name, cost in costs.items() if not COSTS[0] <= cost <= COSTS[1]]:
            raise InputError(f"costs must be positive, and that of {listing(wrong)} is not.")
        risk = by_name(self.risk) if isinstance(self.risk, Mapping) else self.risk
        aim = Risk.of(
            None if self.capacity is not None and risk == USUAL_RISK else risk,
            protects_classes=self.protect_classes,
            on_average=self.on_average,
            capacity=self.capacity,
            only=[names.get(label, str(label)) for label in _as_list(self.only)],
        )
        return RuleSpec(aim, costs=costs)

    def _fit_estimator(
        self, data: Dataset, X: Any, y: np.ndarray, seed: int
    ) -> tuple[Wrapped, Decider, LabelledPredictions]:
        """The user's estimator, what stands for it in the core, and its answers for unseen rows."""
        spec = _train_spec("given", seed)
        folds = np.full(len(y), -1)
        if self._is_frozen:
            model = self.estimator
        else:
            train_rows = data.split(*validation_scheme(data, spec).training)
            folds[train_rows] = row_folds(data.rows.iloc[train_rows], FOLDS, seed)
            model = fitted_clone(self.estimator, X, y, train_rows)
        wrapped = Wrapped.of(model, self.classes_, X, np.arange(len(y)))
        predictions = Predictions.from_given(cross_predict(wrapped, X, y, folds))

        facts = Facts(data.settings, train_size=int(np.sum(folds >= 0)))
        if sites := by_site(data):
            rows = sites.split(*validation_scheme(data, spec).training)
            folds[:] = -1
            folds[rows] = row_folds(sites.rows.iloc[rows], FOLDS, seed)
            answers = wrapped.classes[cross_predict(wrapped, X, y, folds).predicted]
            accuracy = accuracy_by_site(sites, rows, (answers == y)[rows])
            facts = replace(facts, new_site_accuracy=accuracy)
        trained = Trained({}, data.layout, names_of(self.classes_), spec, facts)
        decider = Decider(trained, Sampling(passes=1, bins=suitable_bins(1), seed=seed))
        return wrapped, decider, predictions.labelled(data.rows["label"], data.rows["group"])

    def _summary(
        self, calibrated: Calibrated, data: Dataset, validation: evaluation.InternalValidation
    ) -> dict[str, Any]:
        decider = calibrated.decider
        model = "stack" if self.estimator is None else type(self.estimator).__name__
        keys = RunKeys(
            run=model,
            name=model,
            dataset=NAME,
            test_set=NAME,
            model=model,
            method=decider.trained.spec.method,
            seed=decider.sampling.seed,
        )
        run = evaluation.performance(keys, decider, data, calibrated.outcomes.predictions)
        return evaluation.RunSummary(run, validation).columns()

    def _predictions(self, X: Any) -> Predictions:
        X = self._checked_new(X)
        if self._wrapped:
            return self._applier.decider.recalibrated(Predictions.from_given(self._wrapped(X)))
        source = self._source(X)
        if source.unfamiliar is not None and (reasons := list(filter(None, source.unfamiliar))):
            words = f"`decide` would refer {counted(len(reasons), 'row')}, as {reasons[0]}."
            warnings.warn(words, stacklevel=3)
        return self._applier.predict(source)

    def _source(self, X: Any) -> Source:
        """New rows as the core takes them, with the answers of the user's own estimator."""
        given = self._wrapped(X) if self._wrapped else None
        trained = self._applier.decider.trained
        if given and not trained.layout.has_features:
            return replace(inputs.without_features(len(given.probabilities)), given=given)
        return replace(self._applier.read(inputs.as_trained(X, trained.facts.source)), given=given)


def load(path: str | PathLike[str]) -> SelectiveClassifier:
    """The model that `SelectiveClassifier.save` wrote. Nothing in the file can run code."""
    file = Path(path).expanduser()
    if file.is_dir():
        raise InputError(f"{file} is a folder. Open results with `ambiguity.Results`.")
    arrays, stored = storage.read_tensors(file)
    if "estimator" not in stored:
        raise InputError(f"{file} was not written by `SelectiveClassifier.save`.")
    about = stored["estimator"]
    model = SelectiveClassifier()
    for name, value in about["parameters"].items():
        is_a_map = isinstance(value, list) and name != "only"
        setattr(model, name, dict(value) if is_a_map else value)
    decider = Decider.from_stored(arrays, stored)
    model._applier = Applier(decider, recent=Recent())
    model.classes_ = decider.typed_classes[np.argsort(about["class_order"])].astype(about["dtype"])
    model._wrapped = None
    model.summary_ = about["summary"]
    model.notes_ = about["notes"]
    model.n_features_in_ = about["n_features"]
    if about["feature_names"]:
        model.feature_names_in_ = np.array(about["feature_names"], object)
    return model


def _other_aims(validation: evaluation.InternalValidation) -> list[str]:
    """Notes on what other parameters would accept, if these accept little."""
    if (validation.accepted or 0) >= LITTLE:
        return []
    notes = []
    for other in validation.alternatives:
        settings = as_settings(other.rule.risk)
        parameters = ", ".join(f"{name}={value!r}" for name, value in settings.items())
        notes.append(f"With {parameters} instead, {other.accepted:.0%} would be accepted.")
    if not validation.accepted:
        notes.append("No case can be accepted at this risk, so `decide` refers them all.")
    return notes


def _as_list(labels: Any) -> list[Any]:
    if _is_a_collection(labels):
        return list(labels)
    return [] if labels is None else [labels]


def _is_a_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _fit_stack(data: Dataset, seed: int) -> tuple[Decider, LabelledPredictions]:
    """The stack, and its predictions: out of fold for its training rows, and for any others."""
    fitted = fitting.fit(_train_spec("stack", seed), data)
    assert fitted.held_out
    others = SampleSpec(list(HELD_OUT), PASSES, kept_classes=None, is_external=False, seed=seed)
    samples = chain(fitted.held_out.samples(), draw_samples(fitted.trained, data, others))
    decider = Decider(fitted.trained, Sampling(PASSES, suitable_bins(PASSES), seed))
    return decider, predictions_for(data, fitted.trained, samples, decider.sampling.bins)


def _train_spec(kind: str, seed: int) -> TrainSpec:
    """That of a cross-validated model of this kind."""
    model = ModelSpec(name=kind)
    return TrainSpec(
        model, kind, split_seed=seed, seed=seed, takes_every_row=True, tests_new_sites=True
    )


def _as_json(parameter: Any) -> Any:
    """A map becomes a list of pairs, since JSON would turn its keys into text."""
    if isinstance(parameter, Mapping):
        return [[_as_json(key), _as_json(value)] for key, value in parameter.items()]
    if _is_a_collection(parameter):
        return list(map(_as_json, parameter))
    return parameter.item() if isinstance(parameter, np.generic) else parameter
