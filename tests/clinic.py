"""The uncertainty study's jobs, called in this process, which spares the time to start them."""

from contextlib import chdir
from dataclasses import dataclass
from inspect import signature
from pathlib import Path

import numpy as np
import pandas as pd

from ambiguity import Results, storage
from ambiguity.datasets.plan import DESCRIPTIONS
from ambiguity.datasets.prepare import prepare
from ambiguity.decisions.pairs import compare
from ambiguity.decisions.plan import TABLES, TABLES_OF_A_RULE
from ambiguity.decisions.review import choose_samples
from ambiguity.decisions.scoring import score, score_elsewhere
from ambiguity.models.fitting import train
from ambiguity.models.samples import sample
from ambiguity.storage import parse
from ambiguity.studies import make_plan
from ambiguity.workflow import paths
from ambiguity.workflow.runner import PLACES

JOBS = {
    "prepare": prepare,
    "train": train,
    "sample": sample,
    "score": score,
    "score_elsewhere": score_elsewhere,
    "review": choose_samples,
    "compare": compare,
}
FURTHER = ("review", "compare")  # which run only where a test asks for them
OUTPUTS = {  # those that are not `paths.part(rule, name)`
    ("prepare", "out"): paths.DATASET,
    ("train", "out"): paths.MODEL,
    ("sample", "out"): paths.part("sample", "samples"),
    ("score", "out"): paths.DECIDER,
    ("compare", "out"): paths.part("compare", "comparisons"),
}
TABLES_OF = {"prepare": DESCRIPTIONS, "score": TABLES + TABLES_OF_A_RULE, "score_elsewhere": TABLES}


def call(rule, key, job, at_boundary):
    """As Snakemake does, it deletes a job's outputs before it starts that."""
    spec, *files = signature(JOBS[rule]).parameters.values()
    tables = [paths.part(rule, name).format(key=key) for name in TABLES_OF.get(rule, ())]
    arguments = {}
    for file in files:
        output = OUTPUTS.get((rule, file.name), paths.part(rule, file.name)).format(key=key)
        outputs = tables if file.name == "tables" else [output]
        given = job.inputs.get(file.name, outputs)
        found = [Path(each) for each in ([given] if isinstance(given, str) else given)]
        arguments[file.name] = found if file.annotation == list[Path] else next(iter(found), None)
        for each in found if file.name not in job.inputs else ():
            each.unlink(missing_ok=True)
    at_boundary()
    JOBS[rule](parse(spec.annotation, job.spec), **arguments)
    at_boundary()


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
        plan = make_plan(config, out / "config.yaml")
        with chdir(out):
            storage.write_json(PLACES, plan.places | {"device": "cpu", "gpus": [], "folder": "."})
            for rule in (rule for rule in JOBS if rule in further or rule not in FURTHER):
                for key, job in plan.jobs[rule].items():
                    call(rule, key, job, at_boundary)
            for name in (name for rule in ("score", *further) for name in plan.merges()[rule]):
                merged = storage.concatenated([Path(part) for part in plan.tables[name].parts])
                storage.write_table(Path(paths.TABLE.format(key=name)), merged)
        return Results(out)
