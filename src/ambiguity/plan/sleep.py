"""A job per recording, and the nights' part of the report."""

from typing import Any

from ambiguity.config.sleep import Nights
from ambiguity.plan.graph import Plan


def add_recordings(plan: Plan, data: Nights, settings: dict[str, Any]) -> tuple[list[str], float]:
    """The files that `prepare` joins into the data set, and the megabytes of their inputs."""
    return [], 1


def add_sleep(plan: Plan) -> None:
    """What the report shows of nights."""
