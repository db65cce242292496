"""A sentence encoder gives the vectors of the plain, unbatched model, and cuts no text."""

import numpy as np
import pytest
import torch
import transformers

from ambiguity.methods.networks.sentences import SentenceEncoder, read_encoder

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "red", "green", "blue", "fish"]
TEXTS = ["red fish", "blue", "green green blue fish red", "red fish"]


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
