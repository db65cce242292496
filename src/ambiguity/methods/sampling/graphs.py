"""A model as a graph of operations: tracing it, reading its nodes, and cutting it in two."""

from collections.abc import Callable
from inspect import signature
from typing import Any

import torch
from torch import fx, nn
from torch.nn import functional as F

from ambiguity.methods.networks.noise import other_state, torch_state
from ambiguity.methods.sampling.feed import Batch, Caller, copied


def trace(caller: Caller, device: torch.device) -> fx.GraphModule:
    """Return the model's `torch.fx` graph, leaving the attributes of its modules unchanged."""
    attributes = [(vars(module), dict(vars(module))) for module in caller.modules()]
    before = _generator_states(device)
    try:
        traced = fx.symbolic_trace(caller)
    finally:
        for now, earlier in attributes:  # `self.last = x` in a forward must not keep a proxy
            now.clear()
            now.update(earlier)
    if before != _generator_states(device):
        raise fx.proxy.TraceError("a random number would become a constant of the graph")
    return traced


def cut(
    traced: fx.GraphModule, rows: Batch
) -> tuple[Callable[..., Any], Callable[..., Any], tuple[Any, ...]]:
    """Return the deterministic trunk, the stochastic tail, and the trunk's output for `rows`.

    The cut follows program order, so that operations in place keep their order too.
    """
    values, overwritten = _run_until_random(traced, copied(rows))
    trunk_nodes = list(values)
    tail_nodes = [node for node in traced.graph.nodes if node not in values]
    crossing = [node for node in trunk_nodes if any(user not in values for user in node.users)]
    weights = [node for node in crossing if node.op == "get_attr"]
    cached = [node for node in crossing if node.op != "get_attr"]

    trunk = fx.Graph()
    copies: dict[fx.Node, fx.Node] = {}
    for node in trunk_nodes:
        copies[node] = trunk.node_copy(node, copies.__getitem__)
    trunk.output(tuple(copies[node] for node in cached))

    tail = fx.Graph()
    copies = {node: tail.placeholder(f"cached_{index}") for index, node in enumerate(cached)}
    for node in weights + tail_nodes:
        copies[node] = tail.node_copy(node, copies.__getitem__)

    run_trunk = fx.GraphModule(traced, trunk).forward
    run_tail = fx.GraphModule(traced, tail).forward
    if overwritten:
        return run_trunk, run_tail, run_trunk(copied(rows))
    return run_trunk, run_tail, tuple(values[node] for node in cached)


def last_layers(traced: fx.GraphModule) -> list[nn.Module]:
    """Return the sequential layers that the graph ends in. Common functions count as layers."""
    layers: list[nn.Module] = []
    node = traced.graph.output_node().args[0]
    while isinstance(node, fx.Node) and (layer := _as_layer(traced, node)) is not None:
        layers.insert(0, layer)
        node = node.args[0]
    return layers


def kind_of(traced: fx.GraphModule, node: fx.Node) -> Any:
    """Return the class, function or method name that a node calls; None if it has a hook."""
    if node.op != "call_module":
        return node.target if node.op.startswith("call") and node.args else None
    module = traced.get_submodule(str(node.target))
    hooked = module._forward_hooks or module._forward_pre_hooks  # torch lists them nowhere else
    return None if hooked or not node.args else type(module)


def settings_of(traced: fx.GraphModule, node: fx.Node) -> dict[str, Any]:
    """Return a call's arguments by name, or the attributes of the module that it calls."""
    if node.op == "call_module":
        return vars(traced.get_submodule(str(node.target)))
    # `F.max_pool2d` hides its signature, which is that of its twin.
    function: Any = F.max_pool2d_with_indices if node.target is F.max_pool2d else node.target
    bound = signature(function).bind(*node.args, **node.kwargs)
    bound.apply_defaults()
    return bound.arguments


def _as_layer(traced: fx.GraphModule, node: fx.Node) -> nn.Module | None:
    kind = kind_of(traced, node)
    if kind is not None and node.op == "call_module":
        return traced.get_submodule(str(node.target))
    if kind in (F.relu, torch.relu, "relu"):
        return nn.ReLU()
    if kind in (torch.flatten, "flatten"):
        return nn.Flatten()
    if kind is F.dropout:
        given = settings_of(traced, node)
        return nn.Dropout(given["p"]) if given["training"] and type(given["p"]) is float else None
    return None


def _run_until_random(traced: fx.GraphModule, rows: Batch) -> tuple[dict[fx.Node, Any], bool]:
    """Return the value of each node before the first random one, and whether that works in place.

    The node is found by running the graph, so that no list of random layers can be incomplete.
    """
    device = rows[0].device
    interpreter = fx.Interpreter(traced)
    interpreter.args_iter = iter([rows])
    before = _generator_states(device)
    for node in traced.graph.nodes:
        value = interpreter.run_node(node)
        if before != _generator_states(device):
            return interpreter.env, any(value is interpreter.env[n] for n in node.all_input_nodes)
        interpreter.env[node] = value
    raise fx.proxy.TraceError("the graph draws from no global generator")


def _generator_states(device: torch.device) -> Any:
    return torch_state(device), other_state()
