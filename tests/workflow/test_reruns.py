"""After each kind of change, exactly the jobs that it bears on would run."""

import os
import shutil
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import yaml

from ambiguity.sleep.simulate import simulated_files

pytestmark = pytest.mark.slow

CONFIG = {
    "datasets": [
        {"name": "trial", "kind": "table", "path": "trial.csv", "label": "outcome"},
        {"name": "nights", "kind": "sleep", "path": "nights"},
    ],
    "uncertainty": [
        {"dataset": "trial", "name": "a", "train_fractions": [1.0], "epochs": 1, "passes": 20}
    ],
    "synthetic": [
        {
            "kind": "dsc",
            "separations": [0.5, 1.0],
            "repeats": 2,
            "size": 200,
            "classifiers": ["naive-bayes"],
        }
    ],
}
MERGES = ("merge", "claims", "figures claims")  # whatever follows from their parts


def run_jobs(*rules, train=1, seed=0):
    key = f"a/dropout0.6-train{train}-class1-seed{seed}"
    return {f"{rule} {key}" + "/on-trial" * (rule in ("sample", "score")) for rule in rules}


def pages(*sections):
    return {"page", *(f"figures {section}" for section in sections)}


def setting(study, **values):
    def change(project):
        config = deepcopy(CONFIG)
        config[study][0] |= values
        project.configure(config)

    return change


def flags(*words):
    return lambda project: words


def code(file, old, new):
    def change(project):
        path = project.folder / "install/src/ambiguity" / file
        assert old in path.read_text("utf-8")
        path.write_text(path.read_text("utf-8").replace(old, new, 1), "utf-8")

    return change


def add_night(project, number=3):
    for end, content in zip(("PSG", "Hypnogram"), simulated_files(number, 70), strict=True):
        (project.folder / "nights" / f"night{number}-{end}.edf").write_bytes(content)


def older_table(project):
    """Of the same size, too."""
    file = project.folder / "trial.csv"
    file.write_text(file.read_text().replace("well", "sick", 1))
    os.utime(file, (1e9, 1e9))


def retyped(project):
    text = yaml.safe_dump(CONFIG, sort_keys=True).replace("- 1.0\n", "- 1\n")
    assert text.count("- 1\n") == 2
    project.configure(f"# A comment.\n{text}")
    code("decisions/scoring.py", '"""The jobs', '# A comment.\n"""Now the jobs')(project)


SCORING = run_jobs("score", "review") | pages("uncertainty")
BRANCH = ("train", "sample", "score")
CASES = {
    "bins": (setting("uncertainty", bins=10), SCORING, "changed: bins"),
    "passes": (setting("uncertainty", passes=30), run_jobs("sample") | SCORING, "changed: passes"),
    "one more fraction": (
        setting("uncertainty", train_fractions=[0.5, 1]),
        run_jobs(*BRANCH, train=0.5) | pages("uncertainty"),
        "no result yet",
    ),
    "one more seed": (
        setting("uncertainty", seeds=[0, 1]),
        run_jobs(*BRANCH, seed=1) | {"compare trial"} | pages("uncertainty"),
        "no result yet",
    ),
    "one more DSC value": (
        setting("synthetic", separations=[0.5, 1, 2]),
        {"dsc absolute/d5-s2-c1-n200"} | pages("synthetic"),
        "no result yet",
    ),
    "one more night": (
        add_night,
        {"recording nights/night3-PSG.edf", "prepare nights", "stage_features nights"}
        | pages("sleep"),
        "no result yet",
    ),
    "a value removed": (
        setting("synthetic", separations=[1]),
        pages("synthetic"),
        "inputs were added or removed",
    ),
    "a source replaced by an older file": (
        older_table,
        {"prepare trial"} | run_jobs(*BRANCH) | SCORING,
        "changed: its files",
    ),
    "a figure's code": (
        code("decisions/section.py", 'TITLE = "', 'TITLE = "Now: '),
        pages("uncertainty"),
        "changed: its code",
    ),
    "the sampler's code": (
        code("methods/sampling/sample.py", "\ndef sample(", "\nNEW = 1\n\n\ndef sample("),
        run_jobs("sample") | SCORING,
        "changed: its code",
    ),
    "one job's spec": (
        code(
            "decisions/specs.py",
            "class ReviewSpec:\n    count: int\n",
            "class ReviewSpec:\n    count: int\n    new: int = 1\n",
        ),
        run_jobs("review") | pages("uncertainty"),
        "changed: new",
    ),
    "comments, reordered keys, and 1 for 1.0": (retyped, set(), "Nothing to be done"),
    "other cores and another device": (
        flags("--cores", "8", "--config", "device=cuda"),
        set(),
        "Nothing to be done",
    ),
}


@pytest.fixture(scope="module")
def finished(new_project):
    project, rng = new_project(), np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(300, 3)), columns=["x", "y", "z"])
    rows["outcome"] = np.where(rows["x"] > 0, "sick", "well")
    rows.to_csv(project.folder / "trial.csv", index=False)
    (project.folder / "nights").mkdir()
    for number in (1, 2):
        add_night(project, number)
    project.run(CONFIG)
    return project


@pytest.fixture
def moved(finished, tmp_path, checkout, monkeypatch):
    """A copy of the finished project, and a new install to run it. Neither may rerun anything."""
    project = replace(finished, folder=shutil.copytree(finished.folder, tmp_path / "moved"))
    install = project.folder / "install"
    for folder in ("src", "workflow", "profiles", "envs"):
        shutil.copytree(checkout / folder, install / folder, copy_function=shutil.copy)
    shutil.copy(checkout / "Snakefile", install)
    monkeypatch.setenv("PYTHONPATH", str(install / "src"))
    return project


@pytest.mark.parametrize(("change", "expected", "reason"), CASES.values(), ids=CASES)
def test_a_change_reruns_just_what_it_bears_on(moved, change, expected, reason):
    printed = moved.run(None, "-n", *(change(moved) or ()))
    lines = [line for line in printed.splitlines() if not line.startswith(("Jobs to", "Nothing"))]
    jobs = {line.partition(": ")[0] for line in lines}

    assert {job for job in jobs if not job.startswith(MERGES)} == expected, printed
    has_new_rows = bool(expected - pages("uncertainty"))
    assert any(job.startswith(MERGES) for job in jobs) == has_new_rows
    assert reason in printed


def test_what_is_removed_leaves_no_stale_row_and_no_stale_table(moved):
    assert set(moved.table("dsc")["separation"]) == {0.5, 1}
    assert (moved.out / "tables/predictions.csv").exists()

    moved.run({"synthetic": [CONFIG["synthetic"][0] | {"separations": [1]}]}, "tables/dsc.csv")

    assert set(moved.table("dsc")["separation"]) == {1}
    assert set(pd.read_csv(moved.out / "tables/dsc.csv")["separation"]) == {1}
    assert not list(moved.out.glob("tables/predictions.*"))


def test_a_finished_run_ends_on_its_report_again(finished):
    assert finished.run().splitlines()[-1] == str(finished.out / "report.html")


def test_snakemakes_report_has_each_figure_with_its_caption(finished, tmp_path):
    finished.run(None, "--report", str(tmp_path / "snakemake.html"))
    page = (tmp_path / "snakemake.html").read_text("utf-8")

    captions = page.count('"caption": "<p>') - page.count('"caption": "<p></p>')
    assert captions == len(list(finished.out.glob("*figures/*.png"))) > 5
    assert "Accuracy of the samples in each range of a score" in page
