from copy import deepcopy

import torch
from torch import nn

from ambiguity.methods.networks.adamw import AdamW


def test_steps_are_those_of_torchs_optimiser_also_with_frozen_and_unused_weights():
    torch.manual_seed(0)
    ours = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 2), nn.Linear(2, 2))
    ours[0].bias.requires_grad = False
    theirs = deepcopy(ours)
    optimizer = AdamW(ours.parameters(), weight_decay=0.1)
    reference = torch.optim.AdamW(theirs.parameters(), weight_decay=0.1, fused=True)
    for step, batch in enumerate(torch.randn(10, 5, 4), start=1):
        used = 4 if step % 3 == 0 else 3
        optimizer.descend(ours[:used](batch).square().mean(), learning_rate=0.1 / step)
        reference.param_groups[0]["lr"] = 0.1 / step
        reference.zero_grad()
        theirs[:used](batch).square().mean().backward()
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), rtol=0, atol=0)
