"""Images as publishers ship them: bare names, masks, volumes, and columns to keep."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from ambiguity.checks import InputError
from ambiguity.commands.drafting import Options, draft_config
from ambiguity.datasets.cases import with_cases
from ambiguity.datasets.dataset import Dataset, Layout
from ambiguity.datasets.earlier import joined_with
from ambiguity.datasets.images import files
from ambiguity.datasets.images.columns import beside, layout_beside
from ambiguity.datasets.images.files import Published, Settings

NAMES = [f"ISIC_{index:04}" for index in range(8)]


def photo(path, seed=0, shape=(12, 12, 3)):
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.random.default_rng(seed).integers(256, size=shape, dtype=np.uint8)
    Image.fromarray(pixels).save(path)
    return pixels


def mask(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(255 * np.tri(12, dtype=np.uint8)).save(path)


def listing(folder, names=NAMES, **columns):
    table = pd.DataFrame({"image_id": names, "label": ["a", "b"] * (len(names) // 2), **columns})
    table.to_csv(folder / "train.csv", index=False)
    return folder / "train.csv"


def kind_of(table, **options):
    text = draft_config(table, Options(label="label", **options)).text
    return "images" if 'kind: "images"' in text else "table"


def test_bare_names_are_found_in_the_folders_beside_the_table(tmp_path):
    saved = [photo(tmp_path / f"part_{i % 2}" / f"{name}.png", i) for i, name in enumerate(NAMES)]
    table = listing(tmp_path, age=range(8))
    source = files.read(Settings(), table)
    np.testing.assert_array_equal(next(source.blocks()).transpose(0, 2, 3, 1), saved)
    assert source.facts["unused_columns"] == ["age"]
    new = files.read_new(Settings(), source.layout, table)
    np.testing.assert_array_equal(next(new.blocks()).transpose(0, 2, 3, 1), saved)


@pytest.mark.parametrize(
    "options", [{}, {"keep": ["age"]}, {"ignore": ["age"]}, {"id": "image_id"}]
)
def test_no_option_turns_a_list_of_images_into_a_table(tmp_path, options):
    for name in NAMES:
        photo(tmp_path / "images" / f"{name}.png")
    assert kind_of(listing(tmp_path, age=range(8)), **options) == "images"


def test_a_list_whose_images_are_partly_missing_is_refused(tmp_path):
    for name in NAMES[:3]:
        photo(tmp_path / "part_1" / f"{name}.png")
    with pytest.raises(InputError, match=r"5 files not in .*ISIC_0003"):
        kind_of(listing(tmp_path, age=range(8)))


def test_a_table_whose_images_are_nowhere_says_that_none_is_used(tmp_path):
    table = listing(tmp_path, names=[f"{name}.jpg" for name in NAMES], age=[1.5, 2.5] * 4)
    assert "No image is used" in draft_config(table, Options(label="label")).notes[0]


def test_a_stray_figure_makes_no_table_a_list_of_images(tmp_path):
    photo(tmp_path / "figures" / "1.png")
    assert kind_of(listing(tmp_path, names=range(8), age=[1.5, 2.5] * 4)) == "table"


def test_a_name_that_fits_two_different_files_is_refused_unless_one_is_meant(tmp_path):
    for seed, folder in enumerate(["large", "small"]):
        for name in NAMES:
            photo(tmp_path / folder / f"{name}.png", seed)
    table = listing(tmp_path)
    with pytest.raises(InputError, match=r"large/ISIC_0000\.png, small/ISIC_0000\.png"):
        files.listed(Settings(), table)
    (tmp_path / "small").rename(tmp_path / "train_images")
    for name in NAMES:
        mask(tmp_path / "train_masks" / f"{name}.png")
    assert {file.parent.name for file in files.listed(Settings(), table).files} == {"train_images"}


def test_a_column_of_masks_is_not_that_of_the_images(tmp_path):
    for name in NAMES:
        photo(tmp_path / f"{name}.png")
        mask(tmp_path / f"{name}-m.png")
    table = listing(tmp_path, mask_path=[f"{name}-m.png" for name in NAMES])
    assert [file.stem for file in files.listed(Settings(), table).files] == NAMES


@pytest.mark.parametrize(
    ("image", "its_mask"),
    [
        ("a/x (1).png", "a/x (1)_mask.png"),
        ("a/x.png", "a/x_mask_1.png"),
        ("a/x.jpg", "a/x_Segmentation.png"),
        ("a/Imgs/x.jpg", "a/Imgs/x.png"),
        ("a/images/x.png", "a/masks/x.png"),
    ],
)
def test_a_mask_beside_its_image_is_no_sample(tmp_path, image, its_mask):
    photo(tmp_path / image)
    mask(tmp_path / its_mask)
    source = files.read(Settings(), tmp_path)
    assert list(source.rows["id"]) == [image]
    assert its_mask in source.notes[0]
    assert list(files.read_new(Settings(), source.layout, tmp_path).rows["id"]) == [image]


def test_photographs_of_masks_and_flat_drawings_are_samples(tmp_path):
    for name in ["mask/1.jpg", "no_mask/1.jpg", "mask/1_mask.jpg"]:
        photo(tmp_path / name)
    mask(tmp_path / "drawn/1.png")
    assert len(files.read(Settings(), tmp_path).rows) == 4


def test_volumes_are_refused_by_name(tmp_path):
    (tmp_path / "ill").mkdir()
    for name in NAMES:
        (tmp_path / "ill" / f"{name}.nii.gz").write_bytes(b"")
    for data in (tmp_path / "ill" / "ISIC_0000.nii.gz", tmp_path):
        with pytest.raises(InputError, match=r"ISIC_0000\.nii\.gz is a NIfTI volume"):
            draft_config(data, Options())
    with pytest.raises(InputError, match="NIfTI volume"):
        kind_of(listing(tmp_path, age=range(8)))
    first, *others = (Image.new("L", (8, 8), level) for level in range(3))
    first.save(tmp_path / "ill" / "stack.tif", save_all=True, append_images=others)
    with pytest.raises(InputError, match="volume or a film of 3 pages"):
        files.read(Settings(), tmp_path)
    with pytest.raises(InputError, match="volume or a film of 3 pages"):
        files.read_new(Settings(), Layout([1, 8, 8], "uint8"), tmp_path)


def test_cases_that_differ_only_in_their_spelling_stay_apart(tmp_path):
    for name in NAMES:
        photo(tmp_path / f"{name}.png")
    lesions = ["1.1", "1.10", "01", "1", "12345678901234567", "12345678901234568", "2", "2"]
    source = files.read(Settings(), listing(tmp_path, lesion=lesions))
    assert with_cases(source, "lesion", {"kind": "images"}).rows["lesion"].tolist() == lesions


def test_a_kept_category_that_adapt_has_learnt_is_known_in_any_spelling(tmp_path):
    settings = Settings(keep=["site"])

    def listed(folder, seed, sites):
        for index, name in enumerate(NAMES):
            photo(tmp_path / folder / f"{name}.png", seed + index)
        return listing(tmp_path / folder, site=sites * 4)

    old = files.read(settings, listed("old", 0, ["leg", "arm"]))
    earlier = Dataset.in_memory(replace(old, rows=old.rows.assign(split="train")), {"name": "a"})
    new = files.read(settings, listed("new", 10, ["ear", "leg"]))
    joined = joined_with(earlier, [new], are_alike=False, is_learnt=True, pattern=None)
    later = files.read_new(settings, joined.layout, listed("later", 20, ["EAR", "arm"]))
    inputs = beside(np.ones((8, 1)), later.rows, layout_beside(joined.layout, joined.rows, width=1))
    assert (inputs[:2, 0].tolist(), later.notes) == ([1, 0], [])


def test_kept_columns_become_inputs_alike_in_training_and_later(tmp_path):
    for name in NAMES:
        photo(tmp_path / f"{name}.png")
    settings = Settings(keep=["Age", "site"])
    table = listing(tmp_path, age=[30, 40, None, 60] * 2, site=["leg", "Arm", "arm", "arm"] * 2)
    source = files.read(settings, table)
    layout = layout_beside(source.layout, source.rows, width=1)
    inputs = beside(np.ones((8, 1)), source.rows, layout)
    np.testing.assert_array_equal(inputs[:3], [[30, 1, 1], [40, 0, 1], [np.nan, 0, 1]])

    table = listing(tmp_path, site=["LEG", "ear"] * 4, age=[50] * 7 + ["old"])
    new = files.read_new(settings, source.layout, table)
    np.testing.assert_array_equal(
        beside(np.ones((8, 1)), new.rows, layout)[:2, :2], [[50, 1], [50, 2]]
    )
    assert [bool(reason) for reason in new.unfamiliar] == [False] * 7 + [True]
    with pytest.raises(InputError, match="also needs 'age', 'site'"):
        files.read_new(settings, source.layout, tmp_path)


@pytest.mark.parametrize("mode", ["center", "squash", "border"])
def test_an_oblong_image_becomes_square_as_in_timms_crop_mode(tmp_path, mode):
    timm = pytest.importorskip("timm")
    path = tmp_path / "a" / "1.png"
    photo(path, shape=(3, 6, 3))
    smooth = Image.open(path).resize((128, 64), Image.Resampling.BICUBIC)
    smooth.save(path)
    transform = timm.data.create_transform(
        32, crop_pct=1, crop_mode=mode, interpolation="bicubic", mean=(0.5,) * 3, normalize=False
    )
    settings = Settings(published=Published(32, mode, [128] * 3))

    def difference(settings):
        ours = next(files.read(settings, tmp_path).blocks())[0]
        return np.abs(ours.astype(int) - transform(smooth).numpy()).mean()

    assert difference(settings) < 1
    assert (difference(replace(settings, crop=False)) < 1) == (mode == "squash")
