import os
import subprocess

import psutil
import pytest

from ambiguity.workflow import machine


@pytest.fixture
def limited(tmp_path, monkeypatch):
    """The megabytes that a run may use, given a process's cgroups and the files of their limits."""
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(machine, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)

    def limited(own="", files=(), **environment):
        for name, text in {"own": own, **dict(files)}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        return machine.usable_memory() / machine.MEMORY_SHARE

    return limited


def test_without_a_limit_the_budget_is_the_machines(limited):
    found = limited("0::/a\n", {"a/memory.max": "max\n"}, SLURM_MEM_PER_NODE="0")
    assert found == pytest.approx(psutil.virtual_memory().total / 1e6, abs=1)


@pytest.mark.parametrize(
    ("own", "files"),
    [
        ("0::/\n", {"memory.max": "500000000\n"}),
        ("0::/job/step\n", {"job/memory.max": "500000000\n", "job/step/memory.max": "max\n"}),
        ("5:cpu:/x\n4:memory:/job\n", {"memory/job/memory.limit_in_bytes": "500000000\n"}),
    ],
)
def test_the_tightest_cgroup_above_the_process_is_the_budget(limited, own, files):
    assert limited(own, files) == pytest.approx(500)


@pytest.mark.parametrize(
    "environment",
    [{"SLURM_MEM_PER_NODE": "1000"}, {"SLURM_MEM_PER_CPU": "250", "SLURM_CPUS_ON_NODE": "4"}],
)
def test_a_slurm_allocation_is_the_budget(limited, environment):
    assert limited(**environment) == pytest.approx(1048.6, abs=1)


@pytest.mark.parametrize(("status", "printed", "gpus"), [(0, "1 3\n", [1, 3]), (-11, "", [])])
def test_jobs_get_the_gpus_that_passed_their_trial(monkeypatch, capsys, status, printed, gpus):
    monkeypatch.setattr("shutil.which", lambda name: name)
    trial = subprocess.CompletedProcess([], status, printed)
    monkeypatch.setattr("subprocess.run", lambda *arguments, **options: trial)
    assert machine.local_gpus("auto") == gpus
    assert ("warning" in capsys.readouterr().err) == bool(status)
