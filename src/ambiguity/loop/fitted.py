"""The rows that a run's model or rule was fitted on, whose labels can judge neither."""

from typing import NamedTuple

import numpy as np

from ambiguity.core.applying import Applier
from ambiguity.core.audits import Audits
from ambiguity.core.calibration import scheme_of
from ambiguity.datasets.dataset import Dataset
from ambiguity.datasets.repeats import equal_beyond_chance
from ambiguity.decisions.stored import FinishedRun
from ambiguity.models.validation import current_rows


class FittedOn(NamedTuple):
    """Digests (N,) of those rows, as `Audits` has them."""

    contents: np.ndarray
    numbers: np.ndarray
    calibrates: np.ndarray  # 1 for a row that set the rule, and else 0

    @classmethod
    def of(cls, run: FinishedRun, applier: Applier) -> "FittedOn":
        """There are none if the results lack their data set."""
        if not run.dataset.exists():
            return cls.from_bytes(b"")
        final = Dataset(run.final_dataset)
        scheme = scheme_of(run.decider.trained, final)
        learnt = scheme.training if run.decider.trained.facts.train_size else ()
        rows = final.split(*learnt, *scheme.selection, *scheme.calibration)
        audits = applier.identify(run.as_source())[rows]
        return cls(
            audits.contents, audits.numbers, np.isin(rows, current_rows(final, scheme.calibration))
        )

    @classmethod
    def from_bytes(cls, content: bytes) -> "FittedOn":
        return cls(*np.frombuffer(content, "<i8").reshape(3, -1))

    def to_bytes(self) -> bytes:
        return np.array(self, "<i8").tobytes()

    def includes(self, audits: Audits) -> np.ndarray:
        """Which of a call's rows are among them."""
        is_equal = equal_beyond_chance(self.contents, audits.contents)
        return np.isin(audits.numbers, self.numbers) | is_equal

    def calibrates_as(self, other: "FittedOn") -> bool:
        """Whether most of the rows that set its rule also set the other's."""
        own, others = (each.numbers[each.calibrates == 1] for each in (self, other))
        return 2 * int(np.isin(own, others).sum()) > len(own)
