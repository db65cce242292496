"""The uncertainty study's jobs, called in this process, which spares the time to start them."""

from collections.abc import Callable, Sequence
from contextlib import chdir
from inspect import signature
from pathlib import Path

from ambiguity import Results, storage
from ambiguity.datasets.plan import DESCRIPTIONS
from ambiguity.datasets.prepare import prepare
from ambiguity.decisions.pairs import compare
from ambiguity.decisions.plan import TABLES, TABLES_OF_A_RULE
from ambiguity.decisions.review import choose_samples
from ambiguity.decisions.scoring import score, score_external
from ambiguity.models.fitting import train
from ambiguity.models.samples import sample
from ambiguity.storage import parse
from ambiguity.studies import make_plan
from ambiguity.workflow import paths
from ambiguity.workflow.merge import merge
from ambiguity.workflow.plan import Job
from ambiguity.workflow.runner import PLACES
from ambiguity.workflow.specs import MergeSpec

JOBS = {
    "prepare": prepare,
    "train": train,
    "sample": sample,
    "score": score,
    "score_external": score_external,
    "review": choose_samples,
    "compare": compare,
}
FURTHER = ("review", "compare")  # which run only where they are asked for
OUTPUTS = {  # those that are not `paths.part(rule, name)`
    ("prepare", "out"): paths.DATASET,
    ("train", "out"): paths.MODEL,
    ("sample", "out"): paths.part("sample", "samples"),
    ("score", "out"): paths.DECIDER,
    ("compare", "out"): paths.part("compare", "comparisons"),
}
TABLES_OF = {"prepare": DESCRIPTIONS, "score": TABLES + TABLES_OF_A_RULE, "score_external": TABLES}


def run_jobs(
    config: dict, out: Path, further: Sequence[str] = (), at_boundary: Callable = lambda: None
) -> Results:
    """Run a config that lies in `out`. `at_boundary` is called before and after each job."""
    plan = make_plan(config, out / "config.yaml")
    with chdir(out):
        storage.write_json(PLACES, plan.places | {"device": "cpu", "gpus": [], "folder": "."})
        for rule in (rule for rule in JOBS if rule in further or rule not in FURTHER):
            for key, job in plan.jobs[rule].items():
                _call(rule, key, job, at_boundary)
        merges = plan.merges()
        for name in (name for rule in ("prepare", "score", *further) for name in merges[rule]):
            parts = [Path(part) for part in plan.tables[name].parts]
            merge(MergeSpec([name]), parts, [Path(paths.TABLE.format(key=name))])
    return Results(out)


def _call(rule: str, key: str, job: Job, at_boundary: Callable) -> None:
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
