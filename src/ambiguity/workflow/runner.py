"""How a job runs: it reads its command line, takes a device, and gives a failure's cause."""

import argparse
import gc
import json
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from inspect import signature
from itertools import product
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout

from ambiguity.checks import INTERRUPTED, InputError, naming_missing_libraries
from ambiguity.storage import parse

RARE_COLLECTION = 50_000  # new objects; imports make many, and none of them garbage
POLL_SECONDS = 0.2  # between two looks for a GPU with room

PLACES = Path("work/places.json")  # written when a run starts, with what no spec may hold


@naming_missing_libraries()
def run(given: dict[str, Any], options: list[str]) -> None:
    """Call the function that the JSON names as its `job`, with the spec as its first argument.

    Each further parameter is an option that takes its paths: a list, or one path or none.
    """
    module, _, name = given["job"].partition(":")
    function = getattr(import_module(f"ambiguity.{module}"), name)
    spec, *files = signature(function).parameters.values()
    parser = argparse.ArgumentParser()
    parser.add_argument("--lock", required=True)
    for file in files:
        count = "*" if file.annotation == list[Path] else "?"
        parser.add_argument(f"--{file.name}", type=Path, nargs=count)
    arguments = vars(parser.parse_args(options))
    with FileLock(arguments.pop("lock")):  # the same job may have outlived a killed run
        function(parse(spec.annotation, given), **arguments)


def run_here(spec: str, log: str, **files: Sequence[str]) -> None:
    """A job that takes less time than a new process would, within Snakemake's own."""
    options = [word for name, paths in files.items() for word in (f"--{name}", *paths)]
    Path(log).write_text("")
    try:
        run(json.loads(spec), ["--lock", f"work/locks/{log}", *options])
    except (InputError, OSError) as error:
        Path(log).write_text(f"error: {error}\n", "utf-8")
        raise


def by_table(files: list[Path]) -> dict[str, list[Path]]:
    """A file is named after the table that it holds, or holds a part of."""
    tables = defaultdict(list)
    for file in files:
        tables[file.stem].append(file)
    return tables


def place(name: str) -> str:
    """The device, or an absolute path. A spec holds neither, so that they rerun nothing."""
    places = json.loads(PLACES.read_bytes())
    if name == "device" and places["gpus"] and places["device"] != "mps":
        gpu, _ = _claim_gpu(tuple(places["gpus"]), places["jobs_per_gpu"])
        return f"cuda:{gpu}"
    return places[name]


@cache  # keeps the lock until the job ends
def _claim_gpu(gpus: tuple[int, ...], jobs_per_gpu: int) -> tuple[int, BaseFileLock]:
    """Wait for a GPU with room. Each gets a first job before any gets a second."""
    while True:
        for turn, gpu in product(range(jobs_per_gpu), gpus):
            lock = FileLock(f"work/locks/gpu{gpu}-{turn}")
            try:
                lock.acquire(blocking=False)
            except Timeout:
                continue
            return gpu, lock
        time.sleep(POLL_SECONDS)


if __name__ == "__main__":
    gc.set_threshold(RARE_COLLECTION)
    try:
        run(json.loads(sys.argv[1]), sys.argv[2:])
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    gc.freeze()  # saves the time to take all that was imported apart
