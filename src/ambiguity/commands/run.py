"""`ambiguity run`: start Snakemake on a config."""

import argparse
import json
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from ambiguity.checks import INTERRUPTED, InputError, check_count, check_installed, no_such
from ambiguity.workflow.folder import check_ours
from ambiguity.workflow.paths import SHOWS_ANSWERS
from ambiguity.workflow.reading import read_config

PACKAGE = Path(__file__).parents[1]
# A checkout has the workflow at its root, and a wheel within the package.
BUNDLE = PACKAGE / "bundle"
WORKFLOW = BUNDLE if BUNDLE.is_dir() else PACKAGE.parents[1]
PROFILES = WORKFLOW / "profiles"
SHIPPED = {"demo": "config.yaml", "paper": "paper.yaml"}
LAST_LINES = 30  # of a failed run, in its error
SETS_CORES = ("-c", "--cores", "-j", "--jobs", "--executor", "--profile")


def run(
    config: str,
    out: Path,
    data_dir: Path | None = None,
    flags: Sequence[str] = (),
    *,
    shows_answers: bool = False,
) -> NoReturn:
    """This process becomes Snakemake, so that a signal to it reaches the run itself."""
    file = WORKFLOW / "config" / SHIPPED[config] if config in SHIPPED else Path(config)
    if not file.is_file():
        raise InputError(no_such("config", config, [*SHIPPED, *file.parent.glob("*.y*ml")]))
    read_config(file)  # Snakemake's own message would not say what is wrong, or where
    check_installed("snakemake")
    check_ours(out)
    out.mkdir(parents=True, exist_ok=True)
    environment = os.environ | ({SHOWS_ANSWERS: "1"} if shows_answers else {})
    # Ctrl-C waits until `Progress` can take it, as Snakemake's imports would end on a traceback.
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    os.execve(sys.executable, snakemake_command(file, out, data_dir, flags), environment)


def cores_flags(cores: int | None) -> list[str]:
    """Return the flags for a Python function's argument `cores`."""
    return [] if cores is None else [f"--cores={check_count('cores', cores)}"]


def run_and_wait(config: Path, out: Path, flags: list[str]) -> None:
    """Run in a new process and pass its lines on, since a notebook shows only its own."""
    command = [sys.executable, "-m", "ambiguity", "run", str(config.absolute()), f"--out={out}"]
    printed = []
    with subprocess.Popen(
        [*command, *flags],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as process:
        for line in process.stdout or ():
            print(line, end="", file=sys.stderr, flush=True)
            printed.append(line)
    if process.returncode == INTERRUPTED:
        raise KeyboardInterrupt
    if process.returncode:
        errors = [line.strip() for line in printed if line.startswith("error: ")]
        if errors:
            raise InputError(
                " ".join(line.removeprefix("error: ") for line in dict.fromkeys(errors))
            )
        raise RuntimeError("The run failed:\n" + "".join(printed[-LAST_LINES:]))


def snakemake_command(
    config: Path, out: Path, data_dir: Path | None, flags: Sequence[str]
) -> list[str]:
    parser = argparse.ArgumentParser("ambiguity run", add_help=False, allow_abbrev=False)
    parser.add_argument("--config", "-C", nargs="+", action="extend", default=[])
    parser.add_argument("--profile", action="append", default=[])
    given, others = parser.parse_known_args(flags)
    if any(flag.startswith("--configfile") for flag in others):
        raise InputError("--configfile would replace the config. Give that to `ambiguity run`.")
    if data_dir:  # the spaces keep Snakemake from stripping the quotes
        given.config.append(
            f"data_dir= {json.dumps(str(data_dir.absolute()), ensure_ascii=False)} "
        )

    command = [sys.executable, "-m", "snakemake", "--configfile", str(config.absolute())]
    if given.config:
        command += ["--config", *given.config]
    command += [f"--profile={_profile(name)}" for name in given.profile]
    if not any(flag.startswith(SETS_CORES) for flag in flags):
        command += ["--cores=all"]
    # As flags, since Snakemake would prefer a `profiles/default` in the user's folder.
    defaults = read_config(PROFILES / "default" / "config.yaml")
    for key, value in defaults.items():
        command.append(f"--{key}" if value is True else f"--{key}={value}")
    command += ["--workflow-profile=none", "--logger=ambiguity", f"--directory={out}"]
    return [*command, f"--snakefile={WORKFLOW / 'Snakefile'}", *others]


def _profile(name: str) -> str:
    """`slurm` and `workstation` are ours. Any other is a path, or a name that Snakemake knows."""
    if name == "slurm":
        check_installed("snakemake_executor_plugin_slurm")
    return str(PROFILES / name) if name in ("slurm", "workstation") else name
