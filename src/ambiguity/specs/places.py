"""Where the workflow tells its jobs what no spec may hold: the device, and absolute paths."""

from pathlib import Path

PLACES = Path("work/places.json")  # written when a run starts
