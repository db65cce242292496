"""`ambiguity analyze`: write a config that suits the user's data, and run it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import yaml

from ambiguity import storage
from ambiguity.checks import InputError, listing
from ambiguity.commands.drafting import OF_THE_STUDY, Options, draft_config
from ambiguity.commands.run import run
from ambiguity.datasets.tables.cells import folded
from ambiguity.studies import load
from ambiguity.workflow import folder
from ambiguity.workflow.digests import digest
from ambiguity.workflow.reading import read_config

DEFAULTS = {"id": "id"}
HEADING = "# Written by `ambiguity analyze` ({}). Once you edit this file, it is kept as it is.\n"


def analyze(data: Path, out: Path, flags: Sequence[str] = (), **options: Any) -> NoReturn:
    config = write_config(data, out, Options(**options))
    run(str(config), out, flags=flags, shows_answers=True)


def write_config(data: Path, out: Path, options: Options) -> Path:
    """The config in `out`, written anew unless the user has edited it."""
    config = out / "config.yaml"
    if not data.exists():
        raise InputError(f"no file or folder {data}.")
    folder.check_ours(out)
    folder.check_no_input_is_an_output(out, [data], outputs=[])
    if is_edited(config):
        check_agreement(config, data, options)
        print(f"{config} is edited, so it runs as it is. Delete it to start anew.", flush=True)
        return config
    draft = draft_config(data, options)
    load(yaml.safe_load(draft.text), config)  # a bad option is refused before it is written
    with folder.claimed(out):
        storage.write_bytes(config, (HEADING.format(digest([draft.text])) + draft.text).encode())
    for note in draft.notes:
        print(f"note: {note}", flush=True)
    return config


def is_edited(config: Path) -> bool:
    if not config.exists():
        return False
    heading, _, body = config.read_text("utf-8", errors="replace").partition("\n")
    return f"{heading}\n" != HEADING.format(digest([body]))


def check_agreement(file: Path, data: Path, options: Options) -> None:
    """Refuse a command that asks for something else than the edited config holds."""
    config = load(read_config(file), file)
    entries = [each for each in config.datasets if each.location(config.data_dir) == data.resolve()]
    conflicts = [] if entries else [f"the data {data}"]
    names = {entry.name for entry in entries}
    studies = [study for study in config.uncertainty if names.intersection(study.dataset)]
    for key, asked in options.given.items():
        parts = studies if key in OF_THE_STUDY else entries
        settings = [dict(part).get(key) or DEFAULTS.get(key) for part in parts]
        if entries and not any(_holds(setting, asked) for setting in settings):
            conflicts.append(
                f"--{key} {listing(asked) if isinstance(asked, list) else asked}".removesuffix(
                    " True"
                )
            )
    if conflicts:
        raise InputError(
            f"{file} is edited, and does not agree with {listing(conflicts)}. Make the two agree, "
            "delete that file to start anew, or choose another --out."
        )


def _holds(setting: Any, asked: Any) -> bool:
    """A list holds what it includes. As with columns, letter case does not count."""
    if isinstance(setting, list):
        wanted = asked if isinstance(asked, list) else [asked]
        return {*map(folded, wanted)} <= {*map(folded, setting)}
    if isinstance(setting, str) and isinstance(asked, str):
        return folded(setting) == folded(asked)
    return setting == asked
