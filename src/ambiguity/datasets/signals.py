"""A user's table or array with its signal recognised, and the names of that signal's parts."""

from dataclasses import dataclass

import numpy as np

from ambiguity.checks import InputError, counted, listing
from ambiguity.datasets.dataset import Layout, Source
from ambiguity.methods.signals import readings
from ambiguity.methods.signals.recognition import LEAST_STEPS, signal_of_array, signal_of_table


@dataclass(frozen=True)
class Stretch:
    """Some consecutive steps of one channel."""

    name: str
    places: list[int]  # within a flattened input


def with_signal(source: Source, stated: bool | None) -> Source:
    """With any signal entered in its layout. The user may have `stated` whether it has one."""
    layout, inputs = source.layout, source.inputs
    assert isinstance(inputs, np.ndarray)
    if stated is False or not layout.has_features:
        return source
    if layout.features:
        others = [*layout.categories, *layout.derived]
        layout.signal = signal_of_table(inputs, layout.features, others, is_sure=bool(stated))
    else:
        planes = inputs[:, 0] if inputs.ndim == 4 and inputs.shape[1] == 1 else inputs
        layout.signal = signal_of_array(planes, is_sure=bool(stated))
    if stated and not layout.signal:
        raise InputError(
            f"`signal: true` needs at least {LEAST_STEPS} numbered columns of numbers, such as t1, "
            "t2 and so on, or an array (N, steps) or (N, channels, steps)."
        )
    if layout.signal:
        source.notes.append(_note(layout))
    return source


def stretches_of(layout: Layout) -> list[Stretch]:
    """The few parts by which its signal is described, channel after channel."""
    found = []
    for channel, places in layout.signal.items():
        for part in readings.stretches(len(layout.signal), len(places)):
            name = _span(layout, places[part])
            if not layout.features:
                steps = f"steps {part.start} to {part.stop - 1}"
                name = f"{channel}, {steps}" if len(layout.signal) > 1 else steps
            found.append(Stretch(name, places[part]))
    return found


def summary_names(layout: Layout) -> list[str]:
    """Of the `readings.summaries` of its signal, flattened."""
    stretches = np.reshape([each.name for each in stretches_of(layout)], (len(layout.signal), -1))
    names = []
    for (channel, places), own in zip(layout.signal.items(), stretches.tolist(), strict=True):
        names += [f"the mean of {name}" for name in own]
        names += [
            f"the {each} of {_span(layout, places) or channel}" for each in readings.SUMMARIES
        ]
    return names


def _span(layout: Layout, places: list[int]) -> str:
    """The first and the last of some columns of a table, or nothing for an array."""
    names = layout.features
    return f"{names[places[0]]} to {names[places[-1]]}" if names else ""


def _note(layout: Layout) -> str:
    channels = list(layout.signal.values())
    columns = f": {listing(_span(layout, own) for own in channels)}" if layout.features else ""
    return (
        f"Read as a signal of {counted(len(channels), 'channel')} and {len(channels[0]):,} steps"
        f"{columns}. If it is none, set `signal: false` in the config."
    )
