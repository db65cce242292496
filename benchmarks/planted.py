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

    def sites(self) -> tuple[pd.DataFrame, np.ndarray]:
        """Rows in order of a few sites, each of which shows every class in a way of its own."""
        count = self.random.integers(5, 13)
        site = np.sort(self.random.integers(count, size=self.rows))
        labels = self.labels(self.rows)
        offsets = self.random.uniform(0.6, 1.2) * self.noise(count * len(self.shares))
        return self.table(labels, offsets[site * len(self.shares) + labels]), site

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


def numbered_speakers(problem: Problem) -> pd.DataFrame:
    """Their numbers rise with one of the features."""
    frame, site = problem.sites()
    return problem.shuffled(frame.assign(x0=frame["x0"] + site, q7=site))


def speakers_in_order(problem: Problem) -> pd.DataFrame:
    return problem.sites()[0]


def patients_at_sites(problem: Problem) -> pd.DataFrame:
    frame, site = problem.sites()
    person = frame.groupby([site, "outcome"]).cumcount().to_numpy() // 4
    person = pd.factorize(pd.MultiIndex.from_arrays([site, frame["outcome"], person]))[0]
    frame[frame.filter(like="x").columns] += 1.5 * problem.noise(person.max() + 1)[person]
    return problem.shuffled(frame.round(3).assign(q7=[f"site {s}" for s in site], q8=person * 3))


def class_in_a_stem(problem: Problem) -> pd.DataFrame:
    """Most names begin with a code for their class."""
    frame = problem.plain()
    codes = frame["outcome"].where(problem.random.random(len(frame)) < 0.8, "img")
    return frame.assign(q7=[f"{code}_{row}.png" for row, code in enumerate(codes)])


def unmeasured(problem: Problem) -> pd.DataFrame:
    """A useful column is empty for most of the smallest class."""
    frame = problem.plain()
    codes = pd.factorize(frame["outcome"], sort=True)[0]
    is_empty = (codes == problem.shares.argmin()) & (problem.random.random(len(frame)) < 0.6)
    return frame.assign(q7=pd.Series(problem.random.normal(codes)).round(2).mask(is_empty))


def few_copies(problem: Problem) -> pd.DataFrame:
    frame = problem.plain()
    return problem.shuffled(pd.concat([frame, frame[: len(frame) // 25]]))


def informative_category(problem: Problem) -> pd.DataFrame:
    """Each of its many values leans towards one class."""
    frame = problem.plain()
    count = len(frame) // 12
    codes = pd.factorize(frame["outcome"], sort=True)[0]
    values = problem.random.integers(count, size=len(frame))
    leaning = values - values % len(problem.shares) + codes
    values = np.where(problem.random.random(len(frame)) < 0.5, leaning, values)
    return frame.assign(q7=[f"shop {value}" for value in values])


def sites_in_a_stem(problem: Problem) -> pd.DataFrame:
    frame, site = problem.sites()
    names = [f"2024-{'KMPRSTVWXYZQ'[each]}{each}-{row:05}" for row, each in enumerate(site)]
    return problem.shuffled(frame.assign(q7=names))


def uneven_sites(problem: Problem) -> pd.DataFrame:
    """They stand one after another, and the last has a fifth of the first's rows."""
    frame, site = problem.sites()
    is_kept = problem.random.random(len(frame)) > 0.8 * site / site.max()
    return frame.assign(q7=[f"St {each}" for each in site])[is_kept]


def pairs_beside_a_category(problem: Problem) -> pd.DataFrame:
    """A third of the cases have two rows, and a category shows plainly in the features."""
    cases = problem.plain()[: 3 * problem.rows // 4]
    place = problem.random.integers(12, size=len(cases))
    cases[cases.filter(like="x").columns] += problem.noise(12)[place]
    cases = cases.assign(place=[f"p{each}" for each in place], q7=[f"L{i}" for i in cases.index])
    frame = pd.concat([cases, cases[: len(cases) // 3]])
    frame[frame.filter(like="x").columns] += 0.6 * problem.noise(len(frame))
    return problem.shuffled(frame.round(3))


def speakers_within_classes(problem: Problem) -> pd.DataFrame:
    return problem.sites()[0].sort_values("outcome", kind="stable")


def unmeasured_together(problem: Problem) -> pd.DataFrame:
    frame = unmeasured(problem)
    return frame.assign(q8=frame["q7"] + problem.random.normal(size=len(frame)).round(2))


def copies_with_few_numbers(problem: Problem) -> pd.DataFrame:
    """All but two columns are small whole numbers."""
    frame = copied(problem)
    whole = frame.filter(like="x").columns[2:]
    return frame.assign(**frame[whole].round())


def class_in_a_folder(problem: Problem) -> pd.DataFrame:
    frame = problem.plain()
    names = [f"scans/{name}/{name[::-1]} ({row}).jpg" for row, name in enumerate(frame["outcome"])]
    return frame.assign(q7=names).sort_values("q7")


def rating_scales(problem: Problem) -> pd.DataFrame:
    """All columns are whole numbers from 1 to 7, and follow three common factors."""
    frame = problem.plain()
    numbers = frame.filter(like="x")
    factors = problem.noise(len(frame))[:, :3] @ problem.noise(3)
    return frame.assign(**(0.6 * (numbers + factors) + 4).round().clip(1, 7))


GROUP = ("group", "q7", "grouped")
SITE = ("group", "q7", "both figures")
ORDER = ("order", None, "grouped")
COPIES = ("copies", None, "grouped")
LEAK = ("leak", "q7", "left out")
GAPS = ("leak", "q7", "gaps hidden")

# Each table with what is to be done about it. The search was designed on the first set alone.
DEVELOPMENT = {
    numbered_people: {GROUP},
    named_people: {GROUP},
    people_in_a_stem: {GROUP},
    people_in_order: {ORDER},
    copied: {COPIES},
    nearly_copied: {COPIES},
    drifting: {("time", "q7", "ordered")},
    restated: {LEAK},
    filled: {LEAK},
    numbered_speakers: {SITE},
    speakers_in_order: {ORDER},
    patients_at_sites: {SITE, ("group", "q8", "grouped")},
    unmeasured: {GAPS},
    few_copies: {COPIES},
    Problem.plain: set(),
    sorted_by_label: set(),
    sorted_by_features: set(),
    coarse: set(),
    harmless_clues: set(),
    class_in_a_stem: set(),
    informative_category: set(),
}
HELD_OUT = {
    sites_in_a_stem: {SITE},
    uneven_sites: {SITE},
    pairs_beside_a_category: {GROUP},
    speakers_within_classes: {ORDER},
    unmeasured_together: {GAPS, ("leak", "q8", "gaps hidden")},
    copies_with_few_numbers: {COPIES},
    class_in_a_folder: set(),
    rating_scales: set(),
}
