"""A command replaces only what a command wrote and nobody has changed since."""

import errno
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ambiguity.cli import main
from ambiguity.commands.output import write_outputs

RUN = ["--run", "trial-stack"]
COMMANDS = {  # by a file that each writes
    "o.csv": ["predict", "results", "new.csv", *RUN, "--out", "o.csv"],
    "o.arrow": ["predict", "results", "new.csv", *RUN, "--out", "o.arrow"],
    "s.csv": ["score", "p.npy", "--labels", "y.npy", "--out", "s.csv"],
    "s-evaluation.csv": ["score", "p.npy", "--labels", "y.npy", "--out", "s.csv"],
    "watch/report.html": ["monitor", "results", "new.csv", *RUN, "--out", "watch"],
}


def give_rows(count):
    pd.read_csv("trial.csv")[:count].to_csv("new.csv", index=False)
    np.save("p.npy", np.random.default_rng(count).dirichlet([1, 1], count))
    np.save("y.npy", np.arange(count) % 2)


def contents():
    files = [file for file in Path().rglob("*") if file.is_file() and "work" not in file.parts]
    return {file: file.read_bytes() for file in files}


@pytest.fixture(autouse=True)
def _beside_stored_results(tmp_path, monkeypatch, checkout):
    monkeypatch.chdir(shutil.copytree(checkout / "tests/stored/3", tmp_path / "here"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    give_rows(8)


@pytest.mark.parametrize("name", COMMANDS)
def test_our_own_output_is_replaced_until_someone_edits_it(name, capsys):
    assert main(COMMANDS[name]) == 0
    first = Path(name).read_bytes()
    give_rows(9)
    assert main(COMMANDS[name]) == 0
    assert Path(name).read_bytes() != first

    Path(name).write_bytes(Path(name).read_bytes().replace(b"1", b"2", 1))
    give_rows(10)
    before = contents()
    assert main(COMMANDS[name]) == 1
    assert f"would overwrite {name}" in capsys.readouterr().err
    assert contents() == before


@pytest.mark.parametrize("name", ["o.csv", "s.csv"])
def test_a_file_of_one_line_is_kept(name):
    Path(name).write_text("ring the lab")
    assert main(COMMANDS[name]) == 1
    assert Path(name).read_text() == "ring the lab"


def test_a_file_that_equals_the_output_is_harmless():
    Path("copy").write_bytes(b"same")
    write_outputs({Path("copy"): b"same"}, [])
    write_outputs({Path("copy"): b"other"}, [])


@pytest.mark.parametrize("has_attributes", [True, False])
def test_the_record_leaves_nothing_beside_the_output(monkeypatch, has_attributes):
    def refuse(*_, **__):
        raise OSError(errno.ENOTSUP, "Operation not supported")

    if not has_attributes:
        monkeypatch.setattr("os.setxattr", refuse, raising=False)
    for content in (b"first", b"second"):
        write_outputs({Path("out/f"): content}, [])
    assert [file.read_bytes() for file in Path("out").iterdir()] == [b"second"]


def test_an_explained_output_is_replaced_by_a_plain_one_through_its_link():
    Path("o.csv").symlink_to("elsewhere.csv")
    assert main([*COMMANDS["o.csv"], "--explain"]) == 0
    Path("o.csv").chmod(0o600)
    assert main(COMMANDS["o.csv"]) == 0
    assert "because" not in pd.read_csv("elsewhere.csv")
    assert Path("elsewhere.csv").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("data", "out", "message"),
    [
        ("watch/tables/monitor.csv", "watch", "would overwrite the input"),
        ("new.csv", "results", "holds results"),
        ("new.csv", "results/figures/watch", "may be shared"),
        ("new.csv", "new.csv", "is a file"),
    ],
)
def test_monitor_spares_its_input_and_results(data, out, message, capsys):
    for folder in ("watch", "results"):
        write_outputs({Path(folder, "tables/monitor.arrow"): b"earlier"}, [])
    write_outputs({Path("watch/tables/monitor.csv"): Path("new.csv").read_bytes()}, [])
    before = contents()
    assert main(["monitor", "results", data, *RUN, "--out", out]) == 1
    assert message in capsys.readouterr().err
    assert contents() == before
