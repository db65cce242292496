"""Download a public data set unless it is there, and check it."""

from pathlib import Path

from ambiguity import storage
from ambiguity.datasets.sources.kinds import settings_for, source_of
from ambiguity.jobs.runner import place, run
from ambiguity.specs.datasets import FetchSpec


def main(spec: FetchSpec, out: Path) -> None:
    source = source_of(spec.kind)
    source.fetch(settings_for(source, spec.entry), Path(place(spec.place)))
    storage.write_json(out, {"settings": spec})


if __name__ == "__main__":
    run(main)
