"""What every job does: read its command line, take a device, and give a failure's cause."""

import argparse
import gc
import json
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from inspect import signature
from itertools import product
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from ambiguity.checks import InputError
from ambiguity.specs.parsing import parse
from ambiguity.specs.places import PLACES

INTERRUPTED = 130  # the exit code of a process that Ctrl-C has ended
POLL_SECONDS = 0.2  # between two looks for a GPU with room


def run(main: Callable[..., None]) -> None:
    """Call `main(spec, **files)`, with the spec as the type that `main` declares for it.

    Each further parameter is an option that takes its paths: a list, or one path or none.
    """
    gc.freeze()  # saves the time to search for garbage among all that the imports made
    spec, *files = signature(main).parameters.values()
    parser = argparse.ArgumentParser()
    parser.add_argument("spec", type=json.loads)
    parser.add_argument("--lock", required=True)
    for file in files:
        count = "*" if file.annotation == list[Path] else "?"
        parser.add_argument(f"--{file.name}", type=Path, nargs=count)
    arguments = vars(parser.parse_args())
    arguments["spec"] = parse(spec.annotation, arguments["spec"])
    try:
        with FileLock(arguments.pop("lock")):  # the same job may have outlived a killed run
            main(**arguments)
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)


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
