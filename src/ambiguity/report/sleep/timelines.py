"""A test night on one time axis: spectrogram, scored and predicted hypnograms, and BC."""

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ambiguity.datasets.sleep.bands import HIGHEST
from ambiguity.datasets.sleep.stages import EPOCH
from ambiguity.report.section import Section
from ambiguity.report.style import BLUE, GREY, RED, short

DEPTHS = {"N3": 0, "N2": 1, "N1": 2, "REM": 3, "W": 4}
READING = (
    "From the top: the spectrogram, the scorer's stages, the network's, and BC, which is high "
    "where two stages are hard to tell apart. Red marks epochs on which the two hypnograms "
    "differ. Blanks are unscored, flat, or not among the test epochs."
)


def write(section: Section, title: str, epochs: pd.DataFrame) -> None:
    nights, total = list(epochs.groupby("recording", sort=False)), epochs["test_nights"].iloc[0]
    if len(nights) < total:
        section.text(f"The first {len(nights)} of {total:,} test nights are drawn.")
    for index, (name, night) in enumerate(nights):
        tested = night[night["predicted"].notna()]
        agreement = (tested["predicted"] == tested["label"]).mean()
        caption = f"{night['name'].iloc[0]} agrees on {agreement:.0%} of {len(tested):,} epochs."
        figure = _night(night, f"{short(title, 40)}: {short(name, 60)}")
        section.figure(f"{title} night {name}", figure, caption + f" {READING}" * (index == 0))


def _night(night: pd.DataFrame, title: str) -> Figure:
    night = _with_gaps(night)
    start = dates.date2num(pd.Timestamp(night["start"].iloc[0]))
    edges = start + np.append(night["onset"], night["onset"].iloc[-1] + EPOCH) / 86_400  # days
    figure = Figure((10, 4.8), layout="constrained")
    spectrum, scored, predicted, overlap = figure.subplots(
        4, sharex=True, height_ratios=[1.5, 1, 1, 0.8]
    )
    bins = len(night["spectrogram"].iloc[0])
    power = np.stack([np.broadcast_to(row, bins) for row in night["spectrogram"]]).T
    low, high = np.nanpercentile(power, [3, 99])
    hertz = np.linspace(0, HIGHEST, bins + 1)
    mesh = spectrum.pcolormesh(edges, hertz, power, vmin=low, vmax=high, rasterized=True)
    figure.colorbar(mesh, ax=spectrum, pad=0.01, aspect=12, label="Power (dB)")
    spectrum.set(title=title, ylabel="Frequency (Hz)")
    _hypnogram(scored, edges, night["label"], "Scored")
    _hypnogram(predicted, edges, night["predicted"], "Predicted")
    wrong = (night["predicted"].notna() & (night["predicted"] != night["label"])).to_numpy()
    middles = edges[:-1] + EPOCH / 2 / 86_400
    predicted.plot(middles[wrong], night["predicted"].map(DEPTHS)[wrong], ".", color=RED, ms=3)
    overlap.stairs(night["bc"].fillna(0), edges, fill=True, color=BLUE)
    overlap.set(xlabel="Clock time", ylabel="BC", ylim=(0, 1), xlim=(edges[0], edges[-1]))
    overlap.xaxis.set_major_locator(dates.AutoDateLocator(tz="UTC"))  # UTC shifts nothing
    overlap.xaxis.set_major_formatter(dates.DateFormatter("%H:%M", tz="UTC"))
    return figure


def _with_gaps(night: pd.DataFrame) -> pd.DataFrame:
    """An empty row where time is missing, so that no epoch is stretched over it."""
    ends = night["onset"][night["onset"].diff(-1) < -EPOCH - 1] + EPOCH
    return pd.concat([night, ends.to_frame()], ignore_index=True).sort_values("onset")


def _hypnogram(axes: Axes, edges: np.ndarray, stages: pd.Series, label: str) -> None:
    axes.stairs(stages.map(DEPTHS).astype(float), edges, baseline=None, color=GREY, linewidth=0.9)
    axes.set_yticks(list(DEPTHS.values()), list(DEPTHS))
    axes.set(ylabel=label, ylim=(-0.4, 4.4))
