"""The table `pitfalls`: what was found, both accuracies, and the flag that overrules it."""

from dataclasses import asdict, dataclass, fields
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ambiguity.checks import counted
from ambiguity.datasets.found import Found, in_words
from ambiguity.methods.pitfalls.stems import Key

if TYPE_CHECKING:  # the job that scores a run loads no search
    from ambiguity.methods.pitfalls.search import Finding
    from ambiguity.methods.pitfalls.trial import Outcome

BOTH_FIGURES = "both figures"
KINDS_AND_ACTIONS = {
    "leak": ("leak", "left out"),
    "gaps": ("leak", "gaps hidden"),
    "strong": ("strong", "kept"),
    "group": ("group", "grouped"),
    "site": ("group", BOTH_FIGURES),
    "order": ("order", "grouped"),
    "names": ("order", "kept"),
    "copies": ("copies", "grouped"),
    "time": ("time", "ordered"),
}
LEAKS = {
    "code": "restates the label",
    "restates": "restates the label",
    "filled": "tells the label by being filled",
    "empty": "tells the label by being empty",
    "named": "is named after the label and all but tells it",
}
OTHERWISE = "If new cases are drawn like these rows, give `--independent`."


@dataclass(frozen=True)
class Pitfall:
    """A row of the table `pitfalls`."""

    kind: str
    column: str | None
    action: str
    accuracy_trusting: float
    accuracy_guarded: float
    note: str


def as_table(pitfalls: list[Pitfall]) -> pd.DataFrame:
    types = {each.name: "float" if each.type is float else "str" for each in fields(Pitfall)}
    return pd.DataFrame(map(asdict, pitfalls), columns=list(types)).astype(types)


def described(finding: "Finding", found: Found, groups: int, *, is_asked: bool) -> Pitfall:
    """`groups` is how many the data set has now. A time `is_asked` for if the user named it."""
    column, outcome = f"“{finding.column}”", finding.outcome
    match finding.kind:
        case "leak":
            note = (
                f"{column} {LEAKS[finding.how]}, so it is left out."
                f"{_trial(outcome, 'with it', 'without')} If it is known when a case is decided, "
                "name it with `--keep`."
            )
        case "gaps":
            note = (
                f"{column} {LEAKS[finding.how]}. Its values are used, and each gap gets one of "
                f"them at random.{_trial(outcome, 'with its gaps', 'without it')} If the gaps are "
                "known when a case is decided, name it with `--keep`."
            )
        case "strong":
            note = (
                f"Is {column} known when a case is decided?{_trial(outcome, 'with it', 'without')} "
                "If it is not, name it with `--ignore`; if it is, with `--keep`."
            )
        case "group":
            note = (
                f"The rows come in {counted(groups, 'group')} by "
                f"{in_words(Key(str(finding.column), finding.how))}, so all figures are for new "
                f"groups.{_trial(outcome, 'of shuffled rows', 'of new groups')} If new cases come "
                "from the same groups, give `--independent`; for other groups, `--group`."
            )
        case "site":
            note = _site_note(found, _trial(outcome, "for known ones", "for a new one"))
        case "order":
            note = (
                f"Neighbouring rows are alike, so {groups:,} blocks of them are the groups."
                f"{_trial(outcome, 'of shuffled rows', 'of new blocks')} If a column says what "
                f"they share, name it with `--group` or `--time`. {OTHERWISE}"
            )
        case "names":
            note = (
                "Files with neighbouring names are alike. Are they of one person or object?"
                f"{_trial(outcome, 'of shuffled files', 'of new blocks of them')} If so, list "
                "the files in a table with a column for that, and name it with `--group`."
            )
        case "copies":
            note = (
                "Some rows are copies or near copies of others, or windows that overlap them, and "
                "stay with them."
                f"{_trial(outcome, 'of shuffled rows', 'of rows without a copy in training')} "
                f"{OTHERWISE}"
            )
        case "time":
            note = (
                f"{column} is the time, so it is no feature, and the figures are for later rows."
                f"{_trial(outcome, 'of shuffled rows', 'of another period')}"
            )
            note += "" if is_asked else f" {OTHERWISE}"
    kind, action = KINDS_AND_ACTIONS[finding.kind]
    return Pitfall(kind, finding.column, action, *_accuracies(outcome), note)


def copies_left_out(
    count: int, tested: int, outcome: "Outcome | None", *, of_earlier: bool
) -> Pitfall:
    """For `count` rows that leave training, as copies of so many `tested` ones."""
    rows, others = ("earlier row", "new one") if of_earlier else ("training row", "held-out row")
    note = (
        f"Left out as copies or near copies of {counted(tested, others)}: {counted(count, rows)}."
        f"{_trial(outcome, f'of the {others}s with those copies', 'without')} The column `copy_of` "
        "in the table `predictions` names them."
    )
    return Pitfall("copies", None, "left out", *_accuracies(outcome), note)


def with_model_figures(table: pd.DataFrame, found: Found, known: float, new: float) -> pd.DataFrame:
    """The table with a model's accuracies on known and new sites, in place of the trial's."""
    if np.isnan(new) or not (is_site := table["action"] == BOTH_FIGURES).any():
        return table
    figures = f" The model is right on {known:.1%} for known ones, and {new:.1%} for a new one."
    columns = ["accuracy_trusting", "accuracy_guarded", "note"]
    table = table.copy()
    table.loc[is_site, columns] = [known, new, _site_note(found, figures)]
    return table


def _site_note(found: Found, figures: str) -> str:
    assert found.site
    flag = "put that part in a column and name it with" if found.site.stem else "name it with"
    return (
        f"The rows come from {counted(len(list(filter(None, found.sites))), 'recurring group')} by "
        f"{in_words(found.site)}.{figures} All other figures and the rule are for the known ones, "
        f"and `predict` refers the rows of a new one. For new groups throughout, {flag} `--group`; "
        "if they do not matter, give `--independent`."
    )


def _accuracies(outcome: "Outcome | None") -> tuple[float, float]:
    if outcome is None or not len(outcome.guarded):
        return np.nan, np.nan
    return float(outcome.trusting.mean()), float(outcome.guarded.mean())


def _trial(outcome: "Outcome | None", when_trusting: str, when_guarded: str) -> str:
    """A sentence with a space before it, or nothing if there was no trial."""
    trusting, guarded = _accuracies(outcome)
    if np.isnan(guarded):
        return ""
    figures = f"{trusting:.1%} {when_trusting}, and {guarded:.1%} {when_guarded}"
    return f" A quick trial is right on {figures}."
