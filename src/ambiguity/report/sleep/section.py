"""The nights' part of the report: recordings, features by stage, held-out subjects, test nights."""

from typing import Any

import pandas as pd

from ambiguity.report.section import Section, Tables
from ambiguity.report.sleep import features, subjects, timelines

TITLE = "Sleep stages"
SHOWN = ["recording", "subject", "channel", "rate", "used", "unscored", "flat", "trimmed"]


def write(section: Section, tables: Tables, settings: dict[str, Any]) -> None:
    recordings = tables["recordings"]
    titles = {}
    for name, rows in recordings.groupby("dataset", sort=False):
        simulated = rows["simulated"].any() and "simulated" not in name.casefold()
        titles[name] = name + " (simulated)" * bool(simulated)
    if "classifiers" in tables:
        kinds = recordings.groupby("dataset", sort=False)["features"].first()
        subjects.write(section, tables["classifiers"], kinds, titles)
    listed: list[pd.DataFrame] = []
    for name, title in titles.items():
        rows = _of(recordings, name)
        section.heading(f"{title}: {rows['features'].iloc[0]} features")
        nights = rows.drop(columns=["dataset", "features"]).reset_index(drop=True)
        if not any(nights.equals(other) for other in listed):  # one cohort, several feature sets
            listed.append(nights)
            _recordings(section, nights)
        features.write(
            section, title, rows["features"].iloc[0], _of(tables["stage_features"], name)
        )
        if "timelines" in tables and len(epochs := _of(tables["timelines"], name)):
            timelines.write(section, title, epochs)
        if name in settings["worklists"]:
            section.text(
                f"The folder {settings['worklists'][name]} has each test night's epochs to review, "
                "as a sheet with clock times and as EDF+ marks to lay over the recording."
            )


def _recordings(section: Section, nights: pd.DataFrame) -> None:
    read, skipped = nights[nights["problem"].isna()], nights[nights["problem"].notna()]
    table = read[SHOWN].assign(rate=read["rate"].map("{:g}".format))
    section.table(
        table.rename(columns={"rate": "Hz"}),
        f"{len(read):,} recordings of {read['subject'].nunique():,} subjects, with their 30 s "
        "epochs. Left out are those that are unscored, flat, or trimmed as wake far from the "
        "night. tables/recordings.csv also names each hypnogram.",
    )
    if len(skipped):
        section.table(skipped[["recording", "problem"]], "Recordings that were skipped.")


def _of(table: pd.DataFrame, dataset: str) -> pd.DataFrame:
    return table[table["dataset"] == dataset]
