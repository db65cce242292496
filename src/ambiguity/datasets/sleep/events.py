"""Which of a file's events are stages, and which are arousals, lights or triggers."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ambiguity.datasets.sleep.scoring import Event, as_instants
from ambiguity.datasets.sleep.stages import EPOCH, Codes, is_integer, stage_of

CALLED_A_STAGE = re.compile(r"(sleep[ _]?)?stage[ _:-]*\S{1,4}", re.IGNORECASE)
OFF_GRID = 0.1  # seconds by which an event may miss the start of an epoch
NEAR = 1  # seconds within which an event and a stage begin together


def stage_events(events: Sequence[Event], codes: Codes) -> list[Event]:
    """The stages, and what may be a stage in an unknown code, so that it can be refused."""
    events = as_instants(events)
    known = {text for text in {event[2] for event in events} if stage_of(text, codes)}
    durations = [duration for _, duration, text in events if text in known]
    are_change_points = bool(durations) and not any(durations)
    known |= _in_place_of_stages(events, known)

    def may_be_stage(duration: float, text: str) -> bool:
        if text in known or CALLED_A_STAGE.fullmatch(text.strip()):
            return True
        lasts_whole_epochs = duration > 0 and duration % EPOCH == 0
        return is_integer(text) and (are_change_points or lasts_whole_epochs)

    return [event for event in events if may_be_stage(*event[1:])]


def _in_place_of_stages(events: Sequence[Event], known: set[str]) -> set[str]:
    """Texts that only ever stand where a stage is missing, as "Wach" does among N1 and N2."""
    stages = sorted((onset, duration) for onset, duration, text in events if text in known)
    if not (stages and np.isfinite([onset for onset, _, _ in events]).all()):
        return set()
    begins, durations = np.array(stages, dtype=float).T
    ends = np.maximum.accumulate(begins + durations.clip(2 * NEAR))
    fills_gap = defaultdict(list)
    for onset, duration, text in events:
        before = np.searchsorted(begins, onset + NEAR) - 1
        on_grid = (onset - begins[0] + OFF_GRID) % EPOCH < 2 * OFF_GRID and duration % EPOCH == 0
        fills_gap[text].append(on_grid and (before < 0 or ends[before] < onset + NEAR))
    lasting = {text for _, duration, text in events if duration}
    return {
        text
        for text, fills in fills_gap.items()
        if all(fills)
        and (len(fills) > 1 or text in lasting)  # unlike a lone remark
        and "light" not in text.casefold()  # lights off and on are set on the grid as well
    }
