"""What a rule aims at, in words, and what other aims would decide."""

from ambiguity.core.alternatives import LITTLE, Alternative, as_flags
from ambiguity.core.evaluation import InternalValidation
from ambiguity.core.rule import Rule
from ambiguity.figures.words import exact_percent, joined, percent, quoted, whole_percent
from ambiguity.methods.referral.cases import Risk

MOST_CLASSES = 4  # whose bounds a sentence names
NOTABLE = 0.05  # of all cases: the least cost of protecting the classes that is always told


def bounds_in_words(rule: Rule) -> str:
    """The error rates that the rule keeps, such as "at most 5% wrong"."""
    risk = rule.risk
    bounds = [f"at most {exact_percent(risk.overall)} wrong"] if risk.overall else []
    if named := {name: share for name, share in risk.by_class.items() if name in rule.protected}:
        bounds.append(f"at most {misses_in_words(named)} missed")
    elif rule.protected and risk.overall and not risk.capacity:
        classes = "each protected class" if rule.unprotected else "each class"
        bounds.append(f"at most {exact_percent(risk.overall)} of {classes} decided wrongly")
    return joined(bounds)


def misses_in_words(bounds: dict[str, float]) -> str:
    """Bounds on the classes' miss rates. Of many, only the highest are named."""
    if len(bounds) <= MOST_CLASSES:
        return Risk(None, bounds).classes_in_words
    ranked = sorted(bounds, key=bounds.__getitem__, reverse=True)
    highest = Risk(None, {name: bounds[name] for name in ranked[: MOST_CLASSES - 1]})
    others = exact_percent(bounds[ranked[MOST_CLASSES - 1]])
    return f"{highest.classes_in_words} and {others} of any other protected class"


def allowed_answers(risk: Risk) -> str:
    return joined(list(map(quoted, risk.only)), "or")


def cost_of_protection(rule: InternalValidation) -> list[str]:
    """How much more would be decided if no class were bounded, where that is worth telling."""
    others = rule.alternatives or []
    other = next((each for each in others if not each.rule.risk.bounds_classes), None)
    if other is None or not rule.risk.bounds_classes or rule.accepted is None:
        return []
    cost = other.accepted - rule.accepted
    if not other.accepted or (cost < NOTABLE and rule.accepted >= LITTLE):
        return []
    points = round(100 * other.accepted) - round(100 * rule.accepted)
    if points <= 0:
        return ["Protecting the classes costs nothing here."]
    sentences = [
        f"Protecting each class costs {points} point{'s' * (points > 1)} of the share decided: "
        f"with `--overall-only`, {whole_percent(other.accepted)} would be decided, and "
        f"{_worst_class(other)}."
    ]
    if cost >= NOTABLE and not rule.risk.on_average:
        sentences.append(
            "A class gets a stricter cutoff once it is large enough for a promise, so more labels "
            "can lower the share decided before they raise it."
        )
    return sentences


def other_aims(rule: InternalValidation) -> list[str]:
    """A line for each alternative to a rule that decides little, with the flags that give it."""
    if (rule.accepted or 0) >= LITTLE:
        return []
    return [f"`{as_flags(each.rule.risk)}` {_outcome(each)}." for each in rule.alternatives or []]


def _outcome(other: Alternative) -> str:
    rule = other.rule
    if other.accepted_error is None:
        return "decides nothing"
    words = f"decides {whole_percent(other.accepted)}"
    if rule.promised and rule.risk.overall:
        words += f", and promises at most {exact_percent(rule.risk.overall)} wrong"
    elif not rule.promised:
        words += ", with no promise"
    wrong = percent(other.accepted_error)
    return f"{words}; {wrong} of its decisions were wrong, and {_worst_class(other)}"


def _worst_class(other: Alternative) -> str:
    if not other.worst_missed:
        return "nothing missed"
    return f"{whole_percent(other.worst_missed)} of the class {quoted(other.worst_class)} missed"
