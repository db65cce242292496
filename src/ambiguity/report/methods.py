"""A paragraph for a paper's methods, from what really ran. The items are those of TRIPOD+AI."""

from dataclasses import dataclass

from ambiguity import storage
from ambiguity.checks import counted
from ambiguity.core.evaluation import InternalValidation, Performance
from ambiguity.figures.words import exact_percent, joined, percent, quoted
from ambiguity.report.aims import allowed_answers, bounds_in_words, misses_in_words
from ambiguity.report.studied import Images, Model, Studied

MOST_CLASSES = 6
CROP_MODES = {
    "squash": "scaled whole to",
    "center": "cut to its central square, and scaled to",
    "border": "padded to a square, and scaled to",
}
REFERENCES = {
    "Angelopoulos et al. 2021": "Learn then Test: calibrating predictive algorithms to achieve "
    "risk control. arXiv:2110.01052.",
    "Blundell et al. 2015": "Weight uncertainty in neural networks. ICML.",
    "Collins et al. 2024": "TRIPOD+AI statement. BMJ 385, e078378.",
    "Gal and Ghahramani 2016": "Dropout as a Bayesian approximation. ICML.",
    "Jin and Candès 2023": "Selection by prediction with conformal p-values. Journal of Machine "
    "Learning Research 24(244), 1–41.",
    "Korn and Graubard 1998": "Confidence intervals for proportions with small expected number of "
    "positive counts estimated from survey data. Survey Methodology 24, 193–201.",
    "Lakshminarayanan et al. 2017": "Simple and scalable predictive uncertainty estimation using "
    "deep ensembles. NeurIPS.",
    "Lan and DeMets 1983": "Discrete sequential boundaries for clinical trials. Biometrika 70, "
    "659–663.",
    "Metzner et al. 2022": "Classification at the accuracy limit: facing the problem of data "
    "ambiguity. Scientific Reports 12, 22121.",
    "Sadinle et al. 2019": "Least ambiguous set-valued classifiers with bounded error levels. "
    "Journal of the American Statistical Association 114, 223–234.",
    "Vallat and Walker 2021": "An open-source, high-performance tool for automated sleep staging. "
    "eLife 10, e70092.",
    "Van Molle et al. 2021": "Leveraging the Bhattacharyya coefficient for uncertainty "
    "quantification in deep neural networks. Neural Computing and Applications. "
    "doi:10.1007/s00521-021-05789-y.",
    "Wolpert 1992": "Stacked generalization. Neural Networks 5, 241–259.",
}
LEFT_TO_THE_AUTHOR = (
    "This covers parts of items 7, 9 to 13, 15 and 23 of TRIPOD+AI (Collins et al. 2024). Only you "
    "can add the source of the data, the participants, how the outcome was defined, fairness and "
    "ethical approval (items 5, 6, 8, 14 and 17)."
)


@dataclass(frozen=True)
class Methods:
    paragraph: str
    remark: str
    references: list[str]


def methods(data: Studied, model: Model) -> Methods:
    sentences = [
        *_data(data),
        *_inputs(data, model.run),
        *_model(data, model.run),
        *_validation(data, model),
    ]
    if model.run.per:
        sentences.append(
            f"All rows with one {quoted(model.run.per)} were one {data.case}, whose probabilities "
            "were a logarithmic pool of theirs, tempered by their intraclass correlation."
        )
    if model.rule:
        sentences += _rule(data, model.rule)
    if limit := data.leading_limit:
        sentences.append(
            f"The best {limit.metric.replace('_', ' ')} that these features allow (Metzner et al. "
            "2022) was estimated from the learning curve of a cross-validated stack of learners, "
            f"as {percent(limit.estimate)} ({percent(limit.low)} to {percent(limit.high)})."
        )
    sentences.append(f"The analysis used ambiguity {storage.versions()['ambiguity']}.")
    paragraph = " ".join(sentences)
    cited = [
        f"{name}. {work}"
        for name, work in REFERENCES.items()
        if name in paragraph + LEFT_TO_THE_AUTHOR
    ]
    return Methods(paragraph, LEFT_TO_THE_AUTHOR, cited)


def _data(data: Studied) -> list[str]:
    size = data.cases(data.sizes.sum())
    if data.groups:
        size += f" from {counted(data.groups, data.group)}"
    classes = f"{len(data.sizes):,} classes of {data.sizes.min():,} to {data.sizes.max():,} each"
    if len(data.sizes) <= MOST_CLASSES:
        classes = joined([f"{quoted(name)} ({count:,})" for name, count in data.sizes.items()])
    outcome = f"outcome {quoted(data.label)}" if data.label else "outcome"
    sentences = [f"The data were {size}, with the {outcome} in {classes}."]
    if data.train_only:
        sentences.append(
            f"Of these, {data.train_only:,} were no random sample of the {data.case}s to "
            "come, and served at most for training: neither the rule nor any figure rests on them."
        )
    return sentences


def _inputs(data: Studied, run: Performance) -> list[str]:
    """Nothing is known of what a given model saw."""
    if run.method == "given":
        return []
    sentences = []
    if data.columns:
        sentences.append(f"The model had {counted(data.columns, 'predictor')}.")
    if data.leaks:
        sentences.append(f"We left out {joined(list(map(quoted, data.leaks)))} as leaks.")
    if data.hot_deck:
        sentences.append(
            f"Missing values of {joined(list(map(quoted, data.hot_deck)))} gave the label away, "
            "and were replaced by observed ones."
        )
    if data.texts and run.method == "stack":
        vectors = f", and by the sentence encoder {data.backbone}" if data.backbone else ""
        sentences.append(f"Free text was represented by word and character n-grams{vectors}.")
    return sentences + (_images(data, data.images) if data.images else [])


def _images(data: Studied, images: Images) -> list[str]:
    channels, height, width = images.shape
    size = (
        f"{width} × {height} pixels in {'greyscale' if channels == 1 else f'{channels} channels'}"
    )
    sentences = [f"Each image had {size}."]
    if images.crop_mode:
        sentences = [f"Each image was {CROP_MODES[images.crop_mode]} {size} of 8 bits."]
    if data.backbone:
        sentences.append(
            f"It was embedded by the frozen pretrained network {data.backbone}, which saw "
            f"{images.preprocessing}."
        )
    if images.kept:
        sentences.append(f"Beside it, the model saw {joined(list(map(quoted, images.kept)))}.")
    return sentences


def _model(data: Studied, run: Performance) -> list[str]:
    if run.method == "given":
        return ["The predictions came from an existing model, which was not trained here."]
    if run.method == "stack":
        words = (
            "The model was a stack (Wolpert 1992), whose weights were fitted to its learners' "
            "out-of-fold predictions."
        )
        if run.learners:
            words += f" Those that got any weight were {joined(run.learners.split(', '))}."
        else:
            words += " None of the learners that were fitted here got any weight."
        if data.has_opinion:
            words += " It started from YASA's pretrained stager (Vallat and Walker 2021)."
        gaps = "Any number that it got as missing was set to the training median and flagged."
        return [
            words,
            *([gaps] if (data.columns or 0) > len(data.texts) else []),
            "The classes were not rebalanced.",
        ]
    passes = {
        "dropout": f"{run.passes} passes with dropout (Gal and Ghahramani 2016)",
        "bayes-by-backprop": f"{run.passes} passes of Bayes by Backprop (Blundell et al. 2015)",
        "ensemble": f"an ensemble of {run.passes} (Lakshminarayanan et al. 2017)",
    }
    training = "which came trained"
    if run.train_size:
        rate = f" and a dropout rate of {run.dropout:g}" if run.dropout else ""
        size = counted(run.train_size, "row") if run.per else data.cases(run.train_size)
        training = f"trained on {size} with AdamW{rate}"
    if run.finetuning:
        training = f"which was pretrained, and then {training}, {run.finetuning}"
    return [
        f"The model was the network {run.model}, {training}. Its probabilities were the mean of "
        f"{passes[run.method]}."
    ]


def _validation(data: Studied, model: Model) -> list[str]:
    run = model.run
    tested = f"{data.cases(run.test_size)} that were held out"
    if data.is_by_time:
        tested = f"the latest {data.cases(run.test_size)}, after training on earlier ones"
    elif run.method == "given":
        tested = data.cases(run.test_size)
    elif model.is_out_of_fold:
        tested = f"{data.cases(run.test_size)} by cross-validation"
    if data.groups and run.method != "given" and not (model.rule and model.rule.leaks):
        tested += f", with each {data.group} on one side of every split"
    intervals = "Clopper–Pearson interval"
    if data.groups:
        intervals = f"interval that allows for {data.group}s, after Korn and Graubard 1998"
    span = f"95% {intervals}: {percent(run.accuracy_low)} to {percent(run.accuracy_high)}"
    if not data.has_intervals:
        span = f"with no confidence interval, as a single {data.group} was tested"
    balanced = percent(run.balanced_accuracy)
    if (present := model.predictions["label"].nunique()) < len(data.sizes):
        balanced += f" over the {present} of {len(data.sizes)} classes that occurred there"
    return [
        f"It was evaluated on {tested}.",
        f"Accuracy was {percent(run.accuracy)} ({span}), balanced accuracy "
        f"{balanced}, and the Brier score {run.brier:.3f}.",
    ]


def _rule(data: Studied, rule: InternalValidation) -> list[str]:
    sentences = []
    if rule.costs:
        sentences.append(
            "The probabilities were recalibrated, and the answer was the class of least expected "
            f"cost, with an error costing {rule.costs} and otherwise 1."
        )
    if not (rule.accepts_any and rule.accepted and rule.accepted_error is not None):
        return [*sentences, f"No rule was found that decides {data.case}s at the wanted risk."]
    if rule.risk.only:
        sentences.append(f"Only the answer {allowed_answers(rule.risk)} could be accepted.")
    sentences += [
        _how_it_was_set(data, rule),
        *_unprotected(rule),
        f"It accepted {percent(rule.accepted)} of {data.case}s, of which "
        f"{percent(rule.accepted_error)} were wrong.",
    ]
    if rule.covered is not None:
        sentences.append(
            f"Conformal prediction sets (Sadinle et al. 2019) aimed at a coverage of "
            f"{exact_percent(rule.coverage)}, and reached {percent(rule.covered)}."
        )
    return sentences


def _how_it_was_set(data: Studied, rule: InternalValidation) -> str:
    risk = rule.risk
    rows = "out-of-fold" if rule.basis == "cross-validated" else "held-out"
    score = rule.referral_score
    if score.startswith("bc"):
        score = "the Bhattacharyya coefficient (Van Molle et al. 2021)"
    if risk.capacity:
        referred = f"{exact_percent(risk.capacity)} of {data.case}s"
        words = f"A threshold on {score} was set to refer at most {referred}."
        if not rule.promised:
            return words
        return (
            f"{words} For the others, simultaneous one-sided 95% Clopper–Pearson bounds on {rows} "
            f"predictions were {bounds_in_words(rule)}."
        )
    start = f"A referral rule on the class probabilities and {score} was set"
    if rule.basis == "estimate":
        aims = [f"{exact_percent(risk.overall)} wrong"] if risk.overall else []
        aims += [f"{risk.classes_in_words} missed"] if risk.by_class else []
        return f"{start} to aim at no more than {joined(aims)}, as an estimate with no guarantee."
    method = "Learn then Test (Angelopoulos et al. 2021)"
    if risk.overall and not rule.has_groups:
        method += " with alpha spending (Lan and DeMets 1983)"
    footing = f"with 95% confidence on {rows} predictions"
    if risk.on_average:
        method = "a fixed-threshold form of conformal selection (Jin and Candès 2023)"
        footing = f"in expectation and with no confidence level, on {rows} predictions"
    return f"{start} by {method}, {footing}, to allow {joined(_bounds(data, rule))}."


def _bounds(data: Studied, rule: InternalValidation) -> list[str]:
    """Only those that the rule guarantees."""
    risk = rule.risk
    bounds = []
    if risk.overall:
        overall = exact_percent(risk.overall)
        bounds.append(f"at most {overall} errors among the accepted {data.case}s")
    if named := {name: share for name, share in risk.by_class.items() if name in rule.protected}:
        bounds.append(f"at most {misses_in_words(named)} to be missed")
    if risk.overall and (others := [name for name in rule.protected if name not in named]):
        classes = _classes(others) if rule.unprotected or named else "each class"
        bounds.append(f"at most {overall} of {classes} to be decided wrongly")
    return bounds


def _unprotected(rule: InternalValidation) -> list[str]:
    if not rule.unprotected or rule.basis == "estimate":
        return []
    return [f"No bound was guaranteed for the misses of {_classes(rule.unprotected)}."]


def _classes(names: list[str]) -> str:
    if len(names) > MOST_CLASSES:
        return f"each of {len(names):,} classes"
    return ("each of " if len(names) > 1 else "") + joined(list(map(quoted, names)))
