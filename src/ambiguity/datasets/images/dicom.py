"""DICOM files: one frame as a viewer shows it, and whose it is."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ambiguity.checks import InputError

SUFFIXES = {".dcm", ".dicom", ".ima"}
PATIENT = "PatientID"
PREAMBLE = 128  # bytes before the magic word
MAGIC = b"DICM"
BEYOND_ANY_WINDOW = 1e12


def is_dicom(file: Path) -> bool:
    """Scanners also write files with no suffix, or with a UID as their name."""
    if file.suffix.lower() in SUFFIXES:
        return True
    if (file.suffix and not file.suffix[1:].isdigit()) or file.name.upper() == "DICOMDIR":
        return False
    if not file.is_file():
        return False
    try:
        with file.open("rb") as stream:
            return stream.read(PREAMBLE + len(MAGIC))[PREAMBLE:] == MAGIC
    except PermissionError:
        return False


def header(file: Path) -> tuple[tuple[int, int], str]:
    """Return the width and height, and Pillow's mode."""
    with _opened(file, with_pixels=False) as scan:
        return (scan.Columns, scan.Rows), "L" if _is_grey(scan) else "RGB"


def patient(file: Path) -> str | None:
    with _opened(file, with_pixels=False) as scan:
        return str(scan.get(PATIENT) or "").strip() or None


def shown(file: Path) -> Image.Image:
    """Return the 8-bit picture that the standard's display pipeline gives (PS3.4, N.2)."""
    from pydicom.pixels import apply_color_lut

    with _opened(file, with_pixels=True) as scan:
        values = scan.pixel_array  # in RGB, if it is stored as YBR
        if _is_grey(scan):
            shares = _grey_levels(values, scan)
        elif scan.PhotometricInterpretation == "PALETTE COLOR":
            depth = scan.RedPaletteColorLookupTableDescriptor[2]
            shares = apply_color_lut(values, scan)[..., :3] / (2**depth - 1)
        else:
            shares = values / (2**scan.BitsStored - 1)
    return Image.fromarray(np.round(255 * shares.clip(0, 1)).astype(np.uint8))


def _grey_levels(stored: np.ndarray, scan: Any) -> np.ndarray:
    """From 0 to 1, by the file's first lookup table or window, or else by its own range."""
    from pydicom.pixels import apply_modality_lut, apply_voi, apply_windowing

    values = apply_modality_lut(stored, scan)
    if scan.get("VOILUTSequence"):
        values = apply_voi(np.round(values).astype(np.int64), scan)
        black, white = 0, 2 ** scan.VOILUTSequence[0].LUTDescriptor[2] - 1
    elif scan.get("WindowCenter") is not None and scan.get("WindowWidth"):
        values = apply_windowing(values, scan)
        with np.errstate(over="ignore"):  # of a sigmoid window
            black, white = apply_windowing(np.array([-1, 1]) * BEYOND_ANY_WINDOW, scan)
    else:
        is_padding = stored == scan.get("PixelPaddingValue", np.nan)
        seen = values if is_padding.all() else values[~is_padding]
        black, white = seen.min().item(), seen.max().item()
    shares = (values.astype(float) - min(black, white)) / (abs(white - black) or 1)
    return 1 - shares if scan.PhotometricInterpretation == "MONOCHROME1" else shares


def _is_grey(scan: Any) -> bool:
    return scan.PhotometricInterpretation.startswith("MONOCHROME")


@contextmanager
def _opened(file: Path, *, with_pixels: bool) -> Iterator[Any]:
    import pydicom
    from pydicom.errors import BytesLengthException, InvalidDicomError

    unreadable = (InvalidDicomError, BytesLengthException, OSError, EOFError, RuntimeError)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="pydicom")  # on tags that a viewer passes over
            scan = pydicom.dcmread(file, stop_before_pixels=not with_pixels)
            if "Rows" not in scan:
                raise InputError("it holds no picture, as a report or a plan does not.")
            if (frames := int(scan.get("NumberOfFrames") or 1)) > 1:
                raise InputError(
                    f"it is a volume or a film of {frames} frames. Save those that matter as "
                    "files of their own."
                )
            yield scan
    except (*unreadable, AttributeError, ValueError) as error:  # the last two for a missing tag
        raise InputError(f"{file} cannot be read as an image: {error}") from None
