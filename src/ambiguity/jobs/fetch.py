"""Download a public data set unless it is there, and check it."""

from importlib import import_module
from pathlib import Path

from ambiguity import storage
from ambiguity.jobs.runner import Spec, place, run


def main(spec: Spec, out: Path) -> None:
    import_module(spec["module"]).fetch(spec, Path(place(spec["place"])))
    storage.write_json(out, {"settings": spec})


if __name__ == "__main__":
    run(main)
