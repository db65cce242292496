"""The jobs of the layers study."""

from ambiguity.plan.graph import Plan


def add_layers(plan: Plan) -> None:
    """Add them to `plan`."""
