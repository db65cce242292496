"""The jobs of the limit study."""

from ambiguity.plan.graph import Plan


def add_limit(plan: Plan) -> None:
    """Add them to `plan`."""
