"""The job that holds the results against the papers."""

from ambiguity.config.sleep import Nights
from ambiguity.config.sources import Data
from ambiguity.plan.graph import Plan
from ambiguity.specs.tables import ClaimsSpec

JUDGES = {  # modules of `report.claims`, and the tables that each reads besides `datasets`
    "uncertainty": ["predictions"],
    "synthetic": ["gaussian", "transforms", "dsc"],
    "layers": ["layers"],
    "sleep": ["recordings", "classifiers"],
}
PAPERS_DATA = {"mnist", "cifar10", "imagenet", "ham10000"}


def add_claims(plan: Plan) -> None:
    """A config with none of the papers' kinds of data has nothing to reproduce."""
    has_papers_data = any(_is_of_a_paper(data) for data in plan.config.datasets)
    if not (has_papers_data or plan.config.synthetic):
        return
    modules = [f"ambiguity.report.claims.{name}" for name in JUDGES]
    read = [table for tables in JUDGES.values() for table in tables]
    tables = plan.table_files(["datasets", *read])
    plan.add("claims", "papers", ClaimsSpec(list(JUDGES)), {"tables": tables}, imports=modules)
    plan.add_rows("claims", "claims", "papers")
    plan.add_section("claims", ["claims"])


def _is_of_a_paper(data: Data) -> bool:
    if isinstance(data, Nights):
        return data.features != "bands"  # the other features are the paper's
    return data.kind in PAPERS_DATA
