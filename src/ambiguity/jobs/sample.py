"""Sample one run's model on one data set."""

from pathlib import Path

from ambiguity.datasets.dataset import Dataset
from ambiguity.datasets.encoding import Encoded
from ambiguity.datasets.splits import cross_fit
from ambiguity.jobs.runner import Spec, place, run
from ambiguity.networks.devices import resolve
from ambiguity.runs.samples import write_samples
from ambiguity.runs.trained import Trained


def main(spec: Spec, model: Path, dataset: Path, out: Path) -> None:
    trained, data = Trained.load(model, Path(place("folder"))), Dataset(dataset)
    if fold := trained.settings["fold"]:
        data.rows["split"] = cross_fit(data.rows, **fold, seed=trained.settings["split_seed"])
    rows = data.split(*spec["splits"])
    inputs = Encoded(data, rows, trained.encoder)
    blocks = trained.sample(inputs, spec["passes"], spec["seed"], resolve(place("device")))
    about = {"settings": spec, "classes": trained.classes, "facts": trained.facts}
    write_samples(out, blocks, rows, spec["kept_classes"], about)


if __name__ == "__main__":
    run(main)
