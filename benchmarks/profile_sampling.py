"""Where `sample` spends its time: python -m benchmarks.profile_sampling [DEVICE]."""

import sys

import torch
from torch.profiler import profile

import ambiguity
from benchmarks import networks
from benchmarks.bench_sampling import CIFAR, MNIST
from benchmarks.sizes import sized

CASES = {
    "mnist-cnn": (networks.mnist_cnn, MNIST),
    "cifar-cnn": (networks.cifar_cnn, CIFAR),
    "Bayes by Backprop": (networks.bayesian_cnn, MNIST),
}
SHOWN = 12  # operations


def main(device: str = "cpu") -> None:
    rows, time = (
        (sized(500, 2), "self_cpu_time_total")
        if device == "cpu"
        else (10_000, "self_device_time_total")
    )
    for name, (make, shape) in CASES.items():
        model, inputs = make().to(device), torch.randn(rows, *shape, device=device)
        ambiguity.sample(model, inputs[:100])  # which loads the kernels
        with profile() as profiler:
            ambiguity.sample(model, inputs)
        print(f"{name}, N = {rows:,}", profiler.key_averages().table(time, SHOWN), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
