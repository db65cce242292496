"""A sentence encoder gives the vectors of the plain, unbatched model, and cuts no text."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense, Pooling, Transformer

from ambiguity import storage
from ambiguity.methods.networks.sentences import SentenceEncoder, read_encoder

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "red", "green", "blue", "fish"]
TEXTS = ["red fish", "blue", "green green blue fish red", "red fish"]
CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoder")
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.BertConfig(vocab_size=len(WORDS), max_position_embeddings=10, **sizes)
    torch.manual_seed(0)
    transformers.BertModel(config).save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(WORDS))
    return folder


def plainly(folder, text):
    model = transformers.AutoModel.from_pretrained(folder).eval()
    tokens = transformers.AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt")
    return model(**tokens).last_hidden_state[0].mean(dim=0).detach().numpy()


def unit(vector):
    return vector / np.linalg.norm(vector)


def test_vectors_are_those_of_each_text_alone_and_a_long_one_is_read_whole(folder):
    encoder = SentenceEncoder(read_encoder(folder), torch.device("cpu"))
    found = encoder([*TEXTS, "", "red " * 7 + "fish " * 7])
    np.testing.assert_allclose(
        found[:4], [unit(plainly(folder, each)) for each in TEXTS], atol=1e-5
    )
    assert not found[4].any()
    halves = plainly(folder, "red " * 7) + plainly(folder, "fish " * 7)
    np.testing.assert_allclose(found[5], unit(halves), atol=1e-5)


@pytest.mark.gpu
def test_a_gpu_gives_the_same_vectors(folder):
    on_cpu, on_gpu = (
        SentenceEncoder(read_encoder(folder), torch.device(name))(TEXTS) for name in ("cpu", "cuda")
    )
    np.testing.assert_allclose(on_gpu, on_cpu, atol=1e-5)


def test_pickled_weights_are_refused(folder, tmp_path):
    (tmp_path / "config.json").write_bytes((folder / "config.json").read_bytes())
    torch.save({}, tmp_path / "pytorch_model.bin")
    with pytest.raises(ValueError, match="no sentence encoder in safetensors"):
        read_encoder(tmp_path)


def saved(folder, out, pooling="mean", **settings):
    """Save a model with a dense module, as sentence-transformers does."""
    modules = [Transformer(str(folder)), Pooling(16, pooling), Dense(16, 6)]
    model = SentenceTransformer(modules=modules, device="cpu", **settings)
    model.save(str(out), create_model_card=False)
    return model


def assert_as_the_library(folder):
    expected = SentenceTransformer(str(folder), device="cpu", local_files_only=True).encode(
        TEXTS, normalize_embeddings=True
    )
    found = SentenceEncoder(read_encoder(folder), CPU)(TEXTS)
    np.testing.assert_allclose(found, expected, atol=1e-5)
    return found


@pytest.mark.parametrize("pooling", ["mean", "cls", "max", "lasttoken", "weightedmean"])
def test_pooling_and_dense_modules_are_those_of_the_library(folder, tmp_path, pooling):
    saved(folder, tmp_path, pooling)
    assert assert_as_the_library(tmp_path).shape == (4, 6)


def test_the_default_prompt_stands_before_each_window(folder, tmp_path):
    model = saved(folder, tmp_path, prompts={"mine": "blue blue "}, default_prompt_name="mine")
    assert_as_the_library(tmp_path)
    found = SentenceEncoder(read_encoder(tmp_path), CPU)(["red " * 4 + "fish " * 4])
    halves = model.encode(["red " * 4, "fish " * 4]).sum(axis=0)
    np.testing.assert_allclose(found[0], unit(halves), atol=1e-5)


@pytest.mark.parametrize("kind", ["T5EncoderModel", "RobertaModel"])
def test_other_architectures_read_short_and_long_texts(folder, tmp_path, kind):
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    architecture = getattr(transformers, kind)
    own = {"max_position_embeddings": 12} if kind == "RobertaModel" else {"d_ff": 16}
    config = architecture.config_class(vocab_size=len(WORDS), pad_token_id=0, **sizes, **own)
    architecture(config).save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="lacks its tokenizer"):
        read_encoder(tmp_path)
    transformers.AutoTokenizer.from_pretrained(folder).save_pretrained(tmp_path)
    assert_as_the_library(tmp_path)
    assert SentenceEncoder(read_encoder(tmp_path), CPU)(["red fish " * 300]).any()


def test_a_folder_without_a_tokenizer_is_refused(folder, tmp_path):
    shutil.copytree(folder, tmp_path / "bare", ignore=shutil.ignore_patterns("vocab.txt"))
    with pytest.raises(ValueError, match="lacks its tokenizer"):
        read_encoder(tmp_path / "bare")


def test_pooling_settings_count_without_a_list_of_modules(folder, tmp_path):
    saved(folder, tmp_path, "cls")
    (tmp_path / "modules.json").unlink()
    model = SentenceTransformer(
        modules=[Transformer(str(folder)), Pooling(16, "cls")], device="cpu"
    )
    found = SentenceEncoder(read_encoder(tmp_path), CPU)(TEXTS)
    np.testing.assert_allclose(found, model.encode(TEXTS, normalize_embeddings=True), atol=1e-5)


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("modules.json", {"type": "collections.OrderedDict"}, "may have only"),
        ("modules.json", {"type": "sentence_transformers.models.Router"}, "may have only"),
        ("modules.json", {"path": "../other"}, "outside its own folders"),
        ("2_Dense/config.json", {"activation_function": "mine.Swish"}, "not PyTorch's"),
        ("sentence_bert_config.json", {"tokenizer_name_or_path": "other"}, "points to other"),
        ("model.safetensors.index.json", {"weight_map": {"w": "w.bin"}}, "none of its safet"),
        ("config.json", {"num_hidden_layers": 2}, "weights do not fit"),
    ],
)
def test_settings_that_lead_elsewhere_are_refused(folder, tmp_path, file, change, message):
    saved(folder, tmp_path)
    path = tmp_path / file
    settings = json.loads(path.read_text()) if path.exists() else {}
    (settings[-1] if isinstance(settings, list) else settings).update(change)
    path.write_text(json.dumps(settings))
    with pytest.raises(ValueError, match=message):
        read_encoder(tmp_path)


def test_a_dense_modules_pickle_is_never_opened(folder, tmp_path, monkeypatch):
    model = saved(folder, tmp_path)
    (tmp_path / "2_Dense/model.safetensors").unlink()
    torch.save(model[2].state_dict(), tmp_path / "2_Dense/pytorch_model.bin")
    monkeypatch.setattr(torch, "load", lambda *_, **__: pytest.fail("unpickled"))
    with pytest.raises(ValueError, match="no sentence encoder in safetensors"):
        read_encoder(tmp_path)


def test_an_encoder_of_format_3_gives_the_vectors_that_it_gave(checkout):
    stored = checkout / "tests/stored/3-encoder"
    arrays, about = storage.read_tensors(stored / "weights.safetensors")
    assert about["format_version"] == 3
    found = SentenceEncoder(arrays, CPU)(about["texts"])
    np.testing.assert_allclose(found, about["vectors"], atol=1e-6)
