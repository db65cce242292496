"""Time and peak memory of a whole command, such as a run of the workflow."""

import json
import subprocess
import sys
import time
from pathlib import Path

import torch

from benchmarks.measure import Measured

# A process inherits its parent's peak, so a small one stands between this and the command.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def measure_python(*arguments: object, environment: dict | None = None) -> Measured:
    """The memory is all that the largest process held, libraries included."""
    command = [sys.executable, "-c", LAUNCHER, sys.executable, *map(str, arguments)]
    start = time.perf_counter()
    process = subprocess.run(command, capture_output=True, text=True, env=environment)
    if process.returncode:
        raise RuntimeError(process.stderr)
    return Measured(None, time.perf_counter() - start, int(process.stdout) / 1024)


def measure_run(config: dict, folder: Path, *flags: str) -> Measured:
    """`ambiguity run` into `folder`, on as many cores as PyTorch takes here."""
    file = folder / "config.yaml"
    file.write_text(json.dumps(config))
    cores = f"--cores={torch.get_num_threads()}"
    return measure_python("-m", "ambiguity", "run", file, "--out", folder, cores, *flags)
