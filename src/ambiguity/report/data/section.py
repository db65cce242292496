"""What the data sets hold, and what was left out of them or looks wrong."""

from ambiguity.report.section import Section, Tables

TITLE = "Data"
SPLITS = ["train", "validation", "calibration", "test"]


def write(section: Section, tables: Tables, settings: None) -> None:
    counts = tables["datasets"]
    by_dataset = counts.groupby(["dataset", "kind", "shape", "groups"], sort=False)
    overview = by_dataset[SPLITS].sum().assign(classes=by_dataset.size()).reset_index()
    section.table(
        overview[["dataset", "kind", "shape", "classes", "groups", *SPLITS]],
        "Labelled rows in each split. Models learn from train and stop early on validation. "
        "Calibration sets the referral threshold, and test is only ever scored.",
    )
    for note in tables["notes"].itertuples():
        section.warning(note.dataset, note.note)
        section.text(f"{note.dataset}: {note.note}")
