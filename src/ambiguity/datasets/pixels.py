"""Image files as 8-bit arrays of one shape, decoded in parallel."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from ambiguity.checks import InputError
from ambiguity.datasets.dataset import Layout

SUFFIXES = {
    *(".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif"),
    *(".tif", ".tiff", ".webp", ".pgm", ".ppm"),
}
LARGEST_OWN_SIDE = 64
MAY_BE_DEEP = {".png", ".tif", ".tiff", ".pgm"}  # of more than 8 bits a pixel
FULL_WINDOW = [0, 2**16 - 1]
WIDENING = 257  # takes 8-bit values to 16 bits, as 255 × 257 = 65,535
WINDOW_MARGIN = 0.25  # of its width: new values within this of the window are clipped to it
DIM = 0.25  # the share of the window below which new files are pointed out
RESULTS_MARK = ".snakemake"
GREY = ("1", "L", "LA", "I", "I;16", "I;16L", "I;16B", "F")


class Header(NamedTuple):
    size: tuple[int, int]
    mode: str


def image_files(folder: Path) -> list[Path]:
    """The images under `folder`, less hidden files, results, and the folders that archivers add."""
    found = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        above = {each.resolve() for each in Path(parent, "_").parents}  # a link there is a loop
        folders[:] = [
            name
            for name in folders
            if not name.startswith((".", "__MACOSX"))
            and not Path(parent, name, RESULTS_MARK).is_dir()
            and Path(parent, name).resolve() not in above
        ]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(path for path in found if path.suffix.lower() in SUFFIXES)


def choose_layout(files: Sequence[Path], *, size: int | None, colour: bool | None) -> Layout:
    """What `size` and `colour` leave open follows the files' headers."""
    headers = [_header(file) for file in files] if size is None or colour is None else []
    if colour is None:
        colour = any(header.mode not in GREY for header in headers)
    sizes = [header.size for header in headers]
    if size is not None:
        shape = [size, size]
    elif len(set(sizes)) == 1 and max(sizes[0]) <= LARGEST_OWN_SIDE:
        shape = _upright_shape(files[0])
    else:
        side = min(LARGEST_OWN_SIDE, int(np.median(sizes)))
        shape = [side, side]
    return Layout([3 if colour else 1, *shape], "uint8", window=_window(files))


def typical_side(files: Sequence[Path]) -> int:
    return int(np.median([_header(file).size for file in files]))


def depth_notes(files: Sequence[Path], trained: Layout) -> list[str]:
    """A note if new 16-bit files use far fewer bits than a model takes them to."""
    black, white = trained.window or FULL_WINDOW
    own = _window(files)
    if own is None or own[1] - own[0] >= DIM * (white - black):
        return []
    return [
        f"The 16-bit files hold values within {own[0]:,} to {own[1]:,}, but the model takes "
        f"{black:,} for black and {white:,} for white. If they are of another depth, scale them."
    ]


def decoded(files: Sequence[Path], layout: Layout, *, crop: bool) -> Iterator[np.ndarray]:
    """Blocks (n, C, H, W). Pillow decodes and resizes without the interpreter's lock."""
    threads = int(os.environ.get("OMP_NUM_THREADS") or os.cpu_count() or 1)
    decode = partial(_decode, layout=layout, crop=crop)
    with ThreadPoolExecutor(threads) as pool:
        for start in range(0, len(files), layout.batch_rows):
            yield np.stack(list(pool.map(decode, files[start : start + layout.batch_rows])))


def _header(file: Path) -> Header:
    with _opened(file) as image:
        return Header(image.size, image.mode)


def _window(files: Sequence[Path]) -> list[int] | None:
    """The values for black and white in the 16-bit files, of which scanners use only a part."""
    ends = []
    widened = True
    for file in files:
        if file.suffix.lower() in MAY_BE_DEEP:
            with _opened(file) as image:
                if image.mode.startswith("I"):
                    pixels = np.asarray(image)
                    ends += [int(pixels.min()), int(pixels.max())]
                    widened = widened and not (pixels % WIDENING).any()
    if not ends:
        return None
    lowest = min(ends)
    highest = max(ends)
    if widened or lowest < 0 or highest > FULL_WINDOW[1]:  # decoding refuses the last two
        return FULL_WINDOW
    if highest / 2 < lowest < highest:  # an offset, as of signed values stored without a sign
        return [lowest, highest]
    return [0, 2 ** max(8, highest.bit_length()) - 1]


def _upright_shape(file: Path) -> list[int]:
    with _opened(file) as image:
        return list(ImageOps.exif_transpose(image).size[::-1])


def _decode(file: Path, layout: Layout, crop: bool) -> np.ndarray:
    channels, height, width = layout.shape
    least_side = 2 * max(width, height)
    with _opened(file) as opened:
        opened.draft(mode=None, size=(least_side, least_side))  # a large JPEG decodes faster so
        image = _eight_bit(ImageOps.exif_transpose(opened), layout.window or FULL_WINDOW)
        if image.has_transparency_data:  # shown on white, as a viewer does
            image = Image.alpha_composite(
                Image.new("RGBA", image.size, "white"), image.convert("RGBA")
            )
        image = image.convert("RGB" if channels == 3 else "L")
        image = ImageOps.fit(image, (width, height)) if crop else image.resize((width, height))
    return np.asarray(image).reshape(height, width, channels).transpose(2, 0, 1)


def _eight_bit(image: Image.Image, window: Sequence[int]) -> Image.Image:
    """Pillow would clip deeper pixels at 255, and turn a 16-bit scan white."""
    if not image.mode.startswith(("I", "F")):
        return image
    pixels = np.asarray(image)
    black, white = (0, 1) if image.mode == "F" else window
    is_own_window = image.mode != "F" and window != FULL_WINDOW
    margin = WINDOW_MARGIN * (white - black) if is_own_window else 0
    if not black - margin <= pixels.min() <= pixels.max() <= white + margin:
        raise InputError(
            f"its pixels run from {pixels.min()} to {pixels.max()}, not within {black} to {white}"
        )
    grey = (pixels.clip(black, white) - black) * (255 / (white - black))
    return Image.fromarray(np.round(grey).astype(np.uint8))


@contextmanager
def _opened(file: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(file) as image:
            yield image
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{file} cannot be read as an image: {error}") from None
