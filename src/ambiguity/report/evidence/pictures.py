"""A row's input, small enough to stand in a table."""

from base64 import b64encode
from dataclasses import dataclass
from io import BytesIO

import numpy as np
from PIL import Image

THUMBNAIL = (128, 128)
TRACE_WIDTH = 480  # columns
TRACE_HEIGHT = 60


@dataclass(frozen=True)
class Trace:
    points: str  # of an SVG polyline
    span: str  # from its lowest value to its highest, in words
    width: int = TRACE_WIDTH
    height: int = TRACE_HEIGHT


def thumbnail(pixels: np.ndarray) -> Image.Image:
    """An input (C, H, W) as a picture, stretched to full contrast unless it is 8-bit RGB."""
    if len(pixels) != 3 or pixels.dtype != np.uint8:
        shown = (pixels if len(pixels) == 3 else pixels[:1].repeat(3, axis=0)).astype(float)
        pixels = (255 * (shown - shown.min()) / (np.ptp(shown) or 1)).astype(np.uint8)
    image = Image.fromarray(pixels.transpose(1, 2, 0))
    image.thumbnail(THUMBNAIL)
    return image


def data_uri(pixels: np.ndarray) -> str:
    file = BytesIO()
    thumbnail(pixels).save(file, format="jpeg", quality=90, subsampling=0)
    return f"data:image/jpeg;base64,{b64encode(file.getvalue()).decode()}"


def trace(samples: np.ndarray, unit: str) -> Trace:
    """Each column runs from its lowest sample to its highest, so that no spike is lost."""
    samples = np.nan_to_num(np.asarray(samples, dtype=float))
    span = np.ptp(samples)
    depths = np.rint(TRACE_HEIGHT * (samples.max() - samples) / (span or 1)).astype(int)
    columns = np.array_split(depths, min(TRACE_WIDTH, len(depths)))
    points = []
    for place, column in enumerate(columns):
        x = place * TRACE_WIDTH // len(columns)
        in_order_of_time = sorted({column.argmin(), column.argmax()})
        points += [f"{x},{column[index]}" for index in in_order_of_time]
    return Trace(" ".join(points), f"{span:.3g} {unit}".strip())
