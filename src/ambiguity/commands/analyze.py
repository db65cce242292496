"""`ambiguity analyze`: write a config that suits the user's data, and run it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import yaml

from ambiguity import storage
from ambiguity.checks import InputError
from ambiguity.commands.drafting import Options, draft_config
from ambiguity.commands.run import run
from ambiguity.config.reading import read_config
from ambiguity.config.root import load
from ambiguity.plan import folder, paths
from ambiguity.plan.digests import digest

HEADING = "# Written by `ambiguity analyze` ({}). Once you edit this file, it is kept as it is.\n"


def analyze(data: Path, out: Path, flags: Sequence[str] = (), **options: Any) -> NoReturn:
    run(str(write_config(data, out, Options(**options))), out, flags=flags)


def write_config(data: Path, out: Path, options: Options) -> Path:
    """The config in `out`, written anew unless the user has edited it."""
    config = out / "config.yaml"
    if not data.exists():
        raise InputError(f"no file or folder {data}.")
    folder.check_ours(out)
    folder.check_no_input_is_an_output(out, [data], outputs=[])
    if _is_edited(config):
        print(f"{config} is edited, so it runs as it is. Delete it to start anew.", flush=True)
        return config
    draft = draft_config(data, options, keeps_mlp=_holds_a_perceptron(out))
    load(yaml.safe_load(draft.text), config)  # a bad option is refused before it is written
    with folder.claimed(out):
        storage.write_bytes(config, (HEADING.format(digest([draft.text])) + draft.text).encode())
    for note in draft.notes:
        print(f"note: {note}", flush=True)
    return config


def _is_edited(config: Path) -> bool:
    if not config.exists():
        return False
    heading, _, body = config.read_text("utf-8", errors="replace").partition("\n")
    return f"{heading}\n" != HEADING.format(digest([body]))


def _holds_a_perceptron(out: Path) -> bool:
    """Whether the folder's model is `mlp`, by its results or else by its unedited config."""
    table = out / paths.TABLE.format(key="uncertainty")
    if table.exists():
        return bool((storage.read_table(table)["model"] == "mlp").all())
    config = out / "config.yaml"
    studies = read_config(config).get("uncertainty", []) if config.exists() else []
    return any("model" not in study for study in studies)
