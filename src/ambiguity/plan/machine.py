"""What the machine that starts a run offers to its jobs."""

import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import psutil

from ambiguity import storage
from ambiguity.checks import InputError

JOBS_PER_GPU = 2
MEMORY_SHARE = 0.9
LENT = Path("work/package")


def usable_memory() -> int:
    """In megabytes."""
    return round(MEMORY_SHARE * psutil.virtual_memory().total / 1e6)


def local_gpus(device: str) -> int:
    """How many GPUs the setting `device` gives to jobs on this machine."""
    if device == "cpu" or (device == "auto" and not shutil.which("nvidia-smi")):
        return 0
    # In a process of its own, since planning would hold on to torch's memory for the whole run.
    count = f"import torch; print(torch.{'mps' if device == 'mps' else 'cuda'}.device_count())"
    return int(subprocess.check_output([sys.executable, "-c", count]))


def check_device(device: str, gpus: int, on_cluster: bool) -> None:
    if on_cluster and device not in ("cpu", "cuda"):
        raise InputError(
            f"device is {device!r}, but a cluster must be told what to reserve. Choose "
            "`device: cpu` or `device: cuda` in the config, or as in --config device=cuda."
        )
    if not on_cluster and not gpus and device not in ("cpu", "auto"):
        raise InputError(
            f"device is {device!r}, but PyTorch finds none on this machine. "
            "Use 'cpu' or 'auto', or send the jobs to a cluster with --profile slurm."
        )


def lend_package() -> None:
    """Put this package, and none of the libraries beside it, where a conda environment finds it."""
    about = f"Name: ambiguity\nVersion: {version('ambiguity')}\n"
    storage.write_bytes(LENT / "ambiguity.dist-info" / "METADATA", about.encode())
    (LENT / "ambiguity").unlink(missing_ok=True)
    (LENT / "ambiguity").symlink_to(Path(__file__).parents[1])
