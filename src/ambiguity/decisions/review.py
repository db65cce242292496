"""Which of a run's samples deserve a look: its review list, and the report's examples."""

from collections.abc import Iterable
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from ambiguity import storage
from ambiguity.core.decider import Decider
from ambiguity.datasets.dataset import Dataset, Nature, metadata_name
from ambiguity.decisions.importance import TYPES, Explanations
from ambiguity.decisions.specs import ReviewSpec
from ambiguity.figures.traces import traces_png
from ambiguity.methods.agreement import unanimous_class
from ambiguity.methods.scoring.scores import SCORES
from ambiguity.models.samples import read_samples

THUMBNAIL = (128, 128)
RGB_CHANNELS = 3

EXAMPLES = 4  # of each kind
GALLERY = 12  # of each reason
CONFIDENT = 0.75  # the probability from which a model's prediction counts against unanimous raters
LEAST_F1 = 0.5  # below which the model's answers are wrong about a class more often than right

WORKLIST = ["clock", "epoch", "onset", "reason", "rank", "label", "predicted"]
MOST_OF_A_REASON = 100
REASONS = {
    "disagrees": "Label may be wrong",
    "contradicts": "Model against all raters",
    "ambiguous": "Hard to tell",
}


def choose_samples(
    spec: ReviewSpec,
    predictions: Path,
    samples: list[Path],
    dataset: Path,
    inputs: Path,
    decider: Path,
    review: Path,
    examples: Path,
    importance: Path,
) -> None:
    """`inputs` is the data set as the model takes it, which may be embedded."""
    data = Dataset(dataset)
    table = storage.read_table(predictions)
    table.index = pd.Index(data.rows["id"]).get_indexer(table["id"])
    listed = review_list(table, spec.count, data.nature, _unanimous(data))
    stored = Decider.load(decider)
    explanations = stored.explainer and Explanations.of(
        stored, inputs, mean_probabilities(samples).loc[table.index]
    )
    importances = (
        explanations.importance()
        if explanations
        else pd.DataFrame(columns=list(TYPES)).astype(TYPES)
    )
    for position, key in enumerate(["run", "name", "dataset"]):
        importances.insert(
            position, key, pd.Series(table[key].iloc[0], importances.index, dtype="str")
        )
    storage.write_table(importance, importances, {"settings": spec})

    because = explanations.because(listed["predicted"]) if explanations else [None] * len(listed)
    listed["because"] = pd.array(because, dtype="str")
    texts = data.texts.rename(columns=lambda name: metadata_name(name, listed))
    storage.write_table(review, listed.join(texts), {"settings": spec})

    chosen = _examples(table, listed, stored.rule.referral_score if stored.rule else "doubt")
    chosen = chosen.join(_details(data, samples, chosen.index)).assign(bins=stored.sampling.bins)
    for column in ("label", "predicted"):
        chosen[column] = _in_words(data, chosen[column])
    storage.write_table(examples, chosen)


def mean_probabilities(samples: list[Path]) -> pd.DataFrame:
    """The folds' samples come last, and so replace those of the run's own model."""
    batches = (batch for file in samples for batch in read_samples(file))
    means = pd.concat(pd.DataFrame(batch.mean, indices) for indices, batch in batches)
    return means[~means.index.duplicated(keep="last")]


def _unanimous(data: Dataset) -> pd.Series | None:
    """The class that all raters gave each row, or null. None for a data set without raters."""
    if data.ratings is None:
        return None
    codes = unanimous_class(data.ratings.votes)
    classes = np.array(data.ratings.classes, dtype=object)
    return pd.Series(classes[codes], dtype="str").where(codes >= 0)


def _details(data: Dataset, samples: list[Path], wanted: pd.Index) -> pd.DataFrame:
    """Of each wanted row: its leading classes, their passes, and its picture if it is one."""
    classes = _in_words(data, storage.read_metadata(samples[0])["classes"])
    details = {}
    for file in samples:  # the folds' come last, and so replace those of the run's own model
        for rows, batch in read_samples(file):
            for index in np.flatnonzero(np.isin(rows, wanted)):
                image = as_png(data.inputs(rows[[index]])[0]) if data.layout.is_image else None
                if (traces := data.layout.traces(data.inputs(rows[[index]]))) is not None:
                    image = traces_png(traces[0], THUMBNAIL)
                details[rows[index]] = {
                    "classes": [classes[each] for each in batch.leading[index]],
                    "passes": batch.passes[index].tolist(),
                    "image": image,
                }
    return pd.DataFrame.from_dict(details, orient="index")


def _in_words(data: Dataset, classes: Iterable[str]) -> list[str]:
    """Some data sets have words for classes that go by a code."""
    words = data.facts.get("class_names", {})
    return [words.get(name, name) for name in classes]


def as_png(pixels: np.ndarray) -> bytes:
    """An input (C, H, W) as a picture, stretched to full contrast unless it is 8-bit RGB."""
    is_rgb = len(pixels) == RGB_CHANNELS
    if not is_rgb:
        pixels = pixels[:1].repeat(RGB_CHANNELS, axis=0)
    if not is_rgb or pixels.dtype != np.uint8:
        values = pixels.astype(float)
        pixels = (255 * (values - values.min()) / (np.ptp(values) or 1)).astype(np.uint8)
    image = Image.fromarray(pixels.transpose(1, 2, 0))
    image.thumbnail(THUMBNAIL)
    file = BytesIO()
    image.save(file, "png")
    return file.getvalue()


def review_list(
    predictions: pd.DataFrame, count: int, nature: Nature, unanimous: pd.Series | None = None
) -> pd.DataFrame:
    """The `count` most ambiguous samples and likeliest label errors; in each series, if any.

    `ambiguous` is ranked by entropy, which has no ties. `disagrees` is ranked by how far the
    predicted class's probability lies above the label's. A class that the model cannot find has no
    such labels, as the fault is then more likely the model's.

    With several raters, `unanimous` is the class that all of them gave a sample, or null. Such a
    label is no suspect, so where a confident model differs, the reason is `contradicts`.
    """
    margin = 1 - predictions["doubt"] - predictions["label_probability"]
    ambiguous = _falling(predictions["entropy"])
    disagrees = _falling(margin[~predictions["correct"] & _is_of_a_found_class(predictions)])
    orders = {"ambiguous": ambiguous, "disagrees": disagrees}
    if unanimous is not None:
        predictions = predictions.assign(unanimous=unanimous)
        is_confirmed = predictions["unanimous"] == predictions["label"]
        orders["disagrees"] = disagrees[~is_confirmed[disagrees]]
        orders["contradicts"] = _against_all_raters(predictions)

    lists = []
    for reason, order in orders.items():
        ranked = predictions.loc[order]
        rank = ranked.groupby(nature.series or "dataset").cumcount() + 1
        lists.append(ranked.assign(reason=reason, rank=rank)[rank <= count])
    columns = ["dataset", "id", "group", "label", "predicted", "reason", "rank", *nature.place]
    if unanimous is not None:
        columns.append("unanimous")
    return pd.concat(lists)[[*columns, "run", "label_probability", *SCORES]]


def _is_of_a_found_class(predictions: pd.DataFrame) -> pd.Series:
    """Whether the model's F1 score for each row's labelled class is at least LEAST_F1."""
    labels = predictions["label"]
    hits = predictions["correct"].groupby(labels).transform("sum")
    answers = labels.map(predictions["predicted"].value_counts()).fillna(0)
    return 2 * hits >= LEAST_F1 * (labels.map(labels.value_counts()) + answers)


def _falling(values: pd.Series) -> pd.Index:
    return values.sort_values(ascending=False, kind="stable").index


def _against_all_raters(predictions: pd.DataFrame) -> pd.Index:
    confidence = 1 - predictions["doubt"]
    unanimous = predictions["unanimous"]
    contradicts = unanimous.notna() & (unanimous != predictions["predicted"])
    return _falling(confidence[contradicts & (confidence >= CONFIDENT)])


def _by_their_passes(table: pd.DataFrame, score: str) -> dict[str, pd.DataFrame]:
    contrast = table["variance"] / (table["variance"].max() or 1) - table["bc"]
    return {
        "sure and right": table[table["correct"]].nsmallest(EXAMPLES, score),
        "unsure": table.nlargest(EXAMPLES, score),
        "sure and wrong": table[~table["correct"]].nsmallest(EXAMPLES, score),
        "spread but apart": table.loc[[contrast.idxmax()]],
        "narrow but overlapping": table.loc[[contrast.idxmin()]],
        "third class": table[table["bc_max"] > table["bc"]].head(EXAMPLES),
    }


def _examples(predictions: pd.DataFrame, review: pd.DataFrame, score: str) -> pd.DataFrame:
    """A few samples of each `kind` that the figures show. `score` says which are sure."""
    table = predictions.sample(frac=1, random_state=0)  # so that ties favour no class
    kinds = _by_their_passes(table, score) if table["bc"].notna().all() else {}
    for reason, rows in review.groupby("reason"):
        kinds[str(reason)] = table.loc[rows.nsmallest(GALLERY, "rank").index]
    columns = ["run", "id", "label", "predicted", *SCORES]
    return pd.concat([rows[columns].assign(kind=kind) for kind, rows in kinds.items()])


def shortlist(listed: pd.DataFrame) -> pd.DataFrame:
    """From one data set's rows of `review`, in the order of `REASONS` and then by rank."""
    leading = listed.sort_values("rank", kind="stable").groupby("reason").head(MOST_OF_A_REASON)
    return _by_reason(leading)


def worklist(listed: pd.DataFrame, epoch_seconds: float) -> pd.DataFrame:
    """A technician's sheet, from one night's rows of `review`: each epoch once, in its order."""
    rows = _by_reason(listed).drop_duplicates("id").sort_values("onset")
    epochs = (rows["onset"] / epoch_seconds).round().astype(int) + 1  # as viewers count them
    return rows.assign(epoch=epochs)[WORKLIST]


def _by_reason(listed: pd.DataFrame) -> pd.DataFrame:
    order = {reason: position for position, reason in enumerate(REASONS)}
    return listed.sort_values("reason", key=lambda reasons: reasons.map(order), kind="stable")
