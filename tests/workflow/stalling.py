"""A user's network that stalls in training when told to, so that a test can strike just then."""

import os
import time
from pathlib import Path

from torch import nn

FOLDER = Path(__file__).parent
STEPS_IN_AN_EPOCH = 10  # at most


class Network(nn.Sequential):
    steps = 0

    def forward(self, inputs):
        if (FOLDER / "stall").exists() and self.training:
            self.steps += 1
            if self.steps == 1:
                time.sleep(1.1)  # which makes this epoch worth a checkpoint
            if self.steps > STEPS_IN_AN_EPOCH:
                (FOLDER / "stall").write_text(str(os.getpid()))
                (FOLDER / "stall").rename(FOLDER / "stalled")
                while (FOLDER / "stalled").exists():
                    time.sleep(0.05)
        return super().forward(inputs)


def network(classes):
    return Network(
        nn.Flatten(), nn.Linear(64, 256), nn.ReLU(), nn.Dropout(), nn.Linear(256, classes)
    )
