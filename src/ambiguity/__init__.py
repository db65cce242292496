"""Which predictions to trust, how accurate any classifier can get, and where classes separate.

The names below are the public interface. Each loads its module on first use, so that importing
the package costs neither torch nor Snakemake.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ambiguity.commands.results import Results, analyze
    from ambiguity.datasets.sleep.night import Night, read_night
    from ambiguity.limit.dsc import make_dsc
    from ambiguity.limit.estimate import AccuracyLimit, accuracy_limit
    from ambiguity.separability.gdv import gdv
    from ambiguity.separability.mds import mds
    from ambiguity.uncertainty.referral import referral_threshold
    from ambiguity.uncertainty.sampling import sample
    from ambiguity.uncertainty.scores import bc_uncertainty, uncertainty_scores
    from ambiguity.uncertainty.sets import prediction_sets

__all__ = [
    "AccuracyLimit",
    "Night",
    "Results",
    "accuracy_limit",
    "analyze",
    "bc_uncertainty",
    "gdv",
    "make_dsc",
    "mds",
    "prediction_sets",
    "read_night",
    "referral_threshold",
    "sample",
    "uncertainty_scores",
]

_MODULES = {
    "AccuracyLimit": "limit.estimate",
    "Night": "datasets.sleep.night",
    "Results": "commands.results",
    "accuracy_limit": "limit.estimate",
    "analyze": "commands.results",
    "bc_uncertainty": "uncertainty.scores",
    "gdv": "separability.gdv",
    "make_dsc": "limit.dsc",
    "mds": "separability.mds",
    "prediction_sets": "uncertainty.sets",
    "read_night": "datasets.sleep.night",
    "referral_threshold": "uncertainty.referral",
    "sample": "uncertainty.sampling",
    "uncertainty_scores": "uncertainty.scores",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'ambiguity' has no attribute {name!r}")
    return getattr(import_module(f"ambiguity.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
