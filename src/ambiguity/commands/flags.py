"""Mistyped flags, and the nearest that exist."""

import argparse
from difflib import get_close_matches
from itertools import takewhile

from ambiguity.checks import InputError

USUAL_FLAGS = {"--cores", "--config", "--profile"}  # of Snakemake's, which is slow to import


def flags_of(command: argparse.ArgumentParser) -> set[str]:
    return {flag for action in command._actions for flag in action.option_strings}


def nearest_flag(word: str, flags: set[str]) -> str:
    """Return a question that names the flag which is most like `word`, or "" if none is."""
    names = {flag.lstrip("-"): flag for flag in flags}
    nearest = get_close_matches(word.partition("=")[0].lstrip("-").lower(), names, n=1)
    return f" Did you mean {names[nearest[0]]}?" if nearest else ""


def refuse_unknown(words: list[str], command: argparse.ArgumentParser) -> None:
    """Refuse a flag that is not Snakemake's either, which would answer with all of its usage."""
    named = (word.partition("=")[0] for word in takewhile(lambda word: word != "--", words))
    flags = [flag for flag in named if flag.startswith("--") and flag not in USUAL_FLAGS]
    if not flags:
        return
    from snakemake.cli import get_argument_parser

    theirs = flags_of(get_argument_parser())
    for flag in flags:
        hint = nearest_flag(flag, flags_of(command))
        is_abbreviation = sum(each.startswith(flag) for each in theirs) == 1
        if flag not in theirs and (hint or not is_abbreviation):
            raise InputError(
                f"no flag {flag}.{hint or nearest_flag(flag, theirs)} `{command.prog} --help` "
                "lists the flags."
            )
