"""The report as one self-contained page, its first screen alone, and its figures as files."""

from pathlib import Path

import pandas as pd

from ambiguity import storage
from ambiguity.datasets.dataset import Dataset
from ambiguity.jobs.runner import by_table, run
from ambiguity.report.page import contents, render
from ambiguity.report.studied import PREDICTED, Results, gather
from ambiguity.specs.tables import PageSpec

RECORD = Path("work/figures.json")


def main(
    spec: PageSpec,
    sections: list[Path],
    tables: list[Path],
    predictions: list[Path],
    datasets: list[Path],
    out: Path,
    findings: Path,
    figures: Path,
) -> None:
    """`predictions` and `datasets` have a file for each data set that has a run."""
    results = Results(
        {name: storage.concatenated(parts).to_pandas() for name, parts in by_table(tables).items()}
    )
    modelled = [shown.name for shown in spec.datasets if shown.runs]
    predicted = dict(zip(modelled, map(_predictions, predictions), strict=True))
    stored = dict(zip(modelled, map(Dataset, datasets), strict=True))
    studied = [
        gather(results, each.name, each.runs, predicted.get(each.name)) for each in spec.datasets
    ]
    evidence = [contents.evidence(data, results, stored.get(data.name)) for data in studied]
    shown = [
        contents.ShownSection.read(each, is_open=each.name not in spec.folded) for each in sections
    ]
    topics = contents.topics(studied, shown)
    splits = contents.splits_table(results.rows("datasets"))
    page = render.whole_page(topics, list(filter(None, evidence)), shown, splits, spec.config)

    _copy_figures(sections, figures)
    storage.write_bytes(findings, render.first_screen(topics).encode())
    storage.write_bytes(out, page.encode())


def _predictions(path: Path) -> pd.DataFrame:
    table = storage.open_table(path).read_all()
    return table.select([name for name in PREDICTED if name in table.column_names]).to_pandas()


def _copy_figures(sections: list[Path], mark: Path) -> None:
    """The job's output is a `mark` in their folder, which Snakemake would otherwise empty."""
    files = {
        f"{section.name}-{figure.name}": figure.read_bytes()
        for section in sections
        for figure in [*section.glob("*.png"), *section.glob("*.pdf")]
    }
    storage.replace_files(mark.parent, files, RECORD)
    storage.write_bytes(mark, b"")


if __name__ == "__main__":
    run(main)
