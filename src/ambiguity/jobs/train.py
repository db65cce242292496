"""Fit one run's predictor, or take over one that comes trained."""

from pathlib import Path

from ambiguity.jobs.runner import place, run
from ambiguity.runs.predictors.interface import Training, fit
from ambiguity.runs.reading import with_splits_of
from ambiguity.specs.training import TrainSpec


def main(spec: TrainSpec, dataset: Path, weights: Path | None, out: Path) -> None:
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
    for checkpoint in out.parent.glob(".checkpoint*"):
        checkpoint.unlink()


if __name__ == "__main__":
    run(main)
