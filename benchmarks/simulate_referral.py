"""python -m benchmarks.simulate_referral [--trials 1000]: does the referral promise hold?

Draws calibration sets from worlds whose truth is known, and counts how often the rule exceeds the
risk. Where MAPIE is installed, its controller gets the same sets. Exits with 1 if a promise is
broken significantly more often than it allows.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import softmax
from scipy.stats import binomtest

from ambiguity.methods.referral.bounds import (
    ALPHA,
    GROUPS_TO_PROMISE,
    Bounds,
    bounds_on_average,
    safe_bounds,
)
from ambiguity.methods.referral.capacity import bounds_for_capacity, risk_at_capacity
from ambiguity.methods.referral.cases import Answers, Cases, Risk
from ambiguity.methods.referral.threshold import referral_threshold, safe_threshold
from benchmarks.sizes import each_of, sized
from benchmarks.suite.markdown import markdown

RISK = 0.05
CAPACITY = 0.3
LEVEL = 0.95
MAPIE_EVERY = 10  # it is slower, and gets one set in so many
SIGNIFICANT = 0.001  # of a row's count of broken promises, given that there are many rows
RANKS = (np.arange(100_000) + 0.5) / 100_000  # stands for the population

Curve = Callable[[np.ndarray], np.ndarray]  # of a case's rank by doubt, from 0 to 1
Outcome = tuple[bool, float]  # whether the risk is exceeded, and the share accepted

ERRORS: dict[str, Curve] = {
    "rising to 40%": lambda rank: 0.4 * rank**3,
    "rising to 20%": lambda rank: 0.005 + 0.2 * rank**2,
    "1%, then 50%": lambda rank: np.where(rank < 0.7, 0.01, 0.5),
    "3% everywhere": lambda rank: np.full_like(rank, 0.03),
    "5.05% everywhere": lambda rank: np.full_like(rank, 0.0505),
    "up and down around 5%": lambda rank: 0.0505 + 0.04 * np.cos(25 * rank),
}
SCORES: dict[str, Curve] = {
    "none": lambda rank: rank,
    "half at 0": lambda rank: np.maximum(0, 2 * rank - 1),  # as BC is
    "10 values": lambda rank: np.floor(10 * rank) / 10,
}

SPREADS = {  # of the groups' errors, as multiples of the mean
    "0.1 to 1.9": lambda rng, count: 0.1 + 1.8 * rng.beta(0.5, 0.5, count),
    "lognormal": lambda rng, count: rng.lognormal(-0.5, 1, count),
    "1 in 10 is 9 times worse": lambda rng, count: np.where(rng.random(count) < 0.1, 5, 5 / 9),
}

MIXES = [([0.94, 0.06], 2), ([0.5, 0.5], 1.2), ([0.4, 0.3, 0.15, 0.1, 0.05], 2.5)]  # of `Classes`
SAMPLES = [(500, 0), (2000, 0), (10_000, 0), (4000, 40)]  # cases and groups


class World:
    """A chance of error and a score for every rank."""

    def __init__(self, error: Curve, score: Curve = SCORES["none"]) -> None:
        self.error = error
        self.score = score
        self.scores = score(RANKS)
        self.errors = np.append(0, np.cumsum(error(RANKS)))  # among so many of the first

    def draw(
        self, rng: np.random.Generator, size: int, groups: int = 0, spread: str = "0.1 to 1.9"
    ) -> tuple:
        """Scores, correctness and groups."""
        rank = rng.random(size)
        group = np.arange(size) % max(groups, 1)
        factor = SPREADS[spread](rng, groups)[group] if groups else 1
        return self.score(rank), rng.random(size) >= factor * self.error(rank), group

    def judge(self, threshold: float) -> Outcome:
        accepted = np.searchsorted(self.scores, threshold, side="right")
        return bool(self.errors[accepted] / max(accepted, 1) > RISK), accepted / len(RANKS)


class Classes:
    """Normal classes of given shares, `apart` from each other, and their true probabilities."""

    def __init__(self, shares: list[float], apart: float) -> None:
        self.shares = np.array(shares)
        self.apart = apart
        self.population = self.draw(np.random.default_rng(1), sized(200_000, 2000))

    def draw(self, rng: np.random.Generator, size: int, groups: int = 0) -> Answers:
        """The cases of a group share a third of their noise."""
        count = len(self.shares)
        labels = rng.choice(count, size, p=self.shares)
        noise = rng.normal(size=(size, count))
        group = np.arange(size) % groups if groups else None
        if groups:
            noise = (2 / 3) ** 0.5 * noise + (1 / 3) ** 0.5 * rng.normal(size=(groups, count))[
                group
            ]
        points = self.apart * np.eye(count)[labels] + noise
        chances = softmax(self.apart * points + np.log(self.shares), axis=1)
        doubt = 1 - chances.max(axis=1)
        scores = np.where(doubt > 0.5, np.inf, doubt)
        return Answers(
            list(map(str, range(count))), chances, chances.argmax(1), labels, scores, group
        )

    def rates(self, bounds: Bounds) -> tuple[float, float, np.ndarray]:
        """The share accepted, the error among those or else 0, and each class's miss rate."""
        new = self.population
        accepted = bounds.accepts(new)
        missed = np.bincount(new.labels, accepted & new.wrong) / np.bincount(new.labels)
        return accepted.mean(), (accepted & new.wrong).sum() / max(accepted.sum(), 1), missed

    def judge(self, bounds: Bounds, classes: list[int]) -> Outcome:
        """By the error among accepted cases, and the misses of these classes."""
        accepted, error, missed = self.rates(bounds)
        return bool(error > RISK or (missed[classes] > RISK).any()), accepted

    def judge_capacity(self, answers: Answers) -> Outcome:
        """By the error rates that these cases promise for the capacity."""
        risk = risk_at_capacity(answers, Risk.of(None, capacity=CAPACITY))
        accepted, error, missed = self.rates(bounds_for_capacity(answers, CAPACITY))
        class_bounds = [risk.of_class(name) or 1 for name in answers.classes]
        return bool(error > risk.overall or (missed > class_bounds).any()), accepted


def mapie_threshold(scores: np.ndarray, correct: np.ndarray) -> float:
    """MAPIE's defaults: accepting is its positive class, so that precision is 1 − error."""
    from mapie.risk_control import BinaryClassificationController

    controller = BinaryClassificationController(
        predict_function=lambda doubt: np.column_stack([doubt, 1 - doubt]),
        risk="precision",
        target_level=1 - RISK,
        confidence_level=LEVEL,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # it warns when nothing is safe
        controller.calibrate(scores, correct.astype(int))
    valid = controller.valid_predict_params
    return 1 - float(np.min(valid)) + 1e-12 if len(valid) else -np.inf


def independent(trials: int) -> Iterator[tuple[list, list[Outcome], list[Outcome]]]:
    for errors in ERRORS:
        for ties in SCORES:
            for size in (200, 1000, 5000):
                world = World(ERRORS[errors], SCORES[ties])
                rng = np.random.default_rng(0)
                sets = [world.draw(rng, size)[:2] for _ in range(trials)]
                ours = [world.judge(safe_threshold(Cases.of(*each), RISK, ALPHA)) for each in sets]
                some = sets[: trials // MAPIE_EVERY] if find_spec("mapie") else []
                theirs = [world.judge(mapie_threshold(*cases)) for cases in some]
                yield [errors, ties, size], ours, theirs


def fixed_sequences(trials: int) -> Iterator[tuple[list, list[Outcome], list[Outcome]]]:
    """`referral_threshold`, on the sets of `independent`."""
    for errors, ties, size in product(ERRORS, SCORES, (200, 1000, 5000)):
        world = World(ERRORS[errors], SCORES[ties])
        rng = np.random.default_rng(0)
        sets = [world.draw(rng, size)[:2] for _ in range(trials)]
        yield (
            [errors, ties, size],
            [world.judge(referral_threshold(*each, risk=RISK)) for each in sets],
            [],
        )


def grouped(trials: int) -> Iterator[tuple[list, list[Outcome], list[Outcome]]]:
    for errors, spread in product(("rising to 40%", "5.05% everywhere"), SPREADS):
        for groups, each in [(12, 300), (30, 100), (40, 100), (150, 20)]:
            world = World(ERRORS[errors])
            rng = np.random.default_rng(0)
            ours = []
            naive = []
            for _ in range(trials):
                scores, correct, group = world.draw(rng, groups * each, groups, spread)
                cases = Cases.of(scores, correct, groups=group)
                ours += [world.judge(safe_threshold(cases, RISK, ALPHA))]
                naive += [world.judge(referral_threshold(scores, correct, risk=RISK))]
            yield [errors, spread, groups], ours, naive


def whole_rule(trials: int) -> Iterator[tuple[list, list[Outcome], list[Outcome]]]:
    """The peer bounds only the overall error, and is judged by the same classes as ours."""
    for shares, apart in MIXES:
        world = Classes(shares, apart)
        for size, groups in SAMPLES:
            rng = np.random.default_rng(0)
            ours = []
            theirs = []
            for trial in range(trials):
                answers = world.draw(rng, size, groups)
                bounds = safe_bounds(answers, Risk.of(RISK))
                ours.append(world.judge(bounds, bounds.protected))
                if find_spec("mapie") and trial % MAPIE_EVERY == 0:
                    threshold = mapie_threshold(answers.scores.clip(max=1), ~answers.wrong)
                    plain = Bounds(threshold, np.full(len(shares), np.inf), [])
                    theirs.append(world.judge(plain, bounds.protected))
            yield (
                [", ".join(f"{each:.0%}" for each in shares), size, groups or "none"],
                ours,
                theirs,
            )


def at_capacity(trials: int) -> Iterator[tuple[list, list[Outcome], list[Outcome]]]:
    for (shares, apart), (size, groups) in product(MIXES, SAMPLES):
        world, rng = Classes(shares, apart), np.random.default_rng(0)
        ours = [world.judge_capacity(world.draw(rng, size, groups)) for _ in range(trials)]
        yield [", ".join(f"{each:.0%}" for each in shares), size, groups or "none"], ours, []


def on_average(trials: int) -> Iterator[dict]:
    """Means over the calibration sets. A class counts in the sets that protect it."""
    for (shares, apart), (size, groups) in product(MIXES, SAMPLES):
        world, rng = Classes(shares, apart), np.random.default_rng(0)
        rules = [
            bounds_on_average(world.draw(rng, size, groups), Risk.of(RISK)) for _ in range(trials)
        ]
        accepted, error, missed = map(np.array, zip(*map(world.rates, rules), strict=True))
        is_protected = [np.isin(range(len(shares)), each.protected) for each in rules]
        yield {
            "Classes": ", ".join(f"{each:.0%}" for each in shares),
            "Cases": size,
            "Groups": groups or "none",
            "Accepted": f"{accepted.mean():.1%}",
            "Error": f"{error.mean():.2%}",
            "Worst class": f"{pd.DataFrame(missed).where(np.array(is_protected)).mean().max():.2%}",
        }


def summary(outcomes: list[Outcome]) -> list[str]:
    return [f"{share:.1%}" for share in np.mean(outcomes, axis=0)] if outcomes else ["", ""]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    trials = parser.parse_args().trials
    held = True
    for study, keys, peer in [
        (independent, ["True error", "Ties", "Cases"], "MAPIE"),
        (fixed_sequences, ["True error", "Ties", "Cases"], "None"),
        (grouped, ["True error", "Spread", "Groups"], "Groups ignored"),
        (whole_rule, ["Classes", "Cases", "Groups"], "MAPIE"),
        (at_capacity, ["Classes", "Cases", "Groups"], "None"),
    ]:
        names = [*keys, "Broken", "Accepted", f"{peer}: broken", f"{peer}: accepted"]
        rows = []
        for values, ours, theirs in each_of(study(trials)):
            rows.append(values + summary(ours) + summary(theirs))
            broken = sum(exceeded for exceeded, _ in ours)
            is_an_estimate = study is grouped and values[-1] < GROUPS_TO_PROMISE
            by_chance = binomtest(broken, trials, ALPHA, alternative="greater").pvalue
            held &= is_an_estimate or by_chance > SIGNIFICANT
        table = pd.DataFrame(rows, columns=names)
        print(study.__name__, markdown(table.loc[:, (table != "").any()]), sep="\n", flush=True)
    print("on_average", markdown(pd.DataFrame(each_of(on_average(trials)))), sep="\n")
    return 0 if held else 1


if __name__ == "__main__":
    raise SystemExit(main())
