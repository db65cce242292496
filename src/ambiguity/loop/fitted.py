"""The rows that a run's model or rule was fitted on, whose labels can judge neither."""

import numpy as np

from ambiguity.core.applying import Applier
from ambiguity.core.audits import Audits
from ambiguity.core.calibration import scheme_of
from ambiguity.core.decider import Decider
from ambiguity.datasets.dataset import Dataset
from ambiguity.decisions.stored import FinishedRun


def fitted_on(run: FinishedRun, applier: Applier) -> np.ndarray:
    """Digests of those rows. There are none if the results no longer hold their data set."""
    if not (run.dataset.exists() and run.final_dataset.exists()):
        return np.zeros(0, np.int64)
    final = Dataset(run.final_dataset)
    scheme = scheme_of(run.decider.trained, final)
    learnt = scheme.training if run.decider.trained.facts.train_size else ()
    rows = final.split(*learnt, *scheme.selection, *scheme.calibration)
    return _digests(run.decider, applier.identify(run.as_source()))[rows]


def are_fitted_on(decider: Decider, audits: Audits, digests: np.ndarray) -> np.ndarray:
    return np.isin(_digests(decider, audits), digests)


def _digests(decider: Decider, audits: Audits) -> np.ndarray:
    return audits.contents if decider.has_distinct_rows else audits.numbers
