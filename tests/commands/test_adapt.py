"""`adapt` and `--test`, as commands, for a new source whose measure is offset."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from ambiguity import Results

pytestmark = pytest.mark.filterwarnings("ignore:The (new data|labels)")


def cases(size, seed, site="old"):
    """The classes overlap so that 88.5% can be told. Noise lets a model learn its rows by heart."""
    rng = np.random.default_rng(seed)
    is_ill = rng.random(size) < 0.5
    level = 2.4 * is_ill + rng.normal(size=size) + (12 if site == "new" else 0)
    kinds = rng.choice(["a", "b", site], size)
    noise = pd.DataFrame(rng.normal(size=(size, 10))).add_prefix("noise")
    return noise.assign(level=level, kind=kinds, outcome=np.where(is_ill, "ill", "well"))


def command(*words, cwd):
    run = subprocess.run(
        [sys.executable, "-m", "ambiguity", *words], cwd=cwd, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    return run.stdout


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    folder = tmp_path_factory.mktemp("adapt")
    cases(400, 0).to_csv(folder / "old.csv", index=False)
    cases(400, 1, "new").to_csv(folder / "new.csv", index=False)
    options = ["--label", "outcome", "--risk", "0.1", "--independent", "--test", "new.csv"]
    command("analyze", "old.csv", *options, "tables/uncertainty.arrow", cwd=folder)
    return Results(folder / "results")


def test_an_external_test_set_is_judged_whole(old):
    there = old.table("uncertainty").iloc[1]
    assert (there["test_size"], there["shift"], there["accepted"]) == (400, "shifted", 0)


def test_new_labels_make_a_rule_for_the_new_source_and_leave_the_old_alone(old):
    def stamps():
        return {file: file.stat().st_mtime_ns for file in old.folder.rglob("*")}

    before = stamps()
    printed = command("adapt", "results", "new.csv", "--out", "adapted", cwd=old.folder.parent)
    assert stamps() == before
    assert "The earlier model is right on" in printed

    adapted = Results(old.folder.parent / "adapted")
    run = adapted.table("uncertainty").iloc[0]
    assert (run["train_size"], run["test_size"], run["promised"]) == (800, 400, True)
    later = cases(5000, 2, "new")
    table = adapted.predict(later)
    is_right = table["predicted"] == later["outcome"]
    assert run["accuracy_low"] < is_right.mean() < run["accuracy_high"]
    assert is_right.mean() > 0.865
    assert 1 - is_right[~table["refer"]].mean() < 0.1
    assert table["refer"].mean() < 0.3
    with pytest.raises(ValueError, match="leaves the old results alone"):
        old.adapt(later, out=old.folder)
    with pytest.raises(ValueError, match="has no labels"):
        old.adapt(later.drop(columns="outcome"), out=old.folder.parent / "other")
