"""python -m benchmarks.texts FOLDER: the stack on real texts, beside a simple combination.

That is logistic regression on TF-IDF, on MiniLM's vectors, and on both. It also measures how many
requests on other topics, or of held-out classes, are found unfamiliar or referred.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from ambiguity.datasets import encoders
from ambiguity.datasets.dataset import as_columns, joined
from ambiguity.methods.networks.sentences import SentenceEncoder, read_encoder
from ambiguity.methods.referral.bounds import safe_bounds
from ambiguity.methods.referral.cases import Risk
from ambiguity.methods.shift.topics import Topics
from ambiguity.methods.stack.fitting import fit_stack
from benchmarks.sizes import each_of, sized
from benchmarks.small_samples import answers
from benchmarks.suite.markdown import markdown

SETS = {  # the columns of text, the label, and the rows to train on and to test
    "banking77": (["text"], "category", 3000, 3000),
    "clinc150": (["text"], "intent", 3000, 3000),
    "abstracts": (["abstract"], "condition", 1600, 800),
    "clothing-reviews": (["Title", "Review Text"], "Recommended IND", 3000, 1500),
}
HELD_OUT_CLASSES = sized(8, 2)
STRANGERS = sized(600, 10)


def peers(texts: list[str], vectors: np.ndarray, labels: np.ndarray, old: int) -> dict[str, float]:
    kinds = [{"ngram_range": (1, 2)}, {"analyzer": "char_wb", "ngram_range": (2, 5)}]
    fitted = [
        TfidfVectorizer(sublinear_tf=True, min_df=2, **kind).fit(texts[:old]) for kind in kinds
    ]
    words = sparse.hstack([each.transform(texts) for each in fitted], format="csr")
    inputs = {
        "TF-IDF": words,
        "MiniLM": vectors,
        "both": sparse.hstack([words, vectors], format="csr"),
    }
    return {
        name: LogisticRegression(C=10, max_iter=300)
        .fit(x[:old], labels[:old])
        .score(x[old:], labels[old:])
        for name, x in inputs.items()
    }


def ours(texts: pd.DataFrame, vectors: np.ndarray | None, labels: np.ndarray, old: int) -> dict:
    """A label of -1 is a stranger, which comes after the `old` rows."""
    lengths = texts.map(len).to_numpy(float)
    features = lengths if vectors is None else np.hstack([lengths, vectors])
    started = time.process_time()
    stack, out_of_fold = fit_stack(
        features[:old],
        labels[:old],
        classes=labels.max() + 1,
        texts=as_columns(texts[:old]),
        embedded=features.shape[1] - lengths.shape[1],
    )
    row = {"seconds": time.process_time() - started}
    new = answers(stack.probabilities(features[old:], as_columns(texts[old:])), labels[old:])
    is_known = new.labels >= 0
    row["accuracy"] = np.mean(~new.wrong[is_known])
    seen, unseen = (None, None) if vectors is None else np.split(vectors, [old])
    topics = Topics.fit(joined(texts[:old]), seen, groups=None)
    is_unfamiliar = topics.reasons(joined(texts[old:]), unseen) != ""
    is_referred = is_unfamiliar | ~safe_bounds(
        answers(out_of_fold.probabilities(), labels[:old]), Risk.of(0.05)
    ).accepts(new)
    for name, rows in {"known": is_known, "strangers": ~is_known}.items():
        if rows.any():
            row |= {
                f"{name} unfamiliar": is_unfamiliar[rows].mean(),
                f"{name} referred": is_referred[rows].mean(),
            }
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with a file NAME.csv for each set")
    folder = parser.parse_args().folder
    encoder = SentenceEncoder(
        read_encoder(encoders.downloaded(encoders.DEFAULT)), torch.device("cpu")
    )
    rows = []
    for name, (columns, label, old, new) in each_of(SETS.items()):
        old, new = sized((old, new), (100, 30))
        table = pd.read_csv(folder / f"{name}.csv").sample(frac=1, random_state=1)
        table = sized(table, table[table[label].isin(table[label].unique()[:5])])
        is_stranger = table[label] == "oos"
        known = table[~is_stranger][: old + new]
        table = pd.concat([known, table[is_stranger][:STRANGERS]])
        texts = table[columns].fillna("")
        vectors = encoder(joined(texts))
        labels = pd.Index(known[label].unique()).get_indexer(table[label])
        found = peers(joined(texts[: len(known)]), vectors[: len(known)], labels[: len(known)], old)
        print(name, found, flush=True)
        trials = {name: (slice(None), labels, old)}
        if name == "banking77":
            kept = np.flatnonzero((labels >= HELD_OUT_CLASSES) | (np.arange(len(labels)) >= old))
            trials["with classes held out"] = (
                kept,
                (labels - HELD_OUT_CLASSES).clip(-1),
                int((kept < old).sum()),
            )
        for title, (kept, codes, count) in trials.items():
            for reading, own in {"n-grams": None, "with MiniLM": vectors[kept]}.items():
                rows.append(
                    {"set": title, "reading": reading}
                    | ours(texts.iloc[kept], own, codes[kept], count)
                )
    print(markdown(pd.DataFrame(rows)))


if __name__ == "__main__":
    main()
