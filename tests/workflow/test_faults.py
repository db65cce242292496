"""Whatever ends a run, the same command finishes it, with the tables of an undisturbed one."""

import os
import resource
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

TABLE = "tables/predictions.csv"
STUDY = {
    "dataset": "digits",
    "model": {"name": "own", "factory": "stalling:network"},
    "epochs": 12,
    "train": {"batch_size": 128},
    "passes": 20,
}
CONFIG = {"device": "cpu", "datasets": [{"name": "digits", "kind": "digits"}], "uncertainty": STUDY}


@pytest.fixture(scope="module")
def new_study(new_project):
    def make():
        project = new_project()
        shutil.copy(Path(__file__).with_name("stalling.py"), project.folder)
        project.configure(CONFIG)
        return project

    return make


@pytest.fixture(scope="module")
def undisturbed(new_study):
    project = new_study()
    project.run(None, TABLE)
    return (project.out / TABLE).read_bytes()


@contextmanager
def started(project):
    """A run in a process group of its own, as a terminal starts it."""
    with subprocess.Popen(
        project.command(TABLE),
        cwd=project.folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        try:
            yield run
        finally:
            with suppress(ProcessLookupError):
                os.killpg(run.pid, signal.SIGKILL)


@contextmanager
def stalled(project):
    """The run, and the process id of its training, which is an epoch further than before."""
    sign = project.folder / "stalled"
    (project.folder / "stall").touch()
    with started(project) as run:
        while not sign.exists():
            assert run.poll() is None, run.stdout.read()
            time.sleep(0.05)
        yield run, int(sign.read_text())
    sign.unlink(missing_ok=True)


def small_files():
    """A write fails part-way, as on a full disk."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))


@pytest.mark.slow
def test_a_run_survives_one_fault_after_another(new_study, undisturbed):
    project = new_study()

    full = project.attempt(TABLE, preexec_fn=small_files)
    assert full.returncode == 1
    assert "File too large" in full.stdout.partition("prepare digits failed:")[2]
    assert not list(project.out.glob("datasets/*"))

    with stalled(project) as (run, _):
        second = project.attempt(TABLE)
        assert second.returncode == 1
        assert f"another run is using {project.out}" in second.stdout

        os.killpg(run.pid, signal.SIGINT)
        printed = run.communicate()[0]
        assert run.returncode == 130
        assert "Traceback" not in printed
        assert "Interrupted." in printed
        assert "killed" not in printed
        assert printed.endswith("The same command runs the rest.\n")

    with stalled(project) as (run, job):
        os.kill(job, signal.SIGKILL)
        printed = run.communicate()[0]
        assert "resuming after epoch 1" in printed
        assert "it was killed" in printed

    with stalled(project) as (run, _):
        os.killpg(run.pid, signal.SIGKILL)
        assert "resuming after epoch 2" in run.communicate()[0]

    assert "resuming after epoch 3" in project.run(None, TABLE)
    assert (project.out / TABLE).read_bytes() == undisturbed
    assert not list(project.out.glob("runs/**/.*"))


@pytest.mark.slow
def test_a_job_that_outlives_its_run_does_not_spoil_the_next(new_study, undisturbed):
    project = new_study()
    with stalled(project) as (first, _):
        first.kill()
        first.wait()
        with started(project) as second:
            assert "1 train" in second.stdout.readline()
            (project.folder / "stalled").unlink()
            printed = second.communicate()[0]

    assert second.returncode == 0, printed
    assert (project.out / TABLE).read_bytes() == undisturbed


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() != 0, reason="mounts a file system")
@pytest.mark.parametrize("kilobytes", [160, 900])
def test_a_run_goes_on_once_a_full_disk_has_room(new_study, undisturbed, kilobytes):
    project = new_study()
    script = f"""
        mkdir results && mount -t tmpfs -o size={kilobytes}k tmpfs results || exit
        "$@" && exit 3
        mount -o remount,size=100m results && "$@" && cp results/{TABLE} .
    """
    command = ["unshare", "--mount", "bash", "-c", script, "-", *project.command(TABLE)]
    run = subprocess.run(command, cwd=project.folder, capture_output=True, text=True)

    assert run.returncode == 0, run.stderr
    assert "No space left on device" in run.stderr + run.stdout
    assert (project.folder / Path(TABLE).name).read_bytes() == undisturbed


def test_a_branch_that_diverges_fails_with_its_cause_and_stops_no_other(project):
    study = {"dataset": "digits", "epochs": 1, "train": {"learning_rate": 1e30}}
    project.configure(
        CONFIG
        | {
            "uncertainty": study,
            "synthetic": {"kind": "dsc", "size": 200}
            | {"repeats": 1, "classifiers": "naive-bayes"},
        }
    )
    # Training is given priority, so that it fails before the other branch starts.
    run = project.attempt(TABLE, "tables/dsc.csv", "--prioritize", TABLE)

    assert run.returncode == 1
    before, _, ending = run.stdout.partition("failed: train")
    assert "dsc absolute" not in before
    assert "failed:\nerror: Training diverged in epoch 1" in ending
    assert len(project.table("dsc")) == 1
    assert not (project.out / TABLE).exists()


def test_one_class_fails_where_it_is_read(project):
    (project.folder / "t.csv").write_text("dose,outcome\n" + "1.5,ill\n2.5,ill\n" * 20)
    data = {"name": "t", "kind": "table", "path": "t.csv", "label": "outcome"}
    studies = {"uncertainty": {"dataset": "t", "model": "stack"}, "limit": {"dataset": "t"}}
    project.configure({"datasets": [data]} | studies)
    printed = project.attempt().stdout
    assert "prepare t failed:\nerror: t has one class only" in printed
    assert "and 1 failed" in printed
