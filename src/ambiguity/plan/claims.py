"""The job that holds the results against the papers."""

from ambiguity.plan.graph import Plan

JUDGES = [f"ambiguity.report.claims.{name}" for name in ("uncertainty",)]
PAPERS_DATA = {"mnist", "cifar10", "imagenet", "ham10000", "sleep", "sleep-edf"}
TABLES = ("datasets", "predictions")


def add_claims(plan: Plan) -> None:
    """A config with none of the papers' kinds of data has nothing to reproduce."""
    if plan.config.synthetic or PAPERS_DATA & {data.kind for data in plan.config.datasets}:
        plan.add(
            "claims", "papers", {"modules": JUDGES}, {"tables": plan.merged(TABLES)}, imports=JUDGES
        )
        plan.add_rows("claims", "claims", "papers")
        plan.add_section("claims", ["claims"], {})
