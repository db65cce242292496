"""Training that reports its progress, and goes on from its last epoch after an interruption."""

import time
from pathlib import Path
from typing import Any

from torch import nn

from ambiguity import storage
from ambiguity.networks.examples import Examples
from ambiguity.networks.training import Loss, Recipe, State, cross_entropy, fit
from ambiguity.runs.predictors.network_storage import as_arrays, as_tensors

SAVE_SECONDS = 1  # epochs shorter than this are not each worth a file
REPORT_SECONDS = 5


def fit_resumably(
    model: nn.Module,
    train: Examples,
    validation: Examples,
    recipe: Recipe,
    *,
    seed: int,
    checkpoint: Path,
    identity: Any,
    loss: Loss = cross_entropy,
) -> int:
    """`fit`, with a checkpoint that counts only for the same `identity`. The caller removes it."""
    title = "/".join(checkpoint.parts[1:-1])  # the run's key
    resume = None
    if checkpoint.exists():
        arrays, about = storage.read_tensors(checkpoint)
        if about["identity"] == identity:
            print(f"{title}: resuming after epoch {about['epoch']}", flush=True)
            resume = as_tensors(arrays)
    saved = reported = time.monotonic()

    def after_epoch(epoch: int, epochs: int, loss: float, state: State) -> None:
        nonlocal saved, reported
        if time.monotonic() - saved > SAVE_SECONDS:
            storage.write_tensors(
                checkpoint, as_arrays(state), {"identity": identity, "epoch": epoch}
            )
            saved = time.monotonic()
        if time.monotonic() - reported > REPORT_SECONDS:
            print(f"{title}: epoch {epoch} of at most {epochs}, loss {loss:.4g}", flush=True)
            reported = time.monotonic()

    return fit(
        model,
        train,
        validation,
        recipe,
        seed=seed,
        loss=loss,
        resume=resume,
        after_epoch=after_epoch,
    )
