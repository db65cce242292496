"""The jobs that fetch, prepare and embed data sets, and that fetch pretrained weights."""

from typing import Any

from ambiguity.checks import InputError
from ambiguity.config.networks import Backbone, Model
from ambiguity.config.sleep import Nights
from ambiguity.config.sources import Data, Pictures
from ambiguity.datasets.sources.kinds import settings_for, source_of
from ambiguity.plan import paths
from ambiguity.plan.digests import files_digest
from ambiguity.plan.graph import Plan
from ambiguity.plan.sleep import add_recordings
from ambiguity.specs.datasets import EmbedSpec, FetchSpec, PrepareSpec, WeightsSpec

EMBEDDING_MEGABYTES = 0.008  # of one image, by ResNet50


def add_datasets(plan: Plan) -> None:
    _skip_absent(plan)
    for data in plan.config.datasets:
        try:
            _add_dataset(plan, data)
        except InputError as error:
            raise InputError(f"data set {data.name!r}: {error}") from None


def add_weights(plan: Plan, network: Backbone) -> str:
    """The file within the results that holds a network's given or published weights."""
    key = paths.slug(network.name)
    place = None
    fingerprint = ""
    if file := network.weights:
        key = paths.slug(f"{network.name}-{file.parent.name}-{file.stem}")
        place = f"weights/{key}"
        fingerprint, _ = files_digest([file])
        if plan.places.setdefault(place, str(file)) != str(file):
            raise InputError(f"Two files of weights go by {network.name} and {file.name}.")
    is_pretrained = network.is_pretrained if isinstance(network, Model) else True
    plan.add("weights", key, WeightsSpec(network.name, place, fingerprint, is_pretrained))
    return paths.WEIGHTS.format(key=key)


def _skip_absent(plan: Plan) -> None:
    absent = []
    for data in plan.config.datasets:
        location = data.location(plan.config.data_dir)
        if data.optional and not location.exists():
            advice = getattr(source_of(data.kind), "ADVICE", "").format(location=location)
            plan.warnings.append(f"skipping {data.name}, as {location} is absent. {advice}".strip())
            absent.append(data.name)
    plan.config = plan.config.without(absent)
    if not (plan.config.datasets or plan.config.synthetic):
        raise InputError("\n".join(["there is nothing to run.", *plan.warnings]))


def _add_dataset(plan: Plan, data: Data) -> None:
    key = paths.slug(data.name)
    place = f"datasets/{key}"
    source = source_of(data.kind)
    location = data.location(plan.config.data_dir)
    plan.places[place] = str(location)
    entry = data.spec("backbone", "optional")

    inputs: dict[str, Any] = {"parts": [], "weights": []}
    megabytes = data.megabytes
    files = []
    fingerprint = ""
    if hasattr(source, "fetch"):
        fetching = FetchSpec(data.kind, place, entry=data.spec("backbone", "optional", "split"))
        plan.add("fetch", key, fetching, imports=[source.__name__])
        inputs["fetched"] = paths.FETCHED.format(key=key)
    if hasattr(source, "files"):
        files = source.files(settings_for(source, entry), location)
        fingerprint, megabytes = files_digest(files)
    if isinstance(data, Nights):
        inputs["parts"], megabytes = add_recordings(plan, data, entry)
    if isinstance(data, Pictures) and data.backbone and not data.size:
        inputs["weights"] = add_weights(plan, data.backbone)

    spec = PrepareSpec(
        name=data.name,
        kind=entry["kind"],  # nights that are absent may have become Sleep-EDF's
        place=place,
        fingerprint=fingerprint,
        split=entry["split"],
        seed=plan.config.seed,
        backbone=data.backbone.name if data.backbone else None,
        is_learnt=plan.config.is_learnt(data.name),
        entry=entry,
    )
    plan.add("prepare", key, spec, inputs, megabytes=megabytes, imports=[source.__name__])
    plan.add_rows("datasets", "prepare", key)
    plan.add_rows("notes", "prepare", key, public=False)
    plan.megabytes[data.name] = megabytes

    if data.backbone:
        _add_embedding(plan, data.name, data.backbone)
        if isinstance(data, Pictures):
            plan.megabytes[data.name] = len(files) * EMBEDDING_MEGABYTES


def _add_embedding(plan: Plan, name: str, backbone: Backbone) -> None:
    weights = add_weights(plan, backbone)
    spec = EmbedSpec(backbone.name, weights, as_published=True)
    inputs = {"dataset": plan.prepared(name), "weights": weights}
    plan.add("embed", paths.slug(name), spec, inputs, megabytes=plan.megabytes[name])
