"""Invented patients, and the uncertainty study on them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.jobs import run_jobs


@dataclass
class Clinic:
    folder: Path

    @staticmethod
    def patients(size, seed=0):
        """With the true chance of being ill, as `p_ill`."""
        rng = np.random.default_rng(seed)
        table = pd.DataFrame(
            {
                "weight": rng.normal(70, 10, size).round(1),
                "age": rng.integers(20, 80, size),
                "city": rng.choice(["Gent", "Zürich"], size),
            }
        )
        logit = (table["weight"] - 70) / 2.5 + 2 * (table["city"] == "Gent") - 1
        chance = 1 / (1 + np.exp(-logit))
        return table.assign(
            p_ill=chance, outcome=np.where(rng.random(size) < chance, "ill", "well")
        )

    def study(
        self, table, study, other=None, *, out=None, at_boundary=lambda: None, further=(), **dataset
    ):
        """The results of one study on `table`, and on `other` as a further test set."""
        out = out or self.folder / f"results{len(list(self.folder.glob('results*')))}"
        out.mkdir(exist_ok=True)
        scored = {"probabilities": "p_ill"}
        datasets = []
        for name, frame in {"trial": table, "other": other}.items():
            if frame is not None:
                frame.to_csv(out / f"{name}.csv", index=False)
                keys = {"name": name, "kind": "table", "path": f"{name}.csv", "label": "outcome"}
                datasets.append(keys | scored | dataset)
        config = {"datasets": datasets, "uncertainty": {"dataset": "trial"} | study}
        return run_jobs(config, out, further, at_boundary)
