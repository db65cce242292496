"""The jobs of the synthetic study."""

from ambiguity.plan.graph import Plan


def add_synthetic(plan: Plan) -> None:
    """Add them to `plan`."""
