"""Which decisions are a random sample of all, when people label some by chance and some by need.

Each row has a *draw*, uniform from 0 to 1, and is audited if that is below its *chance*. Referred
rows are labelled far more often. Those of them whose draws are as low complete the audits to a
sample in which every row was equally likely to be.
"""

import numpy as np
import pandas as pd

COMPLETE = 0.95  # of some rows; labels for so many stand for all
MANY_ROWS = 30  # that are not all referred by chance, as those of a smaller period may be
MARK_FACTOR = 4  # by which a mark must raise a row's chance of a label, for the marks to be heeded


def random_sample(decisions: pd.DataFrame, *, are_labels_random: bool = False) -> np.ndarray:
    """Return which of one period's decisions are in its random sample.

    Their columns are `accepted` and `is_labelled` and, unless all labels are known to be random,
    `audit`, `draw` and `chance`. Of the sample, only a referred row may lack its label.
    """
    accepted = decisions["accepted"].to_numpy(bool)
    is_labelled = decisions["is_labelled"].to_numpy(bool)
    labelled_share = is_labelled[accepted].mean() if accepted.any() else is_labelled.mean()
    is_complete = labelled_share >= COMPLETE and (accepted.any() or len(accepted) >= MANY_ROWS)
    if are_labels_random or is_complete or look_random(accepted, is_labelled):
        referred = np.flatnonzero(~accepted)
        referred = referred[np.random.default_rng(0).permutation(len(referred))]
        labelled_first = referred[np.argsort(~is_labelled[referred], kind="stable")]
        in_sample = accepted & is_labelled
        in_sample[labelled_first[: round(labelled_share * len(referred))]] = True
        return in_sample
    is_audit = accepted & decisions["audit"].to_numpy(bool)
    answered_share = is_labelled[is_audit].mean() if is_audit.any() else 1
    unasked_share = is_labelled[accepted & ~is_audit].sum() / max((accepted & ~is_audit).sum(), 1)
    if answered_share < min(COMPLETE, MARK_FACTOR * unasked_share):
        # The audits got their labels as the others did, and so for their errors.
        return np.zeros(len(decisions), bool)
    is_drawn = decisions["draw"].to_numpy() < answered_share * decisions["chance"].to_numpy()
    return np.where(accepted, is_audit & is_labelled, is_drawn)


def look_random(accepted: np.ndarray, is_labelled: np.ndarray) -> bool:
    """Return whether accepted and referred rows have labels about equally often.

    They have not if labels came from referrals, or from complaints about automatic decisions.
    """
    if accepted.all() or not accepted.any():
        return False
    counts = np.array([is_labelled[accepted].sum(), is_labelled[~accepted].sum()])
    if not counts.all():
        return False
    log_ratio = np.log(is_labelled[accepted].mean() / is_labelled[~accepted].mean())
    return bool(abs(log_ratio) < min(2 * np.sqrt(np.sum(1 / counts)), np.log(2)))
