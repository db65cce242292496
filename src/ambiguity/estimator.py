"""The core as a scikit-learn estimator. It needs no files, no Snakemake and no PyTorch."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, _safe_indexing, check_random_state, get_tags, indexable
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from ambiguity import storage
from ambiguity.checks import InputError, counted, listing
from ambiguity.core import evaluation
from ambiguity.core.answering import decision_frame
from ambiguity.core.applying import Applier
from ambiguity.core.calibration import calibrate
from ambiguity.core.decider import Decider, Sampling
from ambiguity.core.predictions import Predictions, predictions_for
from ambiguity.core.recent import Recent
from ambiguity.core.specs import RuleSpec, RunKeys
from ambiguity.datasets import npz
from ambiguity.datasets.dataset import Dataset, Given, Layout, Source
from ambiguity.datasets.labels import type_of_dtype
from ambiguity.datasets.prepare import prepare_in_memory
from ambiguity.datasets.specs import SearchSpec, SettleSpec
from ambiguity.datasets.splits import row_folds
from ambiguity.datasets.tables import table
from ambiguity.methods.folds import FOLDS
from ambiguity.methods.referral.cases import Risk
from ambiguity.methods.scoring.scores import suitable_bins
from ambiguity.methods.stack.fitting import PASSES
from ambiguity.models import fitting
from ambiguity.models.samples import Samples, condensed, draw_samples
from ambiguity.models.specs import ModelSpec, SampleSpec, TrainSpec
from ambiguity.models.trained import Facts, Trained
from ambiguity.models.validation import HELD_OUT, validation_scheme

NAME = "the data"  # of the data set, in messages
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
        What was noticed in the data, such as hidden groups or a column that was left out.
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
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.risk = risk
        self.protect_classes = protect_classes
        self.costs = costs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit the model, and calibrate its rule. The rows of one of `groups` are never split up.

        The stack takes a data frame with numbers, categories, dates and text, or an array of
        numbers, and either may have missing values. Any other estimator gets `X` as it is.
        """
        X, y, groups = self._checked(X, y, groups)
        self.classes_ = np.asarray(self.estimator.classes_) if self._is_frozen else np.unique(y)
        rule = self._rule_spec()
        seed = self._seed()
        data, self.notes_ = self._dataset(X, y, groups, seed)

        method = "stack" if self.estimator is None else "given"
        spec = TrainSpec(
            ModelSpec(method), method, split_seed=seed, seed=seed, takes_every_row=True
        )
        if self.estimator is None:
            self.estimator_ = None
            trained, samples = _fit_stack(spec, data)
        else:
            self.estimator_, trained, samples = self._fit_estimator(spec, data, X, y)

        passes = PASSES if self.estimator is None else 1
        sampling = Sampling(passes, suitable_bins(passes), seed)
        predictions = predictions_for(data, trained, samples, sampling.bins)
        calibrated = calibrate(Decider(trained, sampling), data, predictions, rule)
        self._applier = Applier(calibrated.decider, recent=Recent())

        model = "stack" if self.estimator is None else type(self.estimator).__name__
        keys = RunKeys(
            run=model,
            name=model,
            dataset=NAME,
            test_set=NAME,
            model=model,
            method=method,
            seed=seed,
        )
        self.summary_ = evaluation.RunSummary(
            evaluation.performance(keys, calibrated.decider, data, calibrated.outcomes.predictions),
            evaluation.internal_validation(calibrated, data),
        ).columns()
        return self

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

        A frame keeps its index. The table's `attrs` have the `notes`, the `verdict` on whether the
        rows are like the old ones, and the `estimated_accuracy`. A shift is a warning too.
        """
        X = self._checked_new(X)
        applied = self._applier.decide(self._source(X))
        index = X.index if isinstance(X, pd.DataFrame | pd.Series) else None
        return decision_frame(self._applier.decider, applied, index=index)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a fitted stack to one file, without pickling. `ambiguity.load` reads it."""
        check_is_fitted(self)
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
        return pd.Index(_names(self.classes_)).get_indexer(self._applier.decider.trained.classes)

    def _checked(self, X: Any, y: Any, groups: Any) -> tuple[Any, np.ndarray, Any]:
        self.__dict__.pop("summary_", None)  # a fit that fails leaves no half of a model in use
        validate_data(self, X, y, skip_check_array=True)
        X, y, groups = indexable(self._as_taken(X), column_or_1d(y, warn=True), groups)
        if pd.isna(y).any():
            raise InputError(f"y contains NaN, first in row {pd.isna(y).argmax()}. Drop such rows.")
        check_classification_targets(y)
        if not len(y) or (len(np.unique(y)) < 2 and not self._is_frozen):
            raise InputError(
                f"there must be two classes to tell apart, and y has "
                f"{counted(len(np.unique(y)), 'class', 'classes')} in {counted(len(y), 'sample')}."
            )
        return X, y, groups

    def _checked_new(self, X: Any) -> Any:
        check_is_fitted(self)
        taken = self._as_taken(X)
        if self.estimator_ is None:
            validate_data(self, X, reset=False, skip_check_array=True)
        return taken

    def _as_taken(self, X: Any) -> Any:
        """The stack takes a data frame or numbers. Any other estimator checks its own input."""
        if self.estimator is not None or isinstance(X, pd.DataFrame):
            return indexable(X)[0]
        return check_array(X, ensure_all_finite="allow-nan", estimator=self, input_name="X")

    def _seed(self) -> int:
        random = check_random_state(self.random_state)
        is_a_seed = isinstance(self.random_state, Integral)
        return int(self.random_state if is_a_seed else random.randint(2**31))

    def _rule_spec(self) -> RuleSpec:
        names = dict(zip(self.classes_.tolist(), _names(self.classes_), strict=True))

        def by_name(numbers: Mapping[Any, float]) -> dict[str, float]:
            return {names.get(label, str(label)): number for label, number in numbers.items()}

        costs = by_name(self.costs or {})
        if wrong := [name for name, cost in costs.items() if not COSTS[0] <= cost <= COSTS[1]]:
            raise InputError(f"costs must be positive, and that of {listing(wrong)} is not.")
        risk = by_name(self.risk) if isinstance(self.risk, Mapping) else self.risk
        # Margins and bare answers become probabilities only by calibration.
        has_probabilities = self.estimator is None or hasattr(self.estimator, "predict_proba")
        return RuleSpec(
            Risk.of(risk, protects_classes=self.protect_classes),
            costs=costs,
            recalibrate=not has_probabilities,
        )

    def _dataset(self, X: Any, y: np.ndarray, groups: Any, seed: int) -> tuple[Dataset, list[str]]:
        """The data set that `analyze` would make of these rows, and what it would note."""
        source, kind = _read(X, groups, needs_features=self.estimator is None)
        source.rows["label"] = _names(y)
        source.label_type = type_of_dtype(pd.Series(self.classes_).infer_objects().dtype)
        if groups is not None:
            source.rows["group"] = _names(column_or_1d(groups))
        search = None
        if source.layout.has_features and not self._is_frozen:
            # No column can be taken from the user's own estimator.
            every_feature = source.layout.features or source.layout.numbered()
            kept = [] if self.estimator is None else every_feature
            search = SearchSpec(time=None, independent=False, keep=kept)
        settings = {"name": NAME, "kind": kind, "label": None}
        data, pitfalls = prepare_in_memory(source, settings, SettleSpec(None, seed, search))
        for pitfall in pitfalls.itertuples():
            if pitfall.action != "kept":
                warnings.warn(f"{pitfall.note} Those flags are of `analyze`.", stacklevel=3)
        return data, [*data.notes, *pitfalls.get("note", [])]

    def _fit_estimator(
        self, spec: TrainSpec, data: Dataset, X: Any, y: np.ndarray
    ) -> tuple[Any, Trained, Samples]:
        """The user's estimator, what stands for it in the core, and its samples of all rows."""
        if unknown := set(y.tolist()) - set(self.classes_.tolist()):
            raise InputError(f"y has classes that the frozen estimator lacks: {listing(unknown)}.")

        def fitted_on(rows: np.ndarray) -> Any:
            return clone(self.estimator).fit(_safe_indexing(X, rows), y[rows])

        every_row = np.arange(len(y))
        training = every_row[:0]
        if not self._is_frozen:
            training = data.split(*validation_scheme(data, spec).training)
        final = self.estimator if self._is_frozen else fitted_on(training)
        probabilities = np.empty((len(y), len(self.classes_)))
        if len(others := np.setdiff1d(every_row, training)):
            probabilities[others] = self._probabilities(final, _safe_indexing(X, others))
        folds = row_folds(data.rows.iloc[training], FOLDS, spec.seed)
        for fold in np.unique(folds):
            rows = training[folds == fold]
            model = fitted_on(training[folds != fold])
            probabilities[rows] = self._probabilities(model, _safe_indexing(X, rows))

        facts = Facts(data.settings, train_size=len(training))
        trained = Trained({}, data.layout, _names(self.classes_), spec, facts)
        return final, trained, condensed([probabilities[:, None]], every_row, keep=None)

    def _probabilities(self, model: Any, X: Any) -> np.ndarray:
        """A fitted classifier's (N, K) in the order of `classes_`, with 0 for a class it lacks."""
        if hasattr(model, "predict_proba"):
            own = model.predict_proba(X)
        elif hasattr(model, "decision_function"):
            margins = model.decision_function(X)
            own = softmax(np.c_[-margins, margins] if margins.ndim == 1 else margins, axis=1)
        else:
            own = model.predict(X)[:, None] == model.classes_
        probabilities = np.zeros((len(own), len(self.classes_)))
        probabilities[:, pd.Index(self.classes_).get_indexer(model.classes_)] = own
        return probabilities

    def _predictions(self, X: Any) -> Predictions:
        X = self._checked_new(X)
        if self.estimator_ is None:
            source = self._source(X)
            if (
                reasons := []
                if source.unfamiliar is None
                else list(filter(None, source.unfamiliar))
            ):
                words = f"`decide` would refer {counted(len(reasons), 'row')}, as {reasons[0]}."
                warnings.warn(words, stacklevel=3)
            return self._applier.predict(source)
        return self._applier.predict_given(self._given(X))

    def _given(self, X: Any) -> Given:
        return Given(_names(self.classes_), self._probabilities(self.estimator_, X)[:, None])

    def _source(self, X: Any) -> Source:
        """New rows as the core takes them, with the probabilities of the user's own estimator."""
        given = None if self.estimator_ is None else self._given(X)
        layout = self._applier.decider.trained.layout
        if given and not layout.has_features:
            return replace(_without_features(len(given.probabilities)), given=given)
        return replace(self._applier.read(self._as_trained(X)), given=given)

    def _as_trained(self, X: Any) -> pd.DataFrame | np.ndarray:
        """A frame if the model was fitted on one, and else an array, as scikit-learn allows."""
        trained = self._applier.decider.trained
        if trained.facts.source["kind"] == "arrays":
            return np.asarray(X, float) if isinstance(X, pd.DataFrame) else np.asarray(X)
        if isinstance(X, pd.DataFrame):
            return X.reset_index(drop=True)
        return pd.DataFrame(X, columns=getattr(self, "feature_names_in_", None)).infer_objects()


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
        setattr(model, name, dict(value) if isinstance(value, list) else value)
    decider = Decider.from_stored(arrays, stored)
    model._applier = Applier(decider, recent=Recent())
    model.classes_ = decider.typed_classes[np.argsort(about["class_order"])].astype(about["dtype"])
    model.estimator_ = None
    model.summary_ = about["summary"]
    model.notes_ = about["notes"]
    model.n_features_in_ = about["n_features"]
    if about["feature_names"]:
        model.feature_names_in_ = np.array(about["feature_names"], object)
    return model


def _fit_stack(spec: TrainSpec, data: Dataset) -> tuple[Trained, Samples]:
    """The stack, and its samples: out of fold for its training rows, and of any others."""
    fitted = fitting.fit(spec, data)
    assert fitted.held_out
    others = SampleSpec(
        list(HELD_OUT), passes=0, kept_classes=None, is_external=False, seed=spec.seed
    )
    samples = chain(fitted.held_out.samples(), draw_samples(fitted.trained, data, others))
    return fitted.trained, samples


def _read(X: Any, groups: Any, *, needs_features: bool) -> tuple[Source, str]:
    """The features, as far as the checks on new rows can read them, and their kind of data set."""
    if isinstance(X, pd.DataFrame):
        is_a_column = isinstance(groups, pd.Series) and groups.name in X.columns
        settings = table.Settings(ignore=[str(groups.name)] if is_a_column else [])
        frame = X.reset_index(drop=True)
        return table.read_features(settings, frame, are_needed=needs_features), "table"
    values = None if sparse.issparse(X) else np.asarray(X, None if hasattr(X, "dtype") else object)
    if values is not None and values.ndim == 2 and values.size and values.dtype.kind in "biuf":
        return npz.from_features(values), "arrays"
    return _without_features(X.shape[0] if values is None else len(values)), "arrays"


def _without_features(count: int) -> Source:
    rows = pd.DataFrame({"id": np.arange(count).astype(str)})
    return Source(rows, np.empty((count, 0)), Layout.without_features())


def _names(values: np.ndarray) -> list[str]:
    """Labels or groups as text, spelt as the reader of a data frame spells them."""
    return pa.array(values, from_pandas=True).cast(pa.string()).to_pylist()


def _as_json(parameter: Any) -> Any:
    """A map becomes a list of pairs, since JSON would turn its keys into text."""
    if isinstance(parameter, Mapping):
        return [[_as_json(key), _as_json(value)] for key, value in parameter.items()]
    return parameter.item() if isinstance(parameter, np.generic) else parameter
