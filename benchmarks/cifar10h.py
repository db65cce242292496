"""python -m benchmarks.cifar10h DATA LABELS: CIFAR-10's test images with people's votes.

DATA holds `cifar10/`, and LABELS holds cifar10h-counts.npy (Peterson et al. 2019). This writes
data/cifar10h.npz, which human_labels.yaml reads.
"""

import argparse
from pathlib import Path

import numpy as np

from ambiguity.datasets import public

OUT = Path(__file__).parents[1] / "data" / "cifar10h.npz"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--out", type=Path, default=OUT)
    arguments = parser.parse_args()
    source = public.read_cifar(public.Settings("cifar10"), arguments.data / "cifar10")
    test = (source.rows["split"] == "test").to_numpy()
    arguments.out.parent.mkdir(exist_ok=True)
    np.savez(
        arguments.out,
        x=np.concatenate(list(source.blocks()))[test],
        y=source.rows["label"].to_numpy(str)[test],
        part=source.rows["split"].to_numpy(str)[test],
        votes=np.load(arguments.labels / "cifar10h-counts.npy"),
        classes=public.CIFAR_CLASSES,
    )
    print(f"Wrote {test.sum():,} images to {arguments.out}.")


if __name__ == "__main__":
    main()
