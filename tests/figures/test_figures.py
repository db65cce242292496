"""What all figures share: letters that the default font lacks, and the classes' colours."""

import pytest
from matplotlib import font_manager

from ambiguity.figures import section as fonts
from ambiguity.figures.blocks import read_section
from ambiguity.figures.palette import class_colours
from ambiguity.figures.section import Section
from ambiguity.figures.style import panels

ONLY_IN_STIX = "\N{MATHEMATICAL FRAKTUR CAPITAL A}"  # STIX comes with matplotlib
IN_NO_FONT = "\U0010fffd"


def warnings_of(title, folder):
    section = Section("Title", folder)
    figure, ((axes,),) = panels()
    axes.set_title(title)
    section.figure("name", figure, "caption")  # a missing letter would raise matplotlib's warning
    section.save()
    return [finding.text for finding in read_section(folder).findings]


@pytest.fixture(autouse=True)
def _stix_is_installed(monkeypatch):
    monkeypatch.setattr(fonts, "_installed", lambda: [font_manager.findfont("STIXGeneral")])


def test_a_letter_is_drawn_with_an_installed_font_that_has_it(tmp_path):
    assert warnings_of(f"class {ONLY_IN_STIX}", tmp_path) == []


def test_a_letter_in_no_font_gets_one_note(tmp_path):
    assert warnings_of(IN_NO_FONT * 3, tmp_path) == [fonts.MISSING_FONT_NOTE]


def test_a_class_has_one_colour_whatever_the_order():
    colours = class_colours(["10", "2", "1", "2"])
    assert colours == class_colours(["1", "2", "10"])
    assert len(set(colours.values())) == 3
