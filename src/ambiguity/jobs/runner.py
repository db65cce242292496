"""What every job does: read its command line, and turn bad input into a one-line cause."""

import argparse
import json
import sys
from collections.abc import Callable
from inspect import signature
from pathlib import Path
from typing import Any

PLACES = Path("work/places.json")  # written when a run starts

Spec = dict[str, Any]


def run(main: Callable[..., None]) -> None:
    """Call `main(spec, **files)`. Each further parameter is an option that takes its paths."""
    parser = argparse.ArgumentParser()
    parser.add_argument("spec", type=json.loads)
    files = list(signature(main).parameters.values())[1:]
    for file in files:
        parser.add_argument(f"--{file.name}", type=Path, nargs="*", default=[])
    arguments = vars(parser.parse_args())
    for file in files:
        if file.annotation != list[Path]:
            arguments[file.name] = next(iter(arguments[file.name]), None)
    try:
        main(**arguments)
    except (ValueError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def place(name: str) -> str:
    """The device, or an absolute path. A spec holds neither, so that they rerun nothing."""
    return json.loads(PLACES.read_bytes())[name]
