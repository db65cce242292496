"""The job that explains a run's answers for the images that most deserve a look."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy.special import entr

from ambiguity import storage
from ambiguity.datasets.dataset import Dataset
from ambiguity.datasets.images.columns import beside
from ambiguity.datasets.specs import Embedding
from ambiguity.datasets.splits import units_of
from ambiguity.decisions.review import as_png, mean_probabilities
from ambiguity.decisions.specs import PicturesSpec
from ambiguity.methods.networks.devices import resolve
from ambiguity.methods.occlusion import nearest, occlusion_map
from ambiguity.models.embedding import Embedder
from ambiguity.models.network_storage import stored_encoder, stored_networks
from ambiguity.models.trained import LoadedModel, Request, Trained
from ambiguity.models.validation import as_trained_on
from ambiguity.workflow.runner import place

EXPLAINED = 4  # images, for each of the two reasons
NEIGHBOURS = 4
PASSES = 20  # of a network, whose masks are the same for all versions of an image
MOST_COMPARED = 5000  # training images that go through a network, if none is embedded yet
BATCH = 64


def explain_images(
    spec: PicturesSpec,
    model: Path,
    backbone: Path | None,
    dataset: Path,
    inputs: Path,
    samples: list[Path],
    out: Path,
) -> None:
    """`dataset` has the pixels, and `inputs` are as the model takes them, which may be embedded.

    It reads no decider, so that another rule explains nothing again.
    """
    trained = Trained.load(model)
    images = Dataset(dataset)
    data = as_trained_on(Dataset(inputs), trained.spec)
    folder, device = Path(place("folder")), place("device")
    loaded = LoadedModel(trained, device, folder)
    embedder = None
    if backbone:
        embedding = storage.parse(Embedding, data.settings["embedding"])
        weights = storage.read_tensors(backbone)[0]
        embedder = Embedder(embedding, weights, images.layout, resolve(device))

    def ask_about(row: int) -> Callable[[np.ndarray], np.ndarray]:
        def ask(versions: np.ndarray) -> np.ndarray:
            if embedder:
                vectors = next(embedder([versions]))
                versions = beside(vectors, data.rows.iloc[[row] * len(vectors)], data.layout)
            return loaded.probabilities(Request(versions, PASSES, seed=0))

        return ask

    chosen = _chosen(mean_probabilities(samples), data.labels(trained.classes))
    train = data.split("train", "validation")
    if not backbone:
        train = np.sort(np.random.default_rng(0).permutation(train)[:MOST_COMPARED])
    compared = np.concatenate([chosen.index, train])
    if backbone:
        vectors = data.inputs(compared)[:, -data.layout.embedded :]
    else:
        vectors = _last_features(trained, data, compared, folder, resolve(device))
    units = units_of(data.rows).to_numpy()

    explained = []
    for (row, kind, answer), vector in zip(chosen.itertuples(), vectors, strict=False):
        is_other = units[train] != units[row]
        others = train[is_other][nearest(vector, vectors[len(chosen) :][is_other], NEIGHBOURS)]
        shown = np.array([row, *others])
        pixels = images.inputs(shown)
        explained.append(
            {
                "run": spec.run,
                "kind": kind,
                "predicted": trained.classes[answer],
                "falls": occlusion_map(ask_about(row), pixels[0], answer).tolist(),
                # Each list has the image itself, and then its neighbours.
                "ids": data.rows["id"].iloc[shown].tolist(),
                "labels": data.rows["label"].iloc[shown].tolist(),
                "images": [as_png(each) for each in pixels],
            }
        )
    storage.write_table(out, pd.DataFrame(explained), {"settings": spec})


def _chosen(probabilities: pd.DataFrame, labels: np.ndarray) -> pd.DataFrame:
    """The `kind` and `answer` of some rows, chosen as the head of the review list is."""
    values, own = probabilities.to_numpy(), labels[probabilities.index]
    of_label = np.where(own < 0, 0, values[np.arange(len(own)), own])
    margins = pd.Series(values.max(axis=1) - of_label, probabilities.index)
    disputed = margins[margins > 0].nlargest(EXPLAINED).index
    ambiguous = entr(probabilities).sum(axis=1).drop(disputed).nlargest(EXPLAINED).index
    kinds = dict.fromkeys(disputed, "disagrees") | dict.fromkeys(ambiguous, "ambiguous")
    return pd.DataFrame({"kind": kinds, "answer": probabilities.loc[list(kinds)].idxmax(axis=1)})


@torch.no_grad()
def _last_features(
    trained: Trained, data: Dataset, rows: np.ndarray, folder: Path, device: torch.device
) -> np.ndarray:
    """What goes into the network's last linear layer, or its logits if it has none."""
    network = stored_networks(trained, folder)[0].to(device).eval()
    encoder = stored_encoder(trained)
    seen: list[torch.Tensor] = []
    for module in network.modules():
        if isinstance(module, torch.nn.Linear):
            module.register_forward_pre_hook(lambda _, given: seen.append(given[0]))
    features = []
    for start in range(0, len(rows), BATCH):
        pixels = encoder.transform(data.inputs(rows[start : start + BATCH]))
        logits = network(torch.from_numpy(pixels).to(device))
        features.append([logits, *seen][-1].reshape(len(pixels), -1).numpy(force=True))
        seen.clear()
    return np.concatenate(features)
