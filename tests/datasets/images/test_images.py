import struct
import zlib

import numpy as np
import pytest
from PIL import Image, TiffImagePlugin

from ambiguity.datasets.config import Images
from ambiguity.datasets.dataset import Layout
from ambiguity.datasets.images import files


def save(path, image=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (image or Image.new("L", (8, 8), 100)).save(path, **options)


def read(path, **settings):
    spec = Images(name="scans", kind="images", path=path, **settings).spec()
    source = files.read(files.READER.parsed(spec), path)
    return source.rows, np.concatenate(list(source.blocks()))


def test_folders_are_classes_and_stray_files_are_passed_over(tmp_path):
    for name in ["NA/a.PNG", "b c/deep/b.JPeG", ".cache/c.png", "__MACOSX/NA/a.png", "NA/._a.png"]:
        save(tmp_path / name)
    (tmp_path / "NA" / "Thumbs.db").write_text("")
    rows, pixels = read(tmp_path)
    assert rows.to_numpy().tolist() == [["NA/a.PNG", "NA"], ["b c/deep/b.JPeG", "b c"]]
    assert pixels.shape == (2, 1, 8, 8)


def test_train_and_test_folders_are_splits_and_not_classes(tmp_path):
    for name in ["Train/cat/1.png", "Train/dog/2.png", "test/cat/3.png"]:
        save(tmp_path / name)
    rows, _ = read(tmp_path)
    assert list(rows["label"]) == ["cat", "dog", "cat"]
    assert list(rows["split"]) == ["Train", "Train", "test"]


@pytest.mark.parametrize(
    ("image", "expected"),
    [
        (Image.new("L", (5, 9), 70), [70, 70, 70]),
        (Image.new("RGB", (30, 20), (1, 2, 3)), [1, 2, 3]),
        (Image.new("RGBA", (8, 8), (9, 9, 9, 0)), [255, 255, 255]),
        (Image.new("LA", (8, 8), (0, 255)), [0, 0, 0]),
        (Image.new("RGB", (8, 8), (255, 0, 0)).quantize(), [255, 0, 0]),
        (Image.new("CMYK", (8, 8), (0, 255, 255, 0)), [255, 0, 0]),
        (Image.new("I;16", (8, 8), 257 * 40), [40, 40, 40]),
        (Image.new("1", (8, 8), 1), [255, 255, 255]),
    ],
    ids=lambda value: getattr(value, "mode", ""),
)
def test_every_size_and_mode_gives_the_colour_that_a_viewer_shows(tmp_path, image, expected):
    save(tmp_path / "a" / "1.tif", image)
    pixels = read(tmp_path, size=4, colour=True)[1]
    assert pixels.shape == (1, 3, 4, 4)
    assert (expected == pixels[0].T).all()


@pytest.mark.parametrize("shape", [(6, 6), (4, 8)])
def test_exif_rotation_is_applied(tmp_path, shape):
    upright = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    exif = Image.Exif()
    exif[0x0112] = 6  # to be shown turned clockwise
    save(tmp_path / "a" / "1.png", Image.fromarray(np.rot90(upright)), exif=exif)
    np.testing.assert_array_equal(read(tmp_path)[1][0, 0], upright)


def test_a_table_names_files_labels_groups_and_metadata(tmp_path):
    save(tmp_path / "x" / "1.png", Image.new("L", (8, 8), 1))
    save(tmp_path / "x" / "2.png", Image.new("L", (8, 8), 2))
    table = tmp_path / "scans.csv"
    table.write_text("My scans\n\nImage;Label;Patient;age\nx\\2.png;01;007;4,5\nx/1.png;1;7;6\n")
    rows, pixels = read(table, group="patient")
    assert rows[["label", "group", "age"]].to_numpy().tolist() == [
        ["01", "007", 4.5],
        ["1", "7", 6],
    ]
    assert pixels[:, 0, 0, 0].tolist() == [2, 1]


def test_classes_that_differ_only_in_letter_case_are_one(tmp_path):
    save(tmp_path / "train" / "cat" / "1.png")
    save(tmp_path / "test" / "Cat" / "2.png")
    source = files.read(files.Settings(), tmp_path)
    assert source.notes == ["In 'label', we read 'cat' as 'Cat'."]
    assert source.rows["label"].tolist() == ["Cat", "Cat"]


def test_a_table_with_a_missing_file_names_it(tmp_path):
    (tmp_path / "scans.csv").write_text("file,label\ngone.png,a\n")
    with pytest.raises(ValueError, match=r"1 file not in .*: gone\.png"):
        read(tmp_path / "scans.csv")


@pytest.mark.parametrize(
    ("row", "message"), [(",a", "data row 2 names no file"), ("2.png,", "is empty in every row")]
)
def test_a_table_without_files_or_labels_says_so(tmp_path, row, message):
    (tmp_path / "scans.csv").write_text(f"file,label\n1.png,\n{row}\n")
    with pytest.raises(ValueError, match=message):
        read(tmp_path / "scans.csv")


def test_a_broken_image_is_named(tmp_path):
    save(tmp_path / "a" / "cut.png", Image.effect_noise((64, 64), 50))
    (tmp_path / "a" / "cut.png").write_bytes((tmp_path / "a" / "cut.png").read_bytes()[:200])
    with pytest.raises(ValueError, match=r"cut\.png cannot be read as an image"):
        read(tmp_path)


def test_a_folder_without_class_folders_is_refused(tmp_path):
    save(tmp_path / "1.png")
    with pytest.raises(ValueError, match="needs a folder per class"):
        read(tmp_path)


def test_a_link_back_to_a_parent_folder_repeats_no_image(tmp_path):
    save(tmp_path / "a" / "1.png")
    (tmp_path / "a" / "again").symlink_to(tmp_path)
    assert list(read(tmp_path)[0]["id"]) == ["a/1.png"]


def test_a_results_folder_among_the_classes_is_no_class(tmp_path):
    save(tmp_path / "a" / "1.png")
    save(tmp_path / "results" / "figures" / "2.png")
    (tmp_path / "results" / ".snakemake").mkdir()
    assert list(read(tmp_path)[0]["id"]) == ["a/1.png"]


def scan(lowest, highest):
    return Image.fromarray(np.linspace(lowest, highest, 256).astype(np.uint16).reshape(16, 16))


@pytest.mark.parametrize(("lowest", "highest"), [(0, 1023), (0, 4095), (0, 65535), (31744, 35839)])
def test_scans_keep_their_grey_levels_and_their_brightness_to_each_other(tmp_path, lowest, highest):
    save(tmp_path / "a" / "1.png", scan(lowest, highest))
    save(tmp_path / "a" / "2.png", scan(lowest, (lowest + highest) / 2))
    pixels = read(tmp_path)[1]
    assert pixels[0].ravel().tolist() == list(range(256))
    assert pixels[1].max() == pytest.approx(127.5, abs=1)


def test_new_scans_get_the_grey_levels_of_the_model(tmp_path):
    save(tmp_path / "new.png", scan(0, 2047))

    def read_new(window):
        layout = Layout([1, 16, 16], "uint8", window=window)
        source = files.read_new(files.Settings(), layout, tmp_path / "new.png")
        return next(source.blocks()).max(), len(source.notes)

    assert read_new([0, 4095]) == (127, 0)
    assert read_new(None) == (8, 1)  # as results without a window have it
    with pytest.raises(ValueError, match="not within 0 to 1023"):
        read_new([0, 1023])


UPRIGHT = np.linspace(0, 255, 48).round().astype(np.uint8).reshape(6, 8)
STORED = {  # by the TIFF specification's words on where the first row and column lie
    1: UPRIGHT,
    2: UPRIGHT[:, ::-1],
    3: UPRIGHT[::-1, ::-1],
    4: UPRIGHT[::-1],
    5: UPRIGHT.T,
    6: UPRIGHT[:, ::-1].T,
    7: UPRIGHT[::-1, ::-1].T,
    8: UPRIGHT[::-1].T,
}


def read_bytes(folder, name, content):
    (folder / "a").mkdir(exist_ok=True)
    (folder / "a" / name).write_bytes(content)
    return read(folder)[1]


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("mode", ["L", "P", "RGB", "RGBA", "I;16"])
@pytest.mark.parametrize("form", ["raw", "tiff_lzw", "png"])
def test_every_orientation_is_undone_once(tmp_path, orientation, mode, form):
    stored = STORED[orientation]
    is_deep = mode == "I;16"
    image = Image.fromarray(stored * np.uint16(257) if is_deep else stored).convert(mode)
    exif = Image.Exif()
    exif[0x0112] = orientation
    name = "1.png" if form == "png" else "1.tif"
    save(tmp_path / "a" / name, image, exif=exif, compression=form)
    np.testing.assert_array_equal(read(tmp_path)[1][0, 0], UPRIGHT)


def white_is_zero_tiff(values, order):
    height, width = values.shape
    tags = {256: width, 257: height, 258: 8 * values.itemsize, 259: 1, 262: 0, 273: 134, 277: 1}
    tags |= {278: height, 279: values.nbytes, 339: 3 if values.dtype.kind == "f" else 1}
    entries = [struct.pack(f"{order}HHIH2x", tag, 3, 1, value) for tag, value in tags.items()]
    header = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HIH", 42, 8, len(tags))
    pixels = values.astype(values.dtype.newbyteorder(order)).tobytes()
    return header + b"".join(entries) + bytes(4) + pixels


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(("kind", "black"), [("u1", 255), ("u2", 4095), ("u2", 65535), ("f4", 1)])
def test_a_tiff_whose_zero_is_white_is_no_negative(tmp_path, order, kind, black):
    shown = UPRIGHT / 255 * black
    shown = (shown if kind == "f4" else shown.round()).astype(kind)
    save(tmp_path / "a" / "plain.tif", Image.fromarray(shown))
    pixels = read_bytes(tmp_path, "1.tif", white_is_zero_tiff(black - shown, order))
    np.testing.assert_array_equal(pixels[:, 0], [UPRIGHT, UPRIGHT])


def grey_and_alpha_png(grey, alpha):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    rows = b"".join(b"\0" + row.tobytes() for row in np.dstack([grey, alpha]).astype(">u2"))
    header = struct.pack(">IIBBBBB", *grey.shape[::-1], 16, 4, 0, 0, 0)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks))


@pytest.mark.parametrize("form", ["alpha", "one transparent value"])
def test_a_scan_with_transparency_keeps_its_grey_levels_and_lies_on_white(tmp_path, form):
    grey = np.array(scan(0, 4095))
    grey[0, 1] = 60_000  # unseen, so it must not widen the range
    if form == "alpha":
        pixels = read_bytes(tmp_path, "1.png", grey_and_alpha_png(grey, 65535 * (grey < 4096)))
    else:
        save(tmp_path / "a" / "1.png", Image.fromarray(grey), transparency=60_000)
        pixels = read(tmp_path)[1]
    assert pixels.ravel().tolist() == [0, 255, *range(2, 256)]


def exif_with(*entries):
    entries = [(274, 3, 1, b"\6"), *entries]
    packed = b"".join(struct.pack("<HHI4s", *entry) for entry in entries)
    return b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(entries)) + packed + bytes(4)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
@pytest.mark.parametrize(
    ("exif", "stored"),
    [
        (exif_with((282, 2, 3, b"72")), STORED[6]),
        (exif_with((282, 1, 1, b"H"), (296, 3, 1, b"\2")), STORED[6]),
        (exif_with((271, 11, 1, b"\0\0\x80?")), STORED[6]),
        (exif_with((296, 2, 2, b"2")), STORED[6]),
        (exif_with((34665, 2, 3, b"no")), STORED[6]),
        (b"Exif\0\0no tags at all", UPRIGHT),
        (b"Exif\0\0II*\0", UPRIGHT),
    ],
    ids=["resolution", "resolution in a byte", "maker", "unit", "pointer", "no tags", "cut short"],
)
def test_mistyped_exif_tags_are_passed_over(tmp_path, suffix, exif, stored):
    save(tmp_path / "a" / f"1.{suffix}", Image.fromarray(stored), exif=exif, quality=100)
    np.testing.assert_allclose(read(tmp_path)[1][0, 0], UPRIGHT.astype(float), atol=4)


def test_a_tiff_s_mistyped_xmp_tag_is_passed_over(tmp_path):
    tags = TiffImagePlugin.ImageFileDirectory_v2()
    tags.tagtype[700] = 3  # a number, where bytes belong
    tags[700] = 7
    save(tmp_path / "a" / "1.tif", Image.fromarray(UPRIGHT), tiffinfo=tags)
    np.testing.assert_array_equal(read(tmp_path)[1][0, 0], UPRIGHT)


def test_a_file_that_is_no_image_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"1\.jpg cannot be read as an image: it is damaged"):
        read_bytes(tmp_path, "1.jpg", b"no image")


def test_a_new_folder_beside_those_of_the_classes_is_a_new_class(tmp_path):
    for name in ["may/cat/a.png", "may/fox/deep/b.png", "june/c.png", "d.png"]:
        save(tmp_path / name)
    settings = files.Settings(classes=["cat", "dog"])
    source = files.read_new(settings, Layout((1, 8, 8), "uint8"), tmp_path)
    labels = dict(zip(source.rows["id"], source.known["label"].fillna(""), strict=True))
    assert labels == {
        "may/cat/a.png": "cat",
        "may/fox/deep/b.png": "fox",
        "june/c.png": "",
        "d.png": "",
    }
