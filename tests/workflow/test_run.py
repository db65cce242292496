"""`ambiguity run`: its flags, its refusals, and the resources that it gives to jobs."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml
from snakemake.cli import parse_args, parse_config

from ambiguity import cli
from ambiguity.reference import schema
from ambiguity.workflow import machine
from ambiguity.workflow.digests import code_digest
from ambiguity.workflow.progress import cause_of_failure
from ambiguity.workflow.reading import read_config

DIGITS = {"datasets": [{"name": "d", "kind": "digits"}], "uncertainty": [{"dataset": "d"}]}


@pytest.fixture
def snakemake_gets(tmp_path, monkeypatch):
    """What Snakemake's own parser makes of the command that `ambiguity run` starts."""
    monkeypatch.chdir(tmp_path)
    Path("own.yaml").write_text(yaml.safe_dump(DIGITS))

    def arguments(*words):
        started = []
        monkeypatch.setattr(os, "execve", lambda _, command, env: started.extend(command))
        monkeypatch.setattr(signal, "pthread_sigmask", lambda how, mask: None)
        cli.main(["run", *words])
        assert started[:3] == [sys.executable, "-m", "snakemake"]
        return parse_args(started[3:])[1]

    return arguments


@pytest.mark.parametrize(
    ("words", "config", "cores", "targets"),
    [
        ("--cores 2", "config.yaml", 2, []),
        ("-c3 own.yaml", "own.yaml", 3, []),
        ("-j 4 paper", "paper.yaml", None, []),
        ("own.yaml limit layers --cores 1", "own.yaml", 1, ["layers", "limit"]),
        ("--out demo --cores 1 own.yaml limit", "own.yaml", 1, ["limit"]),
        ("--cores 5 -- limit", "config.yaml", 5, ["limit"]),
    ],
)
def test_the_config_is_told_from_flags_and_targets(snakemake_gets, words, config, cores, targets):
    given = snakemake_gets(*words.split())
    assert [file.name for file in map(Path, given.configfile)] == [config]
    assert (given.cores, sorted(given.targets)) == (cores, targets)
    assert given.keep_going


def test_all_cores_are_the_default_and_profiles_go_by_name(snakemake_gets):
    cores = len(os.sched_getaffinity(0))
    assert snakemake_gets().cores == snakemake_gets("--profile", "workstation").cores == cores
    pytest.importorskip("snakemake_executor_plugin_slurm")
    cluster = snakemake_gets("--profile=slurm")
    assert (cluster.executor, cluster.cores) == ("slurm", None)


def test_the_data_dir_and_the_users_own_settings_both_arrive(snakemake_gets):
    folder = '/data/it\'s #1: "ü"'
    given = snakemake_gets("--config", "seed=3", "--data-dir", folder, "--config", "device=cpu")
    assert parse_config(given.config) == {"seed": 3, "device": "cpu", "data_dir": folder}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"seed: 1\ndevice: cpu\nseed: 2\n", "line 3: the key 'seed' is given twice"),
        (b"limit:\n  - {dataset: a, dataset: b}\n", "line 2: the key 'dataset' is given twice"),
        (b"datasets:\n\t- name: a\n", "line 2: .* Indent with spaces"),
        (b"seed: 1\ndatasets: [{name: a}\nlimit: []\n", "line 3: expected ',' or ']'"),
        (b'data_dir: "C:\\data"\n', "line 1: .* single quotes"),
        (b"seed: !!python/object/apply:os.getpid []\n", "line 1: could not determine"),
        ("seed: 1".encode("utf-16"), "not UTF-8"),
        ("# größe".encode("cp1252"), "not UTF-8"),
        (b"seed: 07\nrare_class: 010\n", "line 2: 010 would be read as 8"),
        (b"label: 1:30\n", "line 1: 1:30 would be read as 90"),
        (b"", "a config is a map"),
        (b"- seed\n", "a config is a map"),
    ],
)
def test_broken_yaml_is_refused_with_its_place(tmp_path, content, message):
    (tmp_path / "own.yaml").write_bytes(content)
    with pytest.raises(ValueError, match=f"^own.yaml[,:] {message}"):
        read_config(tmp_path / "own.yaml")


def test_a_config_from_windows_with_anchors_is_read(tmp_path):
    text = "\ufeffa: &shared {x: 1, y: 2}\r\nb: {<<: *shared, y: 3}\r\n"
    (tmp_path / "own.yaml").write_bytes(text.encode())
    assert read_config(tmp_path / "own.yaml") == {"a": {"x": 1, "y": 2}, "b": {"x": 1, "y": 3}}


def test_cuda_without_a_gpu_is_refused_before_any_job(project):
    project.configure(DIGITS | {"device": "cuda"})
    run = project.attempt(env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
    assert run.returncode == 1
    assert "device is 'cuda', but PyTorch finds none on this machine" in run.stdout.splitlines()[-1]
    assert not (project.out / "logs").exists()


def test_a_study_is_a_target(project):
    printed = project.run(DIGITS | {"limit": {"dataset": "d"}}, "limit", "-n")
    assert "figures limit: no result yet" in printed
    assert "train" not in printed


def test_a_traceback_is_shown_by_its_end(tmp_path):
    (tmp_path / "log").write_text("epoch\n" * 100 + "Traceback (most recent):\nKeyError: 'x'\n")
    cause = cause_of_failure(tmp_path / "log", None)
    assert cause.endswith("KeyError: 'x'")
    assert cause.count("epoch") < 20


@pytest.mark.parametrize(
    ("megabytes", "cores", "threads"),
    [
        ([55], 2, [2]),
        ([55, 55], 2, [1, 1]),
        ([55, 5.5, 0.55], 2, [2, 1, 1]),
        ([55] * 4, 16, [4] * 4),
        ([55] * 3, 8, [2] * 3),
        ([55] * 40, 16, [1] * 40),
        ([55], 64, [8]),
        ([1], 16, [1]),
        ([55, 1], None, [4, 1]),
    ],
)
def test_jobs_share_the_cores_by_the_size_of_their_data(megabytes, cores, threads):
    assert [machine.threads(size, sum(megabytes), cores) for size in megabytes] == threads


def test_memory_and_time_grow_with_the_data_and_on_a_retry():
    cost = machine.Cost(memory=5, minutes=1, on_gpu=False)
    for amount in (cost.mem_mb, cost.runtime):
        assert amount(1, 1) < amount(100, 1) == amount(100, 2) / 2 == amount(100, 3) / 4


def test_only_the_jobs_that_use_a_gpu_ask_for_one(project):
    (project.folder / "own.csv").write_text("x,p_a,y\n" + "1,0.9,a\n2,0.2,b\n" * 50)
    own = {"name": "own", "kind": "table", "path": "own.csv", "label": "y", "probabilities": "p_a"}
    studies = [
        {"dataset": "d", "name": "net", "model": "mlp"},
        {"dataset": "d", "name": "stack", "model": "stack"},
        {"dataset": "own", "name": "given", "model": "given"},
    ]
    dsc = {"kind": "dsc", "classifiers": ["naive-bayes"]}
    datasets = [*DIGITS["datasets"], own]
    project.configure({"datasets": datasets, "uncertainty": studies, "synthetic": [dsc]})
    command = [sys.executable, "-m", "snakemake", "--dry-run", "--configfile", "config.yaml"]
    command += ["--snakefile", Path(__file__).parents[2] / "Snakefile", "--config", "device=cuda"]
    listed = subprocess.run(command, cwd=project.folder, capture_output=True, text=True, check=True)
    jobs = re.findall(
        r"rule (\w+):.*?log: logs/\w+/(\w*).*?resources: (.*?)\n", listed.stdout, re.S
    )
    asking = {(rule, name) for rule, name, resources in jobs if "gpu=1" in resources}
    assert {("train", "given"), ("sample", "stack"), ("dsc", "absolute")} <= {
        job[:2] for job in jobs
    }
    assert asking == {("train", "net"), ("sample", "net"), ("train", "stack")}


def test_jobs_spread_over_the_gpus_and_wait_for_a_seat(tmp_path):
    (tmp_path / "work").mkdir()
    places = {"device": "auto", "gpus": [0, 1], "jobs_per_gpu": 2}
    (tmp_path / "work/places.json").write_text(json.dumps(places))
    script = "from ambiguity.workflow.runner import place; print(place('device'), flush=True);"
    script += "input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": tmp_path}
    jobs, devices = [], []
    try:
        for number in range(5):
            jobs.append(subprocess.Popen([sys.executable, "-c", script], **pipes))
            if number == 4:
                jobs[1].kill()
            devices.append(jobs[-1].stdout.readline().strip())
    finally:
        for job in jobs:
            job.kill()
            job.communicate()
    assert devices == ["cuda:0", "cuda:1", "cuda:0", "cuda:1", "cuda:1"]


def test_a_digest_follows_imports_and_templates_but_not_comments(tmp_path):
    def digest(name, helper="A = 1", template="<p>", other="B = 1"):
        (root := tmp_path / name).mkdir()
        (root / "job.py").write_text("def main():\n    import helper\n    return 'page.html'")
        for file, text in {"helper.py": helper, "page.html": template, "other.py": other}.items():
            (root / file).write_text(text)
        return code_digest("job", root=root)

    first = digest("first")
    assert digest("same", helper='"""Words."""\nA = (1)  # one', other="B = 2") == first
    assert len({first, digest("code", helper="A = 2"), digest("page", template="<b>")}) == 3


def test_the_stored_schema_is_current(checkout):
    assert json.loads((checkout / "config/schema.json").read_bytes()) == schema(), "make schema"


def test_the_schema_admits_every_shipped_config_and_no_misspelt_key(checkout):
    validator = jsonschema.Draft202012Validator(schema())
    for file in checkout.glob("config/**/*.yaml"):
        validator.validate(read_config(file))
    assert validator.is_valid(DIGITS | {"uncertainty": {"dataset": "d", "rare_class": 3}})
    assert not validator.is_valid(DIGITS | {"uncertainty": [{"dataset": "d", "pases": 3}]})
