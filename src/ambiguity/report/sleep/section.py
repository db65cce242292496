"""The nights' part of the report: recordings, features by stage, held-out subjects, test nights."""

import pandas as pd

from ambiguity.report.section import Section, Tables
from ambiguity.report.sleep import agreement, features, subjects, timelines, traces
from ambiguity.specs.sleep import SleepSection

TITLE = "Sleep stages"
COUNTS = ["used", "unscored", "flat", "artefact", "trimmed"]


def write(section: Section, tables: Tables, settings: SleepSection) -> None:
    recordings = tables["recordings"]
    kinds = recordings.groupby("dataset", sort=False)["features"].first()
    titles = {name: _title(name, _of(tables, "recordings", name)) for name in kinds.index}
    listed: list[pd.DataFrame] = []
    for name, title in titles.items():
        section.heading(f"{title}: {kinds[name]} features")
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
        features.write(section, title, kinds[name], _of(tables, "stage_features", name))
    if "classifiers" in tables:
        without_model = [name for name in titles if _of(tables, "confusions", name).empty]
        subjects.write(section, tables["classifiers"], kinds, titles, summed_up=without_model)


def _title(name: str, recordings: pd.DataFrame) -> str:
    hides_it = recordings["simulated"].any() and "simulated" not in name.casefold()
    return f"{name} (simulated)" if hides_it else name


def _recordings(section: Section, nights: pd.DataFrame) -> None:
    read = nights[nights["problem"].isna()]
    table = read[["recording", "subject", "channel"]].assign(Hz=read["rate"].map("{:g}".format))
    table = table.join(read[COUNTS])
    if read["artefact"].any():
        table["kinds of artefact"] = read["artefact_reasons"]
    section.table(
        table,
        f"{len(read):,} recordings of {read['subject'].nunique():,} subjects, with their 30 s "
        "epochs. Left out are those that are unscored, flat, another artefact, or trimmed as wake "
        "far from the night. tables/recordings.csv also names each hypnogram.",
    )
    if len(skipped := nights[nights["problem"].notna()]):
        section.table(skipped[["recording", "problem"]], "Recordings that were skipped.")


def _test_nights(section: Section, tables: Tables, name: str, title: str) -> None:
    confusions = _of(tables, "confusions", name)
    agreement.write(section, title, confusions)
    statistics = _of(tables, "sleep_statistics", name)
    if len(shown := statistics[statistics["run"] == confusions["run"].iloc[0]]):
        agreement.write_statistics(section, shown)
    timelines.write(section, title, _of(tables, "timelines", name))
    traces.write(section, title, _of(tables, "traces", name))


def _of(tables: Tables, table: str, dataset: str) -> pd.DataFrame:
    if table not in tables:
        return pd.DataFrame()
    return tables[table][tables[table]["dataset"] == dataset].reset_index(drop=True)
