"""`sample` beside the fastest peer, one deterministic pass, and the peak of the machine."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.fx.experimental.optimization import fuse
from torch.utils.flop_counter import FlopCounterMode

import ambiguity
from ambiguity.networks.architectures import made_bayesian
from benchmarks import networks
from benchmarks.measure import Measured, Row, measure
from benchmarks.samplers import LOOP, Peer, Sampler, agreement, installed, probabilities

PASSES = 100
TRIAL_PASSES = 25  # of a loop, while the fastest peer is sought
PEAK_SIDE = 2048


@dataclass(frozen=True)
class Sizes:
    rows: int
    peer_rows: int  # a peer's batches are independent, so its time on these is scaled to `rows`
    batches: Sequence[int]  # tried for a loop of passes, and for the deterministic pass
    tiled_batches: Sequence[int]  # tried where all passes share a batch


ON_GPU = Sizes(10_000, 10_000, (1000, 10_000), (20, 100))


def rows(device: str) -> Iterator[Row]:
    for part in (mnist, cifar, bayes, resnet):
        yield from part(device)


def mnist(device: str) -> Iterator[Row]:
    sizes = Sizes(10_000, 1024, (64, 256), (1, 4)) if device == "cpu" else ON_GPU
    targets = {"peers": "6×", "loop": "6×"}
    yield from compare("mnist-cnn", networks.mnist_cnn, (1, 28, 28), sizes, device, targets)


def cifar(device: str) -> Iterator[Row]:
    sizes = Sizes(5000, 128, (16, 64), (1,)) if device == "cpu" else ON_GPU
    targets = {"peers": "40×", "loop": "90×"}
    yield from compare("cifar-cnn", networks.cifar_cnn, (3, 32, 32), sizes, device, targets)


def resnet(device: str) -> Iterator[Row]:
    sizes = Sizes(256, 4, (1, 4), (1,)) if device == "cpu" else Sizes(2048, 256, (64, 256), (2,))
    make = networks.resnet50_with_head
    yield from compare("ResNet50 with a head", make, (3, 224, 224), sizes, device, {"peers": "40×"})


def bayes(device: str) -> Iterator[Row]:
    def make() -> nn.Sequential:
        return made_bayesian(networks.mnist_cnn())

    sizes = Sizes(1024, 256, (16, 64, 256), ()) if device == "cpu" else ON_GPU
    yield from compare("Bayes by Backprop", make, (1, 28, 28), sizes, device, {"loop": "3×"})


def compare(name, make, shape, sizes: Sizes, device: str, targets: dict[str, str]) -> Iterator[Row]:
    """`targets` are the ratios to reach on a CPU, beside the fastest peer and a plain loop."""
    torch.manual_seed(0)
    model, inputs = make().to(device).eval(), torch.randn(sizes.rows, *shape, device=device)
    ours = steadily(partial(ambiguity.sample, model, inputs, passes=PASSES))
    work, on_cpu = f"Sampling, {name}, N = {sizes.rows:,}", device == "cpu"
    for beside, target in targets.items():
        peers = installed() if beside == "peers" else [LOOP]
        peer, theirs = fastest(peers, model, inputs[: sizes.peer_rows], sizes)
        theirs = replace(theirs, seconds=theirs.seconds * sizes.rows / sizes.peer_rows)
        words, agrees = agreement(ours.result[: sizes.peer_rows], theirs.result)
        yield Row(work, ours, peer, theirs, target * on_cpu, words, agrees)
    if "peers" not in targets:
        return

    once, each_pass = operations(model, inputs[:1])
    if once > PASSES * each_pass:
        theirs = deterministic(model, inputs, sizes.batches)
        cost = f"costs {ours.seconds / theirs.seconds:.2f} passes"
        yield Row(work, ours, "one tuned deterministic pass", theirs, "1.3 passes" * on_cpu, cost)
    if on_cpu:
        rate, most = sizes.rows * (once + PASSES * each_pass) / ours.seconds, peak()
        share = f"{rate / 1e9:.0f} of {most / 1e9:.0f} GFLOP/s: {rate / most:.0%} of the peak"
        yield Row(work, ours, agreement=share)


def fastest(
    peers: list[Peer], model: nn.Module, inputs: Tensor, sizes: Sizes
) -> tuple[str, Measured]:
    """Try each peer on one batch of each size, and time the fastest of those on `inputs`."""
    trials = {}
    for peer in peers:
        passes = PASSES if peer.tiled else TRIAL_PASSES
        sampler = peer.sampler(model, passes)
        for batch in sizes.tiled_batches if peer.tiled else sizes.batches:
            trials[peer, batch] = trial(sampler, inputs, batch) / passes
    peer, batch = min(trials, key=trials.get)
    run = partial(probabilities, peer.sampler(model, PASSES), inputs, batch)
    return f"{peer.name}, batches of {batch:,}", steadily(run)


def deterministic(model: nn.Module, inputs: Tensor, batches: Sequence[int]) -> Measured:
    """Normalisation folded into the convolutions, channels last, and the best batch size."""
    tuned = fuse(deepcopy(model).eval()).to(memory_format=torch.channels_last)
    batch = min(batches, key=partial(trial, tuned, inputs))
    return steadily(partial(probabilities, tuned, inputs, batch))


def trial(sampler: Sampler, inputs: Tensor, batch: int) -> float:
    """Seconds a row, in one batch."""
    return steadily(partial(probabilities, sampler, inputs[:batch], batch)).seconds / batch


def steadily(call: Callable[[], Any]) -> Measured:
    """Repeat a call that is short enough for warming up and noise to count."""
    first = measure(call, repeats=1)
    return first if first.seconds > 2 else measure(call)


@torch.no_grad()
def operations(model: nn.Sequential, row: Tensor) -> list[int]:
    """Floating-point operations of one row's products, before and from the first dropout."""
    first = [type(module) for module in model].index(nn.Dropout)
    counts = []
    for part in (model[:first], model[first:]):
        with FlopCounterMode(display=False) as counter:
            row = part(row)
        counts.append(counter.get_total_flops())
    return counts


def peak() -> float:
    """Operations a second in a large float32 product, by the fastest of three libraries."""
    square = torch.randn(PEAK_SIDE, PEAK_SIDE)
    products = [
        partial(torch.mm, square, square),
        partial(np.matmul, square.numpy(), square.numpy()),
        partial(nn.functional.linear, square.to_mkldnn(), square.to_mkldnn()),
    ]
    return 2 * PEAK_SIDE**3 / min(measure(product).seconds for product in products)
