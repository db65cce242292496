"""The MNIST sweeps as one plain PyTorch script. Arguments: MNIST_FOLDER STUDY DEVICE OUT.csv"""

import gzip
import json
import sys
from copy import deepcopy
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch.nn import functional as F

from benchmarks.bench_scores import histogram_loop
from benchmarks.networks import mnist_cnn
from benchmarks.samplers import LOOP, probabilities
from benchmarks.sizes import sized

TRAIN, VALIDATION = slice(54_000), slice(54_000, 57_000)  # as large as the workflow's splits


def read(folder, part, device):
    images, labels = (
        torch.tensor(np.frombuffer(gzip.decompress(file.read_bytes()), np.uint8, offset=header))
        for file, header in zip(sorted(folder.glob(f"{part}-*.gz")), (16, 8), strict=True)
    )
    return ((images.view(-1, 1, 28, 28) / 255 - 0.131) / 0.308).to(device), labels.long().to(device)


def train(images, labels, validation, epochs, batch):
    model = mnist_cnn().to(images.device)
    optimizer = torch.optim.AdamW(model.parameters())
    steps = epochs * -(-len(labels) // batch)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, steps)
    candidates = []
    for _ in range(epochs):
        model.train()
        for rows in torch.randperm(len(labels)).split(batch):
            optimizer.zero_grad()
            F.cross_entropy(model(images[rows]), labels[rows]).backward()
            optimizer.step()
            schedule.step()
        with torch.no_grad():
            logits = torch.cat([model.eval()(block) for block in validation[0].split(batch)])
        candidates.append((F.cross_entropy(logits, validation[1]).item(), deepcopy(model)))
    return min(candidates, key=lambda candidate: candidate[0])[1]


def main(folder, study, device, out):
    torch.manual_seed(0)
    images, labels = read(folder, "train", device)
    test_images, test_labels = (each[: sized(None, 100)] for each in read(folder, "t10k", device))
    rare, validation = labels[TRAIN] == 3, (images[VALIDATION], labels[VALIDATION])
    runs = {(f, 1) for f in study["train_fractions"]} | {(1, f) for f in study["class_fractions"]}
    tables = []
    for fraction, class_fraction in runs:
        kept = (
            torch.rand(len(rare), device=device) < torch.where(rare, class_fraction, 1) * fraction
        )
        examples = images[TRAIN][kept], labels[TRAIN][kept]
        model = train(*examples, validation, study["epochs"], study["train"]["batch_size"])
        batch = 128 if device == "cpu" else len(test_images)
        samples = probabilities(LOOP.sampler(model, study["passes"]), test_images, batch)
        columns = {
            "train_fraction": fraction,
            "class_fraction": class_fraction,
            "correct": samples.mean(axis=1).argmax(axis=1) == test_labels.cpu().numpy(),
            "bc": histogram_loop(samples),
            "variance": samples.var(axis=1).mean(axis=1),
        }
        tables.append(pd.DataFrame(columns))
    pd.concat(tables).to_csv(out, index=False)
    print(f"Wrote {sum(map(len, tables)):,} predictions to {out}.")


if __name__ == "__main__":
    main(Path(sys.argv[1]), json.loads(sys.argv[2]), *sys.argv[3:])
