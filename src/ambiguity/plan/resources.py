"""Threads, memory and run time of a job, from its rule and the megabytes of its data."""

HEAVY = {"train", "sample", "embed"}


def threads(rule: str, megabytes: float) -> int:
    return 4 if rule in HEAVY and megabytes > 5 else 1


def memory(rule: str, megabytes: float) -> int:
    return round(1500 + 5 * min(megabytes, 1000))


def minutes(rule: str, megabytes: float) -> int:
    return round(10 + megabytes * (rule in HEAVY))
