"""The limit study."""

from typing import Annotated

from pydantic import Field

from ambiguity.config.base import Name, Settings, Some
from ambiguity.limit.names import CLASSIFIERS, Classifier, Priors


class Limit(Settings):
    """How accurate any classifier can get on a data set. It cross-validates over all splits."""

    dataset: Name
    """The name of the data set."""
    classifiers: Some[Classifier] = list(CLASSIFIERS)
    """The paper's classifiers to score beside the estimate, which does not depend on them."""
    priors: Priors = "train"
    """Of the Bayes classifiers: the classes' shares in training, or the same for all."""
    rows: Annotated[int, Field(ge=100)] | None = 20_000
    """A larger data set is sampled down to about this many rows. Null uses them all."""
