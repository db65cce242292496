"""Networks of the hub, from tiny repositories on disk, against the library's own pipeline."""

import numpy as np
import pytest
import torch
from PIL import Image

from ambiguity.methods.networks.pretrained import Pretrained, download_weights

pytestmark = pytest.mark.slow

SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
VIT = SMALL | {"intermediate_size": 16, "image_size": 32, "patch_size": 8}
CROPPED = {"size": {"shortest_edge": 40}, "crop_size": {"height": 32, "width": 32}}


def repository(kind):
    """A network, its processor, and what gives its features."""
    hub = pytest.importorskip("transformers")
    torch.manual_seed(0)
    if kind == "vit":  # a classifier, which has no pooler
        model = hub.ViTForImageClassification(hub.ViTConfig(**VIT))
        processor = hub.ViTImageProcessor(size={"height": 32, "width": 32})
        return model, processor, lambda images: model.vit(images).last_hidden_state[:, 0]
    if kind == "clip":
        model = hub.CLIPModel(hub.CLIPConfig(vision_config=VIT, text_config=SMALL))
        processor = hub.CLIPImageProcessor(**CROPPED)
        return model, processor, lambda images: model.vision_model(images).pooler_output
    model = hub.ResNetModel(hub.ResNetConfig(embedding_size=8, hidden_sizes=[16], depths=[1]))
    processor = hub.ConvNextImageProcessor(size={"shortest_edge": 32}, crop_pct=0.8)
    return model, processor, lambda images: model(images).pooler_output.flatten(1)


@pytest.mark.parametrize("kind", ["vit", "clip", "resnet"])
def test_stored_weights_alone_give_the_librarys_features(tmp_path, monkeypatch, kind):
    model, processor, features = repository(kind)
    model.eval().save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda name, file, **_: tmp_path / file)
    weights = download_weights(str(tmp_path))

    pixels = np.random.default_rng(0).integers(256, size=(80, 80, 3), dtype=np.uint8)
    images = torch.from_numpy(pixels).permute(2, 0, 1)[None] / 255
    with torch.no_grad():
        expected = features(processor(Image.fromarray(pixels), return_tensors="pt").pixel_values)
        ours = Pretrained("owner/name", weights, as_published=True).headless().eval()
        torch.testing.assert_close(ours(images), expected, atol=0.03, rtol=0)
        assert Pretrained("owner/name", weights, side=48).headless().eval()(images).shape == (1, 16)
