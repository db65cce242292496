"""Claims U5, U6, U7 and U10: training on a fraction of the train set, or of one class."""

from collections.abc import Iterable, Iterator

import pandas as pd

from ambiguity.report.claims.predictions import Sweep, class_sweep, full_run, train_sweep
from ambiguity.report.claims.verdict import Claim, Verdict

U5 = Claim(
    "U5",
    "BC of right answers falls with the train fraction, and stays below that of wrong ones",
    "on both sets, its mean has a rank correlation with the fraction of -0.9 or less, "
    "and is always below the mean of wrong answers",
)
U6 = Claim(
    "U6",
    "A class absent from training is mistaken with low BC; the usual pattern returns from a "
    "class fraction of 0.05 (MNIST) and 0.4 (CIFAR-10)",
    "absent: accuracy under 0.05 and mean BC under 0.2. Usual: from that fraction on, right "
    "answers have a lower mean BC than wrong ones",
)
U7 = Claim(
    "U7",
    "Bayes by Backprop reaches 0.96 on MNIST; below a train fraction of 0.2 accuracy is low and "
    "BC high; “3” is missed up to a class fraction of 0.05",
    "within 0.02; accuracy under 0.5 and mean BC over 0.5; accuracy on “3” under 0.5",
)
U10 = Claim(
    "U10",
    "With 1% or 5% of CIFAR-10, accuracy is near chance and BC near 1",
    "at both fractions, accuracy is at most 0.2 and mean BC at least 0.8",
)


def judge_thinning(
    *, mnist: pd.DataFrame, cifar: pd.DataFrame, bayesian: pd.DataFrame
) -> Iterator[Verdict]:
    """Each argument holds the predictions of one study."""
    yield _less_data({"MNIST": train_sweep(mnist), "CIFAR-10": train_sweep(cifar)})
    yield _rare_class({"MNIST": class_sweep(mnist, "3"), "CIFAR-10": class_sweep(cifar, "cat")})
    yield _bayesian(bayesian)
    yield _too_little(train_sweep(cifar))


def _less_data(sweeps: dict[str, Sweep]) -> Verdict:
    if not all(sweeps.values()):
        return U5.not_run("both sets' train fractions")
    holds = True
    words = []
    for name, sweep in sweeps.items():
        right = pd.Series([_mean_bc(run, correct=True) for run in sweep.values()])
        trend = right.corr(pd.Series(list(sweep)), method="spearman")
        falls = round(trend, 9) <= -0.9  # so that no rounding error decides at exactly -0.9
        below = sum(_is_usual(run) for run in sweep.values())
        holds &= falls and below == len(sweep)
        words.append(
            f"{name} {right.iloc[0]:.2f} to {right.iloc[-1]:.2f} (correlation {trend:.2f}), "
            f"below at {below} of {len(sweep)}"
        )
    return U5.judged(holds, "; ".join(words))


def _rare_class(sweeps: dict[str, Sweep]) -> Verdict:
    if not all(sweeps.values()):
        return U6.not_run("both sets' class fractions")
    holds = True
    words = []
    for name, published_start in {"MNIST": 0.05, "CIFAR-10": 0.4}.items():
        absent = sweeps[name][0]
        accuracy = absent["correct"].mean()
        bc = absent["bc"].mean()
        start = _usual_from(sweeps[name])
        returns_in_time = start is not None and start <= published_start
        holds &= accuracy < 0.05 and bc < 0.2 and returns_in_time
        words.append(
            f"{name}: absent, accuracy {accuracy:.2f} and BC {bc:.2f}; "
            f"usual from {'no fraction' if start is None else start}"
        )
    return U6.judged(holds, ". ".join(words))


def _usual_from(sweep: Sweep) -> float | None:
    """The smallest fraction from which on every run has the usual pattern."""
    start = None
    for fraction in sorted(sweep, reverse=True):
        if not _is_usual(sweep[fraction]):
            break
        start = fraction
    return start


def _is_usual(run: pd.DataFrame) -> bool:
    """Whether right answers have a lower mean BC than wrong ones. It takes some of each."""
    return bool(_mean_bc(run, correct=True) < _mean_bc(run, correct=False))


def _mean_bc(run: pd.DataFrame, *, correct: bool) -> float:
    return run["bc"][run["correct"] == correct].mean()


def _bayesian(study: pd.DataFrame) -> Verdict:
    by_train = train_sweep(study)
    by_class = class_sweep(study, "3")
    if not (by_train and by_class):
        return U7.not_run("both sweeps by Bayes by Backprop")
    accuracy = full_run(study)["correct"].mean()
    small_sets = [by_train[fraction] for fraction in (0.01, 0.05, 0.1)]
    small_accuracies = [run["correct"].mean() for run in small_sets]
    small_bcs = [run["bc"].mean() for run in small_sets]
    rare_accuracies = [by_class[fraction]["correct"].mean() for fraction in (0, 0.01, 0.05)]
    holds = (
        abs(accuracy - 0.96) <= 0.02
        and max(small_accuracies) < 0.5
        and min(small_bcs) > 0.5
        and max(rare_accuracies) < 0.5
    )
    return U7.judged(
        holds,
        f"{accuracy:.3f}; "
        f"at 0.01, 0.05, 0.1: accuracy {_listed(small_accuracies)}, BC {_listed(small_bcs)}; "
        f"“3” at 0, 0.01, 0.05: {_listed(rare_accuracies)}",
    )


def _listed(values: Iterable[float]) -> str:
    return ", ".join(f"{value:.2f}" for value in values)


def _too_little(sweep: Sweep) -> Verdict:
    if not sweep:
        return U10.not_run("CIFAR-10's train fractions")
    holds = True
    words = []
    for fraction in (0.01, 0.05):
        accuracy = sweep[fraction]["correct"].mean()
        bc = sweep[fraction]["bc"].mean()
        holds &= accuracy <= 0.2 and bc >= 0.8
        words.append(f"accuracy {accuracy:.2f}, BC {bc:.2f}")
    return U10.judged(holds, "; ".join(words))
