"""The synthetic study's part of the report, after Figs. 1 to 4 of Metzner et al."""

from ambiguity.report.section import Section, Tables
from ambiguity.report.synthetic import dsc, planes
from ambiguity.specs.synthetic import SyntheticSection

TITLE = "Data with a known limit"


def write(section: Section, tables: Tables, settings: SyntheticSection) -> None:
    section.text(
        "These data are drawn from known densities, so the accuracy of the ideal classifier is "
        "known too. A test accuracy can lie above it only by chance."
    )
    if "gaussian" in tables:
        planes.gaussian(section, tables["gaussian"])
    if "dsc" in tables:
        dsc.write(section, tables["dsc"], settings.grids)
    if "transforms" in tables:
        planes.transforms(section, tables["transforms"], settings.seed)
