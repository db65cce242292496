"""Every kind of predictor, by the `method` that names it in the result tables."""

from dataclasses import dataclass
from typing import Literal

PACKAGE = "ambiguity.models"


@dataclass(frozen=True)
class Kind:
    """Its modules are named, not imported, so that a job loads and depends on only its own."""

    fitting: str  # the module with `fit(Training) -> Fitted`
    passing: str  # the module with the class `Predictor`
    # How many passes it gives: as the study's key of this name says, or a number of its own.
    passes: Literal["passes", "members", "own"]
    # Its dropout rate: each of those that the study asks for, a fixed one, or none at all.
    dropout: Literal["asked"] | float | None = None
    # It can predict its own training rows as if they were unseen, and gives those as `held_out`.
    predicts_every_row: bool = False
    reads_given: bool = False  # it needs probabilities to come with each input
    fits_on_gpu: bool = True  # if there is one; otherwise its job asks for none
    samples_on_gpu: bool = True

    @property
    def fitting_module(self) -> str:
        return f"{PACKAGE}.{self.fitting}"

    @property
    def passing_module(self) -> str:
        return f"{PACKAGE}.{self.passing}"


# A network is fitted and sampled by separate modules, so that an edit to the sampler retrains none.
KINDS = {
    "dropout": Kind("network_fitting", "network_passes", passes="passes", dropout="asked"),
    "bayes-by-backprop": Kind("network_fitting", "network_passes", passes="passes", dropout=0.0),
    "ensemble": Kind("network_fitting", "network_passes", passes="members", dropout="asked"),
    "stack": Kind("stack", "stack", passes="own", predicts_every_row=True, samples_on_gpu=False),
    "given": Kind(
        "given",
        "given",
        passes="own",
        predicts_every_row=True,
        reads_given=True,
        fits_on_gpu=False,
        samples_on_gpu=False,
    ),
}
