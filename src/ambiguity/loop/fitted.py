"""The rows that a run's model or rule was fitted on, whose labels can judge neither."""

import numpy as np

from ambiguity.core.applying import Applier
from ambiguity.core.audits import Audits
from ambiguity.core.calibration import scheme_of
from ambiguity.datasets.dataset import Dataset
from ambiguity.datasets.repeats import equal_beyond_chance
from ambiguity.decisions.stored import FinishedRun


def fitted_on(run: FinishedRun, applier: Applier) -> np.ndarray:
    """Their `contents` and `numbers` as (2, N). There are none if the results lack the data set."""
    if not run.dataset.exists():
        return np.zeros((2, 0), np.int64)
    final = Dataset(run.final_dataset)
    scheme = scheme_of(run.decider.trained, final)
    learnt = scheme.training if run.decider.trained.facts.train_size else ()
    rows = final.split(*learnt, *scheme.selection, *scheme.calibration)
    audits = applier.identify(run.as_source())[rows]
    return np.stack([audits.contents, audits.numbers])


def are_fitted_on(audits: Audits, digests: np.ndarray) -> np.ndarray:
    """Which of a call's rows are among those with these `digests`."""
    contents, numbers = digests
    return np.isin(audits.numbers, numbers) | equal_beyond_chance(contents, audits.contents)
