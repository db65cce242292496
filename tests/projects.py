"""Folders in which the workflow runs as it does for a user."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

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
