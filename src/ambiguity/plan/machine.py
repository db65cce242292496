"""What the machine that starts a run offers to its jobs."""

import shutil
import subprocess
import sys

import psutil

JOBS_PER_GPU = 2
MEMORY_SHARE = 0.9


def usable_memory() -> int:
    """In megabytes."""
    return round(MEMORY_SHARE * psutil.virtual_memory().total / 1e6)


def local_gpus(device: str) -> int:
    """How many GPUs the setting `device` gives to jobs on this machine."""
    if device == "cpu" or (device == "auto" and not shutil.which("nvidia-smi")):
        return 0
    # In a process of its own, since planning would hold on to torch's memory for the whole run.
    count = f"import torch; print(torch.{'mps' if device == 'mps' else 'cuda'}.device_count())"
    gpus = int(subprocess.check_output([sys.executable, "-c", count]))
    if not gpus and device != "auto":
        raise ValueError(
            f"device is {device!r}, but PyTorch finds none on this machine. "
            "Use 'cpu' or 'auto', or send the jobs to a cluster with --profile slurm."
        )
    return gpus


def check_cluster_device(device: str) -> None:
    if device not in ("cpu", "cuda"):
        raise ValueError(
            f"device is {device!r}, but a cluster must be told what to reserve. Choose `device: cpu` "
            "or `device: cuda` in the config, or add --config device=cuda to the command."
        )
