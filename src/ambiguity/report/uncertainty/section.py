"""The uncertainty study's part of the report, a named study at a time."""

import pandas as pd

from ambiguity.report.section import Section, Tables
from ambiguity.report.uncertainty import comparison, distributions, examples, findings, sweeps
from ambiguity.specs.uncertainty import ShownStudy

TITLE = "Which predictions to trust"


def write(section: Section, tables: Tables, settings: list[ShownStudy]) -> None:
    runs, rankings, predictions = (
        tables[name] for name in ("uncertainty", "rankings", "predictions")
    )
    section.text(
        "Each sample goes through the network many times, with different noise. BC, the "
        "Bhattacharyya coefficient, is the overlap of its two leading classes' probabilities over "
        "those passes: 0 if they never meet, 1 if they cannot be told apart. It moves with the "
        "dropout rate, so compare runs by AUROC, AURC and NLL, never by mean BC."
    )
    comparison.runs_table(section, runs, rankings)
    mains = {study.run: _own(predictions, study.run) for study in settings}
    if len({main["dataset"].iloc[0] for main in mains.values()}) > 1:
        distributions.difficulty(section, list(mains.values()))

    for study in settings:
        main, shown = mains[study.run], _of(tables["examples"], study.run)
        name, dataset = main["name"].iloc[0], main["dataset"].iloc[0]
        findings.write(section, runs[runs["name"] == name], rankings, main)
        section.heading(name)
        section.text(
            f"The figures show the run {study.run}, on {len(main):,} samples of {dataset}."
        )
        if main["bc"].isna().any():  # given probabilities without passes
            comparison.curves(section, main, _own(rankings, study.run))
            examples.review(section, name, _of(tables["review"], study.run), shown)
            continue
        distributions.accuracy_by_score(section, main)
        comparison.curves(section, main, _own(rankings, study.run))
        examples.contrast(section, name, shown)
        examples.by_kind(section, name, shown)
        distributions.top_two(section, main)
        examples.third_class(section, name, shown)
        distributions.by_class(section, main)
        for column in study.by:
            distributions.by_metadata(section, main, column)
        sweeps.write(section, predictions[predictions["name"] == name])
        examples.review(section, name, _of(tables["review"], study.run), shown)


def _own(table: pd.DataFrame, run: str) -> pd.DataFrame:
    """A run's rows on the data set that it was trained on."""
    return _of(table[table["test_set"] == table["dataset"]], run)


def _of(table: pd.DataFrame, run: str) -> pd.DataFrame:
    return table[table["run"] == run]
