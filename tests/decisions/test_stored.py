"""At any moment of a rerun, `predict` uses one finished run whole, or refuses."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from ambiguity import Results

pytestmark = pytest.mark.filterwarnings("ignore:The new data have shifted")


def answers_during(clinic, results, new, table, study, **options):
    """Whose answer `predict` gives before, between and after the jobs of a rerun."""

    def answer():
        try:
            return Results(results.folder).predict(new, **options)
        except ValueError as error:
            return str(error)

    seen = [answer()]
    keys = {"probabilities": None} if "p_ill" not in table else {}
    clinic.study(
        table, study, out=results.folder, at_boundary=lambda: seen.append(answer()), **keys
    )
    old, now = seen[0], answer()
    assert not old.equals(now)

    def whose(found):
        if isinstance(found, str):
            return "refused" if "is being run again" in found else found
        return "old" if found.equals(old) else "new" if found.equals(now) else "mixed"

    return list(dict.fromkeys(map(whose, [*seen, now])))


@pytest.mark.parametrize("study", [{"model": "stack"}, {"epochs": 2, "passes": 20, "folds": 2}])
@pytest.mark.parametrize("classes", [{"ill": "well", "well": "sick"}, {"ill": "a", "well": "b"}])
def test_renamed_classes_and_another_risk_never_meet_the_old_rule(clinic, study, classes):
    table = clinic.patients(300)
    results = clinic.study(table, study | {"risk": 0.3})
    renamed = table.assign(outcome=table["outcome"].map(classes)).drop(columns="p_ill")
    new = clinic.patients(20, seed=1)
    seen = answers_during(clinic, results, new, renamed, study | {"risk": 0.001})
    assert seen == ["old", "refused", "new"]


@pytest.mark.parametrize(("version", "model"), [(1, "mlp"), (2, "stack")])
def test_nor_does_a_new_model_meet_the_rule_of_an_earlier_format(clinic, tmp_path, version, model):
    stored = Path(__file__).parents[1] / "stored" / str(version)
    results = Results(shutil.copytree(stored / "results", tmp_path / "results"))
    table = pd.read_csv(stored / "trial.csv", keep_default_na=False, na_values=[""])
    renamed = table.assign(outcome=table["outcome"].str.upper())
    study = {"model": model} | ({"dropout": 0.2, "epochs": 2} if model == "mlp" else {})
    run = "trial-mlp-dropout" if model == "mlp" else "trial-stack"
    seen = answers_during(clinic, results, table[:20], renamed, study, run=run)
    assert seen == ["old", "refused", "new"]


def test_a_table_with_a_column_called_recording_is_no_night(clinic):
    table = clinic.patients(600).assign(recording=["a", "b"] * 300, onset=1)
    study = {"model": "given", "by": "recording"}
    results = clinic.study(table, study, metadata=["recording", "onset"])
    new = table[:3].assign(weight=[70, None, 75])
    assert results.predict(new)["refer_reason"].eq("unfamiliar").tolist() == [False, True, False]


def test_a_damaged_decider_is_refused(checkout, tmp_path):
    results = shutil.copytree(checkout / "tests/stored/4/results", tmp_path / "results")
    (file,) = results.glob("runs/scored-given/**/decider.safetensors")
    file.write_bytes(file.read_bytes()[:-4] + b"oops")
    with pytest.raises(ValueError, match=r"decider\.safetensors is damaged"):
        Results(results).predict(checkout / "tests/stored/4/scored.csv", run="scored-given")
