"""The whole config, with every kind of data set and study, and the plan that it stands for."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from platformdirs import user_cache_path
from pydantic import AfterValidator, Field, ValidationError, model_validator

from ambiguity.checks import InputError, listing, no_such
from ambiguity.datasets.config import FileData
from ambiguity.datasets.plan import absent_datasets, add_dataset
from ambiguity.decisions.config import Uncertainty
from ambiguity.decisions.plan import add_uncertainty
from ambiguity.layers.plan import Layers, add_layers
from ambiguity.limit.plan import Limit, add_limit
from ambiguity.papers.plan import Synthetic, add_claims, add_synthetic
from ambiguity.raters.plan import add_raters
from ambiguity.report.plan import add_page
from ambiguity.sleep.config import Nights
from ambiguity.sleep.plan import add_nights, add_sleep
from ambiguity.workflow.entries import Entries, Seed, Settings, Several, Study, beside_config
from ambiguity.workflow.plan import Plan, PlannedDataset

AnyData = FileData | Nights


class Config(Settings):
    """Data sets, and the studies to run on them. A study that is left out does not run."""

    seed: Seed = 0
    """Fixes the splits, the subsets and the synthetic data."""
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    """Where networks run. `auto` takes the GPUs that work, and otherwise the CPU."""
    data_dir: Annotated[Path, AfterValidator(beside_config)] = Field(
        default_factory=lambda: user_cache_path("ambiguity")
    )
    """Public sets are found here or downloaded to here. By default the user's cache."""
    datasets: list[Annotated[AnyData, Field(discriminator="kind")]] = []
    """The data, each entry with a `name` and a `kind`."""
    uncertainty: Entries[Uncertainty] = []
    """Studies of which predictions to trust."""
    layers: Several[Layers] = []
    """Studies of where in a network the classes separate."""
    limit: Several[Limit] = []
    """Studies of how accurate any classifier can get."""
    synthetic: Several[Synthetic] = []
    """Experiments on data whose limit is known exactly."""

    def studies(self) -> dict[str, list[Study]]:
        """The entries of each key that has studies of data sets."""
        lists = {key: value for key, value in self if isinstance(value, list) and value}
        return {key: entries for key, entries in lists.items() if isinstance(entries[0], Study)}

    def is_learnt(self, name: str) -> bool:
        """Whether a study fits a model to this data set."""
        return any(
            name in each.learns_from for entries in self.studies().values() for each in entries
        )

    def per(self, name: str) -> str | None:
        """The column by which the studies pool this data set's rows into cases, if any does."""
        columns = {study.per for study in self.uncertainty if study.per and name in study.datasets}
        if len(columns) > 1:
            raise InputError(
                f"the studies of {name!r} need one `per`, got {listing(sorted(columns))}."
            )
        return next(iter(columns), None)

    def without(self, names: Collection[str]) -> Self:
        """This config less some data sets, and less what the studies do with them."""
        update: dict[str, Any] = {
            key: [left for study in entries if (left := study.without(names))]
            for key, entries in self.studies().items()
        }
        update["datasets"] = [data for data in self.datasets if data.name not in names]
        return self.model_copy(update=update)

    def as_used(self) -> dict[str, Any]:
        """This config as JSON, without the keys that play no part, such as a stack's dropout."""
        settings = self.spec("device", "data_dir")
        for key, entries in self:
            if isinstance(entries, list):
                settings[key] = [entry.spec(*entry.unused) for entry in entries]
        return settings

    @model_validator(mode="after")
    def _names_fit(self) -> Self:
        if not (self.datasets or self.synthetic):
            raise InputError(
                "there is nothing to run. Give `datasets` and a study, or `synthetic`."
            )
        names = [data.name for data in self.datasets]
        _check_unique("datasets", names)
        variants = [variant for study in self.uncertainty for variant in study.variants()]
        _check_unique("uncertainty", [variant.name for variant in variants])
        for key, entries in self.studies().items():
            for index, study in enumerate(entries):
                if absent := [name for name in study.datasets if name not in names]:
                    raise InputError(f"{key}[{index}]: {no_such('data set', absent[0], names)}")
        return self


def load(given: Mapping[str, Any], file: Path) -> Config:
    """Validate what `file` holds. Relative paths start at its folder."""
    try:
        return Config.model_validate(given, context={"folder": file.absolute().parent})
    except ValidationError as error:
        problems = dict.fromkeys(_explained(problem, given) for problem in error.errors())
        raise InputError("\n".join(f"{file.name}: {problem}" for problem in problems)) from None


def _check_unique(place: str, names: Iterable[str]) -> None:
    """Letter case does not tell names apart, as some file systems would not."""
    for name, count in Counter(name.casefold() for name in names).items():
        if count > 1:
            raise InputError(
                f"{place}: {count} entries are called {name!r}. Give each its own `name`."
            )


def _explained(problem: Any, given: Any) -> str:
    place = ""
    for step in problem["loc"]:  # pydantic also lists the types that it tried
        if isinstance(given, list) and isinstance(step, int):
            place += f"[{step}]"
            given = given[step]
        elif isinstance(given, dict) and step in given:
            place += f".{step}"
            given = given[step]
    context = problem.get("ctx", {})
    kind = problem["type"]
    if kind == "value_error":
        words = str(context["error"])
    elif kind == "missing":
        words = f"the key {problem['loc'][-1]!r} is required."
    elif kind == "union_tag_not_found":
        words = "the key 'kind' is required."
    elif kind == "union_tag_invalid":
        words = no_such("kind", context["tag"], re.findall(r"'(.*?)'", context["expected_tags"]))
    elif kind == "literal_error":
        words = no_such("choice", problem["input"], re.findall(r"'(.*?)'", context["expected"]))
    else:
        hint = " Put quotes around text." if kind == "string_type" else ""
        words = f"{problem['msg']}, got {problem['input']!r:.80}.{hint}"
    return f"{place.lstrip('.')}: {words}" if place else words


def make_plan(given: Mapping[str, Any], file: Path) -> Plan:
    """`given` is what `file` holds, with any changes from the command line."""
    config = load(given, file)
    absent = absent_datasets(config.datasets, config.data_dir)
    config = config.without(absent)
    if not (config.datasets or config.synthetic):
        raise InputError("\n".join(["there is nothing to run.", *absent.values()]))
    datasets = {
        data.name: PlannedDataset(
            data.kind, bool(data.backbone), config.is_learnt(data.name), config.per(data.name)
        )
        for data in config.datasets
    }
    plan = Plan(datasets, seed=config.seed, device=config.device, data_dir=config.data_dir)
    plan.warnings += absent.values()
    for data in config.datasets:
        try:
            if isinstance(data, Nights) and not data.has_only_answers:
                add_nights(plan, data)
            else:
                add_dataset(plan, data, data.spec("backbone", "optional"))
        except InputError as error:
            raise InputError(f"data set {data.name!r}: {error}") from None
    add_uncertainty(plan, config.uncertainty, file.absolute().parent)
    add_raters(plan, config.datasets, config.uncertainty)
    add_limit(plan, config.limit, config.uncertainty)
    add_layers(plan, config.layers, file.absolute().parent)
    add_sleep(plan, config.datasets, config.uncertainty)
    add_synthetic(plan, config.synthetic)
    add_claims(plan, config.datasets, config.synthetic)

    plan.add_merges()
    add_page(plan, config.uncertainty, config.as_used())
    return plan
