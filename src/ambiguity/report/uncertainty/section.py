"""The uncertainty study's figures, a named study at a time."""

import pandas as pd

from ambiguity.datasets.wording import counted
from ambiguity.report.palette import class_colours
from ambiguity.report.section import Section, Tables
from ambiguity.report.uncertainty import comparison, distributions, examples, remarks, sweeps
from ambiguity.specs.uncertainty import ShownStudy
from ambiguity.uncertainty.scores import bins_warning

TITLE = "Which predictions to trust"


def write(section: Section, tables: Tables, settings: list[ShownStudy]) -> None:
    mains = [_own(tables["predictions"], study.run) for study in settings]
    with_passes = [main for main in mains if _has_passes(main)]
    if with_passes:
        section.text(
            "Each sample is predicted many times: by a network with different noise, or by each "
            "member of a stack or ensemble. BC, the Bhattacharyya coefficient, is the overlap of "
            "its two leading classes' probabilities over those passes: 0 if they never meet, 1 if "
            "they cannot be told apart. It moves with the amount of noise, so compare runs by "
            "AUROC, AURC and NLL, never by mean BC."
        )
    comparison.runs_table(section, tables["uncertainty"], tables["rankings"])
    if len({main["dataset"].iloc[0] for main in with_passes}) > 1:
        distributions.difficulty(section, with_passes)
    for study, main in zip(settings, mains, strict=True):
        _study(section, tables, study, main)


def _study(section: Section, tables: Tables, study: ShownStudy, main: pd.DataFrame) -> None:
    """`main` are the predictions of the run that stands for the study."""
    run = _own(tables["uncertainty"], study.run).iloc[0]
    rankings = _own(tables["rankings"], study.run)
    shown = _of(tables["examples"], study.run)
    name = run["name"]
    section.heading(name)
    section.text(
        f"The figures show the run {study.run}, on {counted(len(main), 'sample')} of "
        f"{run['dataset']}. {remarks.best_score(rankings)}"
    )
    if ties := remarks.ties(rankings):
        section.text(ties)
    by = distributions.by_columns(section, main, study.by)
    if not _has_passes(main):
        section.text("It has no passes, so the scores and figures that need them are left out.")
        comparison.curves(section, main, rankings, run)
        examples.gallery(section, name, shown)
        return
    if warning := bins_warning(run["bins"], run["passes"]):
        section.warning(run["dataset"], f"{name}: {warning}")

    counts = tables["datasets"]
    colours = class_colours(counts["label"][counts["dataset"] == run["dataset"]])
    distributions.accuracy_by_score(section, main)
    comparison.curves(section, main, rankings, run)
    examples.contrast(section, name, shown, colours)
    examples.by_kind(section, name, shown, colours)
    distributions.top_two(section, main)
    examples.third_class(section, name, shown, colours)
    distributions.by_class(section, main, colours)
    for column, values in by.items():
        distributions.by_metadata(section, main, column, values, colours)
    predictions = tables["predictions"]
    sweeps.write(section, predictions[predictions["name"] == name])
    examples.gallery(section, name, shown)


def _has_passes(predictions: pd.DataFrame) -> bool:
    return bool(predictions["bc"].notna().all())


def _own(table: pd.DataFrame, run: str) -> pd.DataFrame:
    """A run's rows on the data set that it was trained on."""
    return table[(table["run"] == run) & (table["test_set"] == table["dataset"])]


def _of(table: pd.DataFrame, run: str) -> pd.DataFrame:
    return table[table["run"] == run]
