"""Copies are planted among mottled images that all look alike."""

import numpy as np
import pytest
from PIL import Image

from ambiguity.methods.pitfalls import copies, image_copies
from benchmarks import planted_images


def mottled(random):
    coarse = Image.fromarray(random.integers(60, 200, (9, 9), "u1"))
    return coarse.resize((96, 96), Image.Resampling.BICUBIC)


def codes_of(images):
    pixels = np.array([np.asarray(each.resize((96, 96))) for each in images])[:, None]
    return copies.of_images(image_copies.thumbnails(pixels), None)


@pytest.mark.parametrize("change", planted_images.DEVELOPMENT, ids=lambda each: each.__name__)
def test_a_changed_image_is_linked_with_its_original_and_with_no_other(change):
    random = np.random.default_rng(0)
    originals = [mottled(random) for _ in range(30)]
    codes = codes_of(originals + [change(each, random) for each in originals[:10]])
    assert len(set(codes[:30])) == 30
    assert (codes[30:] == codes[:10]).all()


def test_many_copies_of_one_image_and_blank_images_are_each_one_set():
    random = np.random.default_rng(0)
    originals = [mottled(random) for _ in range(30)]
    exposures = [planted_images.exposed(originals[0], random) for _ in range(16)]
    codes = codes_of(originals + exposures + [Image.new("L", (96, 96))] * 40)
    assert sorted(np.bincount(codes))[-3:] == [1, 17, 40]


def test_the_order_of_the_images_changes_no_link():
    random = np.random.default_rng(1)
    images = [mottled(random) for _ in range(40)]
    images += [planted_images.turned(each, random) for each in images[:20]]
    forwards, backwards = codes_of(images), codes_of(images[::-1])[::-1]
    assert ((forwards[:, None] == forwards) == (backwards[:, None] == backwards)).all()
    assert 40 <= len(set(forwards)) < 45
