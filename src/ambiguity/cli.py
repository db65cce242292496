"""The command line. A command's module is imported only when it runs."""

import argparse
import sys
from collections import defaultdict
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import metadata, version
from io import TextIOWrapper
from itertools import pairwise
from pathlib import Path

from ambiguity.checks import INTERRUPTED, InputError, listing, naming_missing_libraries
from ambiguity.commands.flags import flags_of, nearest_flag, refuse_unknown

PASS_FLAGS_ON = ("run", "analyze", "adapt")  # to Snakemake
OTHER_FLAGS = (
    "Any other flag goes to Snakemake, such as -n (say what would run, and why), --cores N, "
    "--config KEY=VALUE, --profile workstation or --profile slurm."
)
LOG = "the log of decisions; default: decisions.sqlite in the results folder"
ANALYZE_OPTIONS = {
    "label": ("COL", "the column of the classes"),
    "group": ("COL", "rows that share it are never split up"),
    "per": ("COL", "rows that share it are one case, with one label and one decision"),
    "id": ("COL", "the column that names each row; by default the one called id"),
    "time": ("COL", "when each row came; the figures are then those for later rows"),
    "logits": ("PATTERN", "as --probabilities, if your model gave logits"),
    "answer": ("COL", "your own model's answer, if it gives no probabilities"),
    "confidence": ("COL", "beside --answer: any number that rises with its confidence"),
    "raters": ("PATTERN", "a column of classes for each rater, such as 'reader_*'"),
    "votes": ("PATTERN", "a column of votes for each class, such as 'votes_*'"),
    "channel": ("NAME", "the EEG channel of nights"),
    "backbone": ("NAME", "the pretrained network for images or text: timm's, or the model hub's"),
}
ANALYZE_COLUMNS = {
    "ignore": "a column that is no feature",
    "categorical": "a column of categories that look like numbers",
    "text": "a column of free text, where that is not recognised",
    "keep": "a feature, known when a case is decided, however much it tells; also beside an image",
    "by": "a column to break the results down by",
}
TARGETS = ("tables/", "report.html")  # of Snakemake's, which are no data
OPTIONAL_DATA = {"monitor": "new_data", "adapt": "labelled_data"}
REPEATABLE = {
    *ANALYZE_COLUMNS,
    "probabilities",
    "independent",
    "finetune",
    "risk",
    "overall-only",
    "cost",
    "only",
    "on-average",
    "config",
    "profile",
    "cores",
}


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="ambiguity", description=metadata("ambiguity")["Summary"])
    top.add_argument("--version", action="version", version=version("ambiguity"))
    commands = top.add_subparsers(dest="command", required=True)

    def add(name: str, words: str) -> argparse.ArgumentParser:
        epilog = OTHER_FLAGS if name in PASS_FLAGS_ON else None
        command = commands.add_parser(
            name, help=words, description=words, epilog=epilog, allow_abbrev=False
        )
        command.set_defaults(own_parser=command)
        return command

    run = add("run", "Run the studies of a config, on all cores, and write a report.")
    run.usage = (
        "%(prog)s [CONFIG | demo | paper] [STUDY ...] [--out DIR] [--data-dir DIR] [FLAG ...]"
    )
    run.add_argument(
        "--out", type=Path, default=Path("results"), metavar="DIR", help="default: results"
    )
    run.add_argument(
        "--data-dir", type=Path, metavar="DIR", help="where public data sets lie, or go"
    )

    analyze = add("analyze", "Write a config for your data, and run it.")
    analyze.add_argument(
        "data", type=Path, help="a table, an .npz, a folder or table of images, or nights of EEG"
    )
    for option, (metavar, words) in ANALYZE_OPTIONS.items():
        analyze.add_argument(f"--{option}", metavar=metavar, help=words)
    for option, words in ANALYZE_COLUMNS.items():
        analyze.add_argument(
            f"--{option}",
            metavar="COL",
            action="append",
            default=[],
            help=f"{words}; may be repeated",
        )
    analyze.add_argument(
        "--probabilities",
        metavar="PATTERN",
        action="append",
        default=[],
        help="your own model's columns, such as 'p_*', where * is the class; repeat it to compare "
        "several models",
    )
    analyze.add_argument(
        "--independent",
        action="store_true",
        help="new cases are drawn like these rows; look for no hidden groups or order",
    )
    analyze.add_argument(
        "--finetune", action="store_true", help="train the backbone on these images"
    )
    analyze.add_argument(
        "--risk",
        action="append",
        default=[],
        help="the error allowed among automatic decisions, and the share of each class that may be "
        "missed; default: 0.05. Or CLASS=RISK for one class alone, which may be repeated",
    )
    analyze.add_argument("--test", type=Path, metavar="FILE", help="an external test set")
    analyze.add_argument(
        "--overall-only", action="store_true", help="the risk bounds no single class's misses"
    )
    analyze.add_argument(
        "--on-average",
        action="store_true",
        help="keep the risk in expectation; this decides more, and is no promise",
    )
    analyze.add_argument(
        "--capacity",
        metavar="SHARE",
        help="in place of a risk: the share of the cases that people can take, such as 0.3",
    )
    analyze.add_argument(
        "--only",
        metavar="CLASS",
        action="append",
        default=[],
        help="only this answer may be given automatically; may be repeated",
    )
    analyze.add_argument(
        "--cost",
        metavar="CLASS=COST",
        action="append",
        default=[],
        help="of a wrong answer for a case of this class, where others cost 1; may be repeated",
    )
    analyze.add_argument(
        "--out", type=Path, default=Path("results"), metavar="DIR", help="default: results"
    )

    predict = add("predict", "Apply a finished run and its referral rule to new data.")
    predict.add_argument("results", type=Path, help="the folder of a finished run")
    predict.add_argument("new_data", type=Path, help="data of the kind that it was trained on")
    predict.add_argument("--out", type=Path, required=True, metavar="FILE", help=".csv or .arrow")
    predict.add_argument("--run", help="a run or a study's name, where there are several")
    predict.add_argument(
        "--channel", metavar="NAME", help="the EEG channel, if it has another name now"
    )
    predict.add_argument(
        "--ignore-shift", action="store_true", help="decide rows even if the data have shifted"
    )
    predict.add_argument(
        "--explain", action="store_true", help="name the columns or words behind each answer"
    )

    predict.add_argument(
        "--audit",
        type=float,
        default=0.05,
        metavar="SHARE",
        help="of the automatic decisions, to be checked by a person too; default: 0.05",
    )
    logging = predict.add_mutually_exclusive_group()
    logging.add_argument("--log", type=Path, metavar="FILE", help=LOG)
    logging.add_argument("--no-log", action="store_true", help="neither read nor write a log")

    def add_on_a_log(name: str, words: str) -> argparse.ArgumentParser:
        command = add(name, words)
        command.add_argument("results", type=Path, help="the folder of a finished run")
        command.add_argument("--run", help="a run or a study's name, where there are several")
        command.add_argument("--log", type=Path, metavar="FILE", help=LOG)
        return command

    review = add_on_a_log("review", "Write a page on which a person answers the waiting cases.")
    review.add_argument("--out", type=Path, required=True, metavar="PAGE.html")
    feedback = add_on_a_log("feedback", "Record people's answers in the log.")
    feedback.add_argument("answers", type=Path, help="a table with the label, and `key` or `id`")
    select = add_on_a_log("select", "Pick the unlabelled cases that are most worth labelling.")
    select.add_argument("pool", type=Path, help="data of the kind that it was trained on")
    select.add_argument("--count", type=int, required=True, metavar="N")
    select.add_argument("--out", type=Path, required=True, metavar="FILE", help=".csv or .arrow")

    monitor = add_on_a_log(
        "monitor", "Judge the logged decisions or new data, in a table and a page."
    )
    adapt = add_on_a_log("adapt", "Make new results from old ones and from people's answers.")
    for command, data in [(monitor, "new_data"), (adapt, "labelled_data")]:
        words = "data of the kind that it was trained on; without them, the log is used"
        command.add_argument(data, type=Path, nargs="?", help=words)
        command.add_argument("--out", type=Path, required=True, metavar="FOLDER")
    monitor.add_argument("--by", metavar="COL", help="each of its values is a batch")
    monitor.add_argument("--time", metavar="COL", help="dates or numbers, to be cut into periods")

    score = add("score", "Score probabilities (N, T, K) or (N, K) from any framework.")
    score.add_argument("samples", type=Path, help="an .npy file, or a table with a column a class")
    score.add_argument(
        "--labels", type=Path, metavar="FILE", help="the true classes: .npy, or a table"
    )
    score.add_argument("--bins", type=int, help="default: as many as passes, up to 100")
    score.add_argument("--out", type=Path, required=True, metavar="FILE", help=".csv or .arrow")
    return top


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, TextIOWrapper):  # a terminal may lack the letters of a user's names
        sys.stdout.reconfigure(errors="backslashreplace")
    words = sys.argv[1:] if argv is None else list(argv)
    known, flags = parser().parse_known_args(words)
    arguments = vars(known)
    command = arguments.pop("command")
    own_parser = arguments.pop("own_parser")
    if data := OPTIONAL_DATA.get(command):
        arguments[data] = arguments[data] or _take_data(flags)
    if command == "run":
        arguments["config"] = _take_config(flags)
    if command in PASS_FLAGS_ON:
        arguments["flags"] = flags
    elif flags:
        hint = nearest_flag(flags[0], flags_of(own_parser))
        own_parser.error(f"unrecognized arguments: {' '.join(flags)}.{hint}")
    try:
        _refuse_repeats(words)
        with naming_missing_libraries():
            refuse_unknown(flags, own_parser)
            module = import_module(f"ambiguity.commands.{command}")
            getattr(module, command)(**arguments)
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0


def _refuse_repeats(words: list[str]) -> None:
    """Of a flag that is given twice, argparse and Snakemake keep the last value without a word."""
    values = defaultdict(set)
    for word, following in pairwise([*words, ""]):
        flag, equals, value = word.partition("=")
        if flag.startswith("--") and flag.removeprefix("--") not in REPEATABLE:
            values[flag].add(value if equals else following)
    if repeated := [flag for flag, given in values.items() if len(given) > 1]:
        raise InputError(f"{listing(repeated)} is given more than once. Give it once.")


def _take_data(flags: list[str]) -> Path | None:
    """Remove data that follow a flag from `flags`. argparse takes them for absent by then."""
    if flags and not flags[0].startswith("-") and not flags[0].startswith(TARGETS):
        return Path(flags.pop(0))
    return None


def _take_config(flags: list[str]) -> str:
    """Remove the config from `flags`, and return it.

    It comes first, or its name tells it from a flag's value, such as the 2 of `--cores 2`.
    """
    if flags and not flags[0].startswith("-"):
        return flags.pop(0)
    for index, (before, word) in enumerate(pairwise(flags), start=1):
        is_config = word in ("demo", "paper") or word.endswith((".yaml", ".yml", ".json"))
        is_a_flags_value = before.endswith(("profile", "--configfile")) or "=" in word
        if is_config and not is_a_flags_value:
            return flags.pop(index)
    return "demo"
