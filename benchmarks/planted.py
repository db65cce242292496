"""Simulated tables, each with one planted pitfall or none, and fresh rows that show the truth."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Problem:
    """Classes of unequal size, with noise columns and a category. All of it is drawn at random."""

    random: np.random.Generator
    rows: int
    centres: np.ndarray  # (classes, width)
    shares: np.ndarray

    @classmethod
    def drawn(cls, seed: int) -> "Problem":
        random = np.random.default_rng(seed)
        classes = random.choice([2, 2, 3, 5])
        width = random.integers(6, 30)
        centres = random.normal(size=(classes, width)) * (random.random(width) < 0.6)
        centres *= random.uniform(1.0, 2.0) / np.linalg.norm(centres[0] - centres[1]).clip(0.5)
        rows = int(random.choice([400, 800, 1500, 4000]))
        return cls(random, rows, centres, random.dirichlet(np.full(classes, 8)))

    def labels(self, count: int) -> np.ndarray:
        return self.random.choice(len(self.shares), count, p=self.shares)

    def table(self, labels: np.ndarray, offsets: np.ndarray | float = 0) -> pd.DataFrame:
        points = self.centres[labels] + offsets + self.noise(len(labels))
        ward = self.random.choice(list("ABCD"), len(labels))
        frame = pd.DataFrame(points.round(3)).add_prefix("x")
        return frame.assign(ward=ward, outcome=[f"c{label}" for label in labels])

    def noise(self, count: int) -> np.ndarray:
        return self.random.normal(size=(count, self.centres.shape[1]))

    def plain(self) -> pd.DataFrame:
        return self.table(self.labels(self.rows))

    def people(self) -> tuple[pd.DataFrame, np.ndarray]:
        """Rows in order of person, each of whom has one class and a fingerprint."""
        count = self.rows // self.random.integers(5, 20)
        person = np.sort(self.random.integers(count, size=self.rows))
        offsets = self.random.uniform(1, 2) * self.noise(count)
        return self.table(self.labels(count)[person], offsets[person]), person

    def shuffled(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame.iloc[self.random.permutation(len(frame))]


def numbered_people(problem: Problem) -> pd.DataFrame:
    frame, person = problem.people()
    return problem.shuffled(frame.assign(q7=problem.random.permutation(9000)[person]))


def named_people(problem: Problem) -> pd.DataFrame:
    frame, person = problem.people()
    return problem.shuffled(frame.assign(q7=[f"K-{each * 7:x}" for each in person]))


def people_in_a_stem(problem: Problem) -> pd.DataFrame:
    frame, person = problem.people()
    return problem.shuffled(frame.assign(q7=[f"rec_S{p}_{row}" for row, p in enumerate(person)]))


def people_in_order(problem: Problem) -> pd.DataFrame:
    return problem.people()[0]


def copied(problem: Problem, jitter: float = 0) -> pd.DataFrame:
    distinct = problem.plain()[: problem.rows // 2]
    frame = distinct.iloc[problem.random.integers(len(distinct), size=problem.rows)].copy()
    frame[frame.filter(like="x").columns] += (jitter * problem.noise(problem.rows)).round(3)
    return frame


def nearly_copied(problem: Problem) -> pd.DataFrame:
    return copied(problem, jitter=0.1)


def drifting(problem: Problem, rows: int | None = None) -> pd.DataFrame:
    """The classes' centres turn, as far apart as ever. Further rows continue the turn."""
    rows = rows or problem.rows
    labels = problem.labels(rows)
    centres = problem.centres - problem.centres.mean(axis=0)
    other = centres @ np.linalg.qr(problem.noise(centres.shape[1])).Q
    angle = np.arange(rows)[:, None] / problem.rows * problem.random.uniform(2, 4)
    turned = 1.5 * (np.cos(angle) * centres[labels] + np.sin(angle) * other[labels])
    frame = problem.table(labels, turned - problem.centres[labels])
    dates = pd.date_range("2019-03-01", periods=rows, freq="7h")
    return frame.assign(q7=dates.strftime("%d.%m.%Y %H:%M"))


def restated(problem: Problem) -> pd.DataFrame:
    frame = problem.plain()
    codes = pd.factorize(frame["outcome"])[0]
    return frame.assign(q7=np.where(problem.random.random(len(frame)) < 0.01, 0, codes))


def filled(problem: Problem) -> pd.DataFrame:
    frame = problem.plain()
    own = frame["outcome"] == frame["outcome"].mode()[0]
    is_filled = own & (problem.random.random(len(frame)) < 0.1 / own.mean())
    return frame.assign(q7=pd.Series(problem.random.normal(size=len(frame))).where(is_filled))


def sorted_by_label(problem: Problem) -> pd.DataFrame:
    frame = problem.plain().sort_values("outcome")
    return frame.assign(id=np.arange(len(frame)))


def sorted_by_features(problem: Problem) -> pd.DataFrame:
    strongest = f"x{np.ptp(problem.centres, axis=0).argmax()}"
    frame = problem.plain().sort_values(["ward", strongest])
    return frame.assign(id=np.arange(len(frame)))


def coarse(problem: Problem) -> pd.DataFrame:
    """Equal rows arise by chance, and the label follows from them."""
    frame = problem.plain().filter(regex="^x[0-4]$").round().clip(-2, 2)
    return frame.assign(outcome=(frame.prod(axis=1) + frame["x0"] > frame["x1"]).astype(int))


def harmless_clues(problem: Problem) -> pd.DataFrame:
    """A date, a clinic and gaps that say nothing, a twin of a column, and a strong fair one."""
    frame = problem.plain()
    rows = len(frame)
    level = frame["x0"].rank(pct=True).mul(12).round()
    return frame.assign(
        seen=pd.date_range("2020-01-01", periods=rows).astype("str"),
        clinic=problem.random.integers(30, size=rows),
        x1=frame["x1"].mask(problem.random.random(rows) < 0.8),
        level=level,
        grade=[f"grade {each:.0f}" for each in level],
        marker=3.5 * (frame["outcome"] == "c0") + problem.random.normal(size=rows),
    )


PLANTED = {  # each with the kinds of finding that guard against it
    numbered_people: {"group"},
    named_people: {"group"},
    people_in_a_stem: {"group"},
    people_in_order: {"order"},
    copied: {"copies"},
    nearly_copied: {"copies"},
    drifting: {"time"},
    restated: {"leak"},
    filled: {"leak"},
}
SOUND = [Problem.plain, sorted_by_label, sorted_by_features, coarse, harmless_clues]
