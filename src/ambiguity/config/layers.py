"""The layers study."""

from ambiguity.config.base import Name, Settings


class Layers(Settings):
    dataset: Name
