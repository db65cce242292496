"""Noisy worlds from which any number of fresh cases can be drawn.

In each, the classes overlap so much that a good classifier is wrong on a tenth of the cases or
more, and a figure that is fitted on its own rows shows.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

LABEL = "outcome"
INFORMATIVE = 6
FEATURES = [*(f"x{index}" for index in range(INFORMATIVE)), "noise", "kind"]
MODELS = ("stack", "network", "given")
AIMS = {  # as keywords of `analyze` and of the estimator alike
    "promise": {},
    "on-average": {"on_average": True},
    "capacity": {"capacity": 0.3},
    "only": {"only": ["0"]},
}


@dataclass(frozen=True)
class World:
    """Each class is a normal cloud, seen through a bend, beside a useless number and category."""

    shares: tuple[float, ...]  # of the classes
    radius: float  # the distance of each class's centre from the middle
    group_size: int = 1  # a group's rows have one class, and share most of their noise
    clinics: int = 0  # that recur, are named to no route, and each show the classes their own way
    drift: float = 0  # how far the clouds move over as many rows as the training data have
    stray: float = 0  # how far the useless number of new rows lies from that of old ones
    is_dated: bool = False  # rows have two dates whose span tells the class, and the export's year
    steps: int = 0  # of a noisy tone beside the columns, at any phase, whose pitch tells the class
    rows: int = 2000  # to learn from
    study: dict = field(default_factory=dict)  # keys of its uncertainty study
    aim: dict = field(default_factory=dict)  # one of `AIMS`
    models: tuple[str, ...] = MODELS  # that should decide on it

    @property
    def options(self) -> dict[str, str]:
        """What its user would tell `analyze`."""
        group = {"group": "patient"} if self.group_size > 1 else {}
        return {"label": LABEL} | group | ({"time": "day"} if self.drift else {})

    @property
    def columns(self) -> list[str]:
        """What its user would give an estimator."""
        further = ["opened", "closed", "export"] if self.is_dated else []
        further += ["clinic"] if self.clinics else []
        further += [f"t{step}" for step in range(self.steps)]
        return [*FEATURES, *further, *(["day"] if self.drift else [])]

    def draw(
        self, random: np.random.Generator, size: int, *, is_new: bool, site: int = 0
    ) -> pd.DataFrame:
        """New rows follow the old ones in time. A further `site` measures with offset and noise."""
        groups = np.arange(size) // self.group_size
        labels = random.choice(len(self.shares), groups[-1] + 1, p=self.shares)[groups]
        points = random.normal(size=(size, INFORMATIVE))
        if self.group_size > 1:
            shared = random.normal(size=(groups[-1] + 1, INFORMATIVE))[groups]
            points = 0.3 * points + (1 - 0.3**2) ** 0.5 * shared
        points += self._centres()[labels]
        if self.clinics:
            clinics = random.integers(self.clinics, size=size)
            ways = np.random.default_rng(0).normal(
                size=(self.clinics, len(self.shares), INFORMATIVE)
            )
            points += 0.8 * ways[clinics, labels]
        time = np.linspace(1, 1.25, size) if is_new else np.linspace(0, 1, size)
        points[:, 0] += self.drift * time
        points[:, 1] += 0.3 * points[:, 2] ** 2
        points[:, 3] += 3 * site
        points += site * random.normal(0, 0.5, points.shape)

        frame = pd.DataFrame(points.round(3), columns=FEATURES[:INFORMATIVE])
        frame["noise"] = random.normal(self.stray * is_new, 1, size).round(3)
        frame["kind"] = random.choice(["north", "south", "west"], size)
        if self.group_size > 1:
            frame["patient"] = np.strings.add(f"{random.integers(10**9)}-", groups.astype(str))
        if self.clinics:
            frame["clinic"] = clinics
        if self.drift:
            frame["day"] = (1000 * time).astype(int)
        if self.is_dated:
            opened = pd.Timestamp("2020") + pd.to_timedelta(random.integers(0, 1000, size), "D")
            closed = opened + pd.to_timedelta(random.poisson(10 + 3 * labels), "D")
            frame["opened"] = opened.strftime("%d.%m.%y")
            frame["closed"] = closed.strftime("%d%b%Y").str.upper()
            frame["export"] = 2023 + is_new
        if self.steps:
            pitches = random.normal(0.5 + 0.15 * labels, 0.1)[:, None]
            tones = np.sin(pitches * np.arange(self.steps) + random.uniform(0, 7, (size, 1)))
            tones += random.normal(0, 0.5, tones.shape)
            frame = frame.join(pd.DataFrame(tones.round(3)).add_prefix("t"))
        return frame.assign(**{LABEL: labels})

    def _centres(self) -> np.ndarray:
        """The same in every draw. Up to six classes lie equally far from each other."""
        random = np.random.default_rng(0)
        count = len(self.shares)
        directions = random.normal(size=(max(count, INFORMATIVE), INFORMATIVE))
        if count <= INFORMATIVE:
            directions = np.linalg.qr(directions)[0][:count]
            directions -= directions.mean(axis=0)
        return self.radius * directions / np.linalg.norm(directions, axis=1, keepdims=True)


WORLDS = {
    "independent": World((0.5, 0.3, 0.2), radius=1.5),
    "grouped": World((0.5, 0.5), radius=1.1, group_size=4, rows=4000),
    "recurring groups": World((0.5, 0.5), radius=0.7, clinics=6, models=("stack", "network")),
    "in time": World((0.6, 0.4), radius=1.1, drift=0.5),
    "rare class": World((0.94, 0.06), radius=1.2),
    "many classes": World((0.05,) * 20, radius=4.2, study={"recalibrate": True}),
    # A network reads the export's year, and must refer these rows.
    "dated": World((0.5, 0.5), radius=1.1, is_dated=True, models=("stack", "given")),
    "signal": World((0.5, 0.5), radius=0.8, steps=48, rows=1000, models=("stack",)),
    # Only the stack can ignore a column. Any other model must refer these rows.
    "stray column": World((0.5, 0.5), radius=1.1, stray=1000, models=("stack",)),
}
