"""A short config that suits the user's data: its kind, a model, and the studies that apply."""

import json
from dataclasses import asdict, dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd

from ambiguity.checks import InputError, listing
from ambiguity.datasets import encoders, npz
from ambiguity.datasets.dataset import Source, class_called
from ambiguity.datasets.images import files as images
from ambiguity.datasets.images import finding, pixels
from ambiguity.datasets.specs import BACKBONE, OTHER_BACKBONE, QUICK_BACKBONE
from ambiguity.datasets.splits import LEAST_GROUPS
from ambiguity.datasets.tables import sheets, table
from ambiguity.datasets.tables.cells import folded
from ambiguity.methods.referral.cases import USUAL_RISK, Risk
from ambiguity.methods.stack.folds import MOST_CLASSES
from ambiguity.sleep.cohorts.cohort import find_cohort, is_nights
from ambiguity.storage import parse
from ambiguity.workflow.machine import local_gpus

SMALL = 2000  # rows, below which a network's one test split would say too little
FOLDS = 5
BACKBONE_SIDE = 224  # pixels
FINETUNING_SIDE = 112  # without a GPU
SIDES = (4, 32)  # pixels: the least and the most that the small CNN gets
CNN_DROPOUT = 0.3
LONGEST_NAME = 100
EXTERNAL = "external test"  # the name of the data set of --test
OF_THE_SEARCH = {"time", "independent", "keep"}
OF_TABLES = {"label", "group", "id", "ignore", "categorical", *OF_THE_SEARCH}
OF_TABLES |= {"text", "answer", "confidence", "probabilities", "logits", "raters", "votes"}
NEED_NO_IMAGES = {"answer", "probabilities", "logits", "raters", "votes"}  # no model is trained
OPTIONS_OF = {
    "table": {*OF_TABLES, "backbone"},
    "arrays": {*OF_THE_SEARCH, "backbone"},
    "images": {"label", "group", "id", "ignore", "categorical", "backbone", *OF_THE_SEARCH},
    "sleep": {"channel"},
}
# All kinds take these.
OF_THE_STUDY: tuple[str, ...] = (
    "risk",
    "overall_only",
    "on_average",
    "capacity",
    "only",
    "cost",
    "by",
    "test",
)
OF_THE_STUDY += ("per", "finetune")
COMMENTS = {
    "uncertainty": "which predictions to trust",
    "limit": "how accurate any classifier can get",
    "layers": "where the classes separate",
    "features": "or the paper's: fourier, autocorrelation, spectrum",
    "stager": "yasa is a pretrained one to start from, and comes with the extra `sleep`",
    "stages": "what a hypnogram's integers mean: aasm, rk, or a map such as {0: W, 1: N1}",
    "on_error": "or skip, to go on without the recordings that cannot be read",
    "backbone": "a pretrained network that embeds each image or text once",
    "size": "pixels a side; more show finer detail, and take longer",
    "folds": "so that every sample is tested; `predict` uses one further model",
    "risk": "of errors among accepted cases, and of misses in each class; or as in {ill: 0.02}",
    "per": "the rows that share this column are one case",
    "capacity": "the share of the cases that people can take",
    "networks": "also: autoencoder, or one described as a model is",
}
MODEL_COMMENTS = {
    "stack": "many learners, weighed together; mlp is a dropout network",
    "given": "your own model's probabilities",
    "mnist-cnn": "a small CNN; cifar-cnn is slower and better",
}


@dataclass(frozen=True)
class Options:
    """Those of `ambiguity analyze`."""

    label: str | None = None
    group: str | None = None
    id: str | None = None
    time: str | None = None
    independent: bool = False
    keep: list[str] = field(default_factory=list)
    ignore: list[str] = field(default_factory=list)
    categorical: list[str] = field(default_factory=list)
    text: list[str] = field(default_factory=list)
    answer: str | None = None
    confidence: str | None = None
    probabilities: list[str] = field(default_factory=list)
    logits: str | None = None
    raters: str | None = None
    votes: str | None = None
    channel: str | None = None
    per: str | None = None
    backbone: str | None = None
    finetune: bool = False
    risk: float | dict[str, float] | None = None
    overall_only: bool = False
    on_average: bool = False
    capacity: float | None = None
    only: list[str] = field(default_factory=list)
    test: Path | None = None
    cost: dict[str, float] = field(default_factory=dict)
    by: list[str] = field(default_factory=list)

    @property
    def given(self) -> dict[str, Any]:
        unset = asdict(Options())
        return {key: value for key, value in asdict(self).items() if value not in (unset[key], "")}

    @property
    def of_the_dataset(self) -> dict[str, Any]:
        keys = (key for key in self.given if key not in OF_THE_STUDY)
        return dict(as_setting(key, self.given[key]) for key in keys)


def as_setting(option: str, value: Any) -> tuple[str, Any]:
    """An option as the config's key and its value."""
    if option == "overall_only":
        return "protect_classes", not value
    if option == "probabilities":
        distinct = list(dict.fromkeys(value))
        return option, distinct if len(distinct) > 1 else distinct[0]
    if option == "test":
        return "test_on", [EXTERNAL]
    return "costs" if option == "cost" else option, value


@dataclass(frozen=True)
class Survey:
    """What a first look at the data shows."""

    dataset: dict[str, Any]  # the keys of its entry, beside `name` and `path`
    rows: int = SMALL
    names: list[str] = field(default_factory=list)  # of the classes, where it shows them
    has_features: bool = True
    has_given: bool = False
    are_pixels: bool = False
    finetuned: str | None = None  # the network to train on them
    has_text: bool = False
    notes: list[str] = field(default_factory=list)
    subjects: int | None = None  # of nights

    @property
    def classes(self) -> int:
        return len(self.names) if self.subjects is None else 2


@dataclass(frozen=True)
class Draft:
    entries: dict[str, list[dict[str, Any]]]  # under each key of the config
    notes: list[str]  # on what it leaves out

    @property
    def text(self) -> str:
        return _as_yaml(self.entries, self.notes)


def draft_config(data: Path, options: Options) -> Draft:
    kind = _kind(data, options)
    if unused := sorted(options.of_the_dataset.keys() - OPTIONS_OF[kind]):
        raise InputError(f"--{unused[0]} does not apply to {data.name}, whose kind is {kind}.")
    if options.finetune and kind != "images":
        raise InputError(f"--finetune needs image files, and the kind of {data.name} is {kind}.")
    survey = SURVEYS[kind](data, options)
    if survey.classes < 2 and survey.has_features:
        raise InputError(f"{data.name} has one class only, and there must be two to tell apart.")
    if options.overall_only and isinstance(options.risk, dict):
        raise InputError("--overall-only needs a number as --risk, and no risk by class.")
    if options.capacity is not None or options.risk is not None:  # in the flags' own terms
        Risk.of(options.risk, on_average=options.on_average, capacity=options.capacity)
    by_class = options.risk if isinstance(options.risk, dict) else {}
    for name in [*options.cost, *options.only, *by_class]:
        if survey.names:
            class_called(name, survey.names, data.name)
    data = data.resolve()
    name = (sheets.table_stem(data) if data.is_file() else data.name)[:LONGEST_NAME] or "data"

    dataset = {"name": name, "kind": kind, "path": str(data)} | survey.dataset
    entries = {"datasets": [dataset]}
    if options.test:
        if not options.test.exists():
            raise InputError(f"no file or folder {options.test}.")
        own = {"name": EXTERNAL, "path": str(options.test.resolve()), "split": {"test": 1}}
        entries["datasets"].append(dataset | own | {"like": name})
    notes = list(survey.notes)
    if survey.has_features or survey.has_given:
        study = {"dataset": name} | _model(survey)
        if options.capacity is None:
            study["risk"] = USUAL_RISK
        asked = [option for option in OF_THE_STUDY if option in options.given.keys() - {"finetune"}]
        study |= dict(as_setting(option, options.given[option]) for option in asked)
        entries["uncertainty"] = [study]
    if survey.finetuned:
        notes.append("The limit study is left out: it needs a backbone that stays as it is.")
    elif options.per:
        notes.append("The limit study is left out: it judges single rows, and no whole cases.")
    elif survey.has_features and survey.classes <= MOST_CLASSES:
        entries["limit"] = [{"dataset": name}]
    elif survey.has_features:
        notes.append(
            f"The limit study is left out: it takes up to {MOST_CLASSES} classes, and there are "
            f"{survey.classes:,}."
        )
    is_readable = not survey.has_text or "backbone" in survey.dataset  # to a network
    if survey.has_features and is_readable and not survey.has_given:
        entries["layers"] = [{"dataset": name, "networks": ["perceptron"]}]
    if survey.finetuned:
        networks = [_model(survey)["model"]]
        entries["layers"] = [{"dataset": name, "networks": networks, "dropout": CNN_DROPOUT}]
    return Draft(entries, notes)


def _model(survey: Survey) -> dict[str, Any]:
    """The keys that choose the model. Without `model`, a study has the perceptron."""
    if isinstance(patterns := survey.dataset.get("probabilities"), list):
        return {"model": [{"name": "given", "probabilities": each} for each in patterns]}
    if survey.has_given:
        return {"model": "given"}
    if survey.finetuned:
        return {"model": {"name": survey.finetuned, "finetune": True}, "dropout": CNN_DROPOUT}
    if survey.are_pixels:
        return {"model": "mnist-cnn", "dropout": CNN_DROPOUT}
    is_network = survey.classes > MOST_CLASSES and not survey.has_text
    model: dict[str, Any] = {} if is_network else {"model": "stack"}
    if survey.subjects is None:
        if is_network and survey.rows < SMALL:
            model["folds"] = FOLDS
    # The stack's own folds would leave a few subjects too few others to learn from.
    elif is_network or survey.subjects < LEAST_GROUPS:
        model["folds"] = min(FOLDS, max(2, survey.subjects))
    return model


def _kind(data: Path, options: Options) -> str:
    if not data.exists():
        raise InputError(f"no file or folder {data}.")
    names_classes = options.label or options.raters or options.votes
    if sheets.is_table(data) and data.is_file() and names_classes:
        if NEED_NO_IMAGES & options.given.keys():
            return "table"
        return "images" if _image_columns(data, options) else "table"
    finding.refuse_volumes([data])
    if is_nights(data):
        return "sleep"
    if data.is_dir():
        return "images"
    if data.suffix.lower() == ".npz":
        return "arrays"
    if sheets.is_table(data):
        columns = listing(sheets.open_sheet(data).names)
        raise InputError(f"{data.name}: name the column of classes with --label: {columns}.")
    raise InputError(
        f"{data.name}: give a table ({listing(sheets.SUFFIXES)}), an .npz file, "
        "a folder with a folder of images per class, or a folder of EDF files."
    )


def _image_columns(table: Path, options: Options) -> list[str]:
    sheet = sheets.open_sheet(table, expected=[str(options.label)])
    return finding.Finder(table).image_columns(
        sheet, without=[options.label, *options.ignore, *options.keep]
    )


def _table(data: Path, options: Options) -> Survey:
    """It is read as the run will read it, so that a fault is named before a config is written."""
    keys = options.of_the_dataset
    ignored = [*options.ignore, *filter(None, [options.per])]
    source = table.read(parse(table.Settings, keys | {"ignore": ignored}), data)
    # A column to break the results down by stays a feature if it is one, and else is metadata.
    known = {name.casefold() for name in [*(source.layout.features or []), options.group or ""]}
    if others := [name for name in options.by if name.casefold() not in known]:
        columns = sheets.open_sheet(data).names
        keys["metadata"] = [sheets.column(columns, name, data) for name in others]
    notes = []
    others_read = pd.DataFrame(source.unused).drop(columns=ignored, errors="ignore")
    absent = [
        repr(name) for name, cells in others_read.items() if finding.has_suffix(str(cells.iloc[0]))
    ]
    if absent and not NEED_NO_IMAGES & options.given.keys():
        notes.append(f"No image is used, as those in {listing(absent)} are not in {data.parent}.")
    if options.backbone and not source.layout.texts:
        raise InputError(f"--backbone needs images or free text, and {data.name} has neither.")
    if source.layout.texts and not options.backbone and find_spec("sentence_transformers"):
        try:
            encoders.downloaded(encoders.DEFAULT)
            keys["backbone"] = encoders.DEFAULT
        except InputError as error:
            notes.append(f"The text is read by its n-grams alone, as {error}")
    return replace(_surveyed(source), dataset=keys, has_text=bool(source.layout.texts), notes=notes)


def _arrays(data: Path, options: Options) -> Survey:
    return replace(_surveyed(npz.read(npz.Settings(), data)), dataset=options.of_the_dataset)


def _surveyed(source: Source) -> Survey:
    return Survey(
        dataset={},
        rows=len(source.rows),
        names=list(source.rows["label"].dropna().unique()),
        has_features=source.layout.has_features,
        has_given=source.given is not None,
    )


def _nights(data: Path, options: Options) -> Survey:
    recordings = find_cohort(data).recordings
    has_given = all(recording.probabilities for recording in recordings)
    stager = "yasa" if find_spec("yasa") and not has_given else None
    keys = {"features": "bands", "stager": stager, "stages": None, "on_error": "stop"}
    return Survey(
        dataset=options.of_the_dataset | keys,
        has_given=has_given,
        subjects=len({recording.subject for recording in recordings}),
    )


def _images(data: Path, options: Options) -> Survey:
    keys = options.of_the_dataset
    if data.is_dir() and (unused := sorted(keys.keys() - {"independent", "backbone"})):
        raise InputError(
            f"--{unused[0]} needs a table that lists the images, in place of a folder."
        )
    if data.is_dir() and not finding.image_files(data):
        raise InputError(f"{data} holds neither images nor EDF files.")
    if "id" in keys:
        keys["file"] = keys.pop("id")
        if folded(keys["file"]) not in map(folded, columns := _image_columns(data, options)):
            raise InputError(f"Images go by their files, so --id must be {listing(columns)}.")
    found = images.listed(parse(images.Settings, keys), data)
    side = pixels.typical_side(images.some_of(found.files))
    names = list(found.rows["label"].dropna().unique())
    survey = Survey(dataset={}, rows=len(found.files), names=names)
    backbone = keys.pop("backbone", None)
    if options.finetune:
        if options.keep:
            raise InputError("--keep needs a backbone that stays as it is, and so no --finetune.")
        size = BACKBONE_SIDE if local_gpus("auto") else FINETUNING_SIDE
        return replace(survey, dataset=keys | {"size": size}, finetuned=backbone or BACKBONE)
    are_large = side > pixels.LARGEST_OWN_SIDE
    if backbone or options.keep or (are_large and find_spec("timm")):
        keys["backbone"] = backbone or BACKBONE
        if keys["backbone"] in (BACKBONE, QUICK_BACKBONE, OTHER_BACKBONE):
            keys["size"] = BACKBONE_SIDE
        return replace(survey, dataset=keys)
    least, most = SIDES
    notes = ["The images are reduced for a small CNN. The extra `vision` has better networks."]
    dataset = keys | {"size": min(max(side, least), most)}
    return replace(survey, dataset=dataset, are_pixels=True, notes=notes if are_large else [])


SURVEYS = {"table": _table, "arrays": _arrays, "sleep": _nights, "images": _images}


def _as_yaml(entries: dict[str, list[dict[str, Any]]], notes: list[str]) -> str:
    """Values are written as JSON, which is YAML too, so that the user's names stay text."""
    lines = []
    for heading, listed_keys in entries.items():
        lines += ["", _commented(f"{heading}:", COMMENTS.get(heading))]
        for index, (key, value) in (
            pair for keys in listed_keys for pair in enumerate(keys.items())
        ):
            start = "    " if index else "  - "
            comment = MODEL_COMMENTS.get(str(value)) if key == "model" else COMMENTS.get(key)
            lines.append(
                _commented(f"{start}{key}: {json.dumps(value, ensure_ascii=False)}", comment)
            )
    for note in notes:
        lines += ["", f"# {note}"]
    return "\n".join(lines) + "\n"


def _commented(line: str, comment: str | None) -> str:
    return f"{line}  # {comment}" if comment else line
