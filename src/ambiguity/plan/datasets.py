"""The jobs that fetch, prepare and embed data sets, and that fetch pretrained weights."""

from importlib import import_module
from typing import Any

from ambiguity.checks import InputError
from ambiguity.config.networks import Backbone
from ambiguity.config.sleep import Nights
from ambiguity.config.sources import Data, Pictures
from ambiguity.plan import paths
from ambiguity.plan.digests import files_digest
from ambiguity.plan.graph import Plan
from ambiguity.plan.sleep import add_recordings

BACKBONE_SIZE = 224
EMBEDDING_MEGABYTES = 0.008  # of one image, by ResNet50


def add_datasets(plan: Plan) -> None:
    _skip_absent(plan)
    for data in plan.config.datasets:
        try:
            _add_dataset(plan, data)
        except InputError as error:
            raise InputError(f"data set {data.name!r}: {error}") from None
    if plan.config.datasets:
        plan.add_section("data", ["datasets", "notes"], {})


def add_weights(plan: Plan, network: Backbone) -> str:
    """The file within the results that holds a network's given or published weights."""
    key, settings = paths.slug(network.name), {"name": network.name, "fingerprint": ""}
    if network.weights:
        key = paths.slug(f"{network.name}-{network.weights.parent.name}-{network.weights.stem}")
        settings |= {"fingerprint": files_digest([network.weights])[0], "place": f"weights/{key}"}
        if plan.places.setdefault(settings["place"], str(network.weights)) != str(network.weights):
            raise InputError(
                f"Two files of weights go by {network.name} and {network.weights.name}."
            )
    plan.add("weights", key, settings)
    return paths.WEIGHTS.format(key=key)


def _skip_absent(plan: Plan) -> None:
    absent = []
    for data in plan.config.datasets:
        location = data.location(plan.config.data_dir)
        if data.optional and not location.exists():
            advice = getattr(import_module(data.module), "ADVICE", "").format(location=location)
            plan.warnings.append(f"skipping {data.name}, as {location} is absent. {advice}".strip())
            absent.append(data.name)
    plan.config = plan.config.without(absent)
    if not (plan.config.datasets or plan.config.synthetic):
        raise InputError("\n".join(["there is nothing to run.", *plan.warnings]))


def _add_dataset(plan: Plan, data: Data) -> None:
    key, module = paths.slug(data.name), data.module
    source, location = import_module(module), data.location(plan.config.data_dir)
    settings = data.spec("backbone", "optional") | {"module": module, "place": f"datasets/{key}"}
    if isinstance(data, Pictures) and data.backbone and not data.size:
        settings["size"] = BACKBONE_SIZE
    plan.places[settings["place"]] = str(location)

    inputs: dict[str, Any] = {"parts": []}
    megabytes, files = data.megabytes, []
    if hasattr(source, "fetch"):
        plan.add("fetch", key, settings | {"split": None}, imports=[module])
        inputs["fetched"] = paths.FETCHED.format(key=key)
    if hasattr(source, "files"):
        files = source.files(settings, location)
        settings["fingerprint"], megabytes = files_digest(files)
    if isinstance(data, Nights):
        inputs["parts"], megabytes = add_recordings(plan, data, settings)
    plan.megabytes[data.name] = megabytes
    settings |= {"seed": plan.config.seed, "backbone": data.backbone and data.backbone.name}
    plan.add("prepare", key, settings, inputs, megabytes=megabytes, imports=[module])
    plan.add_rows("datasets", "prepare", key)
    plan.add_rows("notes", "prepare", key, public=False)

    if data.backbone:
        weights = add_weights(plan, data.backbone)
        backbone = {"name": data.backbone.name, "weights": weights}
        inputs = {"dataset": plan.prepared(data.name), "weights": weights}
        plan.add("embed", key, backbone, inputs, megabytes=megabytes)
        if isinstance(data, Pictures):
            plan.megabytes[data.name] = len(files) * EMBEDDING_MEGABYTES
