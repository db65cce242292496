"""From a config to the plan of all its studies."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ambiguity.config.root import load
from ambiguity.plan.claims import add_claims
from ambiguity.plan.datasets import add_datasets
from ambiguity.plan.graph import Plan
from ambiguity.plan.layers import add_layers
from ambiguity.plan.limit import add_limit
from ambiguity.plan.raters import add_raters
from ambiguity.plan.report import add_page
from ambiguity.plan.sleep import add_sleep
from ambiguity.plan.synthetic import add_synthetic
from ambiguity.plan.uncertainty import add_uncertainty
from ambiguity.specs.tables import MergeSpec


def make_plan(given: Mapping[str, Any], file: Path) -> Plan:
    """`given` is what `file` holds, with any changes from the command line."""
    plan = Plan(load(given, file))
    add_datasets(plan)
    add_uncertainty(plan, file.absolute().parent)
    add_raters(plan)
    add_limit(plan)
    add_layers(plan)
    add_sleep(plan)
    add_synthetic(plan)
    add_claims(plan)

    for rule, names in plan.merges().items():
        parts = [part for name in names for part in plan.tables[name].parts]
        plan.add("merge", rule, MergeSpec(names), {"parts": parts}, megabytes=len(parts))
    add_page(plan)
    return plan
