"""`adapt` and `--test`, as commands, for a new source whose measure is offset."""

import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from ambiguity import Results, storage
from ambiguity.commands import adapt
from ambiguity.decisions.stored import open_run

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
    printed = command(
        "adapt", "results", "new.csv", "--out", "adapted", "--cores", "1", cwd=old.folder.parent
    )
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


def test_no_folder_with_the_data_or_with_earlier_results_is_taken(old, tmp_path):
    frame = cases(200, 3, "new")
    first = tmp_path / "first"
    adapt.write_config(open_run(old.folder, None), frame, first)
    second = shutil.copytree(old.folder, tmp_path / "nest/second")
    places = {"earlier/old": str(first / "datasets/old.arrow")}  # as if adapted from the first
    storage.write_json(second / "work/places.json", places)
    for out in (first, second.parent):
        with pytest.raises(ValueError, match="leaves the old results alone"):
            Results(second).adapt(frame, out=out)
    with pytest.raises(ValueError, match="holds the data"):
        old.adapt(shutil.copy(old.folder.parent / "new.csv", tmp_path), out=tmp_path)


def test_a_frame_is_checked_before_it_replaces_the_last(old, tmp_path):
    frame = cases(200, 3, "new")
    config = adapt.write_config(open_run(old.folder, None), frame, tmp_path / "out")
    kept = tmp_path / "out/datasets/data.parquet"
    assert str(kept) in config.read_text()
    for out in ("out", "fresh"):
        with pytest.raises(ValueError, match="has no labels"):
            old.adapt(frame.drop(columns="outcome"), out=tmp_path / out)
        with pytest.raises(ValueError, match="cores must be"):
            old.adapt(frame[:100], out=tmp_path / out, cores=0)
    assert pd.read_parquet(kept).shape == frame.shape
    assert not (tmp_path / "fresh").exists()


def test_a_dict_of_lists_is_rows_and_a_dict_of_values_one_row(old):
    frame = cases(3, 4)
    columns = frame.to_dict("list")
    expected = old.predict(frame)["p_ill"].tolist()
    assert old.predict(columns)["p_ill"].tolist() == expected
    assert old.predict(frame.iloc[0].to_dict())["p_ill"].tolist() == pytest.approx(expected[:1])
    with pytest.raises(ValueError, match="a list of one length"):
        old.predict(columns | {"level": [1.0]})
