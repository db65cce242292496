"""Real models of the Hugging Face hub, which the first run downloads."""

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from ambiguity import sample
from ambiguity.checks import InputError
from tests.methods.sampling.models import assert_same_distribution

pytestmark = pytest.mark.slow

DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
VIT = "google/vit-base-patch16-224"
SENTENCES = ["A joy.", "Dull, and far too long for its own good.", "It is a film."]


@pytest.fixture(scope="module")
def transformers():
    return pytest.importorskip("transformers")


@pytest.fixture(scope="module")
def distilbert(transformers):
    model = transformers.AutoModelForSequenceClassification.from_pretrained(DISTILBERT)
    tokenizer = transformers.AutoTokenizer.from_pretrained(DISTILBERT)
    return model, lambda texts: tokenizer(texts, padding=True, return_tensors="pt")


def test_distilbert_is_sampled_through_all_its_own_dropout(distilbert):
    model, tokenize = distilbert
    tokens = tokenize(SENTENCES)
    samples = sample(model, tokens, passes=40)
    torch.manual_seed(0)
    with torch.no_grad():
        looped = torch.stack([model.train()(**tokens).logits for _ in range(40)], 1)
    model.eval()
    assert_same_distribution(samples, looped.softmax(2).numpy())
    assert list(samples.mean(1).argmax(1)[:2]) == [1, 0]


def test_with_shared_masks_a_sentences_answer_is_its_own(distilbert):
    model, tokenize = distilbert
    options = {"passes": 3, "masks": "shared", "batch_size": 2}
    forwards = sample(model, tokenize(SENTENCES), **options)
    assert np.array_equal(sample(model, tokenize(SENTENCES[::-1]), **options)[::-1], forwards)
    padded = sample(model, tokenize(SENTENCES), dropout=0.2, **options)
    alone = sample(model, tokenize(SENTENCES[2:]), dropout=0.2, **options)
    np.testing.assert_allclose(alone, padded[2:], atol=1e-5)


def test_token_ids_without_their_mask_are_a_warning(distilbert):
    model, tokenize = distilbert
    with pytest.warns(UserWarning, match="no attention mask"):
        sample(model, tokenize(SENTENCES)["input_ids"], dropout=0.2)


def test_a_vision_transformer_needs_added_dropout(transformers):
    model = transformers.AutoModelForImageClassification.from_pretrained(VIT)
    torch.manual_seed(0)
    pixels = torch.rand(1, 3, 224, 224)
    with pytest.raises(InputError, match=r"dropout=0\.2"):
        sample(model, pixels)
    samples = sample(model, {"pixel_values": pixels}, dropout=0.2, passes=300)
    with torch.no_grad():
        features = model.vit(pixels).last_hidden_state[:, :1].expand(-1, 300, -1)
        by_hand = model.classifier(F.dropout(features, 0.2)).softmax(2).numpy()
    assert_same_distribution(samples, by_hand)
