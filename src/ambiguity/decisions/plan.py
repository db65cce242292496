"""The jobs of the uncertainty study: each run has its own to train, sample and score."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ambiguity.checks import InputError
from ambiguity.core.specs import RuleSpec
from ambiguity.datasets.plan import add_weights
from ambiguity.decisions.config import Run, Uncertainty, all_runs, main_runs, runs
from ambiguity.decisions.specs import (
    CompareSpec,
    ExternalSpec,
    PicturesSpec,
    ReviewSpec,
    ScoreSpec,
    ShownStudy,
)
from ambiguity.methods.scoring.scores import bins_warning
from ambiguity.models.config import Model
from ambiguity.models.kinds import KINDS
from ambiguity.models.specs import Fold, RecipeSpec, SampleSpec, TrainSpec
from ambiguity.workflow import paths
from ambiguity.workflow.digests import code_digest
from ambiguity.workflow.plan import Inputs, Plan

TABLES = ("predictions", "uncertainty", "rankings")
FINETUNING_EPOCHS = 10
EXPLAINED_KINDS = ("images", "ham10000")
MOST_COMPARED = 20  # runs on one data set
TABLES_OF_A_RULE = ("operating_points", "subgroups", "classes")


def add_uncertainty(plan: Plan, studies: list[Uncertainty], folder: Path) -> None:
    """`folder` holds the config, and beside it the user's own models."""
    shown = []
    reviewed = set()
    for main in main_runs(studies):
        for run in runs(main.study, main.variant):
            _add_run(plan, run, folder, is_main=run.key == main.key)
        if main.bins and main.passes and (warning := bins_warning(main.bins, main.passes)):
            plan.warnings.append(f"{main.variant.name}: {warning}")
        shown.append(ShownStudy(main.key, main.study.by))
        _add_review(plan, main)
        if main.variant.dataset not in reviewed:  # a data set has one list, from its first study
            reviewed.add(main.variant.dataset)
            plan.add_rows("review", "review", main.key)
            _give_figures_to_pitfalls(plan, main)
            _add_pictures(plan, main)
    for dataset in sorted(reviewed):
        _add_comparison(plan, studies, dataset)
    if shown:
        tables = [*TABLES, *TABLES_OF_A_RULE, "review", "examples", "pictures"]
        plan.add_section("uncertainty", "decisions.section", tables, shown, about=sorted(reviewed))
        plan.sections["uncertainty"] += plan.table_files(["importance", "comparisons"])


def samples_of(plan: Plan, run: Run, test_set: str) -> list[str]:
    """The files with a run's passes on a test set. Those of its folds' models come last."""
    inputs = plan.jobs[run.scoring_rule(test_set)][run.on(test_set)].inputs
    return [*inputs["samples"], *inputs.get("folds", [])]


def _give_figures_to_pitfalls(plan: Plan, run: Run) -> None:
    """A data set's rows of that table come from its first run, which adds its own accuracies."""
    own = run.variant.dataset
    table, found = plan.tables.get("pitfalls"), _pitfalls_of(plan, own)
    if table and found in table.parts:
        parts = [run.part(own, "pitfalls") if part == found else part for part in table.parts]
        plan.tables["pitfalls"] = replace(table, rule="score", parts=parts)


def _pitfalls_of(plan: Plan, dataset: str) -> str:
    """The file with what the search found in a data set, if anything."""
    key = paths.slug(dataset)
    embedding = plan.jobs["embed"].get(key)
    rule = "embed" if embedding and not embedding.spec["reads_text"] else "prepare"
    return paths.part(rule, "pitfalls").format(key=key)


def _add_run(plan: Plan, run: Run, folder: Path, *, is_main: bool) -> None:
    study = run.study
    own = run.variant.dataset
    model = run.variant.model
    training = _train_spec(plan, run, folder)
    weights = weights_of(plan, model, own)
    tests_new_sites = is_main and model.is_trained_here and not run.kind.reads_given
    add_training(plan, run.key, replace(training, tests_new_sites=tests_new_sites), own, weights)

    own_samples = _add_own_sampling(plan, run)
    fold_samples = []
    folds = study.folds or 0
    for fold in range(folds):
        key = f"{run.key}/fold{fold}"
        add_training(plan, key, replace(training, fold=Fold(folds, fold)), own, weights)
        fold_samples.append(_add_sampling(plan, run, key, model=key, dataset=own, splits=["test"]))
    _add_scoring(plan, run, own_samples, fold_samples)
    for other in run.test_sets[1:]:
        _add_external_scoring(plan, run, other)


def _add_own_sampling(plan: Plan, run: Run) -> list[str]:
    """The files with the passes of the run's model on its own data set."""
    own = run.variant.dataset
    held_out = []
    if not run.is_full:  # it has no referral rule, and only predicts what no fold does
        splits = ["calibration", "test"] if run.study.folds else ["test"]
    elif run.kind.predicts_every_row:
        splits = ["calibration", "test"]
        held_out = [paths.part("train", "held_out").format(key=run.key)]
    else:
        splits = ["validation", "calibration", "test"]
    samples = _add_sampling(plan, run, run.on(own), model=run.key, dataset=own, splits=splits)
    return [samples, *held_out]


def _add_sampling(
    plan: Plan, run: Run, key: str, *, model: str, dataset: str, splits: list[str]
) -> str:
    """The file that the job writes. `model` is the key of the job that trains it."""
    kept_classes = None if run.kind.reads_given else run.study.kept_classes
    spec = SampleSpec(splits, run.passes, kept_classes, dataset != run.variant.dataset, run.seed)
    inputs = {"model": paths.MODEL.format(key=model), "dataset": plan.dataset(dataset)}
    imports = [run.kind.passing_module]
    plan.add(
        "sample",
        key,
        spec,
        inputs,
        megabytes=plan.megabytes[dataset],
        imports=imports,
        uses_gpu=run.kind.samples_on_gpu,
    )
    return paths.part("sample", "samples").format(key=key)


def _add_scoring(plan: Plan, run: Run, samples: list[str], folds: list[str]) -> None:
    study = run.study
    own = run.variant.dataset
    rule = RuleSpec(
        study.aim,
        study.score,
        study.coverage,
        study.coverage_by_class,
        study.costs,
        study.recalibrate,
    )
    spec = ScoreSpec(run.keys(own), run.bins, rule if run.is_full else None, study.by, study.per)
    inputs: Inputs = {
        "model": paths.MODEL.format(key=run.key),
        "backbone": _backbone_of(plan, own),
        "dataset": plan.dataset(own),
        "samples": samples,
        "folds": folds,
        "found": _pitfalls_of(plan, own),
    }
    plan.add("score", run.on(own), spec, inputs, megabytes=plan.megabytes[own])
    for table in TABLES + TABLES_OF_A_RULE if run.is_full else TABLES:
        plan.add_rows(table, "score", run.on(own))


def _add_external_scoring(plan: Plan, run: Run, other: str) -> None:
    key = run.on(other)
    own = run.variant.dataset
    inputs: Inputs = {
        "decider": paths.DECIDER.format(key=run.on(own)),
        "own_dataset": plan.dataset(own),
        "dataset": plan.dataset(other),
        "samples": [_add_sampling(plan, run, key, model=run.key, dataset=other, splits=["test"])],
    }
    spec = ExternalSpec(run.keys(other), run.study.by)
    plan.add("score_external", key, spec, inputs, megabytes=plan.megabytes[other])
    for table in TABLES:
        plan.add_rows(table, "score_external", key)


def _add_review(plan: Plan, run: Run) -> None:
    inputs = {
        "predictions": run.part(run.variant.dataset, "predictions"),
        "samples": samples_of(plan, run, run.variant.dataset),
        "dataset": plan.prepared(run.variant.dataset),
        "inputs": plan.dataset(run.variant.dataset),
        "decider": paths.DECIDER.format(key=run.on(run.variant.dataset)),
    }
    plan.add("review", run.key, ReviewSpec(run.study.review), inputs)
    plan.add_rows("importance", "review", run.key)
    plan.add_rows("examples", "review", run.key, public=False)


def _add_pictures(plan: Plan, run: Run) -> None:
    own = run.variant.dataset
    if plan.datasets[own].kind not in EXPLAINED_KINDS or run.kind.reads_given:
        return
    inputs: Inputs = {
        "model": paths.MODEL.format(key=run.key),
        "backbone": _backbone_of(plan, own),
        "dataset": plan.prepared(own),
        "inputs": plan.dataset(own),
        "samples": samples_of(plan, run, own),
    }
    imports = [run.kind.passing_module]
    megabytes = plan.megabytes[own]
    plan.add(
        "explain", run.key, PicturesSpec(run.key), inputs, megabytes=megabytes, imports=imports
    )
    plan.add_rows("pictures", "explain", run.key, public=False)


def _backbone_of(plan: Plan, dataset: str) -> str | Sequence[str]:
    if not plan.datasets[dataset].has_backbone:
        return []
    return plan.jobs["embed"][paths.slug(dataset)].inputs["weights"]


def _add_comparison(plan: Plan, studies: list[Uncertainty], dataset: str) -> None:
    """Of its runs on all training data. Those that stand for a study come first."""
    listed = main_runs(studies) + all_runs(studies)
    files = {
        run.key: run.part(dataset, "predictions")
        for run in listed
        if run.variant.dataset == dataset and run.is_full
    }
    compared = list(files)[:MOST_COMPARED]
    if len(compared) > 1:
        key = paths.slug(dataset)
        inputs = {"predictions": [files[run] for run in compared]}
        plan.add("compare", key, CompareSpec(dataset, compared), inputs)
        plan.add_rows("comparisons", "compare", key)


def _train_spec(plan: Plan, run: Run, folder: Path) -> TrainSpec:
    """Only what bears on the model, so that no other change fits it again."""
    study = run.study
    model = run.variant.model
    spec = model_spec(plan, model, folder)
    spec = replace(spec, method=run.variant.method, dropout=run.dropout or 0)
    if study.vary_split and run.seed:
        spec = replace(spec, split_seed=plan.seed + run.seed, resplits=True)
    if not model.is_trained_here:
        return spec
    thinned = study.rare_class if run.class_fraction < 1 else None
    return replace(
        spec,
        seed=run.seed,
        train_fraction=run.train_fraction,
        takes_every_row=bool(study.folds) or (run.kind.predicts_every_row and not study.is_thinned),
        class_fractions={thinned: run.class_fraction} if thinned else {},
        recipe=_recipe(plan, run) if model.is_network else RecipeSpec(),
        members=study.members if run.kind.passes == "members" else 1,
    )


def _recipe(plan: Plan, run: Run) -> RecipeSpec:
    study = run.study
    recipe = recipe_for(
        plan, run.variant.model, run.variant.dataset, study.train.recipe(study.epochs)
    )
    if run.variant.method == "bayes-by-backprop":
        recipe = replace(recipe, kl_weight=study.kl_weight, prior_std=study.prior_std)
    return recipe


def model_spec(plan: Plan, model: Model, folder: Path) -> TrainSpec:
    """What the model's own entry settles."""
    spec = TrainSpec(
        model=model.as_spec(),
        method="dropout",
        split_seed=plan.seed,
        as_published=model.is_pretrained and not model.finetune,
    )
    if not model.factory:
        return spec
    return replace(spec, factory_code=code_digest(model.factory.partition(":")[0], root=folder))


def recipe_for(plan: Plan, model: Model, dataset: str, asked: RecipeSpec) -> RecipeSpec:
    """With the defaults that follow the model and the data."""
    data = plan.datasets[dataset]
    augment = ["flip"] if data.kind == "cifar10" and not data.has_backbone else []
    if model.finetune:
        augment = ["flip", "shift"]
        asked = replace(asked, epochs=asked.epochs or FINETUNING_EPOCHS)
    return replace(asked, augment=augment) if asked.augment is None else asked


def weights_of(plan: Plan, model: Model, dataset: str) -> str | None:
    """The file with the weights that a model comes with, or starts from."""
    if model.finetune and plan.datasets[dataset].has_backbone:
        raise InputError(
            f"`finetune` needs the images of {dataset} themselves. Give that data set a `size`, "
            "and no `backbone`."
        )
    if model.is_pretrained or model.weights:
        return add_weights(plan, model, is_pretrained=model.is_pretrained)
    return None


def add_training(
    plan: Plan, key: str, spec: TrainSpec, dataset: str, weights: str | None = None
) -> None:
    inputs: Inputs = {"dataset": plan.dataset(dataset), "weights": weights or []}
    megabytes = plan.megabytes[dataset] * spec.train_fraction
    kind = KINDS[spec.method]
    plan.add(
        "train",
        key,
        spec,
        inputs,
        megabytes=megabytes,
        imports=[kind.fitting_module],
        uses_gpu=kind.fits_on_gpu,
    )
