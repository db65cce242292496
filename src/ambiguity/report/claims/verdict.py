"""A published finding, the rule that it is judged by, and the verdict."""

from dataclasses import asdict, dataclass

from ambiguity.report.section import Tables

Verdict = dict[str, str]  # a row of the `claims` table


@dataclass(frozen=True)
class Claim:
    claim: str  # U1 to U10, A1 to A10
    published: str
    rule: str  # with its tolerances, which follow from the paper's wording alone

    def judged(self, holds: bool, measured: str, stand_in: str = "") -> Verdict:
        """`stand_in` names what took the place of the paper's data or network."""
        verdict = "holds" if holds else "differs"
        return asdict(self) | {"measured": measured, "verdict": verdict, "stand_in": stand_in}

    def not_run(self, needs: str) -> Verdict:
        return asdict(self) | {"measured": f"needs {needs}", "verdict": "not run", "stand_in": ""}


def of_kind(tables: Tables, *kinds: str) -> list[str]:
    """The data sets of these kinds, as their sources gave them: not those behind a backbone."""
    if "datasets" not in tables:
        return []
    datasets = tables["datasets"]
    plain = datasets[datasets["kind"].isin(kinds) & datasets["backbone"].isna()]
    return list(plain["dataset"].unique())
