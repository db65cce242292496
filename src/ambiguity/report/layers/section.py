"""The layer study's part of the report, a data set at a time."""

import pandas as pd

from ambiguity.report.layers import depth, planes
from ambiguity.report.palette import class_colours
from ambiguity.report.section import Section, Tables

TITLE = "Where the classes separate"


def write(section: Section, tables: Tables, settings: None) -> None:
    section.text(
        "GDV, the generalised discrimination value, is the mean distance within classes less that "
        "between them: 0 where they mix, and lower as they part. It rewards compact clusters, so a "
        "classifier may still separate classes whose GDV is near 0. Layer 0 is the input."
    )
    for dataset, layers in tables["layers"].groupby("dataset", sort=False):
        section.heading(dataset)
        if left_out := layers["left_out"].iloc[0]:
            section.text(
                f"GDV leaves out the classes with fewer than two test samples: {left_out}."
            )
        if layers["gdv"].notna().all():
            section.finding(dataset, _finding(layers))
            depth.figure(section, layers)
        else:
            section.warning(
                dataset, "Too few classes have test samples to measure their separation."
            )
        drawn = tables["planes"][tables["planes"]["dataset"] == dataset]
        counts = tables["datasets"]
        colours = class_colours(counts["label"][counts["dataset"] == dataset])
        for _, rows in drawn.groupby("network", sort=False):
            planes.figure(section, rows.merge(layers), colours)
        depth.table(section, layers)


def _finding(layers: pd.DataFrame) -> str:
    means = layers.groupby(["network", "layer"], sort=False)["gdv"].mean()
    deepest = means.groupby("network", sort=False).last()
    ends = " and ".join(f"{depth.signed(gdv)} in the {name}" for name, gdv in deepest.items())
    return (
        "Does a neural network pull the classes apart? On a scale where 0 is fully mixed and −1 is "
        f"far apart, they go from {depth.signed(means.iloc[0])} in the data to {ends}."
    )
