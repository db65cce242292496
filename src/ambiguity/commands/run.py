"""`ambiguity run`: start Snakemake on a config."""

import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from ambiguity.checks import no_such

PACKAGE = Path(__file__).parents[1]
# A checkout has the workflow at its root, and a wheel within the package.
WORKFLOW = PACKAGE.parents[1] if PACKAGE.parent.name == "src" else PACKAGE / "bundle"
SHIPPED = {"demo": "config.yaml", "paper": "paper.yaml"}


def run(config: str, out: Path, data_dir: Path | None = None, flags: Sequence[str] = ()) -> int:
    """Return Snakemake's exit status."""
    file = WORKFLOW / "config" / SHIPPED[config] if config in SHIPPED else Path(config)
    if not file.is_file():
        raise ValueError(no_such("config", config, [*SHIPPED, *file.parent.glob("*.y*ml")]))
    command = [
        sys.executable,
        "-m",
        "snakemake",
        *flags,
        "--snakefile",
        str(WORKFLOW / "Snakefile"),
    ]
    command += ["--directory", str(out), "--configfile", str(file.absolute())]
    if data_dir:
        command += ["--config", f"data_dir={json.dumps(str(data_dir.absolute()))}"]
    if not any(flag.startswith(("-c", "--cores")) for flag in flags):
        command += ["--cores", "all"]
    if not {"-n", "--dry-run"} & {*flags}:
        command += ["--quiet", "rules", "host"]
    status = subprocess.run(command, check=False).returncode
    if not status:
        print((out / "report.html").absolute())
    return status
