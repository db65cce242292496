import numpy as np
import pandas as pd
import pytest
import torch
from scipy.spatial.distance import pdist
from sklearn.datasets import load_digits

from ambiguity import storage
from ambiguity.figures.section import Section
from ambiguity.layers.activations import INPUT, default_modules, outputs, stratified
from ambiguity.layers.section import write
from ambiguity.methods.networks.architectures import mnist_cnn
from ambiguity.papers.claims.real_data import judge_layers
from ambiguity.studies import make_plan
from benchmarks.bench_separability import scipy_gdv

NETWORKS = {"perceptron": [64, 24, 8], "autoencoder": [64, 24, 8], "mnist-cnn": [64, 256, 128, 128]}
LONE = "$1 <b>"


def planes_of(study):
    return storage.concatenated(sorted(study.out.glob("work/mds/**/planes.arrow"))).to_pandas()


@pytest.fixture(scope="module")
def study(new_project):
    """Digits, of which one has a class to itself."""
    project = new_project()
    digits = load_digits()
    labels = np.array([*map(str, digits.target[:-1]), LONE])
    np.savez(project.folder / "digits.npz", x=digits.images[:, None].astype(np.float32), y=labels)
    layers = {"networks": list(NETWORKS), "widths": [24, 8], "epochs": 8, "mds_points": 100}
    dataset = {"name": "digits", "kind": "arrays", "path": "digits.npz"}
    project.run({"datasets": [dataset], "layers": [{"dataset": "digits", **layers}]})
    return project


def by_hand(study, network):
    """The test rows, and their outputs in every dense layer, with NumPy from the model file."""
    rows = storage.read_table(study.out / "datasets/digits.arrow").query("split == 'test'")
    model = study.out / f"runs/layers/digits/{network}/seed0/model.safetensors"
    tensors, _ = storage.read_tensors(model)
    layers = [(np.stack(rows["input"]) - tensors["encoder/mean"]) / tensors["encoder/spread"]]
    for name in sorted((n for n in tensors if n.endswith("weight")), key=lambda n: (len(n), n)):
        linear = layers[-1] @ tensors[name].T + tensors[name.replace("weight", "bias")]
        layers.append(np.maximum(linear, 0))
    return rows, layers[:-1], linear


def test_there_is_a_row_for_the_input_and_each_layer_up_to_the_bottleneck(study):
    assert study.table("layers").groupby("network")["width"].agg(list).to_dict() == NETWORKS


@pytest.mark.parametrize("network", ["perceptron", "autoencoder"])
def test_gdv_is_scipys_on_the_test_split(study, network):
    rows, layers, _ = by_hand(study, network)
    expected = [scipy_gdv(points, rows["label"].to_numpy()) for points in layers[:3]]
    measured = study.table("layers").query("network == @network")
    np.testing.assert_allclose(measured["gdv"], expected, atol=1e-5)
    assert measured["gdv_shuffled"].abs().max() < 0.02


def test_the_perceptron_parts_the_classes_and_the_autoencoder_reconstructs(study):
    assert (np.diff(study.table("layers").query("network == 'perceptron'")["gdv"]) < 0).all()
    _, layers, rebuilt = by_hand(study, "autoencoder")
    assert np.mean((rebuilt - layers[0]) ** 2) < 0.8 * layers[0].var(axis=0).mean()


def test_planes_are_a_sample_with_its_true_stress_and_turned_like_the_layer_before(study):
    rows, layers, _ = by_hand(study, "perceptron")
    planes = planes_of(study)
    before = None
    for layer, drawn in planes.query("network == 'perceptron'").groupby("layer"):
        assert abs(len(drawn) - 100) <= 5
        plane = drawn[["x", "y"]].to_numpy()
        wanted = pdist(layers[layer][rows["id"].isin(drawn["id"])])
        stress = np.linalg.norm(pdist(plane) - wanted) / np.linalg.norm(wanted)
        assert drawn["stress"].iloc[0] == pytest.approx(stress, abs=1e-4)
        if before is not None:  # after the best turn, this matrix is symmetric and positive
            products = (plane - plane.mean(axis=0)).T @ before
            assert np.trace(products) > 0.97 * np.linalg.norm(products, "nuc")
        before = plane


def test_the_report_has_the_figures_and_names_the_class_that_was_left_out(study):
    assert "two test samples: &#39;$1 &lt;b&gt;&#39;" in (study.out / "report.html").read_text()
    names = " ".join(path.name for path in (study.out / "figures").rglob("*.png"))
    assert all(part in names for part in ["gdv-by-depth", *(f"{name}-mds" for name in NETWORKS)])


def test_without_two_classes_to_compare_the_report_still_draws_the_points(study, tmp_path):
    layers = study.table("layers").query("network == 'perceptron'").assign(gdv=np.nan)
    planes = planes_of(study)
    planes = planes.query("network == 'perceptron'").assign(x=0.0, y=0.0)
    section = Section("", tmp_path)
    write(section, {"layers": layers, "planes": planes, "datasets": study.table("datasets")}, None)
    section.save()
    findings = storage.read_json(tmp_path / "section.json")["findings"]
    assert [finding["kind"] for finding in findings] == ["warning"]
    assert [path.stem for path in tmp_path.glob("*.png")] == ["digits-perceptron-mds"]


def test_a_sample_keeps_the_proportions_and_two_of_a_rare_class():
    rows = pd.DataFrame({"label": np.repeat([*"abcd"], [6000, 3990, 9, 1])})
    rows["id"] = rows.index.astype("str")
    counts = stratified(rows, 100, seed=0)["label"].value_counts().to_dict()
    assert counts == {"a": 60, "b": 40, "c": 2, "d": 1}
    assert len(stratified(rows, 20_000, seed=0)) == len(rows)


def plan_of(tmp_path, *layers):
    config = {"datasets": [{"name": "d", "kind": "digits"}], "layers": list(layers)}
    return make_plan(config, tmp_path / "config.yaml")


def test_seeds_add_networks_and_a_picture_size_retrains_none(tmp_path):
    study = {"dataset": "d", "networks": ["perceptron"], "seeds": [2, 1]}
    plan, other = plan_of(tmp_path, study), plan_of(tmp_path, study | {"mds_points": 50})
    assert [job.spec["seed"] for job in plan.jobs["train"].values()] == [1, 2]
    assert [job.spec["keys"]["seed"] for job in plan.jobs["mds"].values()] == [1]
    assert (plan.jobs["train"], plan.jobs["gdv"]) == (other.jobs["train"], other.jobs["gdv"])
    with pytest.raises(ValueError, match="two entries name perceptron for 'd'"):
        plan_of(tmp_path, study, {"dataset": "d"})


@pytest.mark.parametrize(
    ("change", "kind", "verdict"),
    [
        ({}, "mnist", "holds"),
        ({"gdv": [-0.061, -0.174, -0.250, -0.325]}, "mnist", "differs"),
        ({"gdv": [-0.066, -0.174, -0.250, -0.300]}, "mnist", "differs"),
        ({"points": 2000}, "mnist", "not run"),
        ({"width": [784, 128, 64, 32]}, "mnist", "not run"),
        ({}, "digits", "not run"),
    ],
)
def test_a_claim_is_judged_only_on_the_papers_data_and_network(change, kind, verdict):
    layers = {"dataset": "d", "network": "perceptron", "layer": range(4), "points": 10_000}
    layers |= {"width": [784, 128, 64, 16], "gdv": [-0.0612, -0.16, -0.26, -0.31]} | change
    datasets = pd.DataFrame({"dataset": ["d"], "kind": kind, "backbone": None})
    verdicts = judge_layers({"datasets": datasets, "layers": pd.DataFrame(layers)})
    assert [(v["claim"], v["verdict"]) for v in verdicts] == [("A8", verdict), ("A9", "not run")]


@pytest.mark.gpu
def test_cuda_measures_a_networks_layers_as_the_cpu_does():
    network, inputs = mnist_cnn((1, 8, 8), 10, 0.5), np.float32(load_digits().images[:, None]) / 16
    for name in [INPUT, *default_modules(network)]:
        cpu, cuda = (outputs(network, name, inputs, torch.device(d)) for d in ("cpu", "cuda"))
        np.testing.assert_allclose(cuda, cpu, atol=5e-3)
