"""Snakemake finds `--logger ambiguity` by this package's name."""

from ambiguity.commands.progress import Progress as LogHandler

__all__ = ["LogHandler"]
