"""`sample` beside the fastest peer, one deterministic pass, and the peak of the machine."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from importlib.util import find_spec

import numpy as np
import torch
from torch import Tensor, nn
from torch.fx.experimental.optimization import fuse
from torch.utils.flop_counter import FlopCounterMode

import ambiguity
from ambiguity.methods.sampling.feed import logits_of
from benchmarks import networks, samplers
from benchmarks.measure import Measured, Row, measure
from benchmarks.samplers import PASSES, Peer, Sizes, agreement, fastest, one_pass, steadily
from benchmarks.sizes import sized

MNIST = (1, 28, 28)
CIFAR = (3, 32, 32)
IMAGENET = (3, 224, 224)
ON_GPU = Sizes(rows=10_000, peer_rows=10_000, batches=(1000, 10_000), tiled_batches=(20, 100))
MNIST_SIZES = Sizes(rows=10_000, peer_rows=1024, batches=(64, 256), tiled_batches=(1, 4))
BAYES_SIZES = Sizes(rows=1024, peer_rows=256, batches=(16, 64, 256))
TINY_SIZES = Sizes(rows=2, peer_rows=2, batches=(2,), tiled_batches=(2,))
AGREEMENT_ROWS = 8
AGREEMENT_SEEDS = sized(5, 1)
PEAK_SIDE = sized(2048, 64)


def rows(device: str) -> Iterator[Row]:
    for part in (mnist, cifar, bayes, resnet, shared, passes, added, hub):
        yield from part(device)


def mnist(device: str) -> Iterator[Row]:
    case = Case("mnist-cnn", networks.mnist_cnn, MNIST, MNIST_SIZES, device)
    yield case.beside(samplers.installed(), target="")
    if find_spec("baal"):
        yield case.beside([samplers.CACHED_LOOP], target="10×")
    yield case.beside([samplers.LOOP], target="6×")
    yield from case.share_of_peak()


def cifar(device: str) -> Iterator[Row]:
    sizes = Sizes(rows=5000, peer_rows=128, batches=(16, 64), tiled_batches=(1,))
    on_gpu = Sizes(rows=200_000, peer_rows=10_000, batches=(1000,), tiled_batches=(20,))
    case = Case("cifar-cnn", networks.cifar_cnn, CIFAR, sizes, device, on_gpu=on_gpu)
    yield case.beside(samplers.installed(), target="40×")
    yield case.beside([samplers.LOOP], target="90×")
    yield case.in_tuned_passes(target="1.3 passes")
    yield from case.share_of_peak()


def bayes(device: str) -> Iterator[Row]:
    case = Case("Bayes by Backprop", networks.bayesian_cnn, MNIST, BAYES_SIZES, device)
    yield case.beside([samplers.LOOP], target="3×")


def loops(device: str) -> Iterator[Row]:
    """Beside a plain loop alone, which is what a bare GPU node has."""
    sizes = Sizes(rows=1000, peer_rows=128, batches=(64,))
    for name, make, shape, target in [
        ("mnist-cnn", networks.mnist_cnn, MNIST, "5×"),
        ("cifar-cnn", networks.cifar_cnn, CIFAR, "50×"),
        ("Bayes by Backprop", networks.bayesian_cnn, MNIST, "3×"),
    ]:
        row = Case(name, make, shape, sizes, device).beside([samplers.LOOP], target)
        yield replace(row, target=f"{target} on a GPU")


def resnet(device: str) -> Iterator[Row]:
    case = resnet_case(device)
    yield case.beside(samplers.installed(), target="40×")
    yield from case.share_of_peak()


def shared(device: str) -> Iterator[Row]:
    """With `masks="shared"`."""
    sizes = Sizes(rows=10_000, peer_rows=10_000, batches=())
    case = Case("mlp", networks.mlp, (784,), sizes, device, masks="shared")
    own = steadily(partial(ambiguity.sample, case.model, case.inputs, passes=PASSES))
    yield case.row('masks="own"', own, "2×", *case.shared_agreement(samplers.LOOP))

    case = Case("mnist-cnn", networks.mnist_cnn, MNIST, MNIST_SIZES, device, masks="shared")
    yield case.beside(samplers.installed(), target="10×")

    name = "Bayes by Backprop"
    case = Case(name, networks.bayesian_cnn, MNIST, BAYES_SIZES, device, masks="shared")
    yield case.beside([samplers.LOOP], target="5×", reference=samplers.WEIGHTS_LOOP)
    yield case.beside([samplers.WEIGHTS_LOOP], target="", reference=samplers.WEIGHTS_LOOP)


def passes(device: str) -> Iterator[Row]:
    """What a model whose dropout is in its head costs, and how much of that is checking it."""
    case = resnet_case(device)
    yield case.in_tuned_passes(target="1.15 passes")
    single = steadily(partial(ambiguity.sample, case.model, case.inputs[:1], passes=PASSES))
    yield Row("Sampling, ResNet50 with a head, N = 1", single)


def added(device: str) -> Iterator[Row]:
    """With `dropout=0.2`, on a model so small that any overhead shows."""
    torch.manual_seed(0)
    tokens = torch.randint(1000, (sized(1024, 2) if device == "cpu" else 65_536, 48), device=device)
    model = networks.SmallTransformer().eval()
    yield added_dropout("a small transformer, 48 tokens", model, tokens, batches=(16, 64, 256))


def hub(device: str) -> Iterator[Row]:
    """With `dropout=0.2`, on trained models that `torch.fx` cannot trace."""
    times = 1 if device == "cpu" else 100
    torch.manual_seed(0)
    tokens = torch.randint(1000, 30_000, (128 * times, 64), device=device)
    yield added_dropout("DistilBERT, 64 tokens", networks.distilbert(), tokens, batches=(8, 32))
    images = torch.randn(40 * times, *IMAGENET, device=device)
    yield added_dropout("ViT-Base", networks.vit(), images, batches=(4, 8))


def added_dropout(name: str, model: nn.Module, inputs: Tensor, batches: Sequence[int]) -> Row:
    model.to(inputs.device)
    on_cpu = inputs.is_cpu
    theirs = one_pass(
        lambda batch: logits_of(model(batch)), inputs, batches if on_cpu else (64, 256)
    )
    ours = steadily(partial(ambiguity.sample, model, inputs, passes=PASSES, dropout=0.2))
    work = f"Sampling with added dropout, {name}, N = {len(inputs):,}"
    target = "1.2 passes" if on_cpu else ""
    return Row(work, ours, "one plain pass", theirs, target, in_passes(ours, theirs))


def resnet_case(device: str) -> "Case":
    sizes = Sizes(rows=256, peer_rows=4, batches=(1, 4), tiled_batches=(1,))
    on_gpu = Sizes(rows=16_384, peer_rows=256, batches=(64, 256), tiled_batches=(2,))
    make = networks.resnet50_with_head
    return Case("ResNet50 with a head", make, IMAGENET, sizes, device, on_gpu=on_gpu)


class Case:
    """A network and random inputs, with our time on them. Targets hold for a CPU."""

    def __init__(self, name, make, shape, sizes, device, *, masks="own", on_gpu=ON_GPU) -> None:
        torch.manual_seed(0)
        self.on_cpu = device == "cpu"
        self.sizes = sized(sizes if self.on_cpu else on_gpu, TINY_SIZES)
        self.model = make().to(device).eval()
        self.inputs = torch.randn(self.sizes.rows, *shape, device=device)
        self.shares = masks == "shared"
        self.sample = partial(ambiguity.sample, self.model, passes=PASSES, masks=masks)
        self.ours = steadily(partial(self.sample, self.inputs))
        doing = "Sampling with shared masks" if self.shares else "Sampling"
        self.work = f"{doing}, {name}, N = {self.sizes.rows:,}"

    def row(self, name: str, theirs: Measured, target: str, words: str, agrees: bool = True) -> Row:
        return Row(self.work, self.ours, name, theirs, target if self.on_cpu else "", words, agrees)

    def beside(self, peers: list[Peer], target: str, reference: Peer = samplers.LOOP) -> Row:
        """`reference` has the distribution that shared passes must have."""
        name, theirs = fastest(peers, self.model, self.inputs, self.sizes)
        if self.shares:
            return self.row(name, theirs, target, *self.shared_agreement(reference))
        ours = self.ours.result[: self.sizes.peer_rows]
        return self.row(name, theirs, target, *agreement(ours, theirs.result))

    def shared_agreement(self, reference: Peer) -> tuple[str, bool]:
        """Rows that share their noise err together, so it takes more passes rather than rows."""
        few = self.inputs[:AGREEMENT_ROWS]
        ours = np.hstack([self.sample(few, seed=seed) for seed in range(AGREEMENT_SEEDS)])
        sampler = reference.sampler(self.model, AGREEMENT_SEEDS * PASSES)
        theirs = samplers.probabilities(sampler, few, batch=AGREEMENT_ROWS)
        return agreement(ours, theirs, independent_rows=1)

    def in_tuned_passes(self, target: str) -> Row:
        """Normalisation folded into the convolutions, channels last, and the best batch size."""
        tuned = fuse(deepcopy(self.model)).to(memory_format=torch.channels_last)
        theirs = one_pass(tuned, self.inputs, self.sizes.batches)
        return self.row(
            "one tuned deterministic pass", theirs, target, in_passes(self.ours, theirs)
        )

    def share_of_peak(self) -> Iterator[Row]:
        if not self.on_cpu:
            return
        once, each_pass = operations(self.model, self.inputs[:1])
        rate = self.sizes.rows * (once + PASSES * each_pass) / self.ours.seconds
        most = peak()
        share = f"{rate / 1e9:.0f} of {most / 1e9:.0f} GFLOP/s: {rate / most:.0%} of the peak"
        yield Row(self.work, self.ours, agreement=share)


def in_passes(ours: Measured, one: Measured) -> str:
    return f"costs {ours.seconds / one.seconds:.2f} passes"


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
