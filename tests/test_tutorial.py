"""The tutorial's steps run in their order, and print what it shows."""

import re
import shlex
import subprocess
import sys

import pandas as pd
import pytest

pytestmark = pytest.mark.slow


def printed_by(command):
    words = [sys.executable, "-u", "-m", *shlex.split(command)]
    run = subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert run.returncode == 0, run.stdout
    return run.stdout


def wording(text):
    """Its numbers depend on the machine and the libraries. "over 99.9%" is one of them."""
    return re.sub(r"(over )?\d[\d.,]*", "0", text)


def test_the_tutorial_runs_as_written(checkout, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (checkout / "docs/tutorial.md").read_text("utf-8")
    names = {}
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", page, re.M | re.S):
        if language == "python":
            exec(block, names)
        else:
            command, shown = block.removeprefix("$ ").split("\n", 1)
            assert wording(printed_by(command)).endswith(wording(shown))

    assert "can be decided automatically" in (tmp_path / "results/report.html").read_text("utf-8")
    decisions = pd.read_csv("decisions.csv")
    decided = ~decisions["refer"]
    wrong = decisions["predicted"] != pd.read_csv("other-lab.csv")["diagnosis"]
    assert decided.mean() > 0.3
    assert wrong[decided].mean() <= 0.05
    assert "The earlier model is right on" in (tmp_path / "adapted/report.html").read_text("utf-8")
