"""Backbones, fine-tuning and users' own networks, through the workflow and with tiny networks."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_model
from torch import nn

from ambiguity import Results, storage
from ambiguity.checks import InputError
from ambiguity.commands import adapt
from ambiguity.datasets.dataset import CHOSEN, TRAIN_ONLY, Dataset, Layout, Source, write_dataset
from ambiguity.datasets.specs import QUICK_BACKBONE
from ambiguity.decisions.stored import open_run
from ambiguity.layers.activations import default_modules, outputs
from ambiguity.methods.networks.finetuning import for_finetuning
from ambiguity.methods.occlusion import CELLS, PLACES
from ambiguity.models.embedding_job import VectorCache, forecast
from ambiguity.models.fitting import fit
from ambiguity.models.network_storage import stored_encoder, stored_networks
from ambiguity.models.specs import ModelSpec, RecipeSpec, TrainSpec
from ambiguity.models.validation import as_trained_on
from ambiguity.models.weights import _own_weights

SIDE = 48
TINY = "test_resnet.r160_in1k"


def in_memory(pixels, **columns):
    rows = pd.DataFrame({"id": np.arange(len(pixels)).astype(str), **columns})
    source = Source(rows, pixels, Layout(list(pixels.shape[1:]), "uint8"))
    return Dataset.in_memory(source, {"name": "scans"})


class Counting:
    """In place of a network."""

    batch = 4

    def __init__(self, factor=1):
        self.factor = factor
        self.count = -1  # as the cache asks about one image of its own

    def embed(self, images):
        self.count += len(images)
        return self.factor * images.reshape(len(images), -1)[:, :3].astype(np.float32)


def test_only_new_pixels_or_another_network_embed_again(tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(12, 1, 4, 4), dtype=np.uint8)

    def embedded(images, network):
        data = in_memory(images)
        cache = VectorCache(network, data.layout, tmp_path / "vectors.safetensors")
        vectors = cache.vectors_of(data, "counting")
        np.testing.assert_array_equal(vectors, network.factor * images[:, 0, 0, :3].astype(float))
        return network.count

    assert embedded(pixels[:10], Counting()) == 10
    assert embedded(pixels[::-1], Counting()) == 2
    assert embedded(pixels, Counting(factor=2)) == 12


def test_a_long_wait_names_a_quicker_backbone():
    assert forecast(500, "big", 100).endswith("about 2 minutes.")
    assert f"about 3 hours. `--backbone {QUICK_BACKBONE}`" in forecast(9000, "big", 11_000)


def test_given_weights_get_the_given_normalisation_and_no_guess(tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(6, 3, 8, 8), dtype=np.uint8)
    data = in_memory(pixels, label=["a", "b"] * 3, split="train")
    once = TrainSpec(ModelSpec("mnist-cnn"), "dropout", split_seed=0)
    trained = fit(
        replace(once, recipe=RecipeSpec(epochs=1)),
        data,
        checkpoints=tmp_path,
    ).trained
    storage.write_tensors(tmp_path / "w", storage.under("0", trained.arrays), {})
    with pytest.raises(InputError, match="say how its images were scaled"):
        fit(once, data, weights=tmp_path / "w")
    mean, std = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
    spec = TrainSpec(ModelSpec("mnist-cnn", mean=mean, std=std), "dropout", split_seed=0)
    encoder = stored_encoder(fit(spec, data, weights=tmp_path / "w").trained)
    expected = (pixels.transpose(0, 2, 3, 1) / 255 - mean) / std
    np.testing.assert_allclose(encoder.transform(pixels).transpose(0, 2, 3, 1), expected, atol=1e-5)


def test_seeds_can_vary_the_split_and_keep_groups_whole():
    group = np.arange(200) // 2
    columns = {"label": (group % 2).astype(str), "group": group.astype(str), "split": "train"}
    data = in_memory(np.zeros((200, 1, 1, 1), np.uint8), **columns)
    tested = []
    for seed in (1, 2):
        spec = TrainSpec(ModelSpec("mlp"), "dropout", split_seed=seed, resplits=True)
        rows = as_trained_on(data, spec).rows
        assert rows.groupby("group")["split"].nunique().max() == 1
        assert as_trained_on(data.with_rows(rows), spec).rows.equals(rows)
        tested.append(set(rows["id"][rows["split"] == "test"]))
    assert len(tested[0] & tested[1]) < len(tested[0]) / 2


class Nested(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(3, 4), nn.ReLU(inplace=True))
        self.head = nn.Linear(4, 2)

    def forward(self, inputs):
        return self.head(self.body(inputs))


def test_any_networks_layers_go_by_the_names_of_its_modules():
    network, cpu = Nested(), torch.device("cpu")
    inputs = np.random.default_rng(0).normal(size=(5, 3)).astype(np.float32)
    assert default_modules(network) == ["body", "head"]
    expected = network.body[0](torch.from_numpy(inputs)).detach()
    np.testing.assert_array_equal(outputs(network, "body.0", inputs, cpu), expected)
    with pytest.raises(InputError, match="Did you mean 'head'"):
        outputs(network, "haed", inputs, cpu)


def marked_images(folder, count, seed):
    """A red or green mark, or none, in the map's cell that the name gives. Age adds a class."""
    random = np.random.default_rng(seed)
    (folder / "images").mkdir(parents=True)
    rows = []
    for index in range(count):
        pixels = random.integers(90, 130, size=(SIDE, SIDE, 3), dtype=np.uint8)
        row, column = random.integers(CELLS, size=2)
        colour = ["red", "green", "plain"][index % 3]
        if colour != "plain":
            pixels[8 * row : 8 * row + 8, 8 * column : 8 * column + 8] = 255 * np.eye(3)[index % 3]
        name = f"{seed}-{index}-at-{row}{column}"
        Image.fromarray(pixels).save(folder / "images" / f"{name}.png")
        rows.append((name, colour, random.integers(20, 90), index % 40))
    table = pd.DataFrame(rows, columns=["image", "colour", "age", "patient"])
    table["label"] = table["colour"].where(table["age"] < 65, "old")
    table.to_csv(folder / "list.csv", index=False)
    return table


@pytest.fixture
def backbone(project):
    torch.manual_seed(0)
    network = pytest.importorskip("timm").create_model(TINY, zero_init_last=False)
    save_model(network, project.folder / "tiny.safetensors")
    return {"name": TINY, "weights": "tiny.safetensors"}


@pytest.mark.slow
def test_a_kept_column_counts_beside_the_image_and_other_groups_embed_nothing(project, backbone):
    marked_images(project.folder / "old", 200, seed=0)
    fresh = marked_images(project.folder / "new", 80, seed=1)
    data = {"name": "marks", "kind": "images", "path": "old/list.csv", "keep": "age", "size": SIDE}
    data |= {"backbone": backbone, "independent": True}
    config = {
        "datasets": [data],
        "uncertainty": {"dataset": "marks", "model": "stack", "risk": 0.2},
    }
    project.run(config)
    report = (project.out / "report.html").read_text()
    for words in ("does not see “colour” and “patient”", "48 × 48 pixels", "the model saw “age”"):
        assert words in report
    assert "explanations" in (project.out / "cases.html").read_text()
    (file,) = project.out.glob("work/explain/**/pictures.arrow")
    by_the_mark = storage.read_table(file).query("predicted in ['red', 'green']")
    assert len(by_the_mark)
    for row in by_the_mark.itertuples():
        falls = np.stack(row.falls)
        assert falls[tuple(map(int, row.ids[0][-2:]))] > 0.9 * falls.max() > 0
        assert row.ids[0] not in row.ids[1:]
    decided = Results(project.out).predict(project.folder / "new/list.csv")
    assert (decided["predicted"] == fresh["label"]).mean() > 0.85
    assert decided["refer"].mean() < 0.5
    young = fresh.query("age < 50 and colour != 'plain'")[:4]
    young.to_csv(project.folder / "new/few.csv", index=False)
    explained = Results(project.out).predict(project.folder / "new/few.csv", explain=True)
    for name, because in explained[["id", "because"]].to_numpy():
        row, column = (int(digit) // 2 for digit in name[-2:])
        assert because.startswith(f"the {PLACES[row][column]} of the image; most like 0-")

    # Were any image embedded again, its vector would no longer be the one that is planted here.
    file = project.out / "work/vectors/marks.safetensors"
    arrays, _ = storage.read_tensors(file)
    storage.write_tensors(file, arrays | {"vectors": np.ones_like(arrays["vectors"])}, {})
    data["group"] = "patient"
    project.run(config, "embeddings/marks.arrow")
    embedded = Dataset(project.out / "embeddings/marks.arrow")
    assert embedded.rows["group"].nunique() == 40
    assert (embedded.inputs(np.arange(200))[:, 1:] == 1).all()


@pytest.mark.slow
def test_fine_tuning_learns_and_adapt_goes_on_from_it(project, backbone):
    marked_images(project.folder / "old", 300, seed=0)
    data = {"name": "marks", "kind": "images", "path": "old/list.csv", "label": "colour"}
    model = backbone | {"finetune": True}
    study = {
        "dataset": "marks",
        "dropout": 0.2,
        "train": {"learning_rate": 0.02, "augment": "flip"},
    }
    config = {
        "datasets": [data | {"size": SIDE, "independent": True}],
        "uncertainty": study | {"model": model, "risk": 0.2},
        "layers": study | {"networks": [model]},
    }
    assert " 1 train," in project.run(
        config, "tables/layers.arrow", "tables/uncertainty.arrow"
    )  # which serves both studies
    (run,) = project.table("uncertainty").itertuples()
    assert run.accuracy > 0.9
    assert project.table("predictions")["variance"].max() > 0
    layers = project.table("layers").set_index("module")["gdv"]
    assert layers["relu2"] < layers["(input)"] - 0.2

    project.run(config, explained := f"work/explain/{run.run}/pictures.arrow")
    assert all(
        len(set(labels)) == 1 for labels in storage.read_table(project.out / explained)["labels"]
    )

    old = open_run(project.out, None)
    afresh, onwards = (
        _own_weights(adapt._finetuning_start(old, is_alike=each)) for each in (True, False)
    )
    torch.testing.assert_close(afresh, load_file(project.folder / backbone["weights"]))
    start = for_finetuning(TINY, onwards, 3, 0.2, side=SIDE)
    (trained,) = stored_networks(old.decider.trained)
    torch.testing.assert_close(start.backbone.state_dict(), trained.backbone.state_dict())

    data = Dataset(old.dataset)  # a chosen row that it has learnt may yet come to calibrate
    marks = pd.Series(CHOSEN, [0], dtype="str")
    source = replace(data.as_source(), rows=data.rows.assign(**{TRAIN_ONLY: marks}))
    write_dataset(old.dataset, source, data.settings)
    assert adapt._finetuning_start(old, is_alike=False).parent.name == "weights"
