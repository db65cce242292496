"""python -m benchmarks [NAME ...] [--device cuda]: one Markdown table on standard output."""

import argparse
from importlib import import_module
from pathlib import Path

from benchmarks.measure import Measured, Row

COLUMNS = ["Work", "Ours", "Beside", "Theirs", "Ratio", "Target", "Agreement"]


def cost(measured: Measured) -> str:
    return f"{measured.seconds:.3g} s, {measured.megabytes:,.0f} MB"


def cells(row: Row) -> list[str]:
    theirs = cost(row.peer) if row.peer else ""
    ratio = f"{row.peer.seconds / row.ours.seconds:.1f}×" if row.peer else ""
    agreement = row.agreement if row.agrees else f"**DISAGREES**: {row.agreement}"
    return [row.work, cost(row.ours), row.peer_name, theirs, ratio, row.target, agreement]


def main() -> int:
    known = sorted(p.stem.removeprefix("bench_") for p in Path(__file__).parent.glob("bench_*.py"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=known, help=f"any of {', '.join(known)}")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    print("|", " | ".join(COLUMNS), "|\n" + "|---" * len(COLUMNS) + "|")
    agreed = True
    for name in arguments.names:
        for row in import_module(f"benchmarks.bench_{name}").rows(arguments.device):
            print("|", " | ".join(cells(row)), "|", flush=True)
            agreed &= row.agrees
    return 0 if agreed else 1


if __name__ == "__main__":
    raise SystemExit(main())
