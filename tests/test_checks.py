"""A library that an install lacks is named, with the way to install it."""

import ast
import re
import shutil
import subprocess
import sys
import tomllib

import pytest

from ambiguity.checks import DEPENDENCIES, EXTRAS, naming_missing_libraries

SMALL_INSTALL = """
import sys
class Absent:
    def find_spec(self, name, *_):
        if name in ("torch", "snakemake", "matplotlib", "sklearn", "jinja2", "mne", "edfio"):
            raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, Absent())
import ambiguity
from ambiguity.cli import main
main(["predict", "results", "trial.csv", "--run", "trial-mlp-dropout", "--out", "o.csv"])
main(["run", "demo"])
results = ambiguity.Results("results")
for call in [
    lambda: results.predict("trial.csv", run="trial-mlp-dropout"),
    lambda: results.monitor("trial.csv", run="trial-stack", out="watch"),
    lambda: ambiguity.SelectiveClassifier,
]:
    try:
        call()
    except ImportError as error:
        print(error, file=sys.stderr)
"""


def test_a_small_install_names_what_each_way_in_lacks(checkout, tmp_path):
    shutil.copytree(checkout / "tests/stored/3", tmp_path, dirs_exist_ok=True)
    command = [sys.executable, "-c", SMALL_INSTALL]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    named = re.findall(r"pip install ([\w-]+)", run.stderr)
    assert named == ["torch", "snakemake", "torch", "matplotlib", "scikit-learn"]


def test_every_library_that_the_package_imports_has_its_advice(checkout):
    imported = set()
    for file in checkout.glob("src/ambiguity/**/*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                imported.add((getattr(node, "module", None) or node.names[0].name).split(".")[0])
    comes_with_another = {"pydantic_core", "markupsafe", "snakemake_interface_logger_plugins"}
    libraries = imported - {"ambiguity", *sys.stdlib_module_names, *comes_with_another}
    assert libraries <= {*DEPENDENCIES, *EXTRAS}
    project = tomllib.loads((checkout / "pyproject.toml").read_text())["project"]
    assert set(DEPENDENCIES.values()) == {line.split(">")[0] for line in project["dependencies"]}
    assert set(EXTRAS.values()) <= set(project["optional-dependencies"])


def test_an_extra_is_named_and_a_mistaken_import_stays_a_bug(monkeypatch):
    monkeypatch.setitem(sys.modules, "timm", None)
    with pytest.raises(ValueError, match=r"'\.\[vision\]'"), naming_missing_libraries():
        import timm  # noqa: F401
    with pytest.raises(ModuleNotFoundError, match="No module named"), naming_missing_libraries():
        import numpy.nothing  # noqa: F401
