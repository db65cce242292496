"""The EEG of those epochs of the review list that the report shows."""

from pathlib import Path

import numpy as np
import pandas as pd

from ambiguity import storage
from ambiguity.datasets.sleep.parts import Part
from ambiguity.datasets.sleep.recordings import read_recording
from ambiguity.datasets.sleep.stages import EPOCH
from ambiguity.jobs.recording import located
from ambiguity.jobs.runner import run
from ambiguity.report.evidence.shortlist import shortlist
from ambiguity.specs.tables import ExcerptsSpec


def main(spec: ExcerptsSpec, review: Path, nights: list[Path], out: Path) -> None:
    recordings = {part.spec.recording: part.spec for part in map(Part, nights)}
    listed = shortlist(storage.read_table(review)).drop_duplicates("id")
    rows = []
    for name, epochs in listed.groupby("recording"):
        recording = recordings[name]
        channel = read_recording(located(recording).path, recording.channel).channel
        for epoch in epochs.itertuples():
            eeg = channel.excerpt(epoch.onset, EPOCH).astype(np.float32)
            rows.append((spec.dataset, epoch.id, eeg, channel.unit))
    storage.write_table(out, pd.DataFrame(rows, columns=["dataset", "id", "eeg", "unit"]))


if __name__ == "__main__":
    run(main)
