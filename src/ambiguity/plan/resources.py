"""Threads, memory and run time of a job. They follow the plan and the machine, never its load."""

from dataclasses import dataclass

MOST_THREADS = 8  # beyond which one small network gains little
CLUSTER_THREADS = 4
ROUNDING = 0.25  # a share of the cores that is this close to a whole number is rounded up
LEAST_MEGABYTES = 5  # of data; below that, threads wait for each other more than they work
STREAMED_MEGABYTES = 4000  # of data; a job holds no more than that at once
LIBRARIES_MB = 1500
CUDA_MB = 3000  # of host memory, for its context and kernels
START_MINUTES = 15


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
