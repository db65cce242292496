"""The package as pip installs it, outside the checkout and under a path with a space."""

import os
import shutil
import site
import subprocess
import sys
import venv

import pytest

pytestmark = pytest.mark.slow

CONFIG = {
    "datasets": [{"name": "digits", "kind": "digits"}],
    "uncertainty": [{"dataset": "digits", "epochs": 1, "passes": 20}],
}
SHIPPED = ("src", "workflow", "config", "envs", "profiles")
FILES = ("Snakefile", "pyproject.toml", "README.md", "LICENSE", ".gitignore")


def call(*command, **options):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    run = subprocess.run(command, capture_output=True, text=True, env=environment, **options)
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout


def wheel(source):
    """Built from the source distribution, which must therefore be whole too."""
    call(sys.executable, "-m", "build", cwd=source)
    return next(source.glob("dist/*.whl"))


def git_url(source):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]):
        call(*git, *words, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_installed_package_runs(package, project, checkout, tmp_path):
    source, home = tmp_path / "source", tmp_path / "my environment"
    for name in SHIPPED:
        shutil.copytree(checkout / name, source / name)
    for name in FILES:
        shutil.copy(checkout / name, source)
    venv.create(home)
    # It borrows this environment's libraries, but not its link to the checkout.
    next(home.glob("lib/*/site-packages")).joinpath("lent.pth").write_text(
        site.getsitepackages()[0]
    )
    pip = [home / "bin/python", "-m", "pip", "install", "--no-deps", "--ignore-installed"]
    call(*pip, package(source))
    shutil.rmtree(source)
    project.configure(CONFIG)

    printed = call(home / "bin/ambiguity", "run", "config.yaml", cwd=project.folder)

    assert printed.splitlines()[-1] == str(project.out / "report.html")
    assert len(project.table("uncertainty")) == 1
    where = call(home / "bin/python", "-c", "import ambiguity; print(ambiguity.__file__)")
    assert where.startswith(str(home))
    demo = call(home / "bin/ambiguity", "run", "-n", "--profile", "workstation", cwd=tmp_path)
    assert "page: no result yet" in demo
