"""One round of the loop on each kind of data, through the commands."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from ambiguity import Results
from ambiguity.cli import main
from ambiguity.commands import adapt
from ambiguity.decisions.stored import open_run
from ambiguity.sleep.simulate import simulate_night
from ambiguity.workflow.reading import read_config
from benchmarks.jobs import run_jobs
from tests.sleep.files import write_recording


def noisy(size, seed, shape):
    rng = np.random.default_rng(seed)
    labels = rng.integers(2, size=size)
    level = labels + 0.45 * rng.normal(size=size)
    return (level + 0.1 * rng.normal(size=(*shape[::-1], size))).T, labels


def arrays(folder, name, size, seed):
    x, y = noisy(size, seed, (4,))
    np.savez(folder / f"{name}.npz", x=x, **({"y": y} if name == "old" else {}))
    return f"{name}.npz", y, {"kind": "arrays"}


def images(folder, name, size, seed):
    x, y = noisy(size, seed, (6, 6))
    files = [f"{name}{row}.png" for row in range(size)]
    for file, pixels in zip(files, x, strict=True):
        Image.fromarray((100 + 40 * pixels).astype(np.uint8)).save(folder / file)
    table = pd.DataFrame({"file": files} | ({"label": y} if name == "old" else {}))
    table.to_csv(folder / f"{name}.csv", index=False)
    return f"{name}.csv", y, {"kind": "images", "independent": True}


def tickets(folder, name, size, seed):
    """With a text, a date, a category that grows, and groups."""
    x, y = noisy(size, seed, (1,))
    rng = np.random.default_rng(seed)
    words = rng.choice(["my", "card", "is", "late", "lost", "the", "fee", "why", "app"], (size, 9))
    table = pd.DataFrame({"level": x[:, 0], "note": list(map(" ".join, words))})
    table["desk"] = rng.choice(["a", "b", name], size, p=[0.48, 0.48, 0.04])
    table["born"] = pd.Timestamp("1970-01-01") + pd.to_timedelta(rng.integers(9000, size=size), "D")
    table["client"] = [f"{name}{row // 2}" for row in range(size)]
    table.assign(**({"label": y} if name == "old" else {})).to_csv(
        folder / f"{name}.csv", index=False
    )
    return f"{name}.csv", y, {"kind": "table", "label": "label", "group": "client"}


def answer(results, new, labels, folder):
    """Return the review page, and how many answers were given."""
    assert main(["predict", str(results), str(new), f"--out={folder}/decided.csv"]) == 0
    assert main(["review", str(results), f"--out={folder}/review.html"]) == 0
    answers = pd.read_csv(folder / "decided.csv").assign(label=labels).query("refer or audit")
    answers.to_csv(folder / "answers.csv", index=False)
    assert main(["feedback", str(results), f"{folder}/answers.csv"]) == 0
    return (folder / "review.html").read_text("utf-8"), len(answers)


@pytest.mark.parametrize(
    ("make", "shown"), [(arrays, "x[3]"), (images, "data:image/png"), (tickets, "card")]
)
def test_answers_for_any_kind_of_row_reach_the_next_model(make, shown, tmp_path):
    old, _, entry = make(tmp_path, "old", 300, 0)
    new, labels, _ = make(tmp_path, "new", 200, 1)
    (first := tmp_path / "first").mkdir()
    study = {"dataset": "old", "model": "stack", "risk": 0.2}
    run_jobs(
        {"datasets": [entry | {"name": "old", "path": f"../{old}"}], "uncertainty": study}, first
    )
    page, answers = answer(first, tmp_path / new, labels, tmp_path)
    assert (shown in page, 2 < answers < 150) == (True, True)

    config = adapt.write_config(open_run(first, None), None, tmp_path / "second")
    second = run_jobs(read_config(config), config.parent)
    assert second.table("uncertainty")["train_size"].item() == 300 + answers
    table = second.predict(tmp_path / new)
    assert table["refer"].mean() < 0.7
    assert (table["predicted"].astype(int) == labels).mean() > 0.8


def test_a_labelled_file_of_arrays_joins_the_old_rows(tmp_path):
    old, _, entry = arrays(tmp_path, "old", 200, 0)
    np.savez(tmp_path / "new.npz", **dict(zip("xy", noisy(100, 1, (4,)), strict=True)))
    (first := tmp_path / "first").mkdir()
    datasets = [entry | {"name": "old", "path": f"../{old}"}]
    run_jobs({"datasets": datasets, "uncertainty": {"dataset": "old", "model": "stack"}}, first)
    config = adapt.write_config(open_run(first, None), tmp_path / "new.npz", tmp_path / "second")
    assert run_jobs(read_config(config), config.parent).table("uncertainty")["test_size"][0] == 300


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The adapted model")
def test_answers_for_epochs_reach_the_next_model(project):
    folder, stages = project.folder, {}
    for seed in range(4):
        stages[seed], signal = simulate_night(200, seed)
        (folder / f"{seed}.txt").write_text("\n".join(stages[seed]))
        write_recording(folder / f"{seed}.edf", [("EEG C4-M1", signal.ravel(), 100)])
    sheet = [f"{seed}.edf,{seed}.txt,subject {seed}" for seed in range(3)]
    (folder / "nights.csv").write_text("\n".join(["recording,hypnogram,subject", *sheet]))
    entry = {"name": "nights", "kind": "sleep", "path": "nights.csv", "features": "fourier"}
    config = {"datasets": [entry], "uncertainty": {"dataset": "nights", "model": "stack"}}
    project.run(config, "tables/uncertainty.arrow")
    page, answers = answer(project.out, folder / "3.edf", stages[3], folder)
    assert page.count("<svg") >= answers > 0

    first = Results(project.out)
    second = first.adapt(out=folder / "second")
    before, now = (each.table("uncertainty")["train_size"].item() for each in (first, second))
    assert now == before + answers
    before, now = (
        each.predict(folder / "3.edf")["predicted"] == stages[3] for each in (first, second)
    )
    assert now.mean() > before.mean()
