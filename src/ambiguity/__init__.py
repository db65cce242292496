"""Which predictions to trust, how accurate any classifier can get, and where classes separate.

The names below are the public interface. Each loads its module on first use, so that importing
the package costs neither torch nor Snakemake.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ambiguity.checks import naming_missing_libraries

if TYPE_CHECKING:
    from ambiguity.commands.python import analyze
    from ambiguity.commands.results import Results
    from ambiguity.estimator.classifier import SelectiveClassifier, load
    from ambiguity.layers.gdv import gdv
    from ambiguity.layers.mds import mds
    from ambiguity.limit.estimate import AccuracyLimit, accuracy_limit
    from ambiguity.methods.referral.sets import prediction_sets
    from ambiguity.methods.referral.threshold import referral_threshold
    from ambiguity.methods.sampling.sample import sample
    from ambiguity.methods.scoring.scores import bc_uncertainty, uncertainty_scores
    from ambiguity.papers.dsc import make_dsc
    from ambiguity.sleep.night import Night, read_night

__all__ = [
    "AccuracyLimit",
    "Night",
    "Results",
    "SelectiveClassifier",
    "accuracy_limit",
    "analyze",
    "bc_uncertainty",
    "gdv",
    "load",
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
    "Night": "sleep.night",
    "Results": "commands.results",
    "SelectiveClassifier": "estimator.classifier",
    "accuracy_limit": "limit.estimate",
    "analyze": "commands.python",
    "bc_uncertainty": "methods.scoring.scores",
    "gdv": "layers.gdv",
    "load": "estimator.classifier",
    "make_dsc": "papers.dsc",
    "mds": "layers.mds",
    "prediction_sets": "methods.referral.sets",
    "read_night": "sleep.night",
    "referral_threshold": "methods.referral.threshold",
    "sample": "methods.sampling.sample",
    "uncertainty_scores": "methods.scoring.scores",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'ambiguity' has no attribute {name!r}")
    with naming_missing_libraries():
        return getattr(import_module(f"ambiguity.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
