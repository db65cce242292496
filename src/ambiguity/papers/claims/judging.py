"""The job that judges the papers' claims on whichever result tables there are."""

from pathlib import Path

import pandas as pd

from ambiguity import storage
from ambiguity.papers.claims import bhattacharyya, known_limits, real_data
from ambiguity.papers.specs import ClaimsSpec


def judge_claims(spec: ClaimsSpec, tables: list[Path], out: Path) -> None:
    read = {table.stem: storage.read_table(table) for table in tables}
    judges = (bhattacharyya, known_limits, real_data)
    verdicts = [verdict for module in judges for verdict in module.judge(read)]
    verdicts.sort(key=lambda verdict: _place(verdict["claim"]))
    storage.write_table(out, pd.DataFrame(verdicts))


def _place(claim: str) -> tuple[int, int]:
    """U1 to U10 come first, then A1 to A10."""
    paper = "UA".index(claim[0])
    number = int(claim[1:])
    return paper, number
