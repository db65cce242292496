"""python -m benchmarks.simulate_referral [--trials 1000]: does the referral promise hold?

Draws calibration sets from worlds whose true error is known at every threshold, and counts how
often the chosen threshold exceeds the risk. Where MAPIE is installed, its controller gets the
same sets. Exits with 1 if a promise is broken significantly more often than it allows.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from importlib.util import find_spec

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from ambiguity.methods.referral.cases import Risk
from ambiguity.methods.referral.threshold import calibrate, referral_threshold
from benchmarks.suite.markdown import markdown

RISK = 0.05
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


class World:
    """A chance of error and a score for every rank."""

    def __init__(self, error: Curve, score: Curve = SCORES["none"]) -> None:
        self.error = error
        self.score = score
        self.scores = score(RANKS)
        self.errors = np.append(0, np.cumsum(error(RANKS)))  # among so many of the first

    def draw(self, rng: np.random.Generator, size: int, groups: int = 0) -> tuple:
        """Scores, correctness and groups. A group's errors are 0.1 to 1.9 times the mean's."""
        rank = rng.random(size)
        group = np.arange(size) % max(groups, 1)
        factor = 0.1 + 1.8 * rng.beta(0.5, 0.5, groups)[group] if groups else 1
        return self.score(rank), rng.random(size) >= factor * self.error(rank), group

    def judge(self, threshold: float, *, of_all: bool = False) -> Outcome:
        accepted = np.searchsorted(self.scores, threshold, side="right")
        error = self.errors[accepted] / (len(RANKS) if of_all else max(accepted, 1))
        return bool(error > RISK), accepted / len(RANKS)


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
                ours = [world.judge(referral_threshold(*cases, risk=RISK)) for cases in sets]
                some = sets[: trials // MAPIE_EVERY] if find_spec("mapie") else []
                theirs = [world.judge(mapie_threshold(*cases)) for cases in some]
                yield [errors, ties, size], ours, theirs


def grouped(trials: int) -> Iterator[tuple[list, list[Outcome], list[Outcome]]]:
    for errors in ("rising to 40%", "1%, then 50%", "5.05% everywhere"):
        for groups, each in [(12, 500), (150, 40), (500, 12), (2000, 3)]:
            world = World(ERRORS[errors])
            rng = np.random.default_rng(0)
            ours = []
            naive = []
            for _ in range(trials):
                scores, correct, group = world.draw(rng, groups * each, groups)
                ours += [world.judge(referral_threshold(scores, correct, risk=RISK, groups=group))]
                naive += [world.judge(referral_threshold(scores, correct, risk=RISK))]
            yield [errors, groups, each], ours, naive


def by_class(trials: int) -> Iterator[tuple[list, list[Outcome], list[Outcome]]]:
    """One class in ten is rare and often mistaken; the others are always right."""
    world = World(lambda rank: 0.5 * rank)
    for size, groups in [(1000, 0), (5000, 0), (5000, 500)]:
        rng = np.random.default_rng(0)
        ours = []
        overall = []
        for _ in range(trials):
            scores, correct, group = world.draw(rng, size, groups)
            rare = rng.random(size) < 0.1
            group = group if groups else None
            for outcomes, risk in [(ours, {"True": RISK}), (overall, RISK)]:
                rule = calibrate(scores, correct | ~rare, rare, risk=Risk.of(risk), groups=group)
                outcomes += [world.judge(rule.threshold if rule.promised else -np.inf, of_all=True)]
        yield ["rare class", size, groups or "none"], ours, overall


def summary(outcomes: list[Outcome]) -> list[str]:
    return [f"{share:.1%}" for share in np.mean(outcomes, axis=0)] if outcomes else ["", ""]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    trials = parser.parse_args().trials
    held = True
    for study, keys, peer in [
        (independent, ["True error", "Ties", "Cases"], "MAPIE"),
        (grouped, ["True error", "Groups", "Cases each"], "Groups ignored"),
        (by_class, ["Risk on", "Cases", "Groups"], "Overall risk"),
    ]:
        names = [*keys, "Broken", "Accepted", f"{peer}: broken", f"{peer}: accepted"]
        rows = []
        for values, ours, theirs in study(trials):
            rows.append(values + summary(ours) + summary(theirs))
            broken = sum(exceeded for exceeded, _ in ours)
            held &= binomtest(broken, trials, 1 - LEVEL, alternative="greater").pvalue > SIGNIFICANT
        print(markdown(pd.DataFrame(rows, columns=names)))
    return 0 if held else 1


if __name__ == "__main__":
    raise SystemExit(main())
