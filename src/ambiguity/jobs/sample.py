"""Ask one run's predictor for its passes on one data set."""

from pathlib import Path

from ambiguity.datasets.dataset import Given
from ambiguity.jobs.runner import place, run
from ambiguity.runs.predictors.interface import Request, load
from ambiguity.runs.reading import StoredInputs, with_splits_of
from ambiguity.runs.samples import write_samples
from ambiguity.runs.trained import Trained
from ambiguity.specs.uncertainty import SampleSpec


def main(spec: SampleSpec, model: Path, dataset: Path, out: Path) -> None:
    trained = Trained.load(model)
    data = with_splits_of(trained.spec, dataset)
    rows = data.split(*spec.splits)
    predictor = load(trained, place("device"), Path(place("folder")))
    given = Given(data.given.classes, data.given.probabilities[rows]) if data.given else None
    request = Request(StoredInputs(data, rows, trained.layout), spec.passes, spec.seed, given)
    blocks = predictor.passes(request) if len(rows) else ()
    about = {"settings": spec, "classes": trained.classes, "facts": trained.facts}
    write_samples(out, blocks, rows, spec.kept_classes, about)


if __name__ == "__main__":
    run(main)
