"""The colour-blind-safe colours of Okabe and Ito, and the one colour that each class has."""

from collections.abc import Iterable
from itertools import cycle

from ambiguity.datasets.dataset import in_natural_order

BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
RED = "#D55E00"
PURPLE = "#CC79A7"
SKY = "#56B4E9"
GREY = "#555555"
YELLOW = "#F0E442"
PALETTE = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, GREY, YELLOW)
CLASS_COLOURS = (*PALETTE, "#000000", "#882255")  # ten, for ten digits
STAGE_COLOURS = {"W": ORANGE, "N1": GREEN, "N2": BLUE, "N3": GREY, "NREM": BLUE, "REM": RED}


def class_colours(classes: Iterable[str]) -> dict[str, str]:
    """Give it all of a data set's classes, so that every figure gets the same colours."""
    names = in_natural_order(set(classes))
    if STAGE_COLOURS.keys() >= set(names):
        return {name: STAGE_COLOURS[name] for name in names}
    return dict(zip(names, cycle(CLASS_COLOURS)))
