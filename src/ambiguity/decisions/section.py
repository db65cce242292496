"""The uncertainty study's figures, a named study at a time."""

import numpy as np
import pandas as pd
from matplotlib.patches import Patch

from ambiguity.checks import counted
from ambiguity.decisions import comparison, distributions, examples
from ambiguity.decisions.class_curves import class_curves
from ambiguity.decisions.distributions import BOXES
from ambiguity.decisions.specs import ShownStudy
from ambiguity.figures.palette import GREEN, RED, class_colours
from ambiguity.figures.section import Section, Tables
from ambiguity.figures.style import boxes, panels
from ambiguity.figures.words import joined, short, whole_percent
from ambiguity.methods.scoring.scores import LEAST_PASSES, SCORES, axis_label, bins_warning
from ambiguity.workflow.paths import shortened

TITLE = "Which predictions to trust"

NEARLY_ALL = 0.9


def write(section: Section, tables: Tables, settings: list[ShownStudy]) -> None:
    mains = [_own(tables["predictions"], study.run) for study in settings]
    with_bc = [main for main in mains if _has_bc(main)]
    if with_bc:
        section.text(
            "Each sample is predicted many times: by a network with different noise, by a stack "
            "with different weights for its learners, or by each member of an ensemble. BC, the "
            "Bhattacharyya coefficient, is the overlap of its two leading classes' probabilities "
            "over those passes: 0 if they never meet, 1 if they cannot be told apart. It moves "
            "with the amount of noise, so compare runs by the AUROC for errors, AURC and NLL, "
            "never by mean BC."
        )
    comparison.runs_table(section, tables["uncertainty"], tables["rankings"])
    if len({main["dataset"].iloc[0] for main in with_bc}) > 1:
        distributions.difficulty(section, with_bc)
    for study, main in zip(settings, mains, strict=True):
        _study(section, tables, study, main)
        if "pictures" in tables:
            examples.explanations(section, main["name"].iloc[0], _of(tables["pictures"], study.run))


def _study(section: Section, tables: Tables, study: ShownStudy, main: pd.DataFrame) -> None:
    """`main` are the predictions of the run that stands for the study."""
    run = _own(tables["uncertainty"], study.run).iloc[0]
    rankings = _own(tables["rankings"], study.run)
    shown = _of(tables["examples"], study.run)
    name = run["name"]
    section.heading(name)
    section.text(
        f"The figures show the run {shortened(study.run)}, on {counted(len(main), 'sample')} of "
        f"{run['dataset']}. {ranking_in_words(rankings)}"
    )
    if tied := ties(rankings):
        section.text(tied)
    class_curves(section, main)
    by = distributions.by_columns(section, main, study.by)
    if run["passes"] == 1:
        section.text("It has no passes, so the scores and figures that need them are left out.")
        comparison.curves(section, main, rankings, run)
        examples.gallery(section, name, shown)
        return

    counts = tables["datasets"]
    colours = class_colours(counts["label"][counts["dataset"] == run["dataset"]])
    score = run["referral_score"] if pd.notna(run.get("referral_score")) else "doubt"
    comparison.curves(section, main, rankings, run)
    distributions.by_class(section, main, score, colours)
    for column, values in by.items():
        distributions.by_metadata(section, main, score, column, values, colours)
    if _has_bc(main):
        if warning := bins_warning(run["bins"], run["passes"]):
            section.warning(run["dataset"], f"{name}: {warning}")
        distributions.accuracy_by_score(section, main, score)
        examples.contrast(section, name, shown, colours)
        examples.by_kind(section, name, shown, colours)
        distributions.top_two(section, main)
        examples.third_class(section, name, shown, colours)
    else:
        section.text(
            f"Its {run['passes']} passes are too few for BC, which is left out below "
            f"{LEAST_PASSES}. Gaussian BC needs no histograms, and can take its place."
        )
    predictions = tables["predictions"]
    _write_sweeps(section, predictions[predictions["name"] == name])
    examples.gallery(section, name, shown)


def _has_bc(predictions: pd.DataFrame) -> bool:
    return bool(predictions["bc"].notna().all())


def _own(table: pd.DataFrame, run: str) -> pd.DataFrame:
    """A run's rows on the data set that it was trained on."""
    return table[(table["run"] == run) & (table["test_set"] == table["dataset"])]


def _of(table: pd.DataFrame, run: str) -> pd.DataFrame:
    return table[table["run"] == run]


def ranking_in_words(rankings: pd.DataFrame) -> str:
    """`rankings` are those of one run on one test set."""
    auroc = (
        rankings.set_index("score")["auroc"].dropna().sort_values(ascending=False, kind="stable")
    )
    if auroc.empty:
        return "As its answers are all right or all wrong, no score can be judged."
    best, *others = (f"{SCORES[name].label} ({value:.3f})" for name, value in auroc.items())
    following = f", followed by {joined(others)}" if others else ""
    return f"By the AUROC for errors, these are found best by {best}{following}."


def ties(rankings: pd.DataFrame) -> str | None:
    is_tied = rankings["tied"] >= NEARLY_ALL
    if not is_tied.any():
        return None
    tied = [
        f"{SCORES[row.score].label} ({whole_percent(row.tied)})"
        for row in rankings[is_tied].itertuples()
    ]
    words = f"Most samples have the same value of {joined(tied)}, which cannot rank them."
    if usable := [SCORES[name].label for name in rankings["score"][~is_tied]]:
        words += f" Use {joined(usable, conjunction='or')}."
    return words


def _write_sweeps(section: Section, predictions: pd.DataFrame) -> None:
    """`predictions` are those of one named study. Seeds are pooled."""
    own = predictions[predictions["test_set"] == predictions["dataset"]]
    for rate, rows in own.groupby("dropout", dropna=False):
        title = rows["name"].iloc[0]
        if own["dropout"].nunique() > 1:
            title += f", dropout {rate:g}"
        whole_classes = rows[rows["class_fraction"] == 1]
        if whole_classes["train_fraction"].nunique() > 1:
            _sweep(section, title, whole_classes, "train_fraction", "Share of the train set")
        rare = rows[(rows["train_fraction"] == 1) & (rows["label"] == rows["rare_class"])]
        if (rare["class_fraction"] < 1).any():
            label = f"Share of the class “{short(rare['rare_class'].iloc[0])}” in training"
            _sweep(section, title, rare, "class_fraction", label)


def _sweep(section: Section, title: str, rows: pd.DataFrame, column: str, label: str) -> None:
    groups = dict(list(rows.groupby(column)))
    positions = np.arange(len(groups))
    score = "bc" if _has_bc(rows) else "bc_gaussian"
    figure, axes = panels(size=(min(10.5, 3.5 + 0.9 * len(groups)), 3.1))
    each = axes[0, 0]
    for correct, shift, colour in [(True, -0.19, GREEN), (False, 0.19, RED)]:
        values = [group[score][group["correct"] == correct].to_numpy() for group in groups.values()]
        boxes(each, values, list(positions + shift), colour, width=0.32)
    for position, group in enumerate(groups.values()):
        each.text(position, 1.04, f"{group['correct'].mean():.2f}", ha="center")
    each.set_xticks(positions, [f"{fraction:g}" for fraction in groups])
    each.set(
        xlabel=label, ylabel=axis_label(score), ylim=(-0.03, 1.13), title=short(title, most=70)
    )
    patches = [Patch(color=GREEN, label="right answers"), Patch(color=RED, label="errors")]
    figure.legend(handles=patches, loc="outside right center")
    reading = "Errors should keep a higher BC than right answers."
    if column == "class_fraction":
        reading = "Only that class is scored. Errors with a low BC are confident mistakes."
    section.figure(
        f"{title} {column}",
        figure,
        f"BC of right and wrong answers, with the accuracy above each pair. {reading} {BOXES}",
    )
