"""`ambiguity analyze`: write a config that suits the user's data, and run it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import yaml

from ambiguity import storage
from ambiguity.checks import InputError, listing
from ambiguity.commands.drafting import OF_THE_STUDY, Options, as_setting, draft_config
from ambiguity.commands.run import run
from ambiguity.datasets.tables.cells import folded
from ambiguity.loop.log import Log
from ambiguity.studies import load
from ambiguity.workflow import folder, paths
from ambiguity.workflow.digests import digest
from ambiguity.workflow.reading import read_config

DEFAULTS = {"id": "id"}
HEADING = "# Written by `ambiguity analyze` ({}). Once you edit this file, it is kept as it is.\n"


def analyze(
    data: Path,
    out: Path,
    flags: Sequence[str],
    risk: list[str],
    cost: list[str],
    capacity: str | None,
    **options: Any,
) -> NoReturn:
    share = None if capacity is None else _number("capacity", capacity)
    given = Options(risk=_risk(risk), cost=_by_class("cost", cost), capacity=share, **options)
    run(str(write_config(data, out, given)), out, flags=flags, shows_answers=True)


def _risk(words: list[str]) -> float | dict[str, float] | None:
    if all("=" in word for word in words):
        return _by_class("risk", words) or None
    if len(set(words)) > 1:
        raise InputError("--risk is given more than once. Give one number, or CLASS=RISK for each.")
    return _number("risk", words[0])


def _by_class(flag: str, words: list[str]) -> dict[str, float]:
    numbers: dict[str, float] = {}
    for word in words:
        name, _, value = word.rpartition("=")
        if not name.strip():
            raise InputError(f"--{flag} takes CLASS={flag.upper()}, got {word!r}.")
        number = _number(flag, value)
        if numbers.setdefault(name.strip(), number) != number:
            raise InputError(f"--{flag} is given more than once for {name!r}. Give it once.")
    return numbers


def _number(flag: str, word: str) -> float:
    try:
        return float(word)
    except ValueError:
        raise InputError(f"--{flag} needs a number, written like 0.05, got {word!r}.") from None


def write_config(data: Path, out: Path, options: Options) -> Path:
    """The config in `out`, written anew unless the user has edited it."""
    config = out / "config.yaml"
    if not data.exists():
        raise InputError(f"no file or folder {data}.")
    folder.check_ours(out)
    folder.check_no_input_is_an_output(out, [data], outputs=[])
    if is_edited(config):
        check_agreement(config, data, options)
        if _write_chosen_rows(data, out) and paths.TRAIN_ONLY not in config.read_text("utf-8"):
            raise InputError(
                f"{data.name} has rows that were referred, and which should only train. Add "
                f"`train_only: {paths.TRAIN_ONLY}` to its data set in {config}."
            )
        print(f"{config} is edited, so it runs as it is. Delete it to start anew.", flush=True)
        return config
    draft = draft_config(data, options)
    load(yaml.safe_load(draft.text), config)  # a bad option is refused before it is written
    with folder.claimed(out):
        if _write_chosen_rows(data, out):
            draft.entries["datasets"][0]["train_only"] = paths.TRAIN_ONLY
        text = draft.text
        storage.write_bytes(config, (HEADING.format(digest([text])) + text).encode())
    for note in draft.notes:
        print(f"note: {note}", flush=True)
    return config


def _write_chosen_rows(data: Path, out: Path) -> bool:
    """List the data's rows that the results in `out` had referred or selected, if there are any."""
    if not Log(out / paths.LOG).exists:
        return False
    from ambiguity.loop.sorting import chosen_rows_file, chosen_rows_in  # loads the model

    is_chosen = chosen_rows_in(out, data)
    file = out / paths.TRAIN_ONLY
    if is_chosen.any() or file.exists():
        storage.write_if_changed(file, chosen_rows_file(is_chosen))
    return bool(is_chosen.any())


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
    for option, asked in options.given.items():
        key, wanted = as_setting(option, asked)
        parts = studies if option in OF_THE_STUDY else entries
        if option == "test":
            wanted = [
                each.name
                for each in config.datasets
                if each.location(config.data_dir) == asked.resolve()
            ] or [""]
        settings = [
            DEFAULTS.get(key) if dict(part).get(key) is None else dict(part)[key] for part in parts
        ]
        finetuned = [model for study in studies for model in study.model if model.finetune]
        if option == "finetune":
            settings = [bool(finetuned)]
        elif option == "backbone":
            networks = [entry.backbone for entry in entries] + finetuned
            settings = [network.name for network in networks if network]
        elif option == "id":
            settings += [dict(part).get("file") for part in parts]
        if entries and not any(_holds(setting, wanted) for setting in settings):
            conflicts.append(_as_typed(option, asked))
    if conflicts:
        raise InputError(
            f"{file} is edited, and does not agree with {listing(conflicts)}. Make the two agree, "
            "delete that file to start anew, or choose another --out."
        )


def _as_typed(option: str, value: Any) -> str:
    flag = f"--{option.replace('_', '-')}"
    if isinstance(value, dict):
        value = [f"{name}={number:g}" for name, number in value.items()]
    return (
        flag if value is True else f"{flag} {listing(value) if isinstance(value, list) else value}"
    )


def _holds(setting: Any, asked: Any) -> bool:
    """A list holds what it includes. As with columns, letter case does not count."""
    if isinstance(setting, list):
        wanted = asked if isinstance(asked, list) else [asked]
        return {*map(folded, wanted)} <= {*map(folded, setting)}
    if isinstance(setting, dict) and isinstance(asked, dict):
        held = {folded(name): number for name, number in setting.items()}
        return all(held.get(folded(name)) == number for name, number in asked.items())
    if isinstance(setting, str) and isinstance(asked, str):
        return folded(setting) == folded(asked)
    return setting == asked
