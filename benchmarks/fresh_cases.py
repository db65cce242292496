"""python -m benchmarks.fresh_cases: do fresh cases bear out the figures that are reported?

A *cell* is a world, an aim, a model and a route. Each trial draws data, takes the route as a user
would, and decides fresh rows of that world. `--faults` shows that planted faults are caught.
"""

import argparse
import json
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, redirect_stdout
from dataclasses import dataclass, replace
from functools import cached_property
from io import StringIO
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ambiguity import Results, SelectiveClassifier
from ambiguity.commands import adapt, analyze
from ambiguity.commands.drafting import Options
from ambiguity.commands.run import run_and_wait
from ambiguity.core.calibration import Calibration
from ambiguity.core.rule import Rule
from ambiguity.decisions.stored import open_run
from ambiguity.methods.intervals import cluster_variance
from ambiguity.methods.referral.bounds import Bounds
from ambiguity.methods.referral.sets import set_cutoffs
from ambiguity.methods.scoring.evaluation import ranking
from ambiguity.methods.stack import fitting
from ambiguity.models import samples
from ambiguity.workflow.reading import read_config
from benchmarks.jobs import run_jobs
from benchmarks.sizes import sized
from benchmarks.suite.markdown import markdown
from benchmarks.worlds import AIMS, FEATURES, LABEL, MODELS, WORLDS, World

ROUTES = ("estimator", "analyze", "--test", "adapt")
RISK = 0.1
COVERAGE = 0.9
FRESH_ROWS = sized(10_000, 200)
NETWORK = {"model": "mlp", "dropout": 0.2, "passes": 30}

# A reported figure may lie this many standard errors from the fresh one, and a point further, as
# the final model learns from more rows than those of its folds.
STANDARD_ERRORS = 3
ALLOWANCE = 0.01
LEAST_OF_ORACLE = 1 / 3  # of the share that a threshold chosen with the fresh labels would accept


@dataclass(frozen=True)
class Trial:
    """What was reported, and how fresh rows then fared."""

    reported: dict  # a row of `uncertainty`
    fresh: pd.DataFrame  # the columns of `_outcomes`
    rule: Rule
    differs_from_predict: bool = False  # `--test` decided its own file otherwise than `predict`

    def figures(self) -> pd.DataFrame:
        """Each figure as reported and on the fresh rows, with the variance of their difference."""
        fresh = self.fresh
        accepted = fresh[fresh["accepted"]]
        flags = {
            "accuracy": fresh["correct"],
            "accepted": fresh["accepted"],
            "accepted_error": ~accepted["correct"],
            "covered": fresh["covered"],
        }
        rows = {}
        for name, values in flags.items():
            variance = _variance_of_share(values, fresh["group"][values.index])
            rows[name] = {
                "reported": self.reported[name],
                "fresh": values.mean(),
                "fresh variance": variance,
                "variance": variance * (1 + len(fresh) / self.reported["test_size"]),
            }
        return pd.DataFrame(rows).T

    @property
    def oracle(self) -> float:
        """The largest share of the fresh rows that a threshold on doubt can accept at the risk."""
        allowed = self.fresh[self.is_allowed]
        shares, errors = ranking(
            *(allowed[name].to_numpy() for name in ("doubt", "correct"))
        ).risk_coverage()
        return self.is_allowed.mean() * shares[errors <= self.rule.risk.overall].max(initial=0)

    @property
    def is_allowed(self) -> pd.Series:
        """Which of the fresh rows have an answer that may be automatic."""
        answers = self.fresh["predicted"].astype(str)
        return answers.isin(self.rule.risk.only or answers)


def _variance_of_share(flags: pd.Series, groups: pd.Series) -> float:
    influence = (flags - flags.mean()).to_numpy(float) / max(len(flags), 1)
    return cluster_variance(influence, groups.to_numpy()) if len(flags) else np.nan


def complaints(trials: list[Trial]) -> list[str]:
    """What the fresh rows of one cell's trials do not bear out. Too low is as wrong as too high."""
    figures = mean_figures(trials)
    # Trials also differ by their final models and rules, which only several of them can show.
    gaps = pd.DataFrame(each["reported"] - each["fresh"] for each in map(Trial.figures, trials))
    standard_errors = np.sqrt(np.fmax(figures["variance"], gaps.var()) / len(trials))
    margins = STANDARD_ERRORS * standard_errors + ALLOWANCE
    found = [
        f"{name} is reported as {row['reported']:.3f}, and is {row['fresh']:.3f}"
        for name, row in figures.iterrows()
        if not abs(row["reported"] - row["fresh"]) <= margins[name] and row.notna()[:2].any()
    ]
    if not figures["fresh"]["accepted"] > LEAST_OF_ORACLE * np.mean([t.oracle for t in trials]):
        found.append("too little is accepted")
    found += _complaints_about_sets(trials)
    if any(map(_is_broken, trials)):
        found.append("a promise is broken")
    if any((trial.fresh["accepted"] & ~trial.is_allowed).any() for trial in trials):
        found.append("an answer is accepted that is not allowed")
    aim, fresh = trials[0].rule.risk, figures["fresh"]
    if aim.capacity and abs(1 - fresh["accepted"] - aim.capacity) > margins["accepted"]:
        found.append("the capacity is not met")
    if aim.on_average and fresh["accepted_error"] > RISK + margins["accepted_error"] - ALLOWANCE:
        found.append("the risk is not kept on average")
    if any(trial.differs_from_predict for trial in trials):
        found.append("--test and predict decide the same file differently")
    return found


def mean_figures(trials: list[Trial]) -> pd.DataFrame:
    return pd.concat(trial.figures() for trial in trials).groupby(level=0, sort=False).mean()


def _complaints_about_sets(trials: list[Trial]) -> list[str]:
    """Each class is covered on average over draws of its calibration rows, and with small sets."""
    fresh = pd.concat(trial.fresh for trial in trials)
    units = sum(trial.reported["calibration_size"] for trial in trials)
    by_class = fresh.groupby("label")["covered"]
    class_units = units * by_class.size() / len(fresh)
    by_chance = np.sqrt(COVERAGE * (1 - COVERAGE) * (1 / class_units + 1 / by_class.size()))
    found = []
    if (by_class.mean() < COVERAGE - STANDARD_ERRORS * by_chance - ALLOWANCE).any():
        found.append("the prediction sets cover a class too little")
    if fresh["set_size"].mean() > (1 + by_class.ngroups) / 2 + ALLOWANCE:
        found.append("the prediction sets rule out too little")
    return found


def _is_broken(trial: Trial) -> bool:
    """Whether the error, or a protected class's misses, exceed the risk beyond chance.

    A promise may fail one time in twenty, but then only by a little.
    """
    fresh = trial.fresh
    is_missed = fresh["accepted"] & ~fresh["correct"]
    risk = trial.rule.risk
    bounds = [(fresh["accepted"], risk.overall)]
    bounds += [(fresh["label"] == int(name), risk.of_class(name)) for name in trial.rule.protected]

    def exceeds(rows: pd.Series, bound: float | None) -> bool:
        variance = _variance_of_share(is_missed[rows], fresh["group"][rows])
        return bool(is_missed[rows].mean() > (bound or 0) + STANDARD_ERRORS * variance**0.5)

    return bool(trial.reported["promised"]) and any(exceeds(*each) for each in bounds)


class Study:
    """One draw of a world, on which a model takes each route. Routes share what they can."""

    def __init__(self, world: World, model: str, seed: int, folder: Path, commands: bool) -> None:
        """With `commands`, the jobs run under Snakemake, and else in this process."""
        self.world, self.model, self.folder, self.commands = world, model, folder, commands
        self._seed = seed
        self._aim = world.aim if "capacity" in world.aim else {"risk": RISK} | world.aim

    def trial(self, route: str) -> Trial:
        routes = [self._estimator, self._analyze, self._test, self._adapt]
        with warnings.catch_warnings(action="ignore"), redirect_stdout(StringIO()):
            return routes[ROUTES.index(route)]()

    def _estimator(self) -> Trial:
        world = self.world
        old, fresh = self._draw(0, world.rows), self._draw(1, FRESH_ROWS, is_new=True)
        network = make_pipeline(
            _numbers(), MLPClassifier(max_iter=40, learning_rate_init=0.01, random_state=0)
        )
        estimators = {"stack": None, "network": network, "given": FrozenEstimator(self._own_model)}
        costs = {0: 1} if world.study.get("recalibrate") else None  # any cost recalibrates
        model = SelectiveClassifier(estimators[self.model], costs=costs, **self._aim)
        model.fit(old[world.columns], old[LABEL], groups=old.get("patient"))
        outcomes = _outcomes(model.decide(fresh[world.columns]), fresh)
        return Trial(model.summary_, outcomes, model._applier.decider.rule)

    def _analyze(self) -> Trial:
        fresh = self._draw(1, FRESH_ROWS, is_new=True)
        return _trial(self._results, fresh)

    def _test(self) -> Trial:
        rows = self._results.table("predictions").query("test_set != dataset")
        again = Results(self._results.folder).predict(self.folder / "test.csv")
        is_same = (
            np.allclose(again["doubt"], rows["doubt"], atol=1e-5)
            and again["refer_reason"].tolist() == rows["refer_reason"].tolist()
        )
        reported = _row(self._results, 1)
        return replace(self._analyze(), reported=reported, differs_from_predict=not is_same)

    def _adapt(self) -> Trial:
        labelled = self._draw(3, self.world.rows // 2, is_new=True, site=1)
        labelled.to_csv(file := self.folder / "labelled.csv", index=False)
        old = open_run(self._results.folder, None)
        adapted = self._run(adapt.write_config(old, file, self.folder / "adapted"), {})
        fresh = self._draw(4, FRESH_ROWS, is_new=True, site=1)
        return _trial(adapted, fresh)

    @cached_property
    def _results(self) -> Results:
        """Of `analyze --test`, with the model that a user would write into its config."""
        # A network is calibrated on 15% of its rows, so it gets more of them.
        rows = self.world.rows * (3 if self.model == "network" else 1)
        self._draw(0, rows).to_csv(self.folder / "old.csv", index=False)
        self._draw(2, self.world.rows, is_new=True).to_csv(self.folder / "test.csv", index=False)
        patterns = ["p_*"] if self.model == "given" else []
        options = Options(
            **self.world.options, **self._aim, probabilities=patterns, test=self.folder / "test.csv"
        )
        file = analyze.write_config(self.folder / "old.csv", self.folder / "results", options)
        return self._run(file, self.world.study | (NETWORK if self.model == "network" else {}))

    def _run(self, file: Path, study: dict) -> Results:
        config = read_config(file)
        config = {"datasets": config["datasets"], "uncertainty": [config["uncertainty"][0] | study]}
        if not self.commands:
            return run_jobs(config, file.parent)
        file.write_text(json.dumps(config))
        run_and_wait(file, file.parent, ["tables/uncertainty.arrow"])
        return Results(file.parent)

    @cached_property
    def _own_model(self) -> object:
        """The user's model, which is crude, and has learnt from other rows."""
        random = np.random.default_rng([self._seed, 9])
        rows = self.world.draw(random, self.world.rows, is_new=False)
        return make_pipeline(_numbers(), GaussianNB()).fit(rows[self.world.columns], rows[LABEL])

    def _draw(self, part: int, size: int, *, is_new: bool = False, site: int = 0) -> pd.DataFrame:
        random = np.random.default_rng([self._seed, part])
        rows = self.world.draw(random, size, is_new=is_new, site=site)
        if self.model != "given":
            return rows
        return rows.join(pd.DataFrame(self._own_model.predict_proba(rows)).add_prefix("p_"))


def _numbers() -> object:
    return make_column_transformer((StandardScaler(), FEATURES[:-1]))


def _trial(results: Results, fresh: pd.DataFrame) -> Trial:
    outcomes = _outcomes(results.predict(fresh), fresh)
    return Trial(_row(results, 0), outcomes, open_run(results.folder, None).decider.rule)


def _row(results: Results, index: int) -> dict:
    return results.table("uncertainty").iloc[index].to_dict()


def _outcomes(decisions: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    sets = decisions["prediction_set"].map(json.loads)
    return pd.DataFrame(
        {
            "predicted": decisions["predicted"],
            "correct": decisions["predicted"] == rows[LABEL],
            "accepted": ~decisions["refer"],
            "covered": [label in own for label, own in zip(rows[LABEL], sets, strict=True)],
            "set_size": sets.map(len),
            "doubt": decisions["doubt"],
            "label": rows[LABEL],
            "group": pd.factorize(rows.get("patient", rows.index))[0],
        }
    )


def trials_of(
    world: World, model: str, routes: list[str], seeds: range, *, commands: bool = False
) -> dict[str, list[Trial]]:
    found: dict[str, list[Trial]] = {route: [] for route in routes}
    for seed in seeds:
        with TemporaryDirectory() as folder:
            study = Study(world, model, seed, Path(folder), commands)
            for route in routes:
                found[route].append(study.trial(route))
    return found


@dataclass(frozen=True)
class Fault:
    """A mistake that is planted in the product, and a cell in which it should show."""

    plant: Callable[[], AbstractContextManager]
    sign: str  # a part of the complaint that it should bring
    world: World
    model: str
    route: str
    trials: int = 1

    def complaints(self, *, planted: bool) -> list[str]:
        def run() -> list[Trial]:
            return trials_of(self.world, self.model, [self.route], range(self.trials))[self.route]

        if not planted:
            return complaints(run())
        with self.plant():
            return complaints(run())


def _calibrating_on_training_rows() -> AbstractContextManager:
    fit_stack = fitting.fit_stack

    def in_sample(features: np.ndarray, *arguments: object, **options: object) -> tuple:
        stack, _ = fit_stack(features, *arguments, **options)
        blocks = [(stack, block) for block in stack.log_ratios(features)]
        return stack, fitting.OutOfFold(np.arange(len(features)), blocks)

    return patch.object(fitting, "fit_stack", in_sample)


def _sampling_without_clipping() -> AbstractContextManager:
    load = samples.LoadedModel
    return patch.object(
        samples, "LoadedModel", lambda trained, *rest: load(replace(trained, unused={}), *rest)
    )


def _referring_everything() -> AbstractContextManager:
    def nothing(answers: object, *_: object) -> Bounds:
        return Bounds(-np.inf, np.full(len(answers.classes), np.inf), [])

    return patch("ambiguity.core.rule.safe_bounds", nothing)


def _accepting_everything() -> AbstractContextManager:
    def everything(answers: object, *_: object) -> Bounds:
        return Bounds(np.inf, np.full(len(answers.classes), np.inf), [])

    return patch("ambiguity.core.rule.safe_bounds", everything)


def _ignoring_the_cutoffs() -> AbstractContextManager:
    return patch("ambiguity.core.rule.rules_out_rivals", lambda *_: True)


def _covering_only_overall() -> AbstractContextManager:
    def overall(*arguments: object, coverage: float, by_class: bool) -> np.ndarray:
        return set_cutoffs(*arguments, coverage=coverage, by_class=False)

    return patch("ambiguity.core.calibration.set_cutoffs", overall)


def _recalibrating_in_sample() -> AbstractContextManager:
    return patch.object(Calibration, "_is_outside", lambda self, _: np.ones(len(self._folds), bool))


def _dividing_groups() -> AbstractContextManager:
    return patch("ambiguity.models.stack.group_codes", lambda rows: None)


def _reporting_earlier_rows() -> AbstractContextManager:
    return patch(
        "ambiguity.core.calibration.current_rows", lambda data, splits: data.split(*splits)
    )


FEW_OF_MANY_CLASSES = replace(WORLDS["many classes"], radius=3, rows=200)
LARGE_GROUPS = replace(WORLDS["grouped"], group_size=10, rows=1000)
FAULTS = {
    "calibrating on training rows": Fault(
        _calibrating_on_training_rows, "accuracy is", FEW_OF_MANY_CLASSES, "stack", "estimator", 2
    ),
    "folds that divide groups": Fault(
        _dividing_groups, "accuracy is", LARGE_GROUPS, "stack", "analyze", 2
    ),
    "recalibrating on the reported rows": Fault(
        _recalibrating_in_sample, "accuracy is", FEW_OF_MANY_CLASSES, "given", "estimator", 30
    ),
    "adapt reporting on the earlier rows": Fault(
        _reporting_earlier_rows, "accuracy is", WORLDS["many classes"], "stack", "adapt"
    ),
    "--test without clipping": Fault(
        _sampling_without_clipping, "differently", WORLDS["stray column"], "stack", "--test"
    ),
    "referring everything": Fault(
        _referring_everything, "too little is", WORLDS["independent"], "given", "analyze"
    ),
    "ignoring the classes' cutoffs": Fault(
        _ignoring_the_cutoffs, "is broken", WORLDS["rare class"], "given", "estimator"
    ),
    "sets that cover only overall": Fault(
        _covering_only_overall, "cover a class", WORLDS["rare class"], "given", "estimator"
    ),
    "accepting everything": Fault(
        _accepting_everything, "is broken", WORLDS["independent"], "given", "analyze"
    ),
}


def cell_rows(arguments: argparse.Namespace) -> Iterator[dict]:
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.trials)
    for name, aim, model in product(arguments.worlds, arguments.aims, arguments.models):
        if model not in WORLDS[name].models:
            continue
        world = replace(WORLDS[name], aim=AIMS[aim], rows=sized(WORLDS[name].rows, 200))
        found = trials_of(world, model, arguments.routes, seeds, commands=arguments.commands)
        for route, trials in found.items():
            figures = mean_figures(trials)
            row = {"world": name, "aim": aim, "model": model, "route": route}
            row |= {
                figure: f"{each['reported']:.3f} / {each['fresh']:.3f}"
                for figure, each in figures.iterrows()
            }
            row["oracle"] = f"{np.mean([trial.oracle for trial in trials]):.3f}"
            yield row | {"complaints": "; ".join(complaints(trials))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--worlds", nargs="+", default=list(WORLDS), choices=list(WORLDS))
    parser.add_argument("--aims", nargs="+", default=["promise"], choices=list(AIMS))
    parser.add_argument("--models", nargs="+", default=MODELS, choices=MODELS)
    parser.add_argument("--routes", nargs="+", default=list(ROUTES), choices=ROUTES)
    parser.add_argument("--trials", type=int, default=5, help="of each cell")
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--commands", action="store_true", help="run the jobs under Snakemake")
    parser.add_argument("--faults", action="store_true", help="plant each fault, and try its cell")
    arguments = parser.parse_args()
    if arguments.faults:
        for name, fault in FAULTS.items():
            for planted in (True, False):
                found = "; ".join(fault.complaints(planted=planted)) or "no complaint"
                print(f"{'With' if planted else 'Without'} {name}: {found}", flush=True)
        return
    print("Each figure is reported / fresh.")
    print(markdown(pd.DataFrame(cell_rows(arguments))))


if __name__ == "__main__":
    main()
