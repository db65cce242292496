"""Where files go within the results folder. `{key}` names a job among those of its rule."""

import re

from ambiguity.workflow.digests import digest

KEY = r"[A-Za-z0-9_.+/-]+"
LONGEST_SLUG = 60  # characters
SLUG_DIGITS = 8  # of the digest that tells apart names which had to be changed

FETCHED = "work/fetched/{key}.json"
WEIGHTS = "weights/{key}.safetensors"
DATASET = "datasets/{key}.arrow"
FRAME = "datasets/data.parquet"  # a data frame from Python, kept for the run and for reruns
EMBEDDED = "embeddings/{key}.arrow"
VECTORS = "work/vectors/{key}.safetensors"  # of images, which outlast a rerun of their job
MODEL = "runs/{key}/model.safetensors"
DECIDER = "runs/{key}/decider.safetensors"
LOG = "decisions.sqlite"
ANSWERED = "datasets/answered.feather"  # the log's answered cases, as `adapt` takes them over
TRAIN_ONLY = "datasets/train-only.csv"  # the rows of the user's file that were not drawn at random
TABLE = "tables/{key}.arrow"
TABLE_CSV = "tables/{key}.csv"
SECTION = "work/sections/{key}"
FIGURES_MARK = "figures/.written"
FINDINGS = "work/findings.html"  # the report's first screen, for a notebook
ANSWERS = "work/answers.txt"  # likewise, for a terminal
SHOWS_ANSWERS = "AMBIGUITY_SHOWS_ANSWERS"  # set in the environment of a run that prints them
REPORT = "report.html"  # has nothing of a single case or person
CASES = "cases.html"  # has all that, and is confidential
CASE_FIGURES = "case-figures"  # the figures of that page


def part(rule: str, name: str) -> str:
    """The table `name` as one job of `rule` writes it."""
    return f"work/{rule}/{{key}}/{name}.arrow"


def on(run: str, test_set: str) -> str:
    """The key of a run's jobs on one test set."""
    return f"{run}/on-{slug(test_set)}"


def slug(name: str) -> str:
    """A user's name as one safe part of a path. Different names stay different."""
    safe = re.sub(r"^[.-]|[^A-Za-z0-9_.-]", "_", name)[:LONGEST_SLUG]
    return safe if safe == name else f"{safe}-{digest([name])[:SLUG_DIGITS]}"


def branch(**values: float) -> str:
    """Grid values as one part of a path, in which 1 and 1.0 are the same."""
    # Adding 0.0 turns -0.0 into 0.0.
    return "-".join(f"{name}{value + 0.0:.12g}" for name, value in values.items())


def shortened(key: str) -> str:
    """Return a key as people read it: without "all training data, at the first seed".

    >>> shortened("trial-stack/train1-class1-seed0"), shortened("trial-stack/train0.5-class1-seed0")
    ('trial-stack', 'trial-stack/train0.5-class1-seed0')
    """
    return re.sub(r"[/-]train1-class1-seed0\b", "", key)
