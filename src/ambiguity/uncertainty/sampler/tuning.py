"""Rewrites of a traced graph that give the same distribution sooner."""

from copy import deepcopy
from inspect import signature
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.nn import functional as F
from torch.nn.utils import fuse_conv_bn_eval

from ambiguity.networks.noise import LEAST_RATE, Noise
from ambiguity.uncertainty.sampler.probe import Probe

RISING = (nn.ReLU, nn.Softplus, nn.Tanh, nn.Sigmoid, F.relu, F.softplus, torch.relu, torch.tanh)


def tune(traced: fx.GraphModule, noise: Noise, device: torch.device) -> None:
    """Rewrite `traced` in place. The modules that it shares with the model stay as they are."""
    _fold_constants(traced, device)
    for node in list(traced.graph.nodes):
        kind = _kind(traced, node)
        if kind is nn.Conv2d:
            _copy_channels_last(traced, node)
        elif kind is F.conv2d:
            _copy_weight_channels_last(traced, node)
        elif kind is nn.BatchNorm2d:
            _fold_into_convolution(traced, node)
        elif kind in (nn.MaxPool2d, F.max_pool2d):
            _pool_before_activation(traced, node)
            if device.type == "cpu" and _pools_pairs(_settings(traced, node)):
                _replace(node, _max_of_four)
        elif kind == "view":  # which channels-last tensors refuse
            node.target = "reshape"
        elif kind in (nn.Dropout, F.dropout):
            given = _settings(traced, node)
            if given["training"] and _is_ordinary(given["p"]):
                _replace(node, _dropout(noise, given["p"], given["inplace"]))
        elif kind is torch.randn_like and not node.kwargs:
            _replace(node, lambda x: noise.normal(x))
    for node in list(traced.graph.nodes):  # only now, as pooling looks for it by name
        if device.type == "cpu" and _kind(traced, node) is nn.Softplus:
            given = _settings(traced, node)
            if (given["beta"], given["threshold"]) == (1, 20):
                _replace(node, _softplus)
    traced.recompile()


def _fold_constants(traced: fx.GraphModule, device: torch.device) -> None:
    """Work out once what depends on the weights alone, such as a Bayesian layer's variances."""
    interpreter = fx.Interpreter(traced)
    for node in traced.graph.nodes:
        known = node.all_input_nodes and all(n in interpreter.env for n in node.all_input_nodes)
        if node.op == "get_attr":
            interpreter.env[node] = interpreter.run_node(node)
        elif known and node.op in ("call_function", "call_method"):
            probe = Probe(device, interpreter.run_node, node)
            if isinstance(probe.result, Tensor) and not probe.random:
                interpreter.env[node] = probe.result
                node.op, node.target, node.args, node.kwargs = "get_attr", f"_{node.name}", (), {}
                traced.register_buffer(node.target, probe.result.detach())


def _kind(traced: fx.GraphModule, node: fx.Node) -> Any:
    """The class, function or method name that a node calls; None if a hook could change it."""
    if node.op != "call_module":
        return node.target if node.op.startswith("call") and node.args else None
    module = traced.get_submodule(str(node.target))
    hooked = module._forward_hooks or module._forward_pre_hooks
    return None if hooked or not node.args else type(module)


def _settings(traced: fx.GraphModule, node: fx.Node) -> dict[str, Any]:
    """A call's settings by name, whether it is a module's or a function's."""
    if node.op == "call_module":
        return vars(traced.get_submodule(str(node.target)))
    # `F.max_pool2d` hides its signature, which is that of its twin.
    function: Any = F.max_pool2d_with_indices if node.target is F.max_pool2d else node.target
    bound = signature(function).bind(*node.args, **node.kwargs)
    bound.apply_defaults()
    return bound.arguments


def _replace(node: fx.Node, function: Any) -> None:
    with node.graph.inserting_after(node):
        node.replace_all_uses_with(node.graph.call_function(function, node.args[:1]))
    node.graph.erase_node(node)


def _is_ordinary(rate: Any) -> bool:
    return isinstance(rate, float) and LEAST_RATE <= rate <= 1 - LEAST_RATE


def _dropout(noise: Noise, rate: float, inplace: bool) -> Any:
    return lambda x: noise.dropout(x, rate, inplace)


def _copy_channels_last(traced: fx.GraphModule, node: fx.Node) -> None:
    """Such weights make the output channels-last, and with it all that follows."""
    copy: Any = deepcopy(traced.get_submodule(str(node.target)))
    node.target = f"_tuned_{node.name}"
    traced.add_submodule(node.target, copy.to(memory_format=torch.channels_last))


def _copy_weight_channels_last(traced: fx.GraphModule, node: fx.Node) -> None:
    weight = node.args[1]
    if isinstance(weight, fx.Node) and weight.op == "get_attr":
        copy = attrgetter(str(weight.target))(traced).detach().to(memory_format=torch.channels_last)
        weight.target = f"_tuned_{weight.name}"
        traced.register_buffer(weight.target, copy)


def _fold_into_convolution(traced: fx.GraphModule, norm: fx.Node) -> None:
    """Normalising by running statistics only scales and shifts, as the convolution before can."""
    conv = norm.args[0]
    module: Any = traced.get_submodule(str(norm.target))
    if not isinstance(conv, fx.Node) or len(conv.users) > 1 or module.training:
        return
    if _kind(traced, conv) is nn.Conv2d:
        convolution: Any = traced.get_submodule(str(conv.target))  # by now a copy
        traced.add_submodule(str(conv.target), fuse_conv_bn_eval(convolution.eval(), module))
        norm.replace_all_uses_with(conv)
        traced.graph.erase_node(norm)


def _pool_before_activation(traced: fx.GraphModule, pool: fx.Node) -> None:
    """A rising function commutes with a maximum, and afterwards has fewer elements to work on."""
    activation = pool.args[0]
    if not isinstance(activation, fx.Node) or len(activation.users) > 1:
        return
    if _kind(traced, activation) in RISING:
        pool.replace_all_uses_with(activation)
        pool.update_arg(0, activation.args[0])
        activation.update_arg(0, pool)
        pool.append(activation)


def _pools_pairs(given: dict[str, Any]) -> bool:
    return (
        given["kernel_size"] in (2, (2, 2))
        and given["stride"] in (None, 2, (2, 2))
        and (given["padding"], given["dilation"]) == (0, 1)
        and not (given["ceil_mode"] or given["return_indices"])
    )


def _max_of_four(x: Tensor) -> Tensor:
    """2×2 max-pooling. Torch's CPU kernel also finds each maximum's index, at twice the cost."""
    height, width = x.shape[-2] // 2 * 2, x.shape[-1] // 2 * 2
    rows = torch.maximum(x[..., 0:height:2, :width], x[..., 1:height:2, :width])
    return torch.maximum(rows[..., 0::2], rows[..., 1::2])


def _softplus(x: Tensor) -> Tensor:
    """log(1 + eˣ) within 1e-7. Torch's CPU kernel uses `log1p`, which is several times slower."""
    return torch.maximum(x, x.clamp(max=20).exp_().add_(1).log_())
