"""A published finding, the rule that it is judged by, and the verdict."""

from dataclasses import dataclass
from typing import Literal, TypedDict

from ambiguity.figures.section import Tables

Outcome = Literal["holds", "differs", "not run"]


class ClaimVerdict(TypedDict):
    """A row of the `claims` table."""

    claim: str
    published: str
    measured: str
    verdict: Outcome
    stand_in: str  # what took the place of the paper's data or network
    rule: str


@dataclass(frozen=True)
class Claim:
    name: str  # U1 to U10, A1 to A10
    published: str
    rule: str  # with its tolerances, which follow from the paper's wording alone

    def judged(self, holds: bool, measured: str, stand_in: str = "") -> ClaimVerdict:
        return self._row("holds" if holds else "differs", measured, stand_in)

    def not_run(self, needs: str) -> ClaimVerdict:
        return self._row("not run", f"needs {needs}", stand_in="")

    def _row(self, outcome: Outcome, measured: str, stand_in: str) -> ClaimVerdict:
        return ClaimVerdict(
            claim=self.name,
            published=self.published,
            measured=measured,
            verdict=outcome,
            stand_in=stand_in,
            rule=self.rule,
        )


def of_kind(tables: Tables, kind: str) -> list[str]:
    """The data sets of this kind, as their source gave them: not those behind a backbone."""
    if "datasets" not in tables:
        return []
    datasets = tables["datasets"]
    plain = datasets[(datasets["kind"] == kind) & datasets["backbone"].isna()]
    return list(plain["dataset"].unique())
