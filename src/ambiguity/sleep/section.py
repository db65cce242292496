"""The nights' part of the report: recordings, features by stage, held-out subjects, test nights."""

import math
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from ambiguity.checks import counted
from ambiguity.figures.palette import BLUE, GREY, STAGE_COLOURS
from ambiguity.figures.section import Section, Tables
from ambiguity.figures.style import panels
from ambiguity.figures.words import short
from ambiguity.sleep import hypnograms
from ambiguity.sleep.bands import LOGARITHMS
from ambiguity.sleep.specs import SleepSection
from ambiguity.sleep.stages import ALL_STAGES, STAGES, WITHIN_NREM, stages_among

TITLE = "Sleep stages"
COUNTS = ["used", "unscored", "flat", "artefact", "trimmed"]

STATISTICS = {
    "time_in_bed": "in bed",
    **{stage: stage for stage in ALL_STAGES},
    "unstaged": "unstaged",
    "total_sleep": "total sleep",
    "efficiency": "efficiency (%)",
    "latency": "latency",
    "rem_latency": "REM latency",
    "waso": "WASO",
}

UNITS = {
    "fourier": "FFT magnitude",
    "autocorrelation": "correlation",
    "spectrum": "√ FFT magnitude",
}

METRICS = {"accuracy": "accuracy", "kappa": "Cohen's κ", "macro_f1": "macro-F1"}


def write(section: Section, tables: Tables, settings: SleepSection) -> None:
    recordings = tables["recordings"]
    kinds = recordings.groupby("dataset", sort=False)["features"].first()
    titles = {name: _title(name, _of(tables, "recordings", name)) for name in kinds.index}
    listed: list[pd.DataFrame] = []
    for name, title in titles.items():
        section.heading(f"{title}: {kinds[name]} features")
        if title != name:
            section.warning(name, "Its recordings say that they are simulated.")
        nights = _of(tables, "recordings", name).drop(columns=["dataset", "features"])
        if not any(nights.equals(other) for other in listed):  # one cohort, several feature sets
            listed.append(nights)
            _recordings(section, nights)
        if len(_of(tables, "confusions", name)):
            _test_nights(section, tables, name, title)
        if name in settings.worklists:
            section.text(
                f"The folder {settings.worklists[name]} has each test night's epochs to review, "
                "as a sheet with clock times and as EDF+ marks to lay over the recording."
            )
        _write_features(section, title, kinds[name], _of(tables, "stage_features", name))
    if "classifiers" in tables:
        without_model = [name for name in titles if _of(tables, "confusions", name).empty]
        _write_subjects(section, tables["classifiers"], kinds, titles, summed_up=without_model)


def _title(name: str, recordings: pd.DataFrame) -> str:
    hides_it = recordings["simulated"].any() and "simulated" not in name.casefold()
    return f"{name} (simulated)" if hides_it else name


def _recordings(section: Section, nights: pd.DataFrame) -> None:
    read = nights[nights["problem"].isna()]
    table = read[["recording", "subject", "channel"]].assign(Hz=read["rate"].map("{:g}".format))
    if read["stager_reads"].notna().any():
        table["YASA reads"] = read["stager_reads"]
    table = table.join(read[COUNTS].astype(int))
    if read["artefact"].any():
        table["kinds of artefact"] = read["artefact_reasons"]
    skipped = nights[nights["problem"].notna()]
    summary = (
        f"{counted(len(read), 'recording')} of {counted(read['subject'].nunique(), 'subject')} "
        f"gave {counted(int(read['used'].sum()), 'epoch')} of {read['epoch_seconds'].iloc[0]} s."
    )
    if len(skipped):
        summary += f" {counted(len(skipped), 'more was', 'more were')} skipped."
    section.text(summary)
    with section.confidential():
        section.table(
            table,
            "Each recording with its epochs. Left out are those that are unscored, flat, "
            "another artefact, or trimmed as wake far from the night. tables/recordings.csv also "
            "names each hypnogram.",
        )
        if len(skipped):
            section.table(skipped[["recording", "problem"]], "Recordings that were skipped.")


def _test_nights(section: Section, tables: Tables, name: str, title: str) -> None:
    confusions = _of(tables, "confusions", name)
    _write_agreement(section, title, confusions, _of(tables, "recordings", name))
    statistics = _of(tables, "sleep_statistics", name)
    with section.confidential():
        if len(shown := statistics[statistics["run"] == confusions["run"].iloc[0]]):
            write_statistics(section, shown)
        hypnograms.write_timeline(section, title, _of(tables, "timelines", name))
        hypnograms.write_traces(section, title, _of(tables, "traces", name))


def _of(tables: Tables, table: str, dataset: str) -> pd.DataFrame:
    if table not in tables:
        return pd.DataFrame()
    return tables[table][tables[table]["dataset"] == dataset].reset_index(drop=True)


def _write_agreement(
    section: Section, title: str, confusions: pd.DataFrame, recordings: pd.DataFrame
) -> None:
    stages = stages_among([*confusions["label"], *confusions["predicted"]])
    counts = _matrix(confusions, stages)
    recalls = pd.Series(_shares(counts).diagonal(), index=stages).dropna()
    subjects = counted(confusions["subject"].nunique(), "subject")
    if confusions["method"].iloc[0] == "given":
        whose = "(who must not be among those it was trained on)"
    elif confusions["by_subject"].iloc[0]:
        whose = "whom it was not trained on"
    else:
        whose = "whose other epochs it was trained on, which flatters it"
    by_stage = ", ".join(f"{stage} {recall:.0%}" for stage, recall in recalls.items())
    words = (
        f"{confusions['name'].iloc[0]} stages {np.trace(counts) / counts.sum():.0%} of "
        f"{counts.sum():,} epochs as the scorer did (Cohen's κ {kappa(counts):.2f}), on {subjects} "
        f"{whose}. Its worst stage is {recalls.idxmin()}. Recall by stage: {by_stage}."
    )
    if len(reads := recordings["stager_reads"].dropna().unique()):
        channels = reads[0] if len(reads) == 1 else "each night's EEG, and any EOG and chin EMG"
        words += f" It starts from YASA's pretrained stager, which reads {channels}."
    section.finding(confusions["dataset"].iloc[0], words)
    _confusion_figure(section, title, counts, stages)


def write_statistics(section: Section, statistics: pd.DataFrame) -> None:
    """`statistics` are those of one run."""
    absent = WITHIN_NREM if statistics["NREM"].any() else ("NREM",)
    names = [name for name in STATISTICS if name not in absent]
    shown = statistics[names].map("{:.1f}".format, na_action="ignore").astype("str")
    for name in names:
        if (low := statistics.get(f"{name}_low")) is not None:
            high = statistics[f"{name}_high"].map("{:.1f}".format).replace("nan", "never")
            ranges = " (" + low.map("{:.1f}".format) + " to " + high + ")"
            shown.loc[low.notna(), name] = shown[name].fillna("never") + ranges
    section.table(
        statistics[["recording", "source"]].join(shown.rename(columns=STATISTICS)),
        "Each test night by the scorer's stages and by the model's, in minutes. The stages and "
        "the unstaged minutes add up to the time in bed. In brackets is the 95% interval that the "
        "stages' probabilities leave open: a wide one rests on a few doubtful epochs. Latency runs "
        "from the first epoch to the first sleep, and REM latency from there to the first REM. "
        "WASO is wake between the first sleep and the last. Epochs that are no EEG have no "
        "predicted stage. tables/sleep_statistics.csv has every run.",
    )


def kappa(counts: np.ndarray) -> float:
    """Cohen's κ of a confusion matrix. It is NaN where both sides name one stage only."""
    shares = counts / counts.sum()
    by_chance = shares.sum(axis=0) @ shares.sum(axis=1)
    return float((np.trace(shares) - by_chance) / (1 - by_chance)) if by_chance < 1 else np.nan


def _matrix(confusions: pd.DataFrame, stages: tuple[str, ...]) -> np.ndarray:
    """Epochs, with a row for each scored stage."""
    counts = confusions.groupby(["label", "predicted"])["epochs"].sum().unstack(fill_value=0)
    return counts.reindex(index=stages, columns=stages, fill_value=0).to_numpy()


def _shares(counts: np.ndarray) -> np.ndarray:
    totals = counts.sum(axis=1, keepdims=True)
    return counts / np.where(totals > 0, totals, np.nan)


def _confusion_figure(
    section: Section, title: str, counts: np.ndarray, stages: tuple[str, ...]
) -> None:
    figure, ((axes,),) = panels(size=(4.4, 3.9))
    shares = _shares(counts)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), share in np.ndenumerate(shares):
        if not np.isnan(share):
            text = f"{share:.0%}\n{counts[row, column]:,}"
            colour = "white" if share > 0.55 else "black"
            axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=8)
    axes.set_xticks(range(len(stages)), labels=stages)
    axes.set_yticks(range(len(stages)), labels=stages)
    axes.set(xlabel="Predicted stage", ylabel="Scored stage")
    axes.set_title(f"{short(title, 40)}: κ {kappa(counts):.2f}")
    section.figure(
        f"{title} confusions",
        figure,
        "Each row shows what the model made of the test epochs of one scored stage, as a share and "
        "as a count, so the diagonal is each stage's recall. Cohen's κ is 1 for full agreement and "
        "0 for guessing.",
    )


def _write_features(section: Section, title: str, kind: str, table: pd.DataFrame) -> None:
    if len(table):
        _distributions(section, title, kind.split()[0], table)
        _covariances(section, title, kind, table)


def _distributions(section: Section, title: str, kind: str, table: pd.DataFrame) -> None:
    by_feature = list(table.groupby("feature", sort=False))
    columns = min(len(by_feature), 3) if len(by_feature) <= 6 else 5
    size = (max(2.05, 7.5 / columns), 1.9)
    figure, axes = panels(math.ceil(len(by_feature) / columns), columns, size=size)
    for each, (feature, rows) in zip(axes.flat, by_feature, strict=False):
        for row in rows.itertuples():
            edges = np.linspace(row.low, row.high, len(row.share) + 1)
            label = f"{row.stage} ({row.epochs:,})"
            each.stairs(
                row.share, edges, color=STAGE_COLOURS[row.stage], label=label, linewidth=1.2
            )
        unit = " (log₁₀)" if feature in LOGARITHMS else ""
        each.set_xlabel(feature + unit if kind == "bands" else f"{UNITS[kind]} at {feature}")
    for each in axes.flat[len(by_feature) :]:
        each.set_axis_off()
    for each in axes[:, 0]:
        each.set_ylabel("Share of epochs")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    figure.suptitle(short(title, 70))
    section.figure(
        f"{title} features by stage",
        figure,
        "Each feature's distribution in each stage, with the number of epochs in brackets. Where "
        "the curves overlap, that feature alone cannot tell the stages apart. The top 1% and "
        "bottom 0.2% of values are cut off.",
    )


def _covariances(section: Section, title: str, kind: str, table: pd.DataFrame) -> None:
    by_stage = list(table.groupby("stage", sort=False))
    names = table["feature"].unique()
    figure, axes = panels(1, len(by_stage), size=(2.05, 2.9), sharey=True)
    for each, (stage, rows) in zip(axes.flat, by_stage, strict=True):
        matrix = np.stack(rows["covariance"].tolist())
        largest = np.abs(matrix).max() or 1
        image = each.imshow(matrix / largest, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")
        each.set_title(f"{stage}, × {largest:.4g}")
        each.set_xticks(range(len(names)), names, rotation=90, fontsize=7)
        each.set_yticks(range(len(names)), names, fontsize=7)
    figure.colorbar(image, ax=axes, label="Covariance")
    figure.suptitle(short(title, 70))
    scaled = " Features are first scaled to variance 1 over all stages." if kind == "bands" else ""
    section.figure(
        f"{title} covariances by stage",
        figure,
        "The features' covariance in each stage, as a multiple of the number above the panel. "
        f"Colour off the diagonal is dependence, which naive Bayes ignores.{scaled}",
    )


def _write_subjects(
    section: Section,
    classifiers: pd.DataFrame,
    kinds: pd.Series,
    titles: Mapping[str, str],
    summed_up: Collection[str],
) -> None:
    """`kinds` and `titles` give each data set of nights its feature set and its name.

    The data sets in `summed_up` have no model for `predict`, and get their finding from here.
    """
    rows = classifiers[classifiers["dataset"].isin(titles) & classifiers["group"].notna()]
    if rows.empty:
        return
    section.heading("Subjects that the classifier has not seen")
    _histograms(section, rows, kinds, titles)
    groups = rows.groupby(["dataset", "classifier"], sort=False)
    means = groups[list(METRICS)].mean().assign(subjects=groups["group"].nunique()).reset_index()
    for name, own in means[means["dataset"].isin(summed_up)].groupby("dataset", sort=False):
        best = own.loc[own["accuracy"].idxmax()]
        section.finding(
            name,
            f"On a new subject, {best['classifier']} stages {best['accuracy']:.0%} of epochs as "
            f"the scorer did (κ {best['kappa']:.2f}, macro-F1 {best['macro_f1']:.2f}; "
            f"{kinds[name]} features, mean of {best['subjects']} subjects).",
        )
    means.insert(1, "features", means["dataset"].map(kinds))
    section.table(
        means.assign(dataset=means["dataset"].map(titles)).rename(columns=METRICS),
        "Means over the held-out subjects. κ is 0 for guessing, and macro-F1 weighs rare stages "
        "as much as common ones.",
    )


def _histograms(
    section: Section, rows: pd.DataFrame, kinds: pd.Series, titles: Mapping[str, str]
) -> None:
    classifiers = rows["classifier"].unique()
    datasets = rows["dataset"].unique()
    size = (max(3.0, 4.5 / len(datasets)), max(1.6, 2.6 / len(classifiers)))
    figure, axes = panels(len(classifiers), len(datasets), size=size, sharex=True, sharey=True)
    for (row, column), each in np.ndenumerate(axes):
        own = rows[(rows["classifier"] == classifiers[row]) & (rows["dataset"] == datasets[column])]
        each.hist(own["accuracy"], bins=np.linspace(0, 1, 21), color=BLUE)
        each.axvline(1 / len(STAGES), color=GREY, linestyle=":")
        each.yaxis.set_major_locator(MaxNLocator(nbins=4, integer=True))
    for each, name in zip(axes[0], datasets, strict=True):
        each.set_title(f"{short(titles[name], 36)}\n{short(kinds[name], 36)}")
    for each, classifier in zip(axes[:, 0], classifiers, strict=True):
        each.set_ylabel(f"{classifier}\nSubjects")
    for each in axes[-1]:
        each.set(xlabel="Accuracy", xlim=(0, 1))
    section.figure(
        "accuracy by held-out subject",
        figure,
        "Accuracy on each subject, of classifiers that were trained on other subjects only. The "
        "dotted line is a blind guess among five stages.",
    )
