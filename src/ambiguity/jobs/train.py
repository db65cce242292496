"""Fit one run's predictor, or take over one that comes trained."""

from pathlib import Path

import numpy as np

from ambiguity.jobs.runner import place, run
from ambiguity.runs.predictors.interface import Training, fit
from ambiguity.runs.reading import with_splits_of
from ambiguity.runs.samples import write_samples
from ambiguity.specs.training import TrainSpec


def main(spec: TrainSpec, dataset: Path, weights: Path | None, out: Path, held_out: Path) -> None:
    training = Training(
        spec=spec,
        data=with_splits_of(spec, dataset),
        weights=weights,
        scratch=out.parent,
        folder=Path(place("folder")),
        device=place("device"),
    )
    fitted = fit(training)
    fitted.trained.save(out)
    if fitted.held_out:
        write_samples(held_out, [fitted.held_out.passes], fitted.held_out.rows, keep=None, about={})
    else:  # the rule has this output for every kind of predictor
        write_samples(held_out, blocks=[], rows=np.arange(0), keep=None, about={})
    for checkpoint in out.parent.glob(".checkpoint*"):
        checkpoint.unlink()


if __name__ == "__main__":
    run(main)
