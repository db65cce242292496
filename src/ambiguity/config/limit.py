"""The limit study."""

from ambiguity.config.base import Name, Settings


class Limit(Settings):
    dataset: Name
