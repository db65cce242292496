"""One training loop for every network: AdamW, a one-cycle schedule, and early stopping."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from math import ceil, cos, inf, isfinite, pi
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.optim import AdamW

from ambiguity.checks import InputError
from ambiguity.methods.networks.bayesian import PRIOR_STD, kl_divergence
from ambiguity.methods.networks.devices import deterministic_cudnn, gains_from_bfloat16
from ambiguity.methods.networks.noise import BulkNoise, seeded

LEAST_EPOCHS = 12
LEAST_STEPS = 1000  # so that even a tiny train set is learnt
MOST_EPOCHS = 300
LEAST_PATIENCE = 5  # epochs
WARM_UP = 0.2  # share of the steps
VALIDATION_BATCH = 256

Loss = Callable[[nn.Module, Tensor, Tensor], Tensor]  # of a model on inputs and labels: a mean
State = dict[str, Tensor]  # all that it takes to go on after an epoch

RESIDENT_BYTES = 2 << 30  # on a CPU
RESIDENT_SHARE = 1 / 3  # of a GPU's free memory
READ_BYTES = 64 << 20


class Examples:
    """`inputs` gives float32 rows for an array of indices; `labels` are class indices."""

    def __init__(self, inputs: Any, labels: np.ndarray, device: torch.device) -> None:
        self.device = device
        self._inputs = inputs
        self._labels = torch.tensor(labels, dtype=torch.int64, device=device)
        if not len(labels):
            return
        row = inputs[np.arange(1)][0]
        if len(labels) * row.nbytes <= _resident_bytes(device):
            resident = torch.empty(len(labels), *row.shape, device=device)
            for rows in torch.arange(len(labels)).split(max(1, READ_BYTES // row.nbytes)):
                resident[rows] = self[rows][0]
            self._inputs = resident

    def __len__(self) -> int:
        return len(self._labels)

    def __getitem__(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        if isinstance(self._inputs, Tensor):
            return self._inputs.index_select(0, rows), self._labels[rows]
        inputs = torch.from_numpy(self._inputs[rows.cpu().numpy()])
        return inputs.to(self.device), self._labels[rows]


@dataclass(frozen=True)
class Recipe:
    """How to train. What is None follows the size of the train set."""

    epochs: int | None = None
    learning_rate: float = 3e-3
    batch_size: int | None = None
    weight_decay: float = 0.01
    augment: Sequence[str] = ()
    patience: int | None = None
    precision: str = "auto"
    kl_weight: float = 0.1
    prior_std: float = PRIOR_STD

    def sized(self, rows: int) -> tuple[int, int, int]:
        """Return the batch size, epochs and patience for a train set of `rows`."""
        batch = self.batch_size or _batch_size(rows)
        enough = min(MOST_EPOCHS, ceil(LEAST_STEPS / ceil(rows / batch)))
        epochs = self.epochs or max(LEAST_EPOCHS, enough)
        return batch, epochs, self.patience or max(LEAST_PATIENCE, epochs // 3)


def _batch_size(rows: int) -> int:
    """Small batches give a small train set enough steps, and large ones get through a large set."""
    if rows < 4000:
        return 32
    return 128 if rows < 200_000 else 1024


def cross_entropy(model: nn.Module, inputs: Tensor, labels: Tensor) -> Tensor:
    return F.cross_entropy(model(inputs).float(), labels)


def reconstruction_error(model: nn.Module, inputs: Tensor, labels: Tensor) -> Tensor:
    return F.mse_loss(model(inputs).float(), inputs.flatten(1))


def train_network(
    model: nn.Module,
    train: Examples,
    validation: Examples,
    recipe: Recipe,
    *,
    seed: int,
    loss: Loss = cross_entropy,
    resume: State | None = None,
    after_epoch: Callable[[int, int, float, State], None] | None = None,
) -> int:
    """Train `model` on the examples' device, and return the number of epochs that it ran.

    It ends with the weights of its lowest validation loss, or without validation rows with the
    last. `after_epoch` gets the epochs done, their upper bound, that loss, and a state to pass as
    `resume`. Each epoch is seeded anew, so a resumed run equals an undisturbed one.
    """
    device = train.device
    batch, epochs, patience = recipe.sized(len(train))
    steps = ceil(len(train) / batch)
    convolves = any(parameter.dim() == 4 for parameter in model.parameters())
    mixed = recipe.precision == "bfloat16" or (
        recipe.precision == "auto" and convolves and gains_from_bfloat16(device)
    )
    model.to(device)
    if convolves and isinstance(model, nn.Sequential):  # other models may `view` their tensors
        model.to(memory_format=torch.channels_last)
    bayesian = torch.is_tensor(kl_divergence(model))  # its prior takes the place of weight decay
    optimizer = AdamW(
        _parameter_groups(model),
        weight_decay=0 if bayesian else recipe.weight_decay,
        fused=device.type in ("cpu", "cuda"),
    )
    progress = _Progress(model, optimizer)
    if resume:
        progress.load(resume)

    while progress.epoch < epochs and progress.epoch - progress.best_epoch < patience:
        model.train()
        total = torch.zeros((), device=device)
        with seeded(device, seed, progress.epoch), deterministic_cudnn():
            order = torch.randperm(len(train)).to(device)
            noise = BulkNoise() if device.type == "cpu" else nullcontext()
            for step, rows in enumerate(order.tensor_split(steps), start=progress.epoch * steps):
                inputs, labels = train[rows]
                with torch.autocast(device.type, dtype=torch.bfloat16, enabled=mixed), noise:
                    value = loss(model, augmented(inputs, recipe.augment), labels)
                divergence = kl_divergence(model, recipe.prior_std) / len(train)
                value = value + recipe.kl_weight * divergence
                done = (step + 0.5) / (epochs * steps)
                for group in optimizer.param_groups:
                    group["lr"] = group["share"] * recipe.learning_rate * _one_cycle(done)
                optimizer.zero_grad()
                value.backward()
                optimizer.step()
                total += value.detach()
            train_loss = total.item() / steps
            monitored = _mean_loss(model, validation, loss) if len(validation) else train_loss
        if not (isfinite(train_loss) and isfinite(monitored)):
            raise InputError(
                f"Training diverged in epoch {progress.epoch + 1}: the loss is not finite. "
                f"Try a lower `learning_rate` than {recipe.learning_rate:g}."
            )
        progress.advance(monitored if len(validation) else -inf)  # -inf: the latest is the best
        if after_epoch:
            after_epoch(progress.epoch, epochs, monitored, progress.state())

    model.load_state_dict(progress.best)
    model.to(memory_format=torch.contiguous_format).eval()
    return progress.epoch


def _parameter_groups(model: nn.Module) -> list[dict[str, Any]]:
    """Return the weights by their share of the learning rate, which a model may give its parts."""
    shares = getattr(model, "learning_rate_shares", {})
    groups: dict[float, list[nn.Parameter]] = {}
    for name, parameter in model.named_parameters():
        if parameter.requires_grad:
            groups.setdefault(shares.get(name.partition(".")[0], 1), []).append(parameter)
    return [{"params": parameters, "share": share} for share, parameters in groups.items()]


def _one_cycle(done: float) -> float:
    """Return the learning rate's share of its peak: a linear warm-up, then cosine decay."""
    if done < WARM_UP:
        return done / WARM_UP
    return (1 + cos(pi * (done - WARM_UP) / (1 - WARM_UP))) / 2


@torch.no_grad()
def _mean_loss(model: nn.Module, examples: Examples, loss: Loss) -> float:
    model.eval()
    blocks = torch.arange(len(examples), device=examples.device).split(VALIDATION_BATCH)
    return float(sum(loss(model, *examples[rows]) * len(rows) for rows in blocks)) / len(examples)


class _Progress:
    """The best weights so far, and the whole state of training as one flat map of tensors."""

    def __init__(self, model: nn.Module, optimizer: AdamW) -> None:
        self._model = model
        self._optimizer = optimizer
        self.epoch = 0
        self.best_epoch = 0
        self.best_loss = inf
        self.best: State = {}

    def advance(self, loss: float) -> None:
        self.epoch += 1
        if loss <= self.best_loss:
            self.best_epoch = self.epoch
            self.best_loss = loss
            self.best = {name: value.clone() for name, value in self._model.state_dict().items()}

    def state(self) -> State:
        counters = torch.tensor([self.epoch, self.best_epoch, self.best_loss], dtype=torch.float64)
        parts = {
            "progress": {"counters": counters},
            "model": self._model.state_dict(),
            "best": self.best,
        }
        for index, moments in self._optimizer.state_dict()["state"].items():
            parts[f"adam{index}"] = moments
        return {f"{part}/{name}": value for part in parts for name, value in parts[part].items()}

    def load(self, state: State) -> None:
        parts: dict[str, State] = {}
        for key, value in state.items():
            part, name = key.split("/", maxsplit=1)
            parts.setdefault(part, {})[name] = value
        epoch, best_epoch, self.best_loss = parts.pop("progress")["counters"].tolist()
        self.epoch = int(epoch)
        self.best_epoch = int(best_epoch)
        self.best = parts.pop("best")
        self._model.load_state_dict(parts.pop("model"))
        parameters = [each for group in self._optimizer.param_groups for each in group["params"]]
        moments = {int(part.removeprefix("adam")): tensors for part, tensors in parts.items()}
        for index, tensors in moments.items():
            # The fused step needs the moments laid out in memory like their weights.
            for name in ("exp_avg", "exp_avg_sq"):
                tensors[name] = torch.empty_like(parameters[index]).copy_(tensors[name])
            tensors["step"] = tensors["step"].clone()  # or it would count on in the caller's state
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": moments})


def _resident_bytes(device: torch.device) -> float:
    """Return how many bytes of examples may stay on the device."""
    if device.type != "cuda":
        return RESIDENT_BYTES
    free, _ = torch.cuda.mem_get_info(device)
    return RESIDENT_SHARE * free


def augmented(images: Tensor, steps: Sequence[str]) -> Tensor:
    """Return images (B, C, H, W), mirrored by `flip` and moved up to an eighth by `shift`."""
    if not steps:
        return images
    if images.dim() != 4:
        raise InputError(f"`augment` needs images, got inputs of shape {tuple(images.shape[1:])}.")
    count, _, height, width = images.shape
    if "flip" in steps:
        mirrored = torch.rand(count, 1, 1, 1, device=images.device) < 0.5
        images = torch.where(mirrored, images.flip(3), images)
    if "shift" in steps:
        most = max(1, min(height, width) // 8)
        padded = F.pad(images, (most, most, most, most), mode="replicate")
        windows = padded.unfold(2, height, 1).unfold(3, width, 1)  # (B, C, down, right, H, W)
        down, right = torch.randint(2 * most + 1, (2, count), device=images.device)
        images = windows[torch.arange(count, device=images.device), :, down, right]
    return images
