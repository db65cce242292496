"""Optimisations of a traced graph that leave the distribution of its outputs unchanged."""

from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.nn import functional as F
from torch.nn.utils import fuse_conv_bn_weights

from ambiguity.methods.networks.noise import Noise, is_supported_rate
from ambiguity.methods.sampling.graphs import kind_of, settings_of
from ambiguity.methods.sampling.trial import Probe

MONOTONIC = (nn.ReLU, nn.Softplus, nn.Tanh, nn.Sigmoid, F.relu, F.softplus, torch.relu, torch.tanh)
SOFTPLUS_THRESHOLD = 20  # torch's default, above which softplus(x) is x


def tune(traced: fx.GraphModule, noise: Noise, device: torch.device) -> None:
    """Rewrite `traced` in place. The modules that it shares with the model stay as they are."""
    for node in traced.graph.find_nodes(op="call_function", target=F.conv2d):
        _weight_channels_last(node)
    _fold_constants(traced, device)
    for node in list(traced.graph.nodes):
        kind = kind_of(traced, node)
        if kind is nn.Conv2d:
            _copy_channels_last(traced, node)
        elif kind is nn.BatchNorm2d:
            _fold_into_convolution(traced, node)
        elif kind in (nn.MaxPool2d, F.max_pool2d):
            _pool_before_activation(traced, node)
            if device.type == "cpu" and _is_2x2_pooling(settings_of(traced, node)):
                _replace(node, _max_pool_2x2)
        elif kind == "view":  # which channels-last tensors refuse
            node.target = "reshape"
        elif kind in (nn.Dropout, F.dropout):
            given = settings_of(traced, node)
            if given["training"] and is_supported_rate(given["p"]):
                _replace(node, _dropout(noise, given["p"], given["inplace"]))
        elif kind is torch.randn_like and not node.kwargs:
            _replace(node, lambda x: noise.normal(x))
    for node in list(traced.graph.nodes):  # only now, as pooling looks for it by name
        if device.type == "cpu" and kind_of(traced, node) is nn.Softplus:
            given = settings_of(traced, node)
            if given["beta"] == 1 and given["threshold"] == SOFTPLUS_THRESHOLD:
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
                node.op = "get_attr"
                node.target = f"_{node.name}"
                node.args = ()
                node.kwargs = {}
                traced.register_buffer(node.target, probe.result.detach())


def _replace(node: fx.Node, function: Any) -> None:
    with node.graph.inserting_after(node):
        node.replace_all_uses_with(node.graph.call_function(function, node.args[:1]))
    node.graph.erase_node(node)


def _dropout(noise: Noise, rate: float, inplace: bool) -> Any:
    return lambda x: noise.dropout(x, rate, inplace)


def _copy_channels_last(traced: fx.GraphModule, node: fx.Node) -> None:
    """Replace a convolution by a channels-last copy, which makes all later activations so too."""
    copy: Any = deepcopy(traced.get_submodule(str(node.target)))
    node.target = f"_tuned_{node.name}"
    traced.add_submodule(node.target, copy.to(memory_format=torch.channels_last))


def _weight_channels_last(convolution: fx.Node) -> None:
    with convolution.graph.inserting_before(convolution):
        layout: dict[str, Any] = {"memory_format": torch.channels_last}
        weight = convolution.graph.call_method("to", args=convolution.args[1:2], kwargs=layout)
    convolution.update_arg(1, weight)


def _fold_into_convolution(traced: fx.GraphModule, norm: fx.Node) -> None:
    """Fuse a batch normalisation that uses running statistics into the convolution before it."""
    conv = norm.args[0]
    module: Any = traced.get_submodule(str(norm.target))
    if not isinstance(conv, fx.Node) or len(conv.users) > 1 or module.training:
        return
    if kind_of(traced, conv) is nn.Conv2d:
        convolution: Any = traced.get_submodule(str(conv.target))  # by now a copy
        convolution.weight, convolution.bias = fuse_conv_bn_weights(
            conv_w=convolution.weight,
            conv_b=convolution.bias,
            bn_rm=module.running_mean,
            bn_rv=module.running_var,
            bn_eps=module.eps,
            bn_w=module.weight,
            bn_b=module.bias,
        )
        norm.replace_all_uses_with(conv)
        traced.graph.erase_node(norm)


def _pool_before_activation(traced: fx.GraphModule, pool: fx.Node) -> None:
    """Swap max-pooling with the monotonic activation before it, which then has less to do."""
    activation = pool.args[0]
    if not isinstance(activation, fx.Node) or len(activation.users) > 1:
        return
    if kind_of(traced, activation) in MONOTONIC:
        pool.replace_all_uses_with(activation)
        pool.update_arg(0, activation.args[0])
        activation.update_arg(0, pool)
        pool.append(activation)


def _is_2x2_pooling(given: dict[str, Any]) -> bool:
    return (
        given["kernel_size"] in (2, (2, 2))
        and given["stride"] in (None, 2, (2, 2))
        and given["padding"] == 0
        and given["dilation"] == 1
        and not (given["ceil_mode"] or given["return_indices"])
    )


def _max_pool_2x2(x: Tensor) -> Tensor:
    """2×2 max-pooling. Torch's CPU kernel also finds each maximum's index, at twice the cost."""
    height, width = (side - side % 2 for side in x.shape[-2:])
    rows = torch.maximum(x[..., 0:height:2, :width], x[..., 1:height:2, :width])
    return torch.maximum(rows[..., 0::2], rows[..., 1::2])


def _softplus(x: Tensor) -> Tensor:
    """log(1 + eˣ) within 1e-7. Torch's CPU kernel uses `log1p`, which is several times slower."""
    return torch.maximum(x, x.clamp(max=SOFTPLUS_THRESHOLD).exp_().add_(1).log_())
