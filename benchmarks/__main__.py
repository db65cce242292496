"""Print one Markdown table of times, peak memory and ratios. See docs/benchmarks.md."""

import argparse
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from benchmarks.measure import Measured, Row

COLUMNS = ["Work", "Ours", "Beside", "Theirs", "Ratio", "Target", "Agreement"]


def cost(measured: Measured) -> str:
    return f"{measured.seconds:.3g} s, {measured.megabytes:,.0f} MB"


def cells(row: Row) -> list[str]:
    theirs = cost(row.peer) if row.peer else ""
    ratio = f"{row.peer.seconds / row.ours.seconds:.2f}×" if row.peer else ""
    agreement = row.agreement if row.agrees else f"**DISAGREES**: {row.agreement}"
    return [row.work, cost(row.ours), row.peer_name, theirs, ratio, row.target, agreement]


def rows(name: str, device: str) -> Iterator[Row]:
    """`sampling` is the function `rows` of bench_sampling.py, and `sampling:bayes` its `bayes`."""
    file, _, function = name.partition(":")
    try:
        yield from getattr(import_module(f"benchmarks.bench_{file}"), function or "rows")(device)
    except ModuleNotFoundError as error:
        print(f"skipping what is left of {name}: {error}", file=sys.stderr)


def main() -> int:
    known = sorted(p.stem.removeprefix("bench_") for p in Path(__file__).parent.glob("bench_*.py"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=known, help=f"{', '.join(known)}, or NAME:PART")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    if unknown := {name.partition(":")[0] for name in arguments.names} - set(known):
        parser.error(f"no benchmark {unknown.pop()!r}. There are: {', '.join(known)}.")
    print("|", " | ".join(COLUMNS), "|\n" + "|---" * len(COLUMNS) + "|")
    agreed = True
    for name in arguments.names:
        for row in rows(name, arguments.device):
            print("|", " | ".join(cells(row)), "|", flush=True)
            agreed &= row.agrees
    return 0 if agreed else 1


if __name__ == "__main__":
    raise SystemExit(main())
