"""`analyze` on a table of text, with the default encoder and with no way to download it."""

import os
import subprocess
import sys

import pandas as pd
import pytest

from ambiguity import Results, analyze
from tests.pages import check_confidential

pytestmark = pytest.mark.slow
KINDS = {
    "animal": ["dog", "cat", "horse", "cow", "sheep", "lion", "rabbit", "tiger"],
    "fruit": ["apple", "pear", "plum", "grape", "peach", "lemon", "mango", "banana"],
}
STARTS = ["I saw a", "there is a", "look at that", "what a fine", "she drew a", "we have one"]


def sentences(words):
    rows = [
        (f"{start} {word} {when}", kind)
        for kind, names in KINDS.items()
        for word in names[words]
        for start in STARTS
        for when in ("today", "at home")
    ]
    return pd.DataFrame(rows, columns=["text", "kind"]).sample(frac=1, random_state=0)


@pytest.mark.filterwarnings("ignore:The new data have shifted")
def test_the_default_encoder_knows_words_that_training_lacks(tmp_path):
    old, new = sentences(slice(6)), sentences(slice(6, None))
    results = analyze(old, label="kind", independent=True, out=tmp_path / "out")
    assert (results.predict(new)["predicted"].to_numpy() == new["kind"]).mean() > 0.9
    assert set(results.table("review")["text"]) <= set(old["text"])
    page = results.report.read_text("utf-8")
    check_confidential(results.folder, [results.table("review")["text"][0]])
    assert "all-MiniLM-L6-v2. A larger language model" in page


def test_without_a_download_the_n_grams_serve(tmp_path):
    sentences(slice(None)).to_csv(tmp_path / "t.csv", index=False)
    command = [sys.executable, "-m", "ambiguity", "analyze", "t.csv", "--label", "kind"]
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    run = subprocess.run(command, cwd=tmp_path, env=offline, capture_output=True, text=True)
    assert "The text is read by its n-grams alone" in run.stdout
    assert Results(tmp_path / "results").table("uncertainty")["accuracy"][0] > 0.9
