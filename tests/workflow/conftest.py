import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from ambiguity import storage


@dataclass
class Project:
    """A folder with a config, in which `ambiguity run` runs as it does for a user."""

    folder: Path

    @property
    def out(self):
        return self.folder / "results"

    def configure(self, config):
        text = config if isinstance(config, str) else yaml.safe_dump(config, sort_keys=False)
        (self.folder / "config.yaml").write_text(text, "utf-8")

    def command(self, *flags):
        return [sys.executable, "-m", "ambiguity", "run", "config.yaml", "--cores", "1", *flags]

    def attempt(self, *flags, **options):
        """The finished process, with all that it printed in `stdout`."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.run(self.command(*flags), cwd=self.folder, **pipes, **options)

    def run(self, config=None, *flags, **options):
        """Run to success, and return what was printed."""
        if config is not None:
            self.configure(config)
        process = self.attempt(*flags, **options)
        assert process.returncode == 0, process.stdout
        return process.stdout

    def table(self, name):
        return storage.read_table(self.out / "tables" / f"{name}.arrow")


@pytest.fixture(scope="session")
def new_project(tmp_path_factory):
    """Makes projects, also for fixtures of a wider scope. Their paths have a space."""
    return lambda: Project(tmp_path_factory.mktemp("my study"))


@pytest.fixture
def project(new_project):
    return new_project()


@pytest.fixture(scope="module")
def browser():
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("needs Chromium and its driver")
    from selenium import webdriver  # which a bare GPU node lacks

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync"]
    flags += ["disable-background-networking", "disable-component-update", "window-size=1300,900"]
    if os.geteuid() == 0:
        flags.append("no-sandbox")
    for flag in flags:
        options.add_argument(f"--{flag}")
    service = webdriver.ChromeService(shutil.which("chromedriver"))
    with webdriver.Chrome(options, service) as chromium:
        yield chromium


@pytest.fixture(scope="session")
def checkout():
    return Path(__file__).parents[2]
