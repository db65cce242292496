"""The limit study in plain words, for the first screen."""

from typing import Any

import pandas as pd

from ambiguity.report.section import Section

TOO_WIDE = 0.15  # an interval that settles nothing
WORTHWHILE_GAIN = 0.005  # from a doubling of the data
NOTABLE = 0.01  # of a class, taken for another
WORDS = {"accuracy": "accuracy", "balanced_accuracy": "balanced accuracy", "auroc": "AUROC"}


def write(section: Section, limits: pd.DataFrame, shares: pd.DataFrame, train_size: int) -> None:
    """Of one data set, with the leading metric first. `shares` is its confusion matrix."""
    leading, *others = limits.itertuples()
    section.finding(leading.dataset, f"{_limit(leading, others)} {_more_data(leading, train_size)}")
    if max(leading.low, leading.reached - TOO_WIDE) > leading.chance:
        section.finding(leading.dataset, _overlap(shares))
    if leading.high - leading.low > TOO_WIDE:
        section.warning(leading.dataset, _too_little(leading))


def _too_little(leading: Any) -> str:
    data = f"{leading.rows:,} rows" + f" of {leading.groups:,} groups" * bool(leading.groups)
    return (
        f"There is too little data to tell the limit: {data} leave it anywhere from "
        f"{leading.low:.0%} to {leading.high:.0%}."
        + " Raise the limit study's `rows` to use more."
        * (leading.rows < leading.labelled_rows)
    )


def _limit(leading: Any, others: list[Any]) -> str:
    words = (
        f"The best {WORDS[leading.metric]} that any model can reach from these features is about "
        f"{leading.estimate:.1%} ({leading.low:.1%} to {leading.high:.1%}; guessing gives "
        f"{leading.chance:.1%})."
    )
    if leading.metric != "accuracy":
        plain = others[0]
        words += (
            " That weighs the unequal classes alike; plain accuracy can reach "
            f"{plain.estimate:.1%}, where guessing gives {plain.chance:.1%}."
        )
    sample = f" from {leading.rows:,} of the {leading.labelled_rows:,} rows"
    return (
        f"{words} This is an estimate{sample * (leading.rows < leading.labelled_rows)}, no proof."
    )


def _more_data(leading: Any, train_size: int) -> str:
    if leading.high - leading.low > TOO_WIDE:
        return "More data is needed to narrow it."
    if leading.low <= leading.chance:
        return "No learner clearly beats guessing, so nothing shows whether more data would help."
    step = f"doubling the training rows to {train_size:,} gained an estimated"
    if leading.gain >= WORTHWHILE_GAIN:
        return f"More data is likely to help: {step} {100 * leading.gain:.1f} points."
    return (
        f"More data of the same kind is unlikely to help much: {step} "
        f"{100 * WORTHWHILE_GAIN:g} points at most."
    )


def _overlap(shares: pd.DataFrame) -> str:
    pairs = confused_pairs(shares)
    pairs = pairs[pairs["one_way"] >= NOTABLE].head(3)
    if pairs.empty:
        return f"The classes hardly overlap: under {NOTABLE:.0%} of any is taken for another."
    top, *rest = pairs.itertuples()
    words = (
        f"“{top.label}” and “{top.predicted}” overlap{' most' * (len(shares) > 2)}: even at the "
        f"limit, {top.one_way:.0%} of “{top.label}” is taken for “{top.predicted}”, and "
        f"{top.other_way:.0%} the other way."
    )
    following = ", then ".join(f"“{pair.label}” and “{pair.predicted}”" for pair in rest)
    return words + f" Next come {following}." * bool(rest)


def confused_pairs(shares: pd.DataFrame) -> pd.DataFrame:
    """Each pair of classes once, the most confused first, and in the direction that is worse."""
    both = {"one_way": shares.stack(), "other_way": shares.T.stack().to_numpy()}
    pairs = pd.DataFrame(both).reset_index()
    tie = (pairs["one_way"] == pairs["other_way"]) & (pairs["label"] < pairs["predicted"])
    pairs = pairs[(pairs["one_way"] > pairs["other_way"]) | tie]
    return pairs.loc[(-pairs["one_way"] - pairs["other_way"]).sort_values(kind="stable").index]
