"""What a machine offers, and what each job asks of it. Neither follows the machine's load."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import psutil

from ambiguity import storage
from ambiguity.checks import InputError

JOBS_PER_GPU = 2
MEMORY_SHARE = 0.9
LENT = Path("work/package")  # where jobs in a conda environment find this package
CUDA_SCRIPT = "from ambiguity.methods.networks.devices import usable_gpus; print(*usable_gpus())"
MPS_SCRIPT = "import torch; print(*range(torch.mps.device_count()))"
OWN_CGROUPS = Path("/proc/self/cgroup")
CGROUPS = Path("/sys/fs/cgroup")
MEBIBYTE = 1 << 20  # Slurm's "megabyte"

MOST_THREADS = 8  # beyond which one small network gains little
CLUSTER_THREADS = 4
ROUNDING = 0.25  # a share of the cores that is this close to a whole number is rounded up
LEAST_MEGABYTES = 5  # of data; below that, threads wait for each other more than they work
STREAMED_MEGABYTES = 4000  # of data; a job holds no more than that at once
LIBRARIES_MB = 1500
CUDA_MB = 3000  # of host memory, for its context and kernels
START_MINUTES = 15


@dataclass(frozen=True)
class Cost:
    """What a rule takes for each megabyte of a job's data. Each retry doubles the result.

    A retry keeps its threads, since the tables depend on them.
    """

    memory: float
    minutes: float
    on_gpu: bool

    def mem_mb(self, megabytes: float, attempt: int) -> int:
        data = self.memory * min(megabytes, STREAMED_MEGABYTES)
        cuda = CUDA_MB if self.on_gpu else 0
        return round(LIBRARIES_MB + cuda + data) * 2 ** (attempt - 1)

    def runtime(self, megabytes: float, attempt: int) -> int:
        return round(START_MINUTES + self.minutes * megabytes) * 2 ** (attempt - 1)


def usable_memory() -> int:
    """In megabytes: of the machine, or of the Slurm allocation or cgroup that this run is in."""
    limits = [psutil.virtual_memory().total, *_slurm_memory(), *_cgroup_memory()]
    return round(MEMORY_SHARE * min(limits) / 1e6)


def local_gpus(device: str) -> list[int]:
    """The GPUs of this machine that the setting `device` gives to jobs, and that can compute."""
    if device == "cpu" or (device == "auto" and not shutil.which("nvidia-smi")):
        return []
    # In a process of its own, since planning would hold on to torch's memory for the whole run.
    script = MPS_SCRIPT if device == "mps" else CUDA_SCRIPT
    trial = subprocess.run([sys.executable, "-P", "-c", script], stdout=subprocess.PIPE, text=True)
    if trial.returncode:  # a driver that does not fit can end the process
        print("warning: PyTorch failed while trying the GPUs, so none is used.", file=sys.stderr)
        return []
    return [int(index) for index in trial.stdout.split()]


def check_device(device: str, gpus: list[int], *, on_cluster: bool) -> None:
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


def _slurm_memory() -> Iterator[int]:
    """Bytes, by `--mem` or by `--mem-per-cpu`. Slurm gives 0 for all of a node's memory."""
    per_node = int(os.environ.get("SLURM_MEM_PER_NODE") or 0)
    per_cpu = int(os.environ.get("SLURM_MEM_PER_CPU") or 0)
    cpus = int(os.environ.get("SLURM_CPUS_ON_NODE") or 1)
    if allocated := per_node or per_cpu * cpus:
        yield allocated * MEBIBYTE


def _cgroup_memory() -> Iterator[int]:
    """Bytes: the limit of this process's cgroup and of each above it, in version 1 or 2."""
    lines = OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else []
    for _, controllers, path in (line.split(":", 2) for line in lines):
        if not controllers:
            root = CGROUPS
            name = "memory.max"
        elif "memory" in controllers.split(","):
            root = CGROUPS / "memory"
            name = "memory.limit_in_bytes"
        else:
            continue
        own = Path(path.lstrip("/"))
        for group in [own, *own.parents]:
            file = root / group / name
            if file.is_file() and (limit := file.read_text().strip()) != "max":
                yield int(limit)


def threads(megabytes: float, of_rule: float, cores: int | None) -> int:
    """A job gets the share of the `cores` that its data has among its rule's. A cluster has None.

    Two jobs of one thread finish sooner than one after the other with two, yet a lone job should
    leave no core idle.
    """
    if megabytes < LEAST_MEGABYTES:
        return 1
    if cores is None:
        return CLUSTER_THREADS
    share = int(cores * megabytes / of_rule + ROUNDING)
    return min(max(1, share), MOST_THREADS)
