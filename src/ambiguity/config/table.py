"""A data set from a table."""

from typing import Literal, Self

from pydantic import field_validator, model_validator

from ambiguity.checks import InputError
from ambiguity.config.base import Location, Name, Several
from ambiguity.config.sources import Data


class Table(Data):
    """A row per sample. Every column that no key names is a feature."""

    kind: Literal["table"]
    path: Location
    """A CSV, TSV, Excel, Parquet or Arrow file."""
    label: Name | None = None
    """The column of classes, by default the raters' majority. Rows without one are left out."""
    group: Name | None = None
    """The column of patients, sites or the like, whose rows stay on one side of every split."""
    id: Name | None = None
    """The column that names each row. By default one called `id`, or else the row numbers."""
    ignore: Several[Name] = []
    """Columns to leave out."""
    metadata: Several[Name] = []
    """Columns that are no features, but are copied to the results and can serve as `by`."""
    categorical: Several[Name] = []
    """Columns that are categories, even though their values look like numbers."""
    probabilities: Name | None = None
    """The columns of your model's probabilities, such as `p_*`, where `*` is the class."""
    logits: Name | None = None
    """Likewise, if your model gave logits."""
    raters: Name | None = None
    """The columns of several people's classes, such as `reader_*`, where `*` is the rater."""
    votes: Name | None = None
    """The columns that count people's votes, such as `votes_*`, where `*` is the class."""

    @property
    def may_have_given(self) -> bool:
        return bool(self.probabilities or self.logits)

    @property
    def may_have_ratings(self) -> bool:
        return bool(self.raters or self.votes)

    @field_validator("probabilities", "logits", "raters", "votes")
    @classmethod
    def _has_one_star(cls, pattern: str | None) -> str | None:
        if pattern and pattern.count("*") > 1:
            raise InputError(f"a pattern has one `*` at most, got {pattern!r}.")
        return pattern

    @model_validator(mode="after")
    def _keys_fit(self) -> Self:
        if self.probabilities and self.logits:
            raise InputError("give `probabilities` or `logits`, not both.")
        if self.raters and self.votes:
            raise InputError("give `raters` or `votes`, not both.")
        if not (self.label or self.may_have_ratings):
            raise InputError("the key 'label' is required, unless there are `raters` or `votes`.")
        return self
