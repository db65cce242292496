"""A run writes over nothing of the user's."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from ambiguity import storage
from ambiguity.cli import main
from ambiguity.commands import analyze
from ambiguity.workflow import folder

TABLE = "dose,outcome\n" + "".join(f"{row % 7}.5,{'ab'[row % 2]}\n" for row in range(40))
DATA_ONLY = {"datasets": [{"name": "t", "kind": "table", "path": "t.csv", "label": "outcome"}]}


def write(path, text="mine"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def contents(top):
    return {path: path.is_file() and path.read_bytes() for path in Path(top).rglob("*")}


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("os.execve", lambda *arguments: None)
    monkeypatch.setattr("signal.pthread_sigmask", lambda *arguments: None)
    write("t.csv", TABLE)
    return tmp_path


@pytest.mark.parametrize(
    "name",
    [
        "figures/a.png",
        "case-figures/a.png",
        "report.html",
        "cases.html",
        "tables/datasets.csv",
        "runs/1",
    ],
)
@pytest.mark.parametrize("command", ["run demo", "analyze t.csv --label outcome"])
def test_a_folder_of_the_users_with_our_names_is_left_untouched(here, capsys, command, name):
    write(f"paper/{name}")
    before = contents(here)
    assert main([*command.split(), "--out", "paper"]) == 1
    assert f"would write over its {Path(name).parts[0]}" in capsys.readouterr().err
    assert contents(here) == before


def test_a_folder_with_other_names_and_one_of_format_1_are_taken(here, checkout):
    shutil.copytree(checkout / "tests/stored/1/results", "old")
    for out in (".", "old"):
        assert main(["analyze", "t.csv", "--label", "outcome", "--out", out]) == 0
        assert Path(out, "config.yaml").exists()
    assert "stack" in Path("config.yaml").read_text()


def test_analyze_leaves_the_config_of_a_run_in_progress(here, capsys):
    config = analyze.write_config(Path("t.csv"), Path("out"), analyze.Options(label="outcome"))
    before = config.read_text()
    with folder.claimed(Path("out")):
        assert main(["analyze", "t.csv", "--label", "outcome", "--risk=0.2", "--out", "out"]) == 1
    assert "another run is using" in capsys.readouterr().err
    assert config.read_text() == before


def test_results_cannot_lie_in_place_of_the_data(here, capsys):
    assert main(["analyze", ".", "--out", "."]) == 1
    assert "would read the results as data" in capsys.readouterr().err


def test_the_users_additions_survive_and_no_output_is_an_input(project):
    write(project.folder / "t.csv", TABLE)
    project.run(DATA_ONLY)
    mine = [project.out / name for name in ("figures/mine.png", "tables/mine.csv")]
    for file in mine:
        write(file)
    storage.write_table(project.out / "tables/mine.arrow", pd.DataFrame({"id": [1]}))
    table, report = project.out / "tables/datasets.csv", project.out / "report.html"
    table.chmod(0o600)
    write(project.folder / "published.html", "old")
    report.unlink()
    report.symlink_to("../published.html")
    abandoned = project.out / "simulated" / f".{'0' * 32}.partial"
    write(abandoned)
    project.run(None, "--forceall")
    assert table.stat().st_mode & 0o777 == 0o600
    assert report.readlink() == Path("../published.html")
    assert "<html" in report.read_text("utf-8")
    assert not abandoned.exists()
    assert [file.read_text() for file in mine] == ["mine", "mine"]

    write(project.out / "tables/datasets.csv", TABLE)
    project.configure(
        {"datasets": [DATA_ONLY["datasets"][0] | {"path": "results/tables/datasets.csv"}]}
    )
    refused = project.attempt()
    assert refused.returncode == 1
    assert "is an input, and the run would write over it" in refused.stdout
    assert (project.out / "tables/datasets.csv").read_text() == TABLE
