"""The EEG of the most doubtful epochs, each between its two neighbours."""

import numpy as np
import pandas as pd

from ambiguity.datasets.sleep.stages import EPOCH
from ambiguity.report.palette import GREY, SKY
from ambiguity.report.section import Section
from ambiguity.report.style import panels
from ambiguity.report.words import short


def write(section: Section, title: str, traces: pd.DataFrame) -> None:
    figure, axes = panels(len(traces), size=(10, 1.3), sharex=True)
    for each, epoch in zip(axes.flat, traces.itertuples(), strict=True):
        seconds = np.linspace(-EPOCH, 2 * EPOCH, len(epoch.eeg), endpoint=False)
        each.axvspan(0, EPOCH, color=SKY, alpha=0.2, linewidth=0)
        each.plot(seconds, epoch.eeg, color=GREY, linewidth=0.35)
        each.set_ylabel(f"EEG ({short(epoch.unit, 8) or 'no unit'})")
        where = f"{short(epoch.recording, 50)} at {epoch.clock}, scored {epoch.label}"
        leading = zip(epoch.leading, epoch.probabilities, strict=True)
        each.set_title(where, loc="left")
        each.set_title(", ".join(f"{stage} {share:.0%}" for stage, share in leading), loc="right")
    axes[-1, 0].set(xlabel="Seconds from the start of the epoch", xlim=(-EPOCH, 2 * EPOCH))
    section.figure(
        f"{title} doubtful epochs",
        figure,
        f"The {len(traces)} test epochs with the highest entropy, shaded, between their "
        "neighbours. Above each are the scorer's stage and the model's leading stages with their "
        "probabilities. Each row has a scale of its own.",
    )
