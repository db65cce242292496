"""Installed fonts for the letters that matplotlib's own font lacks."""

from functools import cache

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

NOTE = (
    "Some names have letters that no installed font has, so the figures show boxes in their place. "
    "The text of this page is not affected. To mend the figures, install a font for that script, "
    "such as one of the Noto fonts, and run again with `--forcerun figures`."
)
MATPLOTLIBS_WARNINGS = "Glyph .* missing from|Matplotlib currently does not support"


def give_fonts(figure: Figure) -> bool:
    """Give each text further fonts to fall back on. False if some letter is in none."""
    has_all = True
    for text in figure.findobj(Text):
        if text.get_text().isascii():
            continue
        families = [_family_with(letter) for letter in sorted(set(text.get_text()) - {"\n"})]
        has_all &= None not in families
        text.set_fontfamily(list(dict.fromkeys([_default().family_name, *filter(None, families)])))
    return has_all


@cache
def _family_with(letter: str) -> str | None:
    if _default().get_char_index(ord(letter)):
        return _default().family_name
    for path in _installed():
        font = _opened(path)
        if font and font.get_char_index(ord(letter)):
            return _registered(path)
    return None


@cache
def _default() -> FT2Font:
    properties = font_manager.FontProperties(family=mpl.rcParams["font.family"])
    return font_manager.get_font(font_manager.findfont(properties))


@cache
def _installed() -> list[str]:
    """Asked anew, as matplotlib's cached list lacks what was installed after it was made."""
    return sorted(font_manager.findSystemFonts())


def _opened(path: str) -> FT2Font | None:
    """None unless it is an upright font of outlines, which emoji in colour are not."""
    try:
        font = FT2Font(path)
    except (OSError, RuntimeError):
        return None
    is_upright = font.style_name in ("Regular", "Book", "Roman", "Normal", "Medium")
    return font if font.scalable and is_upright else None


@cache
def _registered(path: str) -> str:
    font_manager.fontManager.addfont(path)
    return FT2Font(path).family_name
