"""The workflow through a real Slurm, which `with-slurm` starts for each command."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

HAS_SLURM = shutil.which("slurmctld", path="/usr/sbin") and os.geteuid() == 0
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not HAS_SLURM, reason="needs Slurm, and root")]

CONFIG = {
    "device": "cpu",
    "datasets": [{"name": "simulated", "kind": "simulated-sleep", "nights": 3}],
    "uncertainty": [{"dataset": "simulated", "epochs": 3, "passes": 20}],
}
EAGER = ["--slurm-init-seconds-before-status-checks=1", "--seconds-between-status-checks=1"]
COLUMNS = ["rule", "gpus", "partition", "memory", "minutes"]
QUEUE = "squeue -h -t all -S i -O 'Comment:|,tres-per-job:|,Partition:|,MinMemory:|,TimeLimit:'"


def through_slurm(project, command):
    """The finished process, and a table of the jobs that Slurm was given."""
    script = ["bash", "-c", f'"$@"; status=$?; {QUEUE} >queue; exit $status', "-", *command, *EAGER]
    process = subprocess.run(
        ["bash", Path(__file__).with_name("with-slurm"), *script],
        cwd=project.folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
    )
    assert (project.folder / "queue").exists(), process.stdout
    rows = [line.split("|") for line in (project.folder / "queue").read_text().splitlines()]
    jobs = pd.DataFrame(rows, columns=COLUMNS, dtype="str")
    return process, jobs.assign(rule=jobs["rule"].str.split("_").str[1])


def test_slurm_gives_the_tables_of_a_local_run(new_project):
    local, cluster = new_project(), new_project()
    local.run(CONFIG)
    cluster.configure(CONFIG)
    command = [sys.executable, "-m", "ambiguity", "run", "config.yaml", "--profile", "slurm"]
    process, jobs = through_slurm(cluster, command)

    assert process.returncode == 0, process.stdout
    assert process.stdout.splitlines()[-1] == str(cluster.out / "report.html")
    assert list(jobs["rule"]) == ["recordings", "prepare", "train", "sample"]  # the rest is local
    assert not jobs["gpus"].str.contains("gpu").any()
    tables = sorted((local.out / "tables").glob("*.csv"))
    assert "predictions.csv" in [table.name for table in tables]
    for table in tables:
        assert (cluster.out / "tables" / table.name).read_bytes() == table.read_bytes(), table.name


def test_a_gpu_request_reaches_slurm_and_a_retry_asks_for_more(project, checkout):
    """Plain Snakemake, from a host with no GPU. Slurm's are stand-ins, so training fails."""
    digits = {"datasets": [{"name": "d", "kind": "digits"}], "uncertainty": [{"dataset": "d"}]}
    project.configure(digits | {"device": "cuda"})
    partitions = project.folder / "partitions.yaml"
    partitions.write_text("partitions: {main: {max_gpu: 0}, gpu: {max_gpu: 2}}")
    command = [sys.executable, "-m", "snakemake", "tables/uncertainty.arrow", "--retries=1"]
    command += ["--snakefile", checkout / "Snakefile", "--profile", checkout / "profiles/slurm"]
    command += ["--configfile", "config.yaml", "--slurm-partition-config", partitions]
    process, jobs = through_slurm(project, [*command, "--latency-wait=1"])

    assert list(jobs["rule"]) == ["prepare", "train", "train"], process.stdout
    assert list(jobs["gpus"].str.contains("gpu")) == [False, True, True]
    assert list(jobs["partition"]) == ["main", "gpu", "gpu"]
    first, second = (int(memory.rstrip("M")) for memory in jobs["memory"][1:])
    assert second == 2 * first
    assert list(jobs["minutes"][1:]) == ["16:00", "32:00"]
    assert "PyTorch finds none here" in process.stdout


def test_a_cluster_refuses_to_guess_the_device(project):
    project.configure(CONFIG | {"device": "auto"})
    process, jobs = through_slurm(project, project.command("--profile", "slurm"))

    assert process.returncode == 1
    assert "Choose `device: cpu` or `device: cuda`" in process.stdout
    assert jobs.empty
