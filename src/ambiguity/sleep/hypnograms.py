"""Figures of a test night: its spectrogram, hypnograms and doubt, and its most doubtful epochs."""

from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ambiguity.figures.palette import BLUE, GREY, PURPLE, RED, SKY
from ambiguity.figures.section import Section
from ambiguity.figures.style import blank, panels
from ambiguity.figures.words import short
from ambiguity.methods.scoring.scores import axis_label
from ambiguity.sleep.bands import HIGHEST
from ambiguity.sleep.epochs import artefact_counts
from ambiguity.sleep.scorings.clock import DAY
from ambiguity.sleep.stages import stages_among

DEPTHS = {"N3": 0, "N2": 1, "NREM": 1, "N1": 2, "REM": 3, "W": 4}
MARKS = 4.6  # the height of those for the worklist
READING = (
    "From the top: the spectrogram, the scorer's stages, the model's, and the score that the rule "
    "uses, which rises with doubt. Red dots are epochs on which the two hypnograms differ. "
    "Triangles mark the worklist's epochs. Pink bands are flat or another artefact, and get no "
    "stage. Other blanks are unscored, or not among the test epochs."
)
LABEL_LETTERS = 12  # of a line beside the score's low panel


def write_timeline(section: Section, title: str, epochs: pd.DataFrame) -> None:
    nights = list(epochs.groupby("recording", sort=False))
    if len(nights) < (total := epochs["test_nights"].iloc[0]):
        section.text(f"The first {len(nights)} of {total:,} test nights are drawn.")
    highest = epochs["score"].max() or 1  # so that all nights have one scale
    for index, (name, night) in enumerate(nights):
        tested = night[night["predicted"].notna()]
        agreement = (tested["predicted"] == tested["label"]).mean()
        caption = f"{night['name'].iloc[0]} agrees on {agreement:.0%} of {len(tested):,} epochs."
        if artefacts := artefact_counts(night["artefact"]):
            caption += f" Epochs that are no EEG: {artefacts}."
        if index == 0:
            caption += " " + READING
        figure = _night(night, f"{short(title, 40)}: {short(name, 60)}", highest)
        section.figure(f"{title} night {name}", figure, caption)


def _night(night: pd.DataFrame, title: str, highest: float) -> Figure:
    label = fill(axis_label(night["referral_score"].iloc[0]), LABEL_LETTERS)
    seconds = night["seconds"].iloc[0]
    stages = stages_among([*night["label"], *night["predicted"]])
    night = _with_gaps(night, seconds)
    start = dates.date2num(pd.Timestamp(night["start"].iloc[0]))
    edges = start + np.append(night["onset"], night["onset"].iloc[-1] + seconds) / DAY
    figure = blank(width=10, height=4.8)
    spectrum, scored, predicted, doubt = figure.subplots(
        nrows=4, sharex=True, height_ratios=[1.5, 1, 1, 0.8]
    )
    is_artefact = (night["artefact"].fillna("") != "").to_numpy()
    _spectrogram(figure, spectrum, edges, night["spectrogram"], is_artefact)
    spectrum.set_title(title)
    _hypnogram(scored, edges, night["label"], "Scored", stages)
    _hypnogram(predicted, edges, night["predicted"], "Predicted", stages)
    wrong = (night["predicted"].notna() & (night["predicted"] != night["label"])).to_numpy()
    middles = edges[:-1] + seconds / 2 / DAY
    predicted.plot(middles[wrong], night["predicted"].map(DEPTHS)[wrong], ".", color=RED, ms=3)
    is_listed = night["listed"].eq(True).to_numpy()
    scored.plot(middles[is_listed], np.full(is_listed.sum(), MARKS), "v", color=BLUE, ms=3)
    doubt.stairs(night["score"].fillna(0), edges, fill=True, color=BLUE)
    doubt.set(xlabel="Clock time", ylabel=label, ylim=(0, highest), xlim=edges[[0, -1]])
    doubt.xaxis.set_major_locator(dates.AutoDateLocator(tz="UTC"))  # UTC shifts nothing
    doubt.xaxis.set_major_formatter(dates.DateFormatter("%H:%M", tz="UTC"))
    for axes in (scored, predicted, doubt):
        over_height = axes.get_xaxis_transform()
        axes.stairs(is_artefact, edges, fill=True, color=PURPLE, alpha=0.5, transform=over_height)
    return figure


def _with_gaps(night: pd.DataFrame, seconds: int) -> pd.DataFrame:
    """An empty row where time is missing, so that no epoch is stretched over it."""
    to_next = night["onset"].shift(-1) - night["onset"]
    ends = night["onset"][to_next > seconds + 1] + seconds
    return pd.concat([night, ends.to_frame()], ignore_index=True).sort_values("onset")


def _spectrogram(
    figure: Figure, axes: Axes, edges: np.ndarray, spectra: pd.Series, is_artefact: np.ndarray
) -> None:
    bins = len(spectra.iloc[0])
    power = np.stack([np.broadcast_to(row, bins) for row in spectra])  # a gap's row is one NaN
    eeg = power[~is_artefact]
    low, high = np.nanpercentile(eeg if np.isfinite(eeg).any() else power, [3, 99])
    hertz = np.linspace(0, HIGHEST, bins + 1)
    mesh = axes.pcolormesh(edges, hertz, power.T, vmin=low, vmax=high, rasterized=True)
    figure.colorbar(mesh, ax=axes, pad=0.01, aspect=12, label="Power (dB)")
    axes.set_ylabel("Frequency (Hz)")


def _hypnogram(
    axes: Axes, edges: np.ndarray, stages: pd.Series, label: str, names: tuple[str, ...]
) -> None:
    axes.stairs(stages.map(DEPTHS).astype(float), edges, baseline=None, color=GREY, linewidth=0.9)
    axes.set_yticks([DEPTHS[name] for name in names], labels=names)
    axes.set(ylabel=label, ylim=(-0.4, MARKS + 0.4))


def write_traces(section: Section, title: str, traces: pd.DataFrame) -> None:
    figure, axes = panels(len(traces), size=(10, 1.3), sharex=True)
    length = traces["seconds"].iloc[0]
    for each, epoch in zip(axes.flat, traces.itertuples(), strict=True):
        seconds = np.linspace(-length, 2 * length, len(epoch.eeg), endpoint=False)
        each.axvspan(0, length, color=SKY, alpha=0.2, linewidth=0)
        each.plot(seconds, epoch.eeg, color=GREY, linewidth=0.35)
        each.set_ylabel(f"EEG ({short(epoch.unit, 8) or 'no unit'})")
        where = f"{short(epoch.recording, 50)} at {epoch.clock}, scored {epoch.label}"
        leading = zip(epoch.leading, epoch.probabilities, strict=True)
        each.set_title(where, loc="left")
        each.set_title(", ".join(f"{stage} {share:.0%}" for stage, share in leading), loc="right")
    axes[-1, 0].set(xlabel="Seconds from the start of the epoch", xlim=(-length, 2 * length))
    section.figure(
        f"{title} doubtful epochs",
        figure,
        f"The {len(traces)} most doubtful test epochs by the rule's score, shaded, between their "
        "neighbours. Above each are the scorer's stage and the model's leading stages with their "
        "probabilities. Each row has a scale of its own.",
    )
