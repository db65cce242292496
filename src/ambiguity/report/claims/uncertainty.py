"""Claims U1 to U10, of the paper on the Bhattacharyya coefficient.

A figure that the paper gives to two digits holds within 0.02, or within three standard errors of
the paper's own test set where those are wider. "Near chance" is at most twice chance, "near 1" is
at least 0.8, and "low" BC is below 0.2, as in the paper's first bar.
"""

from collections.abc import Iterator
from math import sqrt

import pandas as pd

from ambiguity.report.claims.verdict import Claim, Verdict, of_kind
from ambiguity.report.section import Tables
from ambiguity.uncertainty.evaluation import ranking

FRACTIONS = [0.01, 0.05, 0.1, 0.2, 0.4, 0.8, 1]
IMAGENET_SIZE, SKIN_TEST_SIZE = 50_000, 501

U1 = Claim("U1", "MNIST accuracy 0.98", "within 0.02")
U2 = Claim(
    "U2",
    "`bc_max` > `bc` on under 10% of samples, by 0.016 (MNIST) and 0.019 (CIFAR-10)",
    "on both sets the share is under 10%, and the mean gap within 0.005",
)
U3 = Claim(
    "U3",
    "Accuracy falls as BC rises, more clearly than with variance",
    "on all three sets, BC's AUROC for errors is above 0.5 and above that of variance",
)
U4 = Claim(
    "U4",
    "Mean BC rises from MNIST to CIFAR-10 to ImageNet; variance does not",
    "mean BC rises at both steps, and mean variance does not",
)
U5 = Claim(
    "U5",
    "BC of right answers falls with the train fraction, and stays below that of wrong ones",
    "on both sets, its mean has a rank correlation with the fraction of -0.9 or less, "
    "and is always below the mean of wrong answers",
)
U6 = Claim(
    "U6",
    "A class absent from training is mistaken with low BC; the usual pattern returns from a "
    "class fraction of 0.05 (MNIST) and 0.4 (CIFAR-10)",
    "absent: accuracy under 0.05 and mean BC under 0.2. Usual: from that fraction on, right "
    "answers have a lower mean BC than wrong ones",
)
U7 = Claim(
    "U7",
    "Bayes by Backprop reaches 0.96 on MNIST; below a train fraction of 0.2 accuracy is low and "
    "BC high; “3” is missed up to a class fraction of 0.05",
    "within 0.02; accuracy under 0.5 and mean BC over 0.5; accuracy on “3” under 0.5",
)
U8 = Claim(
    "U8",
    "HAM10000: accuracy 0.82; BC < 0.2 on 72%; BC = 0 on 55%, of which 0.97 are right",
    "each within three standard errors of the paper's 501 test images",
)
U9 = Claim(
    "U9",
    "Nevi have the lowest BC; among them, those confirmed by histopathology spread widest",
    "lowest mean BC of all classes; largest standard deviation of all confirmation types",
)
U10 = Claim(
    "U10",
    "With 1% or 5% of CIFAR-10, accuracy is near chance and BC near 1",
    "at both fractions, accuracy is at most 0.2 and mean BC at least 0.8",
)


def judge(tables: Tables) -> Iterator[Verdict]:
    mnist = _runs(tables, of_kind(tables, "mnist"), "mnist-cnn")
    cifar = _runs(tables, of_kind(tables, "cifar10"), "cifar-cnn")
    bayes = _runs(tables, of_kind(tables, "mnist"), "mnist-cnn", "bayes-by-backprop")
    imagenet = _runs(tables, of_kind(tables, "imagenet"), None)
    skin, skin_stand_in = _skin(tables)
    both, three = {"MNIST": mnist, "CIFAR-10": cifar}, "MNIST, CIFAR-10 and ImageNet"
    full = {name: _full(rows) for name, rows in (both | {"ImageNet": imagenet}).items()}

    if len(full["MNIST"]):
        accuracy = full["MNIST"]["correct"].mean()
        yield U1.judged(abs(accuracy - 0.98) <= 0.02, f"{accuracy:.3f}")
    else:
        yield U1.not_run("`mnist-cnn` on MNIST")
    yield (
        _top_two(full)
        if len(full["MNIST"]) and len(full["CIFAR-10"])
        else U2.not_run("both sets' CNNs")
    )
    if all(map(len, full.values())):
        yield from _across_sets(full)
    else:
        yield from (U3.not_run(three), U4.not_run(three))
    swept = all(_train_sweep(rows) for rows in both.values())
    yield _less_data(both) if swept else U5.not_run("both sets' train fractions")
    classes = {"MNIST": _class_sweep(mnist, "3"), "CIFAR-10": _class_sweep(cifar, "cat")}
    yield (
        _absent_class(classes)
        if all(classes.values())
        else U6.not_run("both sets' class fractions")
    )
    swept = bool(_train_sweep(bayes) and _class_sweep(bayes, "3"))
    yield _bayesian(bayes) if swept else U7.not_run("both sweeps by Bayes by Backprop")
    if len(skin):
        yield from (_skin_figures(skin, skin_stand_in), _nevi(skin, skin_stand_in))
    else:
        yield from (claim.not_run("HAM10000 with a backbone") for claim in (U8, U9))
    yield (
        _too_little(_train_sweep(cifar))
        if _train_sweep(cifar)
        else U10.not_run("CIFAR-10's train fractions")
    )


def _runs(
    tables: Tables, datasets: list[str], model: str | None, method: str = "dropout"
) -> pd.DataFrame:
    """The predictions of the first study with the paper's settings; its seeds are pooled."""
    rows = tables.get("predictions")
    if rows is None:
        return pd.DataFrame(columns=["train_fraction", "class_fraction", "label", "rare_class"])
    fits = (
        rows["dataset"].isin(datasets)
        & (rows["test_set"] == rows["dataset"])
        & (rows["method"] == method)
    )
    fits &= rows["dropout"] == (0.6 if method == "dropout" else 0)
    rows = rows[fits & (rows["model"] == model) if model else fits]
    return rows[rows["name"].isin(rows["name"].head(1))]


def _skin(tables: Tables) -> tuple[pd.DataFrame, str]:
    sets = tables.get("datasets", pd.DataFrame(columns=["dataset", "kind", "backbone"]))
    sets = sets[(sets["kind"] == "ham10000") & sets["backbone"].notna()].head(1)
    if sets.empty:
        return sets, ""
    backbone, reduced = sets["backbone"].iloc[0], sets["stand_in"].iloc[0]
    stand_ins = [reduced, "" if "resnet50" in backbone else f"{backbone} for ResNet50"]
    return _full(_runs(tables, list(sets["dataset"]), "mlp")), "; ".join(filter(None, stand_ins))


def _full(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[(rows["train_fraction"] == 1) & (rows["class_fraction"] == 1)]


def _train_sweep(rows: pd.DataFrame) -> dict[float, pd.DataFrame]:
    """By fraction; empty unless all of the paper's are there."""
    rows = rows[rows["class_fraction"] == 1]
    sweep = {f: rows[rows["train_fraction"] == f] for f in FRACTIONS}
    return sweep if all(map(len, sweep.values())) else {}


def _class_sweep(rows: pd.DataFrame, name: str) -> dict[float, pd.DataFrame]:
    rows = rows[
        (rows["train_fraction"] == 1) & (rows["rare_class"] == name) & (rows["label"] == name)
    ]
    sweep = {f: rows[rows["class_fraction"] == f] for f in [0, *FRACTIONS]}
    return sweep if all(map(len, sweep.values())) else {}


def _mean_bc(rows: pd.DataFrame, correct: bool) -> float:
    return rows["bc"][rows["correct"] == correct].mean()


def _top_two(full: dict[str, pd.DataFrame]) -> Verdict:
    holds, words = True, []
    for name, published in {"MNIST": 0.016, "CIFAR-10": 0.019}.items():
        gaps = full[name]["bc_max"] - full[name]["bc"]
        share, gap = (gaps > 0).mean(), gaps[gaps > 0].mean()
        holds &= share < 0.1 and abs(gap - published) <= 0.005
        words.append(f"{name} {share:.1%}, by {gap:.3f}")
    return U2.judged(holds, "; ".join(words))


def _across_sets(full: dict[str, pd.DataFrame]) -> Iterator[Verdict]:
    model, size = full["ImageNet"]["model"].iloc[0], full["ImageNet"]["id"].nunique()
    stand_ins = [f"{model} for Inception v1"] * (model != "inception-v1")
    stand_in = "; ".join(stand_ins + [f"{size:,} ImageNet images"] * (size < IMAGENET_SIZE))
    scores = ["bc", "variance"]
    aurocs = {
        name: [ranking(rows[s].to_numpy(), rows["correct"].to_numpy()).auroc() for s in scores]
        for name, rows in full.items()
    }
    words = "; ".join(
        f"{name} {bc:.3f} against {other:.3f}" for name, (bc, other) in aurocs.items()
    )
    yield U3.judged(all(bc > max(0.5, other) for bc, other in aurocs.values()), words, stand_in)
    means = pd.DataFrame([rows[scores].mean() for rows in full.values()])
    rises = (means.diff().iloc[1:] > 0).all()
    words = "; ".join(f"{s} " + ", ".join(f"{value:.2g}" for value in means[s]) for s in scores)
    yield U4.judged(rises["bc"] and not rises["variance"], words, stand_in)


def _less_data(sets: dict[str, pd.DataFrame]) -> Verdict:
    holds, words = True, []
    for name, rows in sets.items():
        right, wrong = (
            pd.Series([_mean_bc(r, c) for r in _train_sweep(rows).values()]) for c in (True, False)
        )
        trend, below = right.corr(pd.Series(FRACTIONS), method="spearman"), (right < wrong).sum()
        holds &= round(trend, 9) <= -0.9 and below == len(FRACTIONS)
        words.append(
            f"{name} {right.iloc[0]:.2f} to {right.iloc[-1]:.2f} (correlation {trend:.2f}), "
            f"below at {below} of {len(FRACTIONS)}"
        )
    return U5.judged(holds, "; ".join(words))


def _absent_class(sweeps: dict[str, dict[float, pd.DataFrame]]) -> Verdict:
    holds, words = True, []
    for name, start in {"MNIST": 0.05, "CIFAR-10": 0.4}.items():
        sweep = sweeps[name]
        accuracy, bc = sweep[0]["correct"].mean(), sweep[0]["bc"].mean()
        unusual = [
            f for f, rows in sweep.items() if not _mean_bc(rows, True) < _mean_bc(rows, False)
        ]
        usual = next((f for f in sweep if f > max(unusual, default=-1)), None)
        holds &= accuracy < 0.05 and bc < 0.2 and usual is not None and usual <= start
        words.append(
            f"{name}: absent, accuracy {accuracy:.2f} and BC {bc:.2f}; "
            f"usual from {usual or 'no fraction'}"
        )
    return U6.judged(holds, ". ".join(words))


def _bayesian(rows: pd.DataFrame) -> Verdict:
    accuracy = _full(rows)["correct"].mean()
    little = pd.DataFrame(
        [r[["correct", "bc"]].mean() for f, r in _train_sweep(rows).items() if f < 0.2]
    )
    three = [r["correct"].mean() for f, r in _class_sweep(rows, "3").items() if f <= 0.05]
    holds = abs(accuracy - 0.96) <= 0.02 and max(three) < 0.5
    holds &= little["correct"].max() < 0.5 and little["bc"].min() > 0.5
    words = [
        ", ".join(f"{value:.2f}" for value in each)
        for each in (little["correct"], little["bc"], three)
    ]
    return U7.judged(
        holds,
        f"{accuracy:.3f}; at 0.01, 0.05, 0.1: accuracy {words[0]}, BC {words[1]}; "
        f"“3” at 0, 0.01, 0.05: {words[2]}",
    )


def _skin_figures(rows: pd.DataFrame, stand_in: str) -> Verdict:
    zero = rows["bc"] == 0
    ours = [
        rows["correct"].mean(),
        (rows["bc"] < 0.2).mean(),
        zero.mean(),
        rows["correct"][zero].mean(),
    ]
    published = [(0.82, 1), (0.72, 1), (0.55, 1), (0.97, 0.55)]  # and the share of images behind it
    holds = all(
        abs(value - p) <= max(0.02, 3 * sqrt(p * (1 - p) / (share * SKIN_TEST_SIZE)))
        for value, (p, share) in zip(ours, published, strict=True)
    )
    return U8.judged(holds, "{:.3f}; {:.0%}; {:.0%}, {:.3f}".format(*ours), stand_in)


def _nevi(rows: pd.DataFrame, stand_in: str) -> Verdict:
    means = rows.groupby("label")["bc"].mean().sort_values()
    spreads = (
        rows[rows["label"] == "nv"]
        .groupby("dx_type")["bc"]
        .std(ddof=0)
        .sort_values(ascending=False)
    )
    lowest, widest = (
        ", ".join(f"{k} {v:.2f}" for k, v in s.head(2).items()) for s in (means, spreads)
    )
    holds = [*means.index[:1], *spreads.index[:1]] == ["nv", "histo"]
    return U9.judged(holds, f"lowest means: {lowest}; widest: {widest}", stand_in)


def _too_little(sweep: dict[float, pd.DataFrame]) -> Verdict:
    pairs = [(sweep[f]["correct"].mean(), sweep[f]["bc"].mean()) for f in (0.01, 0.05)]
    words = "; ".join(f"accuracy {accuracy:.2f}, BC {bc:.2f}" for accuracy, bc in pairs)
    return U10.judged(all(accuracy <= 0.2 and bc >= 0.8 for accuracy, bc in pairs), words)
