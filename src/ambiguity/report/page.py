"""The report and the confidential page of cases, the first screen alone, and the figures' files."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from ambiguity import storage
from ambiguity.checks import counted
from ambiguity.core.evaluation import RunSummary
from ambiguity.datasets.dataset import Dataset
from ambiguity.decisions.points import OperatingPoint
from ambiguity.figures.blocks import Row, TableBlock
from ambiguity.figures.words import joined, quoted
from ambiguity.report.answering import disputed_labels
from ambiguity.report.automation import automation, shift_notes
from ambiguity.report.confusions import confusions
from ambiguity.report.contents import Cases, Evidence, ShownSection, Topic
from ambiguity.report.html import render
from ambiguity.report.measures import clinical_table, importance
from ambiguity.report.methods import methods
from ambiguity.report.quality import quality
from ambiguity.report.review_list import review
from ambiguity.report.risks import risks
from ambiguity.report.rivals import comparison_table
from ambiguity.report.specs import PageSpec
from ambiguity.report.steps import next_steps
from ambiguity.report.studied import PREDICTED, SPLITS, ResultTables, Studied, gather
from ambiguity.report.subgroups import sets_in_words, subgroup_tables
from ambiguity.storage import parse
from ambiguity.workflow import paths
from ambiguity.workflow.runner import by_table

CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
RECORD = Path("work/figures.json")
RECORD_OF_CASES = Path("work/case-figures.json")


def write_page(
    spec: PageSpec,
    sections: list[Path],
    tables: list[Path],
    tested: list[Path],
    predictions: list[Path],
    datasets: list[Path],
    out: Path,
    cases: Path,
    findings: Path,
    answers: Path,
    figures: Path,
) -> None:
    """`datasets` has a file for each data set, and `predictions` for each that has a run."""
    results = ResultTables(
        {name: storage.concatenated(parts).to_pandas() for name, parts in by_table(tables).items()}
    )
    modelled = [shown.name for shown in spec.datasets if shown.runs]
    predicted = dict(zip(modelled, map(_predictions, predictions), strict=True))
    about = list(map(storage.read_metadata, tested))
    runs = [parse(RunSummary, each["tested"]) for each in about]
    points = {
        run.run.run: parse(list[OperatingPoint], each["points"])
        for run, each in zip(runs, about, strict=True)
        if each["points"]
    }
    studied = []
    grounds = []
    confidential = []
    for each, data in zip(spec.datasets, map(Dataset, datasets), strict=True):
        own = [run for run in runs if run.run.run in each.runs]
        studied.append(gather(results, data, own, predicted.get(each.name), points))
        grounds.append(evidence(studied[-1], results))
        confidential.append(cases_of(studied[-1], results, data))
    shown = [ShownSection.read(each, is_open=each.name not in spec.folded) for each in sections]
    first = topics(studied, shown)
    splits = splits_table(results.rows("datasets"))
    page = render.report_page(first, list(filter(None, grounds)), shown, splits, spec.config)
    page_of_cases = render.cases_page(confidential, shown, spec.config)

    _copy_figures(shown, figures)
    storage.write_bytes(findings, render.first_screen(first).encode())
    storage.write_bytes(answers, in_plain_text(first, confidential).encode())
    storage.write_bytes(cases, page_of_cases.encode())
    storage.write_bytes(out, page.encode())


def _predictions(path: Path) -> pd.DataFrame:
    table = storage.open_table(path).read_all()
    wanted = [name for name in table.column_names if name in PREDICTED or name.startswith("p_")]
    return table.select(wanted).to_pandas()


def _copy_figures(sections: Sequence[ShownSection], mark: Path) -> None:
    """The job's output is a `mark` in their folder, which Snakemake would otherwise empty."""
    for confidential, folder, record in [
        (False, mark.parent, RECORD),
        (True, Path(paths.CASE_FIGURES), RECORD_OF_CASES),
    ]:
        files: dict[str, bytes] = {}
        for section in sections:
            files |= section.part(confidential=confidential).files()
        storage.replace_files(folder, files, record)
    storage.write_bytes(mark, b"")


def topics(studied: Sequence[Studied], sections: Iterable[ShownSection]) -> list[Topic]:
    """Those that have something to say. A warning that several sections give stands once."""
    found = {data.name: _topic(data) for data in studied}
    for finding in dict.fromkeys(each for section in sections for each in section.findings):
        topic = found.setdefault(finding.topic, Topic(finding.topic))
        (topic.warnings if finding.kind == "warning" else topic.findings).append(finding.text)
    return [
        topic
        for topic in found.values()
        if topic.quality or topic.warnings or topic.findings or topic.note_count
    ]


def in_plain_text(topics: Sequence[Topic], cases: Sequence[Cases]) -> str:
    """The answers, warnings and notes, for a terminal, which a user's names may not steer."""
    notes = {each.name: each.notes for each in cases}
    paragraphs = []
    for topic in topics:
        lines = [f"{topic.name}: {topic.summary}".removesuffix(": ")]
        if topic.quality:
            further = f"{topic.quality.plain_accuracy} {topic.quality.worst}".strip()
            lines += filter(None, [topic.quality.headline, further])
            lines += [f"- {each}" for each in topic.quality.warnings]
            lines += topic.quality.verdicts
        if topic.automation:
            lines.append(" ".join([topic.automation.headline, *topic.automation.details]))
            lines += [f"- {each}" for each in topic.automation.warnings]
            if others := topic.automation.other_aims:
                lines += ["What else is possible?", *(f"  {each}" for each in others)]
        if topic.steps:
            lines.append(f"What to do next? {topic.steps.headline}")
            lines += [f"  {each}" for each in topic.steps.grounds]
        lines += [f"note: {each}" for each in [*notes.get(topic.name, []), *topic.warnings]]
        paragraphs.append("\n".join(CONTROL.sub(" ", line) for line in lines))
    return "\n\n".join(paragraphs) + "\n"


def _topic(data: Studied) -> Topic:
    own = data.cases(data.sizes.sum() - data.train_only)
    summary = f"{own} in {counted(len(data.sizes), 'class', 'classes')}"
    if data.train_only:
        summary += f", beside {data.train_only:,} that only train"
    elif data.groups:
        summary += f", from {counted(data.groups, data.group)}"
    return Topic(
        name=data.name,
        summary=summary,
        quality=quality(data),
        automation=automation(data),
        steps=next_steps(data),
        note_count=len(_notes(data)),
    )


def _notes(data: Studied) -> list[str]:
    return data.notes + shift_notes(data)


def evidence(data: Studied, results: ResultTables) -> Evidence | None:
    matrices = confusions(data)
    if matrices is None:
        return None
    found = Evidence(data.name, matrices)
    model = data.model
    if model:
        listed = set(results.values("review", "id", dataset=data.name))
        found = replace(
            found,
            to_review=data.cases(len(listed)) if listed else "",
            clinical=clinical_table(data, model),
            comparisons=comparison_table(data),
            importance=importance(data, model),
            methods=methods(data, model),
        )
    if model and model.rule:
        withheld = dict.fromkeys(quoted(each.column) for each in model.confidential_subgroups)
        found = replace(
            found,
            risks=risks(data, model, model.rule),
            sets=sets_in_words(data, model.rule),
            subgroups=subgroup_tables(data, model, model.rule, model.subgroups),
            withheld=joined(list(withheld)) if withheld else "",
        )
    return found


def cases_of(data: Studied, results: ResultTables, rows: Dataset) -> Cases:
    found = Cases(data.name, _notes(data))
    model = data.model
    if model:
        listed = results.rows("review", dataset=data.name)
        excerpts = results.rows("excerpts", dataset=data.name)
        found = replace(found, review=review(listed, model.predictions, rows, excerpts))
        found = replace(found, form=disputed_labels(listed, model.predictions, rows, excerpts))
    if model and model.rule:
        tables = subgroup_tables(data, model, model.rule, model.confidential_subgroups)
        found = replace(found, subgroups=tables)
    return found


def splits_table(counts: pd.DataFrame) -> TableBlock:
    """From the table `datasets`."""
    rows = []
    for name, classes in counts.groupby("dataset", sort=False) if len(counts) else []:
        about = classes.iloc[0]
        numbers = [len(classes), about["groups"], *classes[SPLITS].sum()]
        rows.append(Row([name, about["kind"], about["shape"], *(f"{n:,}" for n in numbers)]))
    return TableBlock(
        "Labelled rows in each split. A network learns from train and validation, and calibration "
        "sets its rule. With the stack or folds, all rows serve for both by cross-validation, "
        "unless they are plentiful, follow time, or are your own test set.",
        ["dataset", "kind", "shape", "classes", "groups", *SPLITS],
        rows,
    )
