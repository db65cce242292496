"""One case's signal as a small picture."""

from base64 import b64encode
from io import BytesIO

import numpy as np
from PIL import Image, ImageDraw

from ambiguity.figures.palette import BLUE
from ambiguity.methods.signals.readings import filled

MOST_CHANNELS = 8
WIDE = (240, 72)  # pixels
FINER = 3  # it is drawn so many times as large and then reduced, which smooths its lines
MARGIN = 0.1  # of a channel's band


def traces_png(traces: np.ndarray, size: tuple[int, int] = WIDE) -> bytes:
    """The first channels of (channels, steps), one below the other, each on a scale of its own."""
    traces = filled(traces[:MOST_CHANNELS])
    image = Image.new("RGB", (FINER * size[0], FINER * size[1]), "white")
    across = np.linspace(0, image.width, traces.shape[1])
    for band, trace in enumerate(traces):
        depths = (trace.max() - trace) / np.ptp(trace) if np.ptp(trace) else trace * 0 + 0.5
        down = (band + MARGIN + (1 - 2 * MARGIN) * depths) * image.height / len(traces)
        ImageDraw.Draw(image).line(np.column_stack([across, down]).ravel().tolist(), BLUE, FINER)
    file = BytesIO()
    image.reduce(FINER).quantize(16).save(file, "png")
    return file.getvalue()


def traces_uri(traces: np.ndarray) -> str:
    """The same as a data URI."""
    return f"data:image/png;base64,{b64encode(traces_png(traces)).decode()}"
