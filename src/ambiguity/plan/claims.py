"""The job that holds the results against the papers."""

from ambiguity.config.sleep import Nights
from ambiguity.config.sources import Data
from ambiguity.plan.graph import Plan
from ambiguity.specs.tables import ClaimsSpec

JUDGES = {  # each module of `report.claims`, and the tables that it reads besides `datasets`
    "uncertainty": ["predictions"],
    "synthetic": ["gaussian", "transforms", "dsc"],
    "layers": ["layers"],
    "sleep": ["recordings", "classifiers"],
}
PAPERS_DATA = {"mnist", "cifar10", "imagenet", "ham10000"}


def add_claims(plan: Plan) -> None:
    """A config with none of the papers' kinds of data has nothing to reproduce."""
    if not (plan.config.synthetic or any(map(_is_of_a_paper, plan.config.datasets))):
        return
    modules = [f"ambiguity.report.claims.{name}" for name in JUDGES]
    tables = plan.table_files(["datasets", *(table for read in JUDGES.values() for table in read)])
    plan.add("claims", "papers", ClaimsSpec(list(JUDGES)), {"tables": tables}, imports=modules)
    plan.add_rows("claims", "claims", "papers")
    plan.add_section("claims", ["claims"], {})


def _is_of_a_paper(data: Data) -> bool:
    return data.features != "bands" if isinstance(data, Nights) else data.kind in PAPERS_DATA
