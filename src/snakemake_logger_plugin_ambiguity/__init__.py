"""Snakemake finds `--logger ambiguity` by this package's name."""

from ambiguity.workflow.progress import Progress as LogHandler

__all__ = ["LogHandler"]
