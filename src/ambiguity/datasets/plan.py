"""The jobs that fetch, prepare and embed data sets, and that fetch pretrained weights."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ambiguity.checks import InputError, check_choice
from ambiguity.datasets.config import Backbone, Data, Pictures, TableEntry
from ambiguity.datasets.kinds import module_of, reader_of
from ambiguity.datasets.specs import (
    EarlierSpec,
    Embedding,
    EmbedSpec,
    FetchSpec,
    PrepareSpec,
    SettleSpec,
    WeightsSpec,
)
from ambiguity.workflow import paths
from ambiguity.workflow.digests import files_digest
from ambiguity.workflow.plan import Plan

DESCRIPTIONS = ("datasets", "notes", "pitfalls")
EMBEDDING_MEGABYTES = 0.008  # of one image, by ResNet50


def add_weights(
    plan: Plan, network: Backbone, *, is_pretrained: bool = True, reads_text: bool = False
) -> str:
    """The file within the results that holds a network's given or published weights."""
    key = paths.slug(network.name)
    place = None
    fingerprint = ""
    if file := network.weights:
        key = paths.slug(f"{network.name}-{file.parent.name}-{file.stem}")
        place = f"weights/{key}"
        fingerprint, _ = files_digest(
            filter(Path.is_file, file.rglob("*")) if file.is_dir() else [file]
        )
        if plan.places.setdefault(place, str(file)) != str(file):
            raise InputError(f"Two files of weights go by {network.name} and {file.name}.")
    plan.add(
        "weights", key, WeightsSpec(network.name, place, fingerprint, is_pretrained, reads_text)
    )
    return paths.WEIGHTS.format(key=key)


def absent_datasets(datasets: Sequence[Data], data_dir: Path) -> dict[str, str]:
    """The optional data sets whose files are absent, each with a warning that it is skipped."""
    warnings = {}
    for data in datasets:
        location = data.location(data_dir)
        if data.optional and not location.exists():
            advice = reader_of(data.kind).advice.format(location=location)
            warnings[data.name] = f"skipping {data.name}, as {location} is absent. {advice}".strip()
    return warnings


def add_dataset(
    plan: Plan,
    data: Data,
    entry: dict[str, Any],
    parts: Sequence[str] = (),
    megabytes: float | None = None,
) -> None:
    """`entry` is what its reader is told. `parts` are its pieces, if they have their own jobs."""
    key = paths.slug(data.name)
    place = f"datasets/{key}"
    reader = reader_of(data.kind)
    imports = [module_of(data.kind)]
    location = data.location(plan.data_dir)
    plan.places[place] = str(location)
    inputs: dict[str, Any] = {"parts": list(parts), "weights": [], "like": []}
    megabytes = megabytes or data.megabytes
    files = []
    fingerprint = ""
    if reader.fetch:
        fetching = FetchSpec(data.kind, place, entry=data.spec("backbone", "optional", "split"))
        plan.add("fetch", key, fetching, imports=imports)
        inputs["fetched"] = paths.FETCHED.format(key=key)
    if reader.files and not data.has_only_answers:
        files = reader.files(reader.parsed(entry), location)
        fingerprint, megabytes = files_digest(files)
    if isinstance(data, Pictures) and data.backbone and not data.size:
        inputs["weights"] = add_weights(plan, data.backbone)

    per = plan.datasets[data.name].per
    is_learnt = plan.datasets[data.name].is_learnt
    search = (
        data.search if data.search and (is_learnt or data.earlier or data.search.time) else None
    )
    earlier = None
    if data.like:
        check_choice("data set", data.like, [name for name in plan.datasets if name != data.name])
        search = None
        # As the search for pitfalls left it, which for images is after their embedding.
        inputs["like"] = plan.prepared(data.like) if data.embeds_text else plan.dataset(data.like)
    further = {"train-only": data.train_only}
    if data.earlier:
        further |= {"earlier": data.earlier.dataset, "answers": data.earlier.answers}
    places = {name: f"{name}/{key}" for name, file in further.items() if file}
    for name, file in further.items():
        if file:
            plan.places[places[name]] = str(file)
            own_digest, own_megabytes = files_digest([file])
            fingerprint, megabytes = fingerprint + own_digest, megabytes + own_megabytes
    if data.earlier:
        is_alike = data.earlier.alike
        earlier = EarlierSpec(
            places["earlier"], places.get("answers"), data.has_only_answers, is_alike
        )
        if is_alike and not (data.backbone and not data.embeds_text):
            search = None  # the earlier rows are settled already
    shares = entry["split"] if isinstance(entry["split"], dict) else None
    settling = SettleSpec(shares, plan.seed, search)
    # Images are searched for pitfalls once they are embedded, and a table before its text is.
    last = "embed" if data.backbone and not data.embeds_text else "prepare"
    settlings = {"prepare": replace(settling, search=None), "embed": replace(settling, search=None)}
    settlings[last] = settling
    spec = PrepareSpec(
        name=data.name,
        kind=entry["kind"],  # nights that are absent may have become Sleep-EDF's
        place=place,
        fingerprint=fingerprint,
        split_column=data.split if isinstance(data.split, str) else None,
        settling=settlings["prepare"],
        earlier=earlier,
        train_only=places.get("train-only"),
        backbone=data.backbone.name if data.backbone else None,
        is_learnt=is_learnt,
        entry=_without_as_a_feature(data, entry, per) if per else entry,
        per=per,
    )
    plan.add("prepare", key, spec, inputs, megabytes=megabytes, imports=imports)
    plan.megabytes[data.name] = megabytes
    if data.backbone:
        _add_embedding(
            plan, data, data.backbone, settlings["embed"], earlier.dataset if earlier else None
        )
        if isinstance(data, Pictures):
            plan.megabytes[data.name] = len(files) * EMBEDDING_MEGABYTES
    plan.add_rows("datasets", last, key)
    plan.add_rows("notes", last, key, public=False)
    if search:
        plan.add_rows("pitfalls", last, key)


def _without_as_a_feature(data: Data, entry: dict[str, Any], per: str) -> dict[str, Any]:
    """A table's column of cases is no feature."""
    if not isinstance(data, TableEntry):
        return entry
    if data.answer:
        raise InputError("`per` pools probabilities, and cannot do with mere answers.")
    return entry | {"ignore": list(dict.fromkeys([*data.ignore, per]))}


def _add_embedding(
    plan: Plan, data: Data, backbone: Backbone, settling: SettleSpec, earlier: str | None
) -> None:
    weights = add_weights(plan, backbone, reads_text=data.embeds_text)
    embedding = Embedding(
        backbone.name, weights, as_published=True, mean=backbone.mean, std=backbone.std
    )
    if isinstance(data, Pictures):
        is_sized = data.size is not None
        embedding = replace(
            embedding, as_published=not is_sized, size=data.size, precision=data.precision
        )
    cache = paths.VECTORS.format(key=paths.slug(data.name))
    spec = EmbedSpec(embedding, settling, data.embeds_text, cache, earlier)
    inputs = {"dataset": plan.prepared(data.name), "weights": weights}
    plan.add("embed", paths.slug(data.name), spec, inputs, megabytes=plan.megabytes[data.name])
