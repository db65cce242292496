"""How well the stack stages a subject whom it has not seen, and what artefact does to the rest.

python -m benchmarks.staging NIGHTS, with a folder or a sheet of scored nights. Where the sheet has
`probabilities`, that stager is judged on the same epochs.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.metrics import accuracy_score, cohen_kappa_score, recall_score

from ambiguity import Night, read_night
from ambiguity.methods.stack.model import Stack, fit_stack
from ambiguity.sleep.cohorts.cohort import find_cohort
from ambiguity.sleep.features import night_features
from ambiguity.sleep.scorings.probabilities import read_probabilities
from ambiguity.sleep.stages import STAGES, UNSCORED

FEATURES = {
    "bands": {"kind": "bands"},
    "bands of format 1": {"kind": "bands", "bands_version": 1},
    "autocorrelation": {"kind": "autocorrelation"},
    "fourier": {"kind": "fourier"},
}
ARTEFACTS = {"10 min at the rail": 20, "1 h of mains and noise": 120}  # epochs
STEP = 60  # epochs from one place of an artefact to the next
SHORTEST_NIGHT = 600  # epochs; of a shorter one, an hour is too large a part


def usable(night: Night) -> np.ndarray:
    return (night.stages != UNSCORED) & (night.artefacts == "")


def trained(nights: list[Night], subjects: list[str], options: dict) -> Stack:
    features = np.vstack([night_features(night, **options)[usable(night)] for night in nights])
    labels = [STAGES.index(stage) for night in nights for stage in night.stages[usable(night)]]
    groups = np.repeat(subjects, [usable(night).sum() for night in nights])
    codes = np.unique(groups, return_inverse=True)[1]
    return fit_stack(features, np.array(labels), classes=len(STAGES), groups=codes)[0]


def staged(stack: Stack, night: Night, options: dict) -> np.ndarray:
    probabilities = stack.passes(night_features(night, **options)).mean(axis=1)
    return np.array(STAGES)[probabilities.argmax(axis=1)]


def spoilt(night: Night, artefact: str) -> Iterator[tuple[Night, np.ndarray]]:
    """The night with the artefact at each place in turn, and which epochs are untouched."""
    rng = np.random.default_rng(0)
    count = ARTEFACTS[artefact]
    size = np.median(night.epochs.std(axis=1))
    seconds = np.arange(count * night.epochs.shape[1]).reshape(count, -1) / night.rate
    if "rail" in artefact:
        signal = 25 * size * np.sign(np.sin(2 * np.pi * 0.2 * seconds))
    else:
        signal = 5 * size * np.sin(2 * np.pi * 50 * seconds + 1)
        signal += rng.normal(scale=size / 3, size=seconds.shape)
    for first in range(0, len(night.epochs) - count, STEP):
        rows = first + np.arange(count)
        epochs = night.epochs.copy()
        epochs[rows] = signal
        untouched = usable(night)
        untouched[rows] = False
        yield replace(night, epochs=epochs), untouched


def changed_shares(stack: Stack, night: Night, options: dict, artefact: str) -> list[float]:
    """For each place, the share of the untouched epochs whose stage the artefact changes."""
    before = staged(stack, night, options)
    return [
        np.mean((staged(stack, other, options) != before)[untouched])
        for other, untouched in spoilt(night, artefact)
    ]


def print_agreement(name: str, nights: list[Night], predicted: list[np.ndarray]) -> None:
    truth = np.hstack([night.stages[usable(night)] for night in nights])
    found = np.hstack([own[usable(night)] for own, night in zip(predicted, nights, strict=True)])
    recalls = recall_score(truth, found, labels=list(STAGES), average=None)
    by_stage = ", ".join(f"{s} {recall:.2f}" for s, recall in zip(STAGES, recalls, strict=True))
    accuracy = accuracy_score(truth, found)
    kappa = cohen_kappa_score(truth, found)
    print(f"{name}: {len(truth):,} epochs, accuracy {accuracy:.3f}, κ {kappa:.3f}; {by_stage}")


def main(path: Path) -> None:
    recordings = find_cohort(path).recordings
    nights = [read_night(each.path, each.hypnogram, channel=each.channel) for each in recordings]
    subjects = [each.subject for each in recordings]
    marks = np.hstack([night.artefacts[night.stages != UNSCORED] for night in nights])
    print(f"marked as artefact: {np.sum(marks != ''):,} of {len(marks):,} scored epochs")
    if all(each.probabilities for each in recordings):
        pairs = zip(recordings, nights, strict=True)
        given = [read_probabilities(each.probabilities, night.onsets) for each, night in pairs]
        print_agreement("given", nights, [np.array(STAGES)[own.argmax(axis=1)] for own in given])
    for name, options in FEATURES.items():
        stacks = {}
        for subject in dict.fromkeys(subjects):
            others = [index for index, other in enumerate(subjects) if other != subject]
            stacks[subject] = trained(
                [nights[index] for index in others], [subjects[index] for index in others], options
            )
        tested = [(stacks[subject], night) for subject, night in zip(subjects, nights, strict=True)]
        print_agreement(name, nights, [staged(stack, night, options) for stack, night in tested])
        for artefact in ARTEFACTS:
            shares = [
                share
                for stack, night in tested
                if len(night.epochs) >= SHORTEST_NIGHT
                for share in changed_shares(stack, night, options, artefact)
            ]
            if shares:
                print(f"  {artefact}: changes {np.mean(shares):.1%}, at most {max(shares):.1%}")
                print(f"    over 5% at {np.sum(np.array(shares) > 0.05)} of {len(shares)} places")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
