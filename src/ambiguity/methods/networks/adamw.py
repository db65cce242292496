"""AdamW through torch's functional form. Its optimiser classes import the compiler, for seconds."""

from collections.abc import Iterable, Mapping

import torch
from torch import Tensor
from torch.optim.adamw import adamw

BETAS = (0.9, 0.999)  # this and the next are the defaults of `torch.optim.AdamW`
EPSILON = 1e-8


class AdamW:
    """`moments` has, for each parameter, its `step`, `exp_avg` and `exp_avg_sq`."""

    def __init__(self, parameters: Iterable[Tensor], weight_decay: float) -> None:
        self._parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self._weight_decay = weight_decay
        self._fused = all(parameter.is_cpu or parameter.is_cuda for parameter in self._parameters)
        self.moments = [
            {
                "step": torch.zeros((), device=parameter.device if self._fused else "cpu"),
                "exp_avg": torch.zeros_like(parameter),
                "exp_avg_sq": torch.zeros_like(parameter),
            }
            for parameter in self._parameters
        ]

    def load(self, index: int, moments: Mapping[str, Tensor]) -> None:
        """Copied in place, as the fused step needs them laid out like the weights."""
        for name, value in moments.items():
            self.moments[index][name].copy_(value)

    def descend(self, loss: Tensor, learning_rate: float) -> None:
        """One step down the gradient of `loss`. Parameters that it does not depend on rest."""
        for parameter in self._parameters:
            parameter.grad = None
        loss.backward()
        gradients = {
            index: parameter.grad
            for index, parameter in enumerate(self._parameters)
            if parameter.grad is not None
        }
        with torch.no_grad():
            adamw(
                params=[self._parameters[index] for index in gradients],
                grads=list(gradients.values()),
                exp_avgs=[self.moments[index]["exp_avg"] for index in gradients],
                exp_avg_sqs=[self.moments[index]["exp_avg_sq"] for index in gradients],
                max_exp_avg_sqs=[],
                state_steps=[self.moments[index]["step"] for index in gradients],
                fused=self._fused,
                amsgrad=False,
                beta1=BETAS[0],
                beta2=BETAS[1],
                lr=learning_rate,
                weight_decay=self._weight_decay,
                eps=EPSILON,
                maximize=False,
            )
