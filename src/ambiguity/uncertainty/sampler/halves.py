"""A model cut at its first random operation: a trunk to run once, and a tail to run T times.

Nothing here trusts the tracer. A cut is used only if, under one seed, it gives what the model
itself gives; otherwise the model runs whole.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, fx, nn

from ambiguity.networks.noise import Noise
from ambiguity.networks.seeding import other_state, torch_state
from ambiguity.uncertainty.sampler.fixed import fixed_pass
from ambiguity.uncertainty.sampler.probe import Probe
from ambiguity.uncertainty.sampler.tuning import tune


@dataclass(frozen=True)
class Halves:
    trunk: Callable[[Tensor], tuple[Any, ...]]
    tail: Callable[..., Any]
    tiles: bool = False  # may several passes share one batch?
    reuses: bool = False  # does the tail leave its inputs as they are?

    def passes(self, cached: tuple[Any, ...], count: int, at_once: int = 1) -> Tensor:
        """Logits of `count` passes, (count · rows, K). The tail gets copies of `cached`."""
        logits, copies = [], None
        for start in range(0, count, at_once):
            size = min(at_once, count - start)
            if copies is None or size < at_once or not self.reuses:
                copies = fx.node.map_aggregate(cached, partial(_tiled, count=size))
            logits.append(logits_of(self.tail(*copies)))
        return torch.cat(logits)

    def __call__(self, x: Tensor) -> Tensor:
        return self.passes(self.trunk(x.clone()), 1)


def logits_of(output: Any) -> Any:
    """The logits among what a model returns: some add auxiliary outputs in training mode."""
    if isinstance(output, dict) and "logits" in output:
        return output["logits"]
    return output[0] if isinstance(output, tuple) else output


def halve(model: nn.Module, rows: Tensor, noise: Noise) -> Halves:
    """The fastest way to run `model` that agrees with it on `rows`, which are four."""
    whole = Halves(trunk=lambda x: (x,), tail=model)
    with fixed_pass(rows.device, seed=0, index=0):
        expected = whole(rows)
    for tuned in (True, False):
        try:
            with warnings.catch_warnings(action="ignore"):
                halves = _cut(_trace(model, rows.device), rows, noise if tuned else None)
                with fixed_pass(rows.device, seed=0, index=0):
                    agrees = close(halves(rows), expected)
                if agrees and _rows_are_independent(halves, rows):
                    tiles = _may_tile(halves, rows)
                    return replace(halves, tiles=tiles, reuses=tiles and _reads(halves, rows))
        except Exception:  # tracing runs the user's code on proxies, which can fail in any way
            continue
    return whole


def _trace(model: nn.Module, device: torch.device) -> fx.GraphModule:
    """The model's graph. Tracing a wrapper keeps its hooks and its arguments' defaults."""
    attributes = [(vars(module), dict(vars(module))) for module in model.modules()]
    before = torch_state(device), other_state()
    try:
        traced = fx.symbolic_trace(nn.Sequential(model))
    finally:
        for now, earlier in attributes:  # `self.last = x` in a forward must not keep a proxy
            now.clear()
            now.update(earlier)
    if before != (torch_state(device), other_state()):
        raise fx.proxy.TraceError("a random number would become a constant of the graph")
    return traced


def _cut(traced: fx.GraphModule, rows: Tensor, noise: Noise | None) -> Halves:
    """Cut in program order, so that operations in place keep their order too."""
    if noise:
        tune(traced, noise, rows.device)
    nodes = list(traced.graph.nodes)
    first = _first_random(traced, rows)
    early, late = nodes[:first], nodes[first:]
    crossing = [node for node in early if not set(late).isdisjoint(node.users)]
    cached = [node for node in crossing if node.op != "get_attr"]

    trunk, copies = fx.Graph(), dict[fx.Node, fx.Node]()
    for node in early:
        copies[node] = trunk.node_copy(node, copies.__getitem__)
    trunk.output(tuple(copies[node] for node in cached))

    tail = fx.Graph()
    copies = {node: tail.placeholder(f"cached_{index}") for index, node in enumerate(cached)}
    for node in [node for node in crossing if node.op == "get_attr"] + late:
        copies[node] = tail.node_copy(node, copies.__getitem__)
    return Halves(fx.GraphModule(traced, trunk).forward, fx.GraphModule(traced, tail).forward)


def _first_random(traced: fx.GraphModule, rows: Tensor) -> int:
    """Found by running the graph, so that no list of random layers can be incomplete."""
    interpreter = fx.Interpreter(traced)
    interpreter.args_iter = iter([rows.clone()])
    before = torch_state(rows.device), other_state()
    for index, node in enumerate(traced.graph.nodes):
        interpreter.env[node] = interpreter.run_node(node)
        if before != (torch_state(rows.device), other_state()):
            return index
    raise fx.proxy.TraceError("the graph draws from no global generator")


def _rows_are_independent(halves: Halves, rows: Tensor) -> bool:
    """Does the first row's answer stay when the others change? If not, block sizes matter."""
    answers = []
    for others in (rows[1:], torch.zeros_like(rows[1:]) if rows.any() else rows[1:] + 1):
        with fixed_pass(rows.device, seed=0, index=0):
            answers.append(halves(torch.cat([rows[:1], others]))[0])
    return close(*answers)


def _may_tile(halves: Halves, rows: Tensor) -> bool:
    """Passes may share a batch if the cache has a row per sample, and so has every draw.

    Noise on the weights has not: tiled, it would give identical passes.
    """
    draws = []
    for batch in (rows[:2], rows):
        cached = halves.trunk(batch.clone())
        if not all(isinstance(v, Tensor) and v.shape[:1] == batch.shape[:1] for v in cached):
            return False
        probe = Probe(rows.device, halves.passes, cached, 1)
        if probe.unseen_draws:
            return False
        draws.append([elements / len(batch) for elements in probe.draws])
    return draws[0] == draws[1]


def _reads(halves: Halves, rows: Tensor) -> bool:
    """Does the tail only read its inputs? Any write but one to `.data` counts up a version."""
    cached = halves.trunk(rows.clone())
    copies = [value.clone() for value in cached]
    halves.tail(*copies)
    return all(
        not (copy.is_inference() or copy._version) and torch.equal(copy, value)
        for copy, value in zip(copies, cached, strict=True)
    )


def _tiled(value: Any, count: int) -> Any:
    if not isinstance(value, Tensor):
        return value
    return value.clone() if count == 1 else torch.cat([value] * count)


def close(got: Tensor, expected: Tensor) -> bool:
    """Equal but for rounding, which is coarser in half precision and in a GPU's TF32."""
    exact = expected.device.type == "cpu" and expected.element_size() >= 4
    tolerance = (1e-4 if exact else 2e-2) * expected.nan_to_num(0, 0, 0).abs().max().item()
    return got.shape == expected.shape and torch.allclose(got, expected, rtol=0, atol=tolerance)
