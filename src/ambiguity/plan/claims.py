"""The job that holds the results against the papers."""

from ambiguity.plan.graph import Plan

JUDGES = {  # each module of `report.claims`, and the tables that it reads besides `datasets`
    "uncertainty": ["predictions"],
    "synthetic": ["gaussian", "transforms", "dsc"],
    "layers": ["layers"],
    "sleep": ["recordings", "classifiers"],
}
PAPERS_DATA = {"mnist", "cifar10", "imagenet", "ham10000", "sleep", "sleep-edf"}


def add_claims(plan: Plan) -> None:
    """A config with none of the papers' kinds of data has nothing to reproduce."""
    if not (plan.config.synthetic or PAPERS_DATA & {data.kind for data in plan.config.datasets}):
        return
    modules = [f"ambiguity.report.claims.{name}" for name in JUDGES]
    tables = plan.merged(["datasets", *(table for read in JUDGES.values() for table in read)])
    plan.add("claims", "papers", {"modules": modules}, {"tables": tables}, imports=modules)
    plan.add_rows("claims", "claims", "papers")
    plan.add_section("claims", ["claims"], {})
