"""A network from its description: built in, pretrained, or made by the user's own function."""

import sys
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from inspect import signature
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from ambiguity.checks import InputError, no_such
from ambiguity.methods.networks.architectures import (
    autoencoder,
    cifar_cnn,
    made_bayesian,
    mlp,
    mnist_cnn,
)
from ambiguity.methods.networks.finetuning import for_finetuning
from ambiguity.methods.networks.pretrained import Pretrained

BUILT_IN: dict[str, Callable[..., nn.Sequential]] = {
    "mlp": mlp,
    "mnist-cnn": mnist_cnn,
    "cifar-cnn": cifar_cnn,
    "autoencoder": autoencoder,
}


def build(
    model: Mapping[str, Any],
    input_shape: Sequence[int],
    classes: int,
    dropout: float,
    *,
    bayesian: bool = False,
    folder: Path | None = None,
    as_published: bool = False,
    description: str | None = None,
    weights: Mapping[str, Tensor] | None = None,
) -> nn.Module:
    """Return an untrained network from `model`'s `name` and `args`, or its `factory` in `folder`.

    The last three are for a pretrained architecture: see `Pretrained`.
    """
    offered = {"input_shape": tuple(input_shape), "classes": classes, "dropout": dropout}
    if model.get("factory"):
        return _call(_find(model["factory"], folder), offered, model["args"])
    if model["name"] not in BUILT_IN:
        options: dict[str, Any] = {
            "mean": model.get("mean"),
            "std": model.get("std"),
            "description": description,
        }
        if model.get("finetune"):
            side = max(input_shape[1:])
            return for_finetuning(model["name"], weights, classes, dropout, side=side, **options)
        pretrained = Pretrained(model["name"], weights, as_published=as_published, **options)
        return pretrained.with_dropout(dropout)
    network = _call(BUILT_IN[model["name"]], offered, model.get("args", {}))
    return made_bayesian(network) if bayesian else network


def takes_dropout(factory: str, args: Mapping[str, Any], folder: Path | None = None) -> bool:
    """Return whether a run's dropout rate reaches the factory, which a rate in `args` prevents."""
    return "dropout" not in args and _accepts(_find(factory, folder), "dropout")


def _accepts(factory: Callable[..., Any], name: str) -> bool:
    parameters = signature(factory).parameters
    return name in parameters or any(each.kind is each.VAR_KEYWORD for each in parameters.values())


def _call(factory: Callable[..., Any], offered: dict[str, Any], args: Mapping[str, Any]) -> Any:
    """Call with `args`, and with those of the offered arguments that the factory takes."""
    arguments = {name: value for name, value in offered.items() if _accepts(factory, name)}
    arguments.update(args)
    wanted = signature(factory)
    try:
        wanted.bind(**arguments)
    except TypeError as error:
        raise InputError(
            f"{factory.__name__}{wanted}: {error}. It gets the model's `args`, and those of "
            "input_shape, classes and dropout that it names."
        ) from None
    network = factory(**arguments)
    if not isinstance(network, nn.Module):
        raise InputError(f"{factory.__name__} must return a torch.nn.Module, got {network!r}.")
    return network


def _find(factory: str, folder: Path | None) -> Callable[..., Any]:
    module_name, _, name = factory.partition(":")
    if folder and str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    try:
        module = import_module(module_name)
    except ModuleNotFoundError as error:
        raise InputError(
            f"factory {factory!r}: {error} in {folder} or among the packages."
        ) from None
    if not hasattr(module, name):
        public = [known for known in vars(module) if not known.startswith("_")]
        raise InputError(f"{module.__file__}: {no_such('function', name, public)}")
    return getattr(module, name)
