"""Selecting the cases of a pool that are most worth labelling, and keeping them for `review`."""

import numpy as np
import pandas as pd

from ambiguity.checks import InputError, check_count, counted
from ambiguity.core.deciding import are_readable
from ambiguity.core.points import as_points
from ambiguity.datasets.dataset import Source
from ambiguity.loop.cases import SELECTED, keep_cases
from ambiguity.loop.log import LogError
from ambiguity.loop.serving import Server
from ambiguity.methods.selection import select_cases, shortlist


def selected(server: Server, source: Source, count: int) -> tuple[pd.DataFrame, list[str]]:
    """The table of `select`, by the rows' indices, and notes.

    A case is passed over if the model or the log has its label.
    """
    count = check_count("count", count)
    source = source.rereadable()
    applier, decider = server.applier, server.run.decider
    predictions, audits = applier.predict(source), applier.identify(source)
    is_readable = are_readable(source)
    is_known = server.fitted_on.includes(audits)
    notes = list(source.notes)
    try:
        if server.log:
            with server.log.transaction() as log:
                is_known |= log.answers(audits.keys).notna().to_numpy()
    except LogError:
        pass  # it cannot be written either, which is noted below
    if is_known.any():
        notes.append(f"Passed over, as labelled already: {counted(is_known.sum(), 'case')}.")
    if unreadable := (~is_readable).sum():
        notes.append(f"Passed over as unreadable: {counted(unreadable, 'case')}.")
    pool = np.flatnonzero(~is_known & is_readable)
    if not len(pool):
        raise InputError("the pool has no readable case that is still to be labelled.")

    listed = pool[shortlist(predictions.probabilities[pool], count)]
    own = source.at(listed)
    inputs = np.concatenate(list(applier.inputs(own)))
    probabilities = predictions.probabilities[listed]
    points = as_points(decider.trained.layout, inputs, own.texts) if inputs.size else probabilities
    rows = listed[select_cases(probabilities, points, count)]
    ranks = np.arange(len(rows)) + 1
    try:
        if server.log:
            with server.log.transaction(writes=True) as log:
                server.register(log)
                reasons, turns = np.full(len(rows), SELECTED), ranks / (len(rows) + 1)
                model = server.run.model
                keep_cases(log, model, source, audits, rows, predictions[rows], reasons, turns)
    except LogError as error:
        notes.append(f"These cases are not logged, so `feedback` will not know them, as {error}")
    ids = source.rows["id"].array[rows]
    keys = pd.array(audits[rows].keys, dtype="str")
    return pd.DataFrame({"id": ids, "key": keys, "rank": ranks}, index=rows), notes
