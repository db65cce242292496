"""Image files as 8-bit arrays of one shape, decoded in parallel."""

import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from ambiguity.checks import InputError
from ambiguity.datasets.dataset import Layout

SUFFIXES = {
    *(".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif"),
    *(".tif", ".tiff", ".webp", ".pgm", ".ppm"),
}
LARGEST_OWN_SIDE = 64
GREY = ("1", "L", "LA", "I", "I;16", "I;16L", "I;16B", "F")


def image_files(folder: Path) -> list[Path]:
    """The images under `folder`, less hidden files and the folders that archivers add."""
    found = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        above = {each.resolve() for each in Path(parent, "_").parents}  # a link there is a loop
        folders[:] = [
            name
            for name in folders
            if not name.startswith((".", "__MACOSX")) and Path(parent, name).resolve() not in above
        ]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(path for path in found if path.suffix.lower() in SUFFIXES)


def choose_layout(files: Sequence[Path], settings: Mapping[str, Any]) -> Layout:
    """What the settings leave open follows the files' headers."""
    size, colour = settings["size"], settings["colour"]
    shape = [size, size]
    if size is None or colour is None:
        sizes, modes = zip(*map(_header, files), strict=True)
        colour = any(mode not in GREY for mode in modes) if colour is None else colour
        if size is None:
            side = min(LARGEST_OWN_SIDE, int(np.median(sizes)))
            fits = len(set(sizes)) == 1 and max(sizes[0]) <= LARGEST_OWN_SIDE
            shape = _upright_shape(files[0]) if fits else [side, side]
    return Layout([3 if colour else 1, *shape], "uint8")


def typical_side(files: Sequence[Path]) -> int:
    return int(np.median([_header(file)[0] for file in files]))


def decoded(files: Sequence[Path], layout: Layout, *, crop: bool) -> Iterator[np.ndarray]:
    """Blocks (n, C, H, W). Pillow decodes and resizes without the interpreter's lock."""
    threads = int(os.environ.get("OMP_NUM_THREADS") or os.cpu_count() or 1)
    decode = partial(_decode, shape=layout.shape, crop=crop)
    with ThreadPoolExecutor(threads) as pool:
        for start in range(0, len(files), layout.batch_rows):
            yield np.stack(list(pool.map(decode, files[start : start + layout.batch_rows])))


def _header(file: Path) -> tuple[tuple[int, int], str]:
    with _opened(file) as image:
        return image.size, image.mode


def _upright_shape(file: Path) -> list[int]:
    with _opened(file) as image:
        return list(ImageOps.exif_transpose(image).size[::-1])


def _decode(file: Path, shape: Sequence[int], crop: bool) -> np.ndarray:
    channels, height, width = shape
    with _opened(file) as opened:
        opened.draft(None, (2 * max(width, height),) * 2)  # a large JPEG decodes at a smaller scale
        image = _eight_bit(ImageOps.exif_transpose(opened))
        if image.has_transparency_data:  # shown on white, as a viewer does
            image = Image.alpha_composite(
                Image.new("RGBA", image.size, "white"), image.convert("RGBA")
            )
        image = image.convert("RGB" if channels == 3 else "L")
        image = ImageOps.fit(image, (width, height)) if crop else image.resize((width, height))
    return np.asarray(image).reshape(height, width, channels).transpose(2, 0, 1)


def _eight_bit(image: Image.Image) -> Image.Image:
    """Pillow would clip deeper pixels at 255, and turn a 16-bit scan white."""
    if not image.mode.startswith(("I", "F")):
        return image
    pixels, top = np.asarray(image), 1 if image.mode == "F" else 65535
    if not 0 <= pixels.min() <= pixels.max() <= top:
        raise InputError(
            f"its pixels run from {pixels.min()} to {pixels.max()}, not within 0 to {top}"
        )
    return Image.fromarray(np.round(pixels * (255 / top)).astype(np.uint8))


@contextmanager
def _opened(file: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(file) as image:
            yield image
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{file} cannot be read as an image: {error}") from None
