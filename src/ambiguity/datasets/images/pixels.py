"""Image files as 8-bit arrays of one shape, decoded in parallel."""

import os
import struct
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from PIL import (
    ExifTags,
    Image,
    ImageFile,
    ImageOps,
    JpegImagePlugin,
    TiffImagePlugin,
    UnidentifiedImageError,
)

from ambiguity.checks import InputError
from ambiguity.datasets.dataset import Layout
from ambiguity.datasets.images import dicom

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
MASK_COLOURS = 8  # the most that nearly all pixels of a mask have
MASK_SHARE = 0.9
MASK_SIDE = 64  # pixels, to which it is thinned for counting them
GREY = ("1", "L", "LA", "I", "I;16", "I;16L", "I;16B", "F")
TURNS = {  # what each EXIF orientation asks of a viewer
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
WHITE_IS_ZERO = 0  # a TIFF's photometric interpretation

# Pillow opens such a 16-bit TIFF only if it is little-endian, and ImageJ writes big-endian ones.
TiffImagePlugin.OPEN_INFO.setdefault((b"MM", WHITE_IS_ZERO, (1,), 1, (16,), ()), ("I;16B", "I;16B"))


class Header(NamedTuple):
    size: tuple[int, int]
    mode: str


class Scan(NamedTuple):
    """A grey image of more than 8 bits, which Pillow would clip at 255."""

    values: np.ndarray  # (H, W), as stored
    alpha: np.ndarray | None = None  # (H, W) of 8 bits
    white_is_zero: bool = False

    @property
    def visible(self) -> np.ndarray:
        return self.values if self.alpha is None else self.values[self.alpha > 0]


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


def share_of_oblong(files: Sequence[Path]) -> float:
    return float(np.mean([width != height for (width, height), _ in map(_header, files)]))


def has_few_colours(file: Path) -> bool:
    """Whether an image is as flat as a mask, which may have been blurred by compression."""
    if dicom.is_dicom(file):
        return False
    with _opened(file) as image:
        pixels = np.asarray(image.resize((MASK_SIDE, MASK_SIDE), Image.Resampling.NEAREST))
    _, counts = np.unique(pixels.reshape(MASK_SIDE**2, -1), axis=0, return_counts=True)
    return bool(np.sort(counts)[-MASK_COLOURS:].sum() >= MASK_SHARE * MASK_SIDE**2)


def refuse_stacks(files: Sequence[Path]) -> None:
    """Refuse a TIFF of several slices. Smaller pages are previews of the first, and do no harm."""
    for file in files:
        if file.suffix.lower() in (".tif", ".tiff"):
            with _opened(file) as image:
                size, pages = image.size, getattr(image, "n_frames", 1)
                image.seek(min(1, pages - 1))
                if pages > 1 and image.size == size:
                    raise InputError(
                        f"it is a volume or a film of {pages} pages. Save those that matter as "
                        "files of their own."
                    )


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


def decoded(
    files: Sequence[Path], layout: Layout, *, crop: bool, border: Sequence[int] | None = None
) -> Iterator[np.ndarray]:
    """Blocks (n, C, H, W). Pillow decodes and resizes without the interpreter's lock.

    An image is stretched to the layout's shape, cropped to it, or padded with a `border`'s colour.
    """
    threads = int(os.environ.get("OMP_NUM_THREADS") or os.cpu_count() or 1)
    decode = partial(_decode, layout=layout, crop=crop, border=border)
    with ThreadPoolExecutor(threads) as pool:
        for start in range(0, len(files), layout.batch_rows):
            yield np.stack(list(pool.map(decode, files[start : start + layout.batch_rows])))


def _header(file: Path) -> Header:
    if dicom.is_dicom(file):
        return Header(*dicom.header(file))
    with _opened(file) as image:
        return Header(image.size, "LA" if _is_deep_with_alpha(image) else image.mode)


def _window(files: Sequence[Path]) -> list[int] | None:
    """The values for black and white in the 16-bit files, of which scanners use only a part."""
    ends = []
    widened = True
    for file in files:
        if file.suffix.lower() in MAY_BE_DEEP:
            with _opened(file) as image:
                scan = None if image.mode == "F" else _scan(image)
            if scan is not None and (pixels := scan.visible).size:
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
    if dicom.is_dicom(file):
        return list(_header(file).size[::-1])
    with _opened(file) as image:
        return list(_upright(image, image).size[::-1])


def _decode(file: Path, layout: Layout, crop: bool, border: Sequence[int] | None) -> np.ndarray:
    channels, height, width = layout.shape
    mode = "RGB" if channels == 3 else "L"
    image = dicom.shown(file).convert(mode) if dicom.is_dicom(file) else _shown(file, layout, mode)
    if border:
        colour = tuple(border) if channels == 3 else round(np.mean(border))
        image = ImageOps.pad(image, (width, height), color=colour)
    else:
        image = ImageOps.fit(image, (width, height)) if crop else image.resize((width, height))
    return np.asarray(image).reshape(height, width, channels).transpose(2, 0, 1)


def _shown(file: Path, layout: Layout, mode: str) -> Image.Image:
    least_side = 2 * max(layout.shape[1:])
    with _opened(file) as opened:
        opened.draft(mode=None, size=(least_side, least_side))  # a large JPEG decodes faster so
        scan = _scan(opened)
        image = opened if scan is None else _eight_bit(scan, layout.window or FULL_WINDOW)
        image = _upright(image, opened)
        if image.has_transparency_data:  # shown on white, as a viewer does
            image = Image.alpha_composite(
                Image.new("RGBA", image.size, "white"), image.convert("RGBA")
            )
        return image.convert(mode)


def _upright(image: Image.Image, opened: Image.Image) -> Image.Image:
    """`image`, turned as the file `opened` asks.

    `ImageOps.exif_transpose` would also write the tags anew, and fail on any that is mistyped.
    """
    opened.load()  # which turns a TIFF, and takes its orientation away
    try:
        turn = TURNS.get(opened.getexif().get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, ValueError, struct.error):  # a viewer passes over unreadable tags too
        turn = None
    return image if turn is None else image.transpose(turn)


def _is_deep_with_alpha(image: ImageFile.ImageFile) -> bool:
    return image.format == "PNG" and any(tile.args == "LA;16B" for tile in image.tile)


def _scan(image: ImageFile.ImageFile) -> Scan | None:
    """None for an image that Pillow gives as a viewer shows it."""
    if _is_deep_with_alpha(image):  # Pillow drops the lower bytes, unless it takes all for colours
        image.tile = [tile._replace(args="RGBA") for tile in image.tile]
        pixels = np.asarray(image)  # (H, W, 4): two bytes of grey, then two of alpha
        return Scan(pixels.view(">u2")[..., 0], alpha=pixels[..., 2])
    if not image.mode.startswith(("I", "F")):
        return None
    values = np.asarray(image)
    if "transparency" in image.info:
        return Scan(values, alpha=(values != image.info["transparency"]) * np.uint8(255))
    photometric = getattr(image, "tag_v2", {}).get(ExifTags.Base.PhotometricInterpretation)
    return Scan(values, white_is_zero=photometric == WHITE_IS_ZERO)


def _eight_bit(scan: Scan, window: Sequence[int]) -> Image.Image:
    is_float = scan.values.dtype.kind == "f"
    low, high = (0, 1) if is_float else window
    is_own_window = not is_float and window != FULL_WINDOW
    margin = WINDOW_MARGIN * (high - low) if is_own_window else 0
    pixels = scan.visible
    if pixels.size and not low - margin <= pixels.min() <= pixels.max() <= high + margin:
        raise InputError(
            f"its pixels run from {pixels.min()} to {pixels.max()}, not within {low} to {high}"
        )
    grey = np.round((scan.values.clip(low, high) - low) * (255 / (high - low))).astype(np.uint8)
    if scan.white_is_zero:  # within the window, as a 12-bit scan's black is 4,095
        grey = 255 - grey
    return Image.fromarray(grey if scan.alpha is None else np.dstack([grey, scan.alpha]))


class _JpegWithoutResolution(JpegImagePlugin.JpegImageFile):
    """Pillow takes a JPEG for no image if its EXIF resolution is a single byte or digit."""

    def _read_dpi_from_exif(self) -> None:
        pass


def _open(stream: BinaryIO) -> ImageFile.ImageFile:
    try:
        return Image.open(stream)
    except UnidentifiedImageError:
        stream.seek(0)
        with suppress(SyntaxError):
            return _JpegWithoutResolution(stream)
        raise


@contextmanager
def _opened(file: Path) -> Iterator[ImageFile.ImageFile]:
    try:
        # Given a path, Pillow maps an uncompressed TIFF into memory with its turned width.
        with file.open("rb") as stream, _open(stream) as image:
            if not isinstance(image.info.get("xmp", b""), bytes):  # mistyped; loading would fail
                del image.info["xmp"]
            yield image
    except UnidentifiedImageError:
        raise InputError(
            f"{file} cannot be read as an image: it is damaged, or of an unknown format."
        ) from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{file} cannot be read as an image: {error}") from None
