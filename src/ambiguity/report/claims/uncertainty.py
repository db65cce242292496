"""Claims U1 to U10, of the paper on the Bhattacharyya coefficient (BC).

A figure that the paper gives to two digits holds within 0.02, or within three standard errors of
the paper's own test set where those are wider. "Near chance" is at most twice chance, "near 1" is
at least 0.8, and "low" BC is below 0.2, as in the paper's first bar.
"""

from collections.abc import Iterator

import pandas as pd

from ambiguity.report.claims.predictions import first_study, full_run
from ambiguity.report.claims.skin import judge_skin
from ambiguity.report.claims.thinning import judge_thinning
from ambiguity.report.claims.verdict import Claim, Verdict, of_kind
from ambiguity.report.section import Tables
from ambiguity.uncertainty.evaluation import ranking

IMAGENET_SIZE = 50_000
THREE_SETS = "MNIST, CIFAR-10 and ImageNet"

Runs = dict[str, pd.DataFrame]  # the predictions of a full run, by data set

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


def judge(tables: Tables) -> Iterator[Verdict]:
    mnist_sets = of_kind(tables, "mnist")
    mnist = first_study(tables, mnist_sets, model="mnist-cnn")
    bayesian = first_study(tables, mnist_sets, model="mnist-cnn", method="bayes-by-backprop")
    cifar = first_study(tables, of_kind(tables, "cifar10"), model="cifar-cnn")
    imagenet = first_study(tables, of_kind(tables, "imagenet"))
    runs = {"MNIST": full_run(mnist), "CIFAR-10": full_run(cifar), "ImageNet": full_run(imagenet)}
    yield _accuracy(runs["MNIST"])
    yield _top_two(runs)
    yield _bc_beats_variance(runs)
    yield _bc_follows_difficulty(runs)
    yield from judge_thinning(mnist=mnist, cifar=cifar, bayesian=bayesian)
    yield from judge_skin(tables)


def _accuracy(mnist: pd.DataFrame) -> Verdict:
    if mnist.empty:
        return U1.not_run("`mnist-cnn` on MNIST")
    accuracy = mnist["correct"].mean()
    return U1.judged(abs(accuracy - 0.98) <= 0.02, f"{accuracy:.3f}")


def _top_two(runs: Runs) -> Verdict:
    published_gaps = {"MNIST": 0.016, "CIFAR-10": 0.019}
    if any(runs[name].empty for name in published_gaps):
        return U2.not_run("both sets' CNNs")
    holds = True
    words = []
    for name, published in published_gaps.items():
        gaps = runs[name]["bc_max"] - runs[name]["bc"]
        share = (gaps > 0).mean()
        mean_gap = gaps[gaps > 0].mean()
        holds &= share < 0.1 and abs(mean_gap - published) <= 0.005
        words.append(f"{name} {share:.1%}, by {mean_gap:.3f}")
    return U2.judged(holds, "; ".join(words))


def _bc_beats_variance(runs: Runs) -> Verdict:
    if any(run.empty for run in runs.values()):
        return U3.not_run(THREE_SETS)
    holds = True
    words = []
    for name, run in runs.items():
        of_bc = _auroc(run, "bc")
        of_variance = _auroc(run, "variance")
        holds &= of_bc > max(0.5, of_variance)
        words.append(f"{name} {of_bc:.3f} against {of_variance:.3f}")
    return U3.judged(holds, "; ".join(words), _stand_in(runs["ImageNet"]))


def _auroc(run: pd.DataFrame, score: str) -> float:
    return ranking(run[score].to_numpy(), run["correct"].to_numpy()).auroc()


def _bc_follows_difficulty(runs: Runs) -> Verdict:
    if any(run.empty for run in runs.values()):
        return U4.not_run(THREE_SETS)
    rises = {}
    words = []
    for score in ("bc", "variance"):
        on_mnist, on_cifar, on_imagenet = (run[score].mean() for run in runs.values())
        rises[score] = on_mnist < on_cifar < on_imagenet
        words.append(f"{score} {on_mnist:.2g}, {on_cifar:.2g}, {on_imagenet:.2g}")
    holds = rises["bc"] and not rises["variance"]
    return U4.judged(holds, "; ".join(words), _stand_in(runs["ImageNet"]))


def _stand_in(imagenet: pd.DataFrame) -> str:
    model = imagenet["model"].iloc[0]
    images = imagenet["id"].nunique()
    stand_ins = []
    if model != "inception-v1":
        stand_ins.append(f"{model} for Inception v1")
    if images < IMAGENET_SIZE:
        stand_ins.append(f"{images:,} ImageNet images")
    return "; ".join(stand_ins)
