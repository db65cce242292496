"""Claims U1 to U10, of the paper on the Bhattacharyya coefficient (BC).

A figure that the paper gives to two digits holds within 0.02, or within three standard errors of
the paper's own test set where those are wider. "Near chance" is at most twice chance, "near 1" is
at least 0.8, and "low" BC is below 0.2, as in the paper's first bar.
"""

from collections.abc import Iterable, Iterator
from math import sqrt

import pandas as pd

from ambiguity.figures.section import Tables
from ambiguity.methods.scoring.evaluation import ranking
from ambiguity.papers.claims.verdict import Claim, ClaimVerdict, of_kind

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

DROPOUT = 0.6
TRAIN_FRACTIONS = [0.01, 0.05, 0.1, 0.2, 0.4, 0.8, 1]
CLASS_FRACTIONS = [0, *TRAIN_FRACTIONS]

Sweep = dict[float, pd.DataFrame]  # predictions by fraction

HAM_TEST_SIZE = 501  # the paper's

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
U10 = Claim(
    "U10",
    "With 1% or 5% of CIFAR-10, accuracy is near chance and BC near 1",
    "at both fractions, accuracy is at most 0.2 and mean BC at least 0.8",
)


def judge(tables: Tables) -> Iterator[ClaimVerdict]:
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


def _accuracy(mnist: pd.DataFrame) -> ClaimVerdict:
    if mnist.empty:
        return U1.not_run("`mnist-cnn` on MNIST")
    accuracy = mnist["correct"].mean()
    return U1.judged(abs(accuracy - 0.98) <= 0.02, f"{accuracy:.3f}")


def _top_two(runs: Runs) -> ClaimVerdict:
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


def _bc_beats_variance(runs: Runs) -> ClaimVerdict:
    if any(run.empty for run in runs.values()):
        return U3.not_run(THREE_SETS)
    holds = True
    words = []
    for name, run in runs.items():
        of_bc = _auroc(run, "bc")
        of_variance = _auroc(run, "variance")
        holds &= of_bc > max(0.5, of_variance)
        words.append(f"{name} {of_bc:.3f} against {of_variance:.3f}")
    return U3.judged(holds, "; ".join(words), _imagenet_stand_in(runs["ImageNet"]))


def _auroc(run: pd.DataFrame, score: str) -> float:
    return ranking(run[score].to_numpy(), run["correct"].to_numpy()).auroc()


def _bc_follows_difficulty(runs: Runs) -> ClaimVerdict:
    if any(run.empty for run in runs.values()):
        return U4.not_run(THREE_SETS)
    rises = {}
    words = []
    for score in ("bc", "variance"):
        on_mnist, on_cifar, on_imagenet = (run[score].mean() for run in runs.values())
        rises[score] = on_mnist < on_cifar < on_imagenet
        words.append(f"{score} {on_mnist:.2g}, {on_cifar:.2g}, {on_imagenet:.2g}")
    holds = rises["bc"] and not rises["variance"]
    return U4.judged(holds, "; ".join(words), _imagenet_stand_in(runs["ImageNet"]))


def _imagenet_stand_in(imagenet: pd.DataFrame) -> str:
    model = imagenet["model"].iloc[0]
    images = imagenet["id"].nunique()
    stand_ins = []
    if model != "inception-v1":
        stand_ins.append(f"{model} for Inception v1")
    if images < IMAGENET_SIZE:
        stand_ins.append(f"{images:,} ImageNet images")
    return "; ".join(stand_ins)


def first_study(
    tables: Tables, datasets: list[str], *, model: str | None = None, method: str = "dropout"
) -> pd.DataFrame:
    """The predictions of the first study with the paper's settings; its seeds are pooled."""
    if "predictions" not in tables:
        return pd.DataFrame(columns=["train_fraction", "class_fraction", "label", "rare_class"])
    rows = tables["predictions"]
    fits = (
        rows["dataset"].isin(datasets)
        & (rows["test_set"] == rows["dataset"])
        & (rows["method"] == method)
        & (rows["dropout"] == (DROPOUT if method == "dropout" else 0))
    )
    if model:
        fits &= rows["model"] == model
    rows = rows[fits]
    return rows[rows["name"].isin(rows["name"].head(1))]


def full_run(study: pd.DataFrame) -> pd.DataFrame:
    """The predictions after training on the whole train set."""
    return study[(study["train_fraction"] == 1) & (study["class_fraction"] == 1)]


def train_sweep(study: pd.DataFrame) -> Sweep:
    """Empty unless all of the paper's fractions are there."""
    return _sweep(study[study["class_fraction"] == 1], "train_fraction", TRAIN_FRACTIONS)


def class_sweep(study: pd.DataFrame, rare_class: str) -> Sweep:
    """On the rare class alone. Empty unless all of the paper's fractions are there."""
    rows = study[(study["train_fraction"] == 1) & (study["rare_class"] == rare_class)]
    return _sweep(rows[rows["label"] == rare_class], "class_fraction", CLASS_FRACTIONS)


def _sweep(rows: pd.DataFrame, along: str, fractions: list[float]) -> Sweep:
    sweep = {fraction: rows[rows[along] == fraction] for fraction in fractions}
    if any(run.empty for run in sweep.values()):
        return {}
    return sweep


def judge_skin(tables: Tables) -> Iterator[ClaimVerdict]:
    dataset = _embedded_lesions(tables)
    run = full_run(first_study(tables, list(dataset["dataset"]), model="mlp"))
    if run.empty:
        yield U8.not_run("HAM10000 with a backbone")
        yield U9.not_run("HAM10000 with a backbone")
        return
    stand_in = _skin_stand_in(dataset.iloc[0])
    yield _shares(run, stand_in)
    yield _nevi(run, stand_in)


def _embedded_lesions(tables: Tables) -> pd.DataFrame:
    """The first row of `datasets` that has HAM10000 behind a backbone, or no row."""
    if "datasets" not in tables:
        return pd.DataFrame(columns=["dataset"])
    rows = tables["datasets"]
    return rows[(rows["kind"] == "ham10000") & rows["backbone"].notna()].head(1)


def _skin_stand_in(dataset: pd.Series) -> str:
    stand_ins = []
    if dataset["stand_in"]:
        stand_ins.append(dataset["stand_in"])
    if "resnet50" not in dataset["backbone"]:
        stand_ins.append(f"{dataset['backbone']} for ResNet50")
    return "; ".join(stand_ins)


def _shares(run: pd.DataFrame, stand_in: str) -> ClaimVerdict:
    accuracy = run["correct"].mean()
    low = (run["bc"] < 0.2).mean()
    zero = (run["bc"] == 0).mean()
    accuracy_at_zero = run["correct"][run["bc"] == 0].mean()
    holds = (
        _agrees(accuracy, published=0.82)
        and _agrees(low, published=0.72)
        and _agrees(zero, published=0.55)
        and _agrees(accuracy_at_zero, published=0.97, images=0.55 * HAM_TEST_SIZE)
    )
    words = f"{accuracy:.3f}; {low:.0%}; {zero:.0%}, {accuracy_at_zero:.3f}"
    return U8.judged(holds, words, stand_in)


def _agrees(share: float, *, published: float, images: float = HAM_TEST_SIZE) -> bool:
    """`images` is how many the published share rests on."""
    standard_error = sqrt(published * (1 - published) / images)
    return abs(share - published) <= max(0.02, 3 * standard_error)


def _nevi(run: pd.DataFrame, stand_in: str) -> ClaimVerdict:
    means = run.groupby("label")["bc"].mean().sort_values()
    nevi = run[run["label"] == "nv"]
    spreads = nevi.groupby("dx_type")["bc"].std(ddof=0).sort_values(ascending=False)
    holds = means.index[0] == "nv" and not spreads.empty and spreads.index[0] == "histo"
    words = f"lowest means: {_first_two(means)}; widest: {_first_two(spreads)}"
    return U9.judged(holds, words, stand_in)


def _first_two(values: pd.Series) -> str:
    return ", ".join(f"{name} {value:.2f}" for name, value in values.head(2).items())


def judge_thinning(
    *, mnist: pd.DataFrame, cifar: pd.DataFrame, bayesian: pd.DataFrame
) -> Iterator[ClaimVerdict]:
    """Each argument holds the predictions of one study."""
    yield _less_data({"MNIST": train_sweep(mnist), "CIFAR-10": train_sweep(cifar)})
    yield _rare_class({"MNIST": class_sweep(mnist, "3"), "CIFAR-10": class_sweep(cifar, "cat")})
    yield _bayesian(bayesian)
    yield _near_chance(train_sweep(cifar))


def _less_data(sweeps: dict[str, Sweep]) -> ClaimVerdict:
    if not all(sweeps.values()):
        return U5.not_run("both sets' train fractions")
    holds = True
    words = []
    for name, sweep in sweeps.items():
        right = pd.Series([_mean_bc(run, correct=True) for run in sweep.values()])
        trend = right.corr(pd.Series(list(sweep)), method="spearman")
        falls = round(trend, 9) <= -0.9  # so that no rounding error decides at exactly -0.9
        below = sum(_is_usual(run) for run in sweep.values())
        holds &= falls and below == len(sweep)
        words.append(
            f"{name} {right.iloc[0]:.2f} to {right.iloc[-1]:.2f} (correlation {trend:.2f}), "
            f"below at {below} of {len(sweep)}"
        )
    return U5.judged(holds, "; ".join(words))


def _rare_class(sweeps: dict[str, Sweep]) -> ClaimVerdict:
    if not all(sweeps.values()):
        return U6.not_run("both sets' class fractions")
    holds = True
    words = []
    for name, published_start in {"MNIST": 0.05, "CIFAR-10": 0.4}.items():
        absent = sweeps[name][0]
        accuracy = absent["correct"].mean()
        bc = absent["bc"].mean()
        start = _usual_from(sweeps[name])
        returns_in_time = start is not None and start <= published_start
        holds &= accuracy < 0.05 and bc < 0.2 and returns_in_time
        words.append(
            f"{name}: absent, accuracy {accuracy:.2f} and BC {bc:.2f}; "
            f"usual from {'no fraction' if start is None else start}"
        )
    return U6.judged(holds, ". ".join(words))


def _usual_from(sweep: Sweep) -> float | None:
    """The smallest fraction from which on every run has the usual pattern."""
    start = None
    for fraction in sorted(sweep, reverse=True):
        if not _is_usual(sweep[fraction]):
            break
        start = fraction
    return start


def _is_usual(run: pd.DataFrame) -> bool:
    """Whether right answers have a lower mean BC than wrong ones. It takes some of each."""
    return bool(_mean_bc(run, correct=True) < _mean_bc(run, correct=False))


def _mean_bc(run: pd.DataFrame, *, correct: bool) -> float:
    return run["bc"][run["correct"] == correct].mean()


def _bayesian(study: pd.DataFrame) -> ClaimVerdict:
    by_train = train_sweep(study)
    by_class = class_sweep(study, "3")
    if not (by_train and by_class):
        return U7.not_run("both sweeps by Bayes by Backprop")
    accuracy = full_run(study)["correct"].mean()
    small_sets = [by_train[fraction] for fraction in (0.01, 0.05, 0.1)]
    small_accuracies = [run["correct"].mean() for run in small_sets]
    small_bcs = [run["bc"].mean() for run in small_sets]
    rare_accuracies = [by_class[fraction]["correct"].mean() for fraction in (0, 0.01, 0.05)]
    holds = (
        abs(accuracy - 0.96) <= 0.02
        and max(small_accuracies) < 0.5
        and min(small_bcs) > 0.5
        and max(rare_accuracies) < 0.5
    )
    return U7.judged(
        holds,
        f"{accuracy:.3f}; "
        f"at 0.01, 0.05, 0.1: accuracy {_listed(small_accuracies)}, BC {_listed(small_bcs)}; "
        f"“3” at 0, 0.01, 0.05: {_listed(rare_accuracies)}",
    )


def _listed(values: Iterable[float]) -> str:
    return ", ".join(f"{value:.2f}" for value in values)


def _near_chance(sweep: Sweep) -> ClaimVerdict:
    if not sweep:
        return U10.not_run("CIFAR-10's train fractions")
    holds = True
    words = []
    for fraction in (0.01, 0.05):
        accuracy = sweep[fraction]["correct"].mean()
        bc = sweep[fraction]["bc"].mean()
        holds &= accuracy <= 0.2 and bc >= 0.8
        words.append(f"accuracy {accuracy:.2f}, BC {bc:.2f}")
    return U10.judged(holds, "; ".join(words))
