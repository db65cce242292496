"""What is said of models, cases, raters, layers and batches, on made-up results."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from ambiguity import storage
from ambiguity.cli import main
from ambiguity.core.batches import BatchSummary
from ambiguity.core.evaluation import RunSummary
from ambiguity.decisions.pairs import Comparison, compare
from ambiguity.decisions.review import worklist
from ambiguity.decisions.specs import CompareSpec
from ambiguity.layers.section import _finding
from ambiguity.loop.judging import PeriodSummary
from ambiguity.raters.section import least_agreeing
from ambiguity.report.monitoring import in_words
from ambiguity.report.quality import quality
from ambiguity.report.review_list import _texts, disputed_groups
from ambiguity.report.studied import records
from tests.report.test_answers import RULE, RUN, studied


def test_a_model_does_not_win_by_its_threshold_alone(tmp_path):
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 3, 2000)
    labels = np.where(rng.random(2000) < expit(logits), "b", "a")
    scores = {"d-mlp": logits, "shifted": logits - 3, "noisy": logits + rng.normal(0, 3, 2000)}
    for name, own in scores.items():
        rows = pd.DataFrame({"label": labels, "p_a": expit(-own), "p_b": expit(own), "group": None})
        rows = rows.assign(id=rows.index.astype("str"), correct=(own > 0) == (labels == "b"))
        storage.write_table(tmp_path / name, rows.astype({"group": "str"}))
    compare(CompareSpec("d", list(scores)), [tmp_path / name for name in scores], tmp_path / "out")
    pairs = records(Comparison, storage.read_table(tmp_path / "out"))[:2]
    others = [RunSummary(replace(RUN, run=each.other, name=each.other), None) for each in pairs]
    answer = quality(replace(studied(comparisons=pairs), others=others))
    shifted, noisy = answer.verdicts
    assert pairs[0].verdict == "better"
    assert "same decision threshold, “d-mlp” does not clearly differ from “shifted”" in shifted
    assert f"its own threshold, it is {100 * pairs[0].difference:.1f} points ahead" in shifted
    assert "“d-mlp” is better than “noisy”" in noisy
    assert answer.scales[0].marks[1].label == "d-mlp"


def test_groups_are_named_only_if_their_disputed_labels_are_beyond_chance():
    rows = pd.DataFrame(
        {"group": np.repeat([f"g{n}" for n in range(40)], 25), "reason": "disagrees"}
    )
    assert not any(disputed_groups(rows.sample(50, random_state=n), rows, "") for n in range(10))
    listed = pd.concat([rows[:15], rows[25:40], rows[50::50]])
    assert disputed_groups(listed, rows, "group").startswith(
        "Of the 49 disputed labels, 30 come from 2 groups with 5% of all rows: “g0” and “g1”."
    )
    assert not disputed_groups(listed.assign(group=None), rows.assign(group=None), "group")


def test_a_text_is_shown_whole_and_an_empty_one_says_so():
    long = "word " * 1000
    cells = _texts(pd.Series([long, " ", None]))
    assert [cell.text for cell in cells] == [long, *["(the text is empty)"] * 2]


def test_a_worklist_has_each_epoch_once_in_the_order_of_the_night():
    listed = pd.DataFrame({"id": ["x", "y", "x"], "onset": [90, 30, 90], "rank": [1, 2, 1]})
    listed["reason"] = ["ambiguous", "ambiguous", "disagrees"]
    sheet = worklist(listed.assign(clock="", label="N1", predicted="N2"), 30)
    assert sheet[["epoch", "reason"]].to_numpy().tolist() == [[2, "ambiguous"], [4, "disagrees"]]


def test_the_rater_who_agrees_least_is_named_unless_there_are_two():
    people = pd.DataFrame({"rater": list("abc"), "size": 200, "agreement": [0.8, 0.6, 0.82]})
    people = people.assign(agreement_low=people["agreement"] - 0.05, agreement_high=0.9)
    assert least_agreeing(people).startswith("The rater “b” agrees least with the others, on 60.0%")
    assert not least_agreeing(people[:2])


def test_the_layer_in_which_the_classes_part_is_named():
    layers = pd.DataFrame({"network": "net", "layer": range(4), "gdv": [-0.1, -0.15, -0.5, -0.55]})
    assert _finding(layers).endswith("they part most in layer 2, from −0.150 to −0.500.")


MONITORED = SimpleNamespace(
    model="abcdef12",
    decider=SimpleNamespace(rule=RULE, trained=SimpleNamespace(classes=["a", "b", "rare"])),
)
BATCH = BatchSummary(
    batch="May",
    size=2000,
    verdict="alike",
    differences="",
    accepted=0.86,
    unfamiliar=0,
    estimated_accuracy=0.8,
    estimated_accuracy_low=0.75,
    estimated_accuracy_high=0.85,
    labelled=2000,
    accuracy=0.48,
    checked=1000,
    accepted_error=0.5,
    promise="broken",
    promised=True,
)


def test_monitor_leads_with_a_break_and_sets_the_labels_against_the_estimate():
    lead, remedy, promise, *_, estimate = in_words(MONITORED, [BATCH])
    assert lead == (
        "The promise is broken in May: 50.0% (500 of 1,000) of the checked automatic decisions are "
        "wrong, where 5% may be."
    )
    assert "About 860 of the 1,720 automatic decisions there are wrong" in remedy
    assert promise.endswith("at most 5% wrong and at most 5% of each class decided wrongly.")
    assert estimate.endswith("estimated at 80.0%, but its labels give only 48.0%.")


def test_monitor_names_a_class_that_alone_breaks_the_promise():
    misses = {"a": (20, 100), "b": (8, 1900)}
    batch = replace(BATCH, checked=1720, accepted_error=28 / 1720, missed_by_class=misses)
    lead, remedy, *_ = in_words(MONITORED, [batch])
    assert lead == (
        "The promise is broken in May: 20% (20 of 100) of “a” were decided wrongly in the "
        "checks, where 5% may be."
    )
    assert remedy.startswith("All 1,720 automatic decisions there are checked, so correct the 28")


@pytest.mark.parametrize(
    ("missed", "unanswered", "is_named"), [(12, 0, True), (3, 0, False), (12, 400, False)]
)
def test_monitor_names_an_unprotected_class_that_is_missed_beyond_chance(
    missed, unanswered, is_named
):
    misses = {"rare": (missed, 33), "b": (8, 1900)}
    batch = replace(
        BATCH, accepted_error=0.01, promise="holds", missed_by_class=misses, unanswered=unanswered
    )
    assert (f"({missed} of 33) of “rare”" in " ".join(in_words(MONITORED, [batch]))) == is_named


def test_monitor_blames_neither_the_labels_for_no_decisions_nor_a_model_for_its_forerunner():
    held = replace(BATCH, accepted=0, accepted_error=np.nan, promise="too few")
    assert "has decided nothing automatically" in in_words(MONITORED, [held])[0]
    old = PeriodSummary(**vars(BATCH), run="run", model="012345")
    new = replace(old, model=MONITORED.model, batch="June", accepted_error=0.01, promise="holds")
    lead, _, earlier, *_ = in_words(MONITORED, [old, new])
    assert lead == "The labels show that the promise holds."
    assert earlier.startswith("An earlier model exceeded its risk in May: 50.0%")


@pytest.mark.parametrize(
    ("words", "meant"),
    [
        ("analyze t.csv --lable y", "--label"),
        ("analyze t.csv --output there", "--out"),
        ("run --datadir=x", "--data-dir"),
        ("adapt results --out new --coers 2", "--cores"),
    ],
)
def test_a_mistyped_flag_gets_one_line_with_the_nearest(words, meant, capsys):
    assert main(words.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert f"Did you mean {meant}?" in line


def test_snakemakes_own_flags_pass(capsys):
    assert main(["run", "absent.yaml", "--dry-run", "--keep-going", "--rerun-inc"]) == 1
    assert "no config 'absent.yaml'" in capsys.readouterr().err
