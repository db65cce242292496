import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_model
from torch import nn

from ambiguity import sample
from ambiguity.checks import InputError
from ambiguity.methods.networks.pretrained import (
    Pretrained,
    backbone_side,
    card_of,
    download_weights,
    imagenet_classes,
    load_weights,
)


def test_inception_with_random_weights_is_torchvisions_with_dropout_before_its_last_layer():
    models = pytest.importorskip("torchvision.models")
    torch.manual_seed(0)
    theirs = models.googlenet(transform_input=True, init_weights=False).eval()
    ours = Pretrained("inception-v1", theirs.state_dict()).with_dropout(0.6).eval()
    images = torch.rand(2, 3, 224, 224)
    with torch.no_grad():
        torch.testing.assert_close(ours(images), theirs((images - ours.mean) / ours.std))
    samples = sample(ours, images, passes=4)
    assert samples.shape == (2, 4, 1000)
    assert samples.std(axis=1).min() > 0


def test_a_backbone_gives_timms_pooled_features_also_for_small_grey_images():
    timm = pytest.importorskip("timm")
    theirs = timm.create_model("resnet18.a1_in1k").eval()
    ours = Pretrained("timm/resnet18.a1_in1k", theirs.state_dict()).headless().eval()
    scaled = (torch.full((1, 3, 224, 224), 0.3) - ours.mean) / ours.std
    with torch.no_grad():
        expected = theirs.forward_head(theirs.forward_features(scaled), pre_logits=True)
        torch.testing.assert_close(ours(torch.full((1, 1, 9, 9), 0.3)), expected)


@pytest.mark.real_data
def test_imagenet_classes_are_in_the_official_order(real_data):
    pytest.importorskip("timm")
    lines = (real_data / "imagenet" / "synset_words.txt").read_text().splitlines()
    assert imagenet_classes() == [line.split()[0] for line in lines]


@pytest.mark.parametrize("name", ["resnet10t.c3_in1k", "tinynet_e.in1k"])
def test_as_published_a_network_sees_what_timms_own_transform_gives(name):
    timm = pytest.importorskip("timm")
    ours = Pretrained(name, as_published=True)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(ours.network))
    ours.network = nn.Identity()
    pixels = np.random.default_rng(0).integers(256, size=(400, 400, 3), dtype=np.uint8)
    seen = ours(torch.from_numpy(pixels).permute(2, 0, 1)[None] / 255)[0]
    grey_levels = (seen - transform(Image.fromarray(pixels))).abs() * ours.std * 255
    assert grey_levels.mean() < 0.5  # Pillow rounds to whole levels


def test_the_side_to_decode_at_leaves_room_for_the_crop():
    pytest.importorskip("timm")
    assert card_of("inception-v1").uncropped == (256, 256)
    assert card_of("vit_base_patch16_384.augreg_in21k_ft_in1k").uncropped == (384, 384)
    assert card_of("resnet18.a1_in1k").uncropped == (int(224 / 0.95),) * 2


def test_a_distilled_network_gets_dropout_before_both_its_heads():
    pytest.importorskip("timm")
    network = Pretrained("levit_128s.fb_dist_in1k").eval()
    images = torch.rand(1, 3, 32, 32)
    with torch.no_grad():
        expected = network(images)
        assert torch.equal(network.with_dropout(0.3).eval()(images), expected)
    heads = [network.network.head.linear, network.network.head_dist.linear]
    assert [head[0].p for head in heads] == [0.3, 0.3]


def test_an_architecture_without_published_weights_is_explained():
    pytest.importorskip("timm")
    with pytest.raises(InputError, match="publishes no weights"):
        download_weights("botnet50ts_256")


def test_inceptions_file_is_read_as_weights_only(monkeypatch):
    pytest.importorskip("timm")
    monkeypatch.setattr("torchvision.models._api.load_state_dict_from_url", lambda _, **how: how)
    assert download_weights("inception-v1")["weights_only"]


def tied():
    network = nn.Sequential(nn.Embedding(5, 3), nn.Linear(3, 5))
    network[1].weight = network[0].weight
    return network


def test_tied_weights_load_from_a_file_that_names_them_once(tmp_path):
    theirs = tied()
    save_model(theirs, tmp_path / "w.safetensors")
    weights = load_file(tmp_path / "w.safetensors")
    ours = tied()
    load_weights(ours, weights, "tied")
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
    with pytest.raises(InputError, match=r"Missing key.*1\.weight"):
        load_weights(nn.Sequential(nn.Embedding(5, 3), nn.Linear(3, 5)), weights, "untied")


def test_a_transformer_for_large_images_runs_at_a_smaller_side_as_timms_own_does():
    timm = pytest.importorskip("timm")
    name = "test_vit.r160_in1k"
    weights = timm.create_model(name).state_dict()
    theirs = timm.create_model(name, img_size=64, num_classes=0).eval()
    resampled = timm.models.vision_transformer.checkpoint_filter_fn(weights, theirs)
    theirs.load_state_dict(resampled, strict=False)
    ours = Pretrained(name, weights, side=66, mean=[0.2], std=[0.5]).headless().eval()
    images = torch.rand(2, 3, 64, 64)
    with torch.no_grad():
        torch.testing.assert_close(ours(images), theirs((images - 0.2) / 0.5))


@pytest.mark.parametrize(("size", "side"), [(32, 224), (224, 224), (300, 300)])
def test_a_backbone_enlarges_images_to_224_pixels_and_no_further(size, side):
    pytest.importorskip("timm")
    assert backbone_side(card_of("vit_small_patch14_dinov2.lvd142m"), size) == side
