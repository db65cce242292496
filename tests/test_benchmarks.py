"""The scripts in benchmarks/ still run, at a size at which their figures mean nothing.

All run in this process, and so do most of the workflows that they start, since starting Python
for each job would take most of the time.
"""

import os
import runpy
import shlex
import subprocess
import sys
from contextlib import chdir, redirect_stdout
from importlib import import_module
from io import StringIO
from pathlib import Path

import pytest

from ambiguity import cli
from ambiguity.workflow.reading import read_config
from benchmarks.jobs import run_jobs
from benchmarks.sizes import VARIABLE

pytestmark = [pytest.mark.benchmarks, pytest.mark.filterwarnings("ignore")]

FOLDER = Path(__file__).parents[1] / "benchmarks"
SWEEP = '{"train_fractions": [0.002], "class_fractions": [], "epochs": 1, "passes": 2, '
SWEEP += '"train": {"batch_size": 128}}'

# The words after `python -m`, and a part of what the script prints last. DATA is the public data.
COMMANDS = {
    "benchmarks deciding": "| `predict --explain`",
    "benchmarks growth": "| Sampling and scoring, 50,000",
    "benchmarks limit": "| A run of the stack",
    "benchmarks sampling:mnist sampling:cifar sampling:bayes sampling:shared sampling:added": (
        "| Sampling with added dropout"
    ),
    "benchmarks scores": "| BC,",
    "benchmarks separability": "| MDS,",
    "benchmarks sleep": "`bands` |",
    "benchmarks workflow": "| `analyze --probabilities`",
    "benchmarks.accepted_on_tables DATA/tables --tables heart-c": "| hindsight |",
    "benchmarks.beside_autogluon ./peer DATA/tables": "| `diabetes` |",
    "benchmarks.beside_minirocket .": "| `outlines` |",
    "benchmarks.broken_inputs DATA --seeds 1": "| adult |",
    "benchmarks.cifar10h DATA DATA/human-labels --out votes.npz": "10,000 images",
    "benchmarks.fresh_cases --worlds independent --models given --trials 1": "| adapt |",
    "benchmarks.holes": "| points lost |",
    "benchmarks.label_noise DATA --rows 100": "| MNIST, pixels |",
    "benchmarks.limit_on_tables DATA/tables": "| adult |",
    "benchmarks.natural_shifts DATA/field": "| weather",
    "benchmarks.passes DATA/tables": "| of2 |",
    "benchmarks.pitfalls planted --draws 1": "s for each table",
    "benchmarks.pitfalls held-back DATA": "titanic | ",
    f"benchmarks.plain_sweeps DATA/mnist '{SWEEP}' cpu out.csv": "Wrote 100 predictions",
    "benchmarks.profile_sampling": "Bayes by Backprop, N =",
    "benchmarks.selection DATA --trials 1": "× plain margins",
    "benchmarks.simulate_referral --trials 2": "| Worst class |",
    "benchmarks.simulate_sets --trials 2": "| by class |",
    "benchmarks.six_weeks DATA --sets phoneme": "| fresh accuracy |",
    "benchmarks.sleep_ranges DATA/tables/sleep-edf-features.csv": "nights, accuracy",
    "benchmarks.small_samples DATA/tables --draws 1 --rows 100": "| capacity |",
    "benchmarks.stack_on_tables DATA/tables --tables heart-c --splits 1 --methods stack HGB": (
        "| heart-c |"
    ),
    "benchmarks.staging DATA/sleep/nights bands": "the whole night: unfamiliar",
    "benchmarks.suite 100 --jobs 1": "| mean absolute error |",
    "benchmarks.texts DATA/field": "| with classes held out |",
}
UNDER_SNAKEMAKE = {"benchmarks.staging"}  # whose jobs `run_jobs` does not know
ONLY_IMPORTED = {
    "benchmarks sweeps": "trains on all of MNIST",
    "benchmarks.gpu": "only starts the GPU tests and two other scripts",
    "benchmarks.human_labels": "needs cleanlab, and networks trained on all of MNIST and CIFAR-10",
    "benchmarks.images": "embeds images with two large networks",
}


def module_of(command):
    """`benchmarks NAME` runs bench_NAME.py."""
    module, *arguments = shlex.split(command)
    return f"benchmarks.bench_{arguments[0].partition(':')[0]}" if module == FOLDER.name else module


def case(command):
    marks = [pytest.mark.real_data] if "DATA" in command else []
    return pytest.param(command, marks=marks, id=" ".join(command.split()[:2]))


@pytest.fixture(autouse=True)
def tiny(monkeypatch):
    """Some sizes are set on import, so the scripts are imported anew, and forgotten afterwards."""

    def imported():
        return [name for name in sys.modules if name.partition(".")[0] == FOLDER.name]

    monkeypatch.setenv(VARIABLE, "1")
    for name in imported():
        monkeypatch.delitem(sys.modules, name)
    yield
    for name in imported():
        del sys.modules[name]


@pytest.fixture
def in_this_process(monkeypatch):
    """`analyze` and `run` are called here, and run only the jobs of their uncertainty studies."""
    start = subprocess.run

    def run_workflow(config, out, *_, **__):
        run_jobs(read_config(Path(config)), out.absolute())

    def run_command(command, **options):
        words = list(map(str, command))
        if not {"analyze", "run"} & set(words):
            return start(command, **options)
        with chdir(options.get("cwd", ".")), redirect_stdout(StringIO()):
            assert cli.main(words[words.index("ambiguity") + 1 :]) == 0
        return subprocess.CompletedProcess(command, 0, stdout="0")  # the peak memory

    for command in ("analyze", "run"):
        monkeypatch.setattr(import_module(f"ambiguity.commands.{command}"), "run", run_workflow)
    monkeypatch.setattr(subprocess, "run", run_command)


@pytest.fixture
def stand_ins(monkeypatch, tmp_path):
    """Untrained weights spare a download, and `./peer` answers in AutoGluon's place."""

    def untrained(name):
        return import_module("timm").create_model(name).state_dict()

    monkeypatch.setattr("ambiguity.methods.networks.pretrained.download_weights", untrained)
    monkeypatch.chdir(tmp_path)
    Path("peer").write_text("#!/bin/sh\nsed 's/.*/label/' new.csv > theirs.csv\n")
    Path("peer").chmod(0o755)


def test_every_script_is_listed():
    files = [
        file
        for file in FOLDER.rglob("*.py")
        if file.name.startswith("bench_") or '__name__ == "__main__"' in file.read_text("utf-8")
    ]
    parts = [file.relative_to(FOLDER.parent).with_suffix("").parts for file in files]
    scripts = {".".join(each).removesuffix(".__main__") for each in parts} - {FOLDER.name}
    assert scripts == set(map(module_of, COMMANDS | ONLY_IMPORTED))


@pytest.mark.parametrize("command", ONLY_IMPORTED)
def test_a_script_that_has_no_tiny_size_can_be_imported(command):
    assert import_module(module_of(command)).__doc__


@pytest.mark.parametrize("command", list(map(case, COMMANDS)))
@pytest.mark.usefixtures("stand_ins")
def test_a_script_runs_to_its_end(command, monkeypatch, capfd, request):
    data = os.environ.get("AMBIGUITY_TEST_DATA", "")
    module, *arguments = (word.replace("DATA", data) for word in shlex.split(command))
    if module == FOLDER.name and not os.access("/proc/self/clear_refs", os.W_OK):
        pytest.skip("the peak of memory cannot be reset here")
    if module not in UNDER_SNAKEMAKE:
        request.getfixturevalue("in_this_process")
    monkeypatch.setattr(sys, "argv", [module, *arguments])
    status = 0
    try:
        runpy.run_module(module, run_name="__main__")
    except SystemExit as end:
        status = end.code
    printed, notices = capfd.readouterr()
    assert status in (0, 1), notices  # 1 is a missed target, which says nothing at this size
    assert "skipping" not in notices
    assert COMMANDS[command] in printed
