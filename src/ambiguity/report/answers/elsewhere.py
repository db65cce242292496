"""A sentence or two for each further study of a data set, and for each `test_on` set."""

from ambiguity.report.records import Rule
from ambiguity.report.studied import Studied, Tested
from ambiguity.report.words import percent, quoted, short, whole_percent

LONGEST_DIFFERENCES = 300
SHIFTED = "shifted"
UNSHIFTED = {
    "alike": "No large difference from the old data was found.",
    "too few to tell": "They are too few to tell whether they are like the old data.",
}


def details(data: Studied) -> list[str]:
    return [_in_words(data, each) for each in data.others if not _is_shifted(each)]


def warnings(data: Studied) -> list[str]:
    return [_in_words(data, each) for each in data.others if _is_shifted(each)]


def _is_shifted(tested: Tested) -> bool:
    return tested.rule is not None and tested.rule.shift == SHIFTED


def _in_words(data: Studied, tested: Tested) -> str:
    run = tested.run
    rule = tested.rule
    is_main = data.model is not None and run.run == data.model.run.run
    model = "The model" if is_main else f"The study {quoted(run.name)}"
    where = "" if run.test_set == data.name else f" of {quoted(run.test_set)}"
    sentences = [
        f"{model} is right on {percent(run.accuracy)} of {data.cases(run.test_size)}{where}."
    ]
    if rule and rule.shift == SHIFTED:
        sentences.append(_shift(rule))
    elif rule:
        sentences.append(f"It decides {_decides(rule.accepted, rule.accepted_error)}.")
    if rule and rule.shift in UNSHIFTED:
        sentences.append(UNSHIFTED[rule.shift])
    if rule and rule.shift and rule.unfamiliar:
        sentences.append(f"Unfamiliar {data.case}s make up {percent(rule.unfamiliar)}.")
    return " ".join(sentences)


def _shift(rule: Rule) -> str:
    differences = short(rule.shift_differences, LONGEST_DIFFERENCES)
    regardless = _decides(rule.accepted_ignoring_shift, rule.accepted_error_ignoring_shift)
    return (
        f"These data have shifted, so no promise holds and all go to a person: {differences}. "
        f"Ignoring that, it would decide {regardless}."
    )


def _decides(accepted: float | None, error: float | None) -> str:
    if not accepted or error is None:
        return "nothing automatically"
    return f"{whole_percent(accepted)} automatically, and {percent(error)} of those wrongly"
