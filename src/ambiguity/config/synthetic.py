"""The synthetic study."""

from ambiguity.config.base import Settings


class Synthetic(Settings):
    kind: str
