"""Counts as notes and errors put them."""


def counted(count: int, singular: str, plural: str | None = None) -> str:
    """A count with its noun, such as "1 row" or "2,000 rows"."""
    noun = singular if count == 1 else plural or f"{singular}s"
    return f"{count:,} {noun}"
